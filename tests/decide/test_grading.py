import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from troth.decide.gold_fields import compare_fields
from troth.decide.grading import GRADERS


@pytest.mark.parametrize(
    ("how", "answer", "gold", "grade"),
    [
        ("exact", "The Eiffel Tower.", "eiffel tower", 1),
        ("exact", "Paris", ["Lyon", "paris"], 1),
        ("exact", "Paris", "['Lyon', 'Paris']", 1),
        ("exact", "$1,200.50", 1200.5, 1),
        ("exact", "-5", "5", 0),
        ("exact", "1.5", "15", 0),
        ("exact", "<5", ">5", 0),
        ("exact", "A", "a", 1),
        ("exact", "vitamin A", "vitamin", 0),
        ("exact", "C++", "C", 0),
        ("exact", "10mg", "10 mg", 1),
        ("exact", "किताब", "कुतुब", 0),
        ("exact", "+", "-", 0),
        ("exact", "", [], 1),
        ("token-f1", "red big car", "red car", 0.8),
        ("set-f1", "aspirin, and Warfarin", ["warfarin", "aspirin"], 1),
        ("set-f1", "1. aspirin\n2. heparin", "aspirin; warfarin", 0.5),
        ("set-f1", "[]", [], 1),
        ("numeric", "3 + 15 = 18, so she pays $18.00.", "18", 1),
        ("numeric", r"\boxed{18} after 3 steps", 18, 1),
        ("numeric", "9", "10", 0.9),
        ("numeric", "-9", "10", 0),
        ("numeric", "9" * 400, "10", 0),
        ("numeric", "no idea", "10", 0),
    ],
)
def test_grades(how, answer, gold, grade):
    assert GRADERS[how](answer, gold) == pytest.approx(grade)


def meds(*pairs):
    return {"meds": [{"drug": drug, "dose": dose} for drug, dose in pairs]}


def test_order_does_not_matter_but_swapped_doses_do():
    gold = meds(("aspirin", 75), ("warfarin", 5))
    assert compare_fields(json.dumps(meds(("Warfarin", 5.0), ("aspirin", 75))), gold).grade == 1
    swapped = compare_fields(json.dumps(meds(("aspirin", 5), ("warfarin", 75))), gold)
    assert swapped.grade == 0.5
    assert swapped.is_right("/meds/0/drug")
    assert not swapped.is_right("/meds/0/dose")


def test_omitted_invented_and_empty_fields():
    found = compare_fields('```json\n{"a": 1, "b": null, "c/d": 3}\n```', {"a": 1, "e": [2]})
    paths = ("/a", "/b", "/c~1d", "/e", "/e/0")
    assert [found.is_right(path) for path in paths] == [True, True, False, False, False]
    assert compare_fields("not JSON", {"a": 1}).grade == 0


values = st.recursive(
    st.none() | st.booleans() | st.integers(0, 3) | st.sampled_from(["x", "y", ""]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from("ab"), inner),
    max_leaves=8,
)


@given(values, values)
def test_a_record_is_right_exactly_when_its_grade_is_one(one, other):
    assert compare_fields(json.dumps({"v": one}), {"v": one}).grade == 1
    found = compare_fields(json.dumps({"v": one}), {"v": other})
    assert 0 <= found.grade <= 1
    assert found.is_right("") == (found.grade == 1)
