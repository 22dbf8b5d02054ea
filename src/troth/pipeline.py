"""Joins the stages: draft, revise, measure, decide."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import reduce
from typing import Any

from troth import tracing
from troth.decide.policy import Policy
from troth.errors import StepError
from troth.protocols import Decider, Drafter, Measurement, Measurer, Reviser, Row, Run
from troth.report import WORST_FIRST, Claim, Report, Step
from troth.version import __version__


@dataclass(frozen=True)
class Pipeline:
    """A step that fails leaves the best answer so far, named in the report and never accepted."""

    measure: Sequence[Measurer]
    draft: Drafter | None = None
    revise: Sequence[Reviser] = ()
    decide: Decider = field(default_factory=Policy)

    def describe(self) -> dict[str, Any]:
        return {
            "version": __version__,
            "draft": self.draft.describe() if self.draft else None,
            "revise": [stage.describe() for stage in self.revise],
            "measure": [stage.describe() for stage in self.measure],
        }

    async def run(self, row: Row, run: Run | None = None) -> Report:
        run = run or Run()
        with tracing.span("troth") as span:
            report = await self._run(row, run)
            tracing.record_result(span, report)
        return report

    def failed(self, row: Row, run: Run, doing: str, error: StepError) -> Report:
        """The report on a row whose preparation failed, so that no stage could run."""
        with tracing.span("troth") as span:
            report = self.decide.decide(self._report(row, [_failure(doing, error)], run))
            tracing.record_result(span, report)
        return report

    async def _run(self, row: Row, run: Run) -> Report:
        started = time.perf_counter()
        try:
            if self.draft is not None and row.answer is None:
                with tracing.stage("draft", self.draft):
                    row = await self.draft.draft(row, run)
        except StepError as error:
            found = [_failure("drafting", error)]
        else:
            row = await self._revised(row, run)
            found = [await _measured(stage, row, run) for stage in self.measure]
        run.usage.seconds = round(time.perf_counter() - started, 4)
        return self.decide.decide(self._report(row, found, run))

    async def _revised(self, row: Row, run: Run) -> Row:
        for stage in self.revise:
            try:
                with tracing.stage("revise", stage):
                    row = await stage.revise(row, run)
            except StepError as error:
                run.hold(f"revising ({stage.describe().get('name')}) did not finish: {error}")
        return row

    def _report(self, row: Row, found: Sequence[Measurement], run: Run) -> Report:
        worst = min(found, key=lambda one: WORST_FIRST.index(one.verdict))
        failure = next((one for one in found if (one.code or "").startswith("failed.")), worst)
        trusts = [one.trust for one in found if one.trust is not None]
        sources = {s.id: s for s in (*row.sources, *(s for one in found for s in one.sources))}
        return Report(
            id=row.id,
            question=row.question,
            answer=row.answer or "",
            verdict=worst.verdict,
            trust=min(trusts) if trusts and worst.verdict != "abstained" else None,
            reason=failure.reason,
            code=failure.code,
            sources=list(sources.values()),
            claims=_merged(found),
            signals={name: value for one in found for name, value in one.signals.items()},
            quotes=[quote for one in found for quote in one.quotes],
            provenance=self.describe(),
            warnings=[*run.warnings, *run.held],
            steps=[*run.steps, *(_Hold(reason=reason) for reason in run.held)],
            usage=run.usage,
            extra=row.extra,
        )


class _Hold(Step):
    """Stored with the report, so that routing it again later still cannot accept it."""

    kind: str = "hold"
    reason: str


async def _measured(stage: Measurer, row: Row, run: Run) -> Measurement:
    try:
        with tracing.stage("measure", stage):
            return await stage.measure(row, run)
    except StepError as error:
        return _failure("measuring", error)


def _failure(doing: str, error: StepError) -> Measurement:
    return Measurement("unchecked", reason=f"{doing} failed: {error}", code=error.code)


def _merged(found: Sequence[Measurement]) -> list[Claim]:
    """One claim for each place in the answer, with the signals that every measurer gave it.

    A field of prose may be several claims to one measurer and one claim to another.
    """
    by_place: dict[object, list[Claim]] = {}
    for measurement in found:
        own: dict[object, list[Claim]] = {}
        for claim in measurement.claims:
            place = claim.path if claim.path is not None else (claim.start, claim.end)
            own.setdefault(place, []).append(claim)
        for where, claims in own.items():
            fewer, more = sorted((by_place.get(where, []), claims), key=len)
            by_place[where] = [reduce(_combined, fewer, claim) for claim in more]
    claims = [claim for group in by_place.values() for claim in group]
    return sorted(claims, key=lambda claim: (claim.start, claim.end))


def _combined(claim: Claim, other: Claim) -> Claim:
    """The worse verdict with its reason and marks, the lower trust, and all the signals."""
    worse, better = sorted((claim, other), key=lambda one: WORST_FIRST.index(one.verdict))
    trusts = [one.trust for one in (claim, other) if one.trust is not None]
    return worse.model_copy(
        update={
            "trust": min(trusts) if trusts and worse.verdict != "not_a_claim" else None,
            "signals": {**better.signals, **worse.signals},
            "rivals": worse.rivals or better.rivals,
        }
    )
