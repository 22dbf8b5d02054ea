import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from troth.errors import LimitError
from troth.text.jsontext import json_fields, string_offsets
from troth.text.statements import read_statements

SCALARS = st.none() | st.booleans() | st.integers() | st.text() | st.floats(-1e9, 1e9)
VALUES = st.recursive(
    SCALARS, lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner), max_leaves=8
)


def said(text):
    return [statement.text for statement in read_statements(text)]


@given(st.lists(VALUES, max_size=3), st.booleans(), st.sampled_from([None, 2]))
def test_leaves_match_the_json_library(value, ascii_only, indent):
    text = json.dumps(value, ensure_ascii=ascii_only, indent=indent)
    for field in json_fields(text):
        found = value
        for step in field.steps:
            found = found[step]
        assert field.value == found == json.loads(text[field.start : field.end])
        if isinstance(found, str):
            assert len(string_offsets(text, field)) == len(found) + 1


def test_paths_are_json_pointers():
    assert [f.path for f in json_fields('```json\n{"a/b": [1, {"~": 2}]}\n```')] == [
        "/a~1b/0",
        "/a~1b/1/~0",
    ]


@pytest.mark.parametrize("text", ["plain", '{"a": 1', '{"a": 1} and more', "[1] It opened."])
def test_other_text_is_not_json(text):
    assert json_fields(text) is None


def test_deep_nesting_is_refused():
    with pytest.raises(LimitError, match="nesting"):
        json_fields("[" * 100_000)


def test_json_reads_as_statements_even_inside_prose_or_printed_by_python():
    expected = ["There is no gift wrap.", "Pets allowed is unknown.", "The qty is 2."]
    record = {"giftWrap": False, "pets_allowed": None, "qty": 2}
    assert said(json.dumps(record)) == said(repr(record)) == expected
    assert said(f"Order: {json.dumps(record)} Be brief.") == ["Order:", *expected, "Be brief."]


@pytest.mark.parametrize(
    "table",
    [
        "| Site | Staff |\n|---|--:|\n| Leeds | 40 |\n| Derby | 75 |",
        "Site,Staff\r\nLeeds,40\r\nDerby,75\r\n",
        'Site;Staff\n"Leeds";40\nDerby;75',
        "Site\tStaff\nLeeds\t40\nDerby\t75",
    ],
)
def test_each_table_row_is_one_statement(table):
    assert said(table) == [
        "The site is Leeds, the staff is 40.",
        "The site is Derby, the staff is 75.",
    ]


def test_prose_with_commas_is_no_table():
    assert said("Well, yes\nIndeed, no") == ["Well, yes", "Indeed, no"]


def test_prose_in_a_json_string_keeps_offsets_through_escapes():
    text = json.dumps({"review": 'The café was "fine".\nThe soup was cold.'})
    last = read_statements(text)[-1]
    assert text[last.start : last.end] == "The soup was cold."
