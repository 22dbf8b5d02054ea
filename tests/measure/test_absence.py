import json

import pytest

from troth.blocking import wait_for
from troth.measure.absence import AbsenceChecker
from troth.measure.checkers import load_checker
from troth.models.scripted import ScriptedModel
from troth.protocols import Row, Run, Source

DESCRIPTIONS = {
    "allergies": "Drugs or foods the patient is allergic to",
    "medications": "Medicines the patient takes",
    "smoker": "Whether the patient smokes",
    "refund": "True if the customer asks for a refund",
    "f7": "The invoice's due date",
}


def measured(value, text, reader="words", names=None):
    schema = {"properties": {n: {"description": DESCRIPTIONS.get(n)} for n in names or value}}
    row = Row(json.dumps(value), (Source(id="note", text=text),), schema=schema)
    return wait_for(AbsenceChecker(load_checker("fast"), reader).measure(row, Run()))


@pytest.mark.parametrize("empty", [[], None, "", "None", "N/A", ["none"]])
def test_an_empty_value_is_wrong_if_the_note_gives_one(empty):
    text = "Seen today. She is allergic to penicillin. Pulse 72."
    result = measured({"allergies": empty}, text)
    (claim,) = result.claims
    assert result.verdict == claim.verdict == "contradicted"
    assert json.loads(claim.text) == (empty[0] if empty == ["none"] else empty)
    found = claim.evidence[0]
    assert text[found.start : found.end] == found.text == "She is allergic to penicillin."


@pytest.mark.parametrize(
    ("value", "text", "verdict"),
    [
        ({"allergies": []}, "No known drug allergies.", "supported"),
        ({"allergies": []}, "Allergies: none", "supported"),
        ({"allergies": []}, "ALLERGIES: NKDA", "supported"),
        ({"allergies": []}, "Allergies:\n- None", "supported"),
        ({"allergies": []}, "Allergies:\n- penicillin", "contradicted"),
        ({"allergies": []}, "ALLERGIES\nPenicillin\n\nPLAN\nRest", "contradicted"),
        ({"allergies": []}, "Allergies\nNone known.\nPlan\nRest.", "supported"),
        ({"allergies": []}, "No allergies except penicillin.", "contradicted"),
        ({"allergies": []}, "No fever, but allergic to latex.", "contradicted"),
        ({"allergies": []}, '{"allergies": ["latex"]}', "contradicted"),
        ({"allergies": []}, '{"allergies": []}', "supported"),
        ({"smoker": False}, "He smokes daily.", "contradicted"),
        ({"smoker": False}, "He is a non-smoker.", "supported"),
        ({"smoker": False}, "He has a cough.", "unsupported"),
        ({"smoker": True}, "He smokes daily.", "supported"),
        ({"smoker": True}, "He has never smoked.", "contradicted"),
        ({"smoker": True}, "He has a cough.", "unsupported"),
        ({"refund": False}, "Where is my parcel?", "supported"),
        ({"f7": None}, "The invoice is due on 3 May.", "contradicted"),
        ({"email": None}, "Write to jo@example.com today.", "contradicted"),
        ({"phone": None}, "Ordered on 2024-03-01.", "supported"),
    ],
)
def test_words_tell_a_value_from_its_denial(value, text, verdict):
    assert measured(value, text).verdict == verdict


def test_words_alone_never_make_silence_acceptable():
    assert measured({"medications": []}, "She is on aspirin.").trust < 0.7


def test_an_omitted_field_is_checked_like_a_null():
    result = measured({"pulse": 72}, "Pulse 72. Allergic to latex.", names=["pulse", "allergies"])
    assert [(c.path, c.verdict) for c in result.claims] == [
        ("/pulse", "supported"),
        ("/allergies", "contradicted"),
    ]


def test_a_record_is_judged_by_its_own_sentence():
    drugs = {"drugs": [{"name": name, "dose": None} for name in ("aspirin", "warfarin")]}
    result = measured(drugs, "She takes aspirin. She takes warfarin at a dose of 5 mg.")
    assert [claim.path for claim in result.claims if claim.flagged] == ["/drugs/1/dose"]


def test_another_language_is_unchecked():
    text = "Die Patientin nimmt seit drei Jahren jeden Morgen eine Tablette gegen Bluthochdruck."
    assert measured({"medications": []}, text).verdict == "unchecked"


@pytest.mark.parametrize(
    ("reply", "verdict"),
    [
        ({"finding": "given", "sentence": 2}, "contradicted"),
        ({"finding": "absent", "sentence": None}, "supported"),
        ({"finding": "given", "sentence": 9}, "unchecked"),
        ("Probably not.", "unchecked"),
    ],
)
def test_a_model_must_point_at_a_sentence(reply, verdict):
    model = ScriptedModel([reply])
    result = measured({"medications": []}, "She came in today. She is on aspirin.", model)
    assert result.verdict == verdict
    assert DESCRIPTIONS["medications"] in model.prompts[0]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("value", "text", "flagged"),
    [
        ({"medications": []}, "She is on aspirin 81 mg.", True),
        ({"medications": []}, "He is not on any medication.", False),
        ({"allergies": []}, "Penicillin gives her hives and throat swelling.", True),
        ({"smoker": True}, "Gets through ten cigarettes daily.", False),
        ({"smoker": True}, "She has never smoked.", True),
        ({"smoker": False}, "She has never smoked.", False),
        ({"allergies": []}, "She takes aspirin daily.", False),
        ({"allergies": []}, "The bus was late. " * 60 + "Peanuts give her hives.", True),
    ],
)
def test_entailment_finds_a_value_given_in_other_words(value, text, flagged):
    assert measured(value, text, "entailment").claims[0].flagged == flagged
