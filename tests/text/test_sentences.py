import pytest
from hypothesis import given
from hypothesis import strategies as st

from troth.text.sentences import MAX_CHARS, split_sentences


def sentences(text):
    return [text[start:end] for start, end in split_sentences(text)]


@pytest.mark.parametrize(
    "parts",
    [
        ["Dr. Okafor paid $3.50, e.g. by card.", "It worked."],
        ["It opened in 1889. [2]", "It closed in 1990.[3][4]", "Nobody came."],
        ["She moved to the U.S. in May.", "They sell pens etc. and ink."],
        ["She moved to the U.S.", "The move was hard."],
        ['"Is it open?" he asked.', "It was."],
        ["We open at 9 a.m. on weekdays.", "We close at 5 p.m.", "Call first."],
        ["the film came out in 1999 .", "it won nothing ."],
        ["J. K. Smith wrote it.", "See No. 4 for more."],
    ],
)
def test_splits_where_a_reader_would(parts):
    assert sentences(" ".join(parts)) == parts


def test_a_wrapped_line_is_one_sentence_but_a_list_is_not():
    wrapped = "The warranty covers the battery and the motor for\ntwo years."
    assert sentences(wrapped) == [wrapped]
    assert sentences("milk\neggs\nflour") == ["milk", "eggs", "flour"]


@given(st.lists(st.text(' .!?\n\r"[1]aZé;,', max_size=12), max_size=12), st.integers(1, 60))
def test_every_visible_character_is_kept_once_in_order(parts, repeats):
    text = "".join(parts) * repeats
    found = sentences(text)
    assert "".join("".join(found).split()) == "".join(text.split())
    assert all(0 < len(sentence) <= MAX_CHARS for sentence in found)
