"""The few things that pandas and Polars do differently. Neither library is imported here."""

import sys
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from troth.errors import InputError
from troth.io.records import Record
from troth.io.values import plain


def names_of(frame: Any) -> list[str]:
    """The columns' names. In pandas one may be a number or a tuple, and may be there twice."""
    _library(frame)
    return [
        ".".join(filter(None, map(str, name))) if isinstance(name, tuple) else str(name)
        for name in frame.columns
    ]


def records_of(frame: Any) -> Iterator[Record]:
    """Each row, counted from 1. A frame read from CSV has lists spelled out, as the file does."""
    names = names_of(frame)
    polars = _library(frame) == "polars"
    rows = frame.iter_rows() if polars else frame.itertuples(index=False, name=None)
    for number, row in enumerate(rows, 1):
        yield Record(number, dict(zip(names, map(_cell, row), strict=True)), unit="row", cells=True)


def with_columns(frame: Any, columns: Mapping[str, list[Any]], numbers: Collection[str]) -> Any:
    """A new frame. The columns named in `numbers` hold floats and the others text, even if null."""
    library = sys.modules[_library(frame)]
    if library.__name__ == "polars":
        return frame.with_columns(
            library.Series(name, cells, library.Float64 if name in numbers else library.String)
            for name, cells in columns.items()
        )
    joined = frame.copy()
    for name, cells in columns.items():
        # An array has no index, so pandas does not try to align it.
        joined[name] = library.Series(cells, dtype="float64" if name in numbers else "string").array
    return joined


def _library(frame: Any) -> str:
    for name in ("pandas", "polars"):
        if isinstance(frame, getattr(sys.modules.get(name), "DataFrame", ())):
            return name
    advice = "; call its collect() first" if hasattr(frame, "collect") else ""
    raise InputError(f"Expected a pandas or Polars DataFrame, not {type(frame).__name__}{advice}.")


def _cell(value: Any) -> Any:
    """A gap is None and an array is a list. Documents and messages stay the objects they are."""
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, list | tuple | dict) or hasattr(value, "model_dump"):
        return value
    return None if plain(value) is None else value
