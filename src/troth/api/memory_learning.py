"""Fills a memory from a model's own attempts: sample, grade, and keep what came out right."""

import asyncio
import math
import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import count
from typing import Any

from troth import limits
from troth.decide.grading import GRADERS, Grader, is_number
from troth.draft.memory import LEARN, PROMPTS
from troth.errors import InputError, ModelError, StepError
from troth.io.records import find_column
from troth.io.rows import BrokenRow
from troth.io.values import as_text, is_blank, whole_characters
from troth.measure.confidence.agreement import Compare, Comparer
from troth.measure.confidence.reading import gist_of
from troth.measure.confidence.sampling import prompt_of
from troth.models.base import Request
from troth.models.fewshot import Prompter, Prompts, with_replacements
from troth.models.load import ModelSpec, load_model
from troth.models.metered import CONCURRENCY
from troth.protocols import Budget, Run
from troth.sources.memory.entries import Entry, digest, question_key
from troth.sources.memory.rows import Given
from troth.sources.memory.store import Store

__all__ = ["Compare", "Grader", "Learned", "Learner"]

_AGREEMENT = 0.6
_GRADES = (*GRADERS, "meaning")
_MARKER = re.compile(r"(?im)^[ *#]{0,6}(?:final )?answer\*{0,2}:\*{0,2}")
_COMMA = re.compile(r"-?[\d.]+,(?:\d{1,2}|\d{4,})")
_CODE = re.compile(r"(?s)```[a-zA-Z]*\n(.*?)```|`([^`]*)`\.?$")


@dataclass
class Learned:
    """Counts of questions, but for `kept`, which counts new entries.

    `skipped` were tried before. `problems` has a line for each question that failed, and those are
    tried again next time.
    """

    solved: int = 0
    unsolved: int = 0
    skipped: int = 0
    kept: int = 0
    problems: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


class Learner:
    """The options are those of `Memory.learn`."""

    def __init__(
        self,
        store: Store,
        model: ModelSpec,
        *,
        gold: str | None,
        grade: str | Grader | None,
        samples: int,
        min_agreement: float | None,
        compare: Compare | None,
        temperature: float,
        system: str | None,
        prompts: Prompts | None,
        max_tokens: int | None,
    ) -> None:
        grade = grade.strip().lower().replace("_", "-") if isinstance(grade, str) else grade
        if grade is not None and not callable(grade) and grade not in _GRADES:
            raise InputError(f"There is no grade {grade!r}; use {', '.join(_GRADES)}.")
        if gold is None and grade is not None:
            raise InputError("--grade says how to compare with a reference; name one with --gold.")
        if gold is not None and (min_agreement is not None or compare is not None):
            raise InputError("Agreement is for questions without references; leave out --gold.")
        if not (fewest := 1 if gold else 2) <= samples <= limits.SAMPLES:
            raise InputError(f"samples must be from {fewest} to {limits.SAMPLES:,}, not {samples}.")
        if not 0 < (share := _AGREEMENT if min_agreement is None else min_agreement) <= 1:
            raise InputError(f"min_agreement must be above 0 and at most 1, not {share}.")
        if not 0 <= temperature < math.inf or (gold is None and temperature == 0):
            raise InputError(f"Attempts must differ, so set a temperature above 0: {temperature}.")
        if max_tokens is not None and max_tokens < 1:
            raise InputError(f"max_tokens must be 1 or more, not {max_tokens}.")
        if unknown := sorted(set(prompts or ()) - {LEARN}):
            raise InputError(f"Learning has no prompt {unknown[0]!r}; its own is {LEARN!r}.")
        wording = with_replacements({LEARN: PROMPTS[LEARN]}, prompts)
        self._store, self._gold, self._grade, self._compare = store, gold, grade, compare
        self._prompter = Prompter(load_model(model), wording, max_tokens, system)
        self._request = Request((), n=samples, temperature=temperature, max_tokens=max_tokens)
        self._enough = max(2, math.ceil(share * samples - 1e-9))
        judges = [getattr(one, "__qualname__", one and str(type(one))) for one in (grade, compare)]
        judges[0] = grade if isinstance(grade, str) else judges[0]
        self._way = repr((self._prompter.describe(), samples, temperature, share, judges))

    async def learn(
        self,
        rows: Sequence[Given | BrokenRow],
        budget: Budget,
        on_progress: Callable[[int, int], None] | None,
    ) -> Learned:
        questions = [row for row in rows if isinstance(row, Given)]
        self._require_gold(questions)
        await asyncio.to_thread(self._make)  # before any call is paid for
        result = Learned(problems=[row.reason for row in rows if isinstance(row, BrokenRow)])
        waiting, done, begun = iter(questions), count(1), set[tuple[str, str]]()

        async def work() -> None:
            for given in waiting:
                run = Run(budget=budget, warnings=result.warnings)
                try:
                    await self._learn_one(given, run, result, begun)
                except (StepError, InputError) as error:
                    result.problems.append(given.broken(error).reason)
                if on_progress is not None:
                    on_progress(next(done), len(questions))

        lanes = getattr(self._prompter.model, "concurrency", None) or CONCURRENCY
        workers = [asyncio.create_task(work()) for _ in range(lanes)]
        try:
            await asyncio.gather(*workers)
        finally:
            for worker in workers:
                worker.cancel()
        return result

    def _require_gold(self, questions: Sequence[Given]) -> None:
        if self._gold is None or not questions:
            return
        if not any(find_column(given.record.values, self._gold) for given in questions):
            columns = ", ".join(map(repr, list(questions[0].record.values)[:50]))
            raise InputError(f"There is no column {self._gold!r}. The columns: {columns}.")

    def _make(self) -> None:
        with self._store.changing():
            pass

    async def _learn_one(
        self, given: Given, run: Run, result: Learned, begun: set[tuple[str, str]]
    ) -> None:
        gold = None if self._gold is None else given.record.get(self._gold)
        if self._gold is not None and (is_blank(gold) or gold == []):
            raise InputError(f"its {self._gold!r} is blank")
        if self._grade in (None, "numeric") and _COMMA.fullmatch(as_text(gold).strip()):
            raise InputError(
                f"its reference {gold!r} may be one number or two; "
                "write decimals with a point, or give --grade set-f1 for a list"
            )
        way = digest(self._way, as_text(gold).strip())
        repeated = (question_key(given.question), way) in begun
        begun.add((question_key(given.question), way))
        if repeated or await asyncio.to_thread(self._store.was_tried, given.question, way):
            result.skipped += 1
            return
        prompter, row = self._prompter, given.row
        turns = prompter.prompts[LEARN].messages(
            {"question": given.question}, prompter.system, row.history
        )
        request = replace(self._request, messages=prompt_of(replace(row, messages=turns)))
        replies = await prompter.model.generate(request, run)
        texts = [whole_characters(one.text.strip()) for one in replies if one.problem is None]
        if not texts:
            raise ModelError(f"every attempt was {str(replies[0].problem).replace('_', ' ')}")
        whole = len(replies) == request.n
        right, kept = await asyncio.to_thread(
            self._keep, given, gold, texts, way if whole else None
        )
        result.kept += kept
        if not whole:
            raise ModelError(f"only {len(replies)} of {request.n} attempts were made")
        result.solved += right
        result.unsolved += not right

    def _keep(self, given: Given, gold: Any, texts: list[str], way: str | None) -> tuple[bool, int]:
        """Whether any attempt was right, and how many were new. One transaction stores it all."""
        question = given.question
        if gold is None:
            right = self._agreeing(texts, question)
        else:
            right = [text for text in texts if self._is_right(text, gold, question)]
        reasoned = [text for text in right if not _MARKER.match(text)]
        with self._store.changing() as change:
            known = change.of_question(question)
            if gold is not None:  # a reference settles what agreement only suggested
                for entry in (one for one in known if not one.confirmed):
                    if self._is_right(entry.worked(), gold, question):
                        change.put(entry.model_copy(update={"confirmed": True}))
                    else:
                        change.remove([entry.id])
            stored = {entry.rationale for entry in known}
            new = [text for text in dict.fromkeys(reasoned or right) if text not in stored]
            stem = given.id or question_key(question)[:12]
            ids = (stem if number == 1 else f"{stem}#{number}" for number in count(1))
            for text in new:
                entry = Entry(
                    id=next(id for id in ids if change.get(id) is None),
                    question=question,
                    answer=_final(text, question),
                    rationale=text,
                    confirmed=gold is not None,
                    model=self._prompter.model.name,
                )
                change.put(entry)
            if way is not None:
                change.mark_tried(question, way)
        return bool(right), len(new)

    def _is_right(self, text: str, gold: Any, question: str) -> bool:
        return is_right(text, gold, question, self._grade)

    def _agreeing(self, texts: list[str], question: str) -> list[str]:
        """The largest group with one answer, if it is large enough and has no equal."""
        texts = [text for text in texts if not gist_of(text, question).declines]
        finals = [_final(text, question) for text in texts]
        clusters = Comparer(question, self._compare).clusters(finals)
        (winner, size), (_, second) = [*Counter(clusters).most_common(2), (0, 0), (0, 0)][:2]
        if size < self._enough or size == second:
            return []
        return [text for text, cluster in zip(texts, clusters, strict=True) if cluster == winner]


def is_right(text: str, gold: Any, question: str, grade: str | Grader | None = None) -> bool:
    """Whether a worked solution ends in the reference answer."""
    final, choices = _final(text, question), gold if isinstance(gold, list) else [gold]
    if callable(grade):
        return grade(final, gold) == 1
    if grade == "meaning":
        return any(Comparer(question).agreement(as_text(one), final) == 1 for one in choices)
    grade = grade or ("numeric" if all(map(is_number, choices)) else "exact")
    gist = gist_of(text, question)
    if grade == "numeric" and gist.quantity is not None and gist.quantity.kind == "number":
        return GRADERS[grade](f"{gist.quantity.value:.10f}", gold) == 1
    return any(
        GRADERS[grade](one, gold) == 1 for one in (gist.text, final)[: 1 + (grade != "numeric")]
    )


def _final(text: str, question: str) -> str:
    """What follows "Answer:", to the letter, since it may be code. Or else the text's result."""
    markers = list(_MARKER.finditer(text))
    if markers and (rest := text[markers[-1].end() :].strip()):
        code = _CODE.match(rest)
        return (code[1] or code[2] or "").strip() if code else rest
    gist = gist_of(text, question)
    if gist.firm and gist.quantity and gist.quantity.kind == "number" and gist.text == text:
        return f"{gist.quantity.value:.15g}"
    return gist.text.removesuffix(".")
