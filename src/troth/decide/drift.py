"""Notices when a batch's scores are unlike those that a profile was fitted on."""

import bisect
import math
from collections import Counter
from collections.abc import Sequence

import numpy as np

from troth.decide.profile import Profile, Reference
from troth.decide.scorer import is_judged, signal_matrix, signal_value
from troth.protocols import Decider
from troth.report import Report

_LEAST_ROWS = 20
_LEAST_GAP = 0.1  # a large batch makes any gap significant; a smaller one than this is let be
_FALSE_ALARMS = 0.001


class DriftWatch:
    """Takes a batch one report at a time, in constant memory; ask for `warnings` at its end.

    It has nothing to say of a decider that is not a profile. Answers can get worse while their
    scores stay the same, and only new labels show that.
    """

    def __init__(self, decider: Decider) -> None:
        self._profile = decider if isinstance(decider, Profile) else None
        self._reference = self._profile.reference if self._profile else {}
        self._counts = {name: [0] * (len(one.edges) + 1) for name, one in self._reference.items()}
        self._lacking: Counter[str] = Counter()

    def add(self, report: Report) -> None:
        if self._profile is None or not is_judged(report):
            return
        self._lacking.update(self._profile.lacking(report))
        for name, reference in self._reference.items():
            if not math.isnan(value := signal_value(report, name)):
                self._counts[name][bisect.bisect_left(reference.edges, value)] += 1

    def warnings(self) -> list[str]:
        found = [
            f"The profile needs the signal {name!r}. Rows without it go to review: {count:,}."
            for name, count in self._lacking.items()
        ]
        if shifts := self.shifts():
            found.append(
                f"Scores have drifted from those the profile was fitted on: {'; '.join(shifts)}. "
                "Its error bound may not hold for this batch. Label a new sample and calibrate."
            )
        return found

    def shifts(self) -> list[str]:
        """A phrase for each signal that has drifted."""
        return [shift for name in self._reference if (shift := self._shift(name))]

    def spread(self, name: str) -> Reference | None:
        """How the batch's signal lies about the reference's edges; None while it is too small."""
        counts = self._counts.get(name, [])
        if (rows := sum(counts)) < _LEAST_ROWS:
            return None
        below = (np.cumsum(counts)[:-1] / rows).tolist()
        return Reference(edges=self._reference[name].edges, below=below, rows=rows)

    def _shift(self, name: str) -> str | None:
        """A two-sample Kolmogorov-Smirnov test, read at the reference's edges."""
        if (spread := self.spread(name)) is None:
            return None
        reference, rows, below = self._reference[name], spread.rows, np.array(spread.below)
        gaps = np.abs(below - reference.below)
        worst = int(gaps.argmax())
        level = _FALSE_ALARMS / len(self._reference)
        noise = math.sqrt(-math.log(level / 2) / 2 * (1 / rows + 1 / reference.rows))
        if gaps[worst] <= max(noise, _LEAST_GAP):
            return None
        return (
            f"{name!r} is at or below {reference.edges[worst]:.3g} in {below[worst]:.0%} of rows, "
            f"against {reference.below[worst]:.0%} then"
        )


def reference_of(reports: Sequence[Report], names: Sequence[str]) -> dict[str, Reference]:
    """The spread of each signal over independent reports."""
    found = {}
    matrix = signal_matrix([report for report in reports if is_judged(report)], names)
    for name, column in zip(names, matrix.T, strict=True):
        values = np.sort(column[~np.isnan(column)])
        if len(values):
            cuts = np.quantile(values, np.linspace(0, 1, 21), method="inverted_cdf")
            # An edge just under each shows a fall from a value that many rows shared.
            edges = np.unique([*(cuts - 1e-6), *cuts])
            below = np.searchsorted(values, edges, side="right") / len(values)
            found[name] = Reference(edges=edges.tolist(), below=below.tolist(), rows=len(values))
    return found
