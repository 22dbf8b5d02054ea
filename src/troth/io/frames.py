"""Reads Parquet and Excel. Their libraries load only when such a file is opened."""

from collections.abc import Collection, Iterator
from io import BytesIO
from itertools import count, islice
from typing import Any
from zipfile import BadZipFile, ZipFile

from troth import limits
from troth.errors import InputError
from troth.io.grid import count_expected, grid_records
from troth.io.records import Record
from troth.io.values import plain

_ROWS_AT_ONCE = 5_000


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
            unpacked = sum(part.file_size for part in ZipFile(BytesIO(source)).infolist())
            limits.require_within(unpacked, limits.TABLE_BYTES, "bytes in the unpacked workbook")
        book = fastexcel.read_excel(source)
        sheets = (
            book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string").to_polars()
            for name in book.sheet_names
        )
        sheet = max(sheets, key=fit)
    except (fastexcel.FastExcelError, BadZipFile) as error:
        raise InputError(
            f"it cannot be read as a workbook ({str(error).splitlines()[0]})"
        ) from None
    return grid_records(enumerate(_cells(sheet), 1), expect, "row")


def _cells(sheet: Any) -> Iterator[list[str]]:
    return ([cell or "" for cell in row] for row in sheet.iter_rows())
