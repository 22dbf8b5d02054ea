"""Web search through ddgs or a SearXNG server. Passages are the results' snippets.

Troth fetches no result's page, so nothing in a result can send it to another address.
"""

import asyncio
import hashlib
import json
import re
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit, urlunsplit

from pydantic import BaseModel, ValidationError

from troth import limits
from troth.errors import InputError, SearchError, SetupError, import_extra
from troth.io.values import whole_characters
from troth.models.hub import cache_dir
from troth.protocols import Run, Source
from troth.sources.load import joined

# At the start of a word these choose another engine, a language or a time-out, or exclude the word.
_SYNTAX = re.compile(r"(?<!\S)[!:<\\-]+")
_RESULTS = 10  # one page; asking for the same number each time lets every search share the cache


class _Saved(BaseModel):
    format: int = 1
    time: float
    passages: list[Source]


class WebSearch:
    """A `Retriever` over ddgs, or over the SearXNG server at `searxng`.

    Requests start at least `pause` seconds apart. Results are kept on disk for `cache_seconds`;
    0 keeps none. A search that fails raises `SearchError` and is not kept.
    """

    def __init__(
        self,
        searxng: str | None = None,
        *,
        pause: float = 1.0,
        timeout: float = 15.0,
        cache_seconds: float = 86_400,
    ) -> None:
        self._client = import_extra("ddgs" if searxng is None else "httpx", "web")
        self._url = None if searxng is None else _endpoint(searxng)
        self._pause, self._timeout, self._cache_seconds = pause, timeout, cache_seconds
        self._lock = threading.Lock()
        self._next_start = 0.0

    def describe(self) -> dict[str, Any]:
        return {"name": "web", "engine": "searxng" if self._url else "ddgs"}

    async def search(self, query: str, limit: int, run: Run) -> Sequence[Source]:
        query = " ".join(_SYNTAX.sub("", whole_characters(query)).split())
        if not query:
            return []
        if len(query) > limits.WEB_QUERY_CHARS:
            raise SearchError(
                f"a web query of {len(query):,} characters is past the limit of "
                f"{limits.WEB_QUERY_CHARS:,}"
            )
        key = hashlib.sha256(json.dumps([self._url, query]).encode()).hexdigest()
        path = cache_dir() / "web" / f"{key}.json"
        found = self._recall(path)
        while found is None and (wait := self._take_turn()):
            if run.deadline is not None and time.monotonic() + wait > run.deadline:
                raise SearchError("the deadline passed while waiting for a turn to search the web")
            await asyncio.sleep(wait)
            found = self._recall(path)  # another task may have asked the same meanwhile
        if found is None:
            found = await (self._searxng(query) if self._url else self._ddgs(query))
            self._remember(path, found)
        return found[:limit]

    def _take_turn(self) -> float:
        """0 when a request may start now, else the seconds until one may."""
        with self._lock:
            now = time.monotonic()
            if now < self._next_start:
                return self._next_start - now
            self._next_start = now + self._pause
            return 0

    def _recall(self, path: Path) -> Sequence[Source] | None:
        with suppress(OSError, ValidationError):
            saved = _Saved.model_validate_json(path.read_bytes())
            if saved.format == 1 and 0 <= time.time() - saved.time < self._cache_seconds:
                return saved.passages
        return None

    def _remember(self, path: Path, passages: Sequence[Source]) -> None:
        if self._cache_seconds > 0:
            # A torn or unwritable entry only costs another search.
            with suppress(OSError):
                path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                saved = _Saved(time=time.time(), passages=list(passages))
                path.write_text(saved.model_dump_json(), encoding="utf-8")

    async def _ddgs(self, query: str) -> Sequence[Source]:
        from ddgs.exceptions import DDGSException

        client = self._client.DDGS(timeout=max(1, round(self._timeout)))
        try:
            results = await asyncio.to_thread(client.text, query, max_results=_RESULTS)
        except DDGSException as error:
            # It says "No results found." when throttled too, so that cannot count as no evidence.
            raise SearchError(
                f"the web search gave no results, or was refused (ddgs: {error})"
            ) from error
        return _passages(results, "href", "body")

    async def _searxng(self, query: str) -> Sequence[Source]:
        httpx = self._client
        try:
            async with asyncio.timeout(self._timeout), httpx.AsyncClient(timeout=None) as client:
                reply = await client.get(self._url, params={"q": query, "format": "json"})
        except TimeoutError:
            raise SearchError(f"SearXNG did not answer in {self._timeout:g} seconds") from None
        except httpx.HTTPError as error:
            raise SearchError(f"SearXNG could not be reached: {error!r}") from error
        if reply.status_code == 403:
            raise SetupError(
                "SearXNG refused (403). It gives JSON only when `json` is listed under "
                "`search.formats` in its settings.yml."
            )
        if reply.status_code == 429:
            raise SearchError(
                "SearXNG refused (429); its limiter allows four JSON requests an hour"
            )
        if reply.status_code != 200:
            raise SearchError(f"SearXNG answered with status {reply.status_code}")
        try:
            body = reply.json()
            found = _passages(body["results"], "url", "content")
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise SearchError("the reply was not SearXNG's JSON; check the address") from error
        if not found and body.get("unresponsive_engines"):
            raise SearchError(f"SearXNG's engines did not answer: {body['unresponsive_engines']}")
        return found


def _endpoint(address: str) -> str:
    with suppress(ValueError):
        parts = urlsplit(address.strip())
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            path = parts.path.rstrip("/").removesuffix("/search") + "/search"
            return urlunsplit((parts.scheme, parts.netloc, path, "", ""))
    raise InputError("The SearXNG address should look like http://localhost:8888.")


def _passages(results: list[dict[str, Any]], link: str, snippet: str) -> tuple[Source, ...]:
    fields = (
        {"id": one[link], "uri": one[link], "text": one[snippet], "title": one.get("title")}
        for one in results
        if one.get(link) and (one.get(snippet) or "").strip()
    )
    return joined((), map(Source.model_validate, fields))
