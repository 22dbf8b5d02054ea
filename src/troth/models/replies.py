"""Turns what any model wrote into a `Reply`: reasoning taken out, problems named."""

import re
from dataclasses import replace
from typing import Any

from troth import limits
from troth.errors import LimitError
from troth.io.values import whole_characters
from troth.models.base import Reply, Token
from troth.models.prompts import find_json, past_a_limit, read_json
from troth.models.schemas import validate
from troth.text.jsontext import embedded_json, require_short_paths

_THINK_OPEN = re.compile(r"\s*<think(?:ing)?>")
_THINK_CLOSE = re.compile(r"</think(?:ing)?>")
# Only a whole reply that declines the task. "The sources do not say" is an answer.
_REFUSAL = re.compile(
    r"(?:(?:I['’]m |I am )?sorry|I apologi[sz]e)?[,.]?\s*(?:but )?"
    r"I(?: can['’]t| cannot| won['’]t|['’]m (?:unable|not able) to| am (?:unable|not able) to) "
    r"(?:help|assist|comply|fulfill?)(?: you)?(?: with)? (?:that|this|your)(?: request)?[.!]?",
    re.IGNORECASE,
)


def finished(raw: Reply, schema: dict[str, Any] | None) -> Reply:
    """`raw` without reasoning or surrounding space; under a schema, only its JSON.

    A reply that is past a limit raises `ModelError`: it is the model's failure, not bad input.
    """
    reasoning = raw.reasoning and whole_characters(raw.reasoning)
    reply = _without_reasoning(replace(raw, text=whole_characters(raw.text), reasoning=reasoning))
    _require_within_limits(reply.text)
    text = reply.text
    reply = _sliced(reply, len(text) - len(text.lstrip()), len(text.rstrip()))
    if reply.problem is not None:
        return reply
    if not reply.text:
        return replace(reply, problem="empty")
    if _REFUSAL.fullmatch(reply.text):
        return replace(reply, problem="refused")
    if schema is None:
        return reply
    span = find_json(reply.text)
    if span is None:
        return replace(reply, problem="off_schema")
    reply = _sliced(reply, *span)
    broken = validate(read_json(reply.text), schema)
    return replace(reply, problem="off_schema") if broken else reply


def _require_within_limits(text: str) -> None:
    try:
        limits.require_within(len(text), limits.ANSWER_CHARS, "characters")
        require_short_paths(field for _, _, fields in embedded_json(text) for field in fields)
    except LimitError as error:
        raise past_a_limit(error) from None


def _without_reasoning(reply: Reply) -> Reply:
    """Either tag may be missing: templates write the first, and a cut-off reply lacks the last."""
    opened = _THINK_OPEN.match(reply.text)
    closed = _THINK_CLOSE.search(reply.text)
    if not opened and (not closed or reply.text.lstrip().startswith(("{", "[", "```"))):
        return reply  # in JSON or code, a closing tag is content
    end = len(reply.text)
    thought = reply.text[opened.end() if opened else 0 : closed.start() if closed else end]
    answer = _sliced(reply, closed.end() if closed else end, end)
    return replace(answer, reasoning=reply.reasoning or thought.strip() or None)


def _sliced(reply: Reply, start: int, end: int) -> Reply:
    if (start, end) == (0, len(reply.text)):
        return reply
    tokens = tuple(
        Token(max(t.start, start) - start, min(t.end, end) - start, t.logprob, t.alternatives)
        for t in reply.tokens or ()
        if t.end > start and t.start < end
    )
    return replace(reply, text=reply.text[start:end], tokens=tokens or None)
