"""A text file's lines, without what copying and old exporters leave around a table."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain, repeat
from typing import TextIO

from troth import limits

_OPENING_FENCE = re.compile(r"\s*+```\w*+\s*+")
_PADDING = "\0\x1a"  # Ctrl-Z ends a file that Windows's `copy` joined


def read_lines(text: TextIO) -> Iterator[str]:
    """A line that is left out is blank, so that the others keep their numbers."""
    first, lines = first_filled(_bounded(text), 1)
    return _unfenced(lines) if first and _OPENING_FENCE.fullmatch(first[0]) else lines


def first_filled(lines: Iterator[str], count: int) -> tuple[list[str], Iterator[str]]:
    """The first `count` lines that are not blank, stripped, and all the lines again."""
    filled: list[str] = []
    seen: list[Iterable[str]] = []
    blank = 0  # counted, since a small gzip file can hold billions
    for line in lines:
        if not line.strip():
            blank += 1
            continue
        filled.append(line.strip())
        seen += [repeat("\n", blank), [line]]
        blank = 0
        if len(filled) == count:
            break
    return filled, chain(*seen, lines)


def _bounded(text: TextIO) -> Iterator[str]:
    while line := text.readline(limits.LINE_BYTES + 1):
        limits.require_within(len(line), limits.LINE_BYTES, "or more characters on one line")
        if line := line.rstrip(_PADDING):  # only the last line has no line end
            yield line


def _unfenced(lines: Iterator[str]) -> Iterator[str]:
    """Without the first and last fence. One between them is part of a cell."""
    for line in lines:
        yield "\n"
        if line.strip():
            break
    fence, blank = "", 0
    for line in lines:
        if fence and not line.strip():
            blank += 1
            continue
        if fence:
            yield from chain([fence], repeat("\n", blank))
        fence, blank = line if line.strip() == "```" else "", 0
        if not fence:
            yield line
