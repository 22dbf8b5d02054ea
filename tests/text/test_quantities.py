from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from troth.measure.grounding.amounts import agrees
from troth.text.quantities import find_quantities
from troth.text.schedule import read_openings


def one(text):
    (found,) = find_quantities(text)
    return found


@pytest.mark.parametrize(
    ("said", "given"),
    [
        ("$2.5 million", "2,500,000 dollars"),
        ("$5m", "USD 5,000,000"),
        ("twenty-five thousand", "25,000"),
        ("a dozen", "12"),
        ("0.5 g", "500 mg"),
        ("two weeks", "14 days"),
        ("half an hour", "30 minutes"),
        ("8 km", "5 miles"),
        ("100 °C", "212 °F"),
        ("about 62%", "61.8 percent"),
        ("62%", "0.62"),
        ("49,000", "48,912"),
        ("over 100", "130"),
        ("1 1/2 cups", "1.5 cups"),
        ("March 14, 2027", "2027-03-14"),
        ("14th of March", "03/14/2027"),
        ("1 February 2024", "01/02/2024"),
        ("2027", "14 Mar 2027"),
        ("the 1970s", "October 4, 1971"),
        ("5:30 pm", "17:30"),
        ("noon", "12:00"),
        ("thirty-seventh", "37th"),
        ("for a week", "7 days"),
        ("https://example.com/a/", "www.example.com/a."),
        ("A7731", "A-7731"),
        ("(805) 555-1234", "805-555-1234"),
    ],
)
def test_spellings_that_agree(said, given):
    assert agrees(one(said), one(given))


@pytest.mark.parametrize(
    ("said", "given"),
    [
        ("540 million", "5.4 million"),
        ("500 g", "500 mg"),
        ("$50", "€50"),
        ("5 kg", "5 km"),
        ("1900", "1898"),
        ("60", "62"),
        ("5", "4.5"),
        ("-5 °C", "5 °C"),
        ("about 72%", "61.8%"),
        ("within 90 days", "30 days"),
        ("May 14, 2027", "2027-03-14"),
        ("14 March 2027", "March 2027"),
        ("5:30 am", "17:30"),
        ("9948213", "48213"),
        ("help@example.com", "sales@example.com"),
        ("v1.2.4", "v1.2.3"),
    ],
)
def test_values_that_differ(said, given):
    assert not agrees(one(said), one(given))


def test_both_ends_of_a_range_get_its_unit():
    low, high = find_quantities("from 2 to 3 million tonnes")
    assert (low.value, low.dimension, high.value) == (2e6, "mass", 3e6)


def test_may_the_verb_is_no_date():
    assert find_quantities("May I? You may go.") == []


def test_opening_hours_go_with_their_days():
    text = "Open 9 am to 5 pm Monday to Friday and 10 am to 2 pm on Saturday, closed on Sunday."
    found = [
        (sorted(opening.days), [time.value / 60 for time in opening.times], opening.closed)
        for opening in read_openings(text, find_quantities(text))
    ]
    assert found == [([0, 1, 2, 3, 4], [9, 17], False), ([5], [10, 14], False), ([6], [], True)]


PIECES = ["1", "20", "0", "٣", "²", ".", ",", ":", "/", "-", " ", "$", "%", "½", "m", "pm", "May"]
PIECES += ["half", "a", "two", "hundred", "th", "ſix", "İ", "K", "to", "mg", "(", "'s"]


@given(st.lists(st.sampled_from(PIECES), max_size=14).map("".join))
def test_any_text_gives_ordered_quantities_that_agree_with_themselves(text):
    found = find_quantities(text)
    assert all(0 <= q.start < q.end <= len(text) and agrees(q, q) for q in found)
    assert all(first.end <= second.start for first, second in pairwise(found))


@given(st.integers(0, 10**12))
def test_separators_do_not_change_a_number(number):
    assert one(f"{number:,}").value == one(str(number)).value == number
