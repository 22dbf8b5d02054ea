"""`troth.Memory`: solved problems to show a model, found by how they are solved."""

import asyncio
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from os import PathLike

from troth.api.memory_learning import Compare, Grader, Learned, Learner
from troth.blocking import wait_for
from troth.errors import InputError
from troth.io.atomic import require_apart
from troth.io.rows import BrokenRow
from troth.io.sheets import write_table
from troth.models.fewshot import Prompts
from troth.models.load import ModelSpec
from troth.protocols import Budget, Run
from troth.sources.memory.entries import Entry, Hit, question_key
from troth.sources.memory.rows import Rows, read_entries, read_questions
from troth.sources.memory.searching import EXAMPLES, Search, Searchable
from troth.sources.memory.store import FILE

__all__ = ["Added", "Entry", "Hit", "Learned", "Memory"]


@dataclass
class Added:
    """What became of the rows. `problems` has a line for each that was left out."""

    added: int = 0
    replaced: int = 0
    unchanged: int = 0
    problems: list[str] = field(default_factory=list)


class Memory(Searchable):
    """A folder of solved problems (ARM-RAG; Melz, 2023). The first write makes it.

    Give it to `troth.ask(question, model=..., memory=memory)`. Threads and processes may read and
    write it at once. Iterating gives every `Entry`, oldest first.
    """

    def __len__(self) -> int:
        return self._store.state().size

    def __iter__(self) -> Iterator[Entry]:
        return (entry for _, entry in self._store.numbered())

    def add(
        self, rows: Rows, *, columns: Mapping[str, str] | None = None, replace: bool = False
    ) -> Added:
        """Store rows of `question` with any of `answer`, `rationale` and `equations`.

        Args:
            rows: A table's path, dictionaries, or a data frame.
            columns: The column that holds a field, as in `{"rationale": "working"}`.
            replace: Let a row take the id of a different question. A row with the id and the
                question of a stored entry always takes its place.
        """
        read = list(read_entries(rows, columns))  # first, so that a slow file holds no lock
        if all(isinstance(one, BrokenRow) for one in read):
            first = next(one.reason for one in read if isinstance(one, BrokenRow))
            raise InputError(f"No row could be added. The first, {first}.")
        result = Added()
        seen: dict[str, Entry] = {}
        with self._store.changing() as change:
            for one in read:
                if isinstance(one, BrokenRow):
                    result.problems.append(one.reason)
                    continue
                given, entry = one
                old = change.get(entry.id)
                if seen.get(entry.id, entry) != entry:
                    why = f"an earlier row has the id {entry.id!r:.60} too"
                    result.problems.append(given.broken(why).reason)
                elif (
                    old
                    and not replace
                    and question_key(old.question) != question_key(entry.question)
                ):
                    why = f"another question has the id {entry.id!r:.60}; --replace overwrites it"
                    result.problems.append(given.broken(why).reason)
                elif old == entry:
                    result.unchanged += 1
                else:
                    change.put(entry)
                    result.added += old is None
                    result.replaced += old is not None
                seen.setdefault(entry.id, entry)
        return result

    def learn(
        self,
        rows: Rows,
        *,
        model: ModelSpec,
        gold: str | None = None,
        grade: str | Grader | None = None,
        samples: int = 5,
        min_agreement: float | None = None,
        compare: Compare | None = None,
        temperature: float = 0.7,
        columns: Mapping[str, str] | None = None,
        system: str | None = None,
        prompts: Prompts | None = None,
        max_tokens: int | None = None,
        max_calls: int | None = None,
        on_progress: Callable[[int, int], None] | None = None,
    ) -> Learned:
        """Try each question `samples` times, and keep the rationales that come out right.

        Each question is stored as it is done. Calling again with the same options goes on from
        there, and repeats only the questions that failed.

        Args:
            rows: As in `add`, with a `question` in each.
            model: A name, a function or a `Model`.
            gold: The column of reference answers. Without it, the rationales that agree on an
                answer are kept, and marked as unconfirmed.
            grade: "numeric", "exact", "token-f1", "set-f1", "meaning", or a function from the
                final answer and the reference to a grade, where only 1 is right. By default it is
                "numeric" for a number and otherwise "exact".
            samples: Attempts at each question.
            min_agreement: Without `gold`, the share of attempts that must agree; by default 0.6.
            compare: Without `gold`, a function that says whether two final answers agree.
            temperature: Of the attempts.
            columns: As in `add`.
            system: Your own instructions, such as a database's schema.
            prompts: A replacement for the prompt "memory-learn".
            max_tokens: A cap on the length of each attempt. One that is cut off is never kept.
            max_calls: A cap on the number of model calls.
            on_progress: Called with the questions done and their total, on another thread.
        """
        options = {name: value for name, value in locals().items() if name != "self"}
        return wait_for(self.alearn(**options))

    async def alearn(
        self,
        rows: Rows,
        *,
        model: ModelSpec,
        gold: str | None = None,
        grade: str | Grader | None = None,
        samples: int = 5,
        min_agreement: float | None = None,
        compare: Compare | None = None,
        temperature: float = 0.7,
        columns: Mapping[str, str] | None = None,
        system: str | None = None,
        prompts: Prompts | None = None,
        max_tokens: int | None = None,
        max_calls: int | None = None,
        on_progress: Callable[[int, int], None] | None = None,
    ) -> Learned:
        """`learn` for async code."""
        questions = read_questions(rows, columns, expect=[gold] if gold else [])
        given = await asyncio.to_thread(list, questions)
        learner = await asyncio.to_thread(
            Learner,
            self._store,
            model,
            gold=gold,
            grade=grade,
            samples=samples,
            min_agreement=min_agreement,
            compare=compare,
            temperature=temperature,
            system=system,
            prompts=prompts,
            max_tokens=max_tokens,
        )
        return await learner.learn(given, Budget(max_calls), on_progress)

    def search(
        self,
        question: str,
        *,
        examples: int = EXAMPLES,
        retrieval: str = "structure",
        model: ModelSpec | None = None,
        exclude_same: bool = False,
    ) -> list[Hit]:
        """The entries that a draft would be shown, best first, and never one question twice.

        Args:
            question: The problem to be solved.
            examples: The most hits to give.
            retrieval: "structure" learns from the stored solutions which kind a question calls
                for. "masked" compares wording with the topic masked, and "obfuscated" has `model`
                disguise the topic. "embedding" and "bm25" follow the topic; "random" is a baseline.
            model: For "obfuscated".
            exclude_same: Leave out the question itself, as a test of the memory must.
        """
        options = {name: value for name, value in locals().items() if name != "self"}
        return wait_for(self.asearch(**options))

    async def asearch(
        self,
        question: str,
        *,
        examples: int = EXAMPLES,
        retrieval: str = "structure",
        model: ModelSpec | None = None,
        exclude_same: bool = False,
    ) -> list[Hit]:
        """`search` for async code."""
        search = Search(
            self, examples=examples, retrieval=retrieval, model=model, exclude_same=exclude_same
        )
        return (await search.find(question, Run()))[1]

    def forget(
        self, ids: str | Iterable[str] = (), *, unconfirmed: bool = False, everything: bool = False
    ) -> int:
        """Erase entries, and give their number. An unknown id is refused, and nothing is erased.

        `learn` does not bring a forgotten entry back, unless `everything` was forgotten.
        """
        self._store.require()
        named = [ids] if isinstance(ids, str) else list(map(str, ids))
        with self._store.changing() as change:
            if unknown := [id for id in named if change.get(id) is None]:
                raise InputError(f"No entry has the id {unknown[0]!r:.80}, so none was forgotten.")
            if everything or unconfirmed:
                named += [entry.id for entry in self if everything or not entry.confirmed]
            if everything:
                change.clear_tries()
            return change.remove(named)

    def export(self, path: str | PathLike[str]) -> int:
        """Write every entry to a table that `add` reads back, and give their number."""
        self._store.require()
        require_apart(path, [self._store.folder / FILE])
        rows = [entry.model_dump() for entry in self]
        write_table(path, rows, list(Entry.model_fields))
        return len(rows)
