from hypothesis import given
from hypothesis import strategies as st
from pydantic import BaseModel, Field

from troth.draft.extract_merge import Merger, part_schema
from troth.measure.fields import Shape
from troth.models.schemas import validate


class Person(BaseModel):
    name: str
    age: int | None


class Note(BaseModel):
    person: Person
    tags: list[str] = Field(min_length=2)
    urgent: bool
    ward: str = "general"


class Tree(BaseModel):
    label: str
    parent: "Tree | None"


SCHEMA = Note.model_json_schema()


def merged(*values, schema=None, texts=None):
    merger = Merger()
    found = list(zip(values, texts or [""] * len(values), strict=True))
    return merger.merge(found, Shape(schema or {}, schema or {})), merger.conflicts


def test_a_part_may_lack_any_field_but_not_mistype_one():
    part = {"person": {"name": None, "age": None}, "tags": ["a"], "urgent": None}
    assert validate(part, SCHEMA)
    assert not validate(part, part_schema(SCHEMA))
    assert validate(part | {"tags": [3]}, part_schema(SCHEMA))


def test_a_schema_may_contain_itself():
    loose = part_schema(Tree.model_json_schema())
    assert not validate({"label": None, "parent": {"label": "a", "parent": None}}, loose)


def test_what_no_part_gave_is_written_as_the_schema_allows():
    part = {"person": {"name": "Ada"}, "tags": None, "urgent": None, "ward": None}
    assert merged(part, {}, schema=SCHEMA)[0] == {
        "person": {"name": "Ada", "age": None},
        "tags": [],
        "urgent": False,
    }


def test_a_value_outranks_an_empty_one_without_conflict():
    first, second = {"a": None, "b": False, "c": "N/A"}, {"a": 0, "b": True, "c": "x"}
    assert merged(first, second) == merged(second, first) == (second, [])


def test_of_differing_values_the_one_in_the_text_wins_and_both_are_kept():
    value, (conflict,) = merged({"a": "Bo"}, {"a": "Ada"}, texts=["no name", "Signed, ADA"])
    assert (value, conflict.path) == ({"a": "Ada"}, "/a")
    assert [rival.value for rival in conflict.values] == ["Ada", "Bo"]


def test_a_record_cut_by_a_parts_edge_is_completed_and_another_dose_is_kept():
    cut, whole, other = ({"drug": "aspirin", "mg": mg} for mg in (None, 81, 300))
    assert merged([cut], [whole], [other])[0] == [whole, other]


@given(st.lists(st.lists(st.sampled_from("abcd")), min_size=1))
def test_lists_lose_nothing_and_gain_no_repeats(parts):
    items = merged(*parts)[0]
    assert all(items.count(x) == max(part.count(x) for part in parts) for x in "abcd")
