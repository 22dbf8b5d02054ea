"""`troth.ask`: draft an answer, revise it, measure it and decide."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from os import PathLike
from typing import Any

from troth.blocking import wait_for
from troth.decide.profile import load_decider
from troth.draft import plain
from troth.errors import InputError
from troth.io.chat import as_messages, reply_text
from troth.io.sources import as_sources
from troth.io.values import as_text
from troth.measure.checkers import CheckerSpec, load_checker
from troth.measure.retrieving import RetrievingChecker
from troth.models.base import Model
from troth.models.fewshot import Prompts
from troth.models.load import ModelSpec, load_model
from troth.pipeline import Pipeline
from troth.protocols import Budget, Decider, Drafter, Measurer, Reviser, Row, Run
from troth.report import Report, Step
from troth.revise import cove as verifying
from troth.revise import repair
from troth.revise.cove import Cove, CoveOptions
from troth.revise.guard import CheckOnce, Guarded
from troth.revise.protect import Patterns, Protection, ReviewProtected
from troth.sources.evidence import PASSAGES, Library
from troth.sources.load import as_retriever

# Every prompt that `prompts=` can replace, as it stands by default.
PROMPTS = {**plain.PROMPTS, **verifying.PROMPTS, **repair.PROMPTS}

# What `draft=` can name. Each takes the model, then library, system, prompts and max_tokens.
_DRAFTERS: dict[str, Callable[..., Drafter]] = {"plain": plain.PlainDraft}

ReviseSpec = str | Reviser | Sequence[str | Reviser]


def ask(
    question: str | None = None,
    *,
    model: ModelSpec | None = None,
    sources: Any = None,
    index: Any = None,
    answer: Any = None,
    history: Any = None,
    system: str | None = None,
    draft: str | Drafter | None = None,
    revise: ReviseSpec | None = None,
    cove: str | CoveOptions | None = None,
    protect: Patterns = (),
    prompts: Prompts | None = None,
    passages: int = PASSAGES,
    checker: CheckerSpec = "full",
    signals: str | Sequence[str] | None = None,
    samples: int = 5,
    profile: str | PathLike[str] | Decider | None = None,
    max_tokens: int | None = None,
    max_calls: int | None = None,
    on_step: Callable[[Step], None] | None = None,
) -> Report:
    """Answer a question, fix what is wrong in the answer, and check the result.

    >>> ask(answer="It opened in 1898.", sources="The tower opened in 1889.", checker="fast").answer
    'It opened in 1889.'

    Args:
        question: What to ask. It may be left out when `answer` is given.
        model: A name, a function or a `Model`. Only repairing a given answer needs none.
        sources: Evidence to write from and check against, as in `troth.check`.
        index: Where to search for evidence: a folder from `troth index`, a `Retriever`, or a
            function from a query to passages.
        answer: An answer to revise, in place of a draft.
        history: Earlier turns, as dicts with `role` and `content`.
        system: Your own instructions, for every call that writes words of the answer.
        draft: "plain", or a `Drafter`.
        revise: "cove", "repair", "none", a `Reviser`, or a list of them to run in order. By
            default it is "repair" where there is evidence and "cove" where there is none.
        cove: "joint", "two-step", "factored", "factor-revise" or `CoveOptions`. Giving it adds
            Chain-of-Verification to the default for `revise`.
        protect: Regular expressions for text that is never edited, and goes to review instead.
        prompts: Replacements, by name, for any of `troth.api.ask.PROMPTS`.
        passages: How many passages a search puts into a prompt.
        checker: As in `troth.check`.
        signals: Confidence signals to measure too, as in `troth.score`.
        samples: How many other answers to draw, for the signals that compare them.
        profile: A profile from `troth.calibrate`, its file, or a `Decider`.
        max_tokens: A cap on the length of each reply.
        max_calls: A cap on the number of model calls.
        on_step: Called with each `Step` as it happens, possibly on another thread.

    Where there is evidence, a revision that checks worse than its draft is not returned. A step
    that fails leaves the best answer so far, is named in `warnings`, and bars acceptance. With
    neither evidence nor signals nothing can be measured, and the report is `unchecked`.
    """
    return wait_for(aask(**locals()))


async def aask(
    question: str | None = None,
    *,
    model: ModelSpec | None = None,
    sources: Any = None,
    index: Any = None,
    answer: Any = None,
    history: Any = None,
    system: str | None = None,
    draft: str | Drafter | None = None,
    revise: ReviseSpec | None = None,
    cove: str | CoveOptions | None = None,
    protect: Patterns = (),
    prompts: Prompts | None = None,
    passages: int = PASSAGES,
    checker: CheckerSpec = "full",
    signals: str | Sequence[str] | None = None,
    samples: int = 5,
    profile: str | PathLike[str] | Decider | None = None,
    max_tokens: int | None = None,
    max_calls: int | None = None,
    on_step: Callable[[Step], None] | None = None,
) -> Report:
    """`ask` for async code. Loading and checking happen off the event loop."""
    row = Row(
        answer=None if answer is None else reply_text(answer),
        sources=as_sources(sources),
        question=as_text(question) or None,
        history=as_messages(history),
    )
    plan = Asking(
        model=model,
        index=index,
        system=system,
        draft=draft,
        revise=revise,
        cove=cove,
        protect=protect,
        prompts=prompts,
        passages=passages,
        checker=checker,
        signals=signals,
        samples=samples,
        profile=profile,
        max_tokens=max_tokens,
    )
    pipeline = await asyncio.to_thread(plan.pipeline_for, row)
    return await pipeline.run(row, Run(budget=Budget(max_calls), on_step=on_step))


@dataclass(frozen=True, kw_only=True)
class Asking:
    """The options of `ask` that hold for every row, and the pipeline that they make."""

    model: ModelSpec | None = None
    index: Any = None
    system: str | None = None
    draft: str | Drafter | None = None
    revise: ReviseSpec | None = None
    cove: str | CoveOptions | None = None
    protect: Patterns = ()
    prompts: Prompts | None = None
    passages: int = PASSAGES
    checker: CheckerSpec = "full"
    signals: str | Sequence[str] | None = None
    samples: int = 5
    profile: str | PathLike[str] | Decider | None = None
    max_tokens: int | None = None

    def require_usable(self, row: Row) -> None:
        if row.answer is not None:
            if self.draft is not None:
                raise InputError(
                    "A given answer is revised and not drafted. Leave out the answer, or --draft."
                )
        elif not (row.question or "").strip():
            raise InputError("Give a question to ask, or an answer to revise.")
        elif self.model is None and not isinstance(self.draft, Drafter):
            raise _needs_model("Drafting an answer")

    def pipeline_for(self, row: Row) -> Pipeline:
        """For one row. If nothing can be measured, the checker's model is not worth a download."""
        self.require_usable(row)
        stages = (self.draft or "plain", *_listed(self.revise or ()))
        own_stage = not all(isinstance(stage, str) for stage in stages)
        measured = (
            row.sources or self.index is not None or self.signals or self.profile or own_stage
        )
        idle = not measured and self.checker == "full"
        return (replace(self, checker="fast") if idle else self).pipeline()

    def pipeline(self) -> Pipeline:
        if unknown := sorted(set(self.prompts or ()) - set(PROMPTS)):
            raise InputError(f"There is no prompt {unknown[0]!r}. Prompts: {', '.join(PROMPTS)}.")
        if self.max_tokens is not None and self.max_tokens < 1:
            raise InputError(f"max_tokens must be 1 or more, not {self.max_tokens}.")
        model = None if self.model is None else load_model(self.model)
        library = Library(None if self.index is None else as_retriever(self.index), self.passages)
        checker, protection = CheckOnce(self._checker(model, library)), Protection(self.protect)
        measurers: list[Measurer] = [checker]
        if self.signals:
            from troth.measure.confidence import Confidence

            measurers += [Confidence(model, self.signals, self.samples, max_tokens=self.max_tokens)]
        revisers = self._revisers(model, library, checker, protection)
        pipeline = Pipeline(measurers, self._drafter(model, library), revisers)
        decider = load_decider(self.profile, pipeline.describe())
        return replace(pipeline, decide=ReviewProtected(decider))

    def _checker(self, model: Model | None, library: Library) -> Measurer:
        if library.retriever is not None:
            return RetrievingChecker(load_checker(self.checker, model), library.retriever)
        if self.signals:
            from troth.measure.confidence.sourced import WhereSourced

            return WhereSourced(self.checker, model)
        return load_checker(self.checker, model)

    def _wording(self) -> dict[str, Any]:
        return {"system": self.system, "prompts": self.prompts, "max_tokens": self.max_tokens}

    def _drafter(self, model: Model | None, library: Library) -> Drafter | None:
        if isinstance(self.draft, Drafter):
            return self.draft
        name = "plain" if self.draft is None else self.draft
        if not isinstance(name, str) or name not in _DRAFTERS:
            raise InputError(f"{name!r} is no way to draft. Choose from {', '.join(_DRAFTERS)}.")
        return None if model is None else _DRAFTERS[name](model, library=library, **self._wording())

    def _revisers(
        self, model: Model | None, library: Library, checker: Measurer, protection: Protection
    ) -> list[Reviser]:
        def made(spec: str | Reviser) -> Reviser:
            if spec == "repair":
                spec = repair.Repair(checker, model, protection=protection, **self._wording())
            elif spec == "cove":
                if model is None:
                    raise _needs_model("Chain-of-Verification")
                spec = Cove(model, self._cove_options(), library=library, **self._wording())
            elif not isinstance(spec, Reviser):
                raise InputError(f"{spec!r} is no way to revise. Choose from cove, repair, none.")
            return Guarded(spec, checker, protection)

        if self.revise is None:
            if self.cove is not None:
                return [made("cove"), _When(made("repair"), library, evidence=True)]
            if model is None:
                return [made("repair")]
            return [
                _When(made("cove"), library, evidence=False),
                _When(made("repair"), library, evidence=True),
            ]
        specs = _listed(self.revise)
        if self.cove is not None and "cove" not in specs:
            raise InputError("Options for Chain-of-Verification need it to run: add --revise cove.")
        return [] if specs == ["none"] else [made(spec) for spec in specs]

    def _cove_options(self) -> CoveOptions:
        if self.cove is None or isinstance(self.cove, CoveOptions):
            return self.cove or CoveOptions()
        return CoveOptions(variant=self.cove)  # type: ignore[arg-type]  # checked there


@dataclass(frozen=True)
class _When:
    """A reviser that runs only on rows with evidence, or only on rows without."""

    reviser: Reviser
    library: Library
    evidence: bool

    def describe(self) -> dict[str, Any]:
        return self.reviser.describe() | {"when_evidence": self.evidence}

    async def revise(self, row: Row, run: Run) -> Row:
        wanted = self.library.covers(row) == self.evidence
        return await self.reviser.revise(row, run) if wanted else row


def _listed(revise: ReviseSpec) -> list[str | Reviser]:
    """Names may also be joined by commas, as on the command line."""
    specs: list[str | Reviser] = []
    for spec in revise if isinstance(revise, list | tuple) else [revise]:
        specs += spec.lower().replace(",", " ").split() if isinstance(spec, str) else [spec]  # type: ignore[list-item]
    return specs


def _needs_model(what: str) -> InputError:
    return InputError(f"{what} needs a model: add --model NAME, or model=.")
