"""Adds the audit of quotation marks and citation marks to a checker.

A finding only ever lowers trust, and an answer without such marks is left exactly as it was.
"""

import asyncio
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from troth import limits
from troth.errors import LimitError
from troth.measure.quoting.citations import CitationJudge, Judged, marks_by_claim, scores
from troth.measure.quoting.marks import ANY_MARK, Quoted, find_quoted, prose
from troth.measure.quoting.quotations import Finding, judge_quotations, overlap
from troth.measure.quoting.references import Mark, References
from troth.protocols import Measurement, Measurer, Row, Run
from troth.report import Claim, Correction, Span, verdict_of
from troth.text.chatter import blank_markup

# The most trust that a claim keeps. By default each of these goes to a person.
MOST_TRUST = {"invented": 0.25, "altered": 0.4, "misattributed": 0.5, "citation": 0.6}

_REASON_CHARS = 160


@dataclass(frozen=True)
class Audited:
    checker: Measurer

    def describe(self) -> dict[str, Any]:
        return self.checker.describe()

    async def measure(self, row: Row, run: Run) -> Measurement:
        answer = row.answer or ""
        if not row.sources or not ANY_MARK.search(answer):
            return await self.checker.measure(row, run)
        try:
            quoted, marks = await asyncio.to_thread(_read, row, _searched(run))
        except LimitError as error:
            run.hold(f"quotations and citations were not audited: {error}")
            quoted, marks = [], []
        if not quoted and not marks:
            return await self.checker.measure(row, run)
        unmarked = replace(row, answer=_unmarked(answer, marks))
        found = await self.checker.measure(unmarked, run)
        if unmarked.answer != answer:
            found = replace(found, claims=[_as_written(one, answer) for one in found.claims])
        cited = marks_by_claim(answer, found.claims, marks)
        findings = await asyncio.to_thread(judge_quotations, row, quoted, found.claims, cited)
        judge = CitationJudge(self.checker, unmarked, found.claims, run)
        judged = await judge.judge(cited)
        if judge.failure is not None and not (found.code or "").startswith("failed."):
            found = replace(found, reason=judge.failure[0], code=judge.failure[1])
        claims = [
            _amended(claim, answer, findings, judged.get(place))
            for place, claim in enumerate(found.claims)
        ]
        lowered = [
            new.trust
            for new, old in zip(claims, found.claims, strict=True)
            if new.trust is not None and new.trust != old.trust
        ]
        changed = any(
            new.verdict != old.verdict for new, old in zip(claims, found.claims, strict=True)
        )
        return replace(
            found,
            verdict=verdict_of(claims) if changed else found.verdict,
            trust=None if found.trust is None else min([found.trust, *lowered]),
            claims=claims,
            signals=found.signals | (scores(claims, judged) if judged else {}),
            quotes=[*found.quotes, *(finding.to_dict() for finding in findings)],
        )


def _searched(run: Run) -> set[str]:
    """The ids of passages that were looked up for the check. The answer cannot number those."""
    lookups = (step for step in run.steps if step.kind == "lookup")
    return {name for step in lookups for name in getattr(step, "found", ())}


def _read(row: Row, searched: set[str]) -> tuple[list[Quoted], list[Mark]]:
    text = prose(row.answer or "")
    quoted = list(find_quoted(text))
    limits.require_within(len(quoted), limits.QUOTATIONS, "quotations in one answer")
    own = list(row.sources)
    while own and own[-1].id in searched and not own[-1].id.isdecimal():  # those come last
        own.pop()
    return quoted, list(References(row.sources, own).marks(_without(text, quoted)))


def _unmarked(answer: str, marks: Sequence[Mark]) -> str:
    """Spaces for marks such as "[pool.md]", whose words a checker would take for a claim."""
    characters = list(answer)
    for mark in marks:
        written = answer[mark.start : mark.end]
        if written[0] in "[(" and "](" not in written and blank_markup(written).strip():
            characters[mark.start : mark.end] = " " * len(written)
    return "".join(characters)


def _as_written(claim: Claim, answer: str) -> Claim:
    return claim.model_copy(update={"text": answer[claim.start : claim.end]})


def _without(text: str, quoted: Sequence[Quoted]) -> str:
    """A mark within a quotation is the source's, unless it ends the quotation."""
    parts, place = [], 0
    for one in quoted:
        last = text.rfind("[", one.start, one.end) if text[one.end - 1] == "]" else -1
        end = one.end if last < 0 else last
        parts += [text[place : one.start], re.sub(r"[\[(【]", " ", text[one.start : end])]
        place = end
    return "".join(parts) + text[place:]


def _amended(
    claim: Claim, answer: str, findings: Sequence[Finding], judged: Judged | None
) -> Claim:
    if judged is not None:
        claim = claim.model_copy(update={"citations": judged.citations})
    if claim.verdict in ("not_a_claim", "unchecked"):
        return claim
    for finding in findings:
        if finding.is_fault and overlap(claim, finding):
            claim = _faulted(claim, answer, finding)
    wrong = [one for one in claim.citations if one.status in ("invented", "misattributed")]
    if wrong and not claim.flagged:  # the sources do say it, so the verdict stands
        mark = answer[wrong[0].start : wrong[0].end]
        reason = f"{mark} names no source"
        if wrong[0].status == "misattributed":
            reason = "another source says this, not the one cited"
        return claim.model_copy(update={"reason": reason, "trust": _lowered(claim, "citation")})
    return claim


def _faulted(claim: Claim, answer: str, finding: Finding) -> Claim:
    """What the checker already found wrong inside the quotation stands, since it is more exact."""
    update: dict[str, Any] = {"trust": _lowered(claim, finding.status)}
    true = finding.evidence
    if true and not any(one.source == true.source and overlap(one, true) for one in claim.evidence):
        update["evidence"] = [true, *claim.evidence]
    if claim.verdict == "contradicted" and any(overlap(span, finding) for span in claim.spans):
        return claim.model_copy(update=update)
    whole = Span(start=max(finding.start, claim.start), end=min(finding.end, claim.end))
    earlier = [claim.reason] if claim.flagged and claim.reason else []
    update["verdict"] = claim.verdict if claim.flagged else "unsupported"
    update["reason"] = "; ".join(dict.fromkeys([_reason(finding), *earlier]))
    if not any(overlap(span, whole) for span in claim.spans):
        update["spans"] = sorted([*claim.spans, whole], key=lambda span: span.start)
        inside = (whole.start, whole.end) == (finding.start, finding.end)
        free = not any(overlap(one, whole) for one in claim.corrections)
        if true and finding.status == "altered" and inside and free:
            fix = Correction(start=whole.start, end=whole.end, text=" ".join(true.text.split()))
            update["corrections"] = sorted([*claim.corrections, fix], key=lambda one: one.start)
    return claim.model_copy(update=update)


def _reason(finding: Finding) -> str:
    if finding.evidence is None:
        return "no source has the quoted words"
    if finding.status == "misattributed":
        return "the quotation is from another source than the one cited"
    words = " ".join(finding.evidence.text.split())
    return (
        f'the source\'s words are "{words}"' if len(words) <= _REASON_CHARS else "it is misquoted"
    )


def _lowered(claim: Claim, fault: str) -> float | None:
    return None if claim.trust is None else min(claim.trust, MOST_TRUST[fault])
