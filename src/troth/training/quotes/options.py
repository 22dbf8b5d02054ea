"""The numbers that steer each stage of Quote-Tuning."""

import math
from dataclasses import dataclass
from typing import Any

from troth import limits
from troth.errors import InputError

_WHOLE = {
    "samples": (2, limits.SAMPLES),
    "max_tokens": (1, 10**6),
    "seed": (0, 2**31 - 1),
    "epochs": (1, 10**3),
    "batch_size": (1, 10**4),
    "lora_rank": (1, 1024),
}


@dataclass(frozen=True, kw_only=True)
class TuningOptions:
    """The sample count, both gaps and `beta` default to the published values."""

    samples: int = 32  # answers to each prompt
    temperature: float = 0.7
    max_tokens: int = 256
    seed: int = 0
    quip_gap: float = 0.1  # a pair's QUIPs differ by more than this
    length_gap: float = 0.1  # and its lengths by less than this share of the shorter
    beta: float = 0.1  # of DPO: higher keeps the model closer to where it started
    sft_weight: float = 1.0  # of the chosen answer's own loss, beside DPO's; the paper has 0
    epochs: int = 1
    learning_rate: float = 5e-5
    batch_size: int = 8  # pairs in one step
    lora_rank: int = 16

    def __post_init__(self) -> None:
        for name, (least, most) in _WHOLE.items():
            value = getattr(self, name)
            if type(value) is not int or not least <= value <= most:
                raise _refusal(name, f"a whole number from {least} to {most:,}", value)
        for name in ("temperature", "length_gap", "beta", "learning_rate"):
            value = getattr(self, name)
            if not isinstance(value, int | float) or not 0 < value < math.inf:
                raise _refusal(name, "more than 0", value)
        if not isinstance(self.sft_weight, int | float) or not 0 <= self.sft_weight < math.inf:
            raise _refusal("sft_weight", "0 or more", self.sft_weight)
        if not isinstance(self.quip_gap, int | float) or not 0 <= self.quip_gap < 1:
            raise _refusal("quip_gap", "from 0 to below 1 (write 10% as 0.1)", self.quip_gap)

    def of(self, *names: str) -> dict[str, Any]:
        return {name: getattr(self, name) for name in names}


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _refusal(name: str, wanted: str, value: object) -> InputError:
    return InputError(f"{flag(name)} must be {wanted}, not {value!r}.")
