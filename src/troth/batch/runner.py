"""What any process does with one row of a job, and the plan that tells it how."""

from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any, Self

from troth.batch.ledger import Account
from troth.batch.paid import PaidCalls
from troth.batch.stream import WAITING, Lanes, in_order, report_on
from troth.errors import BudgetError, SetupError, TrothError
from troth.io.rows import BrokenRow
from troth.models.receipts import RECEIPTS
from troth.models.slots import Slots
from troth.pipeline import Pipeline
from troth.protocols import Row, Run
from troth.report import Report

Work = tuple[int, Row | BrokenRow]  # a row, after its position in the input

# After these failures a row's replies are still good. After others, a reply may be the cause.
_CUT_SHORT = ("failed.budget", "failed.rate_limit", "failed.search", "failed.timeout")

_CHUNK_CHARS = 2**20

# For a process that shares the cores with others like it.
ONE_THREAD = dict.fromkeys(
    ("TROTH_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1"
)


@dataclass(frozen=True)
class Plan:
    """How to turn rows into reports. It is sent to workers, so `build` holds nothing loaded."""

    build: Callable[[], Pipeline]
    finish: Callable[[Report], Report] | None = None  # a last change to each report
    rows_at_once: int = 4
    calls_at_once: int | None = None  # None where no model is called
    max_calls: int | None = None
    own_model: bool = False  # whether each process would load the model's weights
    account: Account | None = None
    described: dict[str, Any] | None = field(default=None, repr=False)  # as first built

    def most_workers(self, wanted: int) -> int:
        """Workers that share a server need a call each."""
        shared = self.calls_at_once is not None and not self.own_model
        return min(wanted, self.calls_at_once or 1) if shared else wanted

    def share(self, workers: int, place: int = -1) -> Self:
        """The plan of one of `workers`. The first few take what does not divide evenly."""
        if self.own_model:
            return self
        if self.calls_at_once is None:
            return replace(self, rows_at_once=max(2, self.rows_at_once // workers))
        calls, rest = divmod(self.calls_at_once, workers)
        calls += 0 <= place < rest
        return replace(self, rows_at_once=2 * calls, calls_at_once=calls)


class Runner:
    """Holds one loaded pipeline. `submit` takes a chunk of rows, and gives a line of JSON each."""

    def __init__(self, plan: Plan, pipeline: Pipeline | None = None) -> None:
        self.plan, self.pipeline = plan, pipeline or plan.build()
        if plan.described not in (None, self.pipeline.describe()):
            raise SetupError(
                "A worker loaded other weights or settings than this command did. Every machine "
                "needs the same release of Troth and the same files, unchanged during the job."
            )
        self._slots = Slots(plan.calls_at_once or 1)
        self.submit = Lanes(self._in_turn, plan.rows_at_once).submit

    def lines(self, work: Iterable[Work]) -> Generator[bytes, None, None]:
        """Each row's report, in order."""
        singly = ([one] for one in work)
        with closing(in_order(self.submit, singly, self.plan.rows_at_once * WAITING)) as done:
            yield from chain.from_iterable(done)

    async def _in_turn(self, chunk: list[Work]) -> list[bytes]:
        return [await self._line(work) for work in chunk]

    async def _line(self, work: Work) -> bytes:
        position, row = work
        account = self.plan.account
        if account is None:
            return self._written(await report_on(self.pipeline, row, Run()))
        line, calls = account.kept(position)
        if line is None:
            RECEIPTS.set(PaidCalls(account, position, calls, self._slots).receipt)  # for this task
            run = _CountedRun(account=account, cap=self.plan.max_calls)
            report = await report_on(self.pipeline, row, run)
            line = self._written(report)
            account.keep_report(position, line, report.failed, report.code in _CUT_SHORT)
        return line

    def _written(self, report: Report) -> bytes:
        finished = report if self.plan.finish is None else self.plan.finish(report)
        return finished.to_json().encode() + b"\n"


@dataclass(kw_only=True)
class _CountedRun(Run):
    """A run whose calls count against the whole job's cap, in whichever process it is."""

    account: Account
    cap: int | None

    def spend_call(self) -> None:
        if not self.account.spend(self.cap):
            raise BudgetError(f"the cap of {self.cap} model calls was reached")
        super().spend_call()


def chunks(work: Iterable[Work], size: Callable[[int], float]) -> Iterator[list[Work]]:
    """Rows that travel together. `size` says how many, given how many have been read."""
    chunk: list[Work] = []
    chars = 0
    try:
        for read, (position, row) in enumerate(work):
            chunk.append((position, row))
            if isinstance(row, Row):
                chars += len(row.answer or "") + sum(len(one.text) for one in row.sources)
                chars += sum(len(one.text) for one in row.samples)
            if len(chunk) >= size(read) or chars >= _CHUNK_CHARS:
                yield chunk
                chunk, chars = [], 0
    except TrothError:  # the file broke off; the rows before that still count
        yield from filter(None, [chunk])
        raise
    yield from filter(None, [chunk])
