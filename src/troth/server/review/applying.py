"""Writes the user's own records back, with reviewers' corrections in them."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import chain, tee
from operator import getitem
from pathlib import Path
from typing import Any

from troth.errors import InputError
from troth.io.field_columns import field_names
from troth.io.records import Record, find_column
from troth.io.reports import read_reports
from troth.io.rows import BrokenRow, Layout, as_row, rows_in
from troth.io.sheets import require_suffix, unguarded, write_table
from troth.io.tables import read_records
from troth.io.values import as_text, parse_cell
from troth.protocols import Row
from troth.report import Report
from troth.server.review.corrections import is_extraction, value_in
from troth.server.review.exporting import decision_columns, renamed
from troth.server.review.rulings import claim_grades
from troth.server.store import Item, Store
from troth.server.store.records import folded

NOT_QUEUED = "not queued"
UNKNOWN = "not in the store"

_ADDED = ("review", "reviewer", "reviewed_at", "original_answer", "corrected_fields")


def apply_decisions(
    store: Store, path: Path, output: Path, layout: Layout, batch: str | None = None
) -> Counter[str]:
    """`path` holds the rows that were checked, or their reports. Counts each kind of `review`.

    A decision is for one id and one answer, so a row that has changed since is left as it is.
    """
    require_suffix(output)
    records = read_records(path, expect=layout.expected())
    if (first := next(records, None)) is None:
        raise InputError(f"{path} has no rows.")
    are_reports = all(find_column(first.values, name) for name in ("verdict", "route", "claims"))
    finder = _Finder(store, batch)
    if are_reports:
        write_table(output, (_record(report, finder) for report in read_reports(path)))
    else:
        write_table(output, _rows(chain([first], records), finder, layout, str(path)))
    return finder.counts


class _Finder:
    def __init__(self, store: Store, batch: str | None) -> None:
        self._store, self._batch = store, batch
        self.counts: Counter[str] = Counter()

    def review_of(self, row: Row | Report) -> tuple[Item | None, dict[str, Any]]:
        """The row's item if that has a decision which changes it, and the columns to add."""
        found = [
            item
            for item in self._store.lookup.with_answer(row.id, row.question, row.answer or "")
            if self._batch in (None, item.batch) and _is_about(item.report, row)
        ]
        item = max(found, key=lambda one: (one.decided or 0, one.state == "open"), default=None)
        columns: dict[str, Any] = dict.fromkeys(_ADDED)
        if item is None or item.state == "passed":
            columns["review"] = UNKNOWN if item is None else NOT_QUEUED
        else:
            columns |= decision_columns(item)
        self.counts[columns["review"]] += 1
        if item is None or item.ruling is None or item.ruling.action == "accept":
            return None, columns
        graded = zip(item.report.claims, claim_grades(item.report, item.ruling), strict=True)
        paths = dict.fromkeys(claim.path for claim, grade in graded if claim.path and grade == 0)
        return item, columns | {"original_answer": row.answer, "corrected_fields": [*paths] or None}


def _is_about(stored: Report, row: Row | Report) -> bool:
    """Batches share ids such as 1, and answers such as "Yes", so the sources must agree too."""
    theirs = {folded(source.text) for source in stored.sources}
    return (row.question is None or folded(row.question) == folded(stored.question)) and (
        not theirs or not row.sources or any(folded(one.text) in theirs for one in row.sources)
    )


def _record(report: Report, finder: _Finder) -> dict[str, Any]:
    """A report's answer and columns. Its claims and scores are about the old answer, and go."""
    item, columns = finder.review_of(report)
    answer = item.ruling.answer if item and item.ruling else report.answer
    head = {"id": report.id} | ({"question": report.question} if report.question else {})
    tail = {"answer": answer, "route": report.route, **columns}
    names = field_names(report)
    theirs = {name + part for name in names for part in ("", ".trust", ".route")}
    if is_extraction(report):
        value = value_in(answer or "")
        records = [one for one in (value_in(report.answer), value) if isinstance(one, dict)]
        for name in names or [key for record in records for key in record]:
            taken = find_column(("id", "question", *tail), name)
            head[f"field.{name}" if taken else name] = _field(value, name)
    own = {name: cell for name, cell in report.extra.items() if name not in theirs}
    return head | renamed(own, head | tail) | tail


def _field(value: Any, name: str) -> Any:
    """The value under a column's name, where a dot may be a step down or part of a key."""
    if not isinstance(value, dict):
        return value if name == "value" else None
    if name in value:
        return value[name]
    inside = (key for key in value if name.startswith(f"{key}.") and isinstance(value[key], dict))
    key = next(inside, None)
    return None if key is None else _field(value[key], name[len(key) + 1 :])


def _rows(
    records: Iterator[Record], finder: _Finder, layout: Layout, name: str
) -> Iterator[dict[str, Any]]:
    records, again = tee(records)
    for record, row in zip(records, rows_in(again, layout, name), strict=True):
        if record.problem is not None:
            raise InputError(f"{name}, {record.place}: {record.problem}. It would be lost.")
        values = record.values
        if record.cells:  # writing guards a formula again
            values = {unguarded(column): unguarded(cell) for column, cell in values.items()}
        item, columns = finder.review_of(Row(id=row.id) if isinstance(row, BrokenRow) else row)
        if item is not None and item.ruling is not None:
            located, before, old = layout.locate(record), values, columns["original_answer"] or ""
            if "answer" in located:
                values = _put(values, located["answer"], old, item.ruling.answer)
            if (chat := located.get("messages")) and (
                values == before or _ends_with(reduce(getitem, chat, record.values), old)
            ):
                values = _put(values, chat, old, item.ruling.answer)
            if old not in ("", item.ruling.answer) and values == before:
                raise InputError(f"{name}, {record.place}: cannot tell where its answer stands.")
        yield renamed(values, columns) | columns


def _ends_with(chat: Any, answer: str) -> bool:
    """Beside an answer column, a chat may stop short of the answer and yet have said the same."""
    return as_row({"messages": chat}, Layout(required=())).answer == answer


def _put(node: Any, steps: Sequence[str], old: str, new: str | None) -> Any:
    """`node` with `new` in place of the answer at or under `steps`, in the form that it had."""
    if steps:
        step = steps[0] if steps[0] in node else unguarded(steps[0])
        return {**node, step: _put(node[step], steps[1:], old, new)}
    if node in (old, unguarded(old)) or (node is None and not old):
        return new
    if isinstance(node, str):  # a chat, spelled out in a cell
        parsed = parse_cell(node)
        changed = parsed if isinstance(parsed, str) else _put(parsed, (), old, new)
        return node if changed == parsed else changed
    if as_text(node) == old:  # an object, or a number
        return new if new is None or isinstance(parsed := _read(new), str) else parsed
    if isinstance(node, list):
        return list(_put(dict(enumerate(node)), (), old, new).values()) if node else node
    # From the end, since the answer is a chat's last turn, and an earlier one may equal it.
    for key, inner in reversed(node.items()) if isinstance(node, dict) else ():
        if inner and (changed := _put(inner, (), old, new)) != inner:
            return {**node, key: changed}
    return node


def _read(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text
