import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import troth
from troth.measure.grounding.analysis import analyse
from troth.measure.grounding.passages import passages_of
from troth.protocols import Row, Source
from troth.text.claims import split_claims

PLANS = "Basic costs $10 a month. Team costs $25 a month."
SITES = "| site | staff | area |\n|---|---|---|\n| Leeds | 40 | 900 |\n| York | 55 | 300 |"
PROFIT = "Profit was $4 million in 2021 and $6 million in 2022."


def analysed(answer, source):
    row = Row(answer, (Source(id="0", text=source),))
    return analyse(split_claims(answer), row, passages_of(row.sources))[0]


@pytest.mark.parametrize(
    ("source", "right", "wrong"),
    [
        (PLANS, "Basic is cheaper than Team.", "Basic is more expensive than Team."),
        (SITES, "York has the most staff.", "York has the largest area."),
        (SITES, "Leeds has fewer staff than York.", "York has a larger area than Leeds."),
        (
            PROFIT,
            "Profit was higher in 2022 than in 2021.",
            "Profit was lower in 2022 than in 2021.",
        ),
        ("Oak is 2 km. Elm is 900 m.", "Oak is longer than Elm.", "Elm is longer than Oak."),
        ("Votes: Red 12%, Blue 31%, Green 22%.", "Blue got the most.", "Red got the most votes."),
    ],
)
def test_a_comparison_is_worked_out(source, right, wrong):
    assert analysed(right, source).comparison.holds
    report = troth.check(wrong, source, checker="fast")
    assert report.verdict == "contradicted" and " against " in report.claims[0].reason


@pytest.mark.parametrize(
    ("answer", "source"),
    [
        ("Basic is not more expensive than Team.", PLANS),
        ("Basic costs more than $5.", PLANS),
        ("Basic is cheaper than Premium.", PLANS),
        ("Elba, the biggest, is 16 km away.", "Elba, the largest, is 16 km off; A 9 km; B 24 km."),
    ],
)
def test_a_doubtful_comparison_is_left_to_the_network(answer, source):
    assert analysed(answer, source).comparison is None


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.lists(st.integers(1, 999), min_size=2, max_size=2, unique=True))
def test_cheaper_holds_just_when_the_price_is_lower(prices):
    source = f"Basic costs ${prices[0]}. Team costs ${prices[1]}."
    holds = analysed("Basic is cheaper than Team.", source).comparison.holds
    assert holds == (prices[0] < prices[1])


@pytest.mark.parametrize(("count", "derived"), [("three", True), ("four", False)])
def test_a_list_is_counted(count, derived):
    source = "The jacket comes in these colours: red, blue and dark green."
    assert analysed(f"It comes in {count} colours.", source).amounts[0].derived == derived


@pytest.mark.slow
def test_a_comparison_that_holds_is_supported_but_vouches_for_nothing_else():
    assert not troth.check("Basic is cheaper than Team.", PLANS).flagged
    assert not troth.check("York has the most staff.", SITES).flagged
    assert troth.check("Basic is cheaper than Team and includes free backups.", PLANS).flagged
