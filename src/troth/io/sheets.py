"""Writes tables. In CSV and TSV no cell can act as a spreadsheet formula."""

import csv
import gzip
import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TextIO

from troth.errors import InputError
from troth.io.atomic import replacing
from troth.io.tables import table_suffix
from troth.io.values import as_text, plain

TABLE_SUFFIXES = (".jsonl", ".ndjson", ".json", ".csv", ".tsv", ".parquet")

_FORMULA = re.compile(r"'*(?:[\t\r]|\s*[=+\-@＝＋－＠])")
_NUMBER = re.compile(r"-\d+(\.\d+)?")


def guarded(text: str) -> str:
    """`text` behind an apostrophe if a spreadsheet would take it for a formula."""
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text


def unguarded(cell: str) -> str:
    """The text that `guarded` was given."""
    return cell[1:] if cell.startswith("'") and guarded(cell[1:]) == cell else cell


def require_suffix(path: str | PathLike[str], known: Sequence[str] = TABLE_SUFFIXES) -> str:
    """The format that the name asks for."""
    suffix = table_suffix(path)
    if suffix not in known or Path(path).name.lower().endswith(".parquet.gz"):
        raise InputError(f"Cannot tell the format of {path}; end its name in {', '.join(known)}.")
    return suffix


def open_text(path: Path, encoding: str = "utf-8") -> TextIO:
    """Open for writing, compressed if the name ends in `.gz`."""
    if path.suffix.lower() == ".gz":
        return gzip.open(path, "wt", encoding=encoding, newline="")
    return path.open("w", encoding=encoding, newline="")


def write_table(
    path: str | PathLike[str], rows: Iterable[Mapping[str, Any]], columns: Sequence[str] = ()
) -> None:
    """Write rows atomically, in the format that the name asks for, in bounded memory.

    `columns` come first, then any others that the rows have. In CSV, TSV and Parquet a list or an
    object is written as JSON text.
    """
    suffix = require_suffix(path)
    with replacing(path) as draft:
        if suffix in (".jsonl", ".ndjson", ".json"):
            with open_text(draft) as out:
                out.writelines(_json(map(plain, rows), array=suffix == ".json"))
            return
        with TemporaryDirectory(dir=draft.parent, prefix=".troth-") as folder:
            spool = Path(folder, "rows.jsonl")
            kinds = _spooled(rows, columns, spool)
            if suffix == ".parquet":
                _write_parquet(draft, spool, kinds)
            else:
                _write_delimited(draft, spool, list(kinds), "\t" if suffix == ".tsv" else ",")


def _json(rows: Iterable[Any], *, array: bool = False) -> Iterator[str]:
    lines = (json.dumps(row, ensure_ascii=False) for row in rows)
    if array:
        yield "["
        yield from (("," if at else "") + "\n" + line for at, line in enumerate(lines))
        yield "\n]\n"
    else:
        yield from (line + "\n" for line in lines)


def _spooled(
    rows: Iterable[Mapping[str, Any]], columns: Sequence[str], spool: Path
) -> dict[str, set[type]]:
    """A header needs every column, so rows wait on disk. Gives the types seen in each column."""
    kinds: dict[str, set[type]] = {name: set() for name in columns}
    with open_text(spool) as out:
        for row in map(plain, rows):
            for name, value in row.items():
                too_big = isinstance(value, int) and abs(value) >= 2**63
                kinds.setdefault(name, set()).add(str if too_big else type(value))
            out.writelines(_json([row]))
    return kinds


def _unspooled(spool: Path) -> Iterator[dict[str, Any]]:
    with spool.open("rb") as lines:
        yield from map(json.loads, lines)


def _write_delimited(draft: Path, spool: Path, columns: list[str], separator: str) -> None:
    with open_text(draft, "utf-8-sig") as out:  # without the mark, Excel misreads UTF-8
        # Quoting every text keeps it one cell where a spreadsheet splits on semicolons too.
        writer = csv.writer(out, delimiter=separator, quoting=csv.QUOTE_NONNUMERIC)
        splits = any(mark in name for name in columns for mark in ",;\t")
        (writer if splits else csv.writer(out, delimiter=separator)).writerow(map(guarded, columns))
        for row in _unspooled(spool):
            values = map(row.get, columns)
            writer.writerow(v if type(v) in (int, float) else guarded(as_text(v)) for v in values)


def _write_parquet(draft: Path, spool: Path, kinds: dict[str, set[type]]) -> None:
    import polars as pl

    def column_type(seen: set[type]) -> Any:
        seen = seen - {type(None)}
        if seen in ({float}, {int, float}):
            return pl.Float64
        return pl.Int64 if seen == {int} else pl.Boolean if seen == {bool} else pl.String

    schema = {name: column_type(seen) for name, seen in kinds.items()}
    typed = spool.with_name("typed.jsonl")
    with open_text(typed) as out:
        for row in _unspooled(spool):
            texts = {
                k: as_text(v) for k, v in row.items() if v is not None and schema[k] == pl.String
            }
            out.writelines(_json([row | texts]))
    with typed.open("rb") as rows, draft.open("wb") as table:
        empty = typed.stat().st_size == 0
        frame = pl.LazyFrame(schema=schema) if empty else pl.scan_ndjson(rows, schema=schema)
        frame.sink_parquet(table)
