"""A pandas or Polars frame in, and the same frame with Troth's columns out.

Columns are found by name as in a file. Rows are matched by position, so the index may be anything.
A row that cannot be read or judged is `unchecked`, with its reason; the others go on.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from typing import Any

from pydantic import ValidationError

from troth.api.asking import Asking
from troth.api.check import checking
from troth.api.extract import extracting
from troth.api.quote import quoting
from troth.api.score import Profile, scoring
from troth.batch.mapper import FIELDS
from troth.batch.stream import stream
from troth.errors import InputError
from troth.integrations import frame_columns
from troth.io.flat import flagged_columns
from troth.io.records import Record
from troth.io.rows import BrokenRow, Layout, rows_in
from troth.io.sources import as_sources
from troth.io.values import plain
from troth.measure.checkers import CheckerSpec
from troth.models.load import ModelSpec
from troth.pipeline import Pipeline
from troth.protocols import Budget, Row
from troth.report import Report
from troth.sources.load import sources_and_index

__all__ = ["ask_frame", "check_frame", "extract_frame", "quote_frame", "reports_in", "score_frame"]

PREFIX = "troth_"
_SIGNAL = "signals."
_AT_ONCE = 8


def check_frame(
    frame: Any,
    *,
    columns: Mapping[str, str] | None = None,
    sources: Any = None,
    checker: CheckerSpec = "full",
    model: ModelSpec | None = None,
    profile: Profile = None,
    index: Any = None,
    prefix: str = PREFIX,
    concurrency: int = _AT_ONCE,
    max_calls: int | None = None,
) -> Any:
    """`troth.check` for each row. It returns a new frame, and leaves `frame` as it was.

    Args:
        frame: A pandas or Polars `DataFrame`.
        columns: The column for a field, where Troth does not know its name: `{"answer": "reply"}`.
        sources: Sources for every row, beside the row's own.
        prefix: What the new columns' names start with.
        concurrency: How many rows are in work at once.
        max_calls: A cap on model calls, for the whole frame.

    The other arguments are those of `troth.check`.
    """
    shared, index = sources_and_index(sources, index)
    required = ("answer", "sources") if index is None else ("answer",)
    rows = _rows(frame, Layout(columns or {}, shared, required=required), prefix)
    pipeline = checking(checker, model, profile, index)
    return _joined(frame, _reports(pipeline, rows, concurrency, max_calls), prefix)


def score_frame(
    frame: Any,
    *,
    columns: Mapping[str, str] | None = None,
    sources: Any = None,
    model: ModelSpec | None = None,
    samples: int | None = None,
    signals: str | Iterable[str] | None = None,
    checker: CheckerSpec | None = "full",
    profile: Profile = None,
    prefix: str = PREFIX,
    concurrency: int = _AT_ONCE,
    max_calls: int | None = None,
    **options: Any,
) -> Any:
    """`troth.score` for each row, as in `check_frame`. Rows with `samples` need no model.

    `options` are `schema`, `compare`, `temperature` and `max_tokens`.
    """
    shared, index = sources_and_index(sources)
    if index is not None:
        raise InputError("score_frame does not search; put each row's passages in a column.")
    rows = _rows(frame, Layout(columns or {}, shared, ("tool",), ("answer",)), prefix)
    pipeline = scoring(model, signals, samples, checker, profile, **options)
    return _joined(frame, _reports(pipeline, rows, concurrency, max_calls), prefix)


def ask_frame(
    frame: Any,
    *,
    columns: Mapping[str, str] | None = None,
    sources: Any = None,
    index: Any = None,
    prefix: str = PREFIX,
    concurrency: int = _AT_ONCE,
    max_calls: int | None = None,
    **options: Any,
) -> Any:
    """`troth.ask` for each row, as in `check_frame`. The final answer is in `troth_answer`.

    A row with an answer is revised, and one without is drafted. `options` are `troth.ask`'s.
    """
    shared, index = sources_and_index(sources, index)
    asking, layout = Asking(index=index, **options), Layout(columns or {}, shared, required=())
    rows = _rows(frame, layout, prefix, ("answer",))
    header = Record(0, dict.fromkeys(frame_columns.names_of(frame)))
    if not columns and not {"question", "answer", "messages"} & layout.locate(header).keys():
        rows = _rows(frame, replace(layout, required=("question",)), prefix)  # says what is missing
    reports = _reports(asking.pipeline(), asking.usable(rows), concurrency, max_calls)
    return _joined(frame, reports, prefix, ("answer",))


def extract_frame(
    frame: Any,
    schema: Any,
    *,
    columns: Mapping[str, str] | None = None,
    model: ModelSpec,
    prefix: str = PREFIX,
    concurrency: int = _AT_ONCE,
    max_calls: int | None = None,
    **options: Any,
) -> Any:
    """`troth.extract` for the document in each row's `text`, as in `check_frame`.

    `columns={"text": "note"}` names another column, as `--column` does for the command.
    The object is in `troth_answer`, as JSON text. `options` are `troth.extract`'s.
    """
    named = dict(columns or {})
    named["sources"] = named.pop("text", named.get("sources", "text"))
    found = _rows(frame, Layout(named, required=()), prefix, ("answer",))
    rows = (Row(id=row.id, sources=row.sources) if isinstance(row, Row) else row for row in found)
    reports = _reports(extracting(schema, model, **options), rows, concurrency, max_calls)
    return _joined(frame, reports, prefix, ("answer",))


def quote_frame(
    frame: Any,
    *,
    columns: Mapping[str, str] | None = None,
    sources: Any = None,
    index: Any = None,
    sketch: Any = None,
    prefix: str = PREFIX,
) -> Any:
    """`troth.quote` for each row's answer, as in `check_frame`. QUIP is in `troth_signals.quip`."""
    required = ("answer", "sources") if index is None and sketch is None else ("answer",)
    rows = _rows(frame, Layout(columns or {}, as_sources(sources), required=required), prefix)
    return _joined(frame, _reports(quoting(index, sketch), rows, _AT_ONCE, None), prefix)


def reports_in(frame: Any, *, prefix: str = PREFIX) -> list[Report]:
    """The whole reports in a frame that Troth returned, with your own columns as their `extra`."""
    reports = []
    for record in frame_columns.records_of(frame):
        try:
            report = Report.model_validate_json(record.values.get(f"{prefix}report") or "")
        except ValidationError:
            raise InputError(f"{record.place} has no report in {prefix}report.") from None
        own = {name: cell for name, cell in record.values.items() if not _is_ours(name, prefix)}
        reports.append(report.model_copy(update={"extra": plain(own)}))
    return reports


def _rows(
    frame: Any, layout: Layout, prefix: str, more: Sequence[str] = ()
) -> Iterator[Row | BrokenRow]:
    """Refuses a frame that cannot be used before any work is done."""
    names = frame_columns.names_of(frame)
    if taken := [name for name in names if _is_ours(name, prefix, more)]:
        raise InputError(
            f"The frame has a column {taken[0]!r} already. Drop it, or choose another prefix=."
        )
    used = layout.locate(Record(0, dict.fromkeys(names))).values()
    if twice := [path[0] for path in used if names.count(path[0]) > 1]:
        raise InputError(f"Two columns of the frame are named {twice[0]!r}; rename one.")
    if not len(frame):
        return iter(())
    return rows_in(frame_columns.records_of(frame), layout, "The frame", flags=False)


def _is_ours(name: str, prefix: str, more: Sequence[str] = ()) -> bool:
    ours = [prefix + field for field in (*more, *FIELDS, "report")]
    return name in ours or name.startswith(prefix + _SIGNAL)


def _reports(
    pipeline: Pipeline, rows: Iterable[Row | BrokenRow], concurrency: int, max_calls: int | None
) -> Iterator[Report]:
    with closing(stream(pipeline, rows, concurrency=concurrency, budget=Budget(max_calls))) as done:
        yield from done


def _joined(frame: Any, reports: Iterable[Report], prefix: str, more: Sequence[str] = ()) -> Any:
    rows = []
    for report in reports:
        report = report.model_copy(update={"extra": {}})  # those are in the frame
        row = {name: getattr(report, name, None) for name in (*more, *FIELDS)}
        row |= flagged_columns(report)
        row |= {_SIGNAL + name: value for name, value in report.signals.items()}
        rows.append(row | {"report": report.to_json()})
    signals = sorted({name for row in rows for name in row if name.startswith(_SIGNAL)})
    names = (*more, *FIELDS, *signals, "report")
    return frame_columns.with_columns(
        frame,
        {prefix + name: [row.get(name) for row in rows] for name in names},
        numbers={prefix + name for name in ("trust", *signals)},
    )
