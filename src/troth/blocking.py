"""Runs async logic for blocking callers."""

import asyncio
import os
import threading
from collections.abc import Coroutine
from typing import Any, TypeVar

from troth.errors import SetupError

T = TypeVar("T")

_lock = threading.Lock()
_loops: dict[int, asyncio.AbstractEventLoop] = {}  # by process id: a thread does not survive a fork
_THREAD = "troth-loop"


def wait_for(work: Coroutine[Any, Any, T]) -> T:
    """Run `work` to its end and return its result.

    It runs on one long-lived loop in a thread of its own. So it works where a loop is already
    running, as in a notebook, and HTTP clients keep their connections from call to call.
    """
    if threading.current_thread().name == _THREAD:
        work.close()
        raise SetupError("Inside an async stage, await the async form (acheck, ascore, aask).")
    future = asyncio.run_coroutine_threadsafe(work, background_loop())
    try:
        return future.result()
    finally:
        future.cancel()  # only has an effect when the wait was interrupted


def background_loop() -> asyncio.AbstractEventLoop:
    """The loop that blocking calls share, started on first use."""
    with _lock:
        if os.getpid() not in _loops:
            loop = _loops[os.getpid()] = asyncio.new_event_loop()
            threading.Thread(target=loop.run_forever, name=_THREAD, daemon=True).start()
        return _loops[os.getpid()]


def cores() -> int:
    """How many this process may use. `TROTH_THREADS` lowers it."""
    found = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    wanted = os.environ.get("TROTH_THREADS") or str(found or 1)
    if not wanted.isdecimal() or int(wanted) < 1:
        raise SetupError(f"TROTH_THREADS is {wanted!r}; give a whole number, 1 or more.")
    return min(found or 1, int(wanted))
