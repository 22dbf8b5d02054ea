"""What commands that make reports share: progress, output, the summary and the exit status."""

import io
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

import typer

from troth.errors import SetupError

if TYPE_CHECKING:
    from troth.decide.drift import DriftWatch
    from troth.io.reports import ReportWriter
    from troth.pipeline import Pipeline
    from troth.protocols import Decider, Row
    from troth.report import Report, Step

_READER_LEFT = 141  # what a shell reports for any program piped into `head`
# JSON allows these unescaped, but they act on a terminal, which may be at the end of a pipe.
_ACTIVE = re.compile("[\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


@dataclass(frozen=True)
class Delivery:
    """Where reports go, from -o, --json, --no-text and --fail-under.

    Make it before any slow work: it refuses an output that has no known format, or that is one of
    `inputs`, the files that the command reads.
    """

    output: Path | None = None
    as_json: bool = False
    no_text: bool = False
    fail_under: float | None = None
    inputs: Sequence[Path | None] = ()

    def __post_init__(self) -> None:
        from troth.io.atomic import require_apart
        from troth.io.reports import REPORT_SUFFIXES
        from troth.io.sheets import require_suffix

        if str(self.output) == "-":
            object.__setattr__(self, "output", None)
            object.__setattr__(self, "as_json", True)
        if self.output is not None:
            require_apart(self.output, filter(None, self.inputs))
            require_suffix(self.output, REPORT_SUFFIXES)


def run_one(
    pipeline: "Pipeline",
    row: "Row",
    delivery: Delivery,
    *,
    max_calls: int | None = None,
    on_step: "Callable[[Step], None] | None" = None,
    show: "Callable[[Report], None] | None" = None,
) -> NoReturn:
    """Run one row, print its report, and exit. `show` replaces the terminal view."""
    from troth.batch.interrupts import result_of
    from troth.batch.stream import Lanes
    from troth.protocols import Budget, Run
    from troth.views.terminal import print_report

    def reports() -> "Iterator[Report]":
        run = Run(budget=Budget(max_calls), on_step=on_step)
        under_way = Lanes(partial(pipeline.run, row), 1).submit(run)
        try:
            yield result_of(under_way)
        finally:
            under_way.cancel()

    deliver(reports(), delivery, show=show or print_report)


def deliver(
    reports: "Iterable[Report]",
    delivery: Delivery,
    *,
    show: "Callable[[Report], None] | None" = None,
    decider: "Decider | None" = None,
) -> NoReturn:
    """Write reports as they come, then the summary, and exit. For work that is not worth a job."""
    from troth.batch.interrupts import interruptible
    from troth.io.field_columns import without_text

    presenter = Presenter(delivery, show=show, decider=decider)

    def written(writer: "ReportWriter | None") -> "Iterator[tuple[None, Report]]":
        for report in map(without_text, reports) if delivery.no_text else reports:
            if writer is not None:
                writer.write(report)
            yield None, report

    with interruptible(), _writer(delivery.output) as writer:
        presenter.present(written(writer))
    raise typer.Exit(presenter.conclude())


class Presenter:
    """What a person sees of a run. With `show`, each report is printed and there is no summary.

    Where `decider` is a profile, a batch whose scores have drifted from it ends with a warning.
    """

    def __init__(
        self,
        delivery: Delivery,
        *,
        total: int | None = None,
        show: "Callable[[Report], None] | None" = None,
        decider: "Decider | None" = None,
    ) -> None:
        from troth.views.summary import Summary

        self._delivery, self._total, self._show = delivery, total, show
        self._summary = Summary(fail_under=delivery.fail_under)
        self._drift = _drift_watch(decider)

    def present(self, reports: "Iterable[tuple[bytes | None, Report]]") -> None:
        """Each report comes after its line of JSON, where that is at hand."""
        from troth.batch import interrupts
        from troth.views.progress import progress

        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="replace")  # a narrow locale must not cost the result
        as_json = self._delivery.as_json
        quiet = self._show is not None or (as_json and sys.stdout.isatty())
        with progress(self._total, hidden=quiet) as advance:
            for line, report in reports:
                self._summary.add(report)
                if self._drift is not None:
                    self._drift.add(report)
                if as_json:
                    print_line(line or report.to_json().encode() + b"\n")
                elif self._show is not None:
                    self._show(report)
                advance()
                interrupts.check()

    @property
    def status(self) -> int:
        return 1 if self._summary.under else 3 if self._summary.failed else 0

    def conclude(self) -> int:
        """Print the summary and the closing words, and give the exit status."""
        from troth.views.summary import print_summary
        from troth.views.wording import counted

        summary, delivery, batch = self._summary, self._delivery, self._show is None
        if batch:
            print_summary(summary, stderr=delivery.as_json)
        for warning in self._drift.warnings() if self._drift else ():
            warn(f"warning: {warning}")
        if delivery.output is not None:
            warn(f"Wrote {counted(summary.rows, 'report')} to {delivery.output}.")
        elif batch and not delivery.as_json:
            warn("To keep every report, add -o reports.html, or .jsonl, .csv or .parquet.")
        if summary.failed and batch:
            warn(f"{counted(summary.failed, 'row')} failed; the first: {summary.first_failure}")
        if summary.under:
            rows = f"{summary.under:,} of {counted(summary.rows, 'answer')}"
            warn(f"Failed --fail-under {delivery.fail_under:g}: {rows} below it or unchecked.")
        return self.status


def warn(message: str) -> None:
    """Say something on standard error."""
    from troth.views.safe import safe

    print(safe(message), file=sys.stderr)


def _drift_watch(decider: "Decider | None") -> "DriftWatch | None":
    from troth.decide.policy import Policy

    decider = getattr(decider, "decider", decider)  # `ask` and `extract` wrap theirs
    if decider is None or isinstance(decider, Policy):
        return None
    from troth.decide.drift import DriftWatch

    return DriftWatch(decider)


def print_line(line: bytes) -> None:
    """JSON Lines are UTF-8 whatever the locale, and a reader gets each line as it is ready."""
    line = _ACTIVE.sub(lambda found: f"\\u{ord(found[0]):04x}", line.decode()).encode()
    try:
        sys.stdout.flush()
        sys.stdout.buffer.write(line)
        sys.stdout.buffer.flush()
    except OSError as error:
        # Python flushes again as it exits, and would complain a second time.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if isinstance(error, BrokenPipeError):
            raise typer.Exit(_READER_LEFT) from None
        raise SetupError(f"Cannot write to standard output: {error.strerror}.") from error


@contextmanager
def _writer(output: Path | None) -> "Iterator[ReportWriter | None]":
    from troth.io.reports import ReportWriter
    from troth.views.wording import counted

    writer = None if output is None else ReportWriter(output)
    try:
        with writer or nullcontext():
            yield writer
    finally:
        if writer is not None and writer.partial is not None:
            warn(f"Stopped early. Kept {counted(writer.written, 'report')} in {writer.partial}.")
