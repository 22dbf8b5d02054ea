"""Reads opening hours: which times go with which days of the week."""

import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass

from troth.text.lexicon import WEEKDAYS
from troth.text.quantities import Quantity
from troth.text.words import plain_case

_DAY = r"(?:(?:mon|tues|wednes|thurs|fri|satur|sun)days?|(?-i:Mon|Tues?|Wed|Thu|Thurs|Fri|Sat|Sun))"
_DAYS = re.compile(
    rf"""\b(?:(?P<first>{_DAY})(?:[ ]?(?:-|–|to|through|thru|until)[ ]?(?P<last>{_DAY}))?
        |(?P<work>weekdays?)|(?P<rest>weekends?)
        |(?P<all>daily|every[ ]?day|(?:seven|7)[ ]days[ ](?:a|of[ ]the)[ ]week))\b""",
    re.VERBOSE | re.IGNORECASE,
)
_CLOSED_BEFORE = re.compile(r"(?i)\b(?:closed|except|not open)(?: on| for| every)? $")
_CLOSED_AFTER = re.compile(r"(?i)[ :,]*(?:when it is |is |are )?closed\b(?! on)")
_JOINED = re.compile(r"[ ,]*(?:and|or|&)? ?(?:on )?")
_NUMBERS = {day[:3]: number for number, day in enumerate(WEEKDAYS)}


@dataclass
class Opening:
    """Some days, written from `start` to `end`, and the times given for them."""

    start: int
    end: int
    days: set[int]
    closed: bool
    times: Sequence[Quantity] = ()


def read_openings(text: str, quantities: Sequence[Quantity]) -> list[Opening]:
    openings: list[Opening] = []
    for match in _DAYS.finditer(plain_case(text)):
        if openings and _JOINED.fullmatch(text, openings[-1].end, match.start()):
            openings[-1].days |= _days(match)
            openings[-1].end = match.end()
        else:
            closed = _CLOSED_BEFORE.search(text, max(match.start() - 20, 0), match.start())
            openings.append(Opening(*match.span(), _days(match), bool(closed)))
    if not openings:
        return openings
    # The times before the first days, between each two, and after the last.
    edges = [0, *(opening.end for opening in openings), len(text)]
    gaps = [
        [time for time in quantities if time.kind == "time" and start <= time.start < end]
        for start, end in itertools.pairwise(edges)
    ]
    times_follow = not gaps[0] and (bool(gaps[-1]) or openings[-1].closed)
    for opening, times in zip(openings, gaps[1:] if times_follow else gaps, strict=False):
        opening.times = times
        said_closed = bool(_CLOSED_AFTER.match(text, opening.end))
        opening.closed = said_closed or (opening.closed and not times)
    return openings


def _days(match: re.Match[str]) -> set[int]:
    if not match["first"]:
        return set(range(5) if match["work"] else range(5, 7) if match["rest"] else range(7))
    first = _NUMBERS[match["first"][:3].lower()]
    last = _NUMBERS[(match["last"] or match["first"])[:3].lower()]
    return {(first + step) % 7 for step in range((last - first) % 7 + 1)}
