"""A profile: calibrated trust and certified thresholds for one pipeline, and routing by them."""

import json
import math
import os
from pathlib import Path
from typing import Any, Literal, Self, TypeVar

from pydantic import Field, ValidationError, model_validator

from troth import limits
from troth.decide.matching import difference
from troth.decide.policy import Policy, is_held
from troth.decide.scorer import RAW_TRUST, Scorer, Stored, is_judged, raw_trust, signal_value
from troth.decide.standing import ALWAYS, NEVER, field_pattern, standings
from troth.decide.study import Study
from troth.errors import InputError, SetupError
from troth.protocols import Decider
from troth.report import Claim, Decision, Report, Route

FORMAT = 1
LACKS_SIGNAL = "Not certified: the profile needs the signal "
FEW_SAMPLES = "Not certified: the profile was fitted on rows with more samples"

Item = TypeVar("Item", Report, Claim)


class Rule(Stored):
    """With probability `confidence`, at most `max_error` of what passes `accept` is wrong.

    `accept` is None when no threshold could be certified; then nothing is accepted.
    """

    scorer: Scorer
    accept: float | None
    reject: float
    max_error: float
    confidence: float

    def apply(self, item: Item, report: Report, silent: float) -> Item:
        trust = self.scorer.trust([item])
        standing = standings([item], [report], trust, silent=silent)[0]
        route: Route = "reject" if trust[0] < self.reject else "review"
        if self.accept is not None and standing >= self.accept:
            route = "accept"
        return _routed(item, route, trust[0])

    def terms(self) -> dict[str, Any]:
        """What a report's `decision` says of this rule."""
        if self.accept is None:
            return {"certified": False, "reject": self.reject}
        return {"certified": True, **self.model_dump(exclude={"scorer"})}


class ClaimFilter(Stored):
    """In at most `max_error` of answers, on average, is a claim with trust over `above` false.

    `above` is None when the labels were too few; then no claim passes.
    """

    scorer: Scorer
    above: float | None
    max_error: float

    def apply(self, claim: Claim, report: Report) -> Claim:
        if claim.verdict == "not_a_claim":
            return _routed(claim, None)
        trust = self.scorer.trust([claim])
        standing = standings([claim], [report], trust, silent=NEVER)[0]
        passes = self.above is not None and standing > self.above
        return _routed(claim, "accept" if passes else "review", trust[0])


class Reference(Stored):
    """How one signal was spread at fitting: `below[i]` of `rows` lay at or under `edges[i]`."""

    edges: list[float]
    below: list[float]
    rows: int = Field(gt=0)

    @model_validator(mode="after")
    def _paired(self) -> Self:
        if not 0 < len(self.edges) == len(self.below):
            raise ValueError("each edge needs one share")
        return self


class Profile(Stored):
    """Made by `troth.calibrate`. It is a `Decider`, and holds no text from the labelled answers.

    With `fields`, each JSON field is routed under its own bound, and a record is accepted when all
    its fields are. `study` has the figures behind a new profile; it is not saved with it.
    """

    format: int = FORMAT
    name: str
    pipeline: dict[str, Any]
    answers: Rule | None
    abstained: Literal["accept", "review"] = "accept"
    fields: dict[str, Rule] = Field(default_factory=dict)
    claim_filter: ClaimFilter | None = None
    reference: dict[str, Reference] = Field(default_factory=dict)
    samples: int = 0  # the fewest that a row had at fitting
    study: Study | None = Field(default=None, exclude=True, repr=False)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        try:
            limits.require_within(
                Path(path).stat().st_size, limits.PROFILE_BYTES, "bytes of profile"
            )
            stored = json.loads(Path(path).read_bytes())
        except OSError as error:
            raise InputError(f"Cannot read the profile {path}: {error.strerror}.") from error
        except (json.JSONDecodeError, UnicodeError, RecursionError) as error:
            raise _not_a_profile(path, "it is not one JSON object") from error
        if not isinstance(stored, dict) or "pipeline" not in stored:
            raise _not_a_profile(path, "it names no pipeline")
        if isinstance(stored.get("format"), int) and stored["format"] > FORMAT:
            raise InputError(f"{path} is profile format {stored['format']}; upgrade Troth.")
        try:
            return cls.model_validate(stored)
        except ValidationError as error:
            first = error.errors()[0]
            place = ".".join(map(str, first["loc"]))
            raise _not_a_profile(path, f"at {place!r}: {first['msg']}") from error

    def save(self, path: str | os.PathLike[str]) -> None:
        from troth.io.atomic import write_text

        write_text(Path(path), self.model_dump_json(indent=1) + "\n")

    def require_pipeline(self, provenance: dict[str, Any]) -> None:
        if found := difference(self.pipeline, provenance):
            raise SetupError(
                f"The profile was fitted for a different pipeline (profile against this run: "
                f"{found}). Run with the options it was fitted for, or calibrate again."
            )

    def decide(self, report: Report) -> Report:
        if report.verdict != "unchecked" or report.provenance:  # a broken row met no pipeline
            self.require_pipeline(report.provenance)
        claims = [self._claim(claim, report) for claim in report.claims]
        terms: dict[str, Any] = {}
        if self.answers is None:
            routed = _routed(report, "review")
        else:
            silent = ALWAYS if self.abstained == "accept" else NEVER
            routed, terms = self.answers.apply(report, report, silent), self.answers.terms()
        lacking = self.lacking(report)
        if lacking or report.verdict == "unchecked":
            terms["certified"] = False
        if self.fields:
            routed = routed.model_copy(update={"route": _record_route(report, claims)})
            patterns = {field_pattern(claim.path) for claim in claims if claim.path is not None}
            used = sorted(patterns & self.fields.keys())
            terms = {"fields": {pattern: self.fields[pattern].terms() for pattern in used}}
        if self.claim_filter is not None:
            terms["claim_filter"] = self.claim_filter.model_dump(exclude={"scorer"})
        warnings = [w for w in report.warnings if not w.startswith((LACKS_SIGNAL, FEW_SAMPLES))]
        if 0 < (samples := sample_count(report)) < self.samples:
            # One sample that agrees gives the same consistency as five that do.
            routed, claims = _unaccepted(routed), list(map(_unaccepted, claims))
            terms["certified"] = False
            warnings.append(f"{FEW_SAMPLES} ({self.samples} or more, against {samples}).")
        if report.provenance.get("text", True):
            warnings += [f"{LACKS_SIGNAL}{name!r}, which this row lacks." for name in lacking]
        decision = Decision(profile=self.name, **terms)
        return routed.model_copy(
            update={"claims": claims, "decision": decision, "warnings": warnings}
        )

    def lacking(self, report: Report) -> list[str]:
        """The signals that this profile needs and a judged report does not have."""
        needs: list[tuple[Report | Claim, Rule | None]] = [(report, self.answers)]
        if self.fields:
            needs = [(c, self.fields.get(field_pattern(c.path or ""))) for c in report.claims]
        names = {
            name
            for item, rule in needs
            if rule is not None and is_judged(item)
            for name in rule.scorer.signals
            if math.isnan(signal_value(item, name))
        }
        return sorted(names)

    def filter_claims(self, report: Report) -> str:
        """The claims that pass the claim filter, in the answer's own words and order."""
        if self.claim_filter is None:
            raise InputError("This profile has no claim filter; calibrate with labels for claims.")
        if not report.provenance.get("text", True):
            raise InputError("These reports were written with --no-text, so no claim has words.")
        claims = [claim for claim in self.decide(report).claims if claim.path is None]
        return " ".join(claim.text for claim in claims if claim.route == "accept")

    def _claim(self, claim: Claim, report: Report) -> Claim:
        if self.fields and claim.path is not None:
            rule = self.fields.get(field_pattern(claim.path))
            return rule.apply(claim, report, ALWAYS) if rule else _routed(claim, "review")
        if self.claim_filter is not None and claim.path is None:
            return self.claim_filter.apply(claim, report)
        route = Policy().route(claim.verdict, raw_trust(claim))
        if route == "accept" and claim.path is not None and is_held(report):
            route = "review"  # a field is acted on alone, without its record's route
        return _routed(claim, route)


def load_decider(
    profile: str | os.PathLike[str] | Decider | None, provenance: dict[str, Any]
) -> Decider:
    """The decider that `profile=` names. A profile must have been fitted for `provenance`."""
    if profile is None:
        return Policy()
    if isinstance(profile, str | os.PathLike):
        profile = Profile.load(profile)
    if isinstance(profile, Profile):
        profile.require_pipeline(provenance)
    elif not isinstance(profile, Decider):
        raise InputError(
            f"profile must be a path, a Profile or an object with a decide method, "
            f"not {type(profile).__name__}."
        )
    return profile


def sample_count(report: Report) -> int:
    """How many samples the answer was compared with; 0 for none, or where the text was left out."""
    steps = (step for step in report.steps if step.kind == "samples")
    return max((len(getattr(step, "texts", ())) for step in steps), default=0)


def _unaccepted(item: Item) -> Item:
    return item.model_copy(update={"route": "review"}) if item.route == "accept" else item


def _record_route(report: Report, claims: list[Claim]) -> Route:
    claims = [claim for claim in claims if claim.path is not None or claim.verdict != "not_a_claim"]
    if is_held(report) or report.verdict == "unchecked" or not claims:
        return "review"
    passed = all(claim.path is not None and claim.route == "accept" for claim in claims)
    return "accept" if passed else "review"


def _routed(item: Item, route: Route | None, trust: float = math.nan) -> Item:
    """A copy with its route, and with calibrated trust if there is one, or else the measured."""
    raw = raw_trust(item)
    signals = {name: value for name, value in item.signals.items() if name != RAW_TRUST}
    if math.isnan(trust):
        return item.model_copy(update={"route": route, "trust": raw, "signals": signals})
    signals[RAW_TRUST] = raw
    return item.model_copy(update={"route": route, "trust": float(trust), "signals": signals})


def _not_a_profile(path: str | os.PathLike[str], why: str) -> InputError:
    return InputError(f"{path} is not a profile: {why}. `troth calibrate -o FILE` writes one.")
