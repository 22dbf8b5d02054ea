"""The one server that the operator named: what is sent to it, and what is passed back."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager, suppress
from urllib.parse import unquote

import httpx2
from fastapi import HTTPException, Request
from fastapi.responses import Response

from troth import limits
from troth.server.log import log
from troth.server.settings import Settings

DONE = "[DONE]"

_ENDING_SECONDS = 0.25
_TIMEOUT = httpx2.Timeout(600, connect=10)  # as long as OpenAI's clients wait
_ONE_HOP = ("connection", "keep-alive", "te", "trailer", "transfer-encoding", "upgrade")
_NOT_SENT = (*_ONE_HOP, "host", "cookie", "origin", "referer", "forwarded", "expect", "x-real-ip")
_NOT_SENT_PREFIXES = ("content-", "accept-encoding", "proxy-", "sec-", "x-forwarded-", "x-troth-")
_NOT_RETURNED = (*_ONE_HOP, "set-cookie", "date", "server", "etag", "alt-svc", "cache-control")
_NOT_RETURNED_PREFIXES = ("content-", "access-control-", "strict-transport-", "cross-origin-")
_KEY_HEADERS = ("authorization", "api-key", "x-api-key")
_REAL_KEY_CHARS = 16  # shorter ones, such as "ollama", are words that a reply may contain


class Upstream:
    def __init__(self, settings: Settings) -> None:
        self._base = httpx2.URL(settings.upstream or "")
        self._key, self._tokens = settings.upstream_key, settings.tokens
        unlimited = httpx2.Limits(max_connections=None)  # --max-requests is the limit
        self._client = httpx2.AsyncClient(timeout=_TIMEOUT, limits=unlimited)

    async def close(self) -> None:
        await self._client.aclose()

    async def open(self, request: Request, path: str, body: bytes | None = None) -> httpx2.Response:
        """The reply as soon as its headers arrive. The caller closes it."""
        folder = self._base.path.rstrip("/").removesuffix("/chat/completions")
        url = self._base.copy_with(path=f"{folder}/{path}", params=self._query(request))
        # Not built by the client, which would add the cookies that another user's reply set.
        outgoing = httpx2.Request(request.method, url, headers=self._headers(request), content=body)
        with failures_explained():
            reply = await self._client.send(outgoing, stream=True)
        if 300 <= reply.status_code < 400:  # a client that followed it would go around the check
            await reply.aclose()
            raise HTTPException(502, "The upstream redirects; give --upstream its final address.")
        return reply

    async def read(self, reply: httpx2.Response) -> bytes:
        try:
            with failures_explained():
                return b"".join([part async for part in _limited(reply.aiter_bytes())])
        finally:
            await reply.aclose()

    def relayed(self, reply: httpx2.Response, body: bytes) -> Response:
        """The upstream's reply with `body`."""
        return with_headers_of(reply, Response(self.without_key(body), reply.status_code))

    def without_key(self, body: bytes) -> bytes:
        """An error may quote the operator's key, also under status 200 and in a stream."""
        if self._key and len(self._key) >= _REAL_KEY_CHARS:
            return body.replace(self._key.encode(), b"[hidden]")
        return body

    def _headers(self, request: Request) -> list[tuple[bytes, bytes]]:
        dropped = (*_NOT_SENT, *(_KEY_HEADERS if self._key else ()))
        headers = [
            (name, value)
            for name, value in request.headers.items()
            if name not in dropped
            and not name.startswith(_NOT_SENT_PREFIXES)
            and not self._has_token(value)
        ]
        if self._key:
            headers.append(("authorization", f"Bearer {self._key}"))
        if request.method == "POST":
            headers.append(("content-type", "application/json"))
        return [(name.encode("latin-1"), value.encode("latin-1")) for name, value in headers]

    def _query(self, request: Request) -> httpx2.QueryParams:
        asked = [
            (name, value)
            for name, value in request.query_params.multi_items()
            if not self._has_token(f"{name}={value}")
        ]
        return httpx2.QueryParams(tuple(asked)).merge(self._base.params)

    def _has_token(self, text: str) -> bool:
        return any(token in text or token in unquote(text) for token in self._tokens)


def with_headers_of(reply: httpx2.Response, response: Response) -> Response:
    """Rate limits, Retry-After and request ids reach the client."""
    for raw_name, value in reply.headers.raw:
        name = raw_name.decode("latin-1").lower()
        own = name in _NOT_RETURNED or name.startswith(_NOT_RETURNED_PREFIXES)
        if name == "content-type" or not own:
            response.raw_headers.append((raw_name.lower(), value))
    return response


async def events(reply: httpx2.Response) -> AsyncIterator[httpx2.ServerSentEvent]:
    """Up to and with `DONE`."""
    size, source = 0, aiter(httpx2.EventSource(reply, limits.UPSTREAM_BYTES))
    with failures_explained():
        async for event in source:
            size += len(event.data)
            _require_within(size)
            yield event
            if event.data.strip() == DONE:
                break
    # Only a reply that was read to its end leaves its connection for the next request.
    with suppress(httpx2.HTTPError, TimeoutError):
        async with asyncio.timeout(_ENDING_SECONDS):
            await anext(source, None)


@contextmanager
def failures_explained() -> Iterator[None]:
    """A client is told what kind of thing went wrong, and never the upstream's address."""
    try:
        yield
    except httpx2.HTTPError as error:
        kind = type(error).__name__
        log.warning("The upstream failed: %s", kind)
        if isinstance(error, httpx2.TimeoutException):
            raise HTTPException(504, f"The upstream did not answer in time ({kind}).") from None
        raise HTTPException(502, f"The connection to the upstream failed ({kind}).") from None


async def _limited(parts: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    size = 0
    async for part in parts:
        size += len(part)
        _require_within(size)
        yield part


def _require_within(size: int) -> None:
    if size > limits.UPSTREAM_BYTES:
        raise HTTPException(502, f"The upstream's reply is past {limits.UPSTREAM_BYTES:,} bytes.")
