"""When two short values are one value, however each is spelled."""

import math
import re
import unicodedata
from functools import lru_cache

from troth.text.quantities import Quantity, find_quantities

Key = tuple[str, ...]

# Words, and the signs that tell "C++" from "C#" and "A-" from "A". Other punctuation is dropped.
_TOKEN = re.compile(
    r"""[^\s!-/:-@\[-`{-~‘’“”«»…–—。，、！？]+|[#%&+<=>@^|~]|(?<=\w)-(?![\w-])|-(?=\d)""",
)
_ACCENT = re.compile("(?<=[a-z])[\u0300-\u036f]+")
_ARTICLES = ("the", "a", "an")
_REMEMBERED_CHARS = 100
_EXACT_UP_TO = 1e15  # a float cannot tell longer serial numbers apart


def quantities_in(text: str) -> list[Quantity]:
    """Numbers, dates and times. "B12", "00501" and a 20-digit serial are names, not amounts."""
    return [
        found
        for found in find_quantities(text)
        if found.kind in ("date", "time")
        or (
            found.kind != "code"
            and abs(found.value) < _EXACT_UP_TO
            and not re.match(r"0\d", text[found.start : found.end])
        )
    ]


def key_of(text: str) -> Key:
    """Equal for "The Beatles." and "beatles", and for "0.5 g" and "500mg"."""
    return _remembered_key(text) if len(text) <= _REMEMBERED_CHARS else _key(text)


def _key(text: str) -> Key:
    key: list[str] = []
    place = 0
    for found in quantities_in(text):
        key += [*plain_words(text[place : found.start]), _spelling(found)]
        place = found.end
    key += plain_words(text[place:])
    if len(key) > 1 and key[0] in _ARTICLES and (key[0] != "a" or key[1].isalpha()):
        del key[0]
    return tuple(key) or (text.strip(),)


_remembered_key = lru_cache(maxsize=50_000)(_key)


def plain_words(text: str) -> list[str]:
    """Without case, accents or punctuation. Words keep their endings: a label is a label."""
    plain = re.sub(r"(?<=\b\w)\.(?=\w\b)", "", text.casefold())  # U.S.A.
    if not plain.isascii():
        plain = _ACCENT.sub("", unicodedata.normalize("NFD", plain))
    return _TOKEN.findall(plain)


def same_quantity(one: Quantity, other: Quantity) -> bool:
    """A bare "18" is "$18.00", but "18 mg" is not "18 g", nor is "over 18" the same as "18"."""
    if "date" in (one.kind, other.kind):
        if len(one.dates) == len(other.dates):  # 01/02 and 02/01 follow one convention, either one
            return one.dates[0] == other.dates[0]
        return not set(one.dates).isdisjoint(other.dates)
    if "time" in (one.kind, other.kind):
        day = 720 if one.twelve_hour or other.twelve_hour else 1440
        return one.kind == other.kind and one.value % day == other.value % day
    if one.bound != other.bound and {one.bound, other.bound} != {"", "about"}:
        return False
    if one.dimension and other.dimension:
        same = math.isclose(one.value * one.size, other.value * other.size, rel_tol=1e-14)
        return one.dimension == other.dimension and (
            same or (one.size == other.size and _rounds_alike(one, other))
        )
    shares = [q.value / 100 if q.dimension == "percent" else q.value for q in (one, other)]
    return _rounds_alike(one, other) or math.isclose(*shares, rel_tol=1e-15)


def _rounds_alike(one: Quantity, other: Quantity) -> bool:
    """Also when one has more decimals, as with 0.33 and 1/3."""
    step, gap = max(one.step, other.step), abs(one.value - other.value)
    return gap == 0 or (step <= 0.01 and gap < step / 2 and gap <= 0.011 * abs(one.value))


def _spelling(found: Quantity) -> str:
    if found.kind == "date":
        return str(found.dates[0])
    return f"{found.value * found.size:.15g} {found.dimension or found.kind}"
