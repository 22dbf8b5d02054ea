"""How well a score matches labels: ECE, Flex-ECE, Brier and AUROC, with intervals by group."""

import math

import numpy as np

from troth.decide.scorer import Floats, Ints
from troth.decide.study import Bin, Estimate, Quality

BINS = 10


def bin_of(scores: Floats) -> Ints:
    """Bins of equal width, (low, high], with zero in the first."""
    return np.clip(np.ceil(np.round(scores * BINS, 9)) - 1, 0, BINS - 1).astype(np.int64)


def ece(scores: Floats, grades: Floats) -> float:
    """Expected calibration error. With grades between 0 and 1 it is Flex-ECE.

    It is biased upward on few rows, and is zero for a score that always states the base rate.
    """
    return _gap(bin_of(scores), grades - scores) / len(scores)


def auroc(scores: Floats, right: Floats) -> float:
    """The chance that a right answer outscores a wrong one, with ties as half; NaN if one kind."""
    return _auroc(np.unique(scores, return_inverse=True)[1], right, np.ones(len(right)))


def quality(scores: Floats, grades: Floats, groups: Ints, *, seed: int = 0) -> Quality:
    """Every metric, with 95% intervals from resampling whole groups. Under 1, a grade is wrong."""
    rng = np.random.default_rng(seed)
    right = (grades >= 1).astype(float)
    bins, ranks = bin_of(scores), np.unique(scores, return_inverse=True)[1]
    members = np.unique(groups, return_inverse=True)[1]
    count = members.max() + 1
    gaps, flex_gaps = right - scores, grades - scores

    def measure(weights: Floats) -> list[float]:
        sums = [weights @ right, weights @ grades, weights @ gaps**2]
        sums += [_gap(bins, weights * gaps), _gap(bins, weights * flex_gaps)]
        return [*(np.array(sums) / weights.sum()), _auroc(ranks, right, weights)]

    resamples = range(1000 if len(scores) <= 5000 else 200)
    draws = (np.bincount(rng.integers(count, size=count), minlength=count) for _ in resamples)
    spread = np.array([measure(draw[members].astype(float)) for draw in draws])
    names = ("accuracy", "mean_grade", "brier", "ece", "flex_ece", "auroc")
    found = dict(zip(names, map(_estimate, measure(np.ones(len(right))), spread.T), strict=True))
    if scores.min() < 0 or scores.max() > 1:
        ranking = {name: found[name] for name in ("accuracy", "mean_grade", "auroc")}
        return Quality.model_validate({"rows": len(right), **ranking})
    perfect = [_gap(bins, (rng.random(len(scores)) < scores) - scores) for _ in resamples]
    noise = float(np.quantile(perfect, 0.95)) / len(right)
    filled = [_bin(int(at), scores[bins == at], right[bins == at]) for at in np.unique(bins)]
    return Quality.model_validate({"rows": len(right), "ece_noise": noise, "bins": filled, **found})


def _gap(bins: Ints, gaps: Floats) -> float:
    return float(np.abs(np.bincount(bins, gaps)).sum())


def _auroc(ranks: Ints, right: Floats, weights: Floats) -> float:
    good, bad = np.bincount(ranks, weights * right), np.bincount(ranks, weights * (1 - right))
    pairs = good.sum() * bad.sum()
    return float(good @ (np.cumsum(bad) - bad / 2) / pairs) if pairs else math.nan


def _estimate(value: float, resampled: Floats) -> Estimate | None:
    if math.isnan(value):
        return None
    low, high = np.nanpercentile(resampled, [2.5, 97.5])
    return Estimate(value=value, low=min(low, value), high=max(high, value))


def _bin(at: int, scores: Floats, right: Floats) -> Bin:
    low, high = at / BINS, (at + 1) / BINS
    return Bin(low=low, high=high, rows=len(scores), score=scores.mean(), right=right.mean())
