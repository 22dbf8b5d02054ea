"""Reads Parquet and Excel. Their libraries load only when such a file is opened."""

import re
from collections.abc import Collection, Iterator
from functools import reduce
from io import BytesIO
from itertools import count, islice
from typing import IO, Any
from zipfile import BadZipFile, ZipFile

from troth import limits
from troth.errors import InputError, LimitError
from troth.io.grid import count_expected, grid_records
from troth.io.records import Record
from troth.io.values import plain

_ROWS_AT_ONCE = 5_000
_MIDNIGHT = re.compile(r"\A(\d{4}-\d\d-\d\d) 00:00:00\Z")
_FILLED_CELL = re.compile(
    rb"""c\s[^<>]{0,80}?\br=["']([A-Z]{1,7})(\d{1,10})["'][^<>]{0,80}(?<!/)>"""
)
_LONGEST_TAG = 200


def parquet_records(source: str | bytes) -> Iterator[Record]:
    import polars as pl

    try:
        table = pl.scan_parquet(source, glob=False, hive_partitioning=False)
        for start in count(0, _ROWS_AT_ONCE):
            part = table.slice(start, _ROWS_AT_ONCE).collect()
            for number, values in enumerate(part.iter_rows(named=True), start + 1):
                yield Record(number, plain(values), unit="row")
            if len(part) < _ROWS_AT_ONCE:
                return
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise InputError(f"it cannot be read as Parquet ({error})") from None


def excel_records(source: bytes, expect: Collection[str]) -> Iterator[Record]:
    """The first sheet that has the most expected columns, with every cell as text."""
    import fastexcel

    def fit(sheet: Any) -> tuple[int, bool]:
        head = islice(_cells(sheet), 30)
        return max((count_expected(row, expect) for row in head), default=0), not sheet.is_empty()

    try:
        if source.startswith(b"PK"):
            _require_workbook(ZipFile(BytesIO(source)))
        book = fastexcel.read_excel(source)
        sheets = (
            book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string").to_polars()
            for name in book.sheet_names
        )
        sheet = max(sheets, key=fit)
    except (fastexcel.FastExcelError, BadZipFile, RuntimeError) as error:
        raise InputError(
            f"it cannot be read as a workbook ({str(error).splitlines()[0]})"
        ) from None
    return grid_records(enumerate(_cells(sheet), 1), expect, "row")


def _cells(sheet: Any) -> Iterator[list[str]]:
    """A date comes with a time of day, which nobody typed and which would be checked too."""
    return (
        [_MIDNIGHT.sub(r"\1", cell) if cell else "" for cell in row] for row in sheet.iter_rows()
    )


def _require_workbook(archive: ZipFile) -> None:
    parts = archive.infolist()
    if not any(part.filename.lower().startswith(("xl/", "xl\\", "content.xml")) for part in parts):
        raise InputError("it is a zip archive or a document, and not a workbook; unpack the table")
    unpacked = sum(part.file_size for part in parts)
    limits.require_within(unpacked, limits.TABLE_BYTES, "bytes in the unpacked workbook")
    for part in parts:
        if "worksheets" in part.filename and part.filename.endswith(".xml"):
            with archive.open(part) as sheet:
                _require_compact(sheet)


def _require_compact(sheet: IO[bytes]) -> None:
    """The reader keeps a place for each empty cell, and ends the process if it cannot."""
    last_row, last_column, text = 0, b"A", b""
    while more := sheet.read(2**20):
        text = text[-_LONGEST_TAG:] + more
        if cells := _FILLED_CELL.findall(text):
            columns, rows = map(set, zip(*cells, strict=True))
            last_column = max(last_column, *columns, key=lambda name: (len(name), name))
            last_row = max(last_row, *map(int, rows))
    width = reduce(lambda number, letter: number * 26 + letter - ord("A") + 1, last_column, 0)
    if width * last_row > limits.SHEET_CELLS:
        raise LimitError(
            f"a sheet's cells reach to column {last_column.decode()} and row {last_row:,}, which "
            f"is past the limit of {limits.SHEET_CELLS:,} cells; clear any stray ones"
        )
