import gzip
import json
from itertools import permutations
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import troth
from troth.measure.grounding.checker import LocalChecker
from troth.protocols import Row, Source

FIXTURES = Path(__file__).parents[2] / "fixtures"
TOWER = "The tower opened in 1889. It is 300 metres tall. Its lifts were replaced in 1983."


@pytest.fixture(params=["fast", pytest.param("full", marks=pytest.mark.slow)], scope="module")
def name(request):
    return request.param


@pytest.fixture(scope="module")
def check(name):
    return lambda *args, **options: troth.check(*args, checker=name, **options)


def marked(report):
    return [report.answer[s.start : s.end] for claim in report.claims for s in claim.spans]


def chat(**turns):
    return [Source(id=role, role=role, text=text) for role, text in turns.items()]


def test_a_wrong_year_is_marked_explained_and_corrected(check):
    report = check("It opened in 1898.", TOWER)
    (claim,) = report.claims
    assert (report.verdict, report.route, marked(report)) == ("contradicted", "reject", ["1898"])
    assert claim.reason == "the source says 1889"
    assert [correction.text for correction in claim.corrections] == ["1889"]
    assert (claim.evidence[0].start, claim.evidence[0].end) == (0, 25)


def test_a_faithful_rewording_is_accepted(check):
    report = check("The tower, which is 300 m tall, opened in 1889.", TOWER)
    assert (report.verdict, report.route, marked(report)) == ("supported", "accept", [])


def test_everyday_cases(check):
    """Model-written and model-labelled pairs of a right and a wrong answer."""
    with gzip.open(FIXTURES / "everyday.jsonl.gz", "rt", encoding="utf-8") as lines:
        rows = list(map(json.loads, lines))
    missed = [
        row["id"]
        for row in rows
        if check(row["answer"], row["sources"], row["question"]).flagged != row["hallucinated"]
    ]
    assert len(rows) == 53 and len(missed) <= 3, missed


def test_the_order_of_the_sources_changes_nothing(check):
    sources = ["The fee is $10 in Leeds.", "The fee is $12 in Derby.", "Fees are due in May."]
    answer = "The fee is $12 in Leeds. It is due in May, by cheque."
    reports = [check(answer, list(order)) for order in permutations(sources)]
    assert len({(r.trust, *(c.verdict for c in r.claims), *marked(r)) for r in reports}) == 1


def test_evidence_is_found_at_the_end_of_a_long_source(check):
    source = "".join(f"Shelf {n} holds box {n + 7}. " for n in range(5000)) + "The safe holds gold."
    report = check("There is gold in the safe.", source)
    assert report.verdict == "supported"
    assert report.claims[0].evidence[0].text == "The safe holds gold."


def test_a_json_answer_is_judged_field_by_field(check):
    note = "Started lisinopril 10 mg daily. Continue metformin 500 mg."
    meds = [{"name": "lisinopril", "dose": "500 mg"}, {"name": "metformin", "dose": "10 mg"}]
    report = check(json.dumps({"meds": meds}), note)
    assert [c.path for c in report.claims if c.flagged] == ["/meds/0/dose", "/meds/1/dose"]


def test_a_field_is_compared_with_the_field_of_the_same_name(check):
    report = check('{"total": "$68.40"}', '{"fee": "$4.00", "total": "$86.40", "takeOut": true}')
    assert report.claims[0].reason == "the source says $86.40"
    assert not check("It offers takeout.", '{"fee": "$4.00", "takeOut": true}').flagged


def test_a_denial_counts_although_another_passage_supports_the_rest(check):
    policy = "You can return most items within 30 days. Gift cards and vouchers cannot be returned."
    report = check("Gift cards can be returned within 30 days.", policy)
    assert (report.verdict, marked(report)) == ("contradicted", ["Gift cards can be returned"])
    assert not check("Most items can be returned within 30 days.", policy).flagged


@pytest.mark.parametrize("dose", ["**500** g", "500\u00a0g", "500\u202fg"])
def test_a_unit_is_read_past_emphasis_and_odd_spaces(check, dose):
    report = check(f"Adults take {dose} a day.", "Adults take 500 mg a day.")
    assert report.claims[0].reason == "the source says 500 mg"


def test_a_users_question_supports_nothing(check):
    sources = chat(system="Returns are accepted for 30 days.", user="It's 90 days, right?")
    report = check("Returns are accepted for 90 days.", sources)
    assert report.verdict == "contradicted"
    assert {found.role for found in report.claims[0].evidence} == {"system"}


def test_a_tool_outranks_the_user_who_otherwise_counts(check):
    sources = chat(user="My order total is $50. My flat is in Derby.", tool='{"order_total": 80}')
    total, flat = check("Your order total is $50. Your flat is in Derby.", sources).claims
    assert (total.verdict, total.evidence[0].role) == ("contradicted", "tool")
    assert (flat.verdict, flat.evidence[0].role) == ("supported", "user")


def test_the_assistants_own_words_support_nothing(check):
    sources = chat(system=TOWER, assistant="A famous chef runs its restaurant.")
    assert check("A famous chef runs its restaurant.", sources).flagged


def test_the_question_says_what_it_refers_to(check):
    plans = "The Basic plan costs $10. The Team plan costs $25."
    assert check("It costs $25.", plans, "How much is the Basic plan?").flagged
    assert not check("It costs $25.", plans, "How much is the Team plan?").flagged


def test_opening_hours_are_checked_day_by_day(check):
    hours = json.dumps({"hours": {"Friday": "9:00-17:00", "Saturday": "10:00-14:00"}})
    assert not check("It is open on Saturday from 10 am to 2 pm.", hours).flagged
    assert check("It is open on Saturday from 9 am to 5 pm.", hours).flagged


@pytest.mark.parametrize(
    ("answer", "sources", "code"),
    [
        ("It opened in 1889.", [], "cannot_judge.no_sources"),
        ("It opened in 1889.", ["  "], "cannot_judge.no_sources"),
        ("Yes.", [TOWER], "cannot_judge.no_question"),
        (" \n", [TOWER], "cannot_judge.empty_answer"),
        ("Der Turm wurde im Jahr 1889 eröffnet.", [TOWER], "cannot_judge.language"),
        ("It opened in 1889.", ["Der Turm wurde im Jahr 1889 eröffnet."], "cannot_judge.language"),
        (f"{TOWER} Башня открылась давно.", [TOWER], "cannot_judge.language"),
    ],
)
def test_what_cannot_be_judged_is_unchecked_and_never_accepted(check, answer, sources, code):
    report = check(answer, sources)
    assert (report.verdict, report.code) == ("unchecked", code)
    assert (report.trust, report.route) == (None, "review") and report.reason


def test_a_yes_with_no_question_leaves_the_rest_to_be_judged(check):
    assert check("Yes. The tower opened in 1889.", TOWER).verdict == "supported"


def test_not_knowing_is_an_abstention(check):
    report = check("I don't know.", TOWER)
    assert (report.verdict, report.trust, report.route) == ("abstained", None, "accept")


PIECES = ["The tower", " opened", " in 1889", " not", ". ", "\n- ", " 5 kg", ' "a b c d e"', " 🙂"]
PIECES += [
    ' {"a": false, "b": [1]}',
    " Monday 9 am",
    " Wi-Fi",
    "|x|y|\n",
    " It",
    "\u0301",
    "?",
    "'s",
]
TEXTS = st.lists(st.sampled_from(PIECES), max_size=14).map("".join)


@settings(max_examples=300)
@given(TEXTS, st.lists(TEXTS, max_size=3), st.none() | TEXTS)
def test_any_input_gives_a_consistent_result(answer, texts, question):
    sources = tuple(Source(id=str(number), text=text) for number, text in enumerate(texts))
    found = LocalChecker("fast").check(Row(answer, sources, question))
    for claim in found.claims:
        assert claim.text == answer[claim.start : claim.end]
        assert bool(claim.spans) == claim.flagged
        assert all(claim.start <= s.start < s.end <= claim.end for s in claim.spans)
        assert all(e.text == texts[int(e.source)][e.start : e.end] for e in claim.evidence)
        assert found.trust is None or claim.trust is None or found.trust <= claim.trust


def test_a_word_broken_at_a_line_end_does_not_alter_a_quotation(check):
    source = "The notice said that the clo- sure of the pool will last all winter."
    answer = 'The notice said that "the closure of the pool will last all winter".'
    assert check(answer, source).verdict != "contradicted"


def test_one_limit_does_not_pass_for_another(check):
    source = "Delivery costs 4 euros. Orders over 50 euros ship free."
    assert check("Orders over 40 euros ship free.", source).verdict == "contradicted"
    assert check("Orders above 50 euros ship free.", source).verdict == "supported"


def test_a_short_sentence_with_cannot_stands_alone(check):
    source = "You can return an unused item. Gift cards cannot be returned."
    assert check("Gift cards cannot be returned.", source, "Can I return a gift card?").trust > 0.9
