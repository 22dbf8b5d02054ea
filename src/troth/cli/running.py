"""What commands that make reports share: progress, output, the summary and the exit status."""

import io
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

import typer

from troth.errors import InputError, SetupError

if TYPE_CHECKING:
    from troth.decide.drift import DriftWatch
    from troth.io.reports import ReportWriter
    from troth.io.rows import BrokenRow, Layout
    from troth.pipeline import Pipeline
    from troth.protocols import Decider, Row
    from troth.report import Report, Step
    from troth.views.summary import Summary

_READER_LEFT = 141  # what a shell reports for any program piped into `head`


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
    from troth.blocking import wait_for
    from troth.protocols import Budget, Run
    from troth.views.terminal import print_report

    def reports() -> "Iterator[Report]":
        yield wait_for(pipeline.run(row, Run(budget=Budget(max_calls), on_step=on_step)))

    deliver(reports(), delivery, show=show or print_report)


def run_file(
    pipeline: "Pipeline",
    path: Path,
    layout: "Layout",
    delivery: Delivery,
    *,
    concurrency: int = 4,
    max_calls: int | None = None,
    on_step: "Callable[[Step], None] | None" = None,
) -> NoReturn:
    """Run every row of a file ("-" is standard input), print the summary, and exit."""
    from troth.io.atomic import require_apart
    from troth.io.rows import read_rows

    if delivery.output is not None:
        require_apart(delivery.output, [path])
    run_rows(
        pipeline,
        read_rows(path, layout),
        delivery,
        total=_count(path, layout),
        concurrency=concurrency,
        max_calls=max_calls,
        on_step=on_step,
    )


def run_rows(
    pipeline: "Pipeline",
    rows: "Iterable[Row | BrokenRow]",
    delivery: Delivery,
    *,
    total: int | None = None,
    concurrency: int = 4,
    max_calls: int | None = None,
    on_step: "Callable[[Step], None] | None" = None,
) -> NoReturn:
    """`run_file` for rows that come from anywhere else."""
    from troth.batch.stream import stream
    from troth.protocols import Budget

    reports = stream(
        pipeline, rows, concurrency=concurrency, budget=Budget(max_calls), on_step=on_step
    )
    with closing(reports):
        deliver(reports, delivery, total=total, decider=pipeline.decide)


def deliver(
    reports: "Iterable[Report]",
    delivery: Delivery,
    *,
    total: int | None = None,
    show: "Callable[[Report], None] | None" = None,
    decider: "Decider | None" = None,
) -> NoReturn:
    """Write reports as they come, then the summary, and exit. With `show`, there is no summary.

    Where `decider` is a profile, a batch whose scores have drifted from it ends with a warning.
    """
    from troth.io.field_columns import without_text
    from troth.views.progress import progress
    from troth.views.summary import Summary, print_summary

    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a narrow locale must not cost the result
    summary = Summary(fail_under=delivery.fail_under)
    drift = _drift_watch(decider)
    quiet = show is not None or (delivery.as_json and sys.stdout.isatty())
    with _writer(delivery.output) as writer, progress(total, hidden=quiet) as advance:
        for whole in reports:
            report = without_text(whole) if delivery.no_text else whole
            summary.add(report)
            if drift is not None:
                drift.add(report)
            if writer is not None:
                writer.write(report)
            if delivery.as_json:
                _print_line(report.to_json())
            elif show is not None:
                show(report)
            advance()
    if show is None:
        print_summary(summary, stderr=delivery.as_json)
    for warning in drift.warnings() if drift else ():
        warn(f"warning: {warning}")
    raise typer.Exit(_conclude(summary, delivery, batch=show is None))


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


def _conclude(summary: "Summary", delivery: Delivery, *, batch: bool) -> int:
    from troth.views.wording import counted

    if delivery.output is not None:
        warn(f"Wrote {counted(summary.rows, 'report')} to {delivery.output}.")
    elif batch and not delivery.as_json:
        warn("To keep every report, add -o reports.html, or .jsonl, .csv or .parquet.")
    if summary.failed and batch:
        warn(f"{counted(summary.failed, 'row')} failed; the first: {summary.first_failure}")
    if summary.under:
        rows = f"{summary.under:,} of {counted(summary.rows, 'answer')}"
        warn(f"Failed --fail-under {delivery.fail_under:g}: {rows} below it or unchecked.")
    return 1 if summary.under else 3 if summary.failed else 0


def _print_line(line: str) -> None:
    """JSON Lines are UTF-8 whatever the locale, and a reader gets each line as it is ready."""
    try:
        sys.stdout.flush()
        sys.stdout.buffer.write(line.encode() + b"\n")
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
        with ExitStack() as stack:
            if threading.current_thread() is threading.main_thread():  # end as Ctrl-C does
                before = signal.signal(signal.SIGTERM, signal.default_int_handler)
                stack.callback(signal.signal, signal.SIGTERM, before)
            yield writer and stack.enter_context(writer)
    finally:
        if writer is not None and writer.partial is not None:
            warn(f"Stopped early. Kept {counted(writer.written, 'report')} in {writer.partial}.")


def _count(path: Path, layout: "Layout") -> int | None:
    """The length of the progress bar, where there is one and the file can be read twice."""
    from troth.io.tables import read_records

    if not sys.stderr.isatty() or str(path) == "-" or not path.is_file():
        return None
    try:
        return sum(1 for _ in read_records(path, expect=layout.expected()))
    except InputError:
        return None  # the run itself reports this, after the rows that come before it
