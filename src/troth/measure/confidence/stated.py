"""Confidence that a model states: asking for it, and reading it from a reply or a record."""

import re
from contextlib import suppress
from dataclasses import replace

from troth.models.base import Model, Request
from troth.models.prompts import FENCE_RULE, fence, fill
from troth.protocols import Message, Run

# The answer comes late, so that a server reads the rest once for all of a row's ratings.
VERBAL_PROMPT = (
    "Do not do the above again. Give the probability P, from 0 to 1, that the answer below is "
    'right, as {{"confidence": P}}. ' + FENCE_RULE + "\n\n{answer}\n\nYour confidence?"
)

# Held to a whole percentage, a model that means 0.9 stops at "0"; left free, it writes 0.99999…
_LEVELS = [0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99, 1]
_SCHEMA = {
    "type": "object",
    "properties": {"confidence": {"type": "number", "enum": _LEVELS}},
    "required": ["confidence"],
    "additionalProperties": False,
}
_RATING_TOKENS = 32
_NUMBER = r"(\d{1,3}(?:[.,]\d{1,20})?|\.\d{1,20})(?![.,]?\d) ?(%|percent|(?:/|out of) ?100?\b)?"
_NAME = (
    r"confidence(?: level| score)?(?: \([^)\n]{1,12}\))?[\s*\"']{0,4}(?:[:=]|is|of)[\s*\"']{0,6}"
)
_BARE = re.compile(rf"{_NUMBER}\.?", re.IGNORECASE)
_NAMED = re.compile(_NAME + _NUMBER, re.IGNORECASE)
_PERCENT = re.compile(r"(?<![\d.,-])(\d{1,3}(?:\.\d{1,20})?) ?(%)")
_CLOSING = re.compile(
    rf"(?:\n|(?<=[.,;]) | (?=\())[(*]{{0,3}}{_NAME}{_NUMBER}[.)*]{{0,4}}$", re.IGNORECASE
)


def following(prompt: tuple[Message, ...], request: str) -> tuple[Message, ...]:
    """`request` after the original prompt, which a server then need not read again."""
    *earlier, last = prompt
    if last.role != "user":
        return (*prompt, Message("user", request))
    return (*earlier, replace(last, content=f"{last.content}\n\n{request}"))


async def ask_confidence(
    model: Model,
    template: str,
    prompt: tuple[Message, ...],
    answer: str,
    max_tokens: int | None,
    run: Run,
) -> float | None:
    """The confidence that `model` states for `answer`, or None if its reply holds none."""
    request = Request(
        following(prompt, fill(template, answer=fence("answer", answer))),
        temperature=0,
        max_tokens=max_tokens and max(max_tokens, _RATING_TOKENS),
        schema=_SCHEMA,
    )
    reply = (await model.generate(request, run))[0]
    return read_rating(reply.text) if reply.problem in (None, "off_schema") else None


def read_rating(reply: str) -> float | None:
    """From "0.85", "85", "Confidence: 85%", "8/10" or JSON."""
    text = reply.strip()
    percents = list(_PERCENT.finditer(text))
    found = (
        _BARE.fullmatch(text)
        or next(reversed(list(_NAMED.finditer(text))), None)
        or (percents[0] if len(percents) == 1 else None)
    )
    return _scaled(found) if found else None


def read_recorded(value: object) -> float | None:
    """A `confidence` column: a share from 0 to 1, or a percentage."""
    text = str(value).strip()
    with suppress(ValueError):
        text = f"{float(text):.12f}"  # spreadsheets write 9E-01
    found = _BARE.fullmatch(text)
    return _scaled(found) if found else None


def split_stated(answer: str) -> tuple[str, float | None]:
    """The answer without a closing "Confidence: 90%", and the confidence that it stated."""
    text = answer.rstrip()
    found = _CLOSING.search(text, max(0, len(text) - 100))
    stated = _scaled(found) if found else None
    return (text[: found.start()], stated) if found and stated is not None else (answer, None)


def _scaled(found: re.Match[str]) -> float | None:
    number, scale = float(found[1].replace(",", ".")), found[2]
    if scale:
        number /= 10 if scale.endswith("10") else 100
    elif number > 1:
        number /= 100
    return number if number <= 1 else None
