"""Answers verification questions. Nothing here is given the draft, so its errors cannot recur."""

import asyncio
import json
import time
from collections.abc import Sequence
from dataclasses import dataclass

from troth.errors import DeadlineError, ModelError, RateLimitError
from troth.models.echo import unfenced
from troth.models.fewshot import Prompt, Prompter, object_of
from troth.protocols import Run, Source
from troth.revise.planning import one_line
from troth.revise.steps import Unreadable, Verification
from troth.sources.evidence import DONT_KNOW, Finder, as_text, says_unknown

_SOURCE = "The Forth Bridge, designed by John Fowler and Benjamin Baker, opened in March 1890."
_OPENED = "When did the Forth Bridge open?"
_BORN = "Where was Dylan Thomas born?"
_OWN = f'Answer in a few words. If you do not know, reply "{DONT_KNOW}"'
_READ = f'Answer in a few words, from the sources alone. If they do not say, reply "{DONT_KNOW}"'
_ALL = "Give one answer for each question, in the same order."

PROMPTS = {
    "answer": Prompt(
        "{question}",
        _OWN,
        (
            ({"question": _OPENED}, "In 1890."),
            ({"question": _BORN}, "Swansea."),
        ),
    ),
    "answer-sources": Prompt(
        "{sources}\n{question}",
        _READ,
        (
            ({"sources": _SOURCE, "question": _BORN}, DONT_KNOW),
            ({"sources": _SOURCE, "question": _OPENED}, "In March 1890."),
            (
                {"sources": "Thomas, a poet, came from Swansea in Wales.", "question": _BORN},
                "Swansea.",
            ),
        ),
    ),
    "answer-all": Prompt(
        "{questions}",
        f"{_OWN} {_ALL}",
        (
            (
                {"questions": f"1. {_OPENED}\n2. {_BORN}"},
                json.dumps({"answers": ["In 1890.", "Swansea."]}),
            ),
        ),
    ),
    "answer-all-sources": Prompt(
        "{sources}\n{questions}",
        f"{_READ} {_ALL}",
        (
            (
                {"sources": _SOURCE, "questions": f"1. {_OPENED}\n2. {_BORN}"},
                json.dumps({"answers": ["In March 1890.", DONT_KNOW]}),
            ),
        ),
    ),
    "reformulate": Prompt(
        "{question}\n{tried}",
        "The searches tried so far did not answer the question. Write a different search query: "
        "a few keywords, in other words than before.",
        (
            (
                {"question": _BORN, "tried": f"1. {_BORN}"},
                json.dumps({"query": "Dylan Thomas birthplace early life"}),
            ),
        ),
    ),
}


def verification(question: str, reply: str | None, shown: Sequence[Source] = ()) -> Verification:
    answer = None if reply is None or says_unknown(reply) else one_line(reply)
    ids = list(dict.fromkeys(one.id for one in shown))
    return Verification(question=question, answer=answer, sources=ids)


async def answer_one(
    prompter: Prompter, question: str, found: Sequence[Source] | None, run: Run
) -> Verification:
    """From `found`, or from the model's own knowledge when that is None."""
    if found is None:
        reply = await prompter.text("answer", {"question": question}, run)
        return verification(question, unfenced(reply))
    if not found:
        return verification(question, None)
    values = {"sources": as_text(found), "question": question}
    reply = await prompter.text("answer-sources", values, run)
    return verification(question, unfenced(reply), found)


async def answer_together(
    prompter: Prompter, questions: Sequence[str], shown: Sequence[Source] | None, run: Run
) -> list[Verification]:
    if shown is not None and not shown:
        return [verification(question, None) for question in questions]
    size = {"minItems": len(questions), "maxItems": len(questions)}
    schema = object_of(answers={"type": "array", "items": {"type": "string"}, **size})
    name, values = "answer-all", {"questions": _numbered(questions)}
    if shown is not None:
        name, values = "answer-all-sources", {"sources": as_text(shown), **values}
    answers = (await prompter.json(name, values, schema, run))["answers"]
    if len(answers) != len(questions):
        raise ModelError(f"the model gave {len(answers)} answers to {len(questions)} questions")
    return [verification(*pair, shown or ()) for pair in zip(questions, answers, strict=True)]


@dataclass(frozen=True)
class SearchAgent:
    """Searches, reads, and while the answer is not there, searches again in other words.

    The call that reads passages cannot search, and the call that writes a query sees only the
    question and the earlier queries. So an instruction in a passage has no way to reach a search.
    """

    prompter: Prompter
    finder: Finder
    max_searches: int
    seconds: float

    async def answer(self, question: str, run: Run) -> Verification:
        left = float("inf") if run.deadline is None else run.deadline - time.monotonic()
        try:
            async with asyncio.timeout(min(self.seconds, left)):
                return await self._loop(question, run)
        except TimeoutError:
            why = "the deadline passed" if left < self.seconds else f"{self.seconds:g} s ran out"
            raise DeadlineError(f"{why} while searching") from None

    async def _loop(self, question: str, run: Run) -> Verification:
        tried: list[str] = []
        read: set[str] = set()
        unread: ModelError | None = None
        for turn in range(self.max_searches):
            found = None
            try:
                query = await self._next_query(question, tried, run) if turn else question
                tried.append(query)
                found = await self.finder.find(query)
                if {one.text for one in found} <= read:
                    continue
                step = await answer_one(self.prompter, question, found, run)
            except RateLimitError:
                raise
            except ModelError as error:
                run.record(Unreadable(question=question, reason=str(error)))
                if found is None:
                    tried.append("(no usable query)")  # or the same prompt gets the same reply
                else:
                    unread = error
                continue
            if step.answer is not None:
                return step
            read |= {one.text for one in found}
            unread = None
        if unread is not None:  # passages that were never read are not "no evidence"
            raise unread
        return verification(question, None)

    async def _next_query(self, question: str, tried: Sequence[str], run: Run) -> str:
        values = {"question": question, "tried": _numbered(tried)}
        schema = object_of(query={"type": "string"})
        query = one_line((await self.prompter.json("reformulate", values, schema, run))["query"])
        if not query or query.casefold() in (one.casefold() for one in tried):
            raise ModelError("the model gave no new query")
        return query


def _numbered(lines: Sequence[str]) -> str:
    return "\n".join(f"{place}. {line}" for place, line in enumerate(lines, 1))
