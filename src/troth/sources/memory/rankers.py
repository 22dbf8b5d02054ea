"""The ways to search a memory. Each turns entries and questions into arrays, and scores them."""

from collections.abc import Iterator, Sequence
from typing import Protocol

import numpy as np

from troth.models.embedding import load_embedder
from troth.sources.memory import terms
from troth.sources.memory.entries import Entry, question_key
from troth.sources.memory.reading import grams, read_question, squeezed
from troth.sources.memory.structure import Structure
from troth.sources.memory.terms import Array, Arrays
from troth.text.words import word_keys

_K1, _B = 1.2, 0.75  # BM25's usual constants


class Ranker(Protocol):
    @property
    def version(self) -> str:
        """An index of another version is built again, so change it with any feature or weight."""

    def fit(self, entries: Sequence[Entry]) -> Arrays:
        """What it learns from the entries, of which there is at least one."""

    def encode(self, model: Arrays, entries: Sequence[Entry]) -> Arrays:
        """Arrays with a row for each entry."""

    def query(self, model: Arrays, question: str) -> Arrays: ...

    def scores(self, query: Arrays, encoded: Arrays) -> Array: ...


class Masked:
    """TF-IDF over runs of up to three words, with the topic masked on both sides."""

    version = "1"

    def fit(self, entries: Sequence[Entry]) -> Arrays:
        return {"rarity": terms.rarity(terms.present(_masked(one.question) for one in entries))}

    def encode(self, model: Arrays, entries: Sequence[Entry]) -> Arrays:
        found = terms.present(_masked(one.question) for one in entries)
        return {"terms": terms.weighted(found, model["rarity"])}

    def query(self, model: Arrays, question: str) -> Arrays:
        return {"terms": terms.weighted(terms.present([_masked(question)]), model["rarity"])}

    def scores(self, query: Arrays, encoded: Arrays) -> Array:
        return terms.products(encoded["terms"], query["terms"])


class Keywords(Masked):
    """BM25 over the words as they stand."""

    def fit(self, entries: Sequence[Entry]) -> Arrays:
        found = terms.counts(word_keys(one.question) for one in entries)
        return {"rarity": terms.rarity(found) - 0.999, "length": found.sum() / len(entries) or 1.0}

    def encode(self, model: Arrays, entries: Sequence[Entry]) -> Arrays:
        found = terms.counts(word_keys(one.question) for one in entries)
        lengths = np.repeat(np.ravel(found.sum(axis=1)), np.diff(found.indptr)) / model["length"]
        found.data *= (_K1 + 1) / (found.data + _K1 * (1 - _B + _B * lengths))
        return {"terms": found}

    def query(self, model: Arrays, question: str) -> Arrays:
        found = terms.present([word_keys(question)])
        found.data *= model["rarity"][found.indices]
        return {"terms": found}


class Embedding:
    """The cosine of sentence embeddings. It downloads a small model on first use."""

    @property
    def version(self) -> str:
        return load_embedder().name

    def fit(self, entries: Sequence[Entry]) -> Arrays:
        return {}

    def encode(self, model: Arrays, entries: Sequence[Entry]) -> Arrays:
        return {"vectors": np.array([load_embedder().embed(one.question) for one in entries])}

    def query(self, model: Arrays, question: str) -> Arrays:
        return {"vector": load_embedder().embed(question)}

    def scores(self, query: Arrays, encoded: Arrays) -> Array:
        return encoded["vectors"] @ query["vector"]


class Random:
    """The baseline that any other must beat. One question always draws the same entries."""

    version = "1"

    def fit(self, entries: Sequence[Entry]) -> Arrays:
        return {}

    def encode(self, model: Arrays, entries: Sequence[Entry]) -> Arrays:
        return {"blank": np.zeros(len(entries), np.int8)}

    def query(self, model: Arrays, question: str) -> Arrays:
        return {"source": np.random.default_rng(int(question_key(question), 16))}

    def scores(self, query: Arrays, encoded: Arrays) -> Array:
        return query["source"].random(len(encoded["blank"]), dtype=np.float32)


RANKERS: dict[str, Ranker] = {
    "structure": Structure(),
    "masked": Masked(),
    "bm25": Keywords(),
    "embedding": Embedding(),
    "random": Random(),
}


def _masked(question: str) -> Iterator[str]:
    return grams(squeezed(read_question(question).masked), 3)
