import json
from itertools import combinations

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from troth.measure.confidence import agreement, entailing
from troth.measure.confidence.agreement import Comparer

CAPITAL = "What is the capital of France?"


@pytest.fixture
def no_model(monkeypatch):
    monkeypatch.setattr(entailing, "load_entailment", lambda: pytest.fail("it loaded the model"))


def both_ways(one, other, question=None):
    return {agreement(one, other, question), agreement(other, one, question)}


def test_every_way_of_saying_eighteen_agrees(no_model):
    forms = [
        "18",
        "$18.00",
        "Eighteen.",
        "Each costs 6 and 3 * 6 = 18, so she pays 18 dollars",
        "She buys 3 books at 6 dollars each, so she pays 18 dollars.",
        "We find $3 \\times 6$.\n\\[ \\boxed{18} \\]",
        "3 * 6 = <<3*6=18>>18\n#### 18",
        "Answer: She has 3 bags.\nEach holds 6.\nans = 18",
        "**Final answer:** 18",
        "The answer is 18, because 3 bags hold 6 each.",
        "18\nConfidence: 90%",
        '{"answer": 18}',
    ]
    for one, other in combinations(forms, 2):
        assert both_ways(one, other) == {1}, (one, other)
    for form in forms:
        assert both_ways(form, "6") == {0}, form


@pytest.mark.parametrize(
    "case",
    [
        ("No.", "no"),
        ("No", "No, it is not."),
        ("**Yes**", "true"),
        ("1/2", "0.5"),
        ("50%", "0.5"),
        ("0.33", "\\boxed{\\frac{1}{3}}"),
        ("1,000", "1000"),
        ("500 mg", "0.5 g"),
        ("March 5, 2020", "2020-03-05"),
        ("3:30 pm", "15:30"),
        ("B", "(B) Paris"),
        ("Paris", "B) Paris"),
        ("The answer is **B**.", "b"),
        ("The Beatles", "beatles!"),
        ("café", "Cafe"),
        ("U.S.A.", "USA"),
        ("health care", "healthcare"),
        ("a, b, c", "c, a and b"),
        ('["Oslo", "Rome"]', "- rome\n- oslo"),
        ("1889", "It opened in 1889."),
        ("Paris", "The capital of France is Paris.", CAPITAL),
        ("8", "There are eight planets. Pluto was demoted in 2006.", "How many planets are there?"),
        ("04/21/2021", "If that was May 2, then today is May 1, 2021. It was April 21, 2021."),
        ("18", "So she pays 18 dollars for 3 books.", "She buys 3 books. What does she pay?"),
    ],
)
def test_these_agree_without_a_model(no_model, case):
    assert both_ways(*case) == {1}


@pytest.mark.parametrize(
    "case",
    [
        ("18", "-18"),
        ("18", "1.8"),
        ("100.25", "100.26"),
        ("5 mg", "5 g"),
        ("$18", "€18"),
        ("18 apples", "18 oranges"),
        ("5 mg daily", "5 mg weekly"),
        ("5 million", "5 billion"),
        ("over 18", "18"),
        ("18", "It is not 18."),
        ("18", "18 or 19"),
        ("18", "She starts with 18 and loses 2, so she has 16."),
        ("15", "10 to 15"),
        ("2", "2^3"),
        ("01/02/2020", "02/01/2020"),
        ("12345678901234567890", "12345678901234567891"),
        ("yes", "no"),
        ("No", "No one came."),
        ("positive", "position"),
        ("A", "B) Paris"),
        ("Paris", "I don't know."),
        ("👍", "👎"),
        ("-5", "5"),
        ("1, 23, 4", "12, 3, 40"),
    ],
)
def test_these_differ_without_a_model(no_model, case):
    assert both_ways(*case) == {0}


def test_sets_agree_by_overlap(no_model):
    assert both_ways("Oslo, Rome and Bern", "- Rome\n- Oslo\n- Riga") == {2 / 3}
    assert both_ways('["a", "b", "c"]', '["c"]') == {0.5}
    assert agreement("Oslo, Rome, Bern", "Rome") == approx(0.5)


def test_a_set_that_only_overlaps_is_another_meaning(no_model):
    answers = ["x, y, z", "z, y, x", "x, y, w", "7", "seven"]
    assert Comparer(None).clusters(answers) == [0, 0, 1, 2, 2]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("expected", "case"),
    [
        (1, ("The cat is asleep on the sofa.", "On the couch, the cat is sleeping.")),
        (1, ("Shakespeare", "William Shakespeare", "Who wrote Hamlet?")),
        (1, ("Jane Austen wrote it.", "It was written by Jane Austen.", "Who wrote Emma?")),
        (1, ("No", "The drug does not work.", "Does the drug work?")),
        (0, ("Yes", "The drug does not work.", "Does the drug work?")),
        (0, ("Paris", "Paris or Lyon", CAPITAL)),
        (0, ("Paris", "Not Paris", CAPITAL)),
        (0, ("Paris, France", "Lyon, France")),
        (0, ("He was born in Paris in 1896.", "He died in Rome in 1896.")),
        (0, ("It rose by 5%.", "It fell by 5%.")),
        (0, ("B. subtilis", "B. cereus")),
        (0, ("C++", "C#")),
        (0, ("A+", "A-")),
    ],
)
def test_free_text_agrees_by_entailment(expected, case):
    assert both_ways(*case) == {expected}


@pytest.mark.slow
def test_prose_agrees_by_the_share_of_its_sentences():
    answer = "Ada was a mathematician. She was born in Madrid."
    assert agreement(answer, "Ada was born in London. She worked as a mathematician.") == 0.5


@given(st.lists(st.integers(-999, 999), min_size=1, max_size=8), st.randoms())
def test_order_in_a_json_list_never_matters(numbers, random):
    records = [{"n": number, "even": number % 2 == 0} for number in numbers]
    assert agreement(json.dumps(records), json.dumps(random.sample(records, len(records)))) == 1


@given(st.integers(-(10**12), 10**12), st.integers(-(10**12), 10**12))
def test_numbers_agree_exactly_when_they_are_equal(one, other):
    assert agreement(f"{one:,}", f"The answer is {other}.") == (one == other)
    assert agreement(f"{one:,}", f"The answer is {one}.") == 1


@given(st.text('aA1 .,:=\n-{}[]"\\$%()*', max_size=30))
def test_any_text_can_be_held_against_a_number(text):
    assert 0 <= agreement("18", text) <= 1
    assert agreement(text, text) == 1
