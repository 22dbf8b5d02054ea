"""Reads and writes files of reports."""

import gzip
import os
import re
import shutil
from collections.abc import Callable, Iterable, Iterator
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
_LINES = (".jsonl", ".ndjson")


def read_reports(path: str | PathLike[str]) -> Iterator[Report]:
    """The reports in a file that Troth wrote, in any format but HTML.

    A row that is not a report raises `InputError`: leaving it out would change every share.
    """
    if is_page(path):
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
        require_suffix(path, REPORT_SUFFIXES)
        self._lines = atomic.draft_beside(self.path.resolve())

    def __enter__(self) -> Self:
        self._spool = Spool(self._lines, self.path)
        return self

    def write(self, report: Report) -> None:
        self._spool.write(report.to_json().encode() + b"\n")
        self.written += 1

    def __exit__(
        self, kind: type[BaseException] | None, error: object, trace: TracebackType | None
    ) -> None:
        self._spool.close()
        with atomic.writing(self.path):
            finished = False
            try:
                if kind is None:
                    if is_plain(self.path):
                        atomic.publish(self._lines, self.path.resolve())
                    else:
                        convert(self._lines, self.path)
                    finished = True
            finally:
                if self.written and not finished and self._lines.exists():
                    self.partial = self._lines.rename(unused_partial(self.path))
                self._lines.unlink(missing_ok=True)


class Spool:
    """Lines on their way to `output`, appended after the first `keep` bytes of the file `path`."""

    def __init__(self, path: Path, output: Path, *, keep: int = 0) -> None:
        self._output, self._size = output, keep
        with atomic.writing(output):
            path.parent.mkdir(parents=True, exist_ok=True)
            self._file = path.open("ab", buffering=0)
            self._file.truncate(keep)

    def write(self, line: bytes) -> None:
        rest = memoryview(line)
        with atomic.writing(self._output):
            while rest:
                rest = rest[self._file.write(rest) :]
        self._size += len(line)

    def sync(self) -> None:
        with atomic.writing(self._output):
            os.fsync(self._file.fileno())

    def close(self) -> None:
        with atomic.writing(self._output), self._file:
            self._file.truncate(self._size)  # drops a line that was cut short


def is_page(path: str | PathLike[str]) -> bool:
    return table_suffix(path) in (".html", ".htm")


def is_plain(path: Path) -> bool:
    """Whether the name asks for JSON Lines as they are spooled, with nothing to convert."""
    return path.suffix.lower() in _LINES


def convert(spooled: Path, path: Path, each: Callable[[], None] = lambda: None) -> None:
    """Write spooled reports in the format that `path` asks for, calling `each` as they are read."""

    def reports() -> Iterator[Report]:
        with spooled.open("rb") as lines:
            for line in lines:
                each()
                yield Report.model_validate_json(line)

    suffix = table_suffix(path)
    if is_page(path):
        from troth.views.page import render_page

        with atomic.replacing(path) as draft, open_text(draft) as out:
            out.writelines(render_page(reports, title=path.name.split(".")[0]))
    elif suffix == ".json":
        write_table(path, (r.model_dump(mode="json", serialize_as_any=True) for r in reports()))
    elif suffix in _LINES:
        with (
            atomic.replacing(path) as draft,
            spooled.open("rb") as lines,
            gzip.open(draft, "wb") as packed,
        ):
            shutil.copyfileobj(lines, packed)
    else:
        # Sources often pass the 32,767 characters that a spreadsheet's cell can hold.
        write_table(path, (flatten(r, sources=suffix == ".parquet") for r in reports()), FIRST)


def unused_partial(output: Path) -> Path:
    """Where a stopped run leaves its reports: NAME.partial.jsonl, or NAME.partial2.jsonl, ..."""
    names = (f"{_stem(output)}.partial{n if n > 1 else ''}.jsonl" for n in count(1))
    return next(path for name in names if not (path := output.with_name(name)).exists())


def is_partial(path: Path, output: Path) -> bool:
    named = re.fullmatch(rf"{re.escape(_stem(output))}\.partial\d*\.jsonl", path.name)
    return named is not None and path.parent.resolve() == output.resolve().parent


def _stem(output: Path) -> str:
    return Path(output.name.removesuffix(".gz")).stem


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
