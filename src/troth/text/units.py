"""Units of measure, as a dimension and a size in that dimension's base unit."""

_SIZES: dict[str, dict[str, float]] = {
    "percent": {"%,percent,per cent,pct,percentage point": 1, "basis point,bps": 0.01},
    "mass": {
        "mcg,µg,μg,ug,microgram": 1e-6,
        "mg,milligram": 1e-3,
        "g,gram": 1,
        "kg,kilo,kilogram": 1e3,
        "tonne,ton,metric ton": 1e6,
        "oz,ounce": 28.3495,
        "lb,lbs,pound": 453.592,
    },
    "length": {
        "nm,nanometer,nanometre": 1e-9,
        "mm,millimeter,millimetre": 1e-3,
        "cm,centimeter,centimetre": 1e-2,
        "m,meter,metre": 1,
        "km,kilometer,kilometre": 1e3,
        "inch,inches": 0.0254,
        "ft,foot,feet": 0.3048,
        "yd,yard": 0.9144,
        "mi,mile": 1609.344,
    },
    "area": {
        "m2,m²,sq m,square meter,square metre": 1,
        "km2,km²,sq km,square kilometer,square kilometre": 1e6,
        "sq ft,square feet,square foot": 0.092903,
        "sq mi,square mile": 2.58999e6,
        "acre": 4046.86,
        "ha,hectare": 1e4,
    },
    "volume": {
        "ml,milliliter,millilitre,cc": 1e-3,
        "l,liter,litre": 1,
        "tsp,teaspoon": 0.00492892,
        "tbsp,tablespoon": 0.01478676,
        "cup": 0.236588,
        "gal,gallon": 3.78541,
    },
    "duration": {
        "ms,millisecond": 1e-3,
        "sec,secs,second": 1,
        "min,mins,minute": 60,
        "h,hr,hrs,hour": 3600,
        "day,business day,working day,calendar day": 86400,
        "wk,week": 7 * 86400,
        "fortnight": 14 * 86400,
        "month": 365.25 * 86400 / 12,
        "yr,yrs,year": 365.25 * 86400,
        "decade": 3652.5 * 86400,
    },
    "speed": {"km/h,kph,kmh": 1, "mph,miles per hour": 1.609344, "m/s": 3.6, "knot": 1.852},
    "data": {
        "byte": 1,
        "kb,kilobyte": 1e3,
        "mb,megabyte": 1e6,
        "gb,gigabyte": 1e9,
        "tb,terabyte": 1e12,
    },
    "power": {"watt": 1, "kw,kilowatt": 1e3, "mw,megawatt": 1e6, "gw,gigawatt": 1e9},
    "energy": {"wh": 1, "kwh": 1e3, "mwh": 1e6, "gwh": 1e9},
    "celsius": {"°c,° c,ºc,celsius,degrees celsius,degrees c": 1},
    "fahrenheit": {"°f,° f,ºf,fahrenheit,degrees fahrenheit,degrees f": 1},
    "usd": {"$,us$,usd,dollar,us dollar": 1, "cent": 0.01},
    "eur": {"€,eur,euro": 1},
    "gbp": {"£,gbp,pounds sterling": 1},
    "jpy": {"¥,jpy,yen": 1},
    "inr": {"₹,inr,rupee": 1},
    "chf": {"chf,franc": 1},
}
CURRENCIES = frozenset({"usd", "eur", "gbp", "jpy", "inr", "chf"})

UNITS: dict[str, tuple[str, float]] = {
    spelling: (dimension, size)
    for dimension, sizes in _SIZES.items()
    for names, size in sizes.items()
    for name in names.split(",")
    for spelling in ((name, name + "s") if len(name) > 2 else (name,))
}

MAGNITUDES = {
    "dozen": 12.0,
    "hundred": 1e2,
    "thousand": 1e3,
    "k": 1e3,
    "lakh": 1e5,
    "million": 1e6,
    "mn": 1e6,
    "m": 1e6,
    "crore": 1e7,
    "billion": 1e9,
    "bn": 1e9,
    "b": 1e9,
    "trillion": 1e12,
    "tn": 1e12,
}
