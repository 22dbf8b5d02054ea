"""Which rows of a job still need a report, given the reports that are on disk."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from troth.batch import interrupts
from troth.batch.runner import Work
from troth.io.rows import BrokenRow
from troth.protocols import Row
from troth.report import Report

Rows = Callable[[], Iterable[Row | BrokenRow]]
Done = tuple[bytes, Report]  # a report as it is stored, and as it reads


def is_retriable(report: Report) -> bool:
    """A row that could not be read would fail again, since the input may not change."""
    return report.failed and report.code != "failed.row"


@dataclass(frozen=True)
class Todo:
    """The rows that still need a report. It can be sent to another process and read there."""

    rows: Rows
    start: int = 0
    earlier: Path | None = None

    def __iter__(self) -> Iterator[Work]:
        before = islice(whole_reports(self.earlier), self.start, None)
        for work in islice(enumerate(self.rows()), self.start, None):
            if (done := next(before, None)) is None or is_retriable(done[1]):
                yield work


def whole_reports(path: Path | None) -> Iterator[Done]:
    """The reports in a file, up to any line that a kill or a power cut left broken."""
    if path is None or not path.exists():
        return
    with path.open("rb") as lines:
        for line in lines:
            interrupts.check()
            try:
                report = Report.model_validate_json(line)
            except ValueError:
                return
            if not line.endswith(b"\n"):
                return
            yield line, report


def cut_to_whole_lines(path: Path) -> int:
    """Gives their number."""
    size = count = 0
    with path.open("rb+") as lines:
        for line in lines:
            if line.endswith(b"\n"):
                size, count = size + len(line), count + 1
        lines.truncate(size)
    return count
