"""Extraction over files: documents as rows, and each field of a report as columns."""

import json
from collections.abc import Iterator, Mapping
from itertools import chain
from pathlib import Path
from typing import Any

from troth.errors import InputError
from troth.io.field_columns import judged_columns
from troth.io.rows import BrokenRow
from troth.measure.fields import Shape
from troth.protocols import Row
from troth.report import Report
from troth.sources.documents import Document, Unread, read_documents
from troth.text.pointers import escaped


def document_rows(
    files: Mapping[str, Path], columns: Mapping[str, str]
) -> Iterator[Row | BrokenRow]:
    """A row for each document. Of several files, one that cannot be read is a broken row.

    A lone file that cannot be read raises `InputError` at this call.
    """
    rows = (
        row for name, path in files.items() for row in _rows(path, name, columns, len(files) == 1)
    )
    return chain([next(rows)], rows)


def _rows(
    path: Path, name: str, columns: Mapping[str, str], alone: bool
) -> Iterator[Row | BrokenRow]:
    try:
        for found in read_documents(path, name, columns):
            id = found.id if alone and found.id else ", ".join(filter(None, (name, found.id)))
            yield _row(found, id, name)
    except InputError as error:
        reason = f"{name}: {str(error).removeprefix(f'{path}: ')}"
        if alone:
            raise type(error)(reason) from error
        yield BrokenRow(name, 1, reason)


def _row(found: Document | Unread, id: str, file: str) -> Row | BrokenRow:
    if isinstance(found, Unread):
        return BrokenRow(id, 1, f"{file}, {found.reason}", found.extra)
    try:
        return Row(id=id, sources=found.sources(), extra=found.extra)
    except InputError as error:
        return BrokenRow(id, 1, f"{id}: {error}", found.extra)


def with_field_columns(report: Report, schema: dict[str, Any]) -> Report:
    """A copy whose `extra` starts with NAME, NAME.trust and NAME.route for each field.

    A list is one field, with its weakest item's trust. An input column of the same name, such as
    a label, becomes input.NAME.
    """
    value = json.loads(report.answer) if report.answer else None
    columns: dict[str, Any] = {}
    for steps, inner in _fields(value, Shape(schema, schema), ()):
        path = "".join(f"/{escaped(step)}" for step in steps) + "/"
        claims = [
            claim
            for claim in report.claims
            if f"{claim.path or ''}/".startswith(path) or path.startswith(f"{claim.path}/")
        ]
        name = ".".join(steps) or "value"
        columns |= {name: inner, **judged_columns(name, claims)}
    own = {f"input.{name}" if name in columns else name: v for name, v in report.extra.items()}
    return report.model_copy(update={"extra": columns | own})


def _fields(
    value: Any, shape: Shape, steps: tuple[str, ...], within: tuple[int, ...] = ()
) -> Iterator[tuple[tuple[str, ...], Any]]:
    given = value if isinstance(value, dict) else {}
    names = dict.fromkeys([*shape.properties, *(given if shape.properties or not steps else ())])
    if not names or id(shape.node) in within:
        yield steps, value
        return
    for name in names:
        inside = (*within, id(shape.node))
        yield from _fields(given.get(name), shape.child(name), (*steps, name), inside)
