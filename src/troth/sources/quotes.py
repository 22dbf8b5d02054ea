"""The quote index: what a text has word for word from a corpus, or from a few sources.

>>> index = quotes_of([Source(id="0", text="The Eiffel Tower was completed in 1889.")])
>>> round(index.quip("The Eiffel Tower was completed in 1925."), 4)
0.7333
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from os import PathLike
from pathlib import Path
from typing import Any

from troth.io.values import whole_characters
from troth.report import Source
from troth.sources.suffixes.normal import WIDTH, normalise
from troth.sources.suffixes.shard import PADDING, Shard, ShardText, Stretch
from troth.sources.suffixes.trace import Origin, Quote, QuoteIndex, Trace

__all__ = [
    "WIDTH",
    "Quote",
    "QuoteIndex",
    "Trace",
    "normalise",
    "open_quotes",
    "quotes_behind",
    "quotes_of",
]


def open_quotes(folder: str | PathLike[str]) -> QuoteIndex:
    """The quote index of a corpus. One that has none gains it first."""
    from troth.sources.opening import open_quote_index

    return open_quote_index(Path(folder))


def quotes_of(sources: Iterable[Source]) -> QuoteIndex:
    """An index in memory. The last few are kept, since many answers often share their sources."""
    kept = tuple(source for source in sources if source.text.strip())
    if not kept:
        return QuoteIndex()
    return QuoteIndex(((_sorted(tuple(source.text for source in kept)), _Given(kept)),))


def quotes_behind(place: Any) -> QuoteIndex:
    """The quote index of each corpus that a `Library` or a `Retriever` searches.

    It is empty, and so false, where there is none, as for the web or a search function.
    """
    if isinstance(place, QuoteIndex):
        return place
    if hasattr(place, "retriever"):
        return quotes_behind(place.retriever)
    if hasattr(place, "retrievers"):
        return sum(map(quotes_behind, place.retrievers), QuoteIndex())
    found = getattr(place, "quotes", None)
    return found if isinstance(found, QuoteIndex) else QuoteIndex()


@lru_cache(maxsize=4)
def _sorted(texts: tuple[str, ...]) -> Shard:
    shard = ShardText()
    for number, text in enumerate(texts):
        shard.add(number, whole_characters(text))
    return Shard(bytes(shard.text) + PADDING, *shard.sort())


@dataclass(frozen=True)
class _Given:
    sources: tuple[Source, ...]

    def read(self, stretch: Stretch) -> str:
        return self.sources[stretch.document].text[stretch.char : stretch.char_end]

    def origin(self, document: int) -> Origin:
        return Origin(self.sources[document].id, self.sources[document])
