"""The callable that Ray Data runs: one loaded pipeline for each actor, and a batch at a time."""

import os
import pickle
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from troth.batch.runner import Plan, Runner, Work
from troth.batch.worker import portable
from troth.errors import InputError, TrothError, import_extra
from troth.io.flat import flagged_columns
from troth.io.layout import Layout
from troth.io.records import Record
from troth.io.rows import BrokenRow, rows_in
from troth.io.values import plain
from troth.protocols import Row
from troth.report import Report

FIELDS = ("verdict", "trust", "route", "flagged_text", "flagged_reasons", "reason", "code")
_PACKED = "troth_packed"  # the one column of the command's batches


@dataclass(frozen=True)
class Columns:
    """How a user's batch is read, and what is added to it."""

    layout: Layout
    prefix: str
    fields: Sequence[str] = FIELDS
    prepare: Callable[[Row], Row] | None = None  # raises InputError for a row that it cannot use


@dataclass(frozen=True)
class Surroundings:
    """Where the command was run, and the variables that name its server and key."""

    folder: str
    variables: Mapping[str, str] = field(repr=False)


class Mapper:
    """Without `columns`, its batches are `packed` rows that the command has read already.

    It loads its pipeline at the first batch, since Ray would bury an error in its constructor.
    """

    def __init__(
        self, plan: Plan, columns: Columns | None = None, surroundings: Surroundings | None = None
    ) -> None:
        self._plan, self._columns = plan, columns
        self._runner: Runner | None = None
        if surroundings is not None:
            os.environ.update(surroundings.variables)
            with suppress(OSError):  # another machine may not have it
                os.chdir(surroundings.folder)

    def __call__(self, batch: Any) -> Any:
        if self._columns is None:
            return packed([self._outcome(chunk) for chunk in unpacked(batch)])
        table = _as_table(batch)
        lines = self._lines(enumerate(_rows(table, self._columns)))
        return _with_reports(table, lines, self._columns)

    def _lines(self, work: Iterable[Work]) -> list[bytes]:
        self._runner = self._runner or Runner(self._plan)
        return list(self._runner.lines(work))

    def _outcome(self, chunk: list[Work] | TrothError) -> list[bytes] | TrothError:
        """An error travels in its rows' place, so the reports before it are written first."""
        try:
            return chunk if isinstance(chunk, TrothError) else self._lines(chunk)
        except Exception as error:
            return portable(error)


def packed(chunks: Iterable[object]) -> Any:
    """An Arrow table with one cell for each chunk. It passes only between one job's processes."""
    pa = import_extra("pyarrow", "ray")
    return pa.table({_PACKED: pa.array(map(pickle.dumps, chunks), pa.large_binary())})


def unpacked(batch: Any) -> list[Any]:
    return [pickle.loads(cell) for cell in batch[_PACKED].to_pylist()]


def _as_table(batch: Any) -> Any:
    """From any of Ray's batch formats: NumPy, pandas or Arrow."""
    pa = import_extra("pyarrow", "ray")
    if isinstance(batch, pa.Table):
        return batch
    if not isinstance(batch, Mapping):
        return pa.Table.from_pandas(batch, preserve_index=False)
    cells = {name: v.tolist() if getattr(v, "ndim", 1) > 1 else v for name, v in batch.items()}
    return pa.table({name: pa.array(values, from_pandas=True) for name, values in cells.items()})


def _rows(table: Any, columns: Columns) -> Iterator[Row | BrokenRow]:
    ours = {columns.prefix + name for name in (*columns.fields, "report")}
    if taken := sorted(ours.intersection(table.column_names)):
        raise InputError(f"The batch has a column {taken[0]!r} already. Choose another prefix=.")
    if not table.num_rows:
        return
    records = [Record(at, plain(one), unit="row") for at, one in enumerate(table.to_pylist(), 1)]
    named = "id" in columns.layout.locate(records[0])  # a position in a batch names nothing
    for at, row in enumerate(rows_in(records, columns.layout, "The batch", flags=False), 1):
        row = replace(row, id=row.id if named else None, extra={})  # type: ignore[arg-type]
        try:
            yield columns.prepare(row) if columns.prepare and isinstance(row, Row) else row
        except InputError as error:
            yield BrokenRow(row.id or "", at, str(error))


def _with_reports(table: Any, lines: Sequence[bytes], columns: Columns) -> Any:
    """Each column has its type even where all of it is null, so that batches fit together."""
    pa = import_extra("pyarrow", "ray")
    found = [
        vars(one) | flagged_columns(one) | {"signals.quip": one.signals.get("quip")}
        for one in map(Report.model_validate_json, lines)
    ]
    for name in columns.fields:
        kind = pa.float64() if name in ("trust", "signals.quip") else pa.string()
        table = table.append_column(columns.prefix + name, pa.array([r[name] for r in found], kind))
    whole = pa.array([line.decode().removesuffix("\n") for line in lines], pa.large_string())
    return table.append_column(columns.prefix + "report", whole)
