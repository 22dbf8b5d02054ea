"""Finite-sample guarantees: Learn-then-Test for a threshold, conformal factuality for claims.

Angelopoulos et al., arXiv:2110.01052; Mohri and Hashimoto, arXiv:2402.10978. An item is accepted
at a threshold when its standing is at or above it, so tied items always go together.
"""

import math
from fractions import Fraction

import numpy as np
from scipy.special import bdtr

from troth.decide.scorer import Bools, Floats, Ints

_MOST_THRESHOLDS = 100


def smallest_set(max_error: float, risk: float) -> int:
    """The fewest accepted items that can be certified, when none of them is wrong."""
    return math.ceil(math.log(risk) / math.log1p(-max_error))


def p_values(accepted: Ints, wrong: Ints, max_error: float) -> Floats:
    """The chance of so few errors if the true rate were `max_error`; 1 for an empty set."""
    return bdtr(wrong, accepted, max_error)


def tally(standing: Floats, wrong: Floats | Bools, thresholds: Floats) -> tuple[Ints, Floats]:
    """How many items each threshold accepts, and the sum of `wrong` over them."""
    order = np.argsort(-standing, kind="stable")
    accepted = np.searchsorted(-standing[order], -thresholds, side="right")
    return accepted, np.concatenate([[0.0], np.cumsum(wrong[order])])[accepted]


def plan_thresholds(
    standing: Floats, chance_wrong: Floats, rows: int, *, max_error: float, risk: float
) -> Floats:
    """The thresholds to test on `rows` certifying items, strictest first.

    Give it other items than those, with their chances of error: the guarantee holds only for a
    plan made without sight of them. The sequence starts where a pass is most likely, and so never
    on a set too small to pass, which would end it at once.
    """
    # A bound on the average could be met while accepting answers that are probably wrong.
    worthy = standing[np.isfinite(standing) & (standing >= min(0.5, 1 - max_error))]
    if not len(worthy):
        return np.empty(0)
    shares = np.linspace(0, 1, _MOST_THRESHOLDS)
    thresholds = np.unique(np.quantile(worthy, shares, method="inverted_cdf"))[::-1]
    accepted, wrong = tally(standing, chance_wrong, thresholds)
    sizes = accepted / len(standing) * rows
    large_enough = sizes >= 1.5 * smallest_set(max_error, risk)
    if not large_enough.any():
        return thresholds[-1:]
    promise = (max_error - wrong / accepted) * np.sqrt(sizes)
    return thresholds[np.where(large_enough, promise, -np.inf).argmax() :]


def learn_then_test(
    thresholds: Floats, standing: Floats, wrong: Bools, *, max_error: float, risk: float
) -> float | None:
    """The last threshold that passes before the first that fails, or None.

    The chance that its true error among accepted items is over `max_error` is at most `risk`.
    """
    accepted, errors = tally(standing, wrong, thresholds)
    passes = p_values(accepted, errors.astype(np.int64), max_error) <= risk
    run = int(np.logical_and.accumulate(passes).sum())
    return float(thresholds[run - 1]) if run else None


def size_to_certify(true_error: float, max_error: float, risk: float) -> int | None:
    """Roughly how many accepted items certify four times in five; None past a million."""
    sizes = np.unique(np.geomspace(1, 1e6, 1000).astype(np.int64))
    spread = np.sqrt(sizes * true_error * (1 - true_error))
    errors = np.minimum(np.round(sizes * true_error + 0.84 * spread).astype(np.int64), sizes)
    passing = sizes[p_values(sizes, errors, max_error) <= risk]
    return int(passing[0]) if len(passing) else None


def conformal_threshold(worst: Floats, max_error: float) -> float:
    """Keep claims strictly above this. `worst` is each answer's top standing of a false claim."""
    rank = math.ceil((len(worst) + 1) * (1 - Fraction(str(max_error))))
    return float(np.sort(worst)[rank - 1]) if rank <= len(worst) else math.inf
