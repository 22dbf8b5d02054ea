"""A worker process. It reads a plan and then rows from standard input, and writes their reports.

It ends when that input does, so a killed command leaves no worker behind.
"""

import os
import pickle
import sys
import threading
from concurrent.futures import Future
from contextlib import suppress
from functools import partial

from troth.batch.runner import Runner
from troth.errors import SetupError, TrothError

READY = -1  # stands where the position of a chunk's first row would


def main() -> None:
    replies, lock = os.fdopen(os.dup(1), "wb"), threading.Lock()
    os.dup2(2, 1)  # what a library prints must not mix with the replies

    def send(position: int, outcome: list[bytes] | TrothError) -> None:
        with lock, suppress(OSError):
            pickle.dump((position, outcome), replies)
            replies.flush()

    def reply(position: int, done: "Future[list[bytes]]") -> None:
        error = done.exception()
        send(position, done.result() if error is None else portable(error))

    with suppress(EOFError, pickle.UnpicklingError):
        plan = pickle.load(sys.stdin.buffer)
        try:
            runner = Runner(plan)
        except Exception as error:
            send(READY, portable(error))
        else:
            send(READY, [])
            while True:
                chunk = pickle.load(sys.stdin.buffer)
                runner.submit(chunk).add_done_callback(partial(reply, chunk[0][0]))
    os._exit(0)  # without waiting for rows that nobody wants any more


def portable(error: BaseException) -> TrothError:
    """An error that another process can raise."""
    if isinstance(error, TrothError):
        return error
    return SetupError(f"A worker failed with {type(error).__name__}: {error}")
