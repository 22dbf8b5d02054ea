"""Searches a memory in any of its ways. NumPy and the rankers load with the first search."""

import asyncio
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from troth import limits
from troth.errors import InputError
from troth.models.fewshot import Prompter, Prompts, with_replacements
from troth.models.load import ModelSpec, load_model
from troth.protocols import Run
from troth.sources.memory import obfuscation
from troth.sources.memory.entries import Hit
from troth.sources.memory.store import Store

if TYPE_CHECKING:
    from troth.sources.memory.index import Index

EXAMPLES = 5
RETRIEVALS = ("structure", "masked", "obfuscated", "embedding", "bm25", "random")
PROMPTS = {obfuscation.NAME: obfuscation.PROMPT}


class Searchable:
    """The part of a memory that a draft needs. It keeps its indexes open, and is thread-safe."""

    def __init__(self, folder: str | PathLike[str]) -> None:
        if not isinstance(folder, str | PathLike) or not str(folder):
            raise InputError(f"A memory is named by its folder, not by {folder!r:.60}.")
        self._store = Store(Path(folder).expanduser().absolute())
        self._indexes: dict[str, Index] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._store.folder,)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({str(self._store.folder)!r})"

    def _index(self, retrieval: str) -> "Index":
        from troth.sources.memory.index import Index

        name = "embedding" if retrieval == "obfuscated" else retrieval
        return self._indexes.setdefault(name, Index(self._store, name))


class Search:
    """One way to search one memory, with its options checked."""

    def __init__(
        self,
        memory: Searchable | str | PathLike[str],
        *,
        examples: int | None = None,
        retrieval: str | None = None,
        model: ModelSpec | None = None,
        prompts: Prompts | None = None,
        exclude_same: bool = False,
    ) -> None:
        self._memory = memory if isinstance(memory, Searchable) else Searchable(memory)
        self._examples = EXAMPLES if examples is None else examples
        self.retrieval = RETRIEVALS[0] if retrieval is None else str(retrieval).strip().lower()
        self._exclude_same = exclude_same
        self._prompter = None
        if not isinstance(self._examples, int) or not 1 <= self._examples <= limits.MEMORY_EXAMPLES:
            raise InputError(
                f"examples must be from 1 to {limits.MEMORY_EXAMPLES}, not {examples!r}."
            )
        if self.retrieval not in RETRIEVALS:
            raise InputError(f"{retrieval!r} is no retrieval. Choose from {', '.join(RETRIEVALS)}.")
        if self.retrieval == "obfuscated":
            if model is None:
                raise InputError("Obfuscation needs a model: add --model NAME, or model=.")
            self._prompter = Prompter(load_model(model), with_replacements(PROMPTS, prompts))
        self._memory._store.require()

    def describe(self) -> dict[str, Any]:
        return {
            "contents": self._memory._store.state().contents,
            "retrieval": self.retrieval,
            "examples": self._examples,
            **({"obfuscation": self._prompter.describe()} if self._prompter else {}),
        }

    async def find(self, question: str, run: Run) -> tuple[str, list[Hit]]:
        """The text that was searched for, and the hits, best first."""
        if not isinstance(question, str) or not question.strip():
            raise InputError("there is no question to search for")
        limits.require_within(len(question), limits.QUESTION_CHARS, "characters in the question")
        query = question
        if self._prompter is not None:
            query = await obfuscation.obfuscated(question, self._prompter, run)

        def hits() -> list[Hit]:
            index = self._memory._index(self.retrieval)
            return index.search(
                query, self._examples, asked=question, exclude_same=self._exclude_same
            )

        return query, await asyncio.to_thread(hits)
