"""Names what is wrong with a claim, in words that a person can check against the evidence."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile

from troth.measure.grounding.amounts import Amount, agrees
from troth.measure.grounding.analysis import Analysis
from troth.measure.grounding.features import is_flipped
from troth.measure.grounding.passages import FALSE_FIELD, NULL_FIELD, Passage
from troth.text.lexicon import CERTAINTIES, REFERRING
from troth.text.quantities import Quantity
from troth.text.words import FUNCTION_KEYS, LIGHT_KEYS, is_negation, word_keys

_QUOTED_CHARS = 160
_PHRASE_WORDS = 6
_DOUBTS = {"may have", "might", "might have", "possibly", "perhaps", "allegedly", "suspected"}


@dataclass(frozen=True)
class Fault:
    """A candidate: it is reported if it is `certain`, or if the learned model marks its words."""

    start: int  # in the statement
    end: int
    reason: str
    passage: Passage | None
    contradicts: bool = True
    correction: str | None = None
    certain: bool = False


def find_faults(analysis: Analysis) -> list[Fault]:
    """The most specific first."""
    amounts = list(_amounts(analysis))
    return [
        *amounts,
        *_comparison(analysis),
        *_conflicts(analysis, bool(amounts)),
        *_denials(analysis),
        *_polarity(analysis),
    ]


def coverage(
    analysis: Analysis, passage: Passage, apart: range = range(0), context: Sequence[str] = ()
) -> float:
    """The share of the claim's telling words, those in `apart` aside, that the passage has.

    A word of the frame or the context counts only if the sources use it: a field may be called
    "dose" although the note never says so.
    """
    pool = analysis.found.pool
    keys = [
        key
        for place, key in enumerate([*analysis.claim.keys, *context])
        if place not in apart and (place in analysis.own or any(key in p.terms for p in pool))
        if key not in FUNCTION_KEYS and key not in LIGHT_KEYS
    ]
    found = sum(key in passage.terms or key in passage.implied for key in keys)
    return found / len(keys) if keys else 0.0


def _amounts(analysis: Analysis) -> Iterator[Fault]:
    claim = analysis.claim
    for amount in analysis.amounts:
        said = amount.quantity
        if not (amount.missing or (amount.misplaced and not _rival_is_taken(analysis, amount))):
            continue
        firm = not amount.vague and amount.places[0] in analysis.own and not any(claim.negated)
        if amount.rival and amount.rival_fit > 0.15:
            passage, rival = amount.rival
            theirs = passage.text[rival.start : rival.end]
            reason = f"the source says {theirs}"
            certain = firm and _plainly_differs(analysis, amount, passage, rival)
            yield Fault(said.start, said.end, reason, passage, True, theirs, certain)
        elif amount.missing:
            reason = (
                f"the sources do not give {' '.join(claim.text[said.start : said.end].split())}"
            )
            certain = firm and analysis.piece.form in ("field", "short") and said.kind != "time"
            yield Fault(said.start, said.end, reason, None, False, certain=certain)


def _comparison(analysis: Analysis) -> Iterator[Fault]:
    if (comparison := analysis.comparison) and not comparison.holds:
        spans = [analysis.claim.spans[place] for place in comparison.places]
        reason = f"the sources give {comparison.figures}"
        yield Fault(spans[0][0], spans[-1][1], reason, comparison.passages[1], certain=True)


def _rival_is_taken(analysis: Analysis, amount: Amount) -> bool:
    """In "born in 1941, died in 1993", 1941 is no rival to 1993: it is in its own right place."""
    return amount.rival is not None and any(
        agrees(other.quantity, amount.rival[1]) and not other.misplaced
        for other in analysis.amounts
    )


def _plainly_differs(analysis: Analysis, amount: Amount, passage: Passage, rival: Quantity) -> bool:
    """Whether the passage is so clearly about the same thing that no second opinion is needed."""
    claim, said = analysis.claim, amount.quantity
    if amount.match is not None:
        here, there = (
            coverage(analysis, one, amount.places, analysis.context)
            for one in (passage, amount.match)
        )
        return here == 1 and (there < 1 or amount.match_fit < 0.6 * amount.rival_fit)
    share = coverage(analysis, passage, amount.places)
    if any(agrees(own, rival) for own in claim.quantities):
        return False
    if said.kind == "code":  # it may only be spaced differently
        return share >= 0.6 and not passage.terms.issuperset(claim.keys[p] for p in amount.places)
    if said.kind == "number" and not (said.dimension or said.is_year):
        theirs = passage.within(rival.start, rival.end)
        counted = claim.keys[amount.places.stop : amount.places.stop + 1]
        alike = counted == passage.keys[theirs.stop : theirs.stop + 1]
        return share >= 0.6 and (alike or analysis.piece.form in ("field", "short"))
    return share >= (1 if said.is_year else 0.6)


def _conflicts(analysis: Analysis, explained: bool) -> Iterator[Fault]:
    """With `explained`, a wrong value is known, and its owner's name is no second fault."""
    claim = analysis.claim
    for conflict in analysis.conflicts:
        kind, theirs, passage, places = (
            conflict.kind,
            conflict.theirs,
            conflict.passage,
            conflict.places,
        )
        if kind in ("word", "hours_ok") or not places:
            continue
        start, end = claim.spans[places[0]][0], claim.spans[places[-1]][1]
        all_else_fits = coverage(analysis, passage, places) == 1
        reason = f'the source says "{_shortened(theirs)}"'
        if kind == "certainty":
            certain = all_else_fits and (theirs in _DOUBTS or claim.words[places[0]] in CERTAINTIES)
            reason = f'the source only says "{theirs}"'
            yield Fault(start, end, reason, passage, False, certain=certain)
        elif kind == "quotation" and not theirs:
            yield Fault(start, end, "the quoted words are not in the source", passage, False)
        elif kind == "name":
            known = any(claim.keys[places[0]] in other.terms for other in analysis.found.pool)
            if not (known and explained):
                yield Fault(start, end, f"the source says {theirs}", passage, True, theirs)
        else:
            anchored = not passage.pairs.isdisjoint(
                pair
                for key in word_keys(theirs)[:1]
                for pair in (
                    (*claim.keys[places[0] - 1 : places[0]], key),
                    (key, *claim.keys[places.stop : places.stop + 1]),
                )
            )
            plain = all_else_fits and anchored and claim.words[places[0]].lower() not in REFERRING
            certain = kind == "roles" or (kind != "hours" and plain)
            correction = theirs if kind in ("quotation", "opposite") else None
            yield Fault(start, end, reason, passage, True, correction, certain)


def _denials(analysis: Analysis) -> Iterator[Fault]:
    """The claim opens by affirming just what a passage denies, whatever it adds after that.

    The network can miss this when another passage supports the rest of the claim.
    """
    claim = analysis.claim
    telling = [place for place, key in enumerate(claim.keys) if key not in FUNCTION_KEYS]
    if any(map(is_negation, claim.words)) or not analysis.own:
        return
    for passage in analysis.found.evidence:
        at = next((p for p, word in enumerate(passage.words) if is_negation(word)), 0)
        if not at or passage.keys[at] != "not" or passage.statement.is_field:
            continue
        before, denied = (
            [key for key in keys if key not in FUNCTION_KEYS]
            for keys in (passage.keys[:at], passage.keys[at + 1 :])
        )
        said = [claim.keys[place] for place in telling]
        subject = len(
            list(takewhile(lambda pair: pair[0] == pair[1], zip(said, before, strict=False)))
        )
        whole = subject == len(before) or "and" in passage.keys[:at]
        if subject and whole and denied and said[subject : subject + len(denied)] == denied:
            start, end = (
                claim.spans[telling[0]][0],
                claim.spans[telling[subject + len(denied) - 1]][1],
            )
            reason = f'the source says "{_shortened(passage.text)}"'
            yield Fault(start, end, reason, passage, certain=True)


def _polarity(analysis: Analysis) -> Iterator[Fault]:
    """Words that the claim affirms and a passage denies or leaves open, or the reverse."""
    claim = analysis.claim
    first, every = analysis.uses
    holders = (*analysis.found.evidence, *analysis.found.pool)
    found: dict[tuple[Passage, int], list[int]] = {}
    for place, key in enumerate(claim.keys):
        null = every[place] == NULL_FIELD
        if key not in LIGHT_KEYS and (null or is_flipped(claim.negated[place], first[place])):
            passage = next(p for p in holders if key in p.terms and p.usage[key])
            found.setdefault((passage, first[place]), []).append(place)
    for (passage, use), places in found.items():
        if use == NULL_FIELD:
            reason = f"the source leaves {', '.join(passage.statement.unknown)} unknown"
        elif use == FALSE_FIELD:
            reason = f"the source gives {', '.join(passage.statement.denied)} as false"
        else:
            reason = f'the source says "{_shortened(passage.text)}"'
        near = [place for place in places if places[-1] - place < _PHRASE_WORDS]
        start, end = claim.spans[near[0]][0], claim.spans[near[-1]][1]
        yield Fault(start, end, reason, passage, use != NULL_FIELD)


def _shortened(text: str) -> str:
    return text if len(text) <= _QUOTED_CHARS else text[:_QUOTED_CHARS].rpartition(" ")[0] + " …"
