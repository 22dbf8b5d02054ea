import json
import math

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import BaseModel
from pytest import approx

import troth
from troth.models.base import Reply, Token
from troth.models.scripted import ScriptedModel

ASPIRIN, WARFARIN = {"drug": "aspirin", "dose": "81 mg"}, {"drug": "warfarin", "dose": "5 mg"}


def scored(answer, samples=None, **options):
    report = troth.score("List them.", answer, samples=samples, checker=None, **options)
    return report, {claim.path: claim for claim in report.claims}


def consistency(claims):
    return {path: claim.signals["consistency"] for path, claim in claims.items()}


def rivals(claim):
    return [(rival.value, rival.share) for rival in claim.rivals]


def test_each_field_has_its_consistency_its_place_and_its_rivals():
    samples = [
        {"name": "ann lee", "age": "41"},
        {"age": 14, "name": "Ann Lee"},
        '```json\n{"name": "Ann Lee", "age": 14}\n```',
        'Here it is: {"name": "Ann Lee", "age": 40}',
    ]
    report, claims = scored({"name": "Ann Lee", "age": 41}, samples)
    assert consistency(claims) == {"/name": 1, "/age": 0.25}
    assert rivals(claims["/age"]) == [(14, 0.5), (40, 0.25)]
    assert report.answer[claims["/age"].start : claims["/age"].end] == "41"
    assert (claims["/name"].route, claims["/age"].route) == ("accept", "review")
    assert report.trust == claims["/age"].trust


def test_order_and_spelling_do_not_matter():
    sample = {"meds": [{"dose": "5mg", "drug": "Warfarin"}, {"drug": "aspirin", "dose": "0.081 g"}]}
    report, claims = scored({"meds": [ASPIRIN, WARFARIN]}, [sample] * 3)
    assert set(consistency(claims).values()) == {1}
    assert report.route == "accept"


@pytest.mark.parametrize("order", [("drug", "dose", "unit"), ("dose", "unit", "drug")])
def test_swapped_doses_fail_and_the_drugs_do_not(order):
    def meds(*rows):
        records = [dict(zip(("drug", "dose", "unit"), row, strict=True)) for row in rows]
        return [{name: record[name] for name in order} for record in records]

    answer = meds(("aspirin", 5, "mg"), ("warfarin", 81, "mg"))
    report, claims = scored(answer, [meds(("warfarin", 5, "mg"), ("aspirin", 81, "mg"))] * 3)
    failing = [path for path, share in consistency(claims).items() if share < 1]
    assert failing == ["/0/dose", "/1/dose"]
    assert rivals(claims["/0/dose"]) == [(81, 1)]
    assert report.route == "reject"


def test_the_dose_of_another_drug_is_no_support():
    _, claims = scored([ASPIRIN], [[{"drug": "warfarin", "dose": "81 mg"}]])
    assert consistency(claims) == {"/0/drug": 0, "/0/dose": 0}
    assert rivals(claims["/0/drug"]) == [("warfarin", 1)]


def test_one_item_of_a_sample_backs_only_one_of_the_answers():
    _, claims = scored(["x", "x"], [["x"]])
    assert consistency(claims) == {"/0": 1, "/1": 0}


def test_omitted_fields_and_items_are_reported():
    fuller = {"meds": [WARFARIN, ASPIRIN], "allergy/drug": "penicillin", "note": None}
    report, claims = scored({"meds": [ASPIRIN]}, [fuller] * 3 + [{"meds": [ASPIRIN]}])
    assert set(claims) == {"/meds/0/drug", "/meds/0/dose", "/meds/-", "/allergy~1drug"}
    assert rivals(claims["/allergy~1drug"]) == [("penicillin", 0.75)]
    assert rivals(claims["/meds/-"]) == [(WARFARIN, 0.75)]
    assert "3 of 4" in claims["/meds/-"].reason
    assert report.route != "accept"


@pytest.mark.parametrize("empty", [None, "", [], {}])
def test_an_empty_field_is_disputed_by_a_filled_one_and_not_by_a_missing_one(empty):
    report, claims = scored({"allergies": empty}, [{"allergies": ["nuts"]}] * 3 + [{}])
    assert consistency(claims) == {"/allergies": 0.25}
    assert rivals(claims["/allergies"]) == [(["nuts"], 0.75)]
    assert (report.verdict, report.route) == ("scored", "review")


@pytest.mark.parametrize(
    ("mine", "theirs"),
    [("Acme", "Acme Holdings"), (True, 1), (0, False), (0, None), ("00501", "501"), (5, [5, 6])],
)
def test_values_that_are_only_alike_differ(mine, theirs):
    assert consistency(scored({"x": mine}, [{"x": theirs}])[1]) == {"/x": 0}


def test_a_sample_that_is_not_json_is_left_out_and_said_to_be():
    report, claims = scored({"x": 1}, ['{"x": 1}', '{"x": 1}', '{"x": '])
    assert consistency(claims) == {"/x": 1}
    assert report.warnings == ["Scored on 2 of 3 samples (1 not JSON)."]


class Person(BaseModel):
    name: str
    age: int


def test_samples_follow_a_pydantic_schema_and_fields_get_their_own_tokens():
    pieces = [('{"name": "', 1), ("Ann", 0.9), ('", "age": ', 1), ("4", 0.8), ("1", 0.2), ("}", 1)]
    tokens, text = [], ""
    for piece, chance in pieces:
        tokens.append(Token(len(text), len(text := text + piece), math.log(chance)))
    model = ScriptedModel(Reply(text, tokens=tuple(tokens)))
    options = {"model": model, "schema": Person, "signals": ["consistency", "logprob"]}
    report, claims = scored(Person(name="Ann", age=41), **options)
    assert [request.schema for request in model.requests] == [Person.model_json_schema()] * 2
    assert claims["/name"].signals["logprob"] == approx(0.9)
    assert claims["/age"].signals == approx({"consistency": 1, "logprob": 0.4, "logprob_min": 0.2})

    report, claims = scored(Person(name="Ann", age=14), **options)
    assert claims["/name"].signals["logprob"] == approx(0.9)
    assert claims["/age"].signals["logprob"] is report.signals["logprob"] is None


def test_an_answer_that_breaks_its_schema_is_never_accepted():
    report, _ = scored({"name": "Ann"}, [{"name": "Ann"}] * 5, schema=Person)
    assert report.route == "review"
    assert "'age' is a required property" in report.warnings[0]


def test_a_long_list_is_matched():
    items = [{"name": f"item {n}", "size": n} for n in range(1500)]
    _, claims = scored(items, [[{**item, "size": item["size"] + 1} for item in reversed(items)]])
    assert all((share == 0) == path.endswith("size") for path, share in consistency(claims).items())


values = st.recursive(
    st.none() | st.booleans() | st.integers(0, 3) | st.sampled_from(["", "x", "y"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from("ab"), inner),
    max_leaves=8,
)


@given(values, values)
def test_any_two_values_give_shares_and_a_value_agrees_with_itself(one, other):
    report, claims = scored({"v": one}, [{"v": other}])
    assert len(claims) == len(report.claims)
    assert all(0 <= share <= 1 for share in consistency(claims).values())
    assert all(report.answer[claim.start : claim.end] == claim.text for claim in report.claims)
    same, claims = scored({"v": one}, [json.dumps({"v": one}, indent=1)])
    assert {same.signals["consistency"], *consistency(claims).values()} == {1}
