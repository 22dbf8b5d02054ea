import random

import pytest
from scipy.stats import binomtest

from troth.decide.gate import chance_of, gate
from troth.errors import InputError
from troth.report import Report

KINDS = {
    "s": {"verdict": "supported"},
    "c": {"verdict": "contradicted"},
    "u": {"verdict": "unsupported"},
    "?": {"verdict": "unchecked"},
    "a": {"verdict": "abstained"},
    "+": {"verdict": "scored", "route": "accept"},
    "-": {"verdict": "scored", "route": "review"},
}


def run(letters):
    return [Report(id=str(at), **KINDS[letter]) for at, letter in enumerate(letters)]


@pytest.mark.parametrize(
    ("name", "share"), [("max_flagged", 0.3), ("max_unchecked", 0.1), ("max_abstained", 0.2)]
)
def test_a_share_may_reach_its_limit_but_not_pass_it(name, share):
    reports = run("ccu?aassss")
    assert gate(reports, **{name: share}).passed
    assert not gate(reports, **{name: share - 0.01}).passed


@pytest.mark.parametrize("letters", ["", "???", "++-"])
def test_a_run_in_which_nothing_was_checked_fails(letters):
    assert not gate(run(letters), max_flagged=0.5).passed


def test_a_gate_that_could_not_fail_is_refused():
    with pytest.raises(InputError, match="needs something to fail on"):
        gate(run("c"))


@pytest.mark.parametrize(
    ("before", "now", "passed"),
    [
        ("ssssssss", "ccccssss", True),
        ("ssssssss", "cccccsss", False),
        ("ssssssss", "?????sss", False),
        ("ssssssss", "aaaaaaas", False),
        ("cccccccc", "aaaaaaaa", True),
        ("cccccccc", "ssssssss", True),
        ("sssssccc", "cccccsss", True),
        ("sssssssaaaaaaa", "cccccccsssssss", False),
        ("++++++++", "-----+++", False),
    ],
)
def test_against_a_baseline(before, now, passed):
    assert gate(run(now), baseline=reversed(run(before))).passed is passed


@pytest.mark.parametrize(("worse", "better"), [(1, 0), (0, 4), (12, 3), (530, 470)])
def test_the_chance_agrees_with_the_binomial_test(worse, better):
    expected = binomtest(worse, worse + better, alternative="greater").pvalue
    assert chance_of(worse, better) == pytest.approx(expected)


def test_an_unchanged_system_seldom_fails():
    chance = random.Random(0)
    reports = {letter: run(letter * 100) for letter in "sca"}

    def draw():
        return [reports[k][at] for at, k in enumerate(chance.choices("sca", (6, 2, 2), k=100))]

    assert sum(not gate(draw(), baseline=draw()).passed for _ in range(300)) <= 15


def test_rows_that_cannot_be_paired_are_counted_or_refused():
    assert "not compared: 2" in gate(run("sss"), baseline=run("s")).notes[0]
    with pytest.raises(InputError, match="no id in common"):
        gate(run("ss")[1:], baseline=run("s"))
    with pytest.raises(InputError, match="'0' is in the baseline twice"):
        gate(run("s"), baseline=run("s") + run("c"))


def test_ids_that_changed_their_question_are_noted():
    now, before = ([Report(id="1", verdict="supported", question=text)] for text in "ab")
    assert "question differs" in gate(now, baseline=before).notes[0]
