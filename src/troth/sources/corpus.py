"""Searches a corpus that `troth index` built."""

import asyncio
from collections.abc import Sequence
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

from troth.errors import SearchError
from troth.protocols import Run, Source
from troth.sources import keywords
from troth.sources.opening import open_quote_index, open_search
from troth.sources.suffixes.trace import QuoteIndex

CANDIDATES = 20  # how many keyword hits are reranked
MEANING_WEIGHT = 1.5  # of cosine similarity, against BM25 as a share of the best hit's


class Corpus:
    """A `Retriever` over an index folder. It sees the corpus as it was when it was opened.

    With `rerank`, the best keyword hits are reordered by an embedding model, which helps when a
    question is worded unlike its passage.
    """

    def __init__(self, folder: str | PathLike[str], *, rerank: bool = False) -> None:
        self._root = Path(folder).absolute()
        self._index = open_search(Path(folder))
        self._embedder = None
        if rerank:
            from troth.models.embedding import load_embedder

            self._embedder = load_embedder()

    @cached_property
    def quotes(self) -> QuoteIndex:
        """Its quote index, which is opened at first use."""
        return open_quote_index(self._root)

    def describe(self) -> dict[str, Any]:
        """Leaves out the documents, so that a profile outlives an update of the corpus."""
        rerank = self._embedder.name if self._embedder else None
        return {"name": "corpus", "version": keywords.VERSION, "rerank": rerank}

    def find(self, query: str, limit: int = 5) -> list[Source]:
        """The best passages first. Each has its `title`, `page` and `offset` in its document."""
        try:
            hits = self._index.search(query, max(limit, CANDIDATES) if self._embedder else limit)
        except ValueError as error:
            raise SearchError(f"the corpus could not be searched: {error}") from error
        if self._embedder and len(hits) > 1:
            embed, best = self._embedder.embed, hits[0][0]
            meaning = embed(query)
            hits.sort(
                key=lambda hit: hit[0] / best + MEANING_WEIGHT * (embed(hit[1].text) @ meaning),
                reverse=True,
            )
        return [passage for _, passage in hits[:limit]]

    async def search(self, query: str, limit: int, run: Run) -> Sequence[Source]:
        return await asyncio.to_thread(self.find, query, limit)
