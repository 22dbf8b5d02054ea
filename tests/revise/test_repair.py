import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

import troth
from tests.revise.support import Literal, asked, cast, steps
from troth.errors import InputError

SOURCE = "It opened in 1889. The roof is red. The stairs are steep. Take 200 mg a day."


def repair(answer, sources=SOURCE, **options):
    return troth.ask(answer=answer, sources=sources, **({"checker": Literal()} | options))


def test_a_wrong_number_is_corrected_without_a_model():
    report = repair("The roof is red.  It opened in 1898.\n")
    assert (report.answer, report.route) == ("The roof is red.  It opened in 1889.\n", "accept")
    (edit,) = steps(report, "edit")
    assert (edit.action, edit.start, edit.end) == ("corrected", 18, 36)
    assert (edit.reason, edit.evidence[0].text) == ("the source says 1889", "It opened in 1889.")


def test_a_correction_that_still_fails_is_removed():
    class Stubborn(Literal):
        def _claim(self, piece, row):
            claim = super()._claim(piece, row)
            return claim.model_copy(
                update={"verdict": "unsupported"} if "1889" in claim.text else {}
            )

    report = repair("The roof is red. It opened in 1898.", checker=Stubborn())
    assert report.answer == "The roof is red."
    assert steps(report, "edit")[0].action == "removed"


@pytest.mark.parametrize(
    ("answer", "repaired"),
    [
        ("Owls nest there. The roof is red.", "The roof is red."),
        ("The roof is red. Owls nest there. Bats do too.\n", "The roof is red.\n"),
        (
            "- The roof is red.\n- Owls nest there.\n- The stairs are steep.",
            "- The roof is red.\n- The stairs are steep.",
        ),
        ("1. The roof is red.\r\n2. Owls nest there.", "1. The roof is red."),
        ("* Owls nest there. The roof is red.", "* The roof is red."),
        (
            "The roof is red.\n\nOwls nest there.\n\nIt opened in 1889.",
            "The roof is red.\n\nIt opened in 1889.",
        ),
        ("**Owls nest there.**\n\nThe roof is red.", "The roof is red."),
        (
            "The roof is red. I don't know the height, but it is 90 metres.",
            "The roof is red. I don't know the height.",
        ),
        (
            "| Part | Look |\n|---|---|\n| roof | blue |\n| gate | iron |\n| stairs | steep |",
            "| Part | Look |\n|---|---|\n| roof |  |\n| stairs | steep |",
        ),
        ('{"roof": "red", "owls": "many"}', '{"roof": "red"}'),
        ('{\n  "owls": "many",\n  "roof": "red"\n}', '{\n  "roof": "red"\n}'),
        ('{"parts": ["owl", "roof", "bat", "elk"]}', '{"parts": ["roof"]}'),
        ('{"note": "Owls nest there. The roof is red."}', '{"note": "The roof is red."}'),
        ('```json\n{"year": 1898, "owl": true}\n```', '```json\n{"year": 1889}\n```'),
    ],
)
def test_a_removed_claim_takes_its_own_mark_up_and_nothing_else(answer, repaired):
    assert repair(answer).answer == repaired


def test_a_json_number_stays_a_number():
    assert repair('{"price": 1300}', "1,200 or 1200").answer == '{"price": 1200}'


def test_with_nothing_true_left_it_does_not_know():
    report = repair("Sure! Owls nest there. Bats do too.")
    assert (report.answer, report.verdict) == ("I don't know.", "abstained")


TRUE = ["The roof is red.", "The stairs are steep.", "It opened in 1889."]
FALSE = ["Owls nest there.", "The gate is made of iron."]
GAPS = [" ", "  ", "\n", "\n\n", "\n- ", "\r\n"]


@given(st.lists(st.tuples(st.sampled_from(TRUE + FALSE), st.sampled_from(GAPS)), min_size=1))
def test_true_sentences_stay_and_nothing_is_added(parts):
    answer = "".join(sentence + gap for sentence, gap in parts)
    repaired = repair(answer).answer
    kept = [sentence for sentence, _ in parts if sentence in TRUE]
    if not kept:
        assert repaired == "I don't know."
        return
    assert repaired.replace("-", "").split() == " ".join(kept).split()
    rest = iter(answer)
    assert all(character in rest for character in repaired)
    assert repaired == answer or len(kept) < len(parts)


VALUES = st.recursive(
    st.sampled_from(["red", "steep", "owl", 'a "bat"', 1898, True, None]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from("abc,"), inner),
    max_leaves=8,
)


@given(VALUES, st.sampled_from([None, 2]))
def test_json_stays_json(value, indent):
    repaired = repair(json.dumps({"roof": "red", "rest": value}, indent=indent)).answer
    assert json.loads(repaired)["roof"] == "red"
    assert not any(word in repaired for word in ("owl", "bat", "1898", "true"))


def test_a_model_is_asked_only_about_what_would_be_removed():
    model = cast(repair=lambda turn: "The roof is red." if "blue" in turn else "Owls roost there.")
    report = repair("It opened in 1898. The roof is blue. Owls nest there.", model=model)
    assert report.answer == "It opened in 1889. The roof is red."
    assert [edit.action for edit in steps(report, "edit")] == ["corrected", "rewritten", "removed"]
    assert len(asked(model, "repair")) == 2 and SOURCE in model.prompts[0]


def test_a_model_can_rewrite_a_json_value():
    report = repair('{"roof": "blue"}', model=cast(repair="red"))
    assert report.answer == '{"roof": "red"}'


@pytest.mark.parametrize("reply", [SOURCE, "The roof is red.", "I don't know.", "Take\n200 mg"])
def test_pasting_the_evidence_or_another_sentence_is_no_rewrite(reply):
    report = repair("The roof is red. Owls nest there.", model=cast(repair=reply))
    assert report.answer == "The roof is red."


def test_out_of_calls_it_still_removes_the_claim_and_asks_for_review():
    report = repair("It opened in 1889. The roof is blue.", model=cast(), max_calls=0)
    assert (report.answer, report.route) == ("It opened in 1889.", "review")
    assert "rewriting a claim failed" in report.warnings[0]


def test_protected_text_goes_to_review_while_the_rest_is_repaired():
    report = repair("It opened in 1898. Take 900 mg a day.", protect=r"\d+ MG")
    assert (report.answer, report.route) == ("It opened in 1889. Take 900 mg a day.", "review")
    assert [claim.route for claim in report.claims] == ["accept", "review"]
    assert steps(report, "protected")[0].text == "Take 900 mg a day."
    assert repair("Take 900 mg a day.", revise="none").route == "reject"


def test_protected_text_that_is_right_is_accepted():
    assert repair("Take 200 mg a day.", protect=["mg"]).route == "accept"


def test_protected_text_outlives_an_answer_with_nothing_else_left():
    report = repair("Owls nest there. Are you allergic?", protect="allergic")
    assert report.answer == "I don't know. Are you allergic?"


@pytest.mark.parametrize("pattern", ["(mg", "", [5]])
def test_a_bad_pattern_is_refused(pattern):
    with pytest.raises(InputError, match="regular expression"):
        repair("Take 200 mg a day.", protect=pattern)


def test_without_evidence_it_says_that_it_did_nothing():
    report = repair("It opened in 1898.", None)
    assert (report.answer, report.verdict) == ("It opened in 1898.", "unchecked")
    assert report.warnings == ["nothing was repaired: no sources"]


def test_it_repairs_from_a_search():
    report = repair("It opened in 1898.", None, index=lambda query: [SOURCE])
    assert (report.answer, report.sources[0].text) == ("It opened in 1889.", SOURCE)


def test_a_failed_search_removes_nothing():
    def offline(query):
        raise OSError("offline")

    report = repair("The roof is red. Owls nest there.", index=offline)
    assert (report.answer, report.route) == ("The roof is red. Owls nest there.", "review")


@pytest.mark.parametrize("checker", ["fast", pytest.param("full", marks=pytest.mark.slow)])
@pytest.mark.parametrize(
    ("wrong", "right"),
    [("1889", "1898"), ("31 March", "13 March"), ("Gustave Eiffel", "Henri Labrouste")],
)
def test_the_real_checkers_fix_a_number_a_date_and_a_name(checker, wrong, right):
    source = "The tower opened on 13 March 1898. The tower was designed by Henri Labrouste."
    assert repair(source.replace(right, wrong), source, checker=checker).answer == source
