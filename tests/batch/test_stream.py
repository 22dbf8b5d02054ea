import asyncio
import threading
from itertools import count, islice

import pytest

from troth.batch.stream import stream
from troth.errors import InputError, SetupError
from troth.io.rows import BrokenRow
from troth.pipeline import Pipeline
from troth.protocols import Budget, Measurement, Row


def pipeline(work):
    class Stage:
        def describe(self):
            return {"name": "test"}

        async def measure(self, row, run):
            await work(row, run)
            return Measurement("supported", 0.9)

    return Pipeline([Stage()])


def rows(numbers):
    return (Row("a", id=str(number)) for number in numbers)


async def nothing(row, run):
    pass


def test_rows_run_together_up_to_the_limit_and_come_out_in_order():
    running, seen, together = set(), [], asyncio.Barrier(3)

    async def work(row, run):
        running.add(row.id)
        seen.append(len(running))
        await asyncio.wait_for(together.wait(), 30)
        await asyncio.sleep(0.002 * (9 - int(row.id)))
        running.remove(row.id)

    reports = list(stream(pipeline(work), rows(range(9)), concurrency=3))
    assert [(r.id, r.verdict) for r in reports] == [(str(n), "supported") for n in range(9)]
    assert max(seen) == 3


def test_an_endless_input_is_read_only_a_little_ahead():
    numbers = count()
    assert len(list(islice(stream(pipeline(nothing), rows(numbers), concurrency=2), 5))) == 5
    assert next(numbers) < 30


def test_rows_share_one_budget():
    async def work(row, run):
        run.spend_call()

    reports = stream(pipeline(work), rows(range(3)), budget=Budget(2))
    assert [report.code for report in reports] == [None, None, "failed.budget"]


def test_a_row_that_breaks_is_reported_and_the_rest_go_on():
    async def work(row, run):
        if row.id == "0":
            raise KeyError("oops")

    given = [BrokenRow("x", 3, "line 3: cut", {"tag": 1}), *rows(range(2))]
    broken, crashed, fine = stream(pipeline(work), given)
    assert (broken.id, broken.reason, broken.extra) == ("x", "line 3: cut", {"tag": 1})
    assert (crashed.answer, crashed.reason) == ("a", "KeyError: 'oops'")
    assert [(r.failed, r.route) for r in (broken, crashed, fine)] == [
        (True, "review"),
        (True, "review"),
        (False, "accept"),
    ]


def test_a_set_up_error_ends_the_run_and_cancels_the_rest():
    started, cancelled = asyncio.Event(), threading.Event()

    async def work(row, run):
        if row.id == "0":
            await started.wait()
            raise SetupError("wrong key")
        started.set()
        try:
            await asyncio.Event().wait()
        finally:
            cancelled.set()

    with pytest.raises(SetupError, match="wrong key"):
        list(stream(pipeline(work), rows(range(100))))
    assert cancelled.wait(30)


def test_rows_read_before_a_file_breaks_off_are_finished():
    def cut_short():
        yield from rows(range(3))
        raise InputError("cut short")

    done = []
    with pytest.raises(InputError, match="cut short"):
        done.extend(report.id for report in stream(pipeline(nothing), cut_short()))
    assert done == ["0", "1", "2"]
