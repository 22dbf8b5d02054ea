"""What every built-in model shares: the concurrency limit, time-out, budget and sample top-up."""

import asyncio
import random
import time
import zlib
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace

from troth import limits, tracing
from troth.errors import DeadlineError, InputError, StepError
from troth.models.base import Reply, Request
from troth.models.receipts import Receipt, receipt_for
from troth.models.replies import finished
from troth.models.slots import Slots
from troth.protocols import Run

CONCURRENCY = 8
TIMEOUT = 120.0
_TOO_LONG_TO_REPEAT = 300  # characters; sampling hardly ever writes this much the same three times


class MeteredModel(ABC):
    """A subclass supplies `_call`. One object may serve many runs, threads and event loops."""

    def __init__(self, name: str, concurrency: int | None, timeout: float | None) -> None:
        self.name = name
        self.concurrency = CONCURRENCY if concurrency is None else concurrency
        self.timeout = TIMEOUT if timeout is None else timeout
        if self.concurrency < 1:
            raise InputError(f"Concurrency must be 1 or more, not {concurrency}.")
        if not self.timeout > 0:
            raise InputError(f"The time-out must be more than 0 seconds, not {timeout}.")
        self._slots = Slots(self.concurrency)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.name!r})"

    @property
    def identity(self) -> str:
        """Whatever tells this model's replies from another's, for the reply cache."""
        return self.name

    async def generate(self, request: Request, run: Run) -> list[Reply]:
        if not request.messages or request.n < 1:
            raise InputError("A request needs at least one message, and n of 1 or more.")
        limits.require_within(request.n, limits.SAMPLES, "replies to one request")
        receipt = receipt_for(self.name, request)
        together = 0 in receipt.places or (not receipt.places and self._takes_n(request))
        replies = await receipt.call(0, self._metered, request, run) if together else []
        if len(replies) < request.n:
            replies += await self._one_by_one(request, len(replies), receipt, run)
        if _sampled_alike(request, replies):
            run.warn(
                f"{self.name} wrote the same long reply every time. If it ignores temperature, "
                "agreement between its samples means nothing."
            )
        return replies

    @abstractmethod
    async def _call(self, request: Request, run: Run) -> list[Reply]:
        """One call, already counted: from 1 to `request.n` replies, as the model wrote them."""

    def _takes_n(self, request: Request) -> bool:
        """Whether to try for all the replies in one call."""
        return True

    async def _metered(self, request: Request, run: Run) -> list[Reply]:
        async with self._slots:
            run.spend_call()
            with tracing.model_call(self.name, request.n, run) as own:
                replies = await self._call(request, own)
        return [finished(reply, request.schema) for reply in replies[: request.n]]

    async def _one_by_one(
        self, request: Request, have: int, receipt: Receipt, run: Run
    ) -> list[Reply]:
        singles = [
            replace(request, n=1, seed=sample_seed(request, place))
            for place in range(have, request.n)
        ]
        calls = (receipt.call(at, self._metered, one, run) for at, one in enumerate(singles, have))
        outcomes = await asyncio.gather(*calls, return_exceptions=True)
        replies = [reply for one in outcomes if isinstance(one, list) for reply in one]
        errors = [one for one in outcomes if isinstance(one, BaseException)]
        for error in errors:
            if not isinstance(error, StepError) or not (have or replies):
                raise error
        if errors:
            run.warn(f"{len(errors)} of {request.n} replies are missing: {errors[0]}")
        return replies

    @asynccontextmanager
    async def _time_limit(self, run: Run) -> AsyncIterator[None]:
        left = float("inf") if run.deadline is None else run.deadline - time.monotonic()
        try:
            async with asyncio.timeout(min(self.timeout, left)):
                yield
        except TimeoutError:
            if left < self.timeout:
                raise DeadlineError("the deadline passed") from None
            raise DeadlineError(
                f"{self.name} gave no reply within {self.timeout:g} s; raise --timeout"
            ) from None


def sample_seed(request: Request, place: int) -> int | None:
    """A different seed for each sample, which no neighbouring `request.seed` also leads to."""
    if place == 0:
        return request.seed
    if request.seed is None:
        return random.SystemRandom().getrandbits(31)
    return zlib.crc32(f"{request.seed}/{place}".encode()) >> 1


def _sampled_alike(request: Request, replies: list[Reply]) -> bool:
    return (
        bool(request.temperature)
        and len(replies) >= 3
        and len(replies[0].text) >= _TOO_LONG_TO_REPEAT
        and len({reply.text for reply in replies}) == 1
    )
