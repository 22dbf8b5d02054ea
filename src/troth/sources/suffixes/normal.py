"""The white-space normalisation that QUIP was published with, and the way back to the original.

Runs of CR and LF become one newline, other runs of white space one space, and a space after a
newline goes. Case and punctuation are kept.
"""

import re
from bisect import bisect_right
from collections.abc import Iterator

from troth.io.values import whole_characters

WIDTH = 25  # characters in one QUIP window

_UNEVEN = re.compile(r"\s(?:\s+|(?<![ \n]))")
_LINE_ENDS = re.compile(r"[\r\n]+")
_VISIBLE = re.compile(r"\S")


def normalise(text: str) -> str:
    return evened(whole_characters(text).strip())


def evened(text: str) -> str:
    """Normalised but for the ends, so that parts of a text can be done one at a time."""
    return _UNEVEN.sub(_even, text)


def blocks(text: str, size: int) -> Iterator[tuple[int, int]]:
    """Spans that cover the stripped text. No cut divides a run of white space."""
    stop = len(text.rstrip())
    visible = _VISIBLE.search(text)
    while visible:
        start = visible.start()
        visible = _VISIBLE.search(text, start + size)
        yield start, visible.start() if visible else stop


class Normalised:
    """`text` is the normal form of `given`."""

    def __init__(self, given: str) -> None:
        self.given, self.text = given, normalise(given)
        self._places, self._lost = [0], [len(given) - len(given.lstrip())]
        for run in _UNEVEN.finditer(given, self._lost[0]):
            self._lost.append(self._lost[-1] + len(run[0]) - len(_even(run)))
            self._places.append(run.end() - self._lost[-1])

    def original(self, start: int, end: int) -> tuple[int, int]:
        """Where a span of `text` that begins and ends with a visible character was given."""
        first, last = (
            at + self._lost[bisect_right(self._places, at) - 1] for at in (start, end - 1)
        )
        return first, last + 1


def _even(run: re.Match[str]) -> str:
    """A line of nothing but spaces parts two runs of line ends, so it leaves an empty line."""
    return " " * (run[0][0] not in "\r\n") + "\n" * len(_LINE_ENDS.findall(run[0]))
