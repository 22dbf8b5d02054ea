"""The options of `ask` that hold for every row, and the pipeline that they make."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from os import PathLike
from typing import Any

from troth.api import drafting
from troth.api.drafting import Drafting
from troth.api.fitted import as_fitted, decoding_as_fitted
from troth.decide.profile import load_decider
from troth.errors import InputError
from troth.io.rows import BrokenRow
from troth.measure.checkers import CheckerSpec, load_checker
from troth.measure.quoting.tracing import QuoteTracer
from troth.measure.retrieving import RetrievingChecker
from troth.models.base import Model
from troth.models.load import ModelSpec, load_model
from troth.pipeline import Pipeline
from troth.protocols import Decider, Drafter, Measurer, Reviser, Row, Run
from troth.revise import cove as verifying
from troth.revise import repair
from troth.revise.cove import Cove, CoveOptions
from troth.revise.guard import CheckOnce, Guarded
from troth.revise.protect import Patterns, Protection, ReviewProtected
from troth.sources.evidence import PASSAGES, Library
from troth.sources.load import as_retriever
from troth.sources.quotes import quotes_behind

# Every prompt that `prompts=` can replace, as it stands by default.
PROMPTS = {**drafting.PROMPTS, **verifying.PROMPTS, **repair.PROMPTS}

ReviseSpec = str | Reviser | Sequence[str | Reviser]


@dataclass(frozen=True, kw_only=True)
class Asking(Drafting):
    """See `troth.ask` for the options."""

    model: ModelSpec | None = None
    index: Any = None
    revise: ReviseSpec | None = None
    cove: str | CoveOptions | None = None
    protect: Patterns = ()
    passages: int = PASSAGES
    checker: CheckerSpec = "full"
    signals: str | Sequence[str] | None = None
    samples: int = 5
    profile: str | PathLike[str] | Decider | None = None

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

    def usable(self, rows: Iterable[Row | BrokenRow]) -> Iterator[Row | BrokenRow]:
        """An answer beside a draft is a mistake in the call; a missing question, in its row."""
        for position, row in enumerate(rows, 1):
            if isinstance(row, Row):
                try:
                    self.require_usable(row)
                except InputError as error:
                    if row.answer is not None:
                        raise InputError(f"Row {position} has an answer. {error}") from None
                    row = BrokenRow(row.id or "", position, f"row {position}: {error}", row.extra)
            yield row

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
        if str(self.draft).lower() == "quote":
            measurers += [QuoteTracer(quotes_behind(library))]
        if self.signals:
            from troth.measure.confidence import Confidence

            measurers += [Confidence(model, self.signals, self.samples, max_tokens=self.max_tokens)]
        revisers = self._revisers(model, library, checker, protection)
        fitted = self
        if str(self.draft).lower() == "kwd":
            fitted = replace(self, decoding=decoding_as_fitted(self.decoding, self.profile))
        pipeline = Pipeline(measurers, fitted.drafter(model, library, checker), revisers)
        decider = load_decider(self.profile, pipeline.describe())
        return replace(pipeline, decide=ReviewProtected(decider))

    def _checker(self, model: Model | None, library: Library) -> Measurer:
        checker = as_fitted(self.checker, model, self.profile)
        if library.retriever is not None:
            return RetrievingChecker(load_checker(checker, model), library.retriever)
        if self.signals:
            from troth.measure.confidence.sourced import WhereSourced

            return WhereSourced(checker, model)
        return load_checker(checker, model)

    def _revisers(
        self, model: Model | None, library: Library, checker: Measurer, protection: Protection
    ) -> list[Reviser]:
        def made(spec: str | Reviser) -> Reviser:
            if spec == "repair":
                spec = repair.Repair(checker, model, protection=protection, **self.wording())
            elif spec == "cove":
                if model is None:
                    raise _needs_model("Chain-of-Verification")
                spec = Cove(model, self._cove_options(), library=library, **self.wording())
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
