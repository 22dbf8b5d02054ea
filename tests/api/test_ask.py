import asyncio
from dataclasses import replace

import pytest

import troth
from tests.revise.support import DRAFT, FIXED, QUESTION, WHEN, Literal, cast, steps, verifier
from tests.support.llama import llama_server  # noqa: F401
from troth.api.ask import PROMPTS
from troth.decide.policy import Policy
from troth.draft import memory, quote
from troth.errors import InputError
from troth.models.scripted import ScriptedModel
from troth.revise.cove import CoveOptions


def ask(question=QUESTION, **options):
    return troth.ask(question, **({"checker": Literal()} | options))


def methods(report):
    return [step.method for step in steps(report, "revision")]


def test_by_default_it_repairs_with_evidence_and_verifies_without():
    assert methods(ask(model=verifier(), sources=FIXED)) == ["repair"]
    assert methods(ask(model=verifier())) == ["cove"]
    assert ask(model=verifier(), revise="none").answer == DRAFT


@pytest.mark.parametrize(
    "how", [{"revise": ["cove", "repair"]}, {"revise": "CoVe, repair"}, {"cove": "factored"}]
)
def test_revisers_run_in_a_chain(how):
    model = verifier(rewrite=f"{FIXED} Owls nest there.", repair="I don't know.")
    report = ask(model=model, sources=FIXED, **how)
    assert (report.answer, methods(report)) == (FIXED, ["cove", "repair"])


def test_steps_are_announced_in_order_and_survive_storage():
    seen = []
    report = ask(model=verifier(), sources=FIXED, revise="cove", on_step=seen.append)
    assert seen == report.steps
    kinds = ["draft", "plan", *["verification"] * 2, *["cross_check"] * 2, "revision"]
    assert [step.kind for step in seen] == kinds
    stored = troth.Report.model_validate_json(report.to_json())
    assert (stored.steps[2].question, stored.steps[-1].before) == (WHEN, DRAFT)
    assert "Vell" not in report.without_text().to_json()


def test_many_async_calls_share_one_model():
    async def both():
        options = {"model": verifier(), "checker": Literal(), "revise": "cove"}
        return await asyncio.gather(*(troth.aask(QUESTION, **options) for _ in range(3)))

    assert [(one.answer, one.usage.calls) for one in asyncio.run(both())] == [(FIXED, 7)] * 3


def test_the_full_checker_is_loaded_only_when_there_is_something_to_check(monkeypatch):
    loaded = []
    monkeypatch.setattr(
        "troth.api.asking.load_checker", lambda spec, _: loaded.append(spec) or Literal()
    )
    troth.ask(QUESTION, model=verifier())
    troth.ask(QUESTION, model=verifier(), sources=FIXED)
    assert loaded == ["fast", "full"]


def test_a_plain_function_is_a_model():
    assert ask(model=lambda prompt: DRAFT, sources=FIXED).answer == FIXED


def test_a_users_drafter_and_decider_fit_their_slots():
    class Canned:
        def describe(self):
            return {"name": "canned"}

        async def draft(self, row, run):
            return replace(row, answer=DRAFT)

    report = ask(draft=Canned(), sources=FIXED, profile=Policy(accept=0.95))
    assert (report.answer, report.route) == (FIXED, "review")
    assert report.provenance["draft"] == {"name": "canned"}


def test_signals_score_an_answer_that_has_no_evidence():
    model = ScriptedModel(["1889", "1889", "1889", "1889", "1920"])
    report = ask(WHEN, model=model, revise="none", signals="consistency", samples=4)
    assert (report.verdict, report.signals["consistency"]) == ("scored", 0.75)


def test_every_prompt_can_be_replaced():
    def marked(name):
        return replace(PROMPTS[name], template=f"[{name}] {PROMPTS[name].template}")

    prompts, used = {name: marked(name) for name in PROMPTS}, set()
    extra = {
        "template": {"template": "Who is [ITEM]?"},
        "entities": {"items": ["Quill"]},
        "reformulate": {"query": "Vell"},
        "answer_sources": "I don't know.",
        "repair": "I don't know.",
    }
    for cove in (
        "joint",
        "two-step",
        CoveOptions(plan="template"),
        CoveOptions(verify_with="agent"),
    ):
        for sources in (None, "The roof is red."):
            model = verifier(**extra)
            ask(model=model, sources=sources, cove=cove, prompts=prompts)
            used |= {request.messages[-1].content.split()[0] for request in model.requests}
    others = {*memory.PROMPTS, *quote.PROMPTS}  # the tests of those drafts replace theirs
    assert used == {f"[{name}]" for name in PROMPTS if name not in others}


def test_a_string_replaces_the_whole_prompt_and_the_fingerprint():
    model = cast(draft=FIXED)
    report = ask(model=model, revise="none", prompts={"draft": "In {{short}}: {question}"})
    assert model.prompts == [f"In {{short}}: {QUESTION}"]
    assert report.provenance != ask(model=model, revise="none").provenance


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"answer": DRAFT, "draft": "plain"}, "revised and not drafted"),
        ({"question": " "}, "Give a question"),
        ({"model": None}, "Drafting an answer needs a model"),
        ({"model": None, "answer": DRAFT, "revise": "cove"}, "Verification needs a model"),
        ({"draft": "fancy"}, "no way to draft"),
        ({"revise": "polish"}, "no way to revise"),
        ({"revise": 3}, "no way to revise"),
        ({"revise": "repair", "cove": "joint"}, "add --revise cove"),
        ({"cove": "both"}, "joint, two-step, factored, factor-revise"),
        ({"prompts": {"paln": "x"}}, "no prompt 'paln'"),
        ({"prompts": {"plan": "{question}"}}, "'plan'.*{draft}"),
        ({"passages": 0}, "passages must be"),
        ({"max_tokens": 0}, "max_tokens must be"),
    ],
)
def test_mistakes_are_refused_before_any_call(options, message):
    model = verifier()
    with pytest.raises(InputError, match=message):
        ask(**({"model": model} | options))
    assert not model.requests


@pytest.mark.slow
@pytest.mark.parametrize(
    "options",
    [
        {"variant": "joint"},
        {"variant": "two-step"},
        {"variant": "factored", "verify_with": "agent", "max_searches": 2, "search_seconds": 600},
        {"variant": "factor-revise", "plan": "template", "verify_with": "model"},
    ],
)
def test_each_variant_runs_on_a_real_model(llama_server, options):  # noqa: F811
    report = ask(
        "When did Vell open?",
        answer="Vell opened in 1898.",
        index=lambda query: ["Vell opened in 1889."],
        model=llama_server.model(),
        cove=CoveOptions(max_questions=1, **options),
        max_tokens=80,
    )
    assert steps(report, "verification") and report.usage.completion_tokens
    assert "1898" not in report.answer


@pytest.mark.slow
def test_a_real_model_drafts_and_repairs_from_evidence(llama_server):  # noqa: F811
    options = {"sources": "The roof is red.", "model": llama_server.model(), "max_tokens": 30}
    assert "red" in ask("What colour is the roof?", revise="none", **options).answer
    report = ask("What colour is the roof?", answer="The roof is blue.", **options)
    assert report.usage.calls == 1 and "blue" not in report.answer


def test_a_draft_loses_the_fence_markers_that_the_model_copied():
    model = ScriptedModel("It opened in 1889.\n<<<END SOURCES>>>")
    report = ask(WHEN, model=model, sources="It opened in 1889.", checker="fast")
    assert report.answer == "It opened in 1889."
