"""A model behind any OpenAI-compatible server."""

import json
import sys
import time
from asyncio import sleep
from collections.abc import Mapping
from typing import Any

from troth.errors import InputError, SetupError
from troth.models.base import Reply, Request
from troth.models.metered import MeteredModel
from troth.models.openai.completions import replies_in, usage_in
from troth.models.openai.connection import connect_to, connect_to_azure, connect_with
from troth.models.openai.dialect import Dialect
from troth.models.openai.failures import Failure, failure_in
from troth.models.replies import finished
from troth.models.slots import Slots
from troth.protocols import Run

_LONGEST_WAIT = 120.0  # seconds; a server that asks for more has closed for now
_REFUSAL_STANDS = 2.0  # seconds: long enough for a batch to stop, too short to mend the cause
_SMALLEST_WINDOW = 2048  # tokens


class OpenAIModel(MeteredModel):
    """The model `name` on an OpenAI-compatible server, or `azure:DEPLOYMENT`.

    The address and key default to the OpenAI client's variables. Or pass your own `client`: sync or
    async, Azure's too. `extra_body` joins every request, as in `{"reasoning_effort": "none"}`.

    A parameter that the server rejects is dropped for the life of this object, so keep the object.
    """

    def __init__(
        self,
        name: str,
        *,
        client: Any = None,
        base_url: str | None = None,
        api_key: str | None = None,
        extra_body: Mapping[str, Any] | None = None,
        concurrency: int | None = None,
        timeout: float | None = None,
    ) -> None:
        if not isinstance(name, str) or not name.removeprefix("azure:").strip():
            raise InputError("Give the model's name, as its server knows it.")
        super().__init__(name, concurrency, timeout)
        if client is None:
            connect = connect_to_azure if name.startswith("azure:") else connect_to
            self._connection = connect(base_url, api_key, self.timeout)
        elif base_url is None and api_key is None:
            self._connection = connect_with(client, self.timeout)
        else:
            raise InputError("Give either a client, or base_url and api_key.")
        self._extra = dict(extra_body or {})
        # Ollama ignores the newer name without a word; servers that dislike the older one say so.
        is_openai = self._connection.address.startswith("https://api.openai.com/")
        self._dialect = Dialect("max_completion_tokens" if is_openai else "max_tokens")
        self._has_worked = False
        self._gate = Slots(1)
        self._refusal, self._refused_until = "", 0.0

    @property
    def identity(self) -> str:
        return json.dumps([self._connection.address, self.name, self._extra], sort_keys=True)

    def _takes_n(self, request: Request) -> bool:
        # vLLM fails on several greedy replies, which says nothing about several sampled ones.
        return "n" not in self._dialect.dropped and request.temperature != 0

    async def _call(self, request: Request, run: Run) -> list[Reply]:
        if self._has_worked:
            return await self._replies(request, run)
        # The first call goes alone, so that a wrong key or address is tried once.
        async with self._gate:
            if time.monotonic() < self._refused_until:
                raise SetupError(self._refusal)
            try:
                return await self._replies(request, run)
            except SetupError as error:
                self._refusal, self._refused_until = str(error), time.monotonic() + _REFUSAL_STANDS
                raise
            finally:
                if time.monotonic() >= self._refused_until:
                    self._gate.add(sys.maxsize)

    async def _replies(self, request: Request, run: Run) -> list[Reply]:
        dialect = self._dialect
        while True:
            sent, completion = await self._exchange(request, run)
            if completion is None:
                return [Reply("", "filtered")] * request.n
            replies = replies_in(completion)
            read, written = usage_in(completion)
            run.usage.prompt_tokens += read
            run.usage.completion_tokens += written
            if not self._could_do_better(request, replies) or dialect.body(request) == sent:
                break
            run.spend_call()
        if len(replies) == 1 < sent.get("n", 1) and replies[0].text:
            dialect.dropped.add("n")
        if request.temperature is not None and "temperature" not in sent:
            run.warn(f"{self.name} takes no temperature, so it used its own")
        words = sum(len(turn["content"].split()) for turn in sent["messages"])
        if _prompt_was_cut(read, sent):
            run.hold(
                f"{self.name} read {read:,} tokens of a prompt of {words:,} words, so its server "
                "probably cut the prompt; raise the server's context length"
            )
        return replies

    def _could_do_better(self, request: Request, replies: list[Reply]) -> bool:
        """Learns what shows only in the replies, because the server raised no error."""
        read = [finished(reply, request.schema) for reply in replies]
        if request.max_tokens and all(r.problem == "cut_off" for r in read):
            thought = any(r.reasoning for r in read) or not any(r.text for r in replies)
            self._dialect.thinks |= thought
            return thought
        if all(r.problem == "off_schema" for r in read):
            self._dialect.ignores_schemas = True
            return True
        return False

    async def _exchange(
        self, request: Request, run: Run
    ) -> tuple[dict[str, Any], dict[str, Any] | None]:
        """The body that was sent last, and its completion: None if a filter blocked the prompt."""
        attempt, model = 0, self.name.removeprefix("azure:")
        while True:
            sent = self._dialect.body(request)
            async with self._time_limit(run):
                response = await self._connection.post({"model": model, **sent, **self._extra})
            failure = failure_in(response)
            if failure is None or failure.filtered:
                self._has_worked = True
                return sent, None if failure else response.body
            if failure.status in (400, 422) and not failure.overflow:
                self._dialect.adapt(sent, failure)
                if self._dialect.body(request) != sent:
                    continue
            await self._pause_or_raise(failure, attempt, run)
            attempt += 1

    async def _pause_or_raise(self, failure: Failure, attempt: int, run: Run) -> None:
        # Waiting out a rate limit nearly always works, so it gets more tries than a fault does.
        retries = self._connection.retries * (3 if failure.status == 429 else 1)
        wait = failure.wait(attempt)
        left = _LONGEST_WAIT if run.deadline is None else run.deadline - time.monotonic()
        if not failure.retryable or attempt >= retries or wait > min(left, _LONGEST_WAIT):
            raise failure.error(self.name, self._connection.address, has_worked=self._has_worked)
        await sleep(wait)


def _prompt_was_cut(read: int, sent: dict[str, Any]) -> bool:
    """Ollama cuts a prompt that is too long, and shows it only in the count of tokens read."""
    texts = [turn["content"] for turn in sent["messages"]]
    words = sum(len(text.split()) for text in texts)
    estimate = max(words, sum(map(len, texts)) / 4)
    if read <= 0 or estimate < _SMALLEST_WINDOW:
        return False
    fills_a_window = read >= _SMALLEST_WINDOW - 8 and 2 ** (read - 1).bit_length() - read <= 8
    return read < 0.9 * words or (fills_a_window and estimate > 1.15 * read)
