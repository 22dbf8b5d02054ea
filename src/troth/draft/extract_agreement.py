"""How far an extraction's fields agree across its samples, and across the document's parts."""

from dataclasses import dataclass, replace
from typing import Any

from troth.draft.extract import PARTS_DIFFER, MergeStep
from troth.draft.extract_merge import Conflict
from troth.protocols import Decider, Measurement, Measurer, Row, Run
from troth.report import Claim, Report
from troth.text.jsontext import json_fields

_DISPUTED = 0.5  # the most trust for a value that another part of the document disputes


@dataclass(frozen=True)
class FieldAgreement:
    """Runs `consistency` on the samples that the `Extractor` drew, if it drew any."""

    consistency: Measurer

    def describe(self) -> dict[str, Any]:
        return self.consistency.describe()

    async def measure(self, row: Row, run: Run) -> Measurement:
        result = await self.consistency.measure(row, run) if row.samples else Measurement("scored")
        merges = (step for step in run.steps if isinstance(step, MergeStep))
        conflicts = {one.path: one for step in merges for one in step.conflicts}
        if not conflicts:
            return result
        answer = row.answer or ""
        disputed = [
            _disputed(answer, leaf.start, leaf.end, conflicts[leaf.path])
            for leaf in json_fields(answer) or ()
            if leaf.path in conflicts
        ]
        trust = min(_DISPUTED, 1.0 if result.trust is None else result.trust)
        return replace(result, trust=trust, claims=[*result.claims, *disputed])


@dataclass(frozen=True)
class HoldFields:
    """Accepts no field of a record with a missing step, such as a page that was not read.

    Parts that differ on one field cast no doubt on the others.
    """

    decider: Decider

    def decide(self, report: Report) -> Report:
        report = self.decider.decide(report)
        holds = (getattr(step, "reason", "") for step in report.steps if step.kind == "hold")
        if all(reason.startswith(PARTS_DIFFER) for reason in holds):
            return report
        claims = [
            claim.model_copy(update={"route": "review"}) if claim.route == "accept" else claim
            for claim in report.claims
        ]
        return report.model_copy(update={"claims": claims})


def _disputed(answer: str, start: int, end: int, conflict: Conflict) -> Claim:
    return Claim(
        start=start,
        end=end,
        text=answer[start:end],
        path=conflict.path,
        verdict="scored",
        trust=_DISPUTED,
        signals={"parts_agreeing": conflict.values[0].share},
        rivals=conflict.values[1:],
    )
