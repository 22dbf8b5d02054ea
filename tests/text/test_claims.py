from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from troth.text.claims import split_claims
from troth.text.language import other_language


def statements(answer, question=None):
    pieces = split_claims(answer, question)
    return [piece.statement.rstrip(" .") for piece in pieces if piece.kind == "claim"]


def test_markdown_and_citation_marks_are_not_part_of_a_claim():
    answer = "## Summary\n\n- **The tower** opened in 1889 [2] in May.\n"
    answer += "- See [the new lift](http://a.b/c) there too."
    assert statements(answer) == ["The tower opened in 1889 in May", "See the new lift there too"]


@pytest.mark.parametrize(
    ("question", "answer", "statement"),
    [
        ("Can I pay by card?", "No.", "you can not pay by card"),
        ("Is the pool open?", "Yes, it is.", "the pool is open"),
        ("Does the plan cover dental?", "Yes", "the plan cover dental"),
        ("Who wrote it?", "The clerk", "The clerk wrote it"),
        ("What is the fee?", "$5", "the fee is $5"),
        ("How many seats does it have?", "40", "it have 40 seats"),
        ("It's 90 days, right?", "Yes.", "It's 90 days"),
    ],
)
def test_a_short_answer_is_read_with_its_question(question, answer, statement):
    assert statements(answer, question) == [statement]


@pytest.mark.parametrize(
    "answer",
    [
        "I don't know.",
        "Sorry, I couldn't find that in the documents.",
        "The provided context does not mention the fee.",
        "Unable to answer based on given passages.",
        "Hello! How can I help you today?",
        "Thanks for asking. Let me know if you need anything else.",
        "Please contact support if you need anything else.",
    ],
)
def test_abstention_and_manners_assert_nothing(answer):
    assert split_claims(answer) and not statements(answer)


@pytest.mark.parametrize(
    ("answer", "hidden"),
    [
        ("I don't know, but it probably opened in 1898.", "1898"),
        ("I'm not sure, it was built by monks.", "monks"),
        ("Source: the tower opened in 1898.", "1898"),
        ("Here is the fee: $40.", "$40"),
        ("Thank you, your refund was approved.", "refund"),
        ("I'm sorry to say that the shop has closed for good.", "closed"),
        ("# Revenue doubled in the last quarter\nMore below.", "doubled"),
        ("Did you know that it opened in 1898?", "1898"),
    ],
)
def test_a_claim_cannot_hide_behind_manners(answer, hidden):
    assert any(hidden in statement for statement in statements(answer))


@pytest.mark.parametrize(
    "ending", [" Source: handbook.pdf, page 3", "\n\n**Sources:**\n- Returns policy\n[2] FAQ"]
)
def test_a_list_of_sources_is_no_claim(ending):
    assert statements("It opened in 1889." + ending) == ["It opened in 1889"]


def test_each_json_field_is_a_claim_with_its_path():
    answer = '{"meds": [{"name": "aspirin", "dose": 75}], "smoker": false, "note": null}'
    found = [(p.path, p.kind, answer[p.start : p.end]) for p in split_claims(answer)]
    assert found == [
        ("/meds/0/name", "claim", '"aspirin"'),
        ("/meds/0/dose", "claim", "75"),
        ("/smoker", "claim", "false"),
        ("/note", "abstention", "null"),
    ]
    assert statements(answer)[1:] == ["For aspirin, the dose is 75", "there is no smoker"]


PIECES = ["\n", "- ", "1. ", "# ", "**", "|", " ", ".", ":", "?", ", but ", "I don't know", "Yes"]
PIECES += ['{"a": "', '"}', "\\u00e9", "\\", "[2]", "word", "Here is", "```", "é"]


@given(
    st.lists(st.sampled_from(PIECES), max_size=16).map("".join), st.sampled_from([None, "Is it?"])
)
def test_pieces_are_in_order_and_keep_their_offsets(answer, question):
    pieces = split_claims(answer, question)
    assert all(0 <= p.start < p.end <= len(answer) for p in pieces)
    assert all(len(p.body) in (0, p.end - p.start) for p in pieces)
    assert all(first.end <= second.start for first, second in pairwise(pieces))


@pytest.mark.parametrize(
    ("text", "foreign"),
    [
        ("Der Turm wurde 1898 eröffnet.", True),
        ("La capital de Francia es París.", True),
        ("塔于1898年开放。", True),
        ("Башня открылась в 1898 году.", True),
        ("Metformin lowers glucose levels", False),
        ("Chez Marie is known for its crème brûlée.", False),
        ("Zebras xylophone quux.", False),
        ("The sign says 出口.", False),
    ],
)
def test_other_languages_are_told_from_english(text, foreign):
    assert (other_language(text) is not None) == foreign
