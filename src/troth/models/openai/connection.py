"""Sends one request through the `openai` client, from any event loop."""

import asyncio
import functools
import json
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import parse_qsl, urlsplit

import openai

from troth.blocking import background_loop
from troth.errors import InputError, SetupError
from troth.models.redaction import public_address, redacted, secrets_in
from troth.models.slots import in_thread

AZURE_VERSION = "2024-10-21"
_CONNECT_SECONDS = 10.0
_REAL_KEY_CHARS = 16  # shorter ones, such as "ollama", are words that a reply may contain


@dataclass(frozen=True)
class Response:
    """`status` is None when no HTTP reply came; `body` is then the reason."""

    status: int | None
    body: Any
    headers: Mapping[str, str] = field(default_factory=dict)
    secrets: tuple[str, ...] = field(default=(), repr=False)
    connected: bool = True


class Connection:
    """Pooled connections belong to the loop that opened them, so they all live on Troth's own."""

    def __init__(self, client: Any, timeout: float, *, own_pool: bool) -> None:
        if not hasattr(getattr(client, "chat", None), "completions"):
            raise InputError(f"client must be an OpenAI client; got {type(client).__name__}.")
        self.address = public_address(str(client.base_url))
        self.retries: int = client.max_retries
        self._is_async = isinstance(client, openai.AsyncOpenAI)
        self._own_pool = self._is_async and own_pool
        # Troth retries by itself and keeps the time; the client's limit only ends stray threads.
        limit = openai.Timeout(timeout + _CONNECT_SECONDS, connect=_CONNECT_SECONDS)
        self._client = client.with_options(max_retries=0, timeout=limit)
        self._pooled: dict[int, Any] = {}

    async def post(self, body: dict[str, Any]) -> Response:
        rest = {key: value for key, value in body.items() if key not in ("model", "messages")}
        client = self._client_here()
        create = functools.partial(
            client.chat.completions.with_raw_response.create,
            model=body["model"],
            messages=body["messages"],
            extra_body=rest,
        )
        try:
            if self._own_pool:
                raw = await asyncio.wrap_future(
                    asyncio.run_coroutine_threadsafe(create(), background_loop())
                )
            else:
                raw = await (create() if self._is_async else in_thread(create))
        except openai.APIStatusError as error:
            return _response(error.response, _secrets(client))
        except openai.APIConnectionError as error:
            return _no_response(error, _secrets(client))
        except openai.OpenAIError as error:
            raise SetupError(
                f"The OpenAI client failed: {redacted(str(error), _secrets(client))}"
            ) from None
        return _response(raw.http_response, _secrets(client))

    def _client_here(self) -> Any:
        if not self._own_pool:
            return self._client
        process = os.getpid()  # connections do not survive a fork
        if process not in self._pooled:
            self._pooled[process] = self._client.with_options(http_client=_pool(process))
        return self._pooled[process]


def connect_with(client: Any, timeout: float) -> Connection:
    """The user's client. If they gave it their own transport (a proxy, a certificate), it stays."""
    default_transport = type(getattr(client, "_client", None)).__name__ == "AsyncHttpxClientWrapper"
    return Connection(client, timeout, own_pool=default_transport)


def connect_to(base_url: str | None, api_key: str | None, timeout: float) -> Connection:
    address = base_url or os.environ.get("OPENAI_BASE_URL")
    key = _key(api_key, "OPENAI_API_KEY")
    if not address and not key:
        raise SetupError(
            "There is no key. Set OPENAI_API_KEY, name your own server with --base-url, "
            "or run a model in this process with --model hf:ORG/NAME."
        )
    address = _checked(address or "https://api.openai.com/v1")
    client = openai.AsyncOpenAI(
        base_url=address.partition("?")[0].rstrip("/").removesuffix("/chat/completions"),
        default_query=dict(parse_qsl(urlsplit(address).query)),
        api_key=key or "none",
        http_client=_pool(os.getpid()),
    )
    return Connection(client, timeout, own_pool=True)


def connect_to_azure(base_url: str | None, api_key: str | None, timeout: float) -> Connection:
    address = base_url or os.environ.get("AZURE_OPENAI_ENDPOINT")
    key = _key(api_key, "AZURE_OPENAI_API_KEY")
    if not address or not (key or os.environ.get("AZURE_OPENAI_AD_TOKEN")):
        raise SetupError(
            "Azure needs AZURE_OPENAI_ENDPOINT (or --base-url), and AZURE_OPENAI_API_KEY or "
            "AZURE_OPENAI_AD_TOKEN."
        )
    client = openai.AsyncAzureOpenAI(
        azure_endpoint=_checked(address),
        api_key=key or None,
        api_version=os.environ.get("OPENAI_API_VERSION") or AZURE_VERSION,
        http_client=_pool(os.getpid()),
    )
    return Connection(client, timeout, own_pool=True)


@functools.cache
def _pool(process: int) -> Any:
    # Following a redirect would send the user's text to an address that they did not name.
    return openai.DefaultAsyncHttpxClient(follow_redirects=False)


def _key(given: str | None, variable: str) -> str:
    key = (given or os.environ.get(variable, "")).strip()
    if not (key.isascii() and key.isprintable()):
        raise SetupError(f"The key has a character that no key has. Copy {variable} again.")
    return key


def _checked(address: str) -> str:
    address = address.strip()
    try:
        parts = urlsplit(address)
        usable = parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        usable = False
    if not usable:
        raise SetupError("The server's address must look like http://localhost:8080/v1.")
    return address


def _response(http: Any, secrets: tuple[str, ...]) -> Response:
    text = http.text
    for secret in secrets:
        if len(secret) >= _REAL_KEY_CHARS:
            text = text.replace(secret, "*" * len(secret))
    try:
        body = json.loads(text)
    except (ValueError, RecursionError):
        body = text
    return Response(http.status_code, body, http.headers, secrets)


def _no_response(error: openai.APIConnectionError, secrets: tuple[str, ...]) -> Response:
    kind = type(error.__cause__).__name__
    return Response(
        None,
        str(error.__cause__ or "") or ("timed out" if "Timeout" in kind else error.message),
        secrets=secrets,
        connected=kind
        not in ("ConnectError", "ConnectTimeout", "ProxyError", "LocalProtocolError"),
    )


def _secrets(client: Any) -> tuple[str, ...]:
    """Read after each call, because a client may fetch a fresh token for it."""
    held = [*vars(client).items(), *client.default_headers.items(), *client.default_query.items()]
    return tuple(secrets_in([*held, ("password", client.base_url.password)]))
