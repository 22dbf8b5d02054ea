"""Reads a request's body, and notices when its client has gone."""

import asyncio
import json
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Any, TypeVar

from fastapi import HTTPException, Request
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect
from starlette.types import Receive

from troth import limits
from troth.errors import InputError, LimitError
from troth.io.records import Record
from troth.io.rows import Layout, as_row
from troth.io.values import plain
from troth.protocols import Row

T = TypeVar("T")

_SMALL_BYTES = 32_768  # parsed sooner than a thread would start on it


async def read_body(request: Request) -> bytes:
    limit: int = request.app.state.settings.max_body
    too_large = HTTPException(413, f"The body is past the limit of {limit:,} bytes (--max-body).")
    if int(request.headers.get("content-length", 0)) > limit:
        raise too_large
    # A page on another site can send a form or plain text unasked, but not JSON.
    if (
        request.headers.get("content-type", "").partition(";")[0].strip().lower()
        != "application/json"
    ):
        raise HTTPException(415, "Send JSON, with the header Content-Type: application/json.")
    if request.headers.get("content-encoding", "identity") != "identity":
        raise HTTPException(415, "Send the body uncompressed.")
    body = bytearray()
    try:
        async with asyncio.timeout(limits.REQUEST_SECONDS):
            async for part in request.stream():
                body += part
                if len(body) > limit:
                    raise too_large
    except TimeoutError:  # a client that stalls would else keep its place for ever
        raise HTTPException(
            408, f"The body did not arrive in {limits.REQUEST_SECONDS} s."
        ) from None
    return bytes(body)


async def parsed(body: bytes, read: Callable[[dict[str, Any]], T]) -> T:
    """What `read` makes of the JSON object in `body`."""
    if len(body) <= _SMALL_BYTES:
        return read(_json_object(body))
    return await run_in_threadpool(lambda: read(_json_object(body)))


def row_from(values: dict[str, Any], layout: Layout) -> Row:
    """A row as a line of a file gives it: fields that Troth does not know go under `extra`."""
    limits.require_within(len(values), limits.REQUEST_FIELDS, "fields in one row")
    record = Record(1, values)
    located = layout.locate(record)
    if set(layout.required) - set(located) and (missing := layout.missing(record)):
        found = ", ".join(repr(name[:40]) for name in list(values)[:20]) or "none"
        raise InputError(f"The row has no {missing[0]!r}. Its fields: {found}.")
    extra = {name: value for name, value in values.items() if (name,) not in located.values()}
    try:
        return replace(as_row(values, layout), extra=extra)
    except LimitError:
        raise
    except InputError as error:
        raise InputError(f"The row cannot be read: {str(error).rstrip('.')}.") from None


async def while_connected(receive: Receive, work: Awaitable[T]) -> T:
    """The result of `work`, which is cancelled if the client leaves. The body must be read."""

    async def left() -> None:
        while (await receive())["type"] != "http.disconnect":
            pass

    working, watching = asyncio.ensure_future(work), asyncio.ensure_future(left())
    try:
        await asyncio.wait([working, watching], return_when=asyncio.FIRST_COMPLETED)
        if not working.done():
            raise ClientDisconnect
        return working.result()
    finally:
        watching.cancel()
        if working.cancel():
            await asyncio.wait([working])


def _json_object(body: bytes) -> dict[str, Any]:
    try:
        value = plain(json.loads(body))
    except (RecursionError, LimitError):
        raise LimitError(f"The body is nested more than {limits.JSON_DEPTH} levels deep.") from None
    except ValueError as error:
        raise InputError(f"The body is not JSON: {error}.") from None
    if not isinstance(value, dict):
        raise InputError("The body must be one JSON object; send each row in its own request.")
    return value
