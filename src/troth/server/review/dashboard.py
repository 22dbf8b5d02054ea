"""The dashboard's figures: volume by route, audited error against the bound, and drift."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from scipy.special import betaincinv

from troth.decide.drift import DriftWatch, reference_of
from troth.decide.profile import Profile, Reference
from troth.decide.scorer import RAW_TRUST
from troth.decide.splitting import lot
from troth.decide.standing import field_pattern
from troth.server.review.rulings import claim_grades
from troth.server.store import Item, Store
from troth.server.store.lookup import DAY
from troth.server.store.records import pipeline_key

_COMPARED = 300  # reports on each side of a test for drift
_PIPELINES = 6


@dataclass
class Audited:
    """Blind audits of what one profile accepted: answers, or the fields that match `pattern`."""

    pipeline: str
    profile: str
    pattern: str | None
    bound: float | None
    rows: int = 0
    wrong: int = 0

    @property
    def interval(self) -> tuple[float, float]:
        """Clopper and Pearson's, at 95%."""
        right = self.rows - self.wrong
        low = betaincinv(self.wrong, right + 1, 0.025) if self.wrong else 0
        return float(low), float(betaincinv(self.wrong + 1, right, 0.975) if right else 1)

    @property
    def standing(self) -> str:
        low, high = self.interval
        if self.bound is None:
            return "no promise"
        return "over" if low > self.bound else "within" if high <= self.bound else "undecided"


@dataclass(frozen=True)
class Drift:
    """Measured trust `now` against `then`: at the profile's fitting, or at the period's start."""

    pipeline: str
    profile: str | None
    then: Reference | None
    now: Reference | None
    shifts: list[str]


def pipeline_name(provenance: Mapping[str, Any]) -> str:
    """Its stages' names, and the key that `troth review export --pipeline` takes."""
    stages = [provenance.get("draft")]
    for kind in ("revise", "measure"):
        stages += provenance[kind] if isinstance(provenance.get(kind), list) else []
    names = [str(stage.get("name", "own")) for stage in stages if isinstance(stage, dict)]
    return f"{' + '.join(names) or 'unnamed'} ({pipeline_key(provenance)})"


def volume(store: Store, first_day: int, days: int) -> dict[int, Counter[str]]:
    counts = store.lookup.volume(first_day * DAY)
    routes = ("accept", "review", "reject")
    span = range(first_day, first_day + days)
    return {day: Counter({route: counts[day, route] for route in routes}) for day in span}


def audited_error(store: Store, since: float) -> list[Audited]:
    """The profile that was used last comes first."""
    found: dict[tuple[str, str, str | None], Audited] = {}
    for item in store.lookup.audited(since):
        name, profile = pipeline_name(item.report.provenance), item.report.decision.profile
        for pattern, bound, wrong in _accepted(item):
            key = (name, profile, pattern)
            tally = found[key] = found.pop(key, Audited(*key, bound))
            tally.rows += 1
            tally.wrong += wrong
    return list(reversed(found.values()))


def _accepted(item: Item) -> Iterator[tuple[str | None, float | None, bool]]:
    report, label = item.report, item.label
    assert label is not None
    fields = getattr(report.decision, "fields", None)
    if not isinstance(fields, dict):
        if report.route == "accept":
            bound = report.decision.max_error if report.decision.certified else None
            yield None, bound, label.action != "accept"
        return
    # One random field of a kind from each record, as when the bound was certified.
    order = sorted(range(len(report.claims)), key=lambda at: lot(at, "audit", item.id))
    drawn = {field_pattern(report.claims[at].path or ""): at for at in order}
    grades = claim_grades(report, label)
    for pattern in sorted(drawn.keys() & fields.keys(), reverse=True):
        if report.claims[drawn[pattern]].route == "accept":
            yield pattern, _bound(fields[pattern]), grades[drawn[pattern]] != 1


def _bound(terms: Any) -> float | None:
    """A report that was imported may hold anything here."""
    match terms:
        case {"max_error": float(bound)}:
            return bound
    return None


def drift(store: Store, since: float, started_with: Profile | None) -> Iterator[Drift]:
    for pipeline, count in list(store.lookup.scored(since).items())[:_PIPELINES]:
        current = store.profiles.current(pipeline)
        profile = current.profile if current else None
        if profile is None and started_with and pipeline_key(started_with.pipeline) == pipeline:
            profile = started_with
        size = _COMPARED if profile else min(_COMPARED, (count + 1) // 2)
        latest = store.lookup.ends(pipeline, since, size, newest=True)
        if not latest:
            continue
        watched = profile
        if watched is None:
            first = store.lookup.ends(pipeline, since, min(size, count - size), newest=False)
            reference = reference_of([item.report for item in first], [RAW_TRUST])
            watched = Profile(name="", pipeline={}, answers=None, reference=reference)
        watch = DriftWatch(watched)
        for item in latest:
            if current is None or item.number > current.last_item:  # not what it was fitted on
                watch.add(item.report)
        yield Drift(
            pipeline_name(latest[0].report.provenance),
            profile.name if profile else None,
            watched.reference.get(RAW_TRUST),
            watch.spread(RAW_TRUST),
            [shift.replace(repr(RAW_TRUST), "trust as measured") for shift in watch.shifts()],
        )
