"""Stores the reports of concurrent requests together, so that they share one wait for the disk."""

import asyncio
from collections.abc import Callable

from starlette.concurrency import run_in_threadpool

from troth.errors import SetupError
from troth.server.store import Entry, Store

_GATHER_SECONDS = 0.05


class Saver:
    """While `busy` says that more reports are coming, a commit waits a moment for them."""

    def __init__(self, store: Store, busy: Callable[[], bool]) -> None:
        self._store, self._busy = store, busy
        self._waiting: list[tuple[Entry, asyncio.Future[str]]] = []
        self._writer: asyncio.Task[None] | None = None

    async def save(self, entry: Entry) -> str:
        """The report's id, once it is committed."""
        saved: asyncio.Future[str] = asyncio.get_running_loop().create_future()
        self._waiting.append((entry, saved))
        if self._writer is None or self._writer.done():
            self._writer = asyncio.create_task(self._write_all())
        return await saved

    async def _write_all(self) -> None:
        while self._waiting:
            if self._busy():
                await asyncio.sleep(_GATHER_SECONDS)
            batch = [(entry, saved) for entry, saved in self._waiting if not saved.done()]
            self._waiting = []
            await self._write(batch)

    async def _write(self, batch: list[tuple[Entry, asyncio.Future[str]]]) -> None:
        try:
            ids = await run_in_threadpool(self._store.save, [entry for entry, _ in batch])
        except Exception as error:
            if len(batch) > 1 and not isinstance(error, SetupError):  # one report is to blame
                for one in batch:
                    await self._write([one])
            for _, saved in batch:
                if not saved.done():
                    saved.set_exception(error)
        else:
            for (_, saved), report_id in zip(batch, ids, strict=True):
                if not saved.done():
                    saved.set_result(report_id)
