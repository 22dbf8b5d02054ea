"""Names what is wrong with a claim, in words that a person can check against the evidence."""

from collections.abc import Iterator
from dataclasses import dataclass

from troth.measure.grounding.analysis import Analysis
from troth.measure.grounding.features import is_flipped, uses
from troth.measure.grounding.passages import FALSE_FIELD, NULL_FIELD, Passage
from troth.text.words import FUNCTION_KEYS, LIGHT_KEYS

_QUOTED_CHARS = 160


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
    return [*_amounts(analysis), *_conflicts(analysis), *_polarity(analysis)]


def coverage(analysis: Analysis, passage: Passage, apart: range = range(0)) -> float:
    """The share of the claim's telling words, those in `apart` aside, that the passage has."""
    keys = [
        key
        for place, key in enumerate(analysis.claim.keys)
        if place not in apart and key not in FUNCTION_KEYS and key not in LIGHT_KEYS
    ]
    found = sum(key in passage.terms or key in passage.implied for key in keys)
    return found / len(keys) if keys else 0.0


def _amounts(analysis: Analysis) -> Iterator[Fault]:
    for amount in analysis.amounts:
        said = amount.quantity
        if not (amount.missing or amount.misplaced):
            continue
        firm = not amount.vague and amount.places[0] in analysis.own
        if amount.rival and amount.rival_fit > 0.15:
            passage, rival = amount.rival
            theirs = passage.text[rival.start : rival.end]
            share = coverage(analysis, passage, amount.places)
            elsewhere = coverage(analysis, amount.match, amount.places) if amount.match else 0.0
            clear = amount.rival_fit > 1.3 * amount.match_fit and share >= elsewhere
            certain = firm and (share >= 0.6 if amount.missing else share == 1 and clear)
            reason = f"the source says {theirs}"
            yield Fault(said.start, said.end, reason, passage, True, theirs, certain)
        elif amount.missing:
            written = analysis.claim.text[said.start : said.end]
            certain = firm and analysis.piece.form in ("field", "short")
            reason = f"the sources do not give {written}"
            yield Fault(said.start, said.end, reason, None, False, certain=certain)


def _conflicts(analysis: Analysis) -> Iterator[Fault]:
    spans = analysis.claim.spans
    for conflict in analysis.conflicts:
        kind, theirs, passage = conflict.kind, conflict.theirs, conflict.passage
        if kind in ("word", "hours_ok") or not conflict.places:
            continue
        start, end = spans[conflict.places[0]][0], spans[conflict.places[-1]][1]
        share = coverage(analysis, passage, conflict.places)
        reason = f'the source says "{_shortened(theirs)}"'
        if kind == "certainty":
            yield Fault(start, end, f'the source only says "{theirs}"', passage, False)
        elif kind == "quotation" and not theirs:
            yield Fault(start, end, "the quoted words are not in the source", passage, False)
        elif kind == "name":
            certain = share == 1 and conflict.places[0] > 0
            yield Fault(start, end, f"the source says {theirs}", passage, True, theirs, certain)
        else:
            certain = kind == "roles" or (kind != "hours" and share == 1)
            correction = theirs if kind in ("quotation", "opposite") else None
            yield Fault(start, end, reason, passage, True, correction, certain)


def _polarity(analysis: Analysis) -> Iterator[Fault]:
    claim = analysis.claim
    first, every = uses(analysis)
    for place, key in enumerate(claim.keys):
        null = every[place] == NULL_FIELD
        if key in LIGHT_KEYS or not (null or is_flipped(claim.negated[place], first[place])):
            continue
        holders = (*analysis.found.evidence, *analysis.found.pool)
        passage = next(p for p in holders if key in p.terms and p.usage[key])
        if null:
            reason = f"the source leaves {', '.join(passage.statement.unknown)} unknown"
        elif first[place] == FALSE_FIELD:
            reason = f"the source gives {', '.join(passage.statement.denied)} as false"
        else:
            reason = f'the source says "{_shortened(passage.text)}"'
        yield Fault(*claim.spans[place], reason, passage, not null)


def _shortened(text: str) -> str:
    return text if len(text) <= _QUOTED_CHARS else text[:_QUOTED_CHARS].rpartition(" ")[0] + " …"
