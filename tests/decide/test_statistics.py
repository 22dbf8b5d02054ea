import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binom
from sklearn.calibration import calibration_curve
from sklearn.isotonic import IsotonicRegression
from sklearn.metrics import brier_score_loss, roc_auc_score

from benchmarks.calibration import MAX_ERROR, WORLDS, simulate
from troth.decide import certify, fitting, metrics

tied_scores = st.lists(
    st.tuples(st.integers(0, 20).map(lambda n: n / 20), st.sampled_from([0.0, 1.0])), min_size=2
).map(lambda pairs: np.array(pairs).T)


def test_isotonic_and_venn_abers_worked_example():
    scores, right = np.array([0.1, 0.4, 0.6, 0.9]), np.array([0.0, 1, 0, 1])
    assert np.interp(scores, *fitting.isotonic(scores, right)) == pytest.approx([0, 0.5, 0.5, 1])
    low, high = fitting.venn_abers(scores, right, 0.7)
    assert (low, high, high / (1 - low + high)) == pytest.approx((1 / 3, 1, 0.6))


def test_ece_worked_example():
    scores, right = np.array([0.95, 0.95, 0.65, 0.25]), np.array([1.0, 0, 1, 0])
    graded = metrics.quality(scores, np.array([1, 0.5, 1, 0]), np.arange(4))
    assert metrics.ece(scores, right) == graded.ece.value == pytest.approx(0.375)
    assert graded.brier.value == pytest.approx(0.2725)
    assert graded.flex_ece.value == pytest.approx(0.25)


def test_learn_then_test_worked_example():
    thresholds = np.array([0.95, 0.9, 0.8, 0.7, 0.6])
    standing = np.repeat(thresholds, [10, 20, 20, 30, 20])
    wrong = np.isin(np.arange(100), [30, 50, 51, 52])
    accepted, errors = certify.tally(standing, wrong, thresholds)
    chances = certify.p_values(accepted, errors.astype(int), 0.1)
    assert chances == pytest.approx([0.3487, 0.0424, 0.0338, 0.0880, 0.0237], abs=1e-4)
    bound = {"max_error": 0.1, "risk": 0.05}
    assert certify.learn_then_test(thresholds[1:], standing, wrong, **bound) == 0.8
    assert certify.learn_then_test(thresholds, standing, wrong, **bound) is None  # the trap
    assert certify.plan_thresholds(standing, 1 - standing, 100, **bound)[0] < 0.95


@pytest.mark.parametrize(
    ("max_error", "sizes"), [(0.1, [29, 46, 61]), (0.05, [59, 93, 124]), (0.01, [299, 473, 628])]
)
def test_sizes_that_tolerate_errors(max_error, sizes):
    assert certify.smallest_set(max_error, 0.05) == sizes[0]
    sizes, errors = np.array(sizes), np.arange(3)
    assert (certify.p_values(sizes, errors, max_error) <= 0.05).all()
    assert (certify.p_values(sizes - 1, errors, max_error) > 0.05).all()


def test_an_empty_set_never_passes():
    nothing = np.array([0.1]), np.array([False])
    assert certify.learn_then_test(np.array([0.5]), *nothing, max_error=0.5, risk=0.9) is None


def test_the_advised_size_usually_certifies():
    size = certify.size_to_certify(0.02, 0.05, 0.05)
    tolerated = binom.ppf(0.05, size, 0.05) - 1
    assert 0.7 < binom.cdf(tolerated, size, 0.02) < 0.9


def test_conformal_worked_example():
    worst = np.arange(1, 10) / 10
    assert certify.conformal_threshold(worst, 0.25) == 0.8
    assert certify.conformal_threshold(worst, 0.05) == math.inf
    assert certify.conformal_threshold(worst, 0.7) == 0.3  # in floats, 10 * (1 - 0.7) is over 3


@given(tied_scores)
def test_agrees_with_scikit_learn(data):
    scores, right = data
    theirs = IsotonicRegression().fit_transform(scores, right)
    assert np.interp(scores, *fitting.isotonic(scores, right)) == pytest.approx(theirs)
    if right.std():
        assert metrics.auroc(scores, right) == pytest.approx(roc_auc_score(right, scores))
    else:
        assert math.isnan(metrics.auroc(scores, right))


def test_quality_agrees_with_scikit_learn():
    rng = np.random.default_rng(0)
    scores = rng.random(300)
    right = (rng.random(300) < scores**2).astype(float)
    found = metrics.quality(scores, right, np.arange(300))
    shares, means = calibration_curve(right, scores, n_bins=10)
    assert [one.right for one in found.bins] == pytest.approx(shares)
    assert [one.score for one in found.bins] == pytest.approx(means)
    assert found.brier.value == pytest.approx(brier_score_loss(right, scores))
    assert found.auroc.value == pytest.approx(roc_auc_score(right, scores))
    assert found.ece.value > found.ece_noise


def test_copies_within_a_group_do_not_narrow_an_interval():
    scores, right = np.linspace(0, 1, 60), np.arange(60) % 2.0
    alone = metrics.quality(scores, right, np.arange(60))
    copied = metrics.quality(*(np.repeat(one, 5) for one in (scores, right, np.arange(60))))
    assert copied.accuracy.low == pytest.approx(alone.accuracy.low)


@given(tied_scores)
def test_histogram_levels_are_bin_means(data):
    scores, right = data
    edges, levels = fitting.histogram(scores, right)
    assert levels[np.searchsorted(edges, scores)].mean() == pytest.approx(right.mean())


def test_cross_validation_finds_the_useful_signal_and_the_right_shape():
    rng = np.random.default_rng(0)
    values = rng.random((2000, 2))

    def fitted(chance):
        right = (rng.random(2000) < chance).astype(float)
        return fitting.fit_scorer(values, ["raw_trust", "good"], right, np.arange(2000))

    smooth = fitted(values[:, 1])
    assert smooth.calibrator == "logistic"
    assert np.abs(smooth.predict(values) - values[:, 1]).mean() < 0.05
    assert fitted(np.where(values[:, 0] > 0.3, 0.9, 0.2)).calibrator == "isotonic"
    assert fitted(np.where(abs(values[:, 0] - 0.6) < 0.2, 0.9, 0.1)).calibrator == "histogram"


@pytest.mark.parametrize("name", ["continuous scores", "six discrete scores"])
def test_the_whole_procedure_keeps_its_bound_and_accepts_enough(name):
    errors, shares = simulate(WORLDS[name], runs=60)
    assert (errors > MAX_ERROR).mean() <= 0.05
    assert shares.mean() >= 0.3


@pytest.mark.parametrize("levels", [10**6, 20, 5])
def test_a_thousand_certificates_where_every_one_would_be_false(levels):
    rng = np.random.default_rng(0)
    bound = {"max_error": 0.1, "risk": 0.05}
    other = np.round(rng.random(300) * levels) / levels
    plan = certify.plan_thresholds(other, 0.3 * (1 - other), 500, **bound)
    issued = [
        certify.learn_then_test(
            plan, np.round(rng.random(500) * levels) / levels, rng.random(500) < 0.101, **bound
        )
        for _ in range(1000)
    ]
    assert 0 < sum(one is not None for one in issued) <= 50
