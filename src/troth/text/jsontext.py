"""Reads JSON into its leaves, with their offsets, which a JSON library does not keep.

A Python dictionary that was printed (single quotes, True, None) reads the same way.
"""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from troth.limits import JSON_DEPTH, PATH_CHARS, require_within
from troth.text.pointers import pointer

_TOKEN = re.compile(
    r"""\s*+(?:(?P<mark>[][{}:,])
        |(?P<string>"(?:[^"\\]++|\\.)*+"|'(?:[^'\\\n]++|\\.)*+')
        |(?P<number>-?\d{1,300}(?:\.\d+)?(?:[eE][-+]?\d+)?)
        |(?P<word>true|false|null|True|False|None|NaN|nan))""",
    re.VERBOSE | re.DOTALL,
)
_ESCAPE = re.compile(r"\\ud[89ab]\w\w\\ud[c-f]\w\w|\\u[0-9a-f]{4}|\\.", re.IGNORECASE | re.DOTALL)
_FENCE = re.compile(r"\s*(?:```\w*\s*)?")
_OPENING = re.compile(r"""(?:\[\s*)?\{\s*["']""")
_WORDS = {"true": True, "false": False}
_CLOSERS = {"{": "}", "[": "]"}


@dataclass(frozen=True)
class Field:
    """A scalar, or an empty list or object. `start` and `end` hold the value as written."""

    steps: tuple[str | int, ...]
    start: int
    end: int
    value: Any
    key_start: int  # where its name begins, or `start` for an item of a list

    @property
    def path(self) -> str:
        """Its JSON Pointer."""
        return pointer(self.steps)


class _NotJson(Exception):
    def __init__(self, place: int) -> None:
        self.place = place


def json_fields(text: str) -> list[Field] | None:
    """The leaves of an object or list, fenced or not. None if `text` is anything else."""
    fields = _whole(text)
    require_short_paths(fields or ())
    return fields


def require_short_paths(fields: Iterable[Field]) -> None:
    """Every field's path repeats the keys above it, so one long key can cost gigabytes."""
    size = sum(len(step) for field in fields for step in field.steps if isinstance(step, str))
    require_within(size, PATH_CHARS, "characters in the paths of the JSON's fields")


def _whole(text: str) -> list[Field] | None:
    fence = _FENCE.match(text)
    assert fence is not None
    if text[fence.end() : fence.end() + 1] not in ("{", "["):
        return None
    fields: list[Field] = []
    try:
        end = _value(text, _token(text, fence.end()), (), None, fields)
    except _NotJson:
        return None
    return fields if text[end:].strip() in ("", "```") else None


def embedded_json(text: str) -> Iterator[tuple[int, int, list[Field]]]:
    """Each JSON object, or list of objects, within `text`: its start, end and leaves."""
    if (whole := _whole(text)) is not None:
        yield 0, len(text), whole
        return
    place = 0
    while opening := _OPENING.search(text, place):
        fields: list[Field] = []
        try:
            place = _value(text, _token(text, opening.start()), (), None, fields)
        except _NotJson as failure:
            place = max(failure.place, opening.end())
        else:
            yield opening.start(), place, fields


def string_offsets(text: str, field: Field) -> list[int] | range:
    """Where each character of a string's value, and its end, stands in `text`."""
    start, end = field.start + 1, field.end - 1
    if end - start == len(field.value):
        return range(start, end + 1)
    offsets: list[int] = []
    for escape in _ESCAPE.finditer(text, start, end):
        offsets += range(start, escape.start() + 1)
        start = escape.end()
    return [*offsets, *range(start, end + 1)]


def _token(text: str, place: int) -> re.Match[str]:
    if token := _TOKEN.match(text, place):
        return token
    raise _NotJson(place)


def _value(
    text: str,
    token: re.Match[str],
    steps: tuple[str | int, ...],
    key_start: int | None,
    fields: list[Field],
) -> int:
    """Read the value that begins with `token` into `fields`, and return where it ends."""
    start = token.start(token.lastgroup or 0)
    key_start = start if key_start is None else key_start
    if not token["mark"]:
        fields.append(Field(steps, start, token.end(), _scalar(token), key_start))
        return token.end()
    if (closer := _CLOSERS.get(token["mark"])) is None:
        raise _NotJson(start)
    require_within(len(steps) + 1, JSON_DEPTH, "levels of JSON nesting")
    count = 0
    token = _token(text, token.end())
    while token["mark"] != closer:
        if closer == "]":
            place = _value(text, token, (*steps, count), None, fields)
        elif not token["mark"] and (colon := _token(text, token.end()))["mark"] == ":":
            inner, named_at = (*steps, str(_scalar(token))), token.start(token.lastgroup or 0)
            place = _value(text, _token(text, colon.end()), inner, named_at, fields)
        else:
            raise _NotJson(token.start())
        count += 1
        token = _token(text, place)
        if token["mark"] == ",":
            token = _token(text, token.end())
        elif token["mark"] != closer:
            raise _NotJson(place)
    if not count:
        fields.append(Field(steps, start, token.end(), [] if closer == "]" else {}, key_start))
    return token.end()


def _scalar(token: re.Match[str]) -> Any:
    if token["string"]:
        return _ESCAPE.sub(_unescaped, token["string"][1:-1])
    if number := token["number"]:
        return int(number) if number.lstrip("-").isdigit() else float(number)
    return _WORDS.get(token["word"].lower())


def _unescaped(escape: re.Match[str]) -> str:
    try:
        return json.loads(f'"{escape[0]}"').encode(errors="replace").decode()
    except ValueError:
        return escape[0][1]
