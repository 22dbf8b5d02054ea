"""Fits and certifies one rule: for whole answers, one field pattern, or the claim filter."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np

from troth.decide import certify
from troth.decide.fitting import fit_scorer, usable_signals
from troth.decide.profile import ClaimFilter, Rule
from troth.decide.scorer import RAW_TRUST, Floats, Scorer, is_judged, signal_matrix
from troth.decide.splitting import Cases
from troth.decide.standing import NEVER, standings
from troth.decide.study import FilterFinding


@dataclass(frozen=True)
class Terms:
    """What the user asked of a rule. `barred` is a reason why it may not be certified."""

    max_error: float
    confidence: float
    reject: float
    silent: float
    signals: Sequence[str] | None = None
    barred: str | None = None

    @property
    def risk(self) -> float:
        return 1 - self.confidence


@dataclass(frozen=True)
class Fitted:
    """A rule, with the trust and standing that it gives each case."""

    rule: Rule
    trust: Floats
    standing: Floats


def scorer_for(cases: Cases, signals: Sequence[str] | None) -> Scorer:
    """Everything here, the choice of signals too, comes from the fitting side alone."""
    rows = cases.fitting & cases.readable & np.array([is_judged(item) for item in cases.items])
    items = list(compress(cases.items, rows))
    found = sorted({name for item in items for name in item.signals} - {RAW_TRUST})
    names = list(signals or [RAW_TRUST, *found])
    values = signal_matrix(items, names)
    columns = usable_signals(values, names) or [0]
    values = values[:, columns]
    whole = ~np.isnan(values).any(axis=1)
    right = (cases.grades[rows] >= 1).astype(float)
    used = [names[column] for column in columns]
    return fit_scorer(values[whole], used, right[whole], cases.groups[rows][whole])


def fit_rule(cases: Cases, terms: Terms) -> Fitted:
    scorer = scorer_for(cases, terms.signals)
    trust = scorer.trust(cases.items)
    standing = standings(cases.items, cases.reports, trust, silent=terms.silent)
    accept = None
    if terms.barred is None:
        planning, testing = cases.fitting & cases.random, cases.certifying
        bound = {"max_error": terms.max_error, "risk": terms.risk}
        forecast = chance_wrong(cases, trust)[planning]
        plan = certify.plan_thresholds(standing[planning], forecast, int(testing.sum()), **bound)
        accept = certify.learn_then_test(plan, standing[testing], cases.wrong[testing], **bound)
    rule = Rule(
        scorer=scorer,
        accept=accept,
        reject=terms.reject if accept is None else min(terms.reject, accept),
        max_error=terms.max_error,
        confidence=terms.confidence,
    )
    return Fitted(rule, trust, standing)


def chance_wrong(cases: Cases, trust: Floats) -> Floats:
    """By its trust; or by its label, for a case without trust, such as an abstention."""
    return np.where(np.isnan(trust), cases.wrong, 1 - trust)


def fit_filter(cases: Cases, terms: Terms) -> tuple[ClaimFilter, FilterFinding]:
    """`cases` holds every claim of the labelled answers; one without a label counts as false."""
    scorer = scorer_for(cases, None)
    standing = standings(cases.items, cases.reports, scorer.trust(cases.items), silent=NEVER)
    answers = cases.rows[cases.certifying]
    testing = np.isin(cases.rows, answers)
    worst = np.full(cases.rows.max() + 1, NEVER)
    np.maximum.at(worst, cases.rows[testing & cases.wrong], standing[testing & cases.wrong])
    level = certify.conformal_threshold(worst[answers], terms.max_error)
    above = None if terms.barred or level == math.inf else max(level, -1.0)
    claims = int(testing.sum())
    kept = 0 if above is None else int((standing[testing] > above).sum())
    if above is not None:
        summary = (
            f"The claim filter keeps {kept / claims:.0%} of claims. On average, at least "
            f"{(1 - terms.max_error) * 100:g}% of filtered answers hold no false claim."
        )
    else:
        summary = "No claim filter is certified, so no claim passes: " + (
            terms.barred
            or f"there are too few labels. It takes {math.ceil(1 / terms.max_error) - 1:,} "
            f"held-out answers with labelled claims, and there are {len(answers):,}."
        )
    finding = FilterFinding(
        summary=summary,
        max_error=terms.max_error,
        above=above,
        answers=len(answers),
        claims=claims,
        kept=kept,
    )
    return ClaimFilter(scorer=scorer, above=above, max_error=terms.max_error), finding
