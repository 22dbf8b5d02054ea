"""Runs a row for a request: within a deadline, by the active profile, and never failing open."""

import asyncio
import time
from contextlib import nullcontext

from starlette.concurrency import run_in_threadpool

from troth.errors import DeadlineError, InputError, SetupError
from troth.protocols import Budget, Row, Run
from troth.report import Report
from troth.server.log import log, log_fault
from troth.server.metrics import Metrics
from troth.server.pipelines import Pipelines
from troth.server.saving import Saver
from troth.server.schemas import require_bounded
from troth.server.settings import Settings
from troth.server.store import Entry, Store
from troth.server.turns import Turns

_BUSY = 12  # rows under way; with fewer, waiting to share a commit could leave the checker idle
_VALIDATING = ("score", "ask", "repair")  # the others only read a schema's names and descriptions
_FOR_MODELS = 0.9  # of the deadline; the rest is for checking the best answer so far


class Service:
    def __init__(self, settings: Settings, pipelines: Pipelines, store: Store) -> None:
        self.settings, self.pipelines, self.store = settings, pipelines, store
        self.metrics = Metrics()
        self._running, self._turns = 0, Turns()
        self._saver = Saver(store, lambda: self._running >= _BUSY)
        self._switches: int | None = None
        self._refreshing = asyncio.Lock()

    async def run(self, name: str, row: Row) -> Report:
        """The report of the pipeline `name`. Only an `InputError` is raised; nothing is stored."""
        if row.schema and name in _VALIDATING:
            require_bounded(row.schema)
        seconds = self.settings.deadline
        run = Run(Budget(self.settings.max_calls), time.monotonic() + _FOR_MODELS * seconds)
        limit = asyncio.timeout(seconds)
        in_python = name == "check" and self.settings.checker == "fast"
        self._running += 1
        try:
            async with limit, self._turns.taken() if in_python else nullcontext():
                return await self.pipelines[name].run(row, run)
        except InputError:
            raise
        except SetupError as error:
            log.error("%s", error)
            reason, code = str(error), "failed.setup"
        except Exception as error:
            reason, code = f"the deadline of {seconds:g} s passed", DeadlineError.code
            if not limit.expired():
                reason, code = f"{type(error).__name__}: {error}", "failed.internal"
                log_fault("A check", error)
        finally:
            self._running -= 1
        report = self.unchecked(name, row, reason, code)
        return report.model_copy(update={"steps": run.steps, "usage": run.usage})

    def unchecked(self, name: str, row: Row, reason: str, code: str) -> Report:
        pipeline = self.pipelines[name]
        report = Report(
            id=row.id,
            question=row.question,
            answer=row.answer or "",
            verdict="unchecked",
            reason=reason,
            code=code,
            sources=list(row.sources),
            provenance=pipeline.describe(),
            extra=row.extra,
        )
        return pipeline.decide.decide(report)

    async def save(
        self, report: Report, origin: str, *, review: bool = True, held: bool = False
    ) -> str:
        """The report's new id. Raises `SetupError` while the database is away."""
        self.metrics.reported(origin, report)
        notify = held and self.settings.webhook is not None
        return await self._saver.save(Entry(report, origin, review, held, notify))

    async def refresh(self) -> None:
        """Take up any profile that a reviewer switched on, here or on another server."""
        async with self._refreshing:
            await run_in_threadpool(self._refresh)

    def _refresh(self) -> None:
        switches = self.store.profiles.version()
        if switches != self._switches:
            self.pipelines.switch(self.store.profiles.active)
            self._switches = switches
