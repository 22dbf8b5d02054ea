"""The sources of one row, as passages that can be looked up by word."""

import math
import re
from collections.abc import Sequence
from functools import cached_property, lru_cache
from itertools import pairwise, starmap

import numpy as np
from numpy.typing import NDArray

from troth.measure.grounding.wording import Wording, value_keys
from troth.report import Evidence, Source
from troth.text import lexicon
from troth.text.questions import is_question
from troth.text.statements import Statement, read_statements
from troth.text.words import FUNCTION_KEYS, compound_key, key_of, word_keys

# How a passage uses a word. These are bits, as it may use it more than once.
AFFIRMED, NEGATED, FALSE_FIELD, NULL_FIELD = 1, 2, 4, 8

_HYPHENATED = re.compile(r"([^\W\d_]+)- ?(?=([^\W\d_]+))")  # "clo- sure" is from a PDF
_TITLE = re.compile(
    r"(?!The )[A-Z][a-z]+(?: (?:of |and |for )?[A-Z][a-z]+){1,5}"
)  # may be an acronym
_Plain = tuple[str, str | None, str]  # a source's id, role and text


class Passage(Wording):
    def __init__(self, statement: Statement, source: _Plain, number: int) -> None:
        super().__init__(statement.text)
        self.statement, self.source, self.number = statement, source, number
        self.terms = set(self.keys)
        self.terms.update(key for found in self.quantities for key in value_keys(found))
        if "-" in self.text:
            self.terms.update(key_of(a + b) for a, b in _HYPHENATED.findall(self.text))
        self.terms.update(
            "".join(filter(str.isupper, name)).lower() for name in _TITLE.findall(self.text)
        )
        if statement.is_field:
            self.terms.update(_joined(self.words))
        self.antecedent: Passage | None = None  # what its "it" or "she" refers to
        self.implied = set(word_keys(statement.topic))

    @property
    def role(self) -> str | None:
        return self.source[1]

    @cached_property
    def usage(self) -> dict[str, int]:
        if self.statement.is_field and (self.statement.denied or self.statement.unknown):
            return self._field_usage()
        usage: dict[str, int] = {}
        if not any(self.negated):
            return dict.fromkeys(self.terms, AFFIRMED)
        for key, negated in zip(self.keys, self.negated, strict=True):
            usage[key] = usage.get(key, 0) | (NEGATED if negated else AFFIRMED)
        return dict.fromkeys(self.terms, AFFIRMED) | usage

    def _field_usage(self) -> dict[str, int]:
        """In "no parking garage" from `parking.garage: false`, only the garage is denied."""
        alone = len(self.statement.denied) + len(self.statement.unknown) > self.text.count(", ")
        usage = dict.fromkeys(self.terms, 0 if alone else AFFIRMED)
        for names, bit in (
            (self.statement.denied, FALSE_FIELD),
            (self.statement.unknown, NULL_FIELD),
        ):
            for name in names:
                usage.update(dict.fromkeys([*word_keys(name), *_joined(name.split())], bit))
        return usage

    def evidence(self) -> Evidence:
        name, role, text = self.source
        start, end = self.statement.start, self.statement.end
        return Evidence(source=name, start=start, end=end, text=text[start:end], role=role)


class Passages:
    """Sources are put in an order of their own first, so the order they came in changes nothing."""

    def __init__(self, sources: Sequence[_Plain]) -> None:
        self.all: list[Passage] = []
        self.holding: dict[str, list[int]] = {}
        self.implying: dict[str, list[int]] = {}
        self._arrays: dict[str, NDArray[np.int64]] = {}
        for source in sorted(sources, key=lambda s: (s[1] == "user", s[2], s[1] or "", s[0])):
            previous = None
            for statement in read_statements(source[2]):
                if source[1] == "user" and is_question(statement.text):
                    continue  # "It's 90 days, right?" supports nothing
                passage = Passage(statement, source, len(self.all))
                if passage.keys:
                    self._add(passage, previous)
                    previous = passage

    def _add(self, passage: Passage, previous: Passage | None) -> None:
        if previous and passage.words[0].lower() in lexicon.REFERRING:
            passage.antecedent = previous.antecedent or previous
            passage.implied.update(passage.antecedent.keys[:6])
        passage.implied -= passage.terms
        self.all.append(passage)
        for term in passage.terms - FUNCTION_KEYS:
            self.holding.setdefault(term, []).append(passage.number)
        for term in passage.implied - FUNCTION_KEYS:
            self.implying.setdefault(term, []).append(passage.number)

    def rarity(self, term: str) -> float:
        """From near 0 for a word in every passage, to 1 for a word in one or in none."""
        count = len(self.holding.get(term, ())) or 1
        return math.log(1 + (len(self.all) + 1) / count) / math.log(len(self.all) + 2)

    def numbers_with(self, term: str) -> NDArray[np.int64]:
        """`holding[term]` as an array."""
        if term not in self._arrays:
            self._arrays[term] = np.array(self.holding[term])
        return self._arrays[term]

    def beside(self, passage: Passage) -> list[Passage]:
        """The passages just after and before it in its own source."""
        numbers = (passage.number + 1, passage.number - 1)
        near = (self.all[number] for number in numbers if 0 <= number < len(self.all))
        return [other for other in near if other.source is passage.source]


def passages_of(sources: Sequence[Source]) -> Passages:
    """Earlier turns of the assistant are left out: an answer cannot rest on its own words."""
    return _indexed(tuple((s.id, s.role, s.text) for s in sources if s.role != "assistant"))


_indexed = lru_cache(maxsize=2)(Passages)  # many rows in a run often share their sources


def _joined(words: Sequence[str]) -> list[str]:
    """Keys for neighbours written as one word, so that `TakeOut` meets "takeout"."""
    return list(filter(None, starmap(compound_key, pairwise(words))))
