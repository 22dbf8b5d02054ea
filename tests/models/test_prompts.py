import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from troth.errors import InputError, ModelError
from troth.models.prompts import as_text, chat, fence, fill, read_json
from troth.protocols import Message

JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=8,
)


@given(st.lists(st.sampled_from(["<", ">", "<<<", ">>>", "|", "END SOURCE", "\n", "im_end"])))
def test_nothing_inside_a_fence_can_close_it(parts):
    text = "".join(parts)
    opening, *inside, closing = fence("source", text).split("\n")
    assert (opening, closing) == ("<<<SOURCE>>>", "<<<END SOURCE>>>")
    assert not any(marker in line for line in inside for marker in ("<<<", ">>>", "<|"))
    assert "\n".join(inside).replace(" ", "") == text.replace(" ", "")


def test_ordinary_text_is_fenced_unchanged():
    text = 'if a < b: print("<b>{x}</b>") [1] -> c'
    assert text in fence("source", text)


def test_values_are_not_read_as_templates():
    assert fill("{a} {b} {{}}", a="{b}", b=2) == "{b} 2 {}"


@pytest.mark.parametrize("template", ["{a} {b}", "no place", "{a", "{a.__class__}", "{a} {}"])
def test_a_template_that_does_not_match_its_values_raises(template):
    with pytest.raises(InputError, match="prompt"):
        fill(template, a=1)


@given(
    st.dictionaries(st.text(), JSON, max_size=3),
    st.sampled_from(["{}", "Here [1]: {} Done [2].", "```json\n{}\n```", "Use {{x}}. So {}"]),
)
def test_json_is_found_in_prose(value, frame):
    assert read_json(frame.format(json.dumps(value))) == value


def test_the_last_object_is_the_reply():
    assert read_json('Not {"a": 1} but {"a": 2}') == {"a": 2}


@pytest.mark.parametrize(
    "text",
    ["", "No.", '{"a": {"b": 1}, "c": ', '{"a": NaN}', "[" * 100_000, "{x" * 100_000],
    ids=range(6),
)
def test_broken_json_is_a_model_error(text):
    with pytest.raises(ModelError):
        read_json(text)


def test_a_part_of_broken_json_does_not_pass_for_the_whole():
    with pytest.raises(ModelError):
        read_json('{"name": unquoted, "inner": {"b": 1}}')


def test_turns_as_one_string():
    assert as_text(chat("Hi", "Be brief.")) == "Be brief.\n\nHi"
    turns = (*chat("Hi"), Message("assistant", "Yes?"), Message("user", "Why?"))
    assert as_text(turns) == "User: Hi\n\nAssistant: Yes?\n\nUser: Why?\n\nAssistant:"
