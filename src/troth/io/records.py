"""One row of any table, and how its columns are named."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

NOT_UTF8 = 'it is not UTF-8 text; save the file as UTF-8 (in Excel, "CSV UTF-8")'


@lru_cache(maxsize=2**15)
def column_key(name: str) -> str:
    """What is left of a column's name without its case, spaces, hyphens and underscores."""
    return re.sub(r"[\s_\-\u200b\ufeff]+", "", unicodedata.normalize("NFKC", name)).casefold()


def find_column(names: Iterable[str], wanted: str) -> str | None:
    """The name among `names` that means `wanted`. An exact match comes first."""
    alike = [name for name in names if column_key(name) == column_key(wanted)]
    return wanted if wanted in alike else next(iter(alike), None)


@dataclass(frozen=True)
class Record:
    """A row's values by column name. One that could not be read has a `problem` and no values."""

    line: int  # from 1
    values: dict[str, Any] = field(default_factory=dict)
    problem: str | None = None
    unit: str = "line"  # what `line` counts: "row" in Parquet, Excel and a JSON array
    cells: bool = False  # from CSV or Excel, where every value is text and a list is spelled out

    @property
    def place(self) -> str:
        return f"{self.unit} {self.line}"

    def get(self, column: str) -> Any:
        """The value under `column`, however the header is cased or spaced; None if absent."""
        name = find_column(self.values, column)
        return None if name is None else self.values[name]
