"""Reads chat logs, in the shapes that OpenAI, Anthropic, LangChain and ShareGPT write."""

from collections.abc import Iterator, Sequence
from typing import Any

from troth.errors import InputError
from troth.io.values import as_text, plain
from troth.protocols import Message
from troth.report import Source

SOURCE_ROLES = ("system", "tool", "user")

_ROLES = {
    "system": "system",
    "developer": "system",
    "user": "user",
    "human": "user",
    "assistant": "assistant",
    "ai": "assistant",
    "aimessagechunk": "assistant",
    "gpt": "assistant",
    "model": "assistant",
    "bot": "assistant",
    "agent": "assistant",
    "tool": "tool",
    "function": "tool",
    "function_call_output": "tool",
    "observation": "tool",
}
_NOT_TURNS = ("function_call", "reasoning")
_CONTENT = ("content", "value", "text", "parts", "output")


def as_messages(value: Any) -> tuple[Message, ...]:
    """Turns as `Message`s with the roles system, user, assistant and tool.

    Plain strings are taken to alternate, and to end with the assistant.
    """
    if value is None:
        return ()
    turns = [value] if isinstance(value, str) else value
    if not isinstance(turns, list | tuple):
        raise InputError("a chat is a list of turns, each with `role` and `content`")
    found: list[Message] = []
    for at, turn in enumerate(turns):
        if isinstance(turn, str):
            found.append(Message("assistant" if (len(turns) - at) % 2 else "user", as_text(turn)))
        else:
            found.extend(_turn(vars(turn) if isinstance(turn, Message) else turn))
    return tuple(found)


def turn_sources(turns: Sequence[Message]) -> list[Source]:
    """Every turn but the assistant's, named by its position in the chat."""
    return [
        Source(id=f"message-{at}", role=turn.role, text=turn.content)
        for at, turn in enumerate(turns)
        if turn.role in SOURCE_ROLES and turn.content.strip()
    ]


def reply_text(value: Any) -> str:
    """An answer as text. A whole chat message or completion gives its content."""
    if hasattr(value, "columns") and hasattr(value, "dtypes"):
        raise InputError(
            "An answer cannot be a data frame. For one answer a row, use check_frame or "
            "score_frame from troth.integrations.frames."
        )
    value = plain(value)
    match value:
        case {"choices": [{"message": {"content": content}}, *_]}:
            return _text(content)
        case {"content": content, "role": "assistant"}:
            return _text(content)
        case {"content": content, "type": "ai" | "AIMessageChunk"}:
            return _text(content)
    return as_text(value)


def _turn(turn: Any) -> Iterator[Message]:
    match turn := plain(turn):
        case [str(role), content] if role.lower() in _ROLES:
            yield Message(_ROLES[role.lower()], _text(content))
        case [str(asked), str(replied)]:
            yield from (Message("user", asked), Message("assistant", replied))
        case {"type": str(kind), "data": {"content": content}}:
            yield from _turn({"role": kind, "content": content})
        case dict():
            named = next((turn[k] for k in ("role", "from", "speaker", "type") if turn.get(k)), "")
            role = str(named).strip().lower()
            if role in _NOT_TURNS:
                return
            if role not in _ROLES:
                raise InputError("a turn's role is not system, user, assistant or tool")
            content = next((turn[key] for key in _CONTENT if turn.get(key) is not None), None)
            yield from _with_results(_ROLES[role], content)
        case _:
            raise InputError("a turn of the chat has no `role` and `content`")


def _with_results(role: str, content: Any) -> Iterator[Message]:
    """Anthropic sends tool results inside a user's turn; they are the tool's words."""
    parts = content if isinstance(content, list) else []
    results = [p for p in parts if isinstance(p, dict) and p.get("type") == "tool_result"]
    for result in results:
        yield Message("tool", _text(result.get("content")))
    if (text := _text(content)) or not results:
        yield Message(role, text)


_NOT_TEXT = ("image", "input_image", "audio", "input_audio", "file", "input_file", "tool_", "think")


def _text(content: Any) -> str:
    if not isinstance(content, list):
        return as_text(content)
    texts = []
    for part in content:
        match part:
            case str(text) | {"text": str(text), "type": "text" | "input_text" | "output_text"}:
                texts.append(text)
            case {"text": str(text)} if part.keys() == {"text"}:
                texts.append(text)
            case {"type": str(kind)} if kind.startswith((*_NOT_TEXT, "redacted_", "reasoning")):
                continue
            case _:
                texts.append(as_text(part))
    return "\n".join(texts)
