"""Writes up one claim: its verdict, offending words, reason and evidence."""

import math
from collections.abc import Sequence

from troth.measure.grounding.analysis import Analysis
from troth.measure.grounding.faults import Fault, coverage, find_faults
from troth.measure.grounding.network import Network
from troth.measure.grounding.passages import Passage
from troth.report import Claim, ClaimVerdict, Correction, Span
from troth.text.words import FUNCTION_KEYS

VERBATIM_ODDS = -8.0  # for a claim that a passage states word for word
CERTAIN_ODDS = 3.0  # at least this, where exact reasoning finds a plain contradiction
_NEAR_WORST = 1.0  # words within these log-odds of the worst word are marked with it
_SURE_CONTRADICTION = 0.9
_PLAIN_CONTRADICTION = 0.98  # from here the encoder outranks a network that sees only shared words
_LIKELY_ODDS = 0.5
_FEW_WORDS = 6


def trust_of(odds: float) -> float:
    return round(1 / (1 + math.exp(min(odds, 50))), 4)


def supported_claim(analysis: Analysis, answer: str, odds: float) -> Claim:
    return _claim(analysis, answer, "supported", odds, analysis.found.evidence)


def judged_claim(
    analysis: Analysis,
    answer: str,
    odds: float,
    word_odds: Sequence[float],
    contradiction: float | None,
    network: Network,
) -> tuple[Claim, float]:
    """The claim, and its log-odds of error once exact reasoning has had its say."""
    faults = find_faults(analysis)
    certain = [fault for fault in faults if fault.certain]
    odds = max(odds, CERTAIN_ODDS) if certain else odds
    # Only the screened checkers' encoder is this reliable.
    if network.screen and (contradiction or 0) >= _PLAIN_CONTRADICTION and _is_plain(analysis):
        odds = max(odds, _LIKELY_ODDS)
    if odds < network.claim_threshold:
        return supported_claim(analysis, answer, odds), odds

    claim, evidence = analysis.claim, analysis.found.evidence
    marked = _marked(analysis, word_odds, network.word_threshold, bool(certain))
    shown = _distinct(
        certain
        + [
            fault
            for fault in faults
            if not analysis.own or not marked.isdisjoint(claim.within(fault.start, fault.end))
        ]
    )
    # A named fault is marked exactly, unless it is only one part of a longer invention.
    if certain or (shown and len(marked) <= _FEW_WORDS):
        present = FUNCTION_KEYS.union(*(passage.terms for passage in evidence))
        marked = {place for place in marked if claim.keys[place] not in present}
    stretches = [claim.spans[place] for place in marked] + [(f.start, f.end) for f in shown]
    whole = Span(start=analysis.piece.start, end=analysis.piece.end)
    spans = _joined(analysis, stretches) or [whole]

    denied = (
        contradiction is not None
        and contradiction >= _SURE_CONTRADICTION
        and bool(evidence)
        and coverage(analysis, evidence[0]) >= 0.5
    )
    contradicted = denied or any(fault.contradicts for fault in shown)
    cited = [fault.passage for fault in shown if fault.passage] + evidence
    result = _claim(
        analysis, answer, "contradicted" if contradicted else "unsupported", odds, cited
    )
    result.spans = spans
    result.reason = "; ".join(
        list(dict.fromkeys(fault.reason for fault in shown))[:3]
    ) or _general_reason(analysis, answer, spans, denied)
    result.corrections = _corrections(analysis, shown)
    return result, odds


def _is_plain(analysis: Analysis) -> bool:
    """The encoder misreads records, and takes another spelling of a quantity for another value."""
    premise, claim = analysis.pair
    spelled = all(claim[said.start : said.end] in premise for said in analysis.claim.quantities)
    return spelled and not any(passage.statement.is_field for passage in analysis.found.premise)


def _distinct(faults: Sequence[Fault]) -> list[Fault]:
    """The first fault in each place."""
    kept: list[Fault] = []
    for fault in faults:
        if all(fault.end <= other.start or other.end <= fault.start for other in kept):
            kept.append(fault)
    return kept


def _marked(analysis: Analysis, odds: Sequence[float], threshold: float, strict: bool) -> set[int]:
    """The words past the threshold; failing that, and unless `strict`, the worst few."""
    worst = max((odds[place] for place in analysis.own), default=0.0)
    limit = threshold if strict else min(threshold, worst - _NEAR_WORST)
    return {place for place in analysis.own if odds[place] >= limit}


def _joined(analysis: Analysis, stretches: Sequence[tuple[int, int]]) -> list[Span]:
    """Stretches of the statement as spans of the answer, joined across small words."""
    claim = analysis.claim
    merged: list[list[int]] = []
    for start, end in sorted(stretches):
        between = claim.within(merged[-1][1], start) if merged else range(3)
        if len(between) < 3 and all(claim.keys[place] in FUNCTION_KEYS for place in between):
            merged[-1][1] = max(merged[-1][1], end)
        else:
            merged.append([start, end])
    spans = [analysis.in_answer(start, end) for start, end in merged] if analysis.own else []
    return [Span(start=start, end=end) for start, end in spans if start < end]


def _corrections(analysis: Analysis, faults: Sequence[Fault]) -> list[Correction]:
    corrections: list[Correction] = []
    for fault in faults if analysis.own else ():
        start, end = analysis.in_answer(fault.start, fault.end)
        if fault.correction is not None and start < end:
            corrections.append(Correction(start=start, end=end, text=fault.correction))
    return sorted(corrections, key=lambda correction: correction.start)


def _general_reason(analysis: Analysis, answer: str, spans: Sequence[Span], denied: bool) -> str:
    if denied:
        return "the source says otherwise"
    if not analysis.found.evidence:
        return "nothing in the sources bears on this"
    words = ", ".join(f'"{answer[span.start : span.end]}"' for span in spans)
    return f"the sources do not support {words if len(words) <= 80 else 'the marked words'}"


def _claim(
    analysis: Analysis, answer: str, verdict: ClaimVerdict, odds: float, cited: Sequence[Passage]
) -> Claim:
    piece = analysis.piece
    return Claim(
        start=piece.start,
        end=piece.end,
        text=answer[piece.start : piece.end],
        path=piece.path,
        verdict=verdict,
        trust=trust_of(odds),
        evidence=[passage.evidence() for passage in dict.fromkeys(cited)],
    )
