"""Finds tables written as text: Markdown, or lines of tab-, comma- or semicolon-separated cells."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby

from troth.text.sentences import trimmed

_LINE = re.compile(r"[^\r\n]*(?:\r?\n|\r|$)")
_RULE = re.compile(r"[\s|:+-]*")
_CELLS = {
    mark: re.compile(
        rf'(?:^|(?<=[{mark}]))(?:[^\S{mark}]*"[^"]*"[^\S{mark}]*(?=[{mark}]|$)|[^{mark}]*)'
    )
    for mark in "|\t;,"
}
_LONGEST_HEADER = 40

Span = tuple[int, int]


@dataclass(frozen=True)
class Table:
    start: int
    end: int
    header: list[str]
    rows: list[list[Span]]  # as many cells as the header has


def find_tables(text: str, start: int = 0, end: int | None = None) -> Iterator[Table]:
    end = len(text) if end is None else end
    if text.find("\n", start, end) < 0:
        return
    lines = [trimmed(text, *line.span()) for line in _LINE.finditer(text, start, end)]
    place = 0
    while place < len(lines) - 1:
        table, used = _table_at(text, lines, place)
        if table:
            yield table
        place += used


def _table_at(text: str, lines: list[Span], place: int) -> tuple[Table | None, int]:
    """The table whose header is line `place`, if any, and how many lines were dealt with."""
    first = text[slice(*lines[place])]
    mark = next((mark for mark in _CELLS if mark in first), None)
    if mark is None or first.endswith((".", ":", "?", "!")) or _RULE.fullmatch(first):
        return None, 1
    header = [text[slice(*cell)].strip("*_` ") for cell in _cells(text, lines[place], mark)]
    spaced = mark in ",;" and f"{mark} " in first  # prose puts a space after these
    if spaced or len(header) < 2 or max(map(len, header)) > _LONGEST_HEADER:
        return None, 1
    if mark in ",;" and any(name[:1].isdigit() for name in header[:2]):
        return None, 1
    rows, last = [], place
    for number in range(place + 1, len(lines)):
        line = text[slice(*lines[number])]
        if not (line and _RULE.fullmatch(line)):
            cells = _cells(text, lines[number], mark)
            if len(cells) != len(header):
                break
            rows.append(cells)
        last = number
    if not rows:
        return None, last - place + 1
    return Table(lines[place][0], lines[last][1], header, rows), last - place + 1


def _cells(text: str, line: Span, mark: str) -> list[Span]:
    start, end = line
    if mark == "|":
        start += text.startswith("|", start, end)
        end -= text.endswith("|", start, end)
    found = (cell.span() for cell in _CELLS[mark].finditer(text[start:end]))
    cells = []
    for _, same in groupby(found, key=lambda span: span[0]):
        first, last = trimmed(text, *(start + offset for offset in max(same)))
        quoted = last - first >= 2 and text[first] == text[last - 1] == '"'
        cells.append((first + quoted, last - quoted))
    return cells
