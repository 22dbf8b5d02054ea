"""Finds a quotation's words in a text, or failing that the wording that is closest to them.

Typography is no difference: case, accents, ligatures, spacing, punctuation, the shape of quotation
marks and dashes, and a hyphen at the end of a line.
"""

import re
import unicodedata
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, lru_cache
from itertools import accumulate, islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from troth.text.words import UNSPACED, is_negation

_WORD = re.compile(
    rf"""\\[nrt]|[{UNSPACED}]|[%$€£¥<>≤≥](?=[ ]?\d)|%|(?<![\w)%])[-−](?=\d)
        |(?:[^\W_{UNSPACED}]|[\u0300-\u036f]|\u00ad(?:\r?\n)?|\\u00[c-f]\w
            |(?<=\w)(?:['’ʼ]|\\u2019)(?=\w)|(?<=\d)[.,](?=\d))++|(?:\\u[0-9a-f]{{4}})""",
    re.VERBOSE,
)
_ESCAPE = re.compile(r"\\u([0-9a-fA-F]{4})|\\[nrt]")
_UNSEEN = re.compile(r"[\u0300-\u036f\u00ad'’ʼ“”‘–—…]|,(?=\d{3})")
_JOINING = re.compile(r"[-‐‑]\s*|\.| ['’]")
_EDITED = re.compile(r"\[(?=\w\]\w)|(?<=\[\w)\](?=\w)")  # "[T]he"
_GAP = re.compile(r"\[[^\[\]]{0,60}\]|\(sic\)|…|\.(?: ?\.){2,}")
_SENTENCE_END = re.compile(r"[.!?\n\"“”]")
_MOST_TRIED = 50  # places where the first part of a quotation with gaps is tried
_SHORT_GAP = 3


class Match(NamedTuple):
    """Words `first` up to `last` of a text, and the share of the quotation that agrees."""

    first: int
    last: int
    likeness: float


class Words:
    def __init__(self, text: str) -> None:
        self.text = text
        found = [(one, key) for one in _WORD.finditer(text) if (key := _key(one[0]))]
        self.keys = [key for _, key in found]
        self.spans = [one.span() for one, _ in found]
        self._run = "".join(self.keys)
        self._edges = list(accumulate(map(len, self.keys), initial=0))

    def __len__(self) -> int:
        return len(self.keys)

    def span(self, first: int, last: int) -> tuple[int, int]:
        return self.spans[first][0], self.spans[last - 1][1]

    def find(self, wanted: "Words", since: int = 0) -> Iterator[Match]:
        """Each place that has these words, from word `since` on."""
        at = self._edges[since] - 1
        while (at := self._run.find(wanted._run, at + 1)) >= 0:
            first, last = (bisect_left(self._edges, edge) for edge in (at, at + len(wanted._run)))
            if (self._edges[first], self._edges[last]) != (at, at + len(wanted._run)):
                continue
            ours, theirs = self._breaks(first, last), wanted._breaks(0, len(wanted))
            if all(ours.get(edge, theirs.get(edge)) for edge in ours.keys() ^ theirs.keys()):
                yield Match(first, last, 1.0)

    def closest(self, wanted: "Words") -> Match | None:
        """The stretch at the least edit distance, near where the most of its words crowd."""
        numbers, vocabulary = self._numbered
        asked = np.array([vocabulary.get(key, -1) for key in wanted.keys])
        shared = np.isin(numbers, asked)
        if 3 * shared.sum() < len(asked):  # too few to be its wording
            return None
        weights = np.cumsum(shared / np.sqrt(np.bincount(numbers)[numbers]))
        size = len(asked)
        crowd = weights - np.concatenate([np.zeros(size), weights])[: len(weights)]
        found = []
        for _ in range(3):
            peak = int(crowd.argmax())
            low, high = max(peak - 2 * size - 3, 0), peak + size + 4
            found.append(self._aligned(asked, numbers[low:high], low))
            crowd[max(peak - size, 0) : peak + size] = 0
            if crowd.max() <= 0:
                break
        return max(found, key=lambda match: match.likeness)

    def _aligned(self, asked: NDArray[np.intp], near: NDArray[np.intp], low: int) -> Match:
        ends = _distances(asked, near)
        last = self._furthest(ends, lambda end: low + end)
        starts = _distances(asked[::-1], near[:last][::-1], anchored=True)
        first = last - self._furthest(starts, lambda size: low + last - size)
        return Match(low + first, low + last, 1 - int(ends[last]) / len(asked))

    def _furthest(self, distances: NDArray[np.intp], edge: Callable[[int], int]) -> int:
        """The first best length, and on while the sentence lasts and it fits no worse, so that a
        word that was replaced at either end is shown."""
        size = int(distances.argmin())
        while size + 1 < len(distances) and distances[size + 1] == distances[size]:
            if 0 < edge(size) < len(self) and _SENTENCE_END.search(self._before(edge(size))):
                break
            size += 1
        return size

    @cached_property
    def _numbered(self) -> tuple[NDArray[np.intp], dict[str, int]]:
        vocabulary: dict[str, int] = {}
        numbers = [vocabulary.setdefault(key, len(vocabulary)) for key in self.keys]
        return np.array(numbers, np.intp), vocabulary

    def _before(self, word: int) -> str:
        return self.text[self.spans[word - 1][1] : self.spans[word][0]]

    def _breaks(self, first: int, last: int) -> dict[int, bool]:
        """Where the letters part into words, and whether the other text may run on there."""
        return {
            self._edges[word] - self._edges[first]: self._may_run_on(word)
            for word in range(first + 1, last)
        }

    def _may_run_on(self, word: int) -> bool:
        """As after "clo-" at the end of a line, and in a tokeniser's "does n't" and "it 's"."""
        if (self.keys[word - 1][-1] + self.keys[word][0]).isdigit():
            return False
        return self.keys[word] == "nt" or bool(_JOINING.fullmatch(self._before(word)))


@lru_cache(maxsize=64)
def words_of(text: str) -> Words:
    return Words(text)


class Quotation:
    """A quotation's words, and the `parts` between its ellipses and editorial brackets."""

    def __init__(self, text: str) -> None:
        text = _EDITED.sub("\u00ad", text)
        self.words = Words(_GAP.sub(lambda gap: _kept(gap[0]) or " " * len(gap[0]), text))
        self._whole = Words(text)
        pieces = _GAP.sub(lambda gap: _kept(gap[0]) or "\0", text).split("\0")
        self.parts = [words for words in map(Words, pieces) if len(words)]

    def exactly_in(self, source: Words) -> Match | None:
        if not self.parts:
            return None
        whole = next(source.find(self._whole), None)
        if whole or (len(self.parts) == 1 and len(self.parts[0]) == len(self._whole)):
            return whole
        starts = islice(source.find(self.parts[0]), _MOST_TRIED)
        found = filter(None, (_followed(source, start, self.parts[1:]) for start in starts))
        return min(found, key=lambda match: match.last - match.first, default=None)

    def closest_in(self, source: Words) -> Match | None:
        """Parts are also matched one by one, since a gap may stand for any number of words."""
        whole = source.closest(self.words)
        each = [source.closest(part) for part in self.parts] if len(self.parts) > 1 else []
        if not each or not all(each):
            return whole
        found = [match for match in each if match]
        agreed = sum(one.likeness * len(part) for one, part in zip(found, self.parts, strict=True))
        first, last = min(one.first for one in found), max(one.last for one in found)
        apart = Match(first, last, agreed / len(self.words))
        return whole if whole and whole.likeness >= apart.likeness else apart


def _followed(source: Words, match: Match, parts: Sequence[Words]) -> Match | None:
    """An ellipsis may leave out anything, but not just the word that reverses the sense."""
    for part in parts:
        if (later := next(source.find(part, match.last), None)) is None:
            return None
        if later.first - match.last <= _SHORT_GAP:
            left_out = (source.text[a:b].lower() for a, b in source.spans[match.last : later.first])
            if any(map(is_negation, left_out)):
                return None
        match = match._replace(last=later.last)
    return match


def _kept(gap: str) -> str:
    """An editor's brackets may explain, but a denial in them counts as quoted."""
    return gap if any(map(is_negation, gap.strip("[]").lower().split())) else ""


def _distances(
    asked: NDArray[np.intp], text: NDArray[np.intp], *, anchored: bool = False
) -> NDArray[np.intp]:
    """Item n is the least edit distance to a stretch of `text` that ends at n (Sellers, 1980).

    The stretch may start anywhere, unless it is `anchored` at 0.
    """
    steps = np.arange(len(text) + 1)
    row = steps * anchored
    for word in asked:
        best = row + 1
        best[1:] = np.minimum(best[1:], row[:-1] + (text != word))
        row = np.minimum.accumulate(best - steps) + steps
    return row


def _key(word: str) -> str:
    if word.isascii() and word.isalpha():
        return word.lower()
    word = _ESCAPE.sub(lambda code: chr(int(code[1], 16)) if code[1] else "", word)
    key = unicodedata.normalize("NFKD", _UNSEEN.sub("", word)).casefold()
    return "".join(_UNSEEN.sub("", key).replace("−", "-").split())
