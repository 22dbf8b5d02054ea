"""The rows of a job: one file, a folder of files, or the files of an OpenAI batch."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

from troth.errors import InputError
from troth.io.layout import Layout
from troth.io.openai_batch import batch_kind, batch_rows
from troth.io.records import Record
from troth.io.rows import BrokenRow, read_rows, rows_in
from troth.io.tables import read_records
from troth.protocols import Row
from troth.sources.documents import is_table
from troth.sources.files import Skip, find_files

_FORMATS = "JSON Lines, JSON, CSV, TSV, Parquet or Excel"


@dataclass(frozen=True)
class Tables:
    """Call it for the rows. It holds no open file, so it can be sent to another process."""

    given: Path
    files: tuple[Path, ...]
    layout: Layout
    requests: tuple[Path, ...] = ()  # those of `files` that are a batch's input
    results: tuple[Path, ...] = ()  # and its output

    def __call__(self) -> Iterator[Row | BrokenRow]:
        if self.results:
            rows = batch_rows(self.requests, self.results, self.layout)
            return chain([next(rows)], rows)  # so that files which do not fit raise at this call
        if self.files == (self.given,):
            return read_rows(self.given, self.layout)
        return rows_in(self._records(), self.layout, str(self.given))

    def count(self) -> int | None:
        """About how many rows there are, where they can be read twice."""
        if not all(str(path) != "-" and path.is_file() for path in self.files):
            return None
        try:
            return sum(1 for _ in replace(self, files=self.requests or self.files)._records())
        except InputError:
            return None  # the run itself reports this, after the rows that come before it

    def _records(self) -> Iterator[Record]:
        for path in self.files:
            for record in read_records(path, expect=self.layout.expected()):
                yield replace(record, unit=f"{path.name}, {record.unit}")


def find_tables(paths: Sequence[Path], layout: Layout, skip: Skip) -> Tables:
    """Several paths must be the files of one batch. A folder's files are read in order of name."""
    files = tuple(file for path in paths for file in _files(path, skip))
    own_way = {"answer", "messages"} & set(layout.columns)  # the user says where the answers are
    first = next((path for path in files if not _is_empty(path)), files[0])
    if own_way or batch_kind(first) is None:
        if len(paths) > 1:
            raise _several(paths[0], paths[1])
        return Tables(paths[0], files, layout)
    kinds = list(map(batch_kind, files))
    for path, kind in zip(files, kinds, strict=True):
        if kind is None and not _is_empty(path):
            raise InputError(f"{first} is a file of an OpenAI batch, but {path} is not.")
    requests = tuple(path for path, kind in zip(files, kinds, strict=True) if kind == "requests")
    results = tuple(path for path, kind in zip(files, kinds, strict=True) if kind == "results")
    if not results and None in kinds:
        raise InputError(f"{files[kinds.index(None)]} is empty, so the batch has no results.")
    if not results:
        raise InputError(f"{first} holds a batch's requests. Name its output file too.")
    if not requests and "sources" in layout.required and not layout.sources:
        raise InputError(
            f"{first} holds a batch's answers, but not their sources. "
            "Name its input file too, or give --source FILE."
        )
    return Tables(paths[0], files, layout, requests, results)


def _is_empty(path: Path) -> bool:
    """As the error file of a batch that had no errors is."""
    return path.is_file() and not path.stat().st_size


def _files(path: Path, skip: Skip) -> list[Path]:
    if str(path) == "-" or not path.is_dir():
        return [path]

    def unless_marker(name: str, why: str) -> None:
        if not Path(name).name.startswith(("_", ".")):  # Spark leaves _SUCCESS and .crc files
            skip(name, why)

    tables = []
    for name, file in find_files([path], unless_marker).items():
        if is_table(file) and not file.name.startswith("_"):
            tables.append(file)
        else:
            unless_marker(name, f"it is not {_FORMATS}")
    if not tables:
        raise InputError(f"{path} holds no {_FORMATS} files.")
    return tables


def _several(first: Path, second: Path) -> InputError:
    return InputError(
        f"Give one file at a time, or a folder; got {first} and {second}. "
        "To give several documents, put --source before each."
    )
