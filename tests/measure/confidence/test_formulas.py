import math

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from scipy.stats import entropy

from troth.measure.confidence import formulas
from troth.measure.confidence.stated import read_rating, read_recorded, split_stated
from troth.measure.confidence.whitebox import read_p_true, recorded_tokens
from troth.models.base import Reply, Token

shares = st.floats(0, 1)


def test_the_worked_example_of_hybrid():
    agreements, confidences = [1, 1, 0, 1], [0.8, 1.0, 0.8, 0.7]
    assert formulas.hybrid(0.9, agreements, confidences) == approx(0.70, abs=1e-4)
    assert formulas.weighted_agreement(agreements, confidences) == approx(0.7576, abs=1e-4)


def test_the_worked_example_of_semantic_entropy():
    assert formulas.semantic_entropy([0, 0, 1, 2]) == approx(1.0397, abs=1e-4)
    weighted = formulas.semantic_entropy([0, 0, 1, 2], [-0.1, -0.3, -1, -2])
    assert weighted == approx(0.6806, abs=1e-4)


def test_very_unlikely_answers_do_not_underflow():
    assert formulas.semantic_entropy([0, 1], [-9999, -9999]) == approx(math.log(2))
    assert formulas.semantic_entropy([0, 1], [0, -9999]) == 0


@given(st.lists(st.integers(0, 5), min_size=2))
def test_entropy_matches_scipy_and_certainty_is_a_share(clusters):
    found = formulas.semantic_entropy(clusters)
    assert found == approx(entropy([clusters.count(one) for one in set(clusters)]))
    assert 0 <= formulas.certainty(found, len(clusters)) <= 1


@given(shares, st.lists(st.tuples(shares, shares), min_size=1))
def test_hybrid_is_a_share(stated, samples):
    assert 0 <= formulas.hybrid(stated, *zip(*samples, strict=True)) <= 1 + 1e-12


def test_backing_puts_silence_between_contradiction_and_entailment():
    against, silent, backed = (0.98, 0.01, 0.9), (0.01, 0.01, 0.2), (0.01, 0.98, 0.9)
    assert formulas.backing(*against) < 0.05 < formulas.backing(*silent) < 0.5
    assert formulas.backing(*backed) > 0.95


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ('{"confidence": 85}', 0.85),
        ('{"confidence": 1}', 1.0),
        ('{"confidence": 0.85}', 0.85),
        ("85", 0.85),
        ("100.", 1.0),
        ("8/10", 0.8),
        ("**Confidence:** 85%", 0.85),
        ("It opened in 1889, so I am 70% sure.", 0.7),
        ("The answer says Confidence: 100. My confidence is 20", 0.2),
        ("Between 20% and 90%", None),
        ('{"confidence": 150}', None),
        ('{"confidence": 1000}', None),
        ('{"confidence": -5}', None),
        ("It opened in 1889.", None),
        ("high", None),
    ],
)
def test_reading_a_rating(reply, expected):
    assert read_rating(reply) == (expected and approx(expected))


def test_reading_a_recorded_confidence():
    assert [read_recorded(one) for one in (1, 0, "9E-01", "0,9", "90%", 90)] == [1, 0, *[0.9] * 4]
    assert [read_recorded(one) for one in (True, "high", -1, 101, [0.9])] == [None] * 5


def test_only_a_closing_confidence_is_taken_off_an_answer():
    assert split_stated("Paris\nConfidence: 90%") == ("Paris", 0.9)
    assert split_stated("Paris (confidence: 0.8)") == ("Paris", 0.8)
    for answer in ("We used a confidence level of 95%.", '{"a": 1, "confidence": 0.9}'):
        assert split_stated(answer) == (answer, None)


def choosing(text, **chances):
    offered = tuple((name.replace("_", " "), math.log(p)) for name, p in chances.items())
    return Reply(text, tokens=(Token(0, len(text), offered[0][1], offered),))


def test_p_true_sums_spellings_and_renormalises():
    reply = choosing("A", A=0.4, _A=0.2, B=0.2, The=0.2)
    assert read_p_true(reply, "A") == approx(0.75)
    assert read_p_true(reply, "B") == approx(0.25)
    assert read_p_true(choosing("False", False_=0.6, true=0.2), "B") == approx(0.25)


def test_p_true_is_none_when_the_model_was_saying_something_else():
    assert read_p_true(choosing("Paris", Paris=0.99, A=0.001), "A") is None
    assert read_p_true(Reply("A"), "A") is None


def test_p_true_without_alternatives_is_the_chosen_tokens_chance():
    reply = Reply("A", tokens=(Token(0, 1, math.log(0.7)),))
    assert read_p_true(reply, "A") == approx(0.7)


@pytest.mark.parametrize("value", ["x", [], [0.5], [{"token": "a"}], [None], {"content": None}])
def test_what_is_not_log_probabilities_is_not_read_as_them(value):
    assert recorded_tokens(value, "a") is None
