"""Reads cells as people save them: any separator, a title above the header, empty rows."""

import csv
import re
from collections import Counter, deque
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import chain, islice

from troth import limits
from troth.errors import InputError
from troth.io.records import NOT_UTF8, Record, column_key
from troth.io.values import SURROGATE

Cells = tuple[int, Sequence[str] | csv.Error]  # a row, after the line that it starts on

_SEPARATORS = ",\t;|"
_HEAD_ROWS = 30
_HEAD_LINES = 200
_RULE = re.compile(r"[\s:]*+---[\s:+-]*+")


def delimited_records(lines: Iterator[str], expect: Collection[str]) -> Iterator[Record]:
    head = list(islice(lines, _HEAD_LINES))
    separator = max(_SEPARATORS, key=lambda one: _fit(_split(head, one), expect))
    return grid_records(_split(chain(head, lines), separator), expect, "line")


def grid_records(rows: Iterable[Cells], expect: Collection[str], unit: str) -> Iterator[Record]:
    filled = _filled(rows)
    head = list(islice(filled, _HEAD_ROWS))
    if not head:
        return
    at, header = _header(head, expect)
    names, body = _names(header), head[at + 1 :]
    if body and _is_rule(body[0][1]):
        del body[0]
    for line, cells in chain(body, filled):
        if isinstance(cells, csv.Error):
            yield Record(line, problem="its quotes do not pair up", unit=unit)
        elif problem := _problem(cells, len(names)):
            yield Record(line, problem=problem, unit=unit)
        elif not _repeats(cells, header):
            padded = chain(cells, [""] * (len(names) - len(cells)))
            values = dict(zip(names, padded, strict=False))
            yield Record(line, values, unit=unit, cells=True)


def _is_rule(cells: Sequence[str] | csv.Error) -> bool:
    """The line under the header of a Markdown table, or of what a database's shell printed."""
    return not isinstance(cells, csv.Error) and bool(_RULE.fullmatch("".join(cells)))


def _repeats(cells: Sequence[str], header: Sequence[str]) -> bool:
    """Files joined end to end repeat the header, each with its own byte-order mark."""
    if cells[0].startswith("\ufeff"):
        cells = [cells[0][1:].strip('"'), *cells[1:]]
    return cells == header


def _split(lines: Iterable[str], separator: str) -> Iterator[Cells]:
    # The csv module has one limit for the whole process, so this only ever raises it.
    csv.field_size_limit(max(csv.field_size_limit(), limits.LINE_BYTES))
    rest = iter(lines)
    again: deque[str] = deque()
    taken: list[str] = []
    line, reread_to = 1, 0

    def feed() -> Iterator[str]:
        size = 0
        while text := again.popleft() if again else next(rest, ""):
            size = size + len(text) if taken else len(text)
            limits.require_within(size, limits.LINE_BYTES, "or more characters in one row")
            taken.append(text)
            yield text
            if line < reread_to and len(taken) > _HEAD_LINES:
                return  # or a file of stray quotes would take quadratic time

    while True:
        try:
            for cells in csv.reader(
                feed(), delimiter=separator, skipinitialspace=True, strict=True
            ):
                yield line, cells
                line += len(taken)
                taken.clear()
            return
        except csv.Error as error:
            # A stray quote runs on into the rows below, so only its own line is given up.
            unquoted = separator == "\t" and len(taken) == 1
            yield line, taken[0].rstrip("\r\n").split("\t") if unquoted else error
            again.extendleft(reversed(taken[1:]))
            line, reread_to = line + 1, max(reread_to, line + len(taken))
            taken.clear()


def _filled(rows: Iterable[Cells]) -> Iterator[Cells]:
    return (row for row in rows if isinstance(row[1], csv.Error) or _width(row[1]))


def _width(cells: Sequence[str]) -> int:
    return next((at for at in range(len(cells), 0, -1) if cells[at - 1].strip()), 0)


def count_expected(cells: Iterable[str], expect: Collection[str]) -> int:
    """How many of the expected column names are among `cells`."""
    names = {column_key(cell) for cell in islice(cells, limits.COLUMNS) if len(cell) < 200}
    return len(names & {column_key(name) for name in expect})


def _header(head: Sequence[Cells], expect: Collection[str]) -> tuple[int, Sequence[str]]:
    """The first row with the most expected names; of those, the first wide enough to be one."""
    rows = [(at, cells) for at, (_, cells) in enumerate(head) if not isinstance(cells, csv.Error)]
    if not rows:
        return -1, ()
    widths = sorted(_width(cells) for _, cells in rows)
    usual = widths[len(widths) // 2]
    return max(rows, key=lambda row: (count_expected(row[1], expect), _width(row[1]) * 2 > usual))


def _fit(rows: Iterable[Cells], expect: Collection[str]) -> tuple[int, bool, int, int]:
    """How well a separator splits the top of a file."""
    head = list(islice(_filled(rows), _HEAD_ROWS))
    at, header = _header(head, expect)
    even = sum(not isinstance(c, csv.Error) and len(c) == len(header) for _, c in head[at + 1 :])
    return count_expected(header, expect), len(header) > 1, even, len(header)


def _names(header: Sequence[str]) -> list[str]:
    """A column with no name, such as pandas's index, is named by its position."""
    if any(SURROGATE.search(cell) or "\0" in cell for cell in header):
        raise InputError(f"the header cannot be read: {NOT_UTF8}")
    limits.require_within(_width(header), limits.COLUMNS, "columns")
    names = [cell.strip() or f"column {at}" for at, cell in enumerate(header[: _width(header)], 1)]
    if twice := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"two columns are named {twice[0]!r}; rename one")
    return names


def _problem(cells: Sequence[str], columns: int) -> str | None:
    if any(not cell.isascii() and SURROGATE.search(cell) for cell in cells):
        return NOT_UTF8
    if _width(cells) > columns:
        return (
            f"it has {_width(cells)} cells and the header has {columns}; "
            "put quotes around a cell that holds the separator"
        )
    return None
