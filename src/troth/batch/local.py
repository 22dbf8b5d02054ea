"""Runs a job's rows on this machine: in this process, and in workers once they would help."""

import os
import pickle
import subprocess
import sys
import threading
import time
from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import Future
from contextlib import ExitStack, suppress

import cloudpickle

from troth.batch.interrupts import result_of
from troth.batch.runner import ONE_THREAD, Plan, Runner, Work, chunks
from troth.batch.stream import WAITING, in_order
from troth.batch.worker import READY
from troth.blocking import cores
from troth.errors import SetupError
from troth.pipeline import Pipeline

_BUSY_SECONDS = 1.0  # about what a worker takes to start, so a shorter job starts none
_BUSY_SHARE = 0.7  # of one core; below it, the job waits on a server or has no core to spare
_CHUNK_ROWS, _CHUNK_SECONDS = 64, 0.05
_THREADED = ("onnxruntime", "torch")  # these use every core on one copy of their weights


def run_here(
    plan: Plan, pipeline: Pipeline, work: Iterable[Work], workers: int | None = None
) -> Generator[bytes, None, None]:
    """Each row's report as a line, in order.

    With `workers` None, they start if they would help, and the job goes on alone if they cannot.
    """
    count = plan.most_workers(workers or cores())
    rest = iter(work)
    with ExitStack() as stack:
        pool: list[_Worker] = []

        def start() -> None:
            for place in range(count):
                pool.append(_Worker(plan.share(count, place)))
                stack.callback(pool[-1].stop)

        def are_ready() -> bool:
            return sum(one.ready.done() and not one.ready.exception() for one in pool) == count

        def until_workers_are_ready() -> Iterator[Work]:
            watch, may_start = _Watch(), count > 1
            for one in rest:
                yield one
                if may_start and watch.is_busy():
                    may_start = False
                    with suppress(SetupError):
                        start()
                if are_ready():
                    return

        if workers is None or count == 1:
            yield from Runner(plan, pipeline).lines(until_workers_are_ready())
            if not are_ready():
                return
        else:
            start()
        for worker in pool:
            result_of(worker.ready)
        yield from _in_workers(pool, rest, plan)


def _in_workers(pool: list["_Worker"], work: Iterator[Work], plan: Plan) -> Iterator[bytes]:
    began, done = time.monotonic(), 0

    def size(_: int) -> float:
        """Quick rows travel in chunks, since a message costs a good part of one."""
        if plan.calls_at_once is not None:
            return 1
        rate = done / len(pool) / (time.monotonic() - began + _CHUNK_SECONDS)
        return min(_CHUNK_ROWS, rate * _CHUNK_SECONDS)

    def submit(chunk: list[Work]) -> "Future[list[bytes]]":
        return min(pool, key=_Worker.load).submit(chunk)

    for lines in in_order(submit, chunks(work, size), sum(one.lanes for one in pool) * WAITING):
        done += len(lines)
        yield from lines


class _Watch:
    """Tells when Python code has kept one core busy, which threads cannot improve on."""

    def __init__(self) -> None:
        self._since = time.monotonic(), time.process_time()

    def is_busy(self) -> bool:
        passed = time.monotonic() - self._since[0]
        if passed < _BUSY_SECONDS:
            return False
        used = time.process_time() - self._since[1]
        self._since = time.monotonic(), time.process_time()
        return used >= _BUSY_SHARE * passed and not any(name in sys.modules for name in _THREADED)


class _Worker:
    def __init__(self, plan: Plan) -> None:
        self.lanes = plan.rows_at_once
        self.ready: Future[list[bytes]] = Future()
        self._waiting = {READY: self.ready}
        self._lock = threading.Lock()
        self._ended: SetupError | None = None
        packed = cloudpickle.dumps(plan)
        try:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-c", "from troth.batch.worker import main; main()"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                env=os.environ | ONE_THREAD | {"PYTHONPATH": os.pathsep.join(sys.path)},
                start_new_session=True,  # Ctrl-C is for the command, which then ends its workers
            )
        except OSError as error:
            raise SetupError(f"Cannot start a worker: {error}. Try --workers 1.") from error
        self._listener = threading.Thread(target=self._listen, args=[packed], daemon=True)
        self._listener.start()

    def load(self) -> float:
        return len(self._waiting) / self.lanes

    def submit(self, chunk: list[Work]) -> "Future[list[bytes]]":
        outcome: Future[list[bytes]] = Future()
        with self._lock:
            if self._ended is not None:
                raise self._ended
            self._waiting[chunk[0][0]] = outcome
        self._send(pickle.dumps(chunk))
        return outcome

    def stop(self) -> None:
        self._process.kill()
        self._listener.join()
        for pipe in filter(None, (self._process.stdin, self._process.stdout)):
            with suppress(OSError):
                pipe.close()

    def _send(self, message: bytes) -> None:
        assert self._process.stdin is not None
        with suppress(OSError):  # the listener reports a worker that has gone
            self._process.stdin.write(message)
            self._process.stdin.flush()

    def _listen(self, plan: bytes) -> None:
        assert self._process.stdout is not None
        self._send(plan)
        with suppress(EOFError, pickle.UnpicklingError):
            while True:
                position, outcome = pickle.load(self._process.stdout)
                _settle(self._waiting.pop(position), outcome)
        status = self._process.wait()
        with self._lock:
            self._ended = SetupError(
                f"A worker process ended early, with status {status}. "
                "If memory ran out, lower --workers."
            )
        for waiting in self._waiting.values():
            _settle(waiting, self._ended)


def _settle(future: "Future[list[bytes]]", outcome: list[bytes] | Exception) -> None:
    if not future.set_running_or_notify_cancel():
        return
    if isinstance(outcome, Exception):
        future.set_exception(outcome)
    else:
        future.set_result(outcome)
