"""Checks an answer against passages that are retrieved for each of its claims."""

from dataclasses import dataclass, replace
from typing import Any

from troth.protocols import Measurement, Measurer, Retriever, Row, Run
from troth.sources.load import describe_retriever, joined


@dataclass(frozen=True)
class RetrievingChecker:
    checker: Measurer
    retriever: Retriever
    passages: int = 3

    def describe(self) -> dict[str, Any]:
        return {**self.checker.describe(), "retriever": describe_retriever(self.retriever)}

    async def measure(self, row: Row, run: Run) -> Measurement:
        found = await self.retriever.search(row.answer or "", self.passages, run)
        sources = joined(row.sources, found)
        result = await self.checker.measure(replace(row, sources=sources), run)
        return replace(result, sources=sources)
