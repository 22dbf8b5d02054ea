"""Runs a pipeline over many rows: several at once, in order, in bounded memory."""

import asyncio
import inspect
from collections import deque
from collections.abc import Callable, Coroutine, Generator, Iterable
from concurrent.futures import Future
from typing import Any

from troth.blocking import background_loop, wait_for
from troth.errors import InputError, SetupError
from troth.io.rows import BrokenRow
from troth.pipeline import Pipeline
from troth.protocols import Budget, Row, Run
from troth.report import Report, Step

_WAITING = 8  # rows read ahead for each one in flight, so that a slow row does not stall the rest


def stream(
    pipeline: Pipeline,
    rows: Iterable[Row | BrokenRow],
    *,
    concurrency: int = 4,
    budget: Budget | None = None,
    on_step: Callable[[Step], None] | None = None,
) -> Generator[Report, None, None]:
    """One report for each row, in the rows' order, with `concurrency` rows in flight.

    A row that breaks gives an `unchecked` report. A `SetupError` ends the run, since every row
    would meet it. Closing the generator cancels the rows in flight.
    """
    if concurrency < 1:
        raise InputError(f"concurrency is {concurrency}; it must be at least 1.")
    loop = background_loop()
    slots = asyncio.Semaphore(concurrency)
    shared = budget or Budget()
    pending: deque[Future[Report]] = deque()

    async def one(row: Row | BrokenRow) -> Report:
        async with slots:
            return await _report(pipeline, row, Run(budget=shared, on_step=on_step))

    newest = None
    try:
        unreadable = None
        try:
            for row in rows:
                newest = one(row)
                pending.append(asyncio.run_coroutine_threadsafe(newest, loop))
                while pending and (pending[0].done() or len(pending) >= concurrency * _WAITING):
                    yield pending[0].result()
                    pending.popleft()
        except InputError as error:  # the file broke off; the rows before that still count
            unreadable = error
        while pending:
            yield pending[0].result()
            pending.popleft()
        if unreadable is not None:
            raise unreadable
    except KeyboardInterrupt:
        if newest is not None:
            wait_for(_close_if_unscheduled(newest))
        raise
    finally:
        for future in reversed(pending):
            future.cancel()


async def _close_if_unscheduled(work: Coroutine[Any, Any, Report]) -> None:
    """Ctrl-C can fall between making a row's work and scheduling it, and Python would warn."""
    await asyncio.sleep(0)  # by now, whatever was scheduled has started
    if inspect.getcoroutinestate(work) == inspect.CORO_CREATED:
        work.close()


async def _report(pipeline: Pipeline, row: Row | BrokenRow, run: Run) -> Report:
    if isinstance(row, BrokenRow):
        report = Report(verdict="unchecked", reason=row.reason, code="failed.row")
    else:
        try:
            return await pipeline.run(row, run)
        except SetupError:
            raise
        except Exception as error:
            refused = isinstance(error, InputError)
            report = Report(
                question=row.question,
                answer=row.answer or "",
                sources=list(row.sources),
                verdict="unchecked",
                reason=str(error) if refused else f"{type(error).__name__}: {error}",
                code="failed.row" if refused else "failed.internal",
                steps=run.steps,
                usage=run.usage,
            )
    known = {"id": row.id, "extra": row.extra, "provenance": pipeline.describe()}
    return pipeline.decide.decide(report.model_copy(update=known))
