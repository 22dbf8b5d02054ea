"""The words around a stretch of a source, for showing it in place."""

import re

CONTEXT_CHARS = 90


def context(text: str, start: int, end: int) -> tuple[str, str]:
    """A few whole words from before `start` and after `end`, with "…" where the text goes on."""
    before, after = text[max(start - CONTEXT_CHARS, 0) : start], text[end : end + CONTEXT_CHARS]
    if start > CONTEXT_CHARS:
        before = "…" + re.sub(r"^\S*\s+", "", before)
    if end + CONTEXT_CHARS < len(text):
        after = (after.rpartition(" ")[0] or after) + "…"
    return before, after
