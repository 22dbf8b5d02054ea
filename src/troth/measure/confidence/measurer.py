"""The measurer that gathers the confidence signals."""

from collections.abc import Callable, Sequence
from typing import Any

from troth.models.base import Model
from troth.protocols import Measurement, Row, Run

SIGNALS = ("verbal", "consistency", "hybrid", "semantic", "selfcheck", "logprob", "p_true")


class Confidence:
    def __init__(
        self,
        model: Model | str | Callable[..., Any] | None = None,
        signals: str | Sequence[str] | None = None,
        samples: int = 5,
    ) -> None:
        self.model, self.signals, self.samples = model, signals, samples

    def describe(self) -> dict[str, Any]:
        return {"name": "confidence"}

    async def measure(self, row: Row, run: Run) -> Measurement:
        return Measurement("unchecked", reason="no signal ran", code="cannot_judge.no_signal")
