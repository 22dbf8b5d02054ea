"""A whole completion: every choice is ruled on, and the rest stays as the upstream wrote it."""

import asyncio
import json
from collections.abc import Mapping
from typing import Any

from fastapi import HTTPException

from troth import limits
from troth.io.chat import reply_text
from troth.io.values import as_text, whole_characters
from troth.server.proxy.policy import Ruling, Said, Turn, most_doubtful

CALLS = ("tool_calls", "function_call")
_ECHOES = ("__verbose",)  # llama.cpp repeats the text there


def read_object(data: str | bytes) -> dict[str, Any]:
    try:
        value = json.loads(data)
    except (ValueError, RecursionError):
        value = None
    if not isinstance(value, dict):
        raise unreadable()
    return value


def unreadable() -> HTTPException:
    return HTTPException(502, "The upstream's reply is not a chat completion; check --upstream.")


def choices_in(reply: Mapping[str, Any], part: str) -> list[dict[str, Any]]:
    """`part` is where a choice keeps its words: "message", or "delta" in a stream."""
    choices = reply.get("choices") or []
    if not isinstance(choices, list) or len(choices) > limits.CHOICES:
        raise unreadable()
    for choice in choices:
        usual = isinstance(choice, dict) and isinstance(choice.get(part) or {}, dict)
        if not usual or _speaks_elsewhere(choice, part):
            raise unreadable()
    return choices


def _speaks_elsewhere(choice: Mapping[str, Any], part: str) -> bool:
    """Such a choice would be taken for an empty one, and its words would pass unchecked."""
    if choice.get(part) is None:
        return any(choice.get(name) for name in ("text", "message", "delta"))
    return bool(choice.get("text") and not choice[part])


def words_in(message: Mapping[str, Any]) -> str:
    """The text of a message or a delta. A spoken answer is checked by its transcript."""
    match message:
        case {"content": str(text), "audio": {"transcript": str(spoken)}} if text:
            return text if spoken in text else f"{text}\n{spoken}"
        case {"content": str(text)} if text:
            return text
        case {"audio": {"transcript": str(text)}}:
            return text
    return reply_text({"role": "assistant", "content": message.get("content")})


def calls_in(message: Mapping[str, Any]) -> dict[str, Any]:
    return {name: message[name] for name in CALLS if message.get(name)}


def calls_of(*deltas: Mapping[str, Any]) -> list[dict[str, str]]:
    """The name and arguments of each call in a message, or in the deltas of a stream."""
    calls: dict[str, dict[str, str]] = {}
    for delta in deltas:
        for found in calls_in(delta).values():
            for place, call in enumerate(found if isinstance(found, list) else [found]):
                call = call if isinstance(call, dict) else {}
                whole = calls.setdefault(str(call.get("index", place)), {})
                parts = call.get("function") or call.get("custom") or call
                for name, part in parts.items() if isinstance(parts, dict) else ():
                    whole[name] = whole.get(name, "") + as_text(part)
    return list(calls.values())


def without_echoes(reply: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in reply.items() if name not in _ECHOES}


async def ruled(turn: Turn, completion: dict[str, Any]) -> dict[str, Any]:
    choices = choices_in(completion, "message")
    if not choices:
        raise unreadable()
    messages = [choice.get("message") or {} for choice in choices]
    said = [Said(whole_characters(words_in(one)), calls_of(one)) for one in messages]
    rulings = await asyncio.gather(*map(turn.rule, said))
    if not all(ruling.intact for ruling in rulings):
        completion = without_echoes(completion)
    passed_on = list(map(_choice, choices, said, rulings))
    return {**completion, "choices": passed_on, "troth": most_doubtful(rulings).to_json()}


def _choice(choice: dict[str, Any], said: Said, ruling: Ruling) -> dict[str, Any]:
    if not ruling.intact:
        # Made anew: log-probabilities, reasoning and fields unknown here can all hold the old text.
        calls = calls_in(choice["message"]) if ruling.keeps_calls else {}
        choice = {
            "index": choice.get("index", 0),
            "message": {"role": "assistant", "content": ruling.content, "refusal": None, **calls},
            "logprobs": None,
            "finish_reason": ruling.finish_reason(said, choice.get("finish_reason")),
        }
    return {**choice, "troth": ruling.to_json()}
