"""Cuts a long text into pieces at its strongest breaks, keeping offsets."""

import re
from collections.abc import Iterator

# Strongest first. A bare line end ranks below a sentence end, because PDF and mail wrap lines.
_BREAKS = tuple(
    re.compile(pattern)
    for pattern in (
        r"\n(?=#{1,6} )",
        r"\n[ \t\r]*\n",
        r"[.!?。！？][\"'”’)\]]*[ \t\r]*\n",
        r"(?<=[^\W_]{3})(?<!Mrs|Fig|Inc)[.!?][\"'”’)\]]* +(?=[^a-z0-9])|[。！？]",
        r"\n",
        r"[.;:,] ",
        r"\s",
    )
)
_VISIBLE = re.compile(r"\S")


def split_passages(text: str, size: int, overlap: int = 0) -> Iterator[tuple[int, int]]:
    """Spans of at most `size` characters that leave out nothing but white space.

    Each begins up to `overlap` characters before the end of the last, at a break.
    """
    position, stop = 0, len(text.rstrip())
    while visible := _VISIBLE.search(text, position):
        start = visible.start()
        if stop - start <= size:
            yield start, stop
            return
        cut = max(_breaks(text, start + size // 3, start + size), default=start + size)
        yield start, start + len(text[start:cut].rstrip())
        position = min(_breaks(text, cut - min(overlap, size // 4), cut - 2), default=cut)


def _breaks(text: str, low: int, high: int) -> list[int]:
    """Where each break of the strongest kind between `low` and `high` ends."""
    for pattern in _BREAKS:
        if ends := [match.end() for match in pattern.finditer(text, low, max(low, high))]:
            return ends
    return []
