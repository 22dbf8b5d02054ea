"""Measures a fitted rule on the held-out rows, and says in a sentence what came of it."""

import math

import numpy as np

from troth.decide import certify
from troth.decide.fitting import venn_abers
from troth.decide.metrics import quality
from troth.decide.rules import Fitted, Terms, chance_wrong
from troth.decide.scorer import RAW_TRUST, Bools, Floats, signal_matrix
from troth.decide.splitting import FITTING_SHARE, Cases
from troth.decide.standing import ALWAYS, NEVER
from troth.decide.study import Finding, Mistake, Point, Quality, Tally
from troth.report import Report

_MISTAKES = 10


def finding_of(cases: Cases, fitted: Fitted, terms: Terms, pattern: str | None = None) -> Finding:
    rule, trust, testing = fitted.rule, fitted.trust, cases.certifying
    accepted = fitted.standing >= (math.nan if rule.accept is None else rule.accept)
    rejected = (trust < rule.reject) & ~accepted
    routes = {
        name: Tally(rows=(rows & testing).sum(), wrong=(rows & testing & cases.wrong).sum())
        for name, rows in (
            ("accept", accepted),
            ("review", ~accepted & ~rejected),
            ("reject", rejected),
        )
    }
    noun = "answers" if pattern is None else f"{pattern} fields"
    measured = cases.held & cases.readable & ~np.isnan(trust)
    needed = edge = None
    if rule.accept is not None:
        summary = (
            f"About {routes['accept'].rows / testing.sum():.0%} of {noun} can be accepted unseen, "
            f"and with {_percent(terms.confidence)} confidence at most "
            f"{_percent(terms.max_error)} of those are wrong."
        )
        known = measured & testing
        edge = venn_abers(trust[known], (~cases.wrong[known]).astype(float), rule.accept)
    else:
        why, needed = (terms.barred, None) if terms.barred else _shortfall(cases, fitted, terms)
        bound = _percent(terms.max_error)
        summary = f"No {noun} are certified for accepting unseen at {bound} error: {why}"
    raw = signal_matrix(cases.items, [RAW_TRUST])[:, 0]
    return Finding(
        pattern=pattern,
        summary=summary,
        max_error=terms.max_error,
        confidence=terms.confidence,
        accept=rule.accept,
        reject=rule.reject,
        at_threshold=edge,
        labels_needed=needed,
        signals=rule.scorer.signals,
        calibrator=rule.scorer.calibrator,
        fitting_rows=cases.fitting.sum(),
        certifying_rows=testing.sum(),
        routes=routes,
        before=_quality(raw, cases, measured & ~np.isnan(raw)),
        after=_quality(trust, cases, measured),
        curve=_curve(fitted.standing[testing], cases.wrong[testing]),
        mistakes=_mistakes(cases, trust, measured & cases.wrong, accepted),
    )


def _percent(share: float) -> str:
    return f"{share * 100:g}%"


def _quality(scores: Floats, cases: Cases, rows: Bools) -> Quality | None:
    return quality(scores[rows], cases.grades[rows], cases.groups[rows]) if rows.any() else None


def _curve(standing: Floats, wrong: Bools) -> list[Point]:
    finite = standing[np.isfinite(standing)]
    if not len(finite):
        return []
    thresholds = np.unique(np.quantile(finite, np.linspace(0, 1, 201), method="inverted_cdf"))[::-1]
    accepted, errors = certify.tally(standing, wrong, thresholds)
    return [
        Point(threshold=threshold, share=count / len(standing), error=error / count)
        for threshold, count, error in zip(thresholds, accepted, errors, strict=True)
    ]


def _mistakes(cases: Cases, trust: Floats, wrong: Bools, accepted: Bools) -> list[Mistake]:
    rows = np.flatnonzero(wrong)
    found = []
    for row in rows[np.argsort(-trust[rows], kind="stable")][:_MISTAKES]:
        item, report = cases.items[row], cases.reports[row]
        text, path = (item.answer, None) if isinstance(item, Report) else (item.text, item.path)
        found.append(
            Mistake(
                id=report.id,
                path=path,
                question=report.question,
                text=text,
                trust=trust[row],
                grade=cases.grades[row],
                accepted=accepted[row],
            )
        )
    return found


def _shortfall(cases: Cases, fitted: Fitted, terms: Terms) -> tuple[str, int | None]:
    """Why nothing passed, and roughly how many labelled groups would do. It is only advice."""
    standing, wrong = fitted.standing[cases.random], cases.wrong[cases.random]
    have = len(np.unique(cases.groups[cases.random]))
    unit = "labels" if have == cases.random.sum() else "labelled groups"
    least = certify.smallest_set(terms.max_error, terms.risk)
    if (standing == NEVER).all():
        return "every labelled one is flagged, unchecked or held for a person.", None

    possible = np.sort(standing[standing > NEVER])
    thresholds = np.unique(possible[:: max(len(possible) // 50, 1)])
    accepted, errors = certify.tally(standing, wrong, thresholds)
    _, expected = certify.tally(
        standing, chance_wrong(cases, fitted.trust)[cases.random], thresholds
    )
    options = []
    for count, rate in zip(accepted, (errors + expected) / 2 / accepted, strict=True):
        if rate < terms.max_error and (
            size := certify.size_to_certify(rate, terms.max_error, terms.risk)
        ):
            options.append(size * len(standing) / count)
    if options:
        needed = _labels_for(min(options), have)
        return f"there are too few {unit} ({have:,}). About {needed:,} would do.", needed

    top = int(np.flatnonzero(accepted >= min(least, accepted[0]))[-1])
    seen = f"{errors[top]:,.0f} of the {accepted[top]:,} most trusted are wrong"
    if (standing[wrong] == ALWAYS).any():
        silent = int((standing[wrong] == ALWAYS).sum())
        seen += f" ({silent:,} of them assert nothing; see --abstained)"
    if accepted[top] < least or errors[top] <= 1.5 * terms.max_error * accepted[top]:
        size = certify.size_to_certify(terms.max_error / 2, terms.max_error, terms.risk) or least
        needed = _labels_for(size * len(standing) / accepted[top], have)
        return (
            f"there are too few {unit} ({have:,}). About {needed:,} would do if the most trusted "
            f"prove wrong at a rate of {terms.max_error * 50:g}%; so far {seen}."
        ), needed
    return f"{seen}, so more labels are unlikely to help. Loosen the bound or add signals.", None


def _labels_for(certifying: float, have: int) -> int:
    """To two figures, and more than the user has."""
    total = max(certifying / (1 - FITTING_SHARE), 1.5 * have)
    step = 10 ** max(int(math.log10(total)) - 1, 0)
    return int(math.ceil(total / step) * step)
