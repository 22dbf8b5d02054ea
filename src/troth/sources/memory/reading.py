"""Reads a question without a model: its words, its masked form, its quantities, what it asks."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

from troth.sources.memory import cues
from troth.sources.memory.equations import NUMBER
from troth.text.lexicon import NUMBER_WORDS
from troth.text.words import UNSPACED, key_of

NUMERAL, TOPIC = "N", "_"

_TOKEN = re.compile(rf"{NUMBER}|[{UNSPACED}]|[^\W\d_{UNSPACED}]+(?:['’]t\b)?|[^\w\s'’\"“”]")
_TITLE = re.compile(r"\b(mrs?|ms|dr|st) ?\.")
_STOPS = (".", "?", "!")


@dataclass(frozen=True)
class Reading:
    """`words` are stems, with N for a number. In `masked`, only the words of structure remain.

    `quantities` holds each number's place and value, and `asked` the places of what is asked.
    """

    words: list[str]
    masked: list[str]
    quantities: list[tuple[int, float]]
    asked: range


def read_question(question: str) -> Reading:
    plain = _TITLE.sub(r"\1", unicodedata.normalize("NFKC", question).casefold())
    tokens = _TOKEN.findall(plain)
    read = [_read(token) for token in tokens]
    return Reading(
        [word for word, _, _ in read],
        [mask for _, mask, _ in read],
        [(place, value) for place, (_, _, value) in enumerate(read) if value is not None],
        _asked(tokens),
    )


def mask(question: str) -> str:
    """The question without its topic. Words of like meaning become the name of their class.

    >>> mask("Ann had 5 red pears and ate 2. How many are left?")
    '_ had N _ and LOSE N . how many are LEFT ?'
    """
    return " ".join(squeezed(read_question(question).masked))


def squeezed(masked: Sequence[str]) -> list[str]:
    """A run of topic words counts as one."""
    return [m for at, m in enumerate(masked) if m != TOPIC or not at or masked[at - 1] != TOPIC]


def grams(words: Sequence[str], longest: int, prefix: str = "") -> Iterator[str]:
    for size in range(1, longest + 1):
        for run in zip(*(words[skip:] for skip in range(size)), strict=False):
            yield prefix + " ".join(run)


@lru_cache(maxsize=100_000)
def _read(token: str) -> tuple[str, str, float | None]:
    if token[-1].isdecimal():
        return NUMERAL, NUMERAL, float(token.replace(",", ""))
    if token in NUMBER_WORDS and token != "one":  # "each one", "the other one"
        return NUMERAL, NUMERAL, float(NUMBER_WORDS[token])
    if not token[0].isalpha():
        return token, token, None
    word = token if token in cues.GRAMMAR or token in cues.AS_WRITTEN else key_of(token)
    kind = cues.AS_WRITTEN.get(token, cues.CLASS_OF.get(word))
    amount = cues.AMOUNTS.get(token)
    return word, kind or (token if token in cues.GRAMMAR else TOPIC), amount and float(amount)


def _asked(tokens: Sequence[str]) -> range:
    """From the last asking word to the end of its sentence, or to a condition that follows."""
    places = [at for at, token in enumerate(tokens) if token in cues.ASKING]
    plain = [at for at in places if tokens[at] in ("how", "what")]
    opening = [at for at in places if not at or tokens[at - 1] in (*_STOPS, ",")]
    stops = [at + 1 for at, token in enumerate(tokens[:-1]) if token in _STOPS]
    start = (plain or opening or stops or [0])[-1]
    ends = (at for at in range(start + 1, len(tokens)) if tokens[at] in (*_STOPS, "if"))
    return range(start, next(ends, len(tokens)))
