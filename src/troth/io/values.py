"""Turns what files and callers hand over into plain JSON values."""

import ast
import json
import math
import re
import warnings
from collections.abc import Mapping
from datetime import date, time
from types import EllipsisType
from typing import Any

from troth import limits
from troth.errors import LimitError

SURROGATE = re.compile("[\ud800-\udfff]")
_TOO_DEEP = "levels of nesting"
_STRING = r"""'[^'\\]*+(?:\\.[^'\\]*+)*+'|"[^"\\]*+(?:\\.[^"\\]*+)*+\""""
_ITEM_END = re.compile(rf"""({_STRING}|\}})(\s+(?=['"{{]))?|['"].*""", re.DOTALL)
_PRINTED = re.compile(r"""[\[({\s]++(?:['"]|\w++\()""")


def whole_characters(text: str) -> str:
    """Half of a surrogate pair cannot be stored, so it becomes U+FFFD. Offsets do not move."""
    return text if text.isascii() else SURROGATE.sub("\ufffd", text)


def plain(value: Any, depth: int = 0) -> Any:
    """`value` as JSON can hold it: NaN and infinity are None, and a date is ISO text."""
    limits.require_within(depth, limits.JSON_DEPTH, _TOO_DEEP)
    if isinstance(value, str):
        return whole_characters(value)
    if value is None:
        return None
    if isinstance(value, int):
        if value.bit_length() > 64:
            digits = int(math.log10(abs(value))) + 1
            limits.require_within(digits, limits.NUMBER_DIGITS, "digits in one number")
        return value
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, Mapping):
        return {whole_characters(str(key)): plain(item, depth + 1) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item, depth + 1) for item in value]
    if type(value).__name__ in ("NAType", "NaTType"):  # how pandas writes a gap
        return None
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    for method in ("model_dump", "tolist"):  # pydantic models; NumPy arrays and scalars
        if hasattr(value, method):
            return plain(getattr(value, method)(), depth + 1)
    return str(value)


def as_text(value: Any) -> str:
    """Text stays as it is, nothing is empty text, and any other value is written as JSON."""
    value = plain(value)
    if value is None:
        return ""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def is_blank(value: Any) -> bool:
    return value is None or (isinstance(value, str) and not value.strip())


def parse_cell(text: str) -> Any:
    """The list or object that a cell holds, as JSON or as pandas writes it; or else the text.

    Nothing is evaluated. `Document(page_content=...)` is read as the object of its arguments.
    """
    body = text.strip()
    if body[:1] + body[-1:] not in ("[]", "{}", "()"):
        return text
    for parse in (json.loads, _python_literal):
        try:
            value = parse(body)
        except LimitError:
            raise
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            continue
        return plain(value) if isinstance(value, list | dict) else text
    return text


def _python_literal(text: str) -> Any:
    if len(text) > limits.CELL_SYNTAX:  # the parser takes a few hundred bytes for each item
        if not _PRINTED.match(text):
            raise ValueError("it is prose")
        syntax = len(text) - sum(len(found[0]) - 1 for found in _ITEM_END.finditer(text))
        limits.require_within(syntax, limits.CELL_SYNTAX, "characters outside quotes in a cell")
    # NumPy prints no commas between items, and Python would join such strings into one.
    text = _ITEM_END.sub(lambda found: f"{found[1]}, " if found[2] else found[0], text)
    with warnings.catch_warnings(action="ignore"):
        return _literal(ast.parse(text, mode="eval").body)


def _literal(node: ast.expr | None) -> Any:
    match node:
        case ast.List(elts=items) | ast.Tuple(elts=items):
            return [_literal(item) for item in items]
        case ast.Dict(keys=keys, values=values):
            return {_literal(key): _literal(item) for key, item in zip(keys, values, strict=True)}
        case ast.Call(func=ast.Name(id=name), args=[], keywords=[_, *_] as fields):
            # LangChain's messages print their kind only as their class: HumanMessage(content=...).
            kind = {"type": name[:-7].lower()} if name.endswith("Message") else {}
            return kind | {str(field.arg): _literal(field.value) for field in fields}
        case ast.Call(func=ast.Name(id="array") | ast.Attribute(ast.Name("np")), args=[only]):
            return _literal(only)
        case ast.Name(id="nan"):
            return None
        case None | ast.Constant(value=EllipsisType()):
            raise ValueError("part of the value was left out")
    return ast.literal_eval(node)
