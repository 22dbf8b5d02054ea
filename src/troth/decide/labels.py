"""Reads labels and references, and attaches them to reports and claims."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any

from troth.errors import InputError
from troth.io.records import Record, find_column
from troth.io.sheets import unguarded
from troth.io.tables import file_name, read_records
from troth.io.values import as_text, is_blank, plain
from troth.report import Report

LABEL = "correct"  # the column that a sheet leaves for labels
SELECTION = "selection"  # the column that says how a row came to be labelled
QUEUED = "queue"  # there: a server queued it for being doubtful, and the rest are not in the file

File = str | PathLike[str]
LabelSource = File | Mapping[Any, Any] | Iterable[Any]

_WORDS = {
    **dict.fromkeys(("true", "t", "yes", "y", "correct", "right"), 1.0),
    **dict.fromkeys(("false", "f", "no", "n", "incorrect", "wrong"), 0.0),
}


@dataclass(frozen=True)
class Entry:
    """One cell of labels, for the report at index `report` or for its claim at index `claim`."""

    report: int
    claim: int | None
    value: Any
    random: bool


@dataclass
class Ledger:
    """What became of the input, and what a reader must know."""

    counts: Counter[str] = field(default_factory=Counter)
    notes: list[str] = field(default_factory=list)

    def count(self, what: str, amount: int = 1) -> None:
        if amount:
            self.counts[what] += amount


def read_grade(value: Any) -> float:
    """A label as a grade from 0 to 1; NaN if it is not one."""
    text = _word(value)
    try:
        grade = _WORDS[text] if text in _WORDS else float(text.replace(",", "."))
    except ValueError:
        return math.nan
    return grade if 0 <= grade <= 1 else math.nan


def _word(value: Any) -> str:
    return unicodedata.normalize("NFKC", as_text(value)).strip().removesuffix(".").casefold()


def find_entries(
    reports: Sequence[Report], source: LabelSource | None, column: str, ledger: Ledger
) -> list[Entry]:
    """The cells under `column` in the reports' own columns or in files, or those given outright."""
    if source is None:
        return _from_extra(reports, column)
    if isinstance(source, str) and not Path(source).suffix and not Path(source).exists():
        return _from_extra(reports, source)
    if isinstance(source, str | PathLike):
        source = [Path(source)]
    if isinstance(source, Mapping):
        return _joined(reports, _keyed(source, column), column, ledger)
    if hasattr(source, "columns"):  # a pandas or polars frame
        frame: Any = source
        source = frame.to_dicts() if hasattr(frame, "to_dicts") else frame.to_dict("records")
    items = list(source)
    if items and all(isinstance(item, PathLike) for item in items):
        rows = [row for path in items for row in _file_rows(path, column)]
        return _joined(reports, rows, column, ledger)
    if items and all(isinstance(item, Mapping) and find_column(item, "id") for item in items):
        records = [Record(at, plain(item), unit="row") for at, item in enumerate(items, 1)]
        _require_column([record.values for record in records], column, "The labels have")
        return _joined(reports, [(row.place, row) for row in records], column, ledger)
    if len(items) != len(reports):
        raise InputError(f"There are {len(items):,} labels for {len(reports):,} reports.")
    return [Entry(at, None, plain(item), _is_random(reports[at])) for at, item in enumerate(items)]


def column_values(reports: Sequence[Report], column: str) -> list[Any]:
    """Each report's value under one of the user's own columns."""
    _require_column([report.extra for report in reports], column, "The reports have")
    return [Record(0, report.extra).get(column) for report in reports]


def _from_extra(reports: Sequence[Report], column: str) -> list[Entry]:
    values = enumerate(column_values(reports, column))
    return [Entry(at, None, value, _is_random(reports[at])) for at, value in values]


def is_queued(report: Report) -> bool:
    """Whether it stands among the reports only for being doubtful, and so is not like traffic."""
    return _word(Record(0, report.extra).get(SELECTION)) == QUEUED


def _is_random(row: Report | Record) -> bool:
    said = (Record(0, row.extra) if isinstance(row, Report) else row).get(SELECTION)
    return is_blank(said) or _word(said) == "random"


def _require_column(rows: Sequence[Mapping[str, Any]], column: str, holder: str) -> None:
    names = list(dict.fromkeys(name for row in rows for name in row))
    if find_column(names, column) is None:
        known = ", ".join(map(repr, names[:30])) or "none"
        raise InputError(f"{holder} no column {column!r}. The columns are: {known}.")


def _file_rows(path: File, column: str) -> list[tuple[str, Record]]:
    records = list(read_records(path, expect=("id", column)))
    if not records:
        raise InputError(f"{file_name(path)} has no rows.")
    for record in records:
        if record.problem is not None:
            raise InputError(f"{file_name(path)}, {record.place}: {record.problem}.")
    for wanted in ("id", column):
        _require_column([record.values for record in records], wanted, f"{file_name(path)} has")
    return [(f"{file_name(path)}, {record.place}", record) for record in records]


def _keyed(labels: Mapping[Any, Any], column: str) -> list[tuple[str, Record]]:
    """Keys are ids, or pairs of an id and a field's path or a claim's number."""
    rows = []
    for key, value in labels.items():
        name, part = key if isinstance(key, tuple) and len(key) == 2 else (key, None)
        values = {"id": name, "path" if isinstance(part, str) else "claim": part, column: value}
        rows.append((f"the label for {key!r}", Record(0, plain(values))))
    return rows


def _joined(
    reports: Sequence[Report], rows: Sequence[tuple[str, Record]], column: str, ledger: Ledger
) -> list[Entry]:
    by_id: dict[str, list[int]] = {}
    by_number: dict[str, list[int]] = {}
    for at, report in enumerate(reports):
        if report.id is not None:
            by_id.setdefault(report.id.strip(), []).append(at)
            by_number.setdefault(as_spreadsheet(report.id), []).append(at)
    entries, strays = [], []
    for place, row in rows:
        name = as_text(row.get("id"))
        name = (unguarded(name) if row.cells else name).strip()
        found = by_id.get(name) or by_number.get(as_spreadsheet(name), [])
        if len(found) > 1:
            raise InputError(
                f"{place}: {len(found)} reports have the duplicate id {name!r}, so its label "
                "could be for any of them. Give each row its own id."
            )
        try:
            claim = _claim_of(reports[found[0]], row) if found else None
        except LookupError as missing:
            found, name = [], f"{name} {missing.args[0]}"
        if found:
            entries.append(Entry(found[0], claim, row.get(column), _is_random(row)))
        else:
            strays.append(f"{name!r} ({place})")
    if strays and not entries:
        raise InputError(
            f"No label matches a report; the first is {strays[0]}. Labels are joined on `id`, and "
            "on `path` or `claim` where they have such a column."
        )
    if strays:
        ledger.count("labels that match no report or claim", len(strays))
        ledger.notes.append(f"The first label that matches no report or claim is {strays[0]}.")
    return entries


def as_spreadsheet(name: str) -> str:
    """A spreadsheet saves the id 007 as 7, and a data frame with gaps saves it as 7.0."""
    number = re.fullmatch(r"(\d+)(?:\.0+)?", name.strip())
    return number[1].lstrip("0") or "0" if number else name


def _claim_of(report: Report, row: Record) -> int | None:
    """By `path`, or by `claim`, which counts from 1. None for a label on the whole answer."""
    path, number = row.get("path"), row.get("claim")
    if not is_blank(path):
        paths = [claim.path for claim in report.claims]
        if (path := as_text(path).strip()) not in paths:
            raise LookupError(path)
        return paths.index(path)
    if is_blank(number):
        return None
    number = as_spreadsheet(as_text(number))
    if not (number.isdecimal() and len(number) < 10 and 1 <= int(number) <= len(report.claims)):
        raise LookupError(f"claim {number[:40]}")
    return int(number) - 1
