"""How a command runs many rows: in workers or on Ray, as a job that can be resumed."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

import typer

from troth.cli.batch_options import Batch
from troth.cli.running import Delivery, Presenter, warn
from troth.errors import InputError

if TYPE_CHECKING:
    from troth.batch.inputs import Tables
    from troth.batch.job import Execute, Job
    from troth.batch.runner import Plan
    from troth.batch.state import Outcome
    from troth.batch.todo import Rows
    from troth.io.layout import Layout
    from troth.pipeline import Pipeline
    from troth.report import Report

Build = Callable[[], "Pipeline"]
Show = Callable[["Report"], None]
Finish = Callable[["Report"], "Report"]


def run_tables(
    build: Build, paths: Sequence[Path], layout: "Layout", delivery: Delivery, batch: Batch
) -> NoReturn:
    """Run every row of a file ("-" is standard input), a folder or an OpenAI batch, and exit.

    Each worker calls `build`, so it loads the models and indexes itself and refers to none.
    """
    tables, delivery = open_tables(paths, layout, delivery)
    run_job(build, tables, delivery, batch, count=tables.count)


def open_tables(
    paths: Sequence[Path], layout: "Layout", delivery: Delivery
) -> tuple["Tables", Delivery]:
    """The rows at `paths`, and `delivery` with their files among its inputs."""
    from troth.batch.inputs import find_tables

    output = delivery.output
    for path in paths:
        if output is not None and path.resolve() in output.resolve().parents and path.is_dir():
            raise InputError(f"{output} would be one of the files in {path}; write it elsewhere.")
    tables = find_tables(paths, layout, lambda name, why: warn(f"Skipped {name}: {why}"))
    return tables, replace(delivery, inputs=[*tables.files, *delivery.inputs])


def run_job(
    build: Build,
    rows: "Rows",
    delivery: Delivery,
    batch: Batch,
    *,
    count: Callable[[], int | None] = lambda: None,
    finish: Finish | None = None,
    show: Show | None = None,
) -> NoReturn:
    """`run_tables` for rows from anywhere. `delivery.inputs` must hold every file that they use.

    `finish` makes a last change to each report, and `show` prints it in place of a summary.
    """
    from troth.batch.fingerprint import fingerprint
    from troth.batch.interrupts import interruptible
    from troth.batch.job import open_job

    batch = _usable(delivery, batch)
    pipeline = build()
    first = rows()  # a file that cannot be used is refused here, before anything is touched
    if batch.ray is None:
        rows = partial(iter, first)
    plan = _plan(build, pipeline, batch, finish, delivery.no_text)
    total = count() if sys.stderr.isatty() else None
    presenter = Presenter(delivery, total=total, show=show, decider=pipeline.decide)
    if delivery.output is None:
        with interruptible():
            _run_unkept(plan, pipeline, rows, batch, presenter)
        raise typer.Exit(presenter.conclude())

    files = [path for path in delivery.inputs if path is not None and not path.is_dir()]
    marks = fingerprint(files, batch.settings, pipeline.describe())
    with open_job(delivery.output, marks, resume=batch.resume, retry=batch.retry) as job:
        if job.state.outcome is not None:
            _say_complete(job.state.outcome, delivery, presenter)
        if job.set_aside is not None:
            warn(f"Starting again without --resume. Earlier reports are in {job.set_aside}.")
        if plan.calls_at_once is not None:
            plan = replace(plan, account=job.ledger)
            if spent := job.ledger.spent():
                cap = "" if plan.max_calls is None else f", of --max-calls {plan.max_calls:,}"
                warn(f"Model calls that this job has made so far: {spent:,}{cap}.")
        with _stopping_early(job), interruptible():
            with closing(job.reports(rows, _execution(plan, pipeline, batch))) as reports:
                presenter.present(reports)
            job.finish(presenter.status)
        status = presenter.conclude()
        if job.retriable and marks is not None:
            warn("To redo the failures, run the same command with --retry-unchecked.")
    raise typer.Exit(status)


def _usable(delivery: Delivery, batch: Batch) -> Batch:
    """Without the flags that this run cannot honour. It is an error to have typed one."""
    from troth.batch.fingerprint import is_stream

    again = ("--retry-unchecked", "--resume")
    if delivery.output is None:
        batch.refuse(again, "needs -o FILE, the output of the job")
    if any(is_stream(path) for path in delivery.inputs if path is not None):
        batch.refuse((*again, "--ray"), "reads its input again, so it needs a file and not a pipe")
        return replace(batch, resume=False, retry=False, ray=None)
    return batch


def _plan(
    build: Build, pipeline: "Pipeline", batch: Batch, finish: Finish | None, no_text: bool
) -> "Plan":
    from troth.batch.runner import Plan
    from troth.blocking import cores
    from troth.io.field_columns import without_text
    from troth.models.metered import CONCURRENCY

    def finished(report: "Report") -> "Report":
        report = report if finish is None else finish(report)
        return without_text(report) if no_text else report

    model, concurrency = batch.given.get("--model"), batch.given.get("--concurrency")
    plan = Plan(build, finished, concurrency or max(4, 2 * cores()), described=pipeline.describe())
    if model is None:
        return plan
    calls = concurrency or CONCURRENCY
    return replace(
        plan,
        rows_at_once=2 * calls,  # so that the model never waits for a row to be prepared
        calls_at_once=calls,
        max_calls=batch.given.get("--max-calls"),
        own_model=model.startswith("hf:"),
    )


def _execution(plan: "Plan", pipeline: "Pipeline", batch: Batch) -> "Execute":
    if batch.ray is None:
        from troth.batch.local import run_here

        return partial(run_here, plan, pipeline, workers=batch.workers)
    from troth.batch.cluster import run_on_ray

    return partial(run_on_ray, plan, address=batch.ray, actors=batch.workers)


def _run_unkept(
    plan: "Plan", pipeline: "Pipeline", rows: "Rows", batch: Batch, presenter: Presenter
) -> None:
    """Without an output nothing can be resumed, but workers still share the count of calls."""
    from tempfile import TemporaryDirectory

    from troth.batch.ledger import CountOnly
    from troth.batch.todo import Todo
    from troth.report import Report

    with ExitStack() as stack:
        if plan.calls_at_once is not None:
            folder = Path(stack.enter_context(TemporaryDirectory(prefix="troth-")))
            plan = replace(plan, account=stack.enter_context(closing(CountOnly(folder / "calls"))))
        lines = stack.enter_context(closing(_execution(plan, pipeline, batch)(Todo(rows))))
        presenter.present((line, Report.model_validate_json(line)) for line in lines)


def _say_complete(outcome: "Outcome", delivery: Delivery, presenter: Presenter) -> NoReturn:
    from troth.io.reports import is_page, read_reports
    from troth.views.wording import counted

    assert delivery.output is not None
    if delivery.as_json and not is_page(delivery.output):
        presenter.present((None, report) for report in read_reports(delivery.output))
    warn(f"Nothing is left to do: {delivery.output} has all {counted(outcome.rows, 'report')}.")
    if outcome.retriable:
        warn(f"{counted(outcome.failed, 'row')} failed. To redo them, add --retry-unchecked.")
    elif outcome.failed:
        warn(f"{counted(outcome.failed, 'row')} failed, and would again unless the input changes.")
    if outcome.status == 1:
        warn(f"Failed --fail-under {delivery.fail_under:g}.")
    raise typer.Exit(outcome.status)


@contextmanager
def _stopping_early(job: "Job") -> Iterator[None]:
    from troth.views.wording import counted

    try:
        yield
    except BaseException as error:
        if (kept := job.leave_partial()) is not None:
            warn(f"Stopped early. Kept {counted(kept[1], 'report')} in {kept[0]}.")
        # A file that broke off must be mended, which makes it another job's input.
        if job.resumable and not isinstance(error, InputError):
            warn("To finish the job, run the same command with --resume.")
        raise
