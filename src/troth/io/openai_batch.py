"""Reads the input and output files of OpenAI's Batch API as rows, joined on `custom_id`."""

import json
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from troth.errors import InputError, SetupError
from troth.io.layout import Layout
from troth.io.records import Record
from troth.io.rows import BrokenRow, rows_in
from troth.io.tables import read_records
from troth.io.values import as_text
from troth.protocols import Row

Kind = Literal["requests", "results"]

_LOOK_AHEAD = 100  # unreadable lines at the top of a file
_ENVELOPE = ("custom_id", "method", "url", "body")


def batch_kind(path: Path) -> Kind | None:
    """Which of a batch's files this is, if any. An error file holds results."""
    if str(path) == "-" or not path.is_file():
        return None
    with closing(read_records(path)) as records:  # type: ignore[type-var]  # it is a generator
        for _, record in zip(range(_LOOK_AHEAD), records, strict=False):
            match record.values:
                case {"custom_id": _, "body": dict(), "url": str()}:
                    return "requests"
                case {"custom_id": _, "response": {"status_code": _}}:
                    return "results"
                case {"custom_id": _, "response": None, "error": dict()}:
                    return "results"
            if record.problem is None:
                break
    return None


def batch_rows(
    requests: Sequence[Path], results: Sequence[Path], layout: Layout
) -> Iterator[Row | BrokenRow]:
    """A row for each request, in their order, and then a broken row for each result left over.

    Results come in any order, so they wait in a temporary file. Without `requests`, each result is
    a row with only an answer.
    """
    if not requests:
        for record in _records(results):
            yield _row(record, {}, record.values, layout)
        return
    try:
        with closing(sqlite3.connect("", check_same_thread=False)) as db:
            yield from _joined(db, requests, results, layout)
    except sqlite3.Error as error:
        raise SetupError(
            f"Cannot keep the batch's results in a temporary file: {error}. "
            "Set TMPDIR to a folder with room."
        ) from error


def _joined(
    db: sqlite3.Connection, requests: Sequence[Path], results: Sequence[Path], layout: Layout
) -> Iterator[Row | BrokenRow]:
    db.execute("CREATE TABLE results (id UNIQUE, line, unit, problem, good, result)")
    db.execute("CREATE TABLE asked (id PRIMARY KEY)")
    for record in _records(results):
        _keep(db, record)
    for at, record in enumerate(_records(requests)):
        name = _custom_id(record)
        if at == 0 and not _any_match(db, requests):
            raise InputError(
                f"No custom_id in {requests[0]} is in {results[0]}; they are not of one batch."
            )
        if name and not db.execute("INSERT OR IGNORE INTO asked VALUES (?)", [name]).rowcount:
            record = replace(record, problem="an earlier request has the same custom_id")
        found = db.execute("SELECT result FROM results WHERE id = ?", [name]).fetchone()
        yield _row(record, record.values, found and json.loads(found[0]), layout)
    left = "SELECT id, line, unit, problem FROM results WHERE id IS NULL OR id NOT IN asked"
    for name, line, unit, problem in db.execute(f"{left} ORDER BY rowid"):
        record = Record(line, {"custom_id": name}, problem or "no request has its custom_id", unit)
        yield _row(record, {}, None, layout)


def _keep(db: sqlite3.Connection, record: Record) -> None:
    """A request that was sent again has two results. Its first good one counts."""
    name = _custom_id(record) or None
    problem = record.problem or (None if name else "it has no custom_id")
    good = _failure(record.values) is None
    db.execute(
        "INSERT INTO results VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT DO "
        "UPDATE SET good = 1, result = excluded.result WHERE excluded.good AND NOT good",
        [name, record.line, record.unit, problem, good, json.dumps(record.values)],
    )


def _any_match(db: sqlite3.Connection, requests: Sequence[Path]) -> bool:
    names = map(_custom_id, _records(requests))
    return any(db.execute("SELECT 1 FROM results WHERE id = ?", [n]).fetchone() for n in names)


def _records(paths: Iterable[Path]) -> Iterator[Record]:
    for path in paths:
        yield from (replace(one, unit=f"{path.name}, {one.unit}") for one in read_records(path))


def _custom_id(record: Record) -> str:
    return as_text(record.values.get("custom_id"))


def _row(
    record: Record, request: dict[str, Any], result: dict[str, Any] | None, layout: Layout
) -> Row | BrokenRow:
    name = _custom_id(record)
    own = {column: value for column, value in request.items() if column not in _ENVELOPE}
    try:
        if problem := record.problem or (None if name else "it has no custom_id"):
            raise InputError(problem)
        if result is None:
            raise InputError("the batch has no result for it")
        if failure := _failure(result):
            raise InputError(f"the request failed: {failure}")
        answer, *samples = _answers(result["response"]["body"])
    except InputError as error:
        return BrokenRow(name or record.place, record.line, f"{record.place}: {error}", own)
    values = own | {"id": name, "answer": answer, "samples": samples} | _prompt(request.get("body"))
    lenient = replace(layout, required=["answer"])
    try:
        return next(rows_in([replace(record, values=values)], lenient, record.place))
    except InputError as error:  # it lacks a column that --column names
        return BrokenRow(name, record.line, str(error), own)


def _failure(result: dict[str, Any]) -> str | None:
    match result:
        case {"error": {"message": said}} | {"response": {"body": {"error": {"message": said}}}}:
            return as_text(said)
        case {"response": {"status_code": 200 | "200", "body": dict()}}:
            return None
        case {"response": {"status_code": status}} if status not in (200, "200"):
            return f"status {status}"
    return as_text(result.get("error")) or "its result has no body"


def _answers(body: dict[str, Any]) -> list[Any]:
    """The reply, then any others: from Chat Completions, Completions or Responses."""
    found: list[Any] = []
    match body:
        case {"choices": list(choices)}:
            for choice in choices:
                match choice:
                    case {"message": {"content": None, "refusal": str(text)}} | {"text": str(text)}:
                        found.append(text)
                    case {"message": {"content": content}} if content is not None:
                        found.append({"role": "assistant", "content": content})
        case {"output": list(items)}:
            parts = [
                part.get("text") or part.get("refusal") or ""
                for item in items
                if isinstance(item, dict) and item.get("type") == "message"
                for part in (item["content"] if isinstance(item.get("content"), list) else ())
                if isinstance(part, dict)
            ]
            found += ["\n".join(map(as_text, parts))] if parts else []
    if not found:
        raise InputError("its result holds no text, as when the model only called a tool")
    return found


def _prompt(body: Any) -> dict[str, Any]:
    if not isinstance(body, dict):
        return {}
    turns = body.get("messages") or body.get("input") or body.get("prompt") or []
    if not isinstance(turns, list):
        turns = [{"role": "user", "content": turns}]
    if body.get("instructions"):
        turns = [{"role": "system", "content": body["instructions"]}, *turns]
    match body:
        case {"response_format": {"json_schema": {"schema": schema}}}:
            return {"messages": turns, "schema": schema}
        case {"text": {"format": {"schema": schema}}}:
            return {"messages": turns, "schema": schema}
    return {"messages": turns}
