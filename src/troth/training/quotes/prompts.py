"""What the model is asked: questions as `troth ask` puts them, or openings cut from the corpus."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing
from dataclasses import asdict, dataclass
from os import PathLike
from pathlib import Path
from typing import Any

from troth.draft import plain
from troth.errors import InputError
from troth.io.rows import BrokenRow, Layout, as_row, read_rows
from troth.io.tables import file_name, table_suffix
from troth.models.fewshot import Prompt
from troth.protocols import Message, Row, Run, Source
from troth.sources.documents import read_text
from troth.sources.evidence import Finder, Library, as_text
from troth.sources.opening import open_documents
from troth.text.sentences import split_sentences
from troth.training.quotes.folder import digest

OPENING_WORDS = 24  # about the 32 tokens that the paper shows
_WORDS = re.compile(rf"((?:\S+\s+){{{OPENING_WORDS - 1}}}\S+)(?:\s+\S+){{{OPENING_WORDS}}}")

PROMPTS = {
    **plain.PROMPTS,
    "continue": Prompt(
        "{opening}", "Continue the text from where it breaks off.", unfenced=("opening",)
    ),
}

Questions = str | PathLike[str] | Iterable[str | Mapping[str, Any] | Row]


@dataclass(frozen=True)
class Task:
    """One prompt. Answers to it may quote `sources` as well as the corpus."""

    id: str
    messages: tuple[Message, ...]
    sources: tuple[Source, ...] = ()
    schema: dict[str, Any] | None = None

    @property
    def key(self) -> str:
        return digest([asdict(turn) for turn in self.messages], self.schema)


def read_questions(questions: Questions, layout: Layout) -> list[Row]:
    """A table, a .txt file with one question a line, or the rows themselves."""
    name, given = "the questions", questions
    if isinstance(questions, str | PathLike):
        name = file_name(questions)
        given = (
            [line.strip() for line in read_text(questions).splitlines() if line.strip()]
            if table_suffix(questions) == ".txt"
            else _unbroken(read_rows(questions, layout), name)
        )
    rows = []
    for number, one in enumerate(given, 1):  # type: ignore[arg-type]
        values = {layout.columns.get("question", "question"): one} if isinstance(one, str) else one
        row = as_row(values, layout) if isinstance(values, Mapping) else values
        if not isinstance(row, Row) or not (row.question or "").strip():
            raise InputError(f"Row {number} of {name} has no question.")
        rows.append(row)
    if not rows:
        raise InputError(f"There is no question in {name}.")
    return rows


def _unbroken(rows: Iterable[Row | BrokenRow], name: str) -> Iterator[Row]:
    for row in rows:
        if isinstance(row, BrokenRow):
            raise InputError(f"{name}, {row.reason}.")
        yield row


async def question_tasks(
    rows: Iterable[Row],
    library: Library | None,
    prompts: Mapping[str, Prompt],
    system: str | None,
) -> list[Task]:
    """Without a `library`, no sources are shown. A question that finds no passage is left out."""
    tasks = []
    for number, row in enumerate(rows, 1):
        name, values = "draft", {"question": row.question or ""}
        if library is not None:
            shown = await Finder(library, row, Run()).find(values["question"])
            if not shown:
                continue
            name, values = "draft-sources", {"sources": as_text(shown), **values}
        messages = prompts[name].messages(values, system, row.history)
        tasks.append(Task(row.id or str(number), messages, row.sources, row.schema))
    return tasks


def opening_tasks(
    index: Path, count: int, seed: int, prompt: Prompt, system: str | None
) -> list[Task]:
    return [
        Task(f"opening {number}", prompt.messages({"opening": text}, system))
        for number, text in enumerate(cut_openings(index, count, seed), 1)
    ]


def cut_openings(index: Path, count: int, seed: int) -> list[str]:
    """Up to `count` different openings, drawn evenly from the whole corpus in one pass.

    Each starts a sentence and has as many words again after it. A larger `count` gives the same
    ones and more.
    """
    drawn: dict[str, str] = {}
    with closing(open_documents(index)) as store:
        for number in store.numbers():
            text = store.text(number)
            for start, _ in split_sentences(text):
                if found := _WORDS.match(text, start):
                    drawn[digest(seed, found[1])] = found[1]
                if len(drawn) > 2 * count + 1000:
                    drawn = dict(sorted(drawn.items())[:count])
    if not drawn:
        raise InputError(
            f"No document in {index} has the {2 * OPENING_WORDS} words that an opening and its "
            "sequel need. Give questions instead."
        )
    return [text for _, text in sorted(drawn.items())[:count]]


def corpus_digest(index: Path) -> str:
    with closing(open_documents(index)) as store:
        return digest(store.digests())
