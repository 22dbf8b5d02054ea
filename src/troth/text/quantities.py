"""Finds numbers, amounts, dates, times and codes, however they are spelled."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Literal

from troth.text import lexicon
from troth.text.units import CURRENCIES, MAGNITUDES, UNITS
from troth.text.words import plain_case

Kind = Literal["number", "ordinal", "date", "time", "code"]
Bound = Literal["", "about", "over", "under"]
Date = tuple[int | None, int | None, int | None]  # year, month, day


@dataclass(frozen=True, slots=True)
class Quantity:
    """`value` is as written, times any magnitude word; a time's is in minutes after midnight."""

    start: int
    end: int
    kind: Kind
    value: float = 0.0
    dimension: str = ""
    size: float = 1.0  # of its unit, in the dimension's base unit
    step: float = 0.0  # the place of its last significant digit: 100 for "2,500"
    bound: Bound = ""
    dates: tuple[Date, ...] = ()  # two readings for a date such as 01/02/2024
    code: str = ""
    is_year: bool = False
    twelve_hour: bool = False  # a time such as "5:30", which may be morning or evening


def _any(words: Iterable[str]) -> str:
    return "|".join(sorted(map(re.escape, words), key=len, reverse=True))


_MONTH = r"""(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?
    |sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\b"""
_DAY = r"(?:3[01]|[12]\d|0?[1-9])(?:st|nd|rd|th)?\b"
_YEAR = r"(?:1\d|20)\d\d\b"
_MERIDIEM = r"[ap]\.?m\b"
_SPELLED = rf"(?:{_any(lexicon.NUMBER_WORDS)})\b"
_LARGE = r"(?:hundred|thousand|million|billion|trillion|dozen|lakh|crore)\b"
_ADDRESS = r"(?:https?://|www\.|\b[\w.+-]{1,64}@)[\w-]+\.[^\s<>()\[\]]*[\w/]"
_ONE_PERIOD = r"(?:(?<=for[ ])|(?<=in[ ])|(?<=after[ ]))an?(?=[ ](?:hour|day|week|month|year)\b)"
_GAP = r"(?:-|\s{0,5})"  # wide enough for the blanks that "**5** mg" leaves
_SYMBOL = r"US\$|[$€£¥₹]|\b(?:USD|EUR|GBP|JPY|INR|CHF)"

_QUANTITY = re.compile(
    rf"""(?P<address>{_ADDRESS})
    |(?P<iso>\d{{4}}[-/]\d\d?[-/]\d\d?(?!\d)T?)
    |(?P<slashed>\d\d?(?P<by>[/.-])\d\d?(?P=by)(?:\d{{4}}|(?<=/)\d\d)(?!\d))
    |(?P<written>{_DAY}(?:[ ]of[ ]|[ -]){_MONTH}(?:\.?[ ]?,?[ -]{_YEAR})?
        |{_MONTH}\.?[ ](?:the[ ])?{_DAY}(?![:.,]\d)(?:[ ]?,?[ ]{_YEAR})?
        |{_MONTH}\.?,?[ ](?:of[ ])?{_YEAR}
        |(?-i:(?=[A-Z]))(?:{_any(lexicon.MONTHS)})\b)
    |(?P<time>(?P<hour>2[0-4]|[01]?\d)
        (?:[:](?P<minute>[0-5]?\d)(?::\d\d(?:\.\d+)?)?(?!\d)Z?
          |(?:\.(?P<dotted>[0-5]\d))?(?=[ ]?{_MERIDIEM}|[ ]o'clock
                                     |[ ]?(?:-|–|to)[ ]?\d\d?(?::\d\d)?[ ]?{_MERIDIEM}))
        (?:[ ]?(?P<half>{_MERIDIEM}))?|(?:noon|midday|midnight)\b)
    |(?P<ordinal>\d{{1,9}}(?:st|nd|rd|th)\b
        |(?:(?P<tens>(?:twen|thir|for|fif|six|seven|eigh|nine)ty)[ -](?!second))?
         (?P<rank>{_any(lexicon.ORDINAL_WORDS)})\b)
    |(?P<phone>\+?\(?\d{{3}}\)?[ .-]\d{{3}}[.-]\d{{4}}\b|\d{{1,9}}(?:\.\d{{1,9}}){{2,9}})
    |(?P<sign>(?<![\w)%-])[-−])?(?:(?P<symbol>{_SYMBOL})[ ]?)?
     (?:(?P<fraction>(?:\d{{1,3}}[ ])?\d/[1-9]\d?(?![\d/])|\d{{0,3}}[ ]?[½¼¾⅓⅔])
       |(?P<digits>\d{{1,3}}(?:,\d{{3}}){{1,9}}(?!\d)(?:\.\d{{1,30}})?|\d{{1,30}}(?:\.\d{{1,30}})?(?!\d)
                  |\.\d{{1,30}})
       |(?P<spelled>(?:{_SPELLED}|(?:half[ ])?an?(?=[ ](?:{_LARGE}|(?:fortnight|decade)\b))
                      |half[ ]an?(?=[ ](?:hour|day|year|mile)\b)|{_ONE_PERIOD})
            (?:[ -]{_LARGE}(?:[ ](?:and[ ])?{_SPELLED})?|(?<=ty)[ -]{_SPELLED}){{0,8}}
            (?:[ ]and[ ]a[ ]half)?|twice\b))
     (?:{_GAP}(?P<magnitude>{_LARGE}|(?:bn|mn|tn)\b)|(?P<letter>[kmb])\b(?![/²]))?
     (?:{_GAP}(?P<unit>{_any(UNITS)})(?![^\W\d_]))?(?P<tail>(?<=\d0)[ ]?['’]s\b|[^\W_]*)
    |(?P<code>(?-i:[A-Za-z]{{1,12}}|[A-Z]{{1,8}}[-_#])\d[^\W_]*(?:[-.]\d[^\W_]*){{0,9}})""",
    re.VERBOSE | re.IGNORECASE,
)
# Where one may begin. Trying the large pattern only there is several times quicker.
_OPENERS = [
    *lexicon.NUMBER_WORDS,
    *lexicon.ORDINAL_WORDS,
    *lexicon.MONTHS,
    *(month[:3] for month in lexicon.MONTHS),
    *("sept", "noon", "midday", "midnight", "twice", "half", "usd", "eur", "gbp", "jpy", "inr"),
    "chf",
]
_OPENER_SET = frozenset([*_OPENERS, *MAGNITUDES, "fortnight", "decade"]) - {"k", "m", "b"}
_FIGURE = re.compile(r"[\d½¼¾⅓⅔@]|://|www\.| an? (?:hour|day|week|month|year)")
_CANDIDATE = re.compile(
    rf"{_ADDRESS}|{_ONE_PERIOD}|"
    r"[-−(+]?(?:US\$|[$€£¥₹]|(?<![\w.])\.\d|\d)|[½¼¾⅓⅔]|[A-Z]{1,8}[-_#]\d"
    r"|\b[Aa](?= (?:hundred|thousand|[mb]illion|dozen|fortnight|decade))|([^\W\d_]+)(\d)?"
)
_BOUNDS = re.compile(
    r"""(?ix)\b(?:(?P<about>about|around|approximately|approx\.?|roughly|nearly|almost|some
                  |circa|estimated|close[ ]to)
        |(?<!no[ ])(?:(?P<under>less[ ]than|fewer[ ]than|under|below)
                     |(?P<over>more[ ]than|over|above|exceed(?:s|ed|ing)?|upwards[ ]of)))[ ]$"""
)
_RANGE = re.compile(r" ?(?:-|–|to|and|or) ?")
_PARTS = re.compile(r"\d+|[a-z]+")
_MONTH_NUMBERS = {month[:3]: number for number, month in enumerate(lexicon.MONTHS, 1)}
_BEFORE_MAY = re.compile(r"(?i)\b(?:in|of|since|until|by|from|to|last|next|early|late|is) $")


def find_quantities(text: str) -> list[Quantity]:
    """Every quantity in `text`, in order. In "5 to 10 mg" both numbers get the unit."""
    found: list[Quantity] = []
    text, place = plain_case(text), 0
    if not _FIGURE.search(text) and _OPENER_SET.isdisjoint(_PARTS.findall(text.lower())):
        return found
    for candidate in _CANDIDATE.finditer(text):
        word, start = candidate[1], candidate.start()
        if candidate.end() <= place:
            continue
        if word and not candidate[2] and word.lower() not in _OPENER_SET:
            continue
        match = _QUANTITY.match(text, max(start, place))
        if not match and not word:
            match = _QUANTITY.match(text, start + 1)
        if match and (quantity := _read(text, match)):
            place = match.end()
            if found and _RANGE.fullmatch(text, found[-1].end, quantity.start):
                found[-1] = _sharing(found[-1], quantity, match)
            found.append(quantity)
    return found


def _read(text: str, match: re.Match[str]) -> Quantity | None:
    start, end = match.span()
    written = match[0].lower()
    if match["address"]:
        return Quantity(
            start, end, "code", code=re.sub(r"^(?:https?://)?(?:www\.)?|/$", "", written)
        )
    if match["iso"] or match["slashed"] or match["written"]:
        if written == "may" and not _BEFORE_MAY.search(text, max(start - 8, 0), start):
            return None
        if dates := _dates(written, match):
            return Quantity(
                start, end - (written[-1] == "t" and bool(match["iso"])), "date", dates=dates
            )
    elif match["time"]:
        return _time(match)
    elif match["ordinal"]:
        value = lexicon.ORDINAL_WORDS[match["rank"].lower()] if match["rank"] else int(written[:-2])
        value += lexicon.NUMBER_WORDS[match["tens"].lower()] if match["tens"] else 0
        return Quantity(start, end, "ordinal", value)
    elif not (match["phone"] or match["code"] or match["tail"]):
        return _number(text, match)
    return Quantity(start, end, "code", code=re.sub(r"[^\w.]|_", "", written))


def _dates(written: str, match: re.Match[str]) -> tuple[Date, ...]:
    parts = _PARTS.findall(written)
    numbers = [int(part) for part in parts if part.isdigit()]
    if match["written"]:
        month = next(_MONTH_NUMBERS[part[:3]] for part in parts if part[:3] in _MONTH_NUMBERS)
        year = next((number for number in numbers if number > 31), None)
        return ((year, month, next((number for number in numbers if number <= 31), None)),)
    if match["iso"]:
        readings = [(numbers[0], numbers[1], numbers[2])]
    else:
        first, second, year = numbers
        year += 0 if year > 99 else 2000 if year < 50 else 1900
        readings = [(year, first, second), (year, second, first)]
    return tuple(date for date in readings if 1 <= date[1] <= 12 and 1 <= date[2] <= 31)


def _time(match: re.Match[str]) -> Quantity:
    if not match["hour"]:
        return Quantity(*match.span(), "time", 0 if match[0].lower() == "midnight" else 720)
    hour, minute = int(match["hour"]), int(match["minute"] or match["dotted"] or 0)
    if match["half"]:
        hour = hour % 12 + (12 if match["half"][0] in "pP" else 0)
    unsure = not match["half"] and 1 <= hour <= 12 and not match["hour"].startswith("0")
    return Quantity(*match.span(), "time", hour % 24 * 60 + minute, twelve_hour=unsure)


def _number(text: str, match: re.Match[str]) -> Quantity:
    start, end = match.span()
    digits = match["digits"] or ""
    if digits:
        whole, _, decimals = digits.replace(",", "").partition(".")
        value = float(f"{whole}.{decimals}0")
        zeros = len(whole) - len(whole.rstrip("0")) if value else 0
        step = 10.0 ** (-len(decimals) if decimals else zeros)
    elif match["fraction"]:
        value, step = _fraction(match["fraction"]), 0.01
    else:
        value, step = _spelled(match["spelled"].lower())
    unit = (match["symbol"] or match["unit"] or "").lower()
    magnitude = (match["magnitude"] or match["letter"] or "").lower()
    if match["letter"] == "m" and not unit:
        unit, magnitude = "m", ""  # "5m" is metres unless it is money
    scale = MAGNITUDES.get(magnitude, 1.0)
    dimension, size = UNITS.get(unit, ("", 1.0))
    if match["symbol"] and match["unit"] and UNITS[match["unit"].lower()][0] not in CURRENCIES:
        end = len(text[: match.start("unit")].rstrip(" -"))
    bound = _BOUNDS.search(text, max(start - 16, 0), start)
    kind: Bound = (
        "" if not bound else "about" if bound["about"] else "over" if bound["over"] else "under"
    )
    return Quantity(
        start,
        end,
        "number",
        value * scale * (-1 if match["sign"] else 1),
        dimension,
        size,
        step * scale,
        kind,
        is_year=match[0] == digits and len(digits) == 4 and 1000 <= value <= 2100,
    )


def _fraction(written: str) -> float:
    if "/" not in written:
        return float(written[:-1].strip() or 0) + unicodedata.numeric(written[-1])
    *whole, top, bottom = map(int, re.findall(r"\d+", written))
    return sum(whole) + top / bottom


def _spelled(written: str) -> tuple[float, float]:
    """The value of a number in words, and the place of its last word."""
    if written == "twice":
        return 2.0, 1.0
    total, current, step = 0.0, 0.0, 1.0
    for word in _PARTS.findall(written.removesuffix(" and a half")):
        if word in MAGNITUDES:
            step = MAGNITUDES[word]
            current = (current or 1) * step
            if step >= 1000:
                total, current = total + current, 0.0
        elif word == "half":
            current = 0.5
        elif word in lexicon.NUMBER_WORDS:
            current, step = current + lexicon.NUMBER_WORDS[word], 1.0
    return (total + current or float(written in ("a", "an"))) + 0.5 * written.endswith("half"), step


def _sharing(first: Quantity, second: Quantity, match: re.Match[str]) -> Quantity:
    """The first end of a range, with the unit and magnitude that only the second end spells."""
    if not (first.kind == second.kind == "number") or first.is_year:
        return first
    scale = MAGNITUDES.get((match["magnitude"] or "").lower(), 1.0)
    if first.value * scale <= second.value:
        first = replace(first, value=first.value * scale, step=first.step * scale)
    if not first.dimension and not match["symbol"]:
        first = replace(first, dimension=second.dimension, size=second.size)
    return first
