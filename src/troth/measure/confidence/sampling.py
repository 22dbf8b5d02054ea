"""The prompt behind an answer, and the one set of samples that all signals share."""

import hashlib
import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from troth.errors import ModelError
from troth.measure.confidence.records import parse
from troth.measure.confidence.stated import following, split_stated
from troth.models.base import Reply, Token
from troth.models.prompts import FENCE_RULE, fence
from troth.models.replies import finished
from troth.protocols import Message, Row, Run
from troth.report import Source, Step

SOURCES_PROMPT = "Answer from these sources. " + FENCE_RULE + "\n\n{sources}"

_PROBE_CHARS = 40
_PROBES = 200


@dataclass(frozen=True)
class Drawn:
    """A usable sample. `confidence` is what was stated for it, and `tokens` what it cost."""

    text: str
    confidence: float | None = None
    tokens: tuple[Token, ...] | None = None


class Samples(Step):
    """The samples that were used, with how far each agrees with the answer, where that is known."""

    kind: str = "samples"
    texts: list[str]
    agreements: list[float] | None = None
    confidences: list[float | None] | None = None


def prompt_of(row: Row) -> tuple[Message, ...]:
    """The row's own `messages`, or else its history and question; with its sources, once."""
    turns = tuple(map(_sendable, row.messages))
    if not turns and row.question and row.question.strip():
        turns = (*map(_sendable, row.history), Message("user", row.question))
    given = [source for source in row.sources if source.role is None and source.text.strip()]
    if not turns or not given or (row.messages and _shows(turns, given)):
        return turns
    fenced = "\n\n".join(fence(f"source {source.id}", source.text) for source in given)
    sources = SOURCES_PROMPT.format(sources=fenced)
    if turns[-1].role != "user":
        return following(turns, sources)
    return (*turns[:-1], Message("user", f"{sources}\n\n{turns[-1].content}"))


def recorded_replies(row: Row) -> list[tuple[Reply, float | None]]:
    return [(finished(Reply(one.text), None), one.confidence) for one in row.samples]


def usable(
    replies: Sequence[tuple[Reply, float | None]], structured: bool, run: Run
) -> list[Drawn]:
    """The replies that can be compared. It says how many were lost, and raises if all were."""
    kept, lost = [], Counter[str]()
    for reply, confidence in replies:
        if reply.problem is not None:
            lost[reply.problem.replace("_", " ")] += 1
        elif structured and parse(reply.text) is None:
            lost["not JSON"] += 1
        else:
            stated = split_stated(reply.text)[1] if confidence is None else confidence
            kept.append(Drawn(reply.text, stated, reply.tokens))
    why = ", ".join(f"{count} {problem}" for problem, count in lost.items())
    if not kept:
        hint = "; give the answer's schema or messages" if "not JSON" in lost else ""
        raise ModelError(f"no sample could be used ({why}){hint}")
    if lost:
        run.warn(f"Scored on {len(kept)} of {len(replies)} samples ({why}).")
    return kept


def fingerprint(*prompts: str) -> str:
    return hashlib.sha256(json.dumps([SOURCES_PROMPT, *prompts]).encode()).hexdigest()[:12]


def _sendable(turn: Message) -> Message:
    """Servers refuse a tool's turn without the call behind it, which a row does not keep."""
    if turn.role != "tool":
        return turn
    return replace(turn, role="user", content=fence("tool result", turn.content))


def _shows(turns: Sequence[Message], sources: Sequence[Source]) -> bool:
    """Whether the prompt already holds some of the sources, whole or as passages."""
    prompt = "\n".join(turn.content for turn in turns)
    if any(source.text.strip()[:_PROBE_CHARS] in prompt for source in sources[:_PROBES]):
        return True
    lines = [line[-_PROBE_CHARS:] for line in prompt.splitlines() if len(line) >= _PROBE_CHARS]
    return any(line in source.text for line in lines[:_PROBES] for source in sources)
