"""The one reader of tables: JSON Lines, JSON, CSV, TSV, Parquet and Excel, gzipped or not."""

import gzip
import io
import json
import sys
import zlib
from collections.abc import Collection, Iterator
from contextlib import ExitStack
from os import PathLike
from pathlib import Path
from typing import Any

from troth import limits
from troth.errors import InputError
from troth.io.frames import excel_records, parquet_records
from troth.io.grid import delimited_records
from troth.io.json_records import json_records
from troth.io.lines import first_filled, read_lines
from troth.io.records import Record, column_key, find_column

__all__ = ["Record", "column_key", "file_name", "find_column", "read_records", "table_suffix"]

_JSON_LINES = (".jsonl", ".ndjson", ".jsonlines")
_WORKBOOK_STARTS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_UNPACK = "; unpack it first, or use gzip"
_OTHER_FORMATS = {
    b"BZh91AY": f"compressed with bzip2{_UNPACK}",
    b"\xfd7zXZ": f"compressed with xz{_UNPACK}",
    b"\x28\xb5\x2f\xfd": f"compressed with Zstandard{_UNPACK}",
    b"%PDF-": "a PDF document, and not a table of rows",
    b"ARROW1": "an Arrow file; save it as Parquet",
    b"SQLite format": "a SQLite database; export the table as CSV",
    b"<html": "a web page; save its table as CSV",
    b"<!doctype": "a web page; save its table as CSV",
    b"version https://git-lfs": "a Git LFS pointer; fetch the file with `git lfs pull`",
}


def read_records(path: str | PathLike[str], *, expect: Collection[str] = ()) -> Iterator[Record]:
    """The rows of a file, or of standard input for "-", as they are read.

    `expect` lists column names that the caller looks for, which helps to find the header below a
    title. A row that cannot be read comes with a `problem`; a file that cannot raises `InputError`.
    """
    try:
        with ExitStack() as stack:
            yield from _records(Path(path), expect, stack)
    except InputError as error:
        raise type(error)(f"{file_name(path)}: {error}") from None
    except (OSError, EOFError, zlib.error, UnicodeError) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"Cannot read {file_name(path)}: {cause}.") from None


def file_name(path: str | PathLike[str]) -> str:
    """What to call the file in a message."""
    return "standard input" if str(path) == "-" else str(path)


def table_suffix(path: str | PathLike[str]) -> str:
    """The ending that names the format, without any `.gz` after it."""
    return Path(Path(path).name.lower().removesuffix(".gz")).suffix


def _records(path: Path, expect: Collection[str], stack: ExitStack) -> Iterator[Record]:
    stream: Any = sys.stdin.buffer if str(path) == "-" else stack.enter_context(path.open("rb"))
    if not hasattr(stream, "peek"):
        stream = io.BufferedReader(stream)
    on_disk = str(path) != "-" and path.is_file()
    if stream.peek(2)[:2] == b"\x1f\x8b":
        stream, on_disk = stack.enter_context(gzip.GzipFile(fileobj=stream)), False
    start, suffix = stream.peek(4)[:4], table_suffix(path)
    size = path.stat().st_size if on_disk else 0
    for mark, advice in _OTHER_FORMATS.items():
        if stream.peek(len(mark))[: len(mark)].lower() == mark.lower():
            raise InputError(f"it is {advice}")
    if start == b"PAR1" or suffix == ".parquet":
        return parquet_records(str(path.resolve()) if on_disk else _whole(stream))
    if start in _WORKBOOK_STARTS:
        limits.require_within(size, limits.TABLE_BYTES, "bytes in one table")
        return excel_records(_whole(stream), expect)

    # Bytes that are not text are kept, so that only the rows that hold them are refused.
    text = io.TextIOWrapper(stream, json.detect_encoding(start), "surrogateescape", newline="")
    stack.callback(text.detach)
    first, lines = first_filled(read_lines(text), 1)
    looks_like_json = "".join(first).startswith(("{", "["))
    if suffix in (*_JSON_LINES, ".json") or (looks_like_json and suffix not in (".csv", ".tsv")):
        return json_records(lines, named_lines=suffix in _JSON_LINES, size=size)
    return delimited_records(lines, expect)


def _whole(stream: io.BufferedIOBase) -> bytes:
    whole = io.BytesIO()
    while part := stream.read(2**24):
        whole.write(part)
        limits.require_within(whole.tell(), limits.TABLE_BYTES, "or more bytes in one table")
    return whole.getvalue()
