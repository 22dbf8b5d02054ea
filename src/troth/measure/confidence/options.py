"""The choices that shape the signals, checked once."""

from collections.abc import Iterable
from dataclasses import dataclass

from troth import limits
from troth.errors import InputError
from troth.measure.confidence.agreement import Compare
from troth.models.base import Model
from troth.models.prompts import fill

SIGNALS = ("verbal", "consistency", "hybrid", "semantic", "selfcheck", "logprob", "p_true")


@dataclass(frozen=True)
class Options:
    model: Model | None
    signals: tuple[str, ...] | None  # None: whatever a row allows at little cost
    samples: int
    temperature: float
    max_tokens: int | None
    compare: Compare | None
    verbal_prompt: str
    p_true_prompt: str

    def __post_init__(self) -> None:
        if type(self.samples) is not int or not 1 <= self.samples <= limits.SAMPLES:
            raise InputError(
                f"The number of samples is from 1 to {limits.SAMPLES:,}, not {self.samples!r}."
            )
        if not 0 < self.temperature <= 2:
            raise InputError(
                f"The temperature is above 0 and at most 2, not {self.temperature}. "
                "At 0 every sample is the same, so their agreement means nothing."
            )
        if self.max_tokens is not None and self.max_tokens < 1:
            raise InputError(f"max_tokens must be 1 or more, not {self.max_tokens}.")
        if self.compare is not None and not callable(self.compare):
            raise InputError("compare is a function of two answers that says whether they agree.")
        if self.model is None and "p_true" in (self.signals or ()):
            raise InputError("The p_true signal needs a model: add --model NAME, or model=.")
        fill(self.verbal_prompt, answer="")
        fill(self.p_true_prompt, answer="", samples="", options="")


def signal_names(given: str | Iterable[str] | None) -> tuple[str, ...] | None:
    """In a fixed order, so that the order they were typed in does not make another pipeline."""
    words = " ".join([given] if isinstance(given, str) else map(str, given or ()))
    names = words.lower().replace(",", " ").replace("-", "_").split()
    for name in names:
        if name not in SIGNALS:
            raise InputError(f"There is no signal {name!r}. Choose from {', '.join(SIGNALS)}.")
    return tuple(name for name in SIGNALS if name in names) or None
