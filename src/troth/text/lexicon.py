"""The English word lists that the text rules use."""


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


def _table(text: str) -> dict[str, str]:
    """From "base form form, base form" to {form: base}."""
    groups = [group.split() for group in text.split(",")]
    return {form: base for base, *forms in groups for form in forms}


AUXILIARIES = _words(
    "am is are was were do does did has have had can could may might must shall should will would"
)
PRONOUNS = _words("i you he she it we they there this that these those")
REFERRING = _words("he she it they his her its their him them this that these those")
PREPOSITIONS = _words("of in on at to for from by with as into onto about than via per upon")
FUNCTION = (
    AUXILIARIES
    | PRONOUNS
    | REFERRING
    | PREPOSITIONS
    | _words(
        """a an the and or but if then so be been being having me my mine your yours our ours us
        theirs hers who whom whose which what when where why how while whether also too very just
        such some any each both either other another own same here however therefore thus
        although though because since yet still even well s t d ll m re ve itself himself herself
        themselves yourself additionally furthermore moreover overall please"""
    )
)
NEGATIONS = _words(
    """no not never none neither nor without cannot nobody nothing nowhere non unable unavailable
    lack lacks lacked lacking fail fails failed deny denies denied refuse refuses refused
    except excluding excluded excludes prohibited forbidden banned"""
)
HEDGES = _words(
    """may might could possibly possible perhaps probably likely unlikely maybe reportedly
    allegedly alleged apparently suspected suspect suggests suggest suggested seems seem appears
    expected expects estimated potential potentially planned plans proposed considering believed"""
)
CERTAINTIES = _words(
    "confirmed confirms proved proven proves definitely certainly always guaranteed all every only"
)
# Words that frame a fact and are seldom the fact.
LIGHT = _words(
    """according based include offer provide located available feature mention note state say report
    describe one use make way thing follow step known various variety several many like get take
    passage article information data review reviewer customer business option specific involve"""
)
CLAUSE_STARTS = _words("but however while whereas although though yet because unless")

NUMBER_WORDS = {
    word: value
    for value, word in enumerate(
        """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen
        fifteen sixteen seventeen eighteen nineteen""".split()
    )
} | {
    word: 10 * tens
    for tens, word in enumerate("twenty thirty forty fifty sixty seventy eighty ninety".split(), 2)
}
ORDINAL_WORDS = {
    word: value
    for value, word in enumerate(
        """first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth
        thirteenth fourteenth fifteenth sixteenth seventeenth eighteenth nineteenth
        twentieth""".split(),
        1,
    )
}
MONTHS = (
    "january february march april may june july august september october november december".split()
)
WEEKDAYS = "monday tuesday wednesday thursday friday saturday sunday".split()

# Forms that a stemmer does not bring together.
BASE_FORMS = _table(
    """be am is are was were been being, have has had having, do does did done, go went gone goes,
    buy bought, sell sold, make made, take took taken, give gave given, get got gotten, say said,
    tell told, find found, win won, lose lost, pay paid, build built, write wrote written,
    begin began begun, become became, come came, run ran, see saw seen, know knew known,
    grow grew grown, fall fell fallen, rise rose risen, hold held, keep kept, leave left,
    lead led, meet met, send sent, spend spent, teach taught, think thought, bring brought,
    choose chose chosen, drive drove driven, eat ate eaten, feel felt, fight fought,
    fly flew flown, speak spoke spoken, steal stole stolen, break broke broken, catch caught,
    shoot shot, sing sang sung, stand stood, throw threw thrown, wear wore worn, seek sought,
    die died dies dying death, child children, man men, woman women, person people, foot feet,
    tooth teeth, mouse mice, life lives, wife wives, good better best, bad worse worst,
    not cannot, quantity qty, percent pct, ambience ambiance, color colour colours,
    center centre centres, meter metre metres, liter litre litres, favorite favourite,
    doctor dr, mister mr, government govt, department dept, information info, minute min mins,
    hour hr hrs, maximum max, number num, amount amt, address addr, telephone tel phone"""
)

# Shorthand that an answer spells out. A source's statement is read with both.
SHORTHAND = {
    "QD": "once a day",
    "BID": "twice a day",
    "TID": "three times a day",
    "QID": "four times a day",
    "PRN": "as needed",
    "NKDA": "no known drug allergies",
}

# Each line: words on one side | words on the other.
OPPOSITES = [
    tuple(side.split() for side in line.split("|"))
    for line in """
    rise increase grow gain climb raise surge jump soar up higher | fall decrease drop decline \
        shrink reduce lower cut plunge down
    more most maximum above over exceed greater | less fewer least minimum below under
    before earlier prior precede | after later
    win beat victory | lose
    open | close shut
    start begin | end finish stop discontinue
    accept approve allow permit grant | reject deny forbid prohibit ban refuse decline
    buy | sell
    profit surplus | loss deficit
    include add | exclude remove
    enable active | disable inactive
    succeed success pass | fail failure
    positive | negative
    good improve | bad worsen
    high | low
    large larger largest big bigger biggest | small smaller smallest
    long longer longest | short shorter shortest
    old older oldest | young younger youngest new newer newest
    first | last
    north northern | south southern
    east eastern | west western
    import | export
    arrive arrival | depart departure
    support agree | oppose disagree
    required mandatory compulsory | optional voluntary
    free | paid
    public | private
    inside indoor | outside outdoor
    hot warm | cold cool
    fast faster quick | slow slower
    cheap cheaper | expensive
    safe | dangerous unsafe
    easy | difficult hard
    guilty convict | innocent acquit
    benign | malignant
    strong | weak
    common often | rare rarely
    alive survive | dead die
    hire | fire
    left | right
    uphold upheld affirm | reverse overturn quash
    all every always | some few sometimes
    must shall | may
    hourly daily weekly monthly | yearly annual annually
    he his him | she her
    male man father son husband brother | female woman mother daughter wife sister
    """.strip().splitlines()
]
