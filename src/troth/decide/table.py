"""Calibration error for each signal within each model, task or other column."""

from collections.abc import Sequence

import numpy as np

from troth.decide.fitting import fit_logistic, folds_of
from troth.decide.metrics import quality
from troth.decide.scorer import RAW_TRUST, Floats, Ints, is_judged, signal_matrix
from troth.decide.splitting import groups_of, texts_under
from troth.decide.study import Cell, Estimate
from troth.errors import InputError
from troth.report import Report

_MOST_SLICES = 200
_LEAST_TO_CALIBRATE = 20


def signal_table(
    reports: Sequence[Report],
    grades: dict[int, float],
    by: Sequence[str],
    *,
    signals: Sequence[str] | None = None,
    group: str | None = None,
    seed: int = 0,
) -> list[Cell]:
    """A measured signal was fitted to nothing here, so every labelled row that has it counts."""
    groups = groups_of(reports, group, seed, "split")
    columns = [texts_under(reports, column) for column in by]
    slices: dict[tuple[str, ...], list[int]] = {}
    for at, grade in sorted(grades.items()):
        if is_judged(reports[at]) and not np.isnan(grade):
            slices.setdefault(tuple(column[at] for column in columns), []).append(at)
    if len(slices) > _MOST_SLICES:
        raise InputError(
            f"--by {' and '.join(by)} gives {len(slices):,} combinations, past the limit of "
            f"{_MOST_SLICES}; use a column with fewer values."
        )
    found = sorted({name for report in reports for name in report.signals} - {RAW_TRUST})
    names = list(signals or found or [RAW_TRUST])
    cells = []
    for key, rows in sorted(slices.items()):
        values = signal_matrix([reports[at] for at in rows], names)
        marks = np.array([grades[at] for at in rows])
        for name, scores in zip(names, values.T, strict=True):
            if (has := ~np.isnan(scores)).any():
                arrays = scores[has], marks[has], groups[rows][has]
                cell = Cell(
                    by=dict(zip(by, key, strict=True)),
                    signal=name,
                    quality=quality(*arrays),
                    calibrated=_calibrated_error(*arrays),
                )
                cells.append(cell)
    _mark_best(cells)
    return cells


def _calibrated_error(scores: Floats, grades: Floats, groups: Ints) -> Estimate | None:
    if len(np.unique(groups)) < _LEAST_TO_CALIBRATE:
        return None
    folds, values, fitted = folds_of(groups), scores[:, None], np.zeros(len(scores))
    for fold in np.unique(folds):
        out = folds == fold
        scorer = fit_logistic(values[~out], ["signal"], grades[~out], logits=False)
        fitted[out] = scorer.predict(values[out])
    return quality(fitted, grades, groups).flex_ece


def _mark_best(cells: Sequence[Cell]) -> None:
    rivals: dict[tuple[str, ...], list[tuple[float, Cell]]] = {}
    for cell in cells:
        if cell.quality.flex_ece is not None:
            last = tuple(cell.by.values())[-1:]
            rivals.setdefault(last, []).append((cell.quality.flex_ece.value, cell))
    for field in rivals.values():
        least = min(error for error, _ in field)
        for error, cell in field:
            cell.best = error == least
