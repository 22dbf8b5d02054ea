"""Exact reasoning on a claim's numbers, amounts, dates, times and codes."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, takewhile

from troth.measure.grounding.passages import Passage, Passages
from troth.measure.grounding.retrieval import Found
from troth.measure.grounding.wording import Wording
from troth.text.quantities import Date, Quantity
from troth.text.words import FUNCTION_KEYS, LIGHT_KEYS

# As often a figure of speech, or the top of a scale, as a fact.
_VAGUE = re.compile(
    r"(?i)(?:one|first|second|third)\b(?![ -](?:hundred|thousand|[mb]illion|year|month|week|hour))"
    r"|(?:seven|7) days (?:a|of the) week|(?<=out of )(?:5|five|10|ten)\b"
    r"|(?<=step )|(?<=steps )|(?<=[a-z]-)|(?<=[12]\d{3}[-–/])\d\d\b"
)
_DECADE = re.compile(r"[0-9]{3}0s")
_ONLY_RIVAL = 0.2
_CONVERSION = 0.02  # "4 weeks" is not a month, but "5 miles" is 8 km


@dataclass(frozen=True)
class Amount:
    """What the sources say about one quantity of a claim.

    A fit, from 0 to 1, is how well the words around a source's quantity match those around it.
    """

    quantity: Quantity
    places: range
    vague: bool
    match: Passage | None
    match_fit: float
    rival: tuple[Passage, Quantity] | None  # the best-fitting different value of the same kind
    rival_fit: float
    derived: bool  # a sum, difference or share of numbers in the evidence, or a count of its items

    @property
    def misplaced(self) -> bool:
        """The sources have this value, but of something else."""
        return self.match is not None and self.rival_fit > 1.15 * self.match_fit + 0.02

    @property
    def missing(self) -> bool:
        return self.match is None and not self.derived


def check_amounts(
    claim: Wording, found: Found, passages: Passages, context: Sequence[str] = ()
) -> Iterator[Amount]:
    offered = [(passage, other) for passage in found.pool for other in passage.quantities]
    for said in claim.quantities:
        if not (places := claim.within(said.start, said.end)):
            continue
        around = _surroundings(claim, places, found.weights)
        around = {key: 0.3 * passages.rarity(key) for key in context} | around
        total = sum(around.values()) or 1.0
        match, match_fit, rival, rival_fit = None, 0.0, None, 0.0
        for passage, other in offered:
            if agrees(said, other) and _year_is_given(said, other, passages):
                fit = fit_of(around, passage, other) / total
                if match is None or fit > match_fit:
                    match, match_fit = passage, fit
            elif likeness := _likeness(said, other):
                fit = likeness * fit_of(around, passage, other) / total
                if fit > rival_fit and any(agrees(own, other) for own in claim.quantities):
                    fit *= 0.8  # the claim has that value too: it takes a clear swap to count
                if fit > rival_fit:
                    rival, rival_fit = (passage, other), fit
        if match is None and rival is None and said.dimension:  # a paraphrase may share no word
            alike = [pair for pair in offered if pair[1].dimension == said.dimension]
            rival, rival_fit = (alike[0], _ONLY_RIVAL) if len(alike) == 1 else (None, 0.0)
        if match is not None and _is_label(claim, places, match):
            rival, rival_fit = None, 0.0
        derived = match is None and (
            _is_derived(said, claim, found.premise)
            or _is_count(said, claim, places, found.evidence)
            or bool(rival and _satisfies(said, rival[1]))
        )
        vague = bool(_VAGUE.match(claim.text, said.start))
        yield Amount(said, places, vague, match, match_fit, rival, rival_fit, derived)


def _is_label(claim: Wording, places: range, match: Passage) -> bool:
    """The 2 of "Ridge 2" names a thing and measures nothing."""
    before = places[0] - 1
    named = before >= 0 and claim.words[before][0].isupper()
    pair = (claim.keys[before], claim.keys[places[0]])
    return named and pair[0] not in FUNCTION_KEYS and pair in match.pairs


def _satisfies(said: Quantity, given: Quantity) -> bool:
    """ "More than 50" follows from an exact 65, though not from a limit of "more than 65"."""
    value = None if given.bound or given.kind != "number" else _in_units_of(said, given)
    if value is None or said.bound not in ("over", "under"):
        return False
    return value > said.value if said.bound == "over" else value < said.value


def agrees(said: Quantity, given: Quantity) -> bool:
    """Whether a source that gives `given` supports a claim that says `said`."""
    if _DECADE.fullmatch(said.code) and given.kind != "code":
        years = [date[0] for date in given.dates] or [int(given.value)]
        return any(year and year // 10 * 10 == int(said.code[:4]) for year in years)
    if said.kind == "date":
        return any(_same_date(a, b) for a in said.dates for b in given.dates)
    if given.kind == "date":
        part = 0 if said.is_year else 2
        return not said.dimension and any(said.value == date[part] for date in given.dates)
    if said.kind == "code" or given.kind == "code":
        return said.code == given.code
    if said.kind == "time" or given.kind == "time":
        period = 720 if said.twelve_hour or given.twelve_hour else 1440
        return said.kind == given.kind and (said.value - given.value) % period == 0
    if (value := _in_units_of(said, given)) is None:
        return False
    converted = bool(said.dimension and given.dimension) and not math.isclose(value, given.value)
    if said.bound == given.bound and said.bound in (
        "over",
        "under",
    ):  # two limits, such as "over 40" and "over 50"
        said = replace(said, bound="")
    return _close(said, value, converted)


def _same_date(said: Date, given: Date) -> bool:
    return (
        said[1] == given[1]
        and said[2] in (None, given[2])
        and (said[0] == given[0] or said[0] is None or given[0] is None)
    )


def _year_is_given(said: Quantity, given: Quantity, passages: Passages) -> bool:
    """ "6 May" supports "6 May 2027" only if the sources have that year somewhere."""
    year = said.dates[0][0] if said.dates and given.dates and not given.dates[0][0] else None
    return year is None or f"#{year}" in passages.holding


def _in_units_of(said: Quantity, given: Quantity) -> float | None:
    pair = (said.dimension, given.dimension)
    if pair == ("percent", "") and 0 < abs(given.value) < 1 and abs(said.value) >= 1:
        return given.value * 100
    if not all(pair) or set(pair) == {"mass", "gbp"}:
        return given.value
    if pair == ("celsius", "fahrenheit"):
        return (given.value - 32) / 1.8
    if pair == ("fahrenheit", "celsius"):
        return given.value * 1.8 + 32
    return given.value * given.size / said.size if pair[0] == pair[1] else None


def _close(said: Quantity, value: float, converted: bool = False) -> bool:
    gap, size = abs(said.value - value), abs(value)
    if gap <= 1e-9 * size or said.is_year:
        return gap <= 1e-9 * size
    if said.bound == "over":
        return said.value <= value <= said.value + min(said.step, abs(said.value) / 2)
    if said.bound == "under":
        return said.value - min(said.step, abs(said.value) / 20) <= value <= said.value
    if said.bound == "about":
        return gap <= max(min(said.step / 2, 0.15 * size), 0.03 * size)
    if converted:
        return gap <= min(said.step / 2, _CONVERSION * size) or gap <= 0.005 * size
    # With no "about", only decimals and large numbers are taken to be rounded.
    rounded = said.step <= 1 or size >= 10_000
    return rounded and gap <= min(said.step / 2 * (1 + 1e-9), 0.05 * size)


def _likeness(said: Quantity, other: Quantity) -> float:
    """How far `other` could be the true value in place of `said`."""
    if said.is_year or other.is_year:
        both = all(q.is_year or (q.dates and q.dates[0][0]) for q in (said, other))
        return 1.0 if both else 0.5 if said.kind == other.kind and not said.dimension else 0.0
    if said.kind != other.kind:
        return 0.0
    if said.kind == "time":  # of the two ends of some opening hours, the nearer is meant
        return 1 - abs(said.value - other.value) / 2880
    if said.dimension == other.dimension or said.value == other.value:
        return 1.0
    return 0.0 if said.dimension and other.dimension else 0.6


def _surroundings(claim: Wording, places: range, weights: dict[str, float]) -> dict[str, float]:
    around: dict[str, float] = {}
    for place, key in enumerate(claim.keys):
        other_end = key[0].isdigit() and places[0] - 2 <= place <= places[-1] + 2  # of a range
        if key in weights and place not in places and not other_end:
            around[key] = max(around.get(key, 0.0), weights[key] * _nearness(claim, places, place))
    return around


def fit_of(around: dict[str, float], passage: Passage, quantity: Quantity) -> float:
    """How much of the weight of the words in `around` stands near the quantity."""
    places = passage.within(quantity.start, quantity.end)
    fit = 0.0
    for key, weight in around.items():
        if places and key in passage.places:
            fit += weight * max(_nearness(passage, places, at) for at in passage.places[key])
        elif key in passage.implied:
            fit += weight * 0.5
    return fit


def _nearness(wording: Wording, places: range, place: int) -> float:
    distance = max(places[0] - place, place - places[-1], 1)
    low, high = sorted((place, places[0]))
    parted = wording.clauses[low] != wording.clauses[high] or "and" in wording.keys[low:high]
    return (0.6 if parted else 1.0) / (1 + 0.06 * (distance - 1))


def _is_derived(said: Quantity, claim: Wording, premise: Sequence[Passage]) -> bool:
    """Only counts where the claim's words call for arithmetic, or some pair would fit by chance."""
    given = [q for passage in premise for q in passage.quantities if q.kind == "number"][:8]
    if said.kind != "number" or _ARITHMETIC.isdisjoint(word.lower() for word in claim.words):
        return False
    alike = [q.value for q in given if q.dimension == said.dimension and not q.is_year]
    results = [sum(alike)] if len(alike) > 2 else []
    for one, other in combinations(given, 2):
        low, high = sorted((one.value, other.value))
        if one.dimension == other.dimension:
            results += [low + high, high - low]
            if said.dimension == "percent" and low > 0:
                results += [100 * low / high, 100 * (high - low) / low, 100 * (high - low) / high]
        elif "percent" in (one.dimension, other.dimension):
            results.append(low * high / 100)
        else:
            results.append(low * high)
    return any(_close(said, result) for result in results)


def _is_count(said: Quantity, claim: Wording, places: range, evidence: Sequence[Passage]) -> bool:
    """Whether "three colours" counts a list of colours in the evidence, or the claim's own list."""
    if said.kind != "number" or said.dimension or said.bound or not evidence:
        return False
    counted = set(claim.keys[places.stop : places.stop + 2]) - FUNCTION_KEYS
    # Most sentences end in something that looks like a list of two.
    listing = (p for p in evidence if said.value > 2 or p.statement.is_field)
    lists = [p.text for p in listing if not p.terms.isdisjoint(counted - LIGHT_KEYS)]
    lists.append(claim.text[said.end :].partition(":")[2])
    return said.value > 1 and any(_list_length(text) == said.value for text in lists)


def _list_length(text: str) -> int:
    """Of the run of short items, parted by commas and "and", that ends the text."""
    items = _SEPARATOR.split(text.rpartition(":")[2])
    short = takewhile(lambda item: len(item.split()) <= 3, reversed(items[1:]))
    return 1 + len(list(short))


_SEPARATOR = re.compile(r",? (?:and|or) |, ")
_ARITHMETIC = frozenset(
    """total totals totalling totaling altogether together combined sum both more fewer less
    difference increase increased decrease decreased rose fell grew dropped gap later earlier
    lasted remaining left cheaper higher lower longer shorter older younger share saves""".split()
)
