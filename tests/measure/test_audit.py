import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import troth
from troth import limits
from troth.blocking import wait_for
from troth.errors import ModelError
from troth.measure.checkers import load_checker
from troth.measure.grounding.checker import LocalChecker
from troth.measure.quoting.audit import Audited
from troth.protocols import Measurement, Row, Run
from troth.report import Claim, Source

MINUTES = 'The chair said: "We will review the closure next spring, once the survey is in."'
POOL = "The pool opens at nine on weekdays and entry costs 4 euros."
GYM = "The gym has twelve rowing machines and a sauna."


def check(answer, sources=(MINUTES, POOL, GYM), **options):
    sources = list(sources) if isinstance(sources, tuple) else sources
    return troth.check(answer, sources, checker="fast", **options)


def statuses(report):
    return [quote["status"] for quote in report.quotes]


def citations(report):
    return [(one.source, one.status) for claim in report.claims for one in claim.citations]


@pytest.mark.parametrize(
    ("quoted", "source"),
    [
        ('"We will review the closure next spring."', MINUTES),
        ("“we will review the closure next spring”.", MINUTES),
        ("'We will review the closure next spring'.", MINUTES),
        ("«We will review the closure next spring».", MINUTES),
        ('"We will review the closure … once the survey is in."', MINUTES),
        ('"We will review the closure [...] once the survey is in."', MINUTES),
        ('"We will review . . . once the survey is in."', MINUTES),
        ('"[w]e will review the closure next spring..."', MINUTES),
        ('"We will review [it] next spring."', MINUTES),
        ('"We will review the closure next spring."', MINUTES.replace("closure", "clo-\nsure")),
        ('"We will review the closure next spring."', MINUTES.replace("closure", "clo\xad\nsure")),
        ('"We will review the closure next spring."', MINUTES.replace(" the c", "\r\n  the c")),
        ('"It\'s a well-known, final offer."', "The chair said: It’s a well-\nknown, ﬁnal oﬀer."),
        (
            '"The café won\'t close soon."',
            json.dumps({"chair said": "The café\nwon’t close soon."}),
        ),
    ],
)
def test_typography_is_no_alteration(quoted, source):
    report = check(f"The chair said {quoted}", source)
    assert statuses(report) == ["exact"]
    quote = report.quotes[0]
    assert source[quote["source_start"] : quote["source_end"]] == quote["source_text"]
    assert report.verdict == "supported"


@pytest.mark.parametrize(
    ("quoted", "true"),
    [
        ("We will reverse the closure next spring", "We will review the closure next spring"),
        ("We will review the closure next autumn", "We will review the closure next spring"),
        ("They will review the closure next spring", "We will review the closure next spring"),
        ("We will look at the closure next spring", "We will review the closure next spring"),
        ("We will [not] review the closure", "We will review the closure"),
    ],
)
def test_an_altered_quotation_is_flagged_with_the_true_wording(quoted, true):
    report = check(f'The chair said "{quoted}".')
    (quote,) = report.quotes
    assert (quote["status"], quote["source"], quote["source_text"]) == ("altered", "0", true)
    assert report.answer[quote["start"] : quote["end"]] == quoted
    assert report.flagged and report.route != "accept"


@pytest.mark.parametrize(
    ("quoted", "source"),
    [
        ("we will ... close the pool in May", "we will not close the pool in May"),
        ("the dose is 25 mg a day", "the dose is 2.5 mg a day"),
        ("it fell to 5 degrees that night", "it fell to -5 degrees that night"),
        ("the team is notable for its work", "the team is not able for its work"),
        ("it is legal to park by the gate", "it is illegal to park by the gate"),
    ],
)
def test_small_marks_that_change_the_sense_are_alterations(quoted, source):
    report = check(f'She said "{quoted}".', f"She said {source}.")
    assert statuses(report) == ["altered"]
    assert report.route != "accept"


def test_a_dropped_article_is_listed_and_costs_no_trust():
    answer = 'The chair said "We will review closure next spring".'
    report = check(answer)
    assert statuses(report) == ["altered"]
    assert report.trust == report.signals["grounding"]


def test_a_paraphrase_in_quotation_marks_is_invented():
    report = check('The notice says "entry is four euros and weekday opening starts at nine".')
    assert (statuses(report), report.quotes[0]["source"]) == (["invented"], None)
    assert report.flagged and report.route != "accept"


@pytest.mark.parametrize(
    "mark", ["[2]", "(Passage 2)", "[source 2]", "[^2]", "【2†pool】", "[doc2]"]
)
def test_a_quotation_from_another_source_is_misattributed(mark):
    report = check(f'The chair said "We will review the closure next spring" {mark}.')
    (quote,) = report.quotes
    assert (quote["status"], quote["source"], quote["cited"]) == ("misattributed", "0", ["1"])
    assert report.flagged and report.route != "accept"


@pytest.mark.parametrize(
    "answer",
    [
        'According to [2], "we will review the closure next spring".',
        'According to the chair [2], "we will review the closure next spring".',
        'Source [2] says "we will review the closure next spring".',
        '"We will review the closure next spring," as stated in [2].',
    ],
)
def test_a_source_may_be_named_in_the_sentence(answer):
    assert statuses(check(answer)) == ["misattributed"]
    assert statuses(check(answer.replace("2", "1"))) == ["exact"]


def test_each_quotation_goes_with_the_mark_beside_it():
    answer = 'It says "opens at nine on weekdays" [{}] and "has twelve rowing machines" [{}].'
    assert statuses(check(answer.format(2, 3))) == ["exact", "exact"]
    assert statuses(check(answer.format(3, 2))) == ["misattributed", "misattributed"]


@pytest.mark.parametrize(
    "answer",
    [
        'The so-called "closure" will be reviewed next spring.',
        'The pool is "cheap and cheerful" at 4 euros.',
        'The chair wrote "A Short History of Public Baths" in the spring.',
        'She starred in the film "the night we met again at last".',
        'You could say "I would like to book the pool today".',
        'Click "save my changes and close" to finish.',
        'The answer to the question "when does the pool open on weekdays?" is nine.',
        "The swimmers' lane isn't the members' lane.",
        'The lane is 6\' 3" wide and the pool is 5" deeper.',
        '{"said": "the pool opens at ten on weekdays", "lanes": [1, 2]}',
        'It returns {"note": "she said the pool opens at ten on weekdays"} for it.',
        'Run:\n```python\nprint("the pool opens at ten on weekdays", rows[4])\n```',
        'Use `say("the pool opens at ten on weekdays")` with `rows[7]`.',
        "The pool opens at nine on weekdays [2019].",
        "The pool [sic] opens at nine, see [the rota](https://example.org/rota).",
        "The lanes are [1, 2, 9], the share lies in [0, 1], and x[4] is free.",
        "- [x] The pool opens at nine on weekdays.\n\n[7] Smith, Baths.",
        "Bring the form named in document 12.",
    ],
)
def test_marks_that_claim_no_quotation_change_nothing(answer):
    row = Row(answer, (Source(id="0", text=MINUTES), Source(id="1", text=POOL)))
    assert wait_for(load_checker("fast").measure(row, Run())) == LocalChecker("fast").check(row)


def test_a_quotation_of_the_question_is_not_invented():
    report = check(
        'You said "my card was refused at the door".', question="My card was refused at the door!"
    )
    assert report.quotes == []


def test_citation_precision_and_recall():
    report = check(
        "The pool opens at nine on weekdays [2][3]. The gym has twelve rowing machines. [3] "
        "Entry costs 4 euros [1]. The gym has a sauna [9]. The gym has a sauna."
    )
    assert citations(report) == [
        ("1", "supported"),
        ("2", "irrelevant"),
        ("2", "supported"),
        ("0", "misattributed"),
        (None, "invented"),
    ]
    assert report.signals["citation_precision"] == report.signals["citation_recall"] == 0.4
    assert (report.verdict, report.route) == ("supported", "review")


def test_right_citations_cost_nothing():
    report = check("The pool opens at nine on weekdays [2]. The gym has a sauna [3].")
    assert report.signals["citation_precision"] == report.signals["citation_recall"] == 1
    assert (report.trust, report.route) == (report.signals["grounding"], "accept")


@pytest.mark.parametrize("mark", ["[gym.md]", "(Source: gym.md)", "(Passage 2, step 7)"])
def test_the_words_of_a_mark_are_no_claim(mark):
    report = check(f"The gym has a sauna {mark}.", NAMED)
    assert (report.route, report.claims[0].text) == ("accept", report.answer)


def test_a_fact_that_two_sources_share_may_cite_either():
    sources = (GYM, f"Welcome to the centre. {GYM} Towels are free.")
    for number in (1, 2):
        assert check(f"The gym has a sauna [{number}].", sources).signals["citation_recall"] == 1


def test_a_false_claim_is_not_recalled():
    report = check("Entry to the pool costs 7 euros [2].")
    assert (citations(report), report.signals["citation_recall"]) == ([("1", "unsupported")], 0)


NAMED = [
    {"id": "pool.md", "text": POOL},
    {"id": "gym.md", "text": GYM, "url": "https://x.example/g"},
]


@pytest.mark.parametrize(
    ("mark", "sources", "expected"),
    [
        ("[gym.md]", NAMED, ("gym.md", "supported")),
        ("(Source: pool.md)", NAMED, ("pool.md", "misattributed")),
        ("[spa.md]", NAMED, (None, "invented")),
        ("[2]", NAMED, ("gym.md", "supported")),
        ("[here](https://x.example/g)", NAMED, ("gym.md", "supported")),
        ("[1]", [{"id": "2", "text": POOL}, {"id": "1", "text": GYM}], ("1", "supported")),
        ("[0]", [GYM, POOL], ("0", "supported")),
        ("[2]", f"[1] {POOL}\n[2] {GYM}", ("0", "supported")),
        ("[1]", f"passage 1: {POOL}\n\npassage 2: {GYM}", ("0", "misattributed")),
    ],
)
def test_a_mark_names_a_source_by_label_id_or_position(mark, sources, expected):
    assert citations(check(f"The gym has twelve rowing machines {mark}.", sources)) == [expected]


@pytest.mark.parametrize(
    "options",
    [
        {"sources": f"{POOL}\n\n{GYM}"},
        {"sources": [POOL, "The gym has a sauna.[3] It is small."]},
        {"sources": None, "index": lambda query: [POOL, GYM]},
    ],
    ids=["joined passages", "the source's own footnote", "passages found afterwards"],
)
def test_a_number_that_cannot_be_known_is_not_judged(options):
    report = check("The gym has a sauna [3].", **options)
    assert (citations(report), "citation_recall" in report.signals) == ([], False)


def test_a_citation_that_could_not_be_checked_has_no_score():
    class FailsSecondTime:
        async def measure(self, row, run):
            if len(row.sources) == 1:
                raise ModelError("no reply")
            claim = Claim(start=0, end=9, text=row.answer, verdict="supported", trust=0.9)
            return Measurement("supported", 0.9, [claim])

    row = Row("Rain [1].", (Source(id="a", text="Rain."), Source(id="b", text="Sun.")))
    found = wait_for(Audited(FailsSecondTime()).measure(row, Run()))
    assert found.claims[0].citations[0].status == "unchecked"
    assert found.signals == {"citation_precision": None, "citation_recall": None}


@pytest.mark.parametrize("fails", [True, False])
def test_a_citation_that_could_not_be_checked_is_not_accepted(monkeypatch, fails):
    class Judge:
        def describe(self):
            return {}

        async def measure(self, row, run):
            if len(row.sources) == 1:
                return Measurement("unchecked", reason="the cap was reached", code="failed.budget")
            claim = Claim(start=0, end=9, text=row.answer, verdict="supported", trust=0.99)
            return Measurement("supported", 0.99, [claim])

    monkeypatch.setattr(limits, "CITED_SETS", int(fails))
    report = troth.check("Rain [2].", ["Rain.", "Sun."], checker=Audited(Judge()))
    assert (report.route, report.code) == ("review", "failed.budget" if fails else None)
    assert "a citation was not checked" in (report.reason or report.warnings[0])


def test_too_many_quotations_are_not_accepted_unaudited(monkeypatch):
    monkeypatch.setattr(limits, "QUOTATIONS", 1)
    report = check('The "pool" opens at nine on "weekdays".')
    assert report.route != "accept" and "not audited" in report.warnings[0]


def test_profiles_stay_tied_to_the_same_description():
    assert load_checker("fast").describe() == LocalChecker("fast").describe()


def test_no_text_leaves_no_words():
    report = check(
        'The chair said "We will reverse the closure next spring" [2]. Entry is free [9].'
    )
    hidden = report.without_text()
    assert not re.search("closure|review the|chair|survey|Entry", hidden.to_json())
    assert [(q["status"], q["start"]) for q in hidden.quotes] == [("altered", 16)]


PIECES = [
    *"\"“”'[]()\n…`>\\",
    " said ",
    "[1]",
    "[2, 3]",
    " (Passage 1)",
    ". ",
    "...",
    "-\n",
    "\u0301",
    " not ",
]


@settings(max_examples=60)
@given(
    st.lists(st.sampled_from([*PIECES, MINUTES[17:50], POOL[:25], " the closure "]), max_size=14)
)
def test_the_audit_keeps_offsets_and_never_raises_trust(pieces):
    report = check("".join(pieces))
    assert report.trust is None or report.trust <= report.signals["grounding"]
    for quote in report.quotes:
        assert 0 <= quote["start"] < quote["end"] <= len(report.answer)
        if quote["source"] is not None:
            text = report.sources[int(quote["source"])].text
            assert text[quote["source_start"] : quote["source_end"]] == quote["source_text"]
