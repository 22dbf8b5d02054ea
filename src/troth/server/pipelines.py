"""The library's pipelines, as one server runs them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from troth.api.asking import Asking
from troth.api.check import checking
from troth.api.fitted import as_fitted, with_one_beam
from troth.api.quote import quoting
from troth.api.score import scoring
from troth.decide.matching import difference
from troth.decide.profile import Profile
from troth.errors import InputError
from troth.models.load import load_model
from troth.pipeline import Pipeline
from troth.protocols import Decider
from troth.report import Report
from troth.revise.protect import ReviewProtected
from troth.server.settings import Settings
from troth.sources.load import as_retriever
from troth.sources.quotes import quotes_behind

_REPAIR_OPTIONS = ("protect", "system", "prompts", "max_tokens")


class Pipelines:
    """Built once, so that a wrong option stops the start and no request waits for a download."""

    def __init__(self, settings: Settings) -> None:
        model = None if settings.model is None else load_model(settings.model)
        index = None if settings.index is None else as_retriever(settings.index)
        checker = as_fitted(settings.checker, model, settings.profile)
        signals, samples = settings.signals, settings.samples
        if model is None and settings.asking.keys() & {"draft", "memory"}:
            raise InputError("Drafting an answer needs a model: add --model NAME.")
        shared: dict[str, Any] = {"model": model, "index": index, "checker": checker}
        drawing: dict[str, Any] = {} if samples is None else {"samples": samples}
        # Rows with recorded samples can be scored without a model, but /v1/ask has none of those.
        self.asking = Asking(
            **shared, **drawing, **settings.asking, signals=signals if model else None
        )
        wording = {key: value for key, value in settings.asking.items() if key in _REPAIR_OPTIONS}
        self._repair = Asking(**shared, **wording, revise="repair").pipeline()
        cap = settings.asking.get("max_tokens")
        self._plain = {
            "check": checking(
                checker, model if checker in ("llm", "cascade") else None, None, index
            ),
            "score": scoring(model, signals, samples, checker, None, max_tokens=cap),
            "ask": self.asking.pipeline(),
            "quote": quoting(quotes_behind(index) or None),
        }
        # Of a route's variants the last with a profile serves, and with none the plain one.
        self._variants = list(self._plain.items())
        if str(self.asking.draft).lower() == "kwd":
            narrow = replace(self.asking, decoding=with_one_beam(self.asking.decoding))
            self._variants.insert(0, ("ask", narrow.pipeline()))
        self._own = None if settings.profile is None else Profile.load(settings.profile)
        if self._own and not any(_fits(self._own, one) for _, one in self._variants):
            self._own.require_pipeline(self._plain["check"].describe())
        self.switch(lambda provenance: None)

    def __getitem__(self, name: str) -> Pipeline:
        return self._routed[name]

    def switch(self, active: Callable[[dict[str, Any]], Profile | None]) -> None:
        """Route each pipeline by the profile that `active` has for it, or else by --profile."""
        routed = dict(self._plain)
        for name, pipeline in self._variants:
            own = self._own if self._own and _fits(self._own, pipeline) else None
            if profile := active(pipeline.describe()) or own:
                decider = ReviewProtected(profile) if name == "ask" else profile
                routed[name] = replace(pipeline, decide=decider)
        as_checked = _AsChecked(routed["check"].decide, routed["check"].describe())
        routed["repair"] = replace(self._repair, draft=None, decide=ReviewProtected(as_checked))
        self._routed = routed


def _fits(profile: Profile, pipeline: Pipeline) -> bool:
    return difference(profile.pipeline, pipeline.describe()) is None


@dataclass(frozen=True)
class _AsChecked:
    """Holds a repaired answer to the thresholds that its original failed.

    It was edited until the checker liked it, so the bound on errors does not carry over.
    """

    decider: Decider
    provenance: dict[str, Any]

    def decide(self, report: Report) -> Report:
        routed = self.decider.decide(report.model_copy(update={"provenance": self.provenance}))
        decision = routed.decision.model_copy(update={"certified": False})
        return routed.model_copy(update={"provenance": report.provenance, "decision": decision})
