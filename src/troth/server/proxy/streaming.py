"""A streamed completion. Whatever the policy, each choice's end waits for its ruling."""

import asyncio
import json
import time
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from fastapi import HTTPException
from httpx2 import ServerSentEvent

from troth import limits
from troth.io.values import whole_characters
from troth.server.problems import problem_body
from troth.server.proxy.completions import (
    calls_in,
    calls_of,
    choices_in,
    read_object,
    unreadable,
    without_echoes,
    words_in,
)
from troth.server.proxy.policy import Ruling, Said, Turn, most_doubtful
from troth.server.proxy.sentences import Sentences
from troth.server.proxy.upstream import DONE

Chunk = dict[str, Any]

_NAMING = ("id", "object", "created", "model", "system_fingerprint")
_QUIET_SECONDS = 5  # a load balancer hangs up on a reply that stays silent


@dataclass
class _Heard:
    """One choice so far. Each chunk here has that choice alone."""

    index: int
    sentences: Sentences | None
    words: list[str] = field(default_factory=list)
    calls: list[dict[str, Any]] = field(default_factory=list)
    waiting: list[Chunk] = field(default_factory=list)
    ending: Chunk | None = None

    @cached_property
    def said(self) -> Said:
        return Said(whole_characters("".join(self.words)), calls_of(*self.calls))

    @property
    def released(self) -> str:
        return self.sentences.released if self.sentences else ""


class Relay:
    def __init__(self, turn: Turn, without_key: Callable[[bytes], bytes]) -> None:
        self._turn, self._without_key = turn, without_key
        self._choices: dict[int, _Heard] = {}
        self._naming: Chunk = {}
        self._opening: list[Chunk] = []  # such as Azure's verdict on the prompt
        self._closing: list[Chunk] = []  # usage, which clients expect last

    async def stream(self, events: AsyncIterator[ServerSentEvent]) -> AsyncGenerator[bytes, None]:
        """If the upstream fails midway, the client gets its error and nothing that waited."""
        try:
            done, spoke = False, time.monotonic()
            async for event in events:
                done = event.data.strip() == DONE
                if done or not event.data:
                    continue
                chunk = read_object(event.data)
                if chunk.get("error") or event.event == "error":
                    failure = chunk if chunk.get("error") else {"error": chunk}
                    yield self._without_key(_event(failure))
                    return
                if ready := await self._hear(chunk):
                    yield b"".join(map(_event, ready))
                elif time.monotonic() - spoke > _QUIET_SECONDS:
                    spoke = time.monotonic()
                    yield b": waiting for the whole answer\n\n"
            if not self._choices or not (done or all(c.ending for c in self._choices.values())):
                raise HTTPException(502, "The upstream's stream broke off before the answer ended.")
            yield b"".join(map(_event, await self._finish())) + f"data: {DONE}\n\n".encode()
        except HTTPException as error:
            yield _event(problem_body(error.status_code, error.detail))

    async def _hear(self, chunk: Chunk) -> list[Chunk]:
        """The chunks that may be sent now."""
        choices = choices_in(chunk, "delta")
        if not choices:
            # These wait for a choice, since a stream with none may hold its words anywhere.
            opens = not self._choices and not chunk.get("usage")
            (self._opening if opens else self._closing).append(chunk)
            return []
        self._naming = self._naming or {name: chunk[name] for name in _NAMING if name in chunk}
        ready, self._opening = self._opening, []
        for choice in choices:
            heard, delta = self._choice(choice.get("index", 0)), choice.get("delta") or {}
            heard.words.append(words_in(delta))
            if calls := calls_in(delta):
                heard.calls.append(calls)
            alone = {**chunk, "choices": [choice]}
            if choice.get("finish_reason"):
                heard.ending = alone
                if not any(delta.values()):
                    continue
                heard.ending = _with(alone, delta={}, logprobs=None)
                alone = _with({**self._naming, "choices": [choice]}, finish_reason=None)
            (heard.waiting if self._turn.withholds else ready).append(alone)
            if heard.sentences and not heard.calls and isinstance(delta.get("content"), str):
                first = not heard.released
                if text := await heard.sentences.add(whole_characters(delta["content"])):
                    ready.append(self._saying(heard, text, first))
        return ready

    def _choice(self, index: Any) -> _Heard:
        if not isinstance(index, int) or not 0 <= index < limits.CHOICES:
            raise unreadable()
        if index not in self._choices:
            early = Sentences(self._turn.allows) if self._turn.settings.by_sentence else None
            self._choices[index] = _Heard(index, early)
        return self._choices[index]

    async def _finish(self) -> list[Chunk]:
        choices = [self._choices[index] for index in sorted(self._choices)]
        rulings = await asyncio.gather(
            *(self._turn.rule(one.said, one.released if one.sentences else None) for one in choices)
        )
        rest: list[Chunk] = []
        last: list[Chunk] = []
        for heard, ruling in zip(choices, rulings, strict=True):
            rest += _replayed(heard) if ruling.intact else self._replacing(heard, ruling)
            last.append(_with(self._ending(heard, ruling), troth=ruling.to_json()))
        last += self._closing
        if not all(ruling.intact for ruling in rulings):
            last = list(map(without_echoes, last))
        summary = most_doubtful(rulings).to_json()
        return [*rest, *({**chunk, "troth": summary} for chunk in last)]

    def _ending(self, heard: _Heard, ruling: Ruling) -> Chunk:
        if ruling.intact and heard.ending:
            return heard.ending
        ending = heard.ending or self._naming
        given = ending["choices"][0]["finish_reason"] if heard.ending else None
        reason = ruling.finish_reason(heard.said, given)
        return {**ending, "choices": [{"index": heard.index, "delta": {}, "finish_reason": reason}]}

    def _replacing(self, heard: _Heard, ruling: Ruling) -> Iterator[Chunk]:
        text, released = ruling.content or "", heard.released
        if released and text:
            continues = not ruling.withheld and text.startswith(released)
            text = text.removeprefix(released) if continues else f"\n\n{text}"
        yield self._saying(heard, text, not released)
        for calls in heard.calls if ruling.keeps_calls else ():
            yield self._chunk(heard, calls)

    def _saying(self, heard: _Heard, text: str, first: bool) -> Chunk:
        return self._chunk(heard, {**({"role": "assistant"} if first else {}), "content": text})

    def _chunk(self, heard: _Heard, delta: dict[str, Any]) -> Chunk:
        choice = {"index": heard.index, "delta": delta, "finish_reason": None}
        return {**self._naming, "choices": [choice]}


def _replayed(heard: _Heard) -> Iterator[Chunk]:
    """The chunks that waited, without the role and the words that have gone out already."""
    sent = len(heard.released)
    for chunk in heard.waiting:
        if heard.released:
            delta = dict(chunk["choices"][0].get("delta") or {})
            delta.pop("role", None)
            if isinstance(text := delta.get("content"), str):
                delta["content"], sent = text[sent:], max(sent - len(text), 0)
            chunk = _with(chunk, delta=delta)
        yield chunk


def _with(chunk: Chunk, **fields: Any) -> Chunk:
    return {**chunk, "choices": [{**chunk["choices"][0], **fields}]}


def _event(chunk: Chunk) -> bytes:
    return f"data: {json.dumps(chunk, separators=(',', ':'))}\n\n".encode()
