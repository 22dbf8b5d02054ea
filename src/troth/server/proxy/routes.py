"""The two routes that an OpenAI client needs."""

import json
from collections.abc import AsyncGenerator
from contextlib import suppress
from typing import Any
from urllib.parse import quote

import httpx2
from fastapi import APIRouter, HTTPException, Request
from fastapi.responses import Response, StreamingResponse
from starlette.requests import ClientDisconnect
from starlette.types import Receive, Scope, Send

from troth import limits
from troth.server.bodies import parsed, read_body, while_connected
from troth.server.proxy.completions import read_object, ruled
from troth.server.proxy.policy import Turn
from troth.server.proxy.streaming import Relay
from troth.server.proxy.upstream import Upstream, events, with_headers_of
from troth.server.service import Service
from troth.server.shapes import CHAT, Completion, json_body, refusals

_EXAMPLE = {
    "model": "gpt-4o-mini",
    "messages": [
        {"role": "system", "content": "The tower opened in 1889."},
        {"role": "user", "content": "When did the tower open?"},
    ],
}


def router(service: Service, upstream: Upstream) -> APIRouter:
    routes = APIRouter(prefix="/v1", tags=["proxy"], responses=refusals(401, 502, 504))

    async def answer(request: Request, body: bytes, turn: Turn) -> Response:
        reply = await upstream.open(request, "chat/completions", body)
        # The reply decides, not the request's `stream`: no form of answer goes by unchecked.
        if reply.is_success and "text/event-stream" in reply.headers.get("content-type", ""):
            chunks = Relay(turn, upstream.without_key).stream(events(reply))
            return with_headers_of(reply, _Stream(chunks, reply))
        content = await upstream.read(reply)
        if reply.is_success:
            completion = read_object(content)
            if completion.get("choices") or not completion.get("error"):
                content = json.dumps(await ruled(turn, completion)).encode()
        return upstream.relayed(reply, content)

    async def fetch(request: Request, path: str) -> Response:
        reply = await upstream.open(request, path)
        return upstream.relayed(reply, await upstream.read(reply))

    @routes.post(
        "/chat/completions",
        summary="Chat through the upstream",
        responses={
            200: {"model": Completion, "content": {"text/event-stream": {}}},
            **refusals(413, 415, 422, 429),
        },
        openapi_extra=json_body(CHAT, _EXAMPLE),
    )
    async def chat(request: Request) -> Response:
        """Every choice is checked, and --on-doubt applies. The upstream's errors pass through."""
        body = await read_body(request)
        turn = Turn(service, await parsed(body, _chat))
        return await while_connected(request.receive, answer(request, body, turn))

    @routes.get("/models", summary="List the upstream's models")
    async def models(request: Request) -> Response:
        return await while_connected(request.receive, fetch(request, "models"))

    @routes.get("/models/{name:path}", summary="Describe one of them", responses=refusals(404, 422))
    async def model(request: Request, name: str) -> Response:
        if ".." in name or name in ("", "."):  # it would name another of the upstream's routes
            raise HTTPException(404, "There is no such model.")
        path = f"models/{quote(name, safe=':')}"
        return await while_connected(request.receive, fetch(request, path))

    return routes


def not_served(proxying: bool) -> APIRouter:
    """Says why, where a client that has changed only its URL would meet a bare 404."""
    routes = APIRouter(prefix="/v1", include_in_schema=False)
    why = "Troth passes on only chat completions and models; send this to the upstream itself."
    paths = ["/responses", "/completions", "/embeddings"]
    if not proxying:
        why = "This server is no proxy; start it with --upstream URL."
        paths += ["/chat/completions", "/models"]

    async def refuse() -> None:
        raise HTTPException(404, why)

    for path in paths:
        routes.add_api_route(path, refuse, methods=["GET" if path == "/models" else "POST"])
    return routes


def _chat(request: dict[str, Any]) -> dict[str, Any]:
    if isinstance(count := request.get("n"), int):
        limits.require_within(min(count, 10**9), limits.CHOICES, "choices")
    return request


class _Stream(StreamingResponse):
    """Hangs up on the upstream when the client does, also while nothing is being sent."""

    def __init__(self, chunks: AsyncGenerator[bytes, None], reply: httpx2.Response) -> None:
        super().__init__(chunks, reply.status_code, {"x-accel-buffering": "no"})  # for nginx
        self._chunks, self._reply = chunks, reply

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            with suppress(ClientDisconnect):
                await while_connected(receive, self.stream_response(send))
        finally:
            await self._chunks.aclose()
            await self._reply.aclose()
