import os
import signal
import sys
import weakref
from concurrent.futures import Future, wait
from itertools import count, islice

import pytest

from tests.batch.support import towers, untimed, write_rows
from troth.batch import local
from troth.batch.interrupts import interruptible, result_of
from troth.batch.local import run_here
from troth.batch.runner import Plan
from troth.errors import SetupError
from troth.pipeline import Pipeline
from troth.protocols import Measurement, Row
from troth.report import Report


def plan(work=lambda row: None, name=lambda: "same"):
    class Stage:
        def describe(self):
            return {"name": name()}

        async def measure(self, row, run):
            work(row)
            return Measurement("supported", 0.9, signals={"process": os.getpid()})

    return Plan(lambda: Pipeline([Stage()]), described=Pipeline([Stage()]).describe())


def reports(plan, numbers, workers=None):
    work = ((number, Row("a", id=str(number))) for number in numbers)
    return map(Report.model_validate_json, run_here(plan, plan.build(), work, workers))


@pytest.mark.parametrize("command", [["check", "--checker", "fast"], ["quote", "--file"]])
def test_workers_write_what_one_process_does(cli, command):
    write_rows("rows.jsonl", [*towers(20), "broken", *towers(20)])
    for workers in (1, 2):
        assert (
            cli(*command, "rows.jsonl", "--workers", workers, "-o", f"{workers}.jsonl").status == 3
        )
    assert untimed("1.jsonl") == untimed("2.jsonl")


def test_a_small_job_starts_no_worker(monkeypatch):
    monkeypatch.setattr(local, "cores", lambda: 2)
    monkeypatch.setattr(local, "_Worker", None)
    assert len(list(reports(plan(), range(20)))) == 20


def test_a_busy_job_moves_to_workers_in_order_and_reads_only_a_little_ahead(monkeypatch):
    monkeypatch.setattr(local, "cores", lambda: 2)
    monkeypatch.setattr(local, "_BUSY_SECONDS", 0.01)
    monkeypatch.setattr(local, "_BUSY_SHARE", 0)
    monkeypatch.setattr(local, "_THREADED", ())
    numbers, processes = count(), set()
    noisy = plan(lambda row: print("chatter") if int(row.id) % 100 == 0 else None)
    for at, report in enumerate(islice(reports(noisy, numbers), 10**6)):
        assert report.id == str(at)
        processes.add(report.signals["process"])
        if len(processes) == 3:
            break
    assert len(processes) == 3
    assert next(numbers) < at + 3_000
    for worker in processes - {os.getpid()}:
        with pytest.raises(ProcessLookupError):
            os.kill(int(worker), 0)


def test_a_job_goes_on_alone_if_workers_that_nobody_asked_for_cannot_start(monkeypatch):
    started, start = [], local._Worker
    monkeypatch.setattr(local, "cores", lambda: 2)
    monkeypatch.setattr(local._Watch, "is_busy", lambda self: True)
    monkeypatch.setattr(local, "_Worker", lambda plan: started.append(start(plan)) or started[-1])

    def numbers():
        yield from range(2)
        wait([worker.ready for worker in started], 300)
        yield from range(2, 9)

    assert [int(one.id) for one in reports(plan(name=os.getpid), numbers())] == [*range(9)]
    assert len(started) == 2


def test_a_worker_that_dies_ends_the_job_with_an_error():
    with pytest.raises(SetupError, match="ended early, with status 9"):
        list(reports(plan(lambda row: row.id == "7" and os._exit(9)), range(99), 2))


def test_a_worker_with_other_weights_is_refused():
    with pytest.raises(SetupError, match="other weights"):
        list(reports(plan(name=os.getpid), range(9), 2))


@pytest.mark.parametrize("workers", [1, 2, 3, 8])
def test_workers_share_the_calls_at_once(workers):
    whole = Plan(Pipeline, calls_at_once=5)
    count = whole.most_workers(workers)
    shares = [whole.share(count, place).calls_at_once for place in range(count)]
    assert (sum(shares), min(shares) >= 1) == (5, True)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_inside_a_weak_references_callback_is_not_lost(number, monkeypatch):
    dropped, went_on, finished = [], False, Future()
    finished.set_result(None)
    monkeypatch.setattr(sys, "unraisablehook", dropped.append)
    before = signal.signal(number, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt), interruptible():
        doomed = Future()
        _watching = weakref.ref(doomed, lambda _: signal.raise_signal(number))
        del doomed
        went_on = "to the wait"
        result_of(finished)
        went_on = "past it"
    assert (went_on, dropped, result_of(finished)) == ("to the wait", [], None)
    assert signal.signal(number, before) is signal.default_int_handler
