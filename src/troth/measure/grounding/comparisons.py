"""Works out "A is cheaper than B" and "A is the largest" from the numbers that the sources give.

It speaks only where each side plainly owns one number. The rest is left to the learned model.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from troth.measure.grounding.amounts import fit_of
from troth.measure.grounding.passages import Passage, Passages
from troth.measure.grounding.retrieval import Found
from troth.measure.grounding.wording import Wording
from troth.text.quantities import Quantity
from troth.text.units import CURRENCIES
from troth.text.words import FUNCTION_KEYS, LIGHT_KEYS, keys_of

_PRICES = keys_of(["price", "cost", "fee", "fare", "charge"])
_CLEARLY = 0.15  # how much better than any other number a side's own must fit it
_RECORDS = 1000  # a longer table is not searched for a greater value


class _Scale(NamedTuple):
    sign: int  # 1 where the word says that the number is greater
    money: bool


_SCALES = {
    word: _Scale(sign, money)
    for words, sign, money in (
        ("higher highest larger largest bigger biggest greater greatest more most", 1, False),
        ("longer longest heavier heaviest taller tallest warmer warmest hotter hottest", 1, False),
        ("lower lowest smaller smallest fewer fewest less least", -1, False),
        ("shorter shortest lighter lightest colder coldest cooler coolest", -1, False),
        ("dearer dearest costlier costliest pricier priciest", 1, True),
        ("cheaper cheapest", -1, True),
    )
    for word in words.split()
}


class _Figure(NamedTuple):
    passage: Passage
    quantity: Quantity

    @property
    def value(self) -> float:
        return self.quantity.value * self.quantity.size

    @property
    def label(self) -> list[str]:
        """The words just before it: in a record, its field's name."""
        first = self.passage.within(self.quantity.start, self.quantity.end).start
        return self.passage.keys[max(first - 2, 0) : first]

    def __str__(self) -> str:
        return self.passage.text[self.quantity.start : self.quantity.end]


@dataclass(frozen=True)
class Comparison:
    places: range  # of the comparing words in the claim
    holds: bool
    figures: str  # "$11 against $4"
    passages: tuple[Passage, Passage]


def check_comparison(claim: Wording, found: Found, passages: Passages) -> Comparison | None:
    words = [word.lower() for word in claim.words]
    at = [place for place, word in enumerate(words) if word in _SCALES]
    if len(at) != 1 or any(claim.negated) or not found.evidence:
        return None
    place, scale = at[0], _SCALES[words[at[0]]]
    places = range(place, place + 1)
    if words[place + 1 : place + 2] in (["expensive"], ["costly"]):
        places, scale = range(place, place + 2), scale._replace(money=True)
    if any(word in _SCALES for passage in found.evidence for word in passage.words):
        return None  # the sources compare in words, and may mean something else by them
    figures = [one for one in _figures(found.pool) if not scale.money or _is_price(one)]
    if "than" in words[place:]:
        sides = _both_sides(claim, places, words.index("than", place), figures)
    elif words[place].endswith("st") and words[place - 1] == "the":
        sides = _with_best_peer(claim, places, scale.sign, figures, passages)
    else:
        return None
    if sides is None or sides[0].value == sides[1].value:
        return None
    own, other = sides
    holds = scale.sign * (own.value - other.value) > 0
    return Comparison(places, holds, f"{own} against {other}", (own.passage, other.passage))


def _both_sides(
    claim: Wording, places: range, than: int, figures: Sequence[_Figure]
) -> tuple[_Figure, _Figure] | None:
    if any(claim.within(q.start, q.end).start > than and not q.is_year for q in claim.quantities):
        return None  # "more than 50" is a bound
    left = _telling(claim, (p for p in range(than) if p not in places))
    right = _telling(claim, range(than + 1, len(claim.keys)))
    if own := _owned(left - right, set(), figures):
        other = _owned(right - left, left, [one for one in figures if _alike(one, own)])
    elif other := _owned(right - left, set(), figures):  # the left also names what is measured
        rest = [one for one in figures if one != other and _alike(one, other)]
        own = _owned(left - right, set(), rest)
    return (own, other) if own and other and own != other else None


def _with_best_peer(
    claim: Wording, places: range, sign: int, figures: Sequence[_Figure], passages: Passages
) -> tuple[_Figure, _Figure] | None:
    """Peers are the same field of the other records, or the rest of a list of three or more."""
    keys = _telling(claim, (p for p in range(len(claim.keys)) if p not in places))
    if not (own := _owned(keys, set(), figures)):
        return None
    if own.passage.statement.is_field and len(passages.all) <= _RECORDS:
        records = (p for p in passages.all if p.source is own.passage.source)
        peers = [one for one in _figures(records) if one != own and _alike(one, own)]
    else:
        peers = [one for one in _figures([own.passage]) if one != own and _alike(one, own)]
        peers = peers if len(peers) > 1 and own.quantity.dimension else []
    return (own, max(peers, key=lambda one: sign * one.value)) if peers else None


def _figures(passages: Iterable[Passage]) -> list[_Figure]:
    return [
        _Figure(passage, quantity)
        for passage in passages
        for quantity in passage.quantities
        if quantity.kind == "number" and not quantity.is_year and not quantity.bound
    ]


def _is_price(figure: _Figure) -> bool:
    return figure.quantity.dimension in CURRENCIES or not _PRICES.isdisjoint(figure.label)


def _alike(one: _Figure, other: _Figure) -> bool:
    if one.passage.statement.is_field or other.passage.statement.is_field:
        return one.label == other.label and one.quantity.dimension == other.quantity.dimension
    return one.quantity.dimension == other.quantity.dimension


def _telling(claim: Wording, places: Iterable[int]) -> set[str]:
    """A capital letter makes a name of a small word, as in "plan A" or "in May"."""
    return {
        claim.keys[place]
        for place in places
        if claim.keys[place] not in FUNCTION_KEYS | LIGHT_KEYS
        or (place and claim.words[place][0].isupper())
    }


def _owned(names: set[str], shared: set[str], figures: Sequence[_Figure]) -> _Figure | None:
    """The one number that stands with all of `names`. The `shared` words only break ties."""
    around = dict.fromkeys(shared, 0.2) | dict.fromkeys(names, 1.0)
    known = {key for one in figures for key in names & one.passage.terms}
    if not known or len(known) < len(names) - 1:
        return None
    fits = sorted(
        (
            (fit_of(around, *one), number)
            for number, one in enumerate(figures)
            if known <= one.passage.terms | one.passage.implied
        ),
        reverse=True,
    )
    if not fits or (len(fits) > 1 and fits[0][0] - fits[1][0] < _CLEARLY):
        return None
    return figures[fits[0][1]]
