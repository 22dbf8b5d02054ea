"""The published rule for preference pairs."""

from itertools import permutations

from hypothesis import given
from hypothesis import strategies as st

from troth.training.quotes.pairs import best_pair


def test_the_worked_example_takes_the_highest_mean_and_not_the_first_found():
    assert best_pair([0.9, 0.85, 0.7, 0.2], [100, 150, 145, 105]) == (1, 2)
    assert best_pair([0.9, 0.85, 0.2], [100, 150, 105]) == (0, 2)


def test_both_gaps_are_strict():
    assert best_pair([0.8, 0.7], [100, 100]) is None
    assert best_pair([0.9, 0.1], [33, 30]) is None
    assert best_pair([0.81, 0.7], [100, 109]) == (0, 1)


def test_an_answer_too_short_to_score_is_in_no_pair():
    assert best_pair([0.9, None], [5, 5]) is None


def test_a_cut_off_answer_is_preferred_only_to_another():
    assert best_pair([0.9, 0.5, 0.2], [9, 9, 9], cut_off=[0]) == (1, 2)
    assert best_pair([0.9, 0.5, 0.2], [9, 9, 9], cut_off=[0, 2]) == (0, 2)


@given(st.lists(st.tuples(st.integers(0, 20), st.integers(18, 30)), max_size=8))
def test_it_agrees_with_the_rule_in_whole_numbers(answers):
    def qualifies(winner, loser):
        return winner[0] - loser[0] > 2 and 10 * abs(winner[1] - loser[1]) < min(
            winner[1], loser[1]
        )

    sums = [high[0] + low[0] for high, low in permutations(answers, 2) if qualifies(high, low)]
    pair = best_pair([twentieths / 20 for twentieths, _ in answers], [size for _, size in answers])
    assert (pair is None) == (not sums)
    if pair:
        winner, loser = (answers[place] for place in pair)
        assert qualifies(winner, loser) and winner[0] + loser[0] == max(sums)
