"""Keeps users' text from acting on a terminal."""

import re

# Control characters but tab and newline, the marks that reorder text, and halves of pairs.
_ACTIVE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def safe(text: str) -> str:
    """`text` with each control character shown as a symbol, such as ␛. Offsets do not move.

    Print the result as `rich.text.Text`, never as a string, which rich would read as markup.
    """
    return _ACTIVE.sub(_symbol, text)


def one_line(text: str, width: int = 100) -> str:
    """Safe text on one line, ending in an ellipsis if it is longer than `width`."""
    line = " ".join(safe(text[: width * 20]).split())
    return line if len(line) <= width and len(text) <= width * 20 else line[: width - 1] + "…"


def _symbol(found: re.Match[str]) -> str:
    if found[0] == "\r":
        return " "
    return chr(0x2400 + ord(found[0])) if found[0] < " " else "\ufffd"
