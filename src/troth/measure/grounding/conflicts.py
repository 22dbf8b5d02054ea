"""Finds the places where a claim plainly says something other than its evidence does."""

import itertools
import re
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from rapidfuzz.distance import Levenshtein

from troth.measure.grounding.amounts import agrees
from troth.measure.grounding.passages import Passage, Passages
from troth.measure.grounding.retrieval import Found
from troth.measure.grounding.wording import Wording
from troth.text import lexicon
from troth.text.schedule import read_openings
from troth.text.words import FUNCTION_KEYS, keys_of

Kind = Literal["name", "word", "opposite", "roles", "quotation", "hours", "hours_ok", "certainty"]

_QUOTED = re.compile(r'"[^"]*"|“[^“”]*”')
_DAY_KEYS = keys_of([*lexicon.WEEKDAYS, "weekday", "weekend", "daily", "mon", "fri", "sat", "sun"])
_OPEN_KEYS = keys_of(["open", "operates", "operating", "hours", "closed"])
_SURE_WORDS = lexicon.CERTAINTIES - {"all", "every", "only"}
_OPPOSITES: dict[str, frozenset[str]] = {}
for _one, _other in lexicon.OPPOSITES:
    for _side, _against in ((_one, _other), (_other, _one)):
        for _key in keys_of(_side):
            _OPPOSITES[_key] = _OPPOSITES.get(_key, frozenset()) | keys_of(_against)


@dataclass(frozen=True)
class Conflict:
    kind: Kind
    places: range  # in the claim
    passage: Passage
    theirs: str  # what the passage has there


def find_conflicts(claim: Wording, found: Found, passages: Passages) -> list[Conflict]:
    if not found.evidence:
        return []
    best = found.evidence[0]
    return [
        *_replacements(claim, best),
        *_opposites(claim, best),
        *_swapped_roles(claim, best),
        *_dropped_hedge(claim, best),
        *_quotations(claim, found, passages),
        *_hours(claim, passages),
    ]


def is_name(wording: Wording, place: int) -> bool:
    word = wording.words[place]
    return word[0].isupper() and wording.keys[place] not in FUNCTION_KEYS


def _replacements(claim: Wording, best: Passage) -> Iterator[Conflict]:
    """A few words that stand where the passage has others, between words that both share."""
    edits = Levenshtein.opcodes(claim.keys, best.keys).as_list()
    for number, (action, start, end, first, last) in enumerate(edits):
        if action != "replace" or end - start > 4:
            continue
        beside = [edits[n] for n in (number - 1, number + 1) if 0 <= n < len(edits)]
        anchored = sum(min(edit[2] - edit[1], 2) for edit in beside if edit[0] == "equal")
        ours = [p for p in range(start, end) if claim.keys[p] not in best.terms]
        if anchored < 2 or not ours:
            continue
        names = [p for p in ours if is_name(claim, p)]
        theirs = [p for p in range(first, last) if best.keys[p] not in claim.places]
        their_names = [p for p in theirs if is_name(best, p)]
        if names and their_names:
            yield Conflict(
                "name",
                _run(names),
                best,
                best.written(_whole_name(best, their_names, claim.places)),
            )
        elif theirs and any(claim.keys[p] not in FUNCTION_KEYS for p in ours):
            yield Conflict("word", _run(ours), best, best.written(_run(theirs)))


def _run(places: Sequence[int]) -> range:
    return range(places[0], places[-1] + 1)


def _whole_name(passage: Wording, places: Sequence[int], shared: Container[str] = ()) -> range:
    def goes_on(place: int) -> bool:
        return (
            0 <= place < len(passage.keys)
            and is_name(passage, place)
            and passage.keys[place] not in shared
            and passage.clauses[place] == passage.clauses[places[0]]
        )

    first, last = places[0], places[-1]
    while goes_on(first - 1):
        first -= 1
    while goes_on(last + 1):
        last += 1
    return range(first, last + 1)


def _opposites(claim: Wording, best: Passage) -> Iterator[Conflict]:
    timed = any(quantity.kind == "time" for quantity in claim.quantities)
    for place, key in enumerate(claim.keys):
        if timed and key in ("open", "close", "start", "end", "begin", "finish"):
            continue  # "open 9 to 5" also says when it closes
        if key in _OPPOSITES and key not in best.terms:
            for other in sorted(_OPPOSITES[key] & best.terms - claim.places.keys()):
                at = best.places.get(other, [None])[0]
                if at is not None and best.negated[at] == claim.negated[place]:
                    yield Conflict("opposite", range(place, place + 1), best, best.words[at])
                    break


def _swapped_roles(claim: Wording, best: Passage) -> Iterator[Conflict]:
    """ "A bought B" against "B bought A": two names trade places around the same words."""
    names = [
        place
        for place, key in enumerate(claim.keys)
        if is_name(claim, place) and len(best.places.get(key, ())) == 1
    ]
    for left, right in itertools.pairwise(names):
        between = claim.keys[left + 1 : right]
        second, first = best.places[claim.keys[left]][0], best.places[claim.keys[right]][0]
        if first > second or not between or {"and", "or", "with"} & {*between}:
            continue
        theirs = [best.keys[p] for p in range(first + 1, second) if not is_name(best, p)]
        if theirs == between and not FUNCTION_KEYS.issuperset(between):
            yield Conflict(
                "roles",
                range(_whole_name(claim, [left])[0], _whole_name(claim, [right])[-1] + 1),
                best,
                best.written(range(first, second + 1)),
            )


def _dropped_hedge(claim: Wording, best: Passage) -> Iterator[Conflict]:
    """The passage says "may" just before words that the claim states flatly."""
    if not lexicon.HEDGES.isdisjoint(claim.words) or "can" in claim.places:
        return
    for place, word in enumerate(best.words):
        if word in lexicon.HEDGES:
            ahead = best.keys[place + 1 : place + 5]
            shared = [key for key in ahead if key in claim.places and key not in FUNCTION_KEYS]
            if shared:
                at = claim.places[shared[0]][0]
                hedge = best.written(range(place, place + 1 + (ahead[0] == "have")))
                sure = [p for p, own in enumerate(claim.words) if own in _SURE_WORDS] or [at]
                yield Conflict("certainty", range(sure[0], sure[0] + 1), best, hedge)
                return


def _quotations(claim: Wording, found: Found, passages: Passages) -> Iterator[Conflict]:
    """Words changed inside quotation marks. Words left out are no alteration."""
    for quoted in _QUOTED.finditer(claim.text):
        places = claim.within(*quoted.span())
        keys = claim.keys[places.start : places.stop]
        pairs = set(itertools.pairwise(keys))
        best = max(found.pool, key=lambda passage: len(pairs & passage.pairs))
        if len(keys) < 4 or 2 * len(pairs & best.pairs) < len(pairs) - 1:
            continue
        known = best.terms.union(*(other.terms for other in passages.beside(best)))
        for action, start, end, first, last in Levenshtein.opcodes(keys, best.keys).as_list():
            if action in ("replace", "delete") and not known.issuperset(keys[start:end]):
                theirs = best.written(range(first, last)) if last > first else ""
                yield Conflict("quotation", places[start:end], best, theirs)


def _hours(claim: Wording, passages: Passages) -> Iterator[Conflict]:
    """Each day that the claim gives hours for, against the sources' hours for that day."""
    timed = any(quantity.kind == "time" for quantity in claim.quantities)
    if not timed and _OPEN_KEYS.isdisjoint(claim.keys):
        return
    if not (said := read_openings(claim.text, claim.quantities)):
        return
    numbers = sorted({n for key in _DAY_KEYS for n in passages.holding.get(key, ())[:20]})
    given = [
        (passage, opening)
        for passage in map(passages.all.__getitem__, numbers)
        for opening in read_openings(passage.text, passage.quantities)
        if len(opening.times) > 1 and opening.times[0].value != opening.times[1].value
    ]
    for number, opening in enumerate(said if given else ()):
        days = opening.days.difference(*(later.days for later in said[number + 1 :]))
        wrong = None
        for day in sorted(days):
            hours = [(passage, other) for passage, other in given if day in other.days]
            times = [time for _, other in hours for time in other.times]
            same = all(any(agrees(own, time) for time in times) for own in opening.times)
            if bool(hours) == opening.closed or not (same or opening.closed):
                wrong = (hours or given)[0][0]
        edges = [opening.start, opening.end, *(e for t in opening.times for e in (t.start, t.end))]
        passage = wrong or given[0][0]
        kind: Kind = "hours" if wrong else "hours_ok"
        yield Conflict(kind, claim.within(min(edges), max(edges)), passage, passage.text)
