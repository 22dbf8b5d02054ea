"""Chooses the passages that a model is shown, from a row's own sources and from searching."""

import asyncio
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from troth.errors import InputError
from troth.protocols import Retriever, Row, Run, Source
from troth.report import Step
from troth.sources.load import describe_retriever, joined
from troth.sources.passages import split_passages

DONT_KNOW = "I don't know."
PASSAGES = 5
_PIECE_CHARS = 3000
_UNKNOWN = re.compile(r"\W*(?:$|unknown\W*$|I (?:don['’]t|do not) know\b)", re.IGNORECASE)


class Search(Step):
    """One search, and the ids of the report's sources that it found, best first."""

    kind: str = "search"
    query: str
    found: list[str]


@dataclass(frozen=True)
class Library:
    """Where evidence comes from besides a row's own sources, and how much a prompt takes."""

    retriever: Retriever | None = None
    passages: int = PASSAGES

    def __post_init__(self) -> None:
        if self.passages < 1:
            raise InputError(f"passages must be 1 or more, not {self.passages}.")

    def describe(self) -> dict[str, Any]:
        searched = describe_retriever(self.retriever) if self.retriever else None
        return {"retriever": searched, "passages": self.passages}

    def covers(self, row: Row) -> bool:
        return self.retriever is not None or any(one.text.strip() for one in row.sources)


class Finder:
    """Finds evidence for one row. `sources` grows to hold the row's own and all that was found."""

    def __init__(self, library: Library, row: Row, run: Run) -> None:
        self.sources = row.sources
        self._library, self._run = library, run
        # What an earlier stage retrieved suited its own query, so it is not shown again unasked.
        found = {name for step in run.steps for name in getattr(step, "found", ())}
        self._own = tuple(one for one in row.sources if one.id not in found and one.text.strip())
        self._ranker: asyncio.Task[Callable[[str], Sequence[Source]]] | None = None

    async def find(self, query: str) -> tuple[Source, ...]:
        """The row's own sources, or their closest parts if they are long, then search results."""
        own, retriever = await self._from_own(query), self._library.retriever
        if retriever is None:
            return own
        found = await retriever.search(query, self._library.passages, self._run)
        self.sources = joined(self.sources, found)
        by_text = {one.text: one for one in self.sources}
        hits = [by_text[one.text] for one in found]
        self._run.record(Search(query=query, found=[one.id for one in hits]))
        return (*own, *(one for one in hits if one not in own))

    async def _from_own(self, query: str) -> tuple[Source, ...]:
        most = self._library.passages
        if sum(len(one.text) for one in self._own) <= most * _PIECE_CHARS:
            return self._own
        self._run.warn(
            "the sources are long, so the model saw only their closest parts; "
            "raise --passages to show it more"
        )
        self._ranker = self._ranker or asyncio.create_task(asyncio.to_thread(ranker, self._own))
        shown, room = [], most * _PIECE_CHARS
        for piece in (await asyncio.shield(self._ranker))(query):
            if (room := room - len(piece.text)) < 0:
                break
            shown.append(piece)
        return tuple(shown)


def as_text(passages: Sequence[Source]) -> str:
    """Passages as a prompt shows them, each under its document's title where it has one."""
    titles = (getattr(one, "title", None) for one in passages)
    return "\n\n".join(
        f"{title}\n{one.text}" if title else one.text
        for title, one in zip(titles, passages, strict=True)
    )


def says_unknown(reply: str) -> bool:
    """Whether a model took the way out that its prompt offered."""
    return _UNKNOWN.match(reply) is not None


def ranker(sources: Sequence[Source]) -> Callable[[str], Sequence[Source]]:
    """A function from a query to all the pieces of `sources`, closest first."""
    from sklearn.feature_extraction.text import TfidfVectorizer
    from Stemmer import Stemmer

    pieces = [
        source.model_copy(update={"text": source.text[start:end]})
        for source in sources
        for start, end in split_passages(source.text, _PIECE_CHARS // 2)
    ]
    stem = Stemmer("english").stemWords
    words = TfidfVectorizer(
        analyzer=lambda text: stem(re.findall(r"\w+|\S", text.casefold())), sublinear_tf=True
    )
    if not pieces:
        return lambda query: []
    matrix = words.fit_transform(piece.text for piece in pieces)

    def rank(query: str) -> Sequence[Source]:
        scores = (matrix @ words.transform([query]).T).toarray().ravel()
        return [pieces[place] for place in (-scores).argsort(kind="stable")]

    return rank
