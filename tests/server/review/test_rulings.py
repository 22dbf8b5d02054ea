import json
import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.reviewing import record
from tests.views import examples
from troth.errors import InputError
from troth.server.review.corrections import Answer
from troth.server.review.rulings import claim_grades, completed
from troth.server.store import ClaimRuling, Ruling

VISIT = {
    "name": "Ada",
    "age": 41,
    "smoker": False,
    "ward": None,
    "meds": [{"drug": "aspirin", "dose": "10 mg"}, {"drug": "warfarin", "dose": "5 mg"}],
    "a/b": ["x", "y"],
}


def prose(answer, *sentences):
    claims = [examples.claim(answer, one, "unsupported", 0.3) for one in sentences]
    return examples.report("unsupported", 0.3, answer=answer, claims=claims)


def by_claim(report, changes):
    """`changes` has new text, or None for wrong, by a claim's path or its text."""
    names = [claim.path or claim.text for claim in report.claims]
    claims = [
        ClaimRuling(claim=names.index(name) + 1, action="correct" if new else "reject", text=new)
        for name, new in changes.items()
    ]
    return completed(report, Ruling(action="correct", claims=claims))


@pytest.mark.parametrize(
    ("answer", "changes", "expected"),
    [
        ("One. Two. Three.", {"Two.": None}, "One. Three."),
        ("🗼 One. Two. Three.", {"One.": "First.", "Three.": None}, "🗼 First. Two."),
        ("List:\n- One.\n- Two.\n- Three.", {"Two.": None}, "List:\n- One.\n- Three."),
        ("One.\n\nTwo.\n\nThree.", {"Two.": None}, "One.\n\nThree."),
        ("One. Two.\nThree.", {"Two.": None}, "One.\nThree."),
    ],
)
def test_sentences_are_replaced_or_taken_out(answer, changes, expected):
    assert by_claim(prose(answer, "One.", "Two.", "Three."), changes).answer == expected


def test_with_every_claim_wrong_the_answer_is_rejected():
    assert by_claim(prose("One. Two.", "One.", "Two."), {"One.": None, "Two.": None}).action == (
        "reject"
    )


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"/name": 'Ada "2"', "/age": "42"}, {"name": 'Ada "2"', "age": 42}),
        ({"/name": "7", "/smoker": "True"}, {"name": "7", "smoker": True}),
        ({"/age": None, "/ward": "east"}, {"age": None, "ward": "east"}),
        ({"/a~1b/0": None, "/a~1b/1": "z", "/a~1b/-": "w"}, {"a/b": ["z", "w"]}),
        ({"/meds/0/drug": None, "/meds/0/dose": None}, {"meds": VISIT["meds"][1:]}),
        ({"/meds/1/dose": None}, {"meds": [VISIT["meds"][0], {"drug": "warfarin", "dose": None}]}),
        ({"/contact/phone": '"555"'}, {"contact": {"phone": "555"}}),
    ],
)
def test_fields_keep_their_kind_and_the_rest_is_untouched(changes, expected):
    report = record(VISIT, absent=["/a~1b/-", "/contact/phone"])
    ruling = by_claim(report, changes)
    assert json.loads(ruling.answer) == VISIT | expected
    graded = zip(report.claims, claim_grades(report, ruling), strict=True)
    assert {claim.path for claim, grade in graded if grade == 0} == changes.keys()


def test_one_sentence_of_a_field_in_a_fence():
    report = record('```json\n{"plan": "Rest \\"well\\". Caf\\u00e9 daily. Walk."}\n```')
    sentences = ('Rest \\"well\\".', "Caf\\u00e9 daily.", "Walk.")
    report.claims = [
        examples.claim(report.answer, one, "unsupported", 0.3, path="/plan") for one in sentences
    ]
    assert Answer(report).editable(report.claims[1]) == "Café daily."
    changes = [
        ClaimRuling(claim=2, action="correct", text='No "tea".'),
        ClaimRuling(claim=3, action="reject"),
    ]
    corrected = completed(report, Ruling(action="correct", claims=changes)).answer
    assert corrected == '```json\n{"plan": "Rest \\"well\\". No \\"tea\\"."}\n```'


scalars = st.one_of(st.integers(-99, 99), st.booleans(), st.text(min_size=1).map(repr))


@given(st.dictionaries(st.text(max_size=4), scalars, min_size=1, max_size=4), scalars)
def test_a_value_typed_as_shown_is_the_value_saved(value, new):
    report, name = record(value), next(iter(value))
    answer = Answer(report)
    typed = answer.typed(report.claims[0], new)
    found = json.loads(answer.corrected([ClaimRuling(claim=1, action="correct", text=typed)]))
    assert found == value | {name: typed if isinstance(value[name], str) else new}


def test_a_whole_correction_says_which_claims_were_wrong():
    report = examples.contradicted()
    ruling = completed(report, Ruling(action="correct", answer=report.answer.replace("98", "89")))
    assert claim_grades(report, ruling) == [0, 1]
    report = record(VISIT)
    answer = json.dumps(VISIT | {"age": 14, "meds": VISIT["meds"][::-1]})
    ruling = completed(report, Ruling(action="correct", answer=answer))
    assert [report.claims[one.claim - 1].path for one in ruling.claims] == ["/age"]
    assert all(map(math.isnan, claim_grades(report, Ruling(action="reject"))))


@pytest.mark.parametrize(
    ("ruling", "message"),
    [
        ({"action": "accept", "claims": [{"claim": 1, "action": "reject"}]}, "marked wrong"),
        ({"action": "reject", "claims": [{"claim": 0, "action": "reject"}]}, "from 1 to 10"),
        ({"action": "accept", "answer": "{}"}, "Only a correction"),
        ({"action": "correct"}, "needs a new answer"),
        ({"action": "correct", "answer": " "}, "is empty"),
        ({"action": "correct", "answer": json.dumps(VISIT)}, "as it was"),
        ({"action": "correct", "answer": '{"name": Ada}'}, "was JSON"),
        ({"action": "correct", "answer": "7"}, "object or list"),
        ({"action": "correct", "claims": [{"claim": 4, "action": "reject"}]}, "as it was"),
        (
            {"action": "correct", "claims": [{"claim": 2, "action": "correct", "text": "4,5"}]},
            "/age cannot take",
        ),
        ({"action": "reject", "note": "x" * 10_001}, "past the limit"),
    ],
)
def test_a_decision_that_makes_no_sense_is_refused(ruling, message):
    with pytest.raises(InputError, match=message):
        completed(record(VISIT), Ruling(**ruling))
