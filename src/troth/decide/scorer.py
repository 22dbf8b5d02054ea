"""Turns signals into calibrated trust. Applying a scorer needs only numpy; `fitting` makes one."""

import math
from collections.abc import Sequence
from typing import Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, model_validator

from troth.report import Claim, Report

Floats = NDArray[np.float64]
Bools = NDArray[np.bool_]
Ints = NDArray[np.int64]
Calibrator = Literal["none", "logistic", "isotonic", "histogram"]

# A profile overwrites `trust`, and keeps what was measured under this signal. It reads only the
# measured value, so applying a profile twice is the same as applying it once.
RAW_TRUST = "raw_trust"

_LOGIT_CLIP = 1e-4
_TIE_BREAK = 1e-3  # the combined score's share in trust, so that flat steps keep their order


class Stored(BaseModel):
    """Part of a profile. An unknown field is an error: it might change what may be accepted."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)


class Term(Stored):
    """One signal's part in the combined score: `weight` times its value, or times its logit."""

    signal: str
    weight: float
    logit: bool


class Scorer(Stored):
    """A logistic combination of signals, then a calibrator.

    `isotonic` interpolates `levels` between `knots`. `histogram` has one level for each bin, with
    `knots` as the inner edges. `none` passes one signal through, for want of labels.
    """

    terms: list[Term]
    intercept: float = 0.0
    calibrator: Calibrator = "logistic"
    knots: list[float] = []
    levels: list[float] = []

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if not self.terms:
            raise ValueError("a scorer needs at least one signal")
        if len(self.levels) != len(self.knots) + (self.calibrator == "histogram") or (
            self.calibrator == "isotonic" and not self.knots
        ):
            raise ValueError("the calibrator's knots and levels do not match")
        return self

    @property
    def signals(self) -> list[str]:
        return [term.signal for term in self.terms]

    def combined(self, values: Floats) -> Floats:
        """The score before the calibrator. `values` is (rows, terms)."""
        total = np.full(len(values), self.intercept)
        # Column by column: a matrix product could round one row and a batch differently.
        for term, column in zip(self.terms, values.T, strict=True):
            total += term.weight * (logit(column) if term.logit else column)
        return 1 / (1 + np.exp(-np.clip(total, -40, 40)))

    def predict(self, values: Floats) -> Floats:
        """Trust for each row, rounded as reports store it; NaN where a signal is missing."""
        if self.calibrator == "none":
            return values[:, 0].clip(0, 1).round(6)
        score = self.combined(values)
        level = score
        if self.calibrator == "isotonic":
            level = np.interp(score, self.knots, self.levels)
        elif self.calibrator == "histogram":
            level = np.asarray(self.levels)[np.searchsorted(self.knots, score)]
        return np.round(level + _TIE_BREAK * (score - level), 6)

    def trust(self, items: Sequence[Report | Claim]) -> Floats:
        """Trust for reports or claims; NaN where one is unchecked or lacks a signal."""
        trust = self.predict(signal_matrix(items, self.signals))
        trust[[not is_judged(item) for item in items]] = np.nan
        return trust


def is_judged(item: Report | Claim) -> bool:
    return item.verdict not in ("unchecked", "abstained", "not_a_claim")


def raw_trust(item: Report | Claim) -> float | None:
    """The trust that was measured, whether or not a profile has been applied since."""
    return item.signals.get(RAW_TRUST, item.trust)


def signal_value(item: Report | Claim, name: str) -> float:
    value = raw_trust(item) if name == RAW_TRUST else item.signals.get(name)
    return value if value is not None and math.isfinite(value) else math.nan


def signal_matrix(items: Sequence[Report | Claim], names: Sequence[str]) -> Floats:
    """(items, names), with NaN for what is missing."""
    values = [[signal_value(item, name) for name in names] for item in items]
    return np.array(values, dtype=float).reshape(len(items), len(names))


def logit(values: Floats) -> Floats:
    clipped = np.clip(values, _LOGIT_CLIP, 1 - _LOGIT_CLIP)
    return np.log(clipped / (1 - clipped))
