"""Lets the grounding check join the confidence signals, for the rows that have sources."""

import asyncio
from dataclasses import dataclass
from typing import Any

from troth.measure.checkers import CheckerSpec, load_checker
from troth.measure.grounding.shipped import shipped
from troth.models.base import Model
from troth.protocols import Measurement, Measurer, Row, Run


class WhereSourced:
    """A checker to which a row without sources is an ordinary row, not an unchecked one.

    The full checker loads at the first row that has some, so that others need no download.
    """

    def __init__(self, checker: CheckerSpec, model: Model | None) -> None:
        self._checker = None if checker == "full" else load_checker(checker, model)

    def describe(self) -> dict[str, Any]:
        return (self._checker or shipped("full")).describe()

    async def measure(self, row: Row, run: Run) -> Measurement:
        if not _has_sources(row):
            return Measurement("scored")
        self._checker = self._checker or await asyncio.to_thread(load_checker, "full")
        return await self._checker.measure(row, run)


@dataclass(frozen=True)
class WhereAvailable:
    """Default signals beside a checker: a row with only sources is left to the check."""

    confidence: Measurer

    def describe(self) -> dict[str, Any]:
        return self.confidence.describe()

    async def measure(self, row: Row, run: Run) -> Measurement:
        found = await self.confidence.measure(row, run)
        if found.code != "cannot_judge.no_model" or not _has_sources(row):
            return found
        run.warn(f"Checked against its sources only: {found.reason}.")
        return Measurement("scored")


def _has_sources(row: Row) -> bool:
    return any(source.text.strip() for source in row.sources)
