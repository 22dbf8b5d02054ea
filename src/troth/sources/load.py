"""Turns what a user names as a place to search into a `Retriever`."""

import asyncio
import hashlib
import inspect
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from os import PathLike
from typing import Any, TypeGuard

from troth.errors import InputError, SearchError, SetupError, TrothError
from troth.io.sources import as_sources
from troth.models.redaction import redacted
from troth.models.runnables import invoke, is_runnable, own_name
from troth.protocols import Retriever, Run, Source


def as_retriever(value: Any) -> Retriever:
    """An index folder, a `Retriever`, a function from a query to passages, or a list of these.

    LangChain's retrievers and vector stores serve too.
    """
    if isinstance(value, str | PathLike):
        from troth.sources.corpus import Corpus

        return Corpus(value)
    if isinstance(value, list | tuple) and value:
        found = tuple(as_retriever(one) for one in value)
        return found[0] if len(found) == 1 else Combined(found)
    if _is_own(value):
        return value
    if is_runnable(value):
        return LangChainRetriever(value)
    if _is_vector_store(value):
        return LangChainRetriever(value.as_retriever())
    if callable(value):
        return FunctionRetriever(value)
    raise InputError(
        f"Cannot search a value of type {type(value).__name__}. Give the folder that "
        "`troth index` wrote, a retriever, or a function from a query to a list of passages."
    )


def sources_and_index(sources: Any, index: Any = None) -> tuple[tuple[Source, ...], Any]:
    """What was given as `sources` and `index`, with any retriever among the first moved over."""
    given = sources if isinstance(sources, list | tuple) else [sources]
    searched = [one for one in given if _searches(one)]
    if not searched:
        return as_sources(sources), index
    texts = as_sources([None if _searches(one) else one for one in given])
    return texts, searched if index is None else [*searched, index]


def _searches(value: Any) -> bool:
    return not isinstance(value, str | dict) and (
        is_runnable(value) or _is_vector_store(value) or _is_own(value)
    )


def _is_own(value: Any) -> TypeGuard[Retriever]:
    search = getattr(value, "search", None)
    return callable(search) and "run" in inspect.signature(search).parameters


def _is_vector_store(value: Any) -> bool:
    return hasattr(value, "similarity_search") and hasattr(value, "as_retriever")


def describe_retriever(retriever: Retriever) -> dict[str, Any]:
    """What a stage's `describe` should say of its retriever, which need not describe itself."""
    describe = getattr(retriever, "describe", None)
    return describe() if describe else {"name": type(retriever).__name__}


def joined(known: Iterable[Source], found: Iterable[Source]) -> tuple[Source, ...]:
    """`known`, then each passage of `found` whose text is new, under an id that no other has."""
    sources = list(known)
    texts = {source.text for source in sources}
    ids = {source.id for source in sources}
    for source in found:
        if source.text in texts:
            continue
        if source.id in ids:
            source = source.model_copy(update={"id": f"{source.id} ({_digest(source.text)})"})
        sources.append(source)
        texts.add(source.text)
        ids.add(source.id)
    return tuple(sources)


@dataclass(frozen=True)
class FunctionRetriever:
    """Calls `function(query)`, blocking or async, which returns passages, best first."""

    function: Callable[[str], Any]

    def describe(self) -> dict[str, Any]:
        name = getattr(self.function, "__name__", type(self.function).__name__)
        return {"name": "function", "function": name}

    async def search(self, query: str, limit: int, run: Run) -> Sequence[Source]:
        try:
            found = await asyncio.to_thread(self._call, query)
            if inspect.isawaitable(found):
                found = await found
        except TrothError:
            raise
        except Exception as error:  # the user's code may raise anything
            raise SearchError(
                f"the search function raised {type(error).__name__}: {error}"
            ) from error
        return _passages(found)[:limit]

    def _call(self, query: str) -> Any:
        found = self.function(query)
        return list(found) if inspect.isgenerator(found) else found


@dataclass(frozen=True)
class LangChainRetriever:
    """Any of LangChain's runnables from a query to documents, best first."""

    runnable: Any

    def describe(self) -> dict[str, Any]:
        return {"name": "langchain", "retriever": own_name(self.runnable)}

    async def search(self, query: str, limit: int, run: Run) -> Sequence[Source]:
        try:
            found = await invoke(self.runnable, query)
        except TrothError:
            raise
        except Exception as error:  # each store has errors of its own
            said = redacted(f"{type(error).__name__}: {error}")
            raise SearchError(f"the retriever raised {said}") from None
        if hasattr(found, "content") and hasattr(found, "response_metadata"):
            raise SetupError("What was given to search is a chat model; pass it as model=.")
        return _passages(found)[:limit]


@dataclass(frozen=True)
class Combined:
    """Searches several places at once and takes their results in turn.

    If only some fail, the others' passages are returned and the answer is held for review.
    """

    retrievers: tuple[Retriever, ...]

    def describe(self) -> dict[str, Any]:
        return {"name": "combined", "of": [describe_retriever(one) for one in self.retrievers]}

    async def search(self, query: str, limit: int, run: Run) -> Sequence[Source]:
        results = await asyncio.gather(
            *(attempt(one, query, limit, run) for one in self.retrievers)
        )
        lists = [found for found in results if not isinstance(found, SearchError)]
        for error in results:
            if isinstance(error, SearchError):
                if not any(lists):
                    raise error
                if (reason := f"one of the searches failed: {error}") not in run.held:
                    run.hold(reason)
        in_turn = (source for rank in zip_longest(*lists) for source in rank if source)
        return joined((), in_turn)[:limit]


async def attempt(
    retriever: Retriever, query: str, limit: int, run: Run
) -> Sequence[Source] | SearchError:
    """The passages, or the failure as a value, for callers that run several searches at once."""
    try:
        return await retriever.search(query, limit, run)
    except SearchError as error:
        return error


def _passages(found: Any) -> tuple[Source, ...]:
    if found is None:
        raise SearchError("the search function returned None; return [] when nothing is found")
    try:
        sources = as_sources(found)
    except InputError as error:
        raise SearchError(f"the search function did not return passages: {error}") from error
    # A position in one reply would name another passage in the next.
    return tuple(
        source.model_copy(update={"id": f"passage {_digest(source.text)}"})
        if source.id == str(position)
        else source
        for position, source in enumerate(sources)
    )


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:8]
