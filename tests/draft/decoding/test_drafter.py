import asyncio
import json
import threading
from pathlib import Path

import pytest
import torch

import troth
from tests.support.miniature import VOCABULARY, miniature, saved
from troth.draft.decoding import DecodingOptions, GuidedDraft, GuideProcessor
from troth.errors import DeadlineError, InputError, StepError
from troth.models.base import Reply
from troth.models.hf import HFModel
from troth.models.load import load_model
from troth.protocols import Message, Row, Run
from troth.report import Source

SOURCE = "the tower opened in 1889 . it is 300 metres high ."
QUESTION = "when opened the tower"
ROW = Row(question=QUESTION, sources=(Source(id="a", text=SOURCE),))
QUICK = {"checker": "fast", "revise": "none", "max_tokens": 6}


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    return {kind: saved(kind, tmp_path_factory.mktemp(kind)) for kind in ("llama", "t5", "bloom")}


def drafted(model, method="kwd", row=ROW, **options):
    run = Run()
    return asyncio.run(GuidedDraft(model, method, max_tokens=6, **options).draft(row, run)), run


def only_rome(sources, reply):
    return float(set(reply.split()) == {"Rome"})


@pytest.mark.parametrize("kind", ["llama", "t5"])
@pytest.mark.parametrize("method", ["kcts", "kwd", "cad"])
def test_ask_reports_each_tokens_groundedness(models, kind, method):
    report = troth.ask(QUESTION, model=models[kind], sources=SOURCE, draft=method, **QUICK)
    step = next(step for step in report.steps if step.kind == "tokens")
    assert "".join(step.text[one.start : one.end] for one in step.tokens) == report.answer
    assert all(0 <= one.groundedness <= 1 for one in step.tokens)
    assert (report.usage.calls, report.usage.completion_tokens) == (1, len(step.tokens))
    assert report.provenance["draft"]["guide"] == {"name": "words"}


@pytest.mark.parametrize("kind", ["llama", "t5", "bloom"])
def test_a_function_can_be_the_guide(models, kind):
    row, run = drafted(models[kind], guide=only_rome)
    assert set(row.answer.split()) == {"Rome"}
    assert any("slow" in warning for warning in run.warnings) == (kind == "bloom")


def test_the_turn_is_where_the_score_falls_for_good(models):
    scores = [0.9, 0.2, 0.8, 0.3, 0.1, 0.1]
    row, run = drafted(models["llama"], guide=lambda _, text: scores[len(text.split()) - 1])
    assert [one.groundedness for one in run.steps[-1].tokens] == scores
    assert row.answer[: run.steps[-1].turn].split() == row.answer.split()[:3]
    assert run.held == ["drafting did not finish: the model's reply was cut off"]


def test_a_guide_that_gives_no_probability_fails_the_row(models):
    with pytest.raises(StepError, match="not from 0 to 1"):
        drafted(models["llama"], guide=lambda sources, text: 7)


def test_a_long_source_is_narrowed_and_the_report_says_so(models):
    long = "the river is long . " * 200 + "the museum closed in 1925 . " + "it is old . " * 200
    row = Row(question="museum closed when", sources=(Source(id="a", text=long),))
    row, run = drafted(models["llama"], row=row)
    assert "museum closed in 1925" in row.messages[-1].content
    assert len(miniature("llama").encode(row.messages)) <= 250 and row.sources[0].text == long
    assert any("longer than the model's window" in warning for warning in run.warnings)


@pytest.mark.parametrize(
    ("row", "said"),
    [
        (Row(question="when"), "--source"),
        (Row(sources=ROW.sources), "no question"),
        (Row(question="when", sources=ROW.sources, schema={"type": "object"}), "schema"),
        (Row(question="when " * 300, sources=ROW.sources), "no room for the sources"),
    ],
)
def test_rows_that_cannot_be_guided_say_why(models, row, said):
    with pytest.raises((StepError, InputError), match=said):
        drafted(models["llama"], row=row)


def test_earlier_turns_are_in_the_prompt(models):
    history = (Message("user", "where"), Message("assistant", "Oslo"))
    row, _ = drafted(models["llama"], row=Row(None, ROW.sources, "when", history=history))
    assert row.messages[1:3] == history


def test_a_model_that_would_abstain_is_left_to(models, monkeypatch):
    said = [VOCABULARY.index(word) for word in ("I", "don't", "know")]
    target = "troth.draft.decoding.proposing.Proposer.likeliest"
    monkeypatch.setattr(target, lambda self, prefix: said[len(prefix)])
    assert drafted(models["llama"])[0].answer == "I don't know."
    unoffered = {"draft-sources": "{sources} {question}"}
    assert drafted(models["llama"], prompts=unoffered)[0].answer != "I don't know."


def test_a_copied_marker_is_no_part_of_the_answer(models, monkeypatch):
    reply = Reply("It opened in 1889.\n<<<END SOURCES>>>")
    monkeypatch.setattr("troth.draft.decoding.writing.Writer.write", lambda *given: reply)
    assert drafted(models["llama"])[0].answer == "It opened in 1889."


def test_the_reply_cache_keeps_a_guided_reply_for_the_same_options(models, tmp_path):
    model = load_model(models["llama"], cache=tmp_path)
    (first, paid), (again, free) = drafted(model), drafted(model)
    assert (again, free.steps) == (first, paid.steps)
    assert (free.usage.calls, free.usage.cached_calls) == (0, 1)
    assert drafted(model, options=DecodingOptions(strength=2))[1].usage.calls == 1


def test_a_search_that_timed_out_stops_and_frees_the_model(models):
    model, go_on, asked = HFModel(models["llama"], timeout=0.05), threading.Event(), []

    def stuck(sources, text):
        asked.append(text)
        return go_on.wait(60)

    with pytest.raises(DeadlineError):
        drafted(model, guide=stuck)
    go_on.set()
    model.timeout = 60
    assert drafted(model)[0].answer
    assert all(len(text.split()) <= 1 for text in asked)


@pytest.mark.parametrize("model", ["gpt-4o-mini", lambda prompt: "no"])
def test_a_remote_model_is_an_error_that_names_what_works(model):
    with pytest.raises(InputError, match=r"hf:ORG/NAME.*--draft quote.*--revise repair"):
        GuidedDraft(model, "kcts")


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (["--draft", "fudge"], "--labels fudge"),
        (["--draft", "kwd", "--simulations", "9"], "goes with --draft kcts"),
        (["--draft", "kcts", "--simulations", "0"], "from 1 to 10,000"),
        (["--draft", "kwd", "--beams", "65"], "from 1 to 64"),
        (["--draft", "kcts", "--beams", "2"], "goes with --draft kwd"),
        (["--draft", "cad", "--strength", "nan"], "0 or more"),
        (["--draft", "kcts", "--guide", "nowhere"], "no guide in nowhere"),
        (["--top-k", "5"], "goes with --draft"),
    ],
)
def test_the_command_refuses_options_that_do_not_fit(cli, models, flags, said):
    asked = ["ask", "when", "--source", "examples/returns.md", "--checker", "fast"]
    ran = cli(*asked, "--model", models["llama"], *flags)
    assert ran.status == 2 and said in ran.err


def test_the_command_shows_the_tokens_and_records_its_options(cli, models):
    asked = ["ask", "when", "--source", "examples/returns.md", "--checker", "fast"]
    asked += ["--model", models["t5"], "--revise", "none", "--max-tokens", 4, "--draft", "kcts"]
    ran = cli(*asked, "--simulations", 5, "--no-early-stop", "--guided-tokens", 2, "--json")
    draft = json.loads(ran.out)["provenance"]["draft"]
    assert (draft["simulations"], draft["early_stop"], draft["guided_tokens"]) == (5, False, 2)
    assert "ends at" in cli(*asked).err


@pytest.mark.parametrize("kind", ["llama", "t5", "bart"])
@pytest.mark.parametrize("how", [{}, {"num_beams": 3}, {"do_sample": True}])
def test_the_logits_processor_steers_generate_again_and_again(kind, how):
    network = miniature(kind)
    processor = GuideProcessor(network.module, network.tokenizer, SOURCE, guide=only_rome)
    for question in ("when opened", "where is the tower"):
        ids = torch.tensor([network.tokenizer(question)["input_ids"]] * 2)
        rows = network.module.generate(ids, max_new_tokens=4, logits_processor=[processor], **how)
        replies = rows[:, ids.shape[1] :] if network.is_causal else rows
        texts = network.tokenizer.batch_decode(replies, skip_special_tokens=True)
        assert [set(text.split()) for text in texts] == [{"Rome"}] * 2


@pytest.mark.slow
@pytest.mark.parametrize(
    "model", ["hf:google/flan-t5-small", "hf:HuggingFaceTB/SmolLM2-135M-Instruct"]
)
def test_real_models_answer_from_the_source(model):
    row = Row(None, (Source(id="a", text="The tower opened in 1889."),), "When did the tower open?")
    options = {"kcts": DecodingOptions(simulations=8), "kwd": None, "cad": None}
    for method in options if "t5" in model else ["kcts"]:
        drafter = GuidedDraft(model, method, options=options[method], max_tokens=12)
        assert "1889" in asyncio.run(drafter.draft(row, Run())).answer


@pytest.mark.slow
@pytest.mark.parametrize("method", ["kwd", "kcts"])
def test_a_real_model_is_not_steered_into_a_run_of_fence_marks(method):
    source = Source(id="returns.md", text=Path("examples/returns.md").read_text())
    drafter = GuidedDraft("hf:HuggingFaceTB/SmolLM2-135M-Instruct", method, max_tokens=6)
    answer = asyncio.run(
        drafter.draft(Row(None, (source,), "Tell me about refunds."), Run())
    ).answer
    assert "<<" not in answer and len(answer.split()) > 1
