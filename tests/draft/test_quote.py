"""Reranking by quotation: what wins, what the checker vetoes, and what happens when things fail."""

import asyncio
import json
from itertools import cycle

import pytest
from hypothesis import given
from hypothesis import strategies as st

import troth
from tests.support.mock_openai import error, mock_openai  # noqa: F401
from troth.draft.quote import QuoteDraft, ranked
from troth.errors import InputError, ModelError
from troth.models.base import Reply
from troth.models.scripted import ScriptedModel
from troth.protocols import Measurement, Message, Row, Run, Source
from troth.sources.build import build_corpus
from troth.sources.quotes import quotes_of
from troth.views.steps import describe_step

EXACT = "The Eiffel Tower was completed in 1889 for the World's Fair in Paris."
SECOND = "It stayed the tallest structure on Earth for forty-one years."
SOURCE = f"{EXACT} {SECOND}"
WRONG = f"{EXACT} {SECOND.replace('forty-one', 'ninety')}"
LOOSE = "Builders finished that Parisian tower during 1889, ahead of a fair."
ROW = Row(question="When was the tower completed?", sources=(Source(id="0", text=SOURCE),))
INDEX = quotes_of(ROW.sources)


class Rulings:
    """A checker that supports any answer for which it has no other ruling."""

    def __init__(self, rulings=None):
        self.rulings, self.seen = rulings or {}, []

    def describe(self):
        return {"name": "rulings"}

    async def measure(self, row, run):
        self.seen.append(row.answer)
        ruling = self.rulings.get(row.answer, Measurement("supported", 0.9))
        if isinstance(ruling, Exception):
            raise ruling
        return ruling


def drafted(replies, checker=None, row=ROW, **options):
    run, model = Run(), ScriptedModel(replies)
    drafter = QuoteDraft(model, checker=checker or Rulings(), candidates=len(replies), **options)
    return asyncio.run(drafter.draft(row, run)).answer, run, model


def order(*texts):
    return [one.text for one in ranked([Reply(text) for text in texts], INDEX)]


def test_the_best_quoted_answer_is_kept_and_the_others_are_not_checked():
    checker = Rulings()
    answer, run, model = drafted([LOOSE, EXACT, LOOSE], checker)
    assert answer == EXACT
    assert checker.seen == [EXACT]
    assert [(one.n, one.temperature) for one in model.requests] == [(3, 0.7)]
    assert "copy the sentences" in model.prompts[0] and SOURCE in model.prompts[0]
    assert [step.kind for step in run.steps] == ["candidates", "draft"]
    _, lines = describe_step(run.steps[0])
    assert [line.plain[:24] for line in lines] == [
        "kept QUIP 1.00 supported",
        "     QUIP 0.00 Builders ",
    ]


def test_the_real_checker_vetoes_a_well_quoted_falsehood():
    wrong = SOURCE.replace("1889", "1925")
    right = "The Eiffel Tower was completed in 1889."
    assert order(right, wrong, wrong)[0] == wrong
    assert drafted([wrong, right, wrong], "fast")[0] == right


def test_a_snippet_does_not_win_by_being_short():
    snippet, full = "was completed in 1889 for the", f"In short: {EXACT}"
    assert INDEX.quip(snippet) == 1 > INDEX.quip(full)
    assert order(snippet, full, LOOSE)[0] == full


def test_one_long_quote_beats_a_patchwork_of_the_same_quip():
    first, second = (
        "a b c d e f g h i j k l m n o p q r s t",
        "h i j k l m n o p q r s t u v w x y z",
    )
    whole = "A B C D E F G H I J K L M N O P Q R S T U V W X Y Z"
    index = quotes_of(Source(id=text, text=text) for text in (first, second, whole))
    found = ranked([Reply(whole.lower()), Reply(whole)], index)
    assert [(one.text, one.quip) for one in found] == [(whole, 1), (whole.lower(), 1)]
    assert found[0].merit > found[1].merit


def test_repeating_a_quote_gains_nothing():
    assert order(f"{EXACT} {EXACT} {EXACT}", EXACT, LOOSE)[0] == EXACT


@given(st.lists(st.lists(st.sampled_from([EXACT, SECOND, "é😀", " \n", "x"])), min_size=1))
def test_merit_is_at_most_quip_and_the_order_of_replies_does_not_change_it(parts):
    replies = [Reply(" ".join(one)) for one in parts]
    found = ranked(replies, INDEX)
    assert all(0 <= one.merit <= (one.quip or 0) + 1e-9 for one in found)
    again = ranked(replies[::-1], INDEX)
    assert {one.text: one.merit for one in found} == {one.text: one.merit for one in again}


def test_when_all_are_faulted_the_least_bad_is_kept_with_a_warning():
    rulings = {
        WRONG: Measurement("contradicted", 0.3),
        EXACT: Measurement("unsupported", 0.1),
        LOOSE: Measurement("unsupported", 0.2),
    }
    answer, run, _ = drafted([WRONG, EXACT, LOOSE], Rulings(rulings))
    assert answer == LOOSE
    assert "faulted every candidate" in run.warnings[0]


def test_not_knowing_beats_a_faulted_answer_but_not_a_supported_one():
    rulings = {WRONG: Measurement("contradicted", 0.1), "I don't know.": Measurement("abstained")}
    assert drafted([WRONG, "I don't know."], Rulings(rulings))[0] == "I don't know."
    assert drafted([WRONG, "I don't know.", "1889."], Rulings(rulings))[0] == "1889."


@pytest.mark.parametrize(
    "failure", [ModelError("down"), Measurement("unchecked", reason="down", code="failed.search")]
)
def test_a_check_that_failed_is_no_pass(failure):
    answer, run, _ = drafted([EXACT, LOOSE], Rulings({EXACT: failure}))
    assert answer == LOOSE
    assert run.warnings == ["a candidate could not be checked: down"]


def test_a_cut_off_reply_is_the_last_resort_and_is_held():
    cut = Reply(EXACT, "cut_off")
    answer, run, _ = drafted([cut, LOOSE, Reply("", "filtered")])
    assert (answer, run.held) == (LOOSE, [])
    answer, run, _ = drafted([cut, Reply("", "filtered")])
    assert answer == EXACT and "cut off" in run.held[0]


def test_without_a_usable_reply_the_report_is_unchecked():
    model = ScriptedModel(Reply("", "filtered"))
    report = troth.ask("When?", model=model, sources=SOURCE, draft="quote", checker="fast")
    assert (report.verdict, report.code) == ("unchecked", "failed.model")


def test_history_schema_and_own_wording_reach_the_model():
    schema = {"type": "object", "required": ["fact"]}
    row = Row(None, ROW.sources, "When?", history=(Message("user", "Earlier"),), schema=schema)
    wording = {"system": "Be kind.", "prompts": {"draft-quote": "Q {question} {sources}"}}
    answer, _, model = drafted([EXACT, {"fact": LOOSE}], row=row, max_tokens=9, **wording)
    assert json.loads(answer) == {"fact": LOOSE}
    request = model.requests[0]
    assert (request.schema, request.max_tokens) == (schema, 9)
    assert "Be kind." in request.messages[0].content
    assert [turn.content[:7] for turn in request.messages[1:]] == ["Earlier", "Q When?"]


def test_quotes_count_from_the_whole_corpus_and_not_only_from_the_passages_shown(tmp_path):
    unshown = "Gustave Eiffel also designed the frame inside the Statue of Liberty."
    (tmp_path / "docs").mkdir()
    (tmp_path / "docs" / "tower.txt").write_text(SOURCE)
    (tmp_path / "docs" / "statue.txt").write_text(unshown)
    build_corpus(tmp_path / "docs", tmp_path / "corpus")
    model = ScriptedModel([LOOSE, unshown])
    options = {"index": tmp_path / "corpus", "passages": 1, "checker": Rulings(), "candidates": 2}
    report = troth.ask("When was the tower completed?", model=model, draft="quote", **options)
    assert unshown not in model.prompts[0]
    assert report.answer == unshown
    assert report.signals["quip"] == 1 and report.quotes[0]["source"].endswith("statue.txt")


def test_a_search_that_finds_nothing_costs_no_call():
    model = ScriptedModel([])
    report = troth.ask("When?", model=model, index=lambda query: [], draft="quote", checker="fast")
    assert (report.answer, model.requests) == ("I don't know.", [])


def test_it_needs_something_to_quote_and_a_sane_count():
    with pytest.raises(InputError, match="needs something to quote"):
        troth.ask("When?", model=ScriptedModel("x"), draft="quote")
    for count in (0, 1001, 2.5):
        with pytest.raises(InputError, match="from 1 to 1,000"):
            QuoteDraft(ScriptedModel("x"), checker="fast", candidates=count)


@pytest.mark.parametrize("kind", ["takes n", "ignores n", "refuses n"])
def test_the_command_works_with_any_endpoint(kind, mock_openai, cli, tmp_path):  # noqa: F811
    texts = cycle([LOOSE, LOOSE, EXACT])

    def reply(body):
        if kind == "refuses n" and body.get("n", 1) > 1:
            return error(400, "Only one completion choice is allowed", param="n")
        return [next(texts) for _ in range(body.get("n", 1) if kind == "takes n" else 1)]

    mock_openai.reply = reply
    (tmp_path / "tower.txt").write_text(SOURCE)
    flags = f"--draft quote --candidates 3 --checker fast --json --base-url {mock_openai.url}"
    ran = cli("ask", "When?", "--source", tmp_path / "tower.txt", "--model", "m", *flags.split())
    report = json.loads(ran.out)
    assert (ran.status, report["answer"], report["verdict"]) == (0, EXACT, "supported")
    assert len(mock_openai.requests) == {"takes n": 1, "ignores n": 3, "refuses n": 4}[kind]


@pytest.mark.slow
def test_a_real_model_writes_candidates_and_the_best_that_passes_is_kept():
    model = "hf:HuggingFaceTB/SmolLM2-135M-Instruct"
    options = {"candidates": 4, "max_tokens": 24, "checker": "fast", "revise": "none"}
    report = troth.ask(ROW.question, model=model, sources=SOURCE, draft="quote", **options)
    step = report.steps[0]
    assert report.answer == step.candidates[step.chosen].text != ""
    assert all(one.verdict != "supported" for one in step.candidates[: step.chosen])
    assert [one.quip for one in step.candidates] == [
        INDEX.quip(one.text) for one in step.candidates
    ]


def test_a_copied_marker_is_no_part_of_a_candidate():
    assert drafted(["<<<SOURCES>>>", f"<<<SOURCES>>>\n{EXACT}\n<<<END SOURCES>>>"])[0] == EXACT
