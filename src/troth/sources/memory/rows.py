"""Reads solved problems and questions, from a file or from dictionaries."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import tee
from os import PathLike
from typing import Any

from troth import limits
from troth.errors import InputError
from troth.io.layout import Layout
from troth.io.records import Record, find_column
from troth.io.rows import BrokenRow, rows_in
from troth.io.sheets import unguarded
from troth.io.tables import file_name, read_records
from troth.io.values import as_text, is_blank, parse_cell, plain
from troth.protocols import Row
from troth.sources.memory.entries import Entry, digest

Rows = str | PathLike[str] | Iterable[Mapping[str, Any] | Entry]

# The first column that a row has is used.
_OWN = {
    "rationale": ("rationale", "reasoning", "solution", "explanation"),
    "equations": ("equations", "equation"),
    "confirmed": ("confirmed",),
}
_FIELDS = ("id", "question", "answer", *_OWN, "sources", "history")
_TRUTH = dict.fromkeys(("true", "t", "yes", "y", "1", "1.0"), True)
_TRUTH |= dict.fromkeys(("false", "f", "no", "n", "0", "0.0"), False)


@dataclass(frozen=True)
class Given:
    """A row that has a question. `id` is its own, where `row.id` may be only its position."""

    row: Row
    id: str | None
    record: Record

    @property
    def question(self) -> str:
        return (self.row.question or "").strip()

    def broken(self, reason: object) -> BrokenRow:
        return BrokenRow(self.row.id or "", self.record.line, f"{self.record.place}: {reason}")


def read_questions(
    rows: Rows, columns: Mapping[str, str] | None = None, *, expect: Iterable[str] = ()
) -> Iterator[Given | BrokenRow]:
    if unknown := sorted(set(columns or ()) - set(_FIELDS)):
        raise InputError(f"A row has no field {unknown[0]!r}. Its fields: {', '.join(_FIELDS)}.")
    mapped = {name: column for name, column in (columns or {}).items() if name not in _OWN}
    layout = Layout(mapped, required=("question",))
    if from_file := isinstance(rows, str | PathLike):
        records = map(_unguarded, read_records(rows, expect=[*layout.expected(), *expect]))
    else:
        records = map(_record, enumerate(_listed(rows), 1))
    mine, theirs = tee(records)
    name = file_name(rows) if from_file else "The input"  # type: ignore[arg-type]
    for row, record in zip(rows_in(theirs, layout, name, flags=from_file), mine, strict=True):
        if isinstance(row, BrokenRow):
            yield row
            continue
        path = layout.locate(record).get("id")
        given = Given(
            row, row.id if path and not is_blank(record.values[path[0]]) else None, record
        )
        yield given if given.question else given.broken("it has no question")


def read_entries(
    rows: Rows, columns: Mapping[str, str] | None = None
) -> Iterator[tuple[Given, Entry] | BrokenRow]:
    """A row without an id gets one from its text, so that adding it twice stores it once."""
    names = {name: (columns[name],) if name in (columns or ()) else _OWN[name] for name in _OWN}  # type: ignore[index]
    unseen = {column for name, column in (columns or {}).items() if name in _OWN}
    for given in read_questions(rows, columns, expect=[n for one in names.values() for n in one]):
        if isinstance(given, BrokenRow):
            yield given
            continue
        unseen = {column for column in unseen if not find_column(given.record.values, column)}
        try:
            yield given, _entry(given, names)
        except InputError as error:
            yield given.broken(error)
    if unseen:
        raise InputError(f"No row has the column {min(unseen)!r}.")


def _entry(given: Given, names: Mapping[str, Iterable[str]]) -> Entry:
    def cell(field: str) -> Any:
        values = map(given.record.get, names[field])
        return next((value for value in values if not is_blank(value)), None)

    steps = cell("rationale")
    rationale = "\n".join(map(as_text, steps)) if isinstance(steps, list) else as_text(steps)
    answer, equations = (given.row.answer or "").strip(), _equations(cell("equations"))
    solution = [answer, rationale.strip(), *equations]
    if not any(solution):
        raise InputError("it has no answer, rationale or equations")
    size = sum(map(len, solution))
    limits.require_within(size, limits.MEMORY_SOLUTION_CHARS, "characters in the solution")
    confirmed = _TRUTH.get(as_text(cell("confirmed")).strip(" .").lower() or "true")
    if confirmed is None:
        raise InputError("`confirmed` is neither true nor false")
    return Entry(
        id=given.id or digest(given.question, *solution)[:12],
        question=given.question,
        answer=answer or None,
        rationale=rationale.strip() or None,
        equations=equations,
        confirmed=confirmed,
        model=as_text(given.record.get("model")).strip() or None,
    )


def _equations(value: Any) -> list[str]:
    """A list, or text with one equation to a line or between semicolons."""
    value = parse_cell(value) if isinstance(value, str) else value
    items = value if isinstance(value, list) else as_text(value).replace(";", "\n").splitlines()
    return [text for item in items if (text := as_text(item).strip())]


def _unguarded(record: Record) -> Record:
    """An export puts an apostrophe before what a spreadsheet would take for a formula."""
    if not record.cells:
        return record
    values = {n: unguarded(v) if isinstance(v, str) else v for n, v in record.values.items()}
    return replace(record, values=values)


def _listed(rows: Any) -> Iterable[Any]:
    if hasattr(rows, "to_dicts"):  # polars
        return rows.to_dicts()
    if hasattr(rows, "to_dict"):  # pandas
        return rows.to_dict("records")
    return [rows] if isinstance(rows, Mapping | Entry) or not isinstance(rows, Iterable) else rows


def _record(numbered: tuple[int, Any]) -> Record:
    number, row = numbered
    values = {"question": row} if isinstance(row, str) else plain(row)
    if not isinstance(values, dict):
        return Record(number, problem="it is not a dictionary", unit="row")
    return Record(number, values, unit="row")
