"""Makes sure that Ctrl-C and SIGTERM end a run.

Python raises `KeyboardInterrupt` in whatever the main thread is running. If that is a finaliser or
a weak reference's callback, the exception is dropped. So the handler also sets a flag, which every
wait for a report checks.
"""

import signal
import sys
import threading
from collections.abc import Iterator
from concurrent.futures import Future, wait
from contextlib import ExitStack, contextmanager
from typing import Any, NoReturn, TypeVar

T = TypeVar("T")

_LOOK_EVERY = 0.1  # seconds
_interrupted = False  # not an Event, whose lock a signal handler must not take


@contextmanager
def interruptible() -> Iterator[None]:
    """In this block SIGTERM acts as Ctrl-C does, and `check` raises again one that was dropped."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    complain = sys.unraisablehook

    def unless_interrupt(dropped: Any) -> None:
        if not isinstance(dropped.exc_value, KeyboardInterrupt):
            complain(dropped)

    with ExitStack() as stack:
        stack.callback(_forget)
        stack.callback(setattr, sys, "unraisablehook", complain)
        sys.unraisablehook = unless_interrupt
        for number in (signal.SIGINT, signal.SIGTERM):
            if signal.getsignal(number) not in (signal.SIG_IGN, None):
                stack.callback(signal.signal, number, signal.signal(number, _interrupt))
        yield
        check()


def check() -> None:
    if _interrupted and threading.current_thread() is threading.main_thread():
        raise KeyboardInterrupt


def result_of(future: "Future[T]") -> T:
    check()
    while not future.done():
        wait([future], _LOOK_EVERY)
        check()
    return future.result()


def _interrupt(number: int, frame: object) -> NoReturn:
    global _interrupted
    _interrupted = True
    raise KeyboardInterrupt


def _forget() -> None:
    global _interrupted
    _interrupted = False
