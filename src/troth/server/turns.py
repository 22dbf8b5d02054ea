"""Keeps the event loop quick while checks that are mostly Python run on threads.

Only one thread runs Python at a time. Running several such checks gains nothing, and the loop then
queues behind all of them for every token that it passes on.
"""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

_LONGEST_TURN = 0.1  # seconds


class Turns:
    """One at a time, in order. A long one goes on beside the others, and holds nobody up."""

    def __init__(self) -> None:
        self._lock = asyncio.Lock()

    @asynccontextmanager
    async def taken(self) -> AsyncIterator[None]:
        await self._lock.acquire()
        mine = True

        def end() -> None:
            nonlocal mine
            if mine:
                mine = False
                self._lock.release()

        timer = asyncio.get_running_loop().call_later(_LONGEST_TURN, end)
        try:
            yield
        finally:
            timer.cancel()
            end()
