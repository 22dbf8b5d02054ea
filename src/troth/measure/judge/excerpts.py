"""Chooses the sentences of the sources that the judge sees for a claim, in any language."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from troth.measure.judge.steering import is_steering
from troth.report import Evidence, Source
from troth.text.sentences import split_sentences
from troth.text.words import UNSPACED

# Scripts that put no spaces between words: Thai, Lao, Burmese, Khmer, Japanese, Chinese.
_TERM = re.compile(rf"([{UNSPACED}]+)|(?:[^\W{UNSPACED}]|[\u0300-\u036f\u0900-\u0dff])+")
_STEM_CHARS = 6
_COMMON = 2000  # sentences; a term that is in more of them locates nothing
_LABEL_CHARS = 6  # the number before each sentence


@dataclass(frozen=True)
class Excerpt:
    sentences: list[Evidence]
    narrowed: bool

    @property
    def size(self) -> int:
        return sum(map(_size, self.sentences))


class Shelf:
    """One row's sources as sentences, indexed by those `queries` that will be looked up."""

    def __init__(self, sources: Sequence[Source], queries: Sequence[str]) -> None:
        self.sentences: list[Evidence] = []
        self.withheld = 0
        self._openings: dict[str, int] = {}
        for source in sources:
            self._add(source)
        self._size = sum(map(_size, self.sentences))
        self._places = {(one.source, one.start): i for i, one in enumerate(self.sentences)}
        self._holders: dict[str, list[int]] = defaultdict(list)
        wanted = {term for query in queries for term in _terms(query)}
        for place, sentence in enumerate(self.sentences):
            for term in wanted.intersection(_terms(sentence.text)):
                self._holders[term].append(place)

    def excerpt(self, query: str, chars: int, leads: Sequence[Evidence] = ()) -> Excerpt:
        """Everything if it fits in `chars`. Or else `leads` and the best matches, in context."""
        if self._size <= chars:
            return Excerpt(self.sentences, narrowed=False)
        led = [
            self._places[key] for one in leads if (key := (one.source, one.start)) in self._places
        ]
        chosen: set[int] = set()
        for place in [*led, *self._ranked(query)]:
            source = self.sentences[place].source
            # A source's opening is its title or its table's header.
            for near in (place, place - 1, place + 1, self._openings[source]):
                if near in chosen or not 0 <= near < len(self.sentences):
                    continue
                sentence = self.sentences[near]
                if sentence.source == source and _size(sentence) <= chars:
                    chosen.add(near)
                    chars -= _size(sentence)
            if place not in chosen:
                break
        return Excerpt([self.sentences[place] for place in sorted(chosen)], narrowed=True)

    def _add(self, source: Source) -> None:
        if source.role == "assistant":
            return
        for start, end in split_sentences(source.text):
            text = source.text[start:end]
            if is_steering(text):
                self.withheld += 1
            elif not (source.role == "user" and text.endswith(("?", "？", "؟"))):
                self._openings.setdefault(source.id, len(self.sentences))
                self.sentences.append(
                    Evidence(source=source.id, start=start, end=end, text=text, role=source.role)
                )

    def _ranked(self, query: str) -> list[int]:
        scores: dict[int, float] = defaultdict(float)
        lists = sorted(filter(None, map(self._holders.get, sorted(set(_terms(query))))), key=len)
        for holders in [one for one in lists if len(one) <= _COMMON] or lists[:1]:
            weight = math.log(1 + len(self.sentences) / len(holders))
            for place in holders:
                scores[place] += weight
        return sorted(scores, key=lambda place: (-scores[place], self.sentences[place].text))


def _size(sentence: Evidence) -> int:
    return len(sentence.text) + _LABEL_CHARS


def _terms(text: str) -> Iterator[str]:
    """The starts of words, which is stemming enough, or pairs of characters in unspaced text."""
    for found in _TERM.finditer(text.casefold()):
        if run := found[1]:
            yield from (run[i : i + 2] for i in range(max(len(run) - 1, 1)))
        else:
            yield found[0][:_STEM_CHARS] if found[0].isalpha() else found[0]
