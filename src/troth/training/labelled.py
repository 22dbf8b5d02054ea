"""Reads labelled rows for `troth train checker`."""

import math
from collections.abc import Iterator
from contextlib import suppress
from os import PathLike
from typing import Any

from troth.decide.labels import read_grade
from troth.errors import InputError
from troth.io.records import Record, find_column
from troth.io.rows import BrokenRow, Layout, read_rows
from troth.io.values import is_blank, parse_cell
from troth.protocols import Row
from troth.training.examples import Labelled


def read_labelled(
    path: str | PathLike[str], label: str | None, invert: bool, layout: Layout
) -> Iterator[Labelled]:
    """`label` names the column that says the answer was right, or with `invert` that it was wrong.

    Without it the column `hallucinated` is used. `spans` and `weight` are read where they exist.
    """
    column, invert = (label, invert) if label else ("hallucinated", True)
    for row in read_rows(path, layout):
        if isinstance(row, BrokenRow):
            raise InputError(f"{path}, {row.reason}")
        if find_column(row.extra, column) is None:
            raise InputError(
                f"{path}, row {row.id} has no column {column!r}. Its other columns: "
                f"{', '.join(row.extra) or 'none'}. Name the right one with --label."
            )
        try:
            if is_blank(value := _cell(row, column)):
                raise ValueError(f"its {column} is empty; label the row or take it out")
            if math.isnan(grade := read_grade(value)):
                raise ValueError(f"its {column} is {value!r}; use true/false, yes/no or 0 to 1")
            wrong = grade > 0 if invert else grade < 1
            yield Labelled(row, wrong, read_spans(row, wrong), _weight(row))
        except ValueError as error:
            raise InputError(f"{path}, row {row.id}: {error}") from error


def _cell(row: Row, column: str) -> Any:
    return Record(0, row.extra).get(column)


def read_spans(row: Row, wrong: bool) -> tuple[tuple[int, int], ...] | None:
    if is_blank(value := _cell(row, "spans")):
        return None
    try:
        listed = parse_cell(value) if isinstance(value, str) else value
        spans = tuple((int(span["start"]), int(span["end"])) for span in listed)
    except (KeyError, TypeError, ValueError):
        raise ValueError('its spans are not a list such as [{"start": 0, "end": 4}]') from None
    if not all(0 <= start < end <= len(row.answer or "") for start, end in spans):
        raise ValueError("one of its spans lies outside the answer")
    if spans and not wrong:
        raise ValueError("it has offending spans but is labelled right; is --invert needed?")
    return None if wrong and not spans else spans


def _weight(row: Row) -> float:
    if is_blank(value := _cell(row, "weight")):
        return 1.0
    with suppress(ValueError):
        if 0 < (weight := float(str(value))) < math.inf:
            return weight
    raise ValueError(f"its weight is {value!r}; give a number above 0, with a decimal point")
