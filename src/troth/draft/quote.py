"""Asks for quotation, samples several answers, and keeps the one that quotes best and checks out.

This is the reranking baseline of Quote-Tuning (Zhang et al., 2025), with a checker added, since
an answer can quote at length and still be wrong.
"""

import asyncio
from collections.abc import Sequence
from dataclasses import replace
from statistics import median
from typing import Any

from troth import limits
from troth.draft.plain import Draft
from troth.errors import InputError, StepError
from troth.measure.checkers import CheckerSpec, load_checker
from troth.models.base import Reply
from troth.models.echo import without_markers
from troth.models.fewshot import Prompt, Prompter, Prompts, with_replacements
from troth.models.load import ModelSpec, load_model
from troth.protocols import Row, Run
from troth.report import Record, Step
from troth.sources.evidence import DONT_KNOW, Finder, Library, as_text
from troth.sources.quotes import WIDTH, QuoteIndex, normalise, quotes_behind, quotes_of

CANDIDATES = 8
TEMPERATURE = 0.7

PROMPTS = {
    "draft-quote": Prompt(
        "{sources}\n\n{question}",
        "Answer the question from the sources alone, briefly and in their own words: copy the "
        "sentences that hold the answer exactly as they stand, and add as little as you can. "
        f'If they do not hold the answer, reply "{DONT_KNOW}"',
        unfenced=("question",),
    ),
}

_BEST_FIRST = (
    "supported",
    "scored",
    "unchecked",
    "abstained",
    "failed",
    "unsupported",
    "contradicted",
)


class Candidate(Record):
    """One sampled answer. `verdict` is None where a better one passed, so it was not checked."""

    text: str
    quip: float | None
    longest_quote: int  # characters
    merit: float
    cut_off: bool = False
    verdict: str | None = None  # also "failed", when the check did not run to its end
    trust: float | None = None


class Candidates(Step):
    """The distinct answers that were sampled, best quoted first, and the place of the one kept."""

    kind: str = "candidates"
    candidates: list[Candidate]
    chosen: int


class QuoteDraft:
    """A `Drafter`. Quotes count from the row's sources and from any corpus that `library` searches.

    Candidates are checked from the best quoted down, until one passes. If none does, the one that
    checks least badly is kept, with a warning.
    """

    def __init__(
        self,
        model: ModelSpec,
        *,
        checker: CheckerSpec = "full",
        library: Library | None = None,
        candidates: int | None = None,
        system: str | None = None,
        prompts: Prompts | None = None,
        max_tokens: int | None = None,
    ) -> None:
        self._count = CANDIDATES if candidates is None else candidates
        if type(self._count) is not int or not 1 <= self._count <= limits.SAMPLES:
            raise InputError(f"candidates must be from 1 to {limits.SAMPLES:,}, not {candidates}.")
        self._prompter = Prompter(
            load_model(model), with_replacements(PROMPTS, prompts), max_tokens, system
        )
        self._checker = load_checker(checker, self._prompter.model)
        self._library = library or Library()

    def describe(self) -> dict[str, Any]:
        own = {"name": "quote", "candidates": self._count, "temperature": TEMPERATURE}
        return own | self._prompter.describe() | self._library.describe()

    async def draft(self, row: Row, run: Run) -> Row:
        if not row.question or not row.question.strip():
            raise StepError("the row has no question")
        if not self._library.covers(row):
            raise InputError(
                "--draft quote needs something to quote: add --index DIR or --source FILE, "
                "or give each row its sources."
            )
        finder, prompter = Finder(self._library, row, run), self._prompter
        shown = await finder.find(row.question)
        values = {"sources": as_text(shown), "question": row.question}
        row = replace(row, sources=finder.sources)
        step = Draft(text=DONT_KNOW, sources=list(dict.fromkeys(one.id for one in shown)))
        if shown:
            messages = prompter.prompts["draft-quote"].messages(
                values, prompter.system, row.history
            )
            row = replace(row, messages=messages)
            request = prompter.request(messages, row.schema)
            sampled = replace(request, n=self._count, temperature=TEMPERATURE)
            step.text = await self._best(await prompter.model.generate(sampled, run), row, run)
        run.record(step)
        return replace(row, answer=step.text)

    async def _best(self, replies: Sequence[Reply], row: Row, run: Run) -> str:
        bare = [replace(one, text=without_markers(one.text)) for one in replies]
        usable = [one for one in bare if one.problem in (None, "cut_off") and one.text]
        if not usable:
            replies[0].usable_text()  # raises with the cause, where the model named one
            raise StepError("the model's replies were empty")
        candidates = await asyncio.to_thread(
            lambda: ranked(usable, quotes_of(row.sources) + quotes_behind(self._library))
        )
        whole = [one for one in candidates if not one.cut_off]
        for candidate in whole or candidates:
            if await self._passes(candidate, row, run):
                break
        best = min((one for one in candidates if one.verdict), key=_standing)
        run.record(Candidates(candidates=candidates, chosen=candidates.index(best)))
        if best.verdict in ("unsupported", "contradicted"):
            run.warn("the checker faulted every candidate, so the one that checks best was kept")
        if best.cut_off:
            run.hold("drafting did not finish: the model's replies were cut off")
        return best.text

    async def _passes(self, candidate: Candidate, row: Row, run: Run) -> bool:
        try:
            found = await self._checker.measure(replace(row, answer=candidate.text), run)
        except StepError as error:
            failure: str | None = str(error)
        else:
            failure = found.reason or found.code if _broke(found.code) else None
            candidate.verdict, candidate.trust = found.verdict, found.trust
        if failure is not None:
            candidate.verdict, candidate.trust = "failed", None
            run.warn(f"a candidate could not be checked: {failure}")
        return candidate.verdict in ("supported", "scored")


def ranked(replies: Sequence[Reply], index: QuoteIndex) -> list[Candidate]:
    """The distinct replies, highest merit first.

    Merit is the mean of two shares of an answer's 25-character windows: those found anywhere
    (QUIP), and those in its longest quote. An answer that is shorter than the median counts as
    that long, so a snippet does not beat a full answer by being short.
    """
    usual = median(_windows(one.text) for one in replies)
    candidates = []
    # Of two replies with the same text, the one that was not cut off stands.
    by_text = {one.text.strip(): one.problem == "cut_off" for one in replies}
    by_text |= {one.text.strip(): False for one in replies if one.problem is None}
    for text, cut_off in by_text.items():
        trace, own = index.trace(text), _windows(text)
        longest = max((text[one.start : one.end] for one in trace.quotes), key=_windows, default="")
        merit = ((trace.quip or 0) * own + _windows(longest)) / (2 * max(own, usual, 1))
        candidates.append(
            Candidate(
                text=text, quip=trace.quip, longest_quote=len(longest), merit=merit, cut_off=cut_off
            )
        )
    return sorted(candidates, key=lambda one: (-one.merit, -one.longest_quote))


def _windows(text: str) -> int:
    return max(len(normalise(text)) - WIDTH + 1, 0)


def _broke(code: str | None) -> bool:
    return (code or "").startswith("failed.")


def _standing(candidate: Candidate) -> tuple[int, float]:
    """Among faulted answers trust decides. Among others a tie leaves the better quoted first."""
    faulted = candidate.verdict in ("unsupported", "contradicted")
    return _BEST_FIRST.index(candidate.verdict or ""), -(candidate.trust or 0) if faulted else 0
