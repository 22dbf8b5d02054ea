"""Reads a file of answers, or any other records, as `Row`s."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import reduce
from itertools import chain
from operator import getitem
from os import PathLike
from typing import Any

from troth import limits
from troth.errors import InputError
from troth.io.chat import as_messages, reply_text, turn_sources
from troth.io.layout import NAMES, Layout
from troth.io.records import Record
from troth.io.sources import as_sources, with_distinct_ids
from troth.io.tables import file_name, read_records
from troth.io.values import as_text, is_blank, parse_cell
from troth.protocols import Message, Row, Sample

__all__ = ["BrokenRow", "Layout", "as_row", "as_samples", "read_rows", "rows_in"]

_LOOK_AHEAD = 100  # rows that may lack a column before the file is taken not to have it


@dataclass(frozen=True)
class BrokenRow:
    """Stands for a row that could not be read, so that the output still has one report for it."""

    id: str
    line: int
    reason: str  # starts with the place: "line 7: ..."
    extra: dict[str, Any] = field(default_factory=dict)


def read_rows(path: str | PathLike[str], layout: Layout | None = None) -> Iterator[Row | BrokenRow]:
    """The rows of a file, in order. A row with no id takes its position, from 1.

    A file with no rows, or without a required column, raises `InputError` at this call. Where
    `answer` is not required, a row with an empty one has `answer=None`.
    """
    layout = layout or Layout()
    return rows_in(read_records(path, expect=layout.expected()), layout, file_name(path))


def rows_in(
    records: Iterable[Record], layout: Layout, name: str, *, flags: bool = True
) -> Iterator[Row | BrokenRow]:
    """`read_rows` for records from anywhere, which messages call `name`.

    Without `flags`, a message names Python's arguments and not the command's.
    """
    records = iter(records)
    head = _checked_head(records, layout, name, flags)
    numbered = enumerate(chain(head, records), 1)
    return (_row_or_broken(record, str(number), layout) for number, record in numbered)


def as_row(values: Mapping[str, Any], layout: Layout) -> Row:
    """The row that one dictionary holds, without its other keys. Raises `InputError` if none."""
    record = Record(0, {str(name): value for name, value in values.items()})
    fields = _fields(record, layout.locate(record))
    return replace(_row(_parsed(fields, False), layout), id=_id(fields.get("id")) or None)


def as_samples(value: Any) -> tuple[Sample, ...]:
    """Other answers: strings, or objects with `text` and optionally `confidence`."""
    if is_blank(value):
        return ()
    return tuple(map(_sample, value if isinstance(value, list | tuple) else [value]))


def _sample(item: Any) -> Sample:
    if isinstance(item, Sample):
        return item
    if not isinstance(item, dict) or "text" not in item:
        return Sample(reply_text(item))
    stated = item.get("confidence")
    if stated is not None and not (isinstance(stated, int | float) and 0 <= stated <= 1):
        raise InputError("a sample's confidence is not a number from 0 to 1")
    return Sample(as_text(item["text"]), stated)


def _checked_head(
    records: Iterator[Record], layout: Layout, name: str, flags: bool
) -> list[Record]:
    head: list[Record] = []
    found: dict[str, None] = {}
    missing: list[str] | None = None
    for record in records:
        head.append(record)
        if record.problem is None:
            found |= dict.fromkeys(record.values)
            lacks = layout.missing(record)
            missing = lacks if missing is None else [one for one in missing if one in lacks]
        if missing == [] or len(head) == _LOOK_AHEAD:
            break
    if not head:
        raise InputError(f"{name} has no rows.")
    if missing:
        wanted = missing[0]
        columns = f"Its columns: {', '.join(map(repr, list(found)[:50])) or 'none'}."
        if wanted in layout.columns:
            raise InputError(f"{name} has no column {layout.columns[wanted]!r}. {columns}")
        way = f"--column {wanted}=NAME" if flags else f'columns={{"{wanted}": NAME}}'
        if wanted == "sources":
            way += ", or give --source FILE" if flags else ", or give sources="
        raise InputError(
            f"{name} has no {wanted!r} column. {columns} Name the right one with {way}."
        )
    return head


def _row_or_broken(record: Record, number: str, layout: Layout) -> Row | BrokenRow:
    if record.problem is not None:
        return BrokenRow(number, record.line, f"{record.place}: {record.problem}")
    paths = layout.locate(record)
    fields = _fields(record, paths)
    extra = {name: value for name, value in record.values.items() if (name,) not in paths.values()}
    row_id = _id(fields.get("id")) or number
    try:
        return replace(_row(_parsed(fields, record.cells), layout), id=row_id, extra=extra)
    except InputError as error:
        return BrokenRow(row_id, record.line, f"{record.place}: {error}", extra)


def _fields(record: Record, paths: Mapping[str, tuple[str, ...]]) -> dict[str, Any]:
    return {name: reduce(getitem, path, record.values) for name, path in paths.items()}


def _id(value: Any) -> str:
    whole = isinstance(value, float) and value.is_integer()  # pandas makes 7.0 of 7
    return as_text(int(value) if whole else value).strip()


def _parsed(fields: dict[str, Any], cells: bool) -> dict[str, Any]:
    """The fields with any list or object that was spelled out as text read back."""
    parsed: dict[str, Any] = {name: None if is_blank(one) else one for name, one in fields.items()}
    for name in ("messages", "history", "samples", "schema"):
        if isinstance(parsed.get(name), str):
            parsed[name] = parse_cell(parsed[name])
    if cells and isinstance(parsed.get("sources"), str):
        value = parse_cell(parsed["sources"])
        if isinstance(value, dict) or all(isinstance(one, str | dict | None) for one in value):
            parsed["sources"] = value
    question = parsed.get("question")
    if isinstance(question, list) and question and isinstance(question[0], dict):
        parsed["messages"] = parsed.get("messages") or parsed.pop("question")  # ragas, multi-turn
    return parsed


def _row(fields: dict[str, Any], layout: Layout) -> Row:
    needs_answer = "answer" in layout.required
    answer = None if fields.get("answer") is None else reply_text(fields["answer"])
    turns = as_messages(fields.get("messages"))
    # An empty answer column after a user's turn is a reply that never came, not an earlier one.
    in_chat = turns and answer is None and ("answer" not in fields or turns[-1].role == "assistant")
    if in_chat or turns[-1:] == (Message("assistant", answer or ""),):
        answer, turns = _last_answer(turns, needs_answer)
    elif needs_answer and "answer" not in fields:
        raise InputError(f"it has no {layout.columns.get('answer', NAMES['answer'][0])!r}")
    asked = max((at for at, turn in enumerate(turns) if turn.role == "user"), default=None)
    earlier = [t for t in turns[:asked] if t.role in ("user", "assistant") and t.content]
    sources = (*as_sources(fields.get("sources")), *turn_sources(turns), *layout.sources)
    return Row(
        answer="" if answer is None and needs_answer else answer,
        sources=with_distinct_ids(
            s for s in sources if s.role not in ("system", "tool", "user") or s.role in layout.roles
        ),
        question=as_text(fields.get("question"))
        or (None if asked is None else turns[asked].content),
        history=as_messages(fields.get("history")) or tuple(earlier),
        messages=turns,
        samples=as_samples(fields.get("samples")),
        schema=_schema(fields.get("schema")),
    )


def _last_answer(
    turns: tuple[Message, ...], needed: bool
) -> tuple[str | None, tuple[Message, ...]]:
    """The last assistant turn, and the turns before it. What came later cannot support it."""
    last = max((at for at, turn in enumerate(turns) if turn.role == "assistant"), default=None)
    if not needed and last != len(turns) - 1:
        return None, turns
    if last is None:
        raise InputError("its chat has no assistant turn")
    return turns[last].content, turns[:last]


def _schema(value: Any) -> dict[str, Any] | None:
    if value is None:
        return None
    if not isinstance(value, dict):
        raise InputError("its `schema` is not a JSON object")
    limits.require_within(len(as_text(value)), limits.SCHEMA_CHARS, "characters in the schema")
    return value
