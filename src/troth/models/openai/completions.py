"""Reads a chat completion, trusting no field to be present."""

import math
from bisect import bisect_left, bisect_right
from itertools import accumulate
from typing import Any

from troth.errors import ModelError
from troth.models.base import Reply, Token

_NO_VALUE = -9999.0
_PROBLEMS: dict[Any, Any] = {
    "length": "cut_off",
    "model_length": "cut_off",
    "error": "cut_off",
    "content_filter": "filtered",
    "refusal": "refused",
}


def replies_in(completion: dict[str, Any]) -> list[Reply]:
    try:
        return [_reply(choice) for choice in completion["choices"] or ()] or [Reply("")]
    except (AttributeError, TypeError):
        raise ModelError("the server's reply was not a chat completion") from None


def usage_in(completion: dict[str, Any]) -> tuple[int, int]:
    """Prompt and completion tokens, or 0 where the server does not count them."""
    usage = completion.get("usage")
    counts = usage if isinstance(usage, dict) else {}
    read, written = counts.get("prompt_tokens"), counts.get("completion_tokens")
    return read if isinstance(read, int) else 0, written if isinstance(written, int) else 0


def _reply(choice: dict[str, Any]) -> Reply:
    message = choice.get("message") or {}
    text = message.get("content") or ""
    if isinstance(text, list):
        text = "".join(part.get("text") or "" for part in text if part.get("type") == "text")
    text = text.encode(errors="replace").decode()  # half a surrogate pair cannot be stored
    if message.get("refusal"):
        return Reply(str(message["refusal"]), "refused")
    reasoning = message.get("reasoning") or message.get("reasoning_content")
    return Reply(
        text,
        _PROBLEMS.get(choice.get("finish_reason")),
        _tokens(text, choice.get("logprobs")),
        reasoning if isinstance(reasoning, str) else None,
    )


def _tokens(text: str, logprobs: Any) -> tuple[Token, ...] | None:
    """Tokens placed in `text` by their bytes; None unless they spell it and all have a value.

    Tokens that share a character each cover it. Those outside the text (reasoning, an end mark)
    are left out.
    """
    try:
        entries = logprobs["content"]
        pieces = [bytes(e["bytes"]) if e.get("bytes") else e["token"].encode() for e in entries]
        position = -b"".join(pieces).rindex(text.encode())
        starts = list(accumulate((len(c.encode()) for c in text), initial=0))
        tokens = []
        for entry, piece in zip(entries, pieces, strict=True):
            first, position = position, position + len(piece)
            if position <= 0 or first >= starts[-1]:
                continue
            if not _has_value(entry):
                return None
            others = [o for o in entry.get("top_logprobs") or () if _has_value(o)]
            tokens.append(
                Token(
                    bisect_right(starts, max(first, 0)) - 1,
                    bisect_left(starts, min(position, starts[-1])),
                    min(float(entry["logprob"]), 0.0),
                    tuple((str(o["token"]), min(float(o["logprob"]), 0.0)) for o in others),
                )
            )
    except (AttributeError, KeyError, TypeError, ValueError):
        return None
    return tuple(tokens) or None


def _has_value(entry: dict[str, Any]) -> bool:
    value = entry.get("logprob")
    return isinstance(value, int | float) and math.isfinite(value) and value > _NO_VALUE
