"""Lets a job keep the replies that it has paid for, so that resuming it repeats no finished call.

One request can take several calls, as when a server gives one sample at a time. Each call is known
by the place of its first reply among the request's replies.
"""

from collections.abc import Awaitable, Callable, Collection
from contextvars import ContextVar

from troth.models.base import Reply, Request
from troth.protocols import Run

Call = Callable[[Request, Run], Awaitable[list[Reply]]]


class Receipt:
    """The calls of one request. This one, for use outside a job, keeps nothing."""

    places: Collection[int] = ()  # of the calls that an earlier run finished

    async def call(self, place: int, make: Call, request: Request, run: Run) -> list[Reply]:
        return await make(request, run)


RECEIPTS: ContextVar[Callable[[str, Request], Receipt] | None] = ContextVar(
    "troth_receipts", default=None
)


def receipt_for(model: str, request: Request) -> Receipt:
    issue = RECEIPTS.get()
    return Receipt() if issue is None else issue(model, request)
