"""Measures how much of an answer is quoted. That says nothing of truth, so it gives no trust."""

import asyncio
from dataclasses import dataclass, field
from typing import Any

from troth.protocols import Measurement, Row, Run
from troth.sources.quotes import WIDTH, QuoteIndex, quotes_of
from troth.sources.sketch import Sketch


@dataclass(frozen=True)
class QuoteTracer:
    """Gives the signal `quip` and the answer's quotes, from the row's sources and from `index`."""

    index: QuoteIndex = field(default_factory=QuoteIndex)

    def describe(self) -> dict[str, Any]:
        return {"name": "quote", "width": WIDTH, "index": bool(self.index)}

    async def measure(self, row: Row, run: Run) -> Measurement:
        return await asyncio.to_thread(self._trace, row)

    def _trace(self, row: Row) -> Measurement:
        index = quotes_of(row.sources) + self.index
        if not index:
            return Measurement(
                "unchecked",
                signals={"quip": None},
                reason="there are no sources to trace quotes to",
                code="cannot_judge.no_sources",
            )
        found = index.trace(row.answer or "")
        return Measurement(
            "scored",
            signals={"quip": found.quip},
            sources=found.sources,
            quotes=[quote.to_dict() for quote in found.quotes],
        )


@dataclass(frozen=True)
class SketchTracer:
    """Gives `covered`, the chained matches, and `quip` if the sketch has that form."""

    sketch: Sketch

    def describe(self) -> dict[str, Any]:
        terms = self.sketch.header.model_dump(include={"width", "stride", "false_positives"})
        return {"name": "quote", "sketch": terms}

    async def measure(self, row: Row, run: Run) -> Measurement:
        found = await asyncio.to_thread(self.sketch.match, row.answer or "")
        return Measurement(
            "scored",
            signals={"quip": found.quip, "covered": found.covered},
            quotes=[chain.to_dict() for chain in found.chains],
        )
