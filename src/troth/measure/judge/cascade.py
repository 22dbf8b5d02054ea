"""`--checker cascade`: the local checker first, and the user's model for what it doubts."""

from dataclasses import replace
from typing import Any

from troth.errors import InputError
from troth.measure.judge.llm import DISPUTED, Judged, LLMChecker, measurement
from troth.models.base import Model
from troth.protocols import Measurement, Measurer, Row, Run
from troth.report import Claim


class CascadeChecker:
    """Asks `judge` about each claim that `local` does not support with at least `below` trust.

    An answer in a language that `local` cannot read goes to the judge whole.
    """

    def __init__(
        self, judge: Model | LLMChecker, *, local: Measurer | None = None, below: float = 0.7
    ) -> None:
        if not 0 <= below <= 1:
            raise InputError(f"below is a trust from 0 to 1, not {below}.")
        if local is None:
            from troth.measure.grounding.checker import LocalChecker

            local = LocalChecker("full")
        self.judge = judge if isinstance(judge, LLMChecker) else LLMChecker(judge)
        self.local = local
        self.below = below

    def describe(self) -> dict[str, Any]:
        return {
            **self.judge.describe(),
            "name": "cascade",
            "local": self.local.describe(),
            "below": self.below,
        }

    async def measure(self, row: Row, run: Run) -> Measurement:
        first = await self.local.measure(row, run)
        if first.verdict == "unchecked" and all(c.trust is None for c in first.claims):
            return await self.judge.measure(row, run)
        doubted = [claim for claim in first.claims if self._doubts(claim)]
        if not doubted:
            return first
        judged = await self.judge.judge(row, doubted, run)
        settled = [Judged(claim) for claim in first.claims if not self._doubts(claim)]
        second = measurement([*settled, *map(_reconciled, doubted, judged)])
        return replace(second, signals={**first.signals, **second.signals})

    def _doubts(self, claim: Claim) -> bool:
        if claim.verdict == "not_a_claim":
            return False
        return claim.verdict != "supported" or (claim.trust or 0) < self.below


def _reconciled(local: Claim, judged: Judged) -> Judged:
    """The judge decides, but its word alone does not pass what the local checker found false."""
    claim = judged.claim
    if claim.verdict == "supported" and local.verdict == "contradicted":
        reason = f"the judge passed it, but the local checker did not: {local.reason}"
        return Judged(claim.model_copy(update={"trust": DISPUTED, "reason": reason}))
    if claim.flagged and local.corrections:
        return Judged(claim.model_copy(update={"corrections": local.corrections}))
    return judged
