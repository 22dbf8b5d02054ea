"""Keeps a revision only if it leaves protected text alone and checks no worse than its draft."""

import weakref
from dataclasses import dataclass, field, replace
from typing import Any

from troth.errors import StepError
from troth.models.prompts import find_json, read_json
from troth.models.schemas import validate
from troth.protocols import Measurement, Measurer, Reviser, Row, Run
from troth.revise.protect import Protection, leave_for_review
from troth.revise.steps import Revision
from troth.sources.evidence import DONT_KNOW
from troth.text.jsontext import json_fields

_BEST_FIRST = ("supported", "scored", "unchecked", "unsupported", "contradicted")


@dataclass(frozen=True)
class Guarded:
    """Wraps any reviser. Both texts are checked against the same sources."""

    reviser: Reviser
    checker: Measurer
    protection: Protection = field(default_factory=Protection)

    def describe(self) -> dict[str, Any]:
        patterns = [one.pattern for one in self.protection.patterns]
        return self.reviser.describe() | ({"protect": patterns} if patterns else {})

    async def revise(self, row: Row, run: Run) -> Row:
        revised = await self.reviser.revise(row, run)
        before, after = row.answer or "", revised.answer or ""
        if after == before:
            return revised
        draft = replace(revised, answer=before)
        method = str(self.reviser.describe().get("name", type(self.reviser).__name__))
        step = Revision(method=method, before=before, after=after, kept=True)
        if lost := self.protection.lost(before, after):
            step.reason = "it changes protected text"
        elif _is_json(before) and not _is_json(after) and after != DONT_KNOW:
            step.reason = "it is not JSON, as the draft is"
        else:
            old = await checked(self.checker, draft, run)
            new = await checked(self.checker, revised, run)
            step.trust_before, step.trust_after = old.trust, new.trust
            step.reason = why_worse(old, new)
        step.kept = step.reason is None
        run.record(step)
        for text in lost:
            leave_for_review(text, run)
        if step.kept:
            if row.schema and not _fits(after, row.schema):
                run.hold(f"after {method}, the answer does not fit its schema")
            return revised
        run.warn(f"the revision by {method} was not used: {step.reason}")
        return draft


async def checked(checker: Measurer, row: Row, run: Run) -> Measurement:
    """A check that failed is no ground for any edit, so it ends the revision."""
    found = await checker.measure(row, run)
    if (found.code or "").startswith("failed."):
        raise StepError(f"checking failed: {found.reason}")
    return found


def why_worse(old: Measurement, new: Measurement) -> str | None:
    """How `new` checks worse than `old`, or None if it does not."""
    if new.verdict == "abstained":
        lost = any(claim.verdict == "supported" for claim in old.claims)
        return "it checks worse, giving up claims that the sources support" if lost else None
    if old.verdict == "abstained":
        worse = new.verdict in ("unsupported", "contradicted")
    else:
        # Becoming uncheckable is no cure for being wrong.
        hidden = _unchecked(new) > _unchecked(old)
        worse = hidden or _BEST_FIRST.index(new.verdict) > _BEST_FIRST.index(old.verdict)
    if worse:
        return f"it checks worse, {new.verdict} where the draft is {old.verdict}"
    if new.verdict != old.verdict:
        return None
    was, now = (sum(claim.flagged for claim in one.claims) for one in (old, new))
    if now > was:
        return f"it checks worse, with {now} flagged claims against {was}"
    if now == was and old.trust is not None and new.trust is not None and new.trust < old.trust:
        return f"it checks worse, with trust {new.trust:.3f} against {old.trust:.3f}"
    return None


def _is_json(text: str) -> bool:
    return json_fields(text) is not None


def _fits(text: str, schema: dict[str, Any]) -> bool:
    return find_json(text) is not None and not validate(read_json(text), schema)


def _unchecked(found: Measurement) -> int:
    verdicts: list[str] = [claim.verdict for claim in found.claims]
    return (verdicts or [found.verdict]).count("unchecked")


class CheckOnce:
    """A checker that does not measure the same row twice within one run.

    Repair, the guard and the final measurement all look at the same few texts.
    """

    def __init__(self, checker: Measurer) -> None:
        self._checker = checker
        self._by_run: dict[int, list[tuple[Row, Measurement]]] = {}

    def describe(self) -> dict[str, Any]:
        return self._checker.describe()

    async def measure(self, row: Row, run: Run) -> Measurement:
        if id(run) not in self._by_run:
            self._by_run[id(run)] = []
            weakref.finalize(run, self._by_run.pop, id(run))
        known = self._by_run[id(run)]
        for seen, found in known:
            if seen == row:
                return found
        found = await self._checker.measure(row, run)
        known.append((row, found))
        return found
