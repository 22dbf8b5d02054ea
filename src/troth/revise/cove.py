"""Chain-of-Verification (Dhuliawala et al., arXiv:2309.11495).

Plan questions that test the draft, answer them, and rewrite the draft from the answers. It deletes
some true statements along with the false ones, and a model that does not know a fact cannot verify
it: give it sources where you can.
"""

import asyncio
import json
from collections.abc import Awaitable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from typing import Any, Literal, TypeVar, get_args

from troth.errors import InputError, StepError
from troth.models.echo import unfenced
from troth.models.fewshot import Prompt, Prompter, Prompts, object_of, with_replacements
from troth.models.load import ModelSpec, load_model
from troth.protocols import Row, Run, Source
from troth.revise import answering, planning
from troth.revise.answering import SearchAgent, answer_one, answer_together, verification
from troth.revise.steps import CrossCheck, Verification
from troth.sources.evidence import DONT_KNOW, Finder, Library, as_text
from troth.sources.load import joined
from troth.text.claims import split_claims

S = TypeVar("S")
T = TypeVar("T")
Variant = Literal["joint", "two-step", "factored", "factor-revise"]
Planner = Literal["open", "template"]
Verifier = Literal["model", "sources", "agent"]

_VERDICTS = ("agrees", "conflicts", "unknown")
_BRIDGE = {"question": "When did the Forth Bridge open?", "draft": "It opened in 1882."}
_WRITERS = {
    "question": "Name some writers who were born in Dublin.",
    "draft": "1. James Joyce\n2. Dylan Thomas\n3. Oscar Wilde",
}
_OPENED = "Q: When did the Forth Bridge open?\nA: In 1890."
_JOYCE = "Q: Where was James Joyce born?\nA: Dublin."
_THOMAS = "Q: Where was Dylan Thomas born?\nA: Swansea."
_WILDE = "Q: Where was Oscar Wilde born?\nA: Dublin."

PROMPTS = {
    **planning.PROMPTS,
    **answering.PROMPTS,
    "cross-check": Prompt(
        "{question}\n{draft}\n{finding}",
        "Say whether the finding agrees with the draft answer to the question or conflicts with "
        "it. If it does neither, say unknown.",
        tuple(
            ({**values, "finding": finding}, json.dumps({"verdict": verdict}))
            for values, finding, verdict in (
                (_BRIDGE, _OPENED, "conflicts"),
                (_WRITERS, _JOYCE, "agrees"),
                (_WRITERS, _THOMAS, "conflicts"),
                (_BRIDGE | {"draft": "In 1890."}, _OPENED, "agrees"),
            )
        ),
    ),
    "rewrite": Prompt(
        "{question}\n{draft}\n{findings}",
        "Write the final answer to the question. Start from the draft and keep its wording and "
        "layout. Correct or remove whatever the findings conflict with or could not confirm, and "
        f'add nothing. If nothing is left, reply "{DONT_KNOW}" Reply with the answer alone.',
        (
            (
                _WRITERS | {"findings": f"{_JOYCE}\n{_THOMAS}\n{_WILDE}"},
                "1. James Joyce\n2. Oscar Wilde",
            ),
            (
                {
                    "question": "Who built the mill at Aldby?",
                    "draft": "Henry Marsh built it.",
                    "findings": f"Q: Who built the mill at Aldby?\nA: {DONT_KNOW}",
                },
                DONT_KNOW,
            ),
            (_BRIDGE | {"findings": _OPENED}, "It opened in 1890."),
        ),
    ),
}


@dataclass(frozen=True, kw_only=True)
class CoveOptions:
    """`verify_with` left as None means the sources where there are any, and else the model.

    `max_searches` and `search_seconds` bound the search agent, for each question.
    """

    variant: Variant = "factor-revise"
    plan: Planner = "open"
    verify_with: Verifier | None = None
    max_questions: int = 10
    max_searches: int = 3
    search_seconds: float = 120.0

    def __post_init__(self) -> None:
        for what, value, choices in (
            ("Chain-of-Verification variant", self.variant, get_args(Variant)),
            ("way to plan", self.plan, get_args(Planner)),
            ("way to verify", self.verify_with or "model", get_args(Verifier)),
        ):
            if value not in choices:
                raise InputError(f"{value!r} is no {what}. Choose from {', '.join(choices)}.")
        for name in ("max_questions", "max_searches", "search_seconds"):
            if not getattr(self, name) > 0:
                raise InputError(f"{name} must be more than 0, not {getattr(self, name)}.")
        if self.variant == "joint" and self.plan == "template":
            raise InputError("The joint variant plans as it answers, so it takes no template.")
        if self.verify_with == "agent" and self.variant in ("joint", "two-step"):
            raise InputError(
                "The search agent takes one question at a time. Use factored or factor-revise."
            )


class Cove:
    """A `Reviser`. For q questions its variants make 2, 3, q + 2 and at most 2q + 2 calls."""

    def __init__(
        self,
        model: ModelSpec,
        options: CoveOptions | None = None,
        *,
        library: Library | None = None,
        system: str | None = None,
        prompts: Prompts | None = None,
        max_tokens: int | None = None,
    ) -> None:
        self._options = options or CoveOptions()
        self._library = library or Library()
        self._prompter = Prompter(
            load_model(model), with_replacements(PROMPTS, prompts), max_tokens, system
        )

    def describe(self) -> dict[str, Any]:
        stage = {"name": "cove", **asdict(self._options)}
        return stage | self._prompter.describe() | self._library.describe()

    async def revise(self, row: Row, run: Run) -> Row:
        if all(piece.kind != "claim" for piece in split_claims(row.answer or "", row.question)):
            return row
        finder = self._finder(row, run)
        if self._options.variant == "joint":
            findings = await self._joint(row, finder, run)
        else:
            findings = await self._answers(await self._plan(row, run), finder, run)
        if finder is not None:
            row = replace(row, sources=finder.sources)
        lines = [_pair(finding) for finding in findings]
        if self._options.variant == "factor-revise":
            checks = await _each(
                "cross-checking", findings, (self._cross_check(row, f, run) for f in findings), run
            )
            if all(check.verdict == "agrees" for _, check in checks):
                return row
            lines = [f"{_pair(one)}\nAgainst the draft: {check.verdict}" for one, check in checks]
        with _named("rewriting"):
            values = planning.about(row) | {"findings": "\n".join(lines)}
            reply = await self._prompter.text("rewrite", values, run, self._prompter.system)
            answer = unfenced(reply)
        return row if answer == values["draft"].strip() else replace(row, answer=answer)

    def _finder(self, row: Row, run: Run) -> Finder | None:
        wanted = self._options.verify_with
        if wanted == "model" or (wanted is None and not self._library.covers(row)):
            return None
        if not self._library.covers(row):
            raise StepError(f"verifying with the {wanted} needs sources, and this row has none")
        return Finder(self._library, row, run)

    async def _plan(self, row: Row, run: Run) -> list[str]:
        templated = self._options.plan == "template"
        planner = planning.plan_from_template if templated else planning.plan_open
        with _named("planning"):
            plan = await planner(self._prompter, row, self._options.max_questions, run)
        run.record(plan)
        return plan.questions

    async def _joint(self, row: Row, finder: Finder | None, run: Run) -> list[Verification]:
        most = self._options.max_questions
        name, values = "joint", planning.about(row)
        shown: Sequence[Source] = ()
        with _named("planning and answering"):
            if finder is not None:
                shown = await finder.find(row.question or values["draft"])
                name, values = "joint-sources", {"sources": as_text(shown), **values}
            schema = planning.checks_schema("answer", most)
            checks = (await self._prompter.json(name, values, schema, run))["checks"]
            answers = {planning.one_line(one["question"]): one["answer"] for one in checks}
            plan = planning.limited(filter(None, answers), most, run)
        findings = [verification(one, answers[one], shown) for one in plan.questions]
        for step in (plan, *findings):
            run.record(step)
        return findings

    async def _answers(
        self, questions: list[str], finder: Finder | None, run: Run
    ) -> list[Verification]:
        if self._options.variant != "two-step":
            work = (self._answer(question, finder, run) for question in questions)
            return [step for _, step in await _each("verifying", questions, work, run)]
        shown = None
        if finder is not None:
            searches = (finder.find(question) for question in questions)
            results = await _each("searching", questions, searches, run)
            questions = [question for question, _ in results]
            shown = joined((), (one for _, found in results for one in found))
        with _named("verifying"):
            findings = await answer_together(self._prompter, questions, shown, run)
        for step in findings:
            run.record(step)
        return findings

    async def _answer(self, question: str, finder: Finder | None, run: Run) -> Verification:
        options = self._options
        if finder is not None and options.verify_with == "agent":
            agent = SearchAgent(
                self._prompter, finder, options.max_searches, options.search_seconds
            )
            step = await agent.answer(question, run)
        else:
            found = await finder.find(question) if finder else None
            step = await answer_one(self._prompter, question, found, run)
        run.record(step)
        return step

    async def _cross_check(self, row: Row, finding: Verification, run: Run) -> CrossCheck:
        step = CrossCheck(question=finding.question, verdict="unknown")
        if finding.answer is not None:
            values = planning.about(row) | {"finding": _pair(finding)}
            schema = object_of(verdict={"type": "string", "enum": list(_VERDICTS)})
            step.verdict = (await self._prompter.json("cross-check", values, schema, run))[
                "verdict"
            ]
        run.record(step)
        return step


def _pair(finding: Verification) -> str:
    return f"Q: {finding.question}\nA: {finding.answer or DONT_KNOW}"


@contextmanager
def _named(doing: str) -> Iterator[None]:
    try:
        yield
    except StepError as error:
        raise StepError(f"{doing} failed: {error}") from error


async def _each(
    doing: str, items: Sequence[S], work: Iterable[Awaitable[T]], run: Run
) -> list[tuple[S, T]]:
    """Runs `work` at once, and pairs each item with its result. Any that failed hold the answer."""
    outcomes = await asyncio.gather(*work, return_exceptions=True)
    errors = [one for one in outcomes if isinstance(one, BaseException)]
    for error in errors:
        if not isinstance(error, StepError):
            raise error
    if len(errors) == len(items):
        raise StepError(f"{doing} failed: {errors[0]}")
    if errors:
        run.hold(f"{doing} failed for {len(errors)} of {len(items)} questions: {errors[0]}")
    pairs = zip(items, outcomes, strict=True)
    return [(item, one) for item, one in pairs if not isinstance(one, BaseException)]
