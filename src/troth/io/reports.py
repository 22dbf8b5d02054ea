"""Reads and writes files of reports."""

import gzip
import shutil
from collections.abc import Iterable, Iterator
from itertools import count
from os import PathLike
from pathlib import Path
from types import TracebackType
from typing import Self

from pydantic import ValidationError

from troth.errors import InputError
from troth.io import atomic
from troth.io.flat import FIRST, flatten, unflatten
from troth.io.records import Record, find_column
from troth.io.sheets import TABLE_SUFFIXES, open_text, require_suffix, write_table
from troth.io.tables import file_name, read_records, table_suffix
from troth.report import Report

REPORT_SUFFIXES = (*TABLE_SUFFIXES, ".html", ".htm")


def read_reports(path: str | PathLike[str]) -> Iterator[Report]:
    """The reports in a file that Troth wrote, in any format but HTML.

    A row that is not a report raises `InputError`: leaving it out would change every share.
    """
    if table_suffix(path) in (".html", ".htm"):
        raise InputError(f"{path} is a page for people; write reports as .jsonl to read them back.")
    for record in read_records(path, expect=FIRST):
        try:
            report = _report(record)
        except ValueError as error:
            raise InputError(f"{file_name(path)}, {record.place}: {_why(error)}.") from None
        yield report


def write_reports(path: str | PathLike[str], reports: Iterable[Report]) -> None:
    """Write JSON Lines, JSON, CSV, TSV, Parquet or an HTML page, by the name's ending."""
    with ReportWriter(path) as writer:
        for report in reports:
            writer.write(report)


class ReportWriter:
    """Takes reports one at a time, and puts the file in place when its block ends normally.

    If the block is interrupted, any earlier file stays as it was, and the reports written so far
    are kept as JSON Lines at `partial`. So a file under the chosen name is always a whole run.
    """

    def __init__(self, path: str | PathLike[str]) -> None:
        self.path = Path(path)
        self.written = 0
        self.partial: Path | None = None
        self._suffix = require_suffix(path, REPORT_SUFFIXES)
        self._spool = atomic.draft_beside(self.path.resolve())
        self._size = 0

    def __enter__(self) -> Self:
        with atomic.writing(self.path):
            self._spool.parent.mkdir(parents=True, exist_ok=True)
            self._file = self._spool.open("xb", buffering=0)
        return self

    def write(self, report: Report) -> None:
        line = report.to_json().encode() + b"\n"
        rest = memoryview(line)
        with atomic.writing(self.path):
            while rest:
                rest = rest[self._file.write(rest) :]
        self._size, self.written = self._size + len(line), self.written + 1

    def __exit__(
        self, kind: type[BaseException] | None, error: object, trace: TracebackType | None
    ) -> None:
        with atomic.writing(self.path):
            with self._file:
                self._file.truncate(self._size)  # drops a line that was cut short
            finished = False
            try:
                if kind is None:
                    self._finish()
                    finished = True
            finally:
                if self.written and not finished and self._spool.exists():
                    self.partial = self._spool.rename(self._unused_partial())
                self._spool.unlink(missing_ok=True)

    def _finish(self) -> None:
        if self._suffix in (".html", ".htm"):
            from troth.views.page import render_page

            with atomic.replacing(self.path) as draft, open_text(draft) as out:
                out.writelines(render_page(self._reports, title=self.path.name.split(".")[0]))
        elif self._suffix == ".json":
            whole = (r.model_dump(mode="json", serialize_as_any=True) for r in self._reports())
            write_table(self.path, whole)
        elif self._suffix in (".csv", ".tsv", ".parquet"):
            # Sources often pass the 32,767 characters that a spreadsheet's cell can hold.
            sources = self._suffix == ".parquet"
            write_table(self.path, (flatten(r, sources=sources) for r in self._reports()), FIRST)
        elif self.path.suffix.lower() == ".gz":
            with (
                atomic.replacing(self.path) as draft,
                self._spool.open("rb") as lines,
                gzip.open(draft, "wb") as packed,
            ):
                shutil.copyfileobj(lines, packed)
        else:
            atomic.publish(self._spool, self.path.resolve())

    def _reports(self) -> Iterator[Report]:
        with self._spool.open("rb") as lines:
            yield from map(Report.model_validate_json, lines)

    def _unused_partial(self) -> Path:
        stem = Path(self.path.name.removesuffix(".gz")).stem
        names = (f"{stem}.partial{n if n > 1 else ''}.jsonl" for n in count(1))
        return next(path for name in names if not (path := self.path.with_name(name)).exists())


def _report(record: Record) -> Report:
    if record.problem is not None:
        raise ValueError(record.problem)
    if find_column(record.values, "verdict") is None:
        raise ValueError(
            f"it is not a report, since it has no 'verdict' among {list(record.values)[:50]}. "
            "Make reports with `troth check FILE -o reports.jsonl`"
        )
    flat = record.cells or "flagged_text" in record.values
    report = Report.model_validate(unflatten(record) if flat else record.values)
    if report.trust is not None and not 0 <= report.trust <= 1:
        raise ValueError(f"its trust is {report.trust:g}, which is not from 0 to 1")
    return report


def _why(error: ValueError) -> str:
    if not isinstance(error, ValidationError):
        return str(error)
    first = error.errors()[0]
    return f"{'.'.join(map(str, first['loc']))}: {first['msg'].removeprefix('Value error, ')}"
