"""Runs a pipeline over many rows: several at once, in order, in bounded memory."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable, Generator, Iterable
from concurrent.futures import Future
from typing import Any, Generic, TypeVar

from troth.batch.interrupts import result_of
from troth.blocking import background_loop
from troth.errors import InputError, SetupError
from troth.io.rows import BrokenRow
from troth.pipeline import Pipeline
from troth.protocols import Budget, Row, Run
from troth.report import Report

Item = TypeVar("Item")
Result = TypeVar("Result")

WAITING = 8  # rows read ahead for each one in flight, so that a slow row does not stall the rest


def stream(
    pipeline: Pipeline,
    rows: Iterable[Row | BrokenRow],
    *,
    concurrency: int = 4,
    budget: Budget | None = None,
) -> Generator[Report, None, None]:
    """One report for each row, in the rows' order, with `concurrency` rows in flight.

    A row that breaks gives an `unchecked` report. A `SetupError` ends the run, since every row
    would meet it. Closing the generator cancels the rows in flight.
    """
    shared = budget or Budget()

    def one(row: Row | BrokenRow) -> Awaitable[Report]:
        return report_on(pipeline, row, Run(budget=shared))

    return in_order(Lanes(one, concurrency).submit, rows, concurrency * WAITING)


class Lanes(Generic[Item, Result]):
    """Does async `work` on the background loop, for at most `count` items at once."""

    def __init__(self, work: Callable[[Item], Awaitable[Result]], count: int) -> None:
        if count < 1:
            raise InputError(f"concurrency is {count}; it must be at least 1.")
        self._work, self._free = work, asyncio.Semaphore(count)
        self._loop = background_loop()

    def submit(self, item: Item) -> "Future[Result]":
        # The coroutine is made on the loop, so Ctrl-C cannot fall between making and starting it.
        outcome: Future[Result] = Future()
        self._loop.call_soon_threadsafe(self._start, item, outcome)
        return outcome

    def _start(self, item: Item, outcome: "Future[Result]") -> None:
        task = self._loop.create_task(self._in_turn(item, outcome))

        def cancel_too(_: Any) -> None:
            if outcome.cancelled():
                self._loop.call_soon_threadsafe(task.cancel)

        outcome.add_done_callback(cancel_too)

    async def _in_turn(self, item: Item, outcome: "Future[Result]") -> None:
        async with self._free:
            if outcome.cancelled():
                return
            try:
                result = await self._work(item)
            except (Exception, asyncio.CancelledError) as error:
                if outcome.set_running_or_notify_cancel():
                    outcome.set_exception(error)
            else:
                if outcome.set_running_or_notify_cancel():
                    outcome.set_result(result)


def in_order(
    submit: Callable[[Item], "Future[Result]"], items: Iterable[Item], ahead: int
) -> Generator[Result, None, None]:
    """Each item's result, with at most `ahead` submitted and not yet given."""
    pending: deque[Future[Result]] = deque()
    unread, unreadable = iter(items), None
    try:
        while True:
            try:
                item = next(unread)
            except StopIteration:
                break
            except InputError as error:  # the file broke off; the rows before that still count
                unreadable = error
                break
            pending.append(submit(item))
            while pending and (pending[0].done() or len(pending) >= ahead):
                yield result_of(pending[0])
                pending.popleft()
        while pending:
            yield result_of(pending[0])
            pending.popleft()
        if unreadable is not None:
            raise unreadable
    finally:
        for future in reversed(pending):
            future.cancel()


async def report_on(pipeline: Pipeline, row: Row | BrokenRow, run: Run) -> Report:
    """The row's report, which is `unchecked` if the row is broken or breaks the pipeline."""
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
