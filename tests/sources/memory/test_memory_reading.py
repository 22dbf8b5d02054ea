import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from troth.sources.memory.entries import Entry, question_key
from troth.sources.memory.equations import template_of, value_of, working_of
from troth.sources.memory.obfuscation import obfuscate
from troth.sources.memory.reading import mask, read_question
from troth.sources.memory.relations import Relations
from troth.sources.memory.signatures import signature


def working(**fields):
    return working_of(Entry(id="1", question="?", **fields), 2)


@pytest.mark.parametrize(
    ("fields", "template"),
    [
        ({"equations": ["( ( 78 - 30 ) / 8 )=6"]}, "((N-N)/N)"),
        ({"equations": ["x = 1,200 × 3"]}, "(N*N)"),
        ({"equations": ["6+18=24", "24/3=8"]}, "((N+N)/N)"),
        ({"rationale": "Step 1: 6 bags * 4 pears/bag = 24 pears.\nSo 30 - 24 = 6."}, "(N-(N*N))"),
        ({"rationale": "She pays $5 x 3 = $<<5*3=15>>15."}, "(N*N)"),
    ],
)
def test_a_template_is_read_from_equations_or_from_prose(fields, template):
    assert template_of(working(**fields).tree) == template


def test_a_long_solution_is_only_its_operations():
    assert working(equations=["140/7=20", "3*6=18", "20-18=2"]) == ("*-/", None)


@pytest.mark.parametrize(
    "text", ["WHERE year = 2020", "Call 555-0100 = the desk", "2 + 2 = 5", "1/0 = 3", "(" * 500]
)
def test_what_does_not_add_up_is_not_arithmetic(text):
    assert working(rationale=text) is None


trees = st.recursive(
    st.integers(1, 99).map(float),
    lambda inner: st.tuples(st.sampled_from("+-*/"), inner, inner),
    max_leaves=3,
).filter(lambda tree: isinstance(tree, tuple))


def spelled(tree):
    return (
        f"{tree:g}"
        if isinstance(tree, float)
        else f"({spelled(tree[1])}{tree[0]}{spelled(tree[2])})"
    )


@given(trees)
def test_an_equation_is_read_back_as_written(tree):
    read = working(equations=[f"{spelled(tree)}=0"]).tree
    assert read == tree
    assert math.isnan(value_of(read)) or value_of(read) == eval(spelled(tree))


@given(st.text("0123456789.,()+-*/x= \n$aé٣²'?", max_size=60) | st.text(max_size=40))
def test_any_text_can_be_read(text):
    entry = Entry(id="1", question=text, rationale=text, equations=[text])
    reading = read_question(text)
    features = [*signature(entry, working_of(entry, 2)), *Relations(reading).of_all()]
    assert "always" in features and len(reading.words) == len(reading.masked)


def test_masking_keeps_structure_and_drops_topic():
    masked = mask("Ann had 5 red pears and ate 2. How many are left?")
    assert masked == "_ had N _ and LOSE N . how many are LEFT ?"
    assert masked == mask("Mrs. Okafor had twelve cars and sold 1,000. How many are left?")
    assert masked != mask("Ann had 5 red pears and bought 2. How many are left?")


def test_what_is_asked_stops_at_its_condition():
    reading = read_question("How many hats fit if each box holds 12?")
    assert [reading.words[at] for at in reading.asked] == ["how", "many", "hat", "fit"]


def test_obfuscation_keeps_numbers_and_grammar():
    question = "Tom has five pears. Sue gives Tom 2 more, and a pear rots."
    changed = obfuscate(question, nouns=["the pears", "five", "2", "Tom"], names=["Tom", "Sue"])
    assert changed == "Ysolde has five blorps. Thaddeus gives Ysolde 2 more, and a blorp rots."


def test_spellings_of_a_question_share_a_key_and_other_questions_do_not():
    assert question_key("What is  2.5 + 3?") == question_key("what is 2.5+3 ?")
    others = ["What is 2.5 + 3?", "What is 2.5 - 3?", "What is 25 + 3?", "???", "!!!"]
    assert len(set(map(question_key, others))) == len(others)


@pytest.mark.parametrize(
    ("fields", "shown"),
    [
        ({"equations": ["( ( 7 - 2 ) * 4 )=20"], "answer": "20"}, "(7 - 2) * 4 = 20\nAnswer: 20"),
        ({"equations": ["(1+2)*(3+4)=21"]}, "(1+2)*(3+4) = 21"),
        ({"rationale": "Add.\nAnswer: 3", "answer": "3"}, "Add.\nAnswer: 3"),
        ({"answer": "Paris"}, "Paris"),
    ],
)
def test_an_example_ends_in_its_answer_once(fields, shown):
    assert Entry(id="1", question="?", **fields).worked() == shown
