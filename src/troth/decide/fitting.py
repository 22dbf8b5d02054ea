"""Fits a scorer: a logistic combination of signals and a calibrator, chosen by cross-validation."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import isotonic_regression, minimize
from scipy.special import expit

from troth.decide.scorer import RAW_TRUST, Calibrator, Floats, Ints, Scorer, Term, logit

FOLDS = 5
_LEAST_ROWS = 10  # under this, nothing is fitted
_LEAST_ROWS_TO_CHOOSE = 50  # under this, cross-validation would choose by noise
_LEAST_PRESENT = 0.9  # a signal that more rows lack would send too many to review
_PULL = 0.5  # towards equal positive weights, since high is good for every signal


def usable_signals(values: Floats, names: Sequence[str]) -> list[int]:
    """The columns that nearly all rows have, without those that repeat an earlier one."""
    present = (~np.isnan(values)).sum(axis=0)
    kept: list[int] = []
    for column in range(len(names)):
        common = present[column] > 0 and present[column] >= _LEAST_PRESENT * present.max()
        if common and not any(
            np.array_equal(values[:, column], values[:, other], equal_nan=True) for other in kept
        ):
            kept.append(column)
    return kept


def fit_scorer(values: Floats, names: Sequence[str], right: Floats, groups: Ints) -> Scorer:
    """`values` is (rows, names), with nothing missing. `groups` are numbered in random order."""
    if len(right) < _LEAST_ROWS:
        return Scorer(terms=[Term(signal=names[0], weight=1, logit=False)], calibrator="none")
    folds = folds_of(groups)
    if len(right) < _LEAST_ROWS_TO_CHOOSE or folds.max() == 0:
        return fit_logistic(values, names, right, logits=True)

    widths = {len(names), 1} if names[0] == RAW_TRUST else {len(names)}
    trials = {
        (width, logits): _losses(values[:, :width], names[:width], right, folds, logits)
        for width in sorted(widths)
        for logits in (True, False)
    }
    width, logits = min(trials, key=lambda trial: trials[trial]["logistic"].mean())
    scorer = fit_logistic(values[:, :width], names[:width], right, logits=logits)
    # A stepwise calibrator must beat the smooth one by a standard error.
    losses = trials[width, logits]
    gains = {name: losses["logistic"] - loss for name, loss in losses.items()}
    best = max(gains, key=lambda name: gains[name].mean() - gains[name].std() / len(right) ** 0.5)
    return with_calibrator(scorer, best, values[:, :width], right)


def folds_of(groups: Ints) -> Ints:
    return np.unique(groups, return_inverse=True)[1] % FOLDS


def fit_logistic(values: Floats, names: Sequence[str], right: Floats, *, logits: bool) -> Scorer:
    """Platt scaling over several signals. `right` may hold grades from 0 to 1."""
    as_logit = [logits and 0 <= column.min() <= column.max() <= 1 for column in values.T]
    features = np.where(as_logit, logit(values), values)
    centre, spread = features.mean(axis=0), features.std(axis=0)
    spread[spread < 1e-9] = 1
    design = np.column_stack([(features - centre) / spread, np.ones(len(right))])
    prior = np.append(np.full(len(names), 1 / len(names)), 0)
    pull = np.append(np.full(len(names), _PULL), 0)
    targets = _smoothed(right)

    def loss(weights: Floats) -> tuple[float, Floats]:
        z, away = design @ weights, weights - prior
        total = (np.logaddexp(0, z) - targets * z).sum() + (pull * away**2).sum() / 2
        return total / len(z), (design.T @ (expit(z) - targets) + pull * away) / len(z)

    fitted = minimize(loss, prior, jac=True, method="L-BFGS-B").x
    weights = fitted[:-1] / spread
    terms = [
        Term(signal=name, weight=float(weight), logit=bool(flag))
        for name, weight, flag in zip(names, weights, as_logit, strict=True)
    ]
    return Scorer(terms=terms, intercept=float(fitted[-1] - weights @ centre))


def with_calibrator(scorer: Scorer, name: Calibrator, values: Floats, right: Floats) -> Scorer:
    if name == "logistic":
        return scorer
    fit = isotonic if name == "isotonic" else histogram
    knots, levels = fit(scorer.combined(values), _smoothed(right))
    return scorer.model_copy(
        update={"calibrator": name, "knots": knots.tolist(), "levels": levels.tolist()}
    )


def isotonic(scores: Floats, right: Floats) -> tuple[Floats, Floats]:
    """The best non-decreasing fit, as knots and levels to interpolate. Ties are pooled."""
    knots, which, counts = np.unique(scores, return_inverse=True, return_counts=True)
    fit = isotonic_regression(np.bincount(which, right) / counts, weights=counts)
    ends = np.union1d(fit.blocks[:-1], fit.blocks[1:] - 1)
    return knots[ends], fit.x[ends]


def histogram(scores: Floats, right: Floats, bins: int = 10) -> tuple[Floats, Floats]:
    """Inner edges and mean labels of bins (low, high] of about equal mass. Ties stay together."""
    edges = np.unique(np.quantile(scores, np.arange(1, bins) / bins, method="inverted_cdf"))
    edges = edges[edges < scores.max()]
    which = np.searchsorted(edges, scores)
    return edges, np.bincount(which, right) / np.bincount(which)


def venn_abers(scores: Floats, right: Floats, score: float) -> tuple[float, float]:
    """Bounds on the chance that an answer with `score` is right (Vovk and Petej, 2014)."""
    low, high = (
        float(np.interp(score, *isotonic(np.append(scores, score), np.append(right, label))))
        for label in (0, 1)
    )
    return low, high


def _losses(
    values: Floats, names: Sequence[str], right: Floats, folds: Ints, logits: bool
) -> dict[Calibrator, Floats]:
    """Each row's squared error under each calibrator, fitted without its fold."""
    calibrators: tuple[Calibrator, ...] = ("logistic", "isotonic", "histogram")
    losses = {name: np.zeros(len(right)) for name in calibrators}
    for fold in np.unique(folds):
        out = folds == fold
        scorer = fit_logistic(values[~out], names, right[~out], logits=logits)
        for name, loss in losses.items():
            trust = with_calibrator(scorer, name, values[~out], right[~out]).predict(values[out])
            loss[out] = (trust - right[out]) ** 2
    return losses


def _smoothed(right: Floats) -> Floats:
    """Platt's targets, which keep the fit finite when the labels can be separated."""
    good = right.sum()
    return right * (good + 1) / (good + 2) + (1 - right) / (len(right) - good + 2)
