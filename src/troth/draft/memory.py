"""Drafting from a rationale memory: solved problems go before the question, as earlier turns."""

from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from typing import Any

from troth.draft.plain import PlainDraft
from troth.errors import ContextOverflowError, StepError
from troth.models.fewshot import Prompt, Prompts
from troth.models.load import ModelSpec, load_model
from troth.models.prompts import defused
from troth.protocols import Drafter, Message, Row, Run
from troth.report import Step
from troth.sources.evidence import Library
from troth.sources.memory import searching
from troth.sources.memory.entries import Entry, Hit, question_key
from troth.sources.memory.searching import Search, Searchable

LEARN = "memory-learn"
PROMPTS = {
    LEARN: Prompt(
        "{question}",
        'Work it out in a few short steps. End with a line "Answer:" and the answer alone.',
        unfenced=("question",),
    ),
    **searching.PROMPTS,
}

_ROOM = 24_000  # characters of examples; about 6,000 tokens


class Recalled(Step):
    """The examples in the prompt, best first, and the ids of any that did not fit.

    `query` is the obfuscated question, where there is one.
    """

    kind: str = "memory"
    retrieval: str
    query: str | None = None
    examples: list[dict[str, Any]]
    left_out: list[str]


class MemoryDraft:
    """A `Drafter` that shows examples to `inner`, which by default is the plain draft.

    Few servers say how long a window is. So while a prompt is refused as too long, the draft is
    made again with the better half. So it is, once, if the examples may have cut its reply short.
    """

    def __init__(
        self,
        model: ModelSpec,
        memory: Searchable | str | PathLike[str],
        *,
        examples: int | None = None,
        retrieval: str | None = None,
        inner: Drafter | None = None,
        library: Library | None = None,
        system: str | None = None,
        prompts: Prompts | None = None,
        max_tokens: int | None = None,
        exclude_same: bool = False,
    ) -> None:
        model = load_model(model)
        self._search = Search(
            memory,
            examples=examples,
            retrieval=retrieval,
            model=model,
            prompts=prompts,
            exclude_same=exclude_same,
        )
        self._inner = inner or PlainDraft(
            model, library=library, system=system, prompts=prompts, max_tokens=max_tokens
        )
        self._capped = max_tokens is not None
        self._described = self._search.describe()  # once, so that one run has one provenance

    def describe(self) -> dict[str, Any]:
        return {"name": "memory", **self._described, "draft": self._inner.describe()}

    async def draft(self, row: Row, run: Run) -> Row:
        if not row.question or not row.question.strip():
            raise StepError("the row has no question")
        query, hits = await self._search.find(row.question, run)
        shown, may_crowd = _within(hits, _ROOM), not self._capped
        while True:
            run.record(self._step(None if query == row.question else query, hits, shown))
            attempt = replace(run, held=[])  # shares the budget, usage, steps and warnings
            try:
                history = (*as_turns(shown), *row.history)
                drafted = await self._inner.draft(replace(row, history=history), attempt)
            except ContextOverflowError:
                if not shown:
                    raise
            else:
                cut_off = any(reason.endswith("cut off") for reason in attempt.held)
                # A reply longer than all the examples ran on by itself.
                crowded = len(drafted.answer or "") < sum(map(_size, shown))
                if not (cut_off and crowded and may_crowd):
                    break
                may_crowd = False
            shown = shown[: len(shown) // 2]
        run.held += attempt.held
        _warn(row.question, hits, shown, run)
        # `messages` keeps the examples, so that samples come from the same prompt as the answer.
        return replace(drafted, history=row.history)

    def _step(self, query: str | None, hits: Sequence[Hit], shown: Sequence[Hit]) -> Recalled:
        return Recalled(
            retrieval=self._search.retrieval,
            query=query,
            examples=[hit.model_dump(exclude_defaults=True) for hit in shown],
            left_out=[hit.id for hit in hits if hit not in shown],
        )


def _within(hits: Sequence[Hit], room: int) -> list[Hit]:
    """An example is shown whole or not at all."""
    kept = []
    for hit in hits:
        if _size(hit) <= room:
            kept.append(hit)
            room -= _size(hit)
    return kept


def _size(hit: Hit) -> int:
    return len(hit.question) + len(hit.worked())


def as_turns(hits: Sequence[Entry]) -> list[Message]:
    """The best stands last, next to the question, where a model heeds it most."""
    return [
        Message(role, defused(text))
        for hit in reversed(hits)
        for role, text in (("user", hit.question), ("assistant", hit.worked()))
    ]


def _warn(question: str, hits: Sequence[Hit], shown: Sequence[Hit], run: Run) -> None:
    if not hits:
        run.warn("the memory had no example to show")
    elif len(shown) < len(hits):
        run.warn(f"only {len(shown)} of {len(hits)} examples were shown, to leave the model room")
    if question_key(question) in (question_key(hit.question) for hit in shown):
        run.warn("the memory holds this very question, so the model was shown its answer")
