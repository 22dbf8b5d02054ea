"""Waiting that works across threads and event loops, which asyncio's own locks do not."""

import asyncio
import contextvars
import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

T = TypeVar("T")


class Slots:
    """A first-come, first-served semaphore. `async with` holds one slot."""

    def __init__(self, count: int) -> None:
        self._free = count
        self._waiting: deque[Future[None]] = deque()
        self._lock = threading.Lock()

    async def __aenter__(self) -> None:
        turn: Future[None] = Future()
        with self._lock:
            if self._free:
                self._free -= 1
                return
            self._waiting.append(turn)
        try:
            await asyncio.wrap_future(turn)
        except asyncio.CancelledError:
            if not turn.cancel():  # the slot arrived together with the cancellation
                self.add(1)
            raise

    async def __aexit__(self, *_: object) -> None:
        self.add(1)

    def add(self, count: int) -> None:
        with self._lock:
            self._free += count
            while self._free and self._waiting:
                turn = self._waiting.popleft()
                if turn.set_running_or_notify_cancel():
                    self._free -= 1
                    turn.set_result(None)


async def in_thread(work: Callable[[], T]) -> T:
    """Like `asyncio.to_thread`, whose small pool would cap concurrency and hold up Ctrl-C."""
    outcome: Future[T] = Future()

    def perform() -> None:
        if outcome.set_running_or_notify_cancel():
            try:
                outcome.set_result(work())
            except StopIteration:  # asyncio cannot carry this one, and would wait for ever
                outcome.set_exception(RuntimeError("StopIteration"))
            except BaseException as error:
                outcome.set_exception(error)

    threading.Thread(target=contextvars.copy_context().run, args=[perform], daemon=True).start()
    return await asyncio.wrap_future(outcome)
