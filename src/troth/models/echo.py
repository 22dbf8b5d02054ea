"""Small models copy the prompt's fence markers into their replies."""

import re

from troth.errors import ModelError

_FENCE = re.compile(r"<<<[A-Z][A-Z ]{0,40}>>>\n?")


def without_markers(reply: str) -> str:
    return _FENCE.sub("", reply).strip()


def unfenced(reply: str) -> str:
    """`reply` without the markers. One that had nothing else is a failed call."""
    words = without_markers(reply)
    if reply and not words:
        raise ModelError("the model's reply held only the prompt's markers")
    return words
