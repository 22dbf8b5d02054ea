"""Reads JSON Lines a line at a time, and JSON documents whole."""

import io
import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

from troth import limits
from troth.errors import InputError, LimitError
from troth.io.lines import first_filled
from troth.io.records import NOT_UTF8, Record, column_key
from troth.io.values import SURROGATE, plain

_WRAPPERS = {"data", "rows", "records", "items", "results", "examples", "testcases", "goldens"}
_NOT_SPACE = re.compile(r"\S")
_DECODER = json.JSONDecoder(strict=False)  # lets a tab stand inside a string
_TOO_DEEP = f"it is nested more than {limits.JSON_DEPTH} levels deep"
_TOO_LONG = f"it holds a number that is too long: over {limits.NUMBER_DIGITS:,} digits"


def json_records(lines: Iterator[str], *, named_lines: bool, size: int = 0) -> Iterator[Record]:
    """Tools put either form under either name, so the first two lines decide which this is.

    `size` is the file's, where that is known before it is read.
    """
    filled, lines = first_filled(lines, 2)
    if not filled:
        return iter(())
    if len(filled) == 1:
        whole = not named_lines or (filled[0].startswith("[") and _parses(filled[0]))
    elif named_lines:
        whole = filled[0] in ("[", "{", "[{")
    else:
        whole = not _parses(filled[0]) and not (filled[0][0] == "{" and _parses(filled[1]))
    if whole:
        limits.require_within(size, limits.TABLE_BYTES, "bytes of one JSON document")
    return (_document if whole else _lines)(lines)


def _parses(line: str) -> bool:
    try:
        return isinstance(_DECODER.decode(line), dict | list)
    except (ValueError, RecursionError):
        return False


def _lines(lines: Iterable[str]) -> Iterator[Record]:
    for number, line in enumerate(lines, 1):
        if not (text := line.lstrip("\ufeff").strip()):
            continue
        if not text.isascii() and SURROGATE.search(text):
            yield Record(number, problem=NOT_UTF8)
            continue
        try:
            value = _DECODER.decode(text.removesuffix(","))
        except (ValueError, RecursionError) as error:
            yield Record(number, problem=_why_not_json(error))
        else:
            yield _record(value, number, "line")


def _document(lines: Iterable[str]) -> Iterator[Record]:
    parts, size = io.StringIO(newline=""), 0
    for number, line in enumerate(lines, 1):
        size += len(line)
        limits.require_within(size, limits.TABLE_BYTES, "characters of one JSON document")
        if not line.isascii() and SURROGATE.search(line):
            raise InputError(f"line {number}: {NOT_UTF8}")
        parts.write(line)
    text, values, end = parts.getvalue(), [], 0
    parts.close()
    while start := _NOT_SPACE.search(text, end):  # jq prints one object after another
        try:
            value, end = _DECODER.raw_decode(text, start.start())
        except (ValueError, RecursionError) as error:
            where = f"line {error.lineno}: " if isinstance(error, json.JSONDecodeError) else ""
            raise InputError(where + _why_not_json(error)) from None
        values.append(value)
    for number, row in enumerate(_rows(values[0]) if len(values) == 1 else values, 1):
        yield _record(row, number, "row")


def _rows(document: Any) -> list[Any]:
    """The rows of an array, of an object around one, or of a data frame saved by column."""
    if isinstance(document, list):
        return [document] if _is_chat(document) else document
    if not isinstance(document, dict):
        return [document]
    if _all(document.get("columns"), str) and _all(document.get("data"), list):
        return [dict(zip(document["columns"], row, strict=False)) for row in document["data"]]
    for name, inner in document.items():
        if column_key(name) in _WRAPPERS and _all(inner, dict) and "answer" not in document:
            return inner
    columns = list(document.values())
    if _all(columns, dict):
        index = columns[0].keys()
        if all(column.keys() == index for column in columns) and all(map(str.isdigit, index)):
            return [{name: cells[key] for name, cells in document.items()} for key in index]
    even = _all(columns, list) and len(set(map(len, columns))) == 1
    if even and any(_all(column, str) for column in columns):
        return [dict(zip(document, row, strict=True)) for row in zip(*columns, strict=True)]
    return [document]


def _all(values: Any, kind: type) -> bool:
    return isinstance(values, list) and bool(values) and all(isinstance(v, kind) for v in values)


def _is_chat(value: Any) -> bool:
    return _all(value, dict) and all("role" in turn for turn in value) and "content" in value[0]


def _record(value: Any, number: int, unit: str) -> Record:
    if _is_chat(value):
        value = {"messages": value}
    if not isinstance(value, dict):
        return Record(number, problem="it is not a JSON object", unit=unit)
    try:
        return Record(number, plain(value), unit=unit)
    except LimitError as error:
        problem = _TOO_DEEP if "nesting" in str(error) else _TOO_LONG
        return Record(number, problem=problem, unit=unit)


def _why_not_json(error: Exception) -> str:
    if isinstance(error, json.JSONDecodeError):
        return f"it is not valid JSON ({error.msg.removesuffix(' at')} at column {error.colno})"
    return _TOO_DEEP if isinstance(error, RecursionError) else _TOO_LONG
