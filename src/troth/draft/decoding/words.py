"""Holds the words and quantities of a reply, finished or not, against those of its sources.

This is the guide that needs no training, and what a trained guide's head is told besides the
network's state. It cannot see a wrong claim that is made of one source sentence's own words.
"""

import math
import re
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterator

from troth.measure.grounding.amounts import agrees
from troth.text import lexicon
from troth.text.quantities import find_quantities
from troth.text.sentences import split_sentences
from troth.text.words import (
    FUNCTION_KEYS,
    LIGHT_KEYS,
    UNSPACED,
    WORD,
    is_negation,
    key_of,
    word_keys,
)

# Each kind of word, and what it leaves of the chance that the reply is grounded.
# Trained guides are stored with weights in this order.
KINDS = {
    "plain": 1.0,  # carries no fact
    "open": 1.0,  # unfinished, and may yet become a word of the sources
    "begun": 0.5,  # the same, on too few letters to tell
    "follows": 1.0,  # follows the same word in the sources
    "found": 1.0,  # shares a source sentence with the last word that was found
    "jump": 0.4,  # in the sources, but somewhere else
    "idle": 0.2,  # opens a question, or is one more in a long run of words that carry no fact
    "asked": 0.2,  # only in the question
    "personal": 0.03,  # "I" or "my", where the sources do not speak so
    "unknown": 0.03,
    "name": 0.01,
    "number": 0.01,
    "negation": 0.05,  # added, or dropped
}
FEATURES = 2 * len(KINDS) + 4

_MAY_CHANGE = frozenset(["jump", "asked", "unknown", "name", "number", "negation"])
_PERSONAL = frozenset(["i", "me", "my", "mine", "myself"])
_SENTENCE_END = re.compile(r"[.!?]\W*\s|[\n。！？]")
_UNSPACED = re.compile(f"[{UNSPACED}]")  # each counts as a word
_HALF_WRITTEN = re.compile(r"(?:(?<=\d)[.,:]|['’]|\ufffd+)?\Z")
_NEGATION_REACH = 3  # words
_IDLE_RUN = 4  # words
_TELLING = 3  # letters


class SourceWords:
    def __init__(self, sources: str, question: str = "") -> None:
        sources = _spaced(sources)
        self._folded = sources.casefold()
        self._asked = frozenset(word_keys(_spaced(question)))
        self._quantities = find_quantities(sources)
        self._sentences: dict[str, set[int]] = defaultdict(set)  # the sentences with each key
        self._affirmed: dict[str, set[int]] = defaultdict(set)  # those that do not deny it
        self._denying: set[int] = set()
        self._pairs: set[tuple[str, str]] = set()
        for number, (start, end) in enumerate(split_sentences(sources)):
            previous, reach = "", 0
            for word in WORD.findall(sources[start:end]):
                key = key_of(word)
                self._sentences[key].add(number)
                self._pairs.add((previous, key))
                if not reach:
                    self._affirmed[key].add(number)
                previous, reach = key, _NEGATION_REACH if is_negation(word) else max(reach - 1, 0)
                if is_negation(word):
                    self._denying.add(number)
        self._spellings = sorted({*WORD.findall(self._folded), *lexicon.FUNCTION})

    def score(self, text: str, ended: bool) -> float:
        """From 0 to 1. Every word that the sources do not account for lowers it for good."""
        return math.prod(KINDS[kind] for kind in self.kinds(text, ended))

    def features(self, text: str, ended: bool) -> list[float]:
        """How many words there are of each kind, which kind the last is, and some totals."""
        kinds = self.kinds(text, ended)
        counts, last = Counter(kinds), kinds[-1] if kinds else "plain"
        held = counts["follows"] + counts["found"]
        doubted = sum(count for kind, count in counts.items() if KINDS[kind] < 1)
        return [
            *(math.log1p(counts[kind]) for kind in KINDS),
            *(float(kind == last) for kind in KINDS),
            *(math.log1p(len(kinds)) / 2, (held - doubted) / (held + doubted + 1)),
            *(float(not doubted), float(ended)),
        ]

    def kinds(self, text: str, ended: bool) -> list[str]:
        """The kind of each word. Unless the reply has `ended`, its last word may still grow."""
        text = _spaced(text)
        words = list(WORD.finditer(text))
        kinds = list(self._by_words(text, words))
        for said in find_quantities(text):
            inside = [
                at for at, w in enumerate(words) if w.end() > said.start and w.start() < said.end
            ]
            if any(agrees(said, given) for given in self._quantities):
                for at in inside:  # rounded, converted or spelled in another way
                    kinds[at] = "found" if kinds[at] in ("unknown", "name", "number") else kinds[at]
            elif said.dimension and text[said.start : said.end].casefold() not in self._folded:
                for at in inside[-1:]:
                    kinds[at] = "number"
        if words and not ended and kinds[-1] in _MAY_CHANGE and self._may_grow(text, words[-1]):
            word = words[-1][0]
            kinds[-1] = "begun" if len(word) < _TELLING and word.islower() else "open"
        return kinds

    def _by_words(self, text: str, words: list[re.Match[str]]) -> Iterator[str]:
        near: set[int] = set()  # the source sentences that this sentence is following
        previous, denied, end, idle = "", False, 0, 0
        for match in words:
            word, key = match[0], key_of(match[0])
            if _SENTENCE_END.search(text, end, match.start()):
                near, previous, denied, idle = set(), "", False, 0
            holders = self._sentences.get(key)
            empty = key in FUNCTION_KEYS or (key in LIGHT_KEYS and not holders)
            idle = idle + 1 if empty else 0
            if is_negation(word):
                denied = True
                yield "plain" if (near & self._denying if near else self._denying) else "negation"
            elif key in _PERSONAL and not holders:
                yield "personal"
            elif empty:
                asks = not previous and word.lower() in lexicon.AUXILIARIES
                strays = (asks or idle >= _IDLE_RUN) and (previous, key) not in self._pairs
                yield "idle" if strays else "plain"
            elif holders:
                shared = near & holders
                if not denied and shared and shared.isdisjoint(self._affirmed.get(key, ())):
                    yield "negation"
                elif near and not shared:
                    yield "jump"
                else:
                    yield "follows" if (previous, key) in self._pairs else "found"
                near = shared or holders
            elif key in self._asked:
                yield "asked"
            elif key[0].isdigit():
                yield "number"
            else:
                yield "name" if previous and word[0].isupper() else "unknown"
            previous, end = key, match.end()

    def _may_grow(self, text: str, last: re.Match[str]) -> bool:
        if not _HALF_WRITTEN.match(text, last.end()):
            return False
        begun = text[last.start() :].rstrip("\ufffd").casefold()
        place = bisect_left(self._spellings, begun + "\0")  # the first that is longer
        return place < len(self._spellings) and self._spellings[place].startswith(begun)


def _spaced(text: str) -> str:
    return text if text.isascii() else _UNSPACED.sub(r" \g<0> ", text)
