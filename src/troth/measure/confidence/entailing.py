"""Asks the local entailment model, and only about what spelling alone cannot settle."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from troth.measure.confidence.reading import content_keys
from troth.measure.confidence.values import Key, key_of
from troth.models.entailment import load_entailment
from troth.text.claims import split_claims

Pair = tuple[str, str]  # premise, hypothesis


class Chances(NamedTuple):
    contradiction: float
    entailment: float


class Finding(NamedTuple):
    """What one text says of one statement."""

    contradiction: float
    entailment: float
    shared_words: float


@dataclass(frozen=True)
class _Passage:
    statements: list[str]
    words: list[frozenset[str]]
    keys: frozenset[Key]


class Entailer:
    """Serves one row, and remembers its results, so that signals share the work. It blocks."""

    def __init__(self, question: str | None) -> None:
        self._question = question
        self._known: dict[Pair, Chances] = {}
        self._passages: dict[str, _Passage] = {}

    def chances(self, pairs: Sequence[Pair]) -> list[Chances]:
        if new := [pair for pair in dict.fromkeys(pairs) if pair not in self._known]:
            for pair, reading in zip(new, load_entailment().read(new), strict=True):
                weights = np.exp(reading.logits - reading.logits.max())
                self._known[pair] = Chances(*map(float, weights[:2] / weights.sum()))
        return [self._known[pair] for pair in pairs]

    def statements(self, text: str) -> list[str]:
        """What `text` asserts, in sentences that stand alone: "Paris" takes in its question."""
        return self._passage(text).statements

    def findings(self, statements: Sequence[str], text: str) -> list[Finding]:
        """Each statement is held against the two sentences of `text` that have most of its words.

        That costs a third of what reading a whole paragraph does, and suits a text of any length.
        """
        passage = self._passage(text)
        if not passage.statements:
            return [Finding(0.0, 0.0, 0.0)] * len(statements)
        pairs = {
            statement: (_nearest(statement, passage), statement)
            for statement in statements
            if key_of(statement) not in passage.keys
        }
        chances = dict(zip(pairs, self.chances(list(pairs.values())), strict=True))
        vocabulary = frozenset[str]().union(*passage.words)
        findings = []
        for statement in statements:
            words = set(content_keys(statement))
            shared = len(words & vocabulary) / max(len(words), 1)
            findings.append(Finding(*chances.get(statement, (0.0, 1.0)), shared))
        return findings

    def _passage(self, text: str) -> _Passage:
        if text not in self._passages:
            pieces = split_claims(text, self._question)
            statements = [piece.statement for piece in pieces if piece.kind == "claim"]
            words = [frozenset(content_keys(statement)) for statement in statements]
            self._passages[text] = _Passage(statements, words, frozenset(map(key_of, statements)))
        return self._passages[text]


def _nearest(statement: str, passage: _Passage) -> str:
    wanted, places = set(content_keys(statement)), range(len(passage.words))
    first = max(places, key=lambda place: len(wanted & passage.words[place]))
    wanted -= passage.words[first]
    second = max(places, key=lambda place: len(wanted & passage.words[place]))
    chosen = {first, second} if wanted & passage.words[second] else {first}
    return " ".join(passage.statements[place] for place in sorted(chosen))
