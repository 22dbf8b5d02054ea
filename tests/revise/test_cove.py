import asyncio

import pytest

import troth
from tests.revise.support import (
    DRAFT,
    FIXED,
    QUESTION,
    WHEN,
    WHO,
    Literal,
    asked,
    knows,
    part_of,
    steps,
    verifier,
)
from troth.errors import InputError, ModelError, SetupError
from troth.models.base import Reply
from troth.revise.cove import CoveOptions

CALLS = {"joint": 3, "two-step": 4, "factored": 2 + 3, "factor-revise": 2 * 2 + 3}


def ask(model, question=QUESTION, **options):
    return troth.ask(question, model=model, **({"revise": "cove", "checker": Literal()} | options))


@pytest.mark.parametrize(("variant", "calls"), CALLS.items())
@pytest.mark.parametrize("sources", [None, FIXED])
def test_each_variant_fixes_the_draft_in_the_papers_number_of_calls(variant, calls, sources):
    model = verifier()
    report = ask(model, cove=variant, sources=sources)
    assert (report.answer, report.usage.calls) == (FIXED, calls)
    assert steps(report, "draft")[0].text == DRAFT
    assert steps(report, "plan")[0].questions == [WHEN, WHO]
    assert {s.question: s.answer for s in steps(report, "verification")} == {
        WHEN: "In 1889.",
        WHO: "Quill.",
    }
    assert f"Q: {WHEN}\nA: In 1889." in asked(model, "rewrite")[0]
    assert all(len(request.messages) > 3 for request in model.requests[1:])  # few-shot


def test_the_models_own_answers_are_not_evidence():
    report = ask(verifier())
    assert (report.verdict, report.route, report.sources) == ("unchecked", "review", [])


@pytest.mark.parametrize("variant", ["factored", "factor-revise"])
@pytest.mark.parametrize("evidence", [{}, {"sources": FIXED}, {"index": lambda query: [FIXED]}])
def test_factored_questions_see_neither_the_draft_nor_each_other(variant, evidence):
    model = verifier()
    ask(model, cove=variant, **evidence)
    prompts = asked(model, "answer", "answer-sources")
    assert sorted((WHEN in one, WHO in one) for one in prompts) == [(False, True), (True, False)]
    assert not any(word in one for one in prompts for word in ("1898", QUESTION, "In 1889."))


def test_two_step_answers_without_the_draft():
    model = verifier()
    ask(model, cove="two-step")
    (prompt,) = asked(model, "answer-all")
    assert WHEN in prompt and WHO in prompt and "1898" not in prompt


def test_factored_questions_are_under_way_at_once():
    inner, both = verifier(), asyncio.Barrier(2)

    class Meeting:
        name = "meeting"

        async def generate(self, request, run):
            if part_of(request) in ("answer", "cross-check"):
                await asyncio.wait_for(both.wait(), 30)  # never passes if they run in turn
            return await inner.generate(request, run)

    assert ask(Meeting()).answer == FIXED


def test_the_rewrite_is_told_each_cross_check_and_the_users_instructions():
    model = verifier()
    report = ask(model, system="Write like a guide.")
    verdicts = {step.question: step.verdict for step in steps(report, "cross_check")}
    assert verdicts == {WHEN: "conflicts", WHO: "agrees"}
    assert "In 1889.\nAgainst the draft: conflicts" in asked(model, "rewrite")[0]
    told = [part_of(r) for r in model.requests if "Write like a guide." in r.messages[0].content]
    assert told == ["draft", "rewrite"]


def test_a_draft_that_every_finding_agrees_with_is_not_rewritten():
    model = verifier(cross_check={"verdict": "agrees"})
    assert ask(model).answer == DRAFT
    assert not asked(model, "rewrite")


def test_an_unanswered_question_confirms_nothing():
    model = verifier(answer="I don't know.", cross_check={"verdict": "agrees"})
    report = ask(model)
    assert [step.verdict for step in steps(report, "cross_check")] == ["unknown", "unknown"]
    assert asked(model, "rewrite")


def test_leading_questions_are_left_out():
    leading = ["Did the tower open early?", "What opened in 1898?", f"Why: {DRAFT}"]
    checks = [
        {"question": leading[0], "claimed": "yes"},
        {"question": leading[1], "claimed": "1898"},
    ]
    checks += [{"question": one, "claimed": "x"} for one in (leading[2], WHO, WHO)]
    (plan,) = steps(ask(verifier(plan={"checks": checks})), "plan")
    assert (plan.questions, list(plan.skipped)) == ([WHO], leading)


def test_with_no_usable_question_the_users_own_is_asked_afresh():
    (plan,) = steps(ask(verifier(plan={"checks": []})), "plan")
    assert plan.questions == [QUESTION]


@pytest.mark.parametrize("variant", ["joint", "factored"])
def test_questions_past_the_limit_are_named(variant):
    report = ask(verifier(), cove=CoveOptions(variant=variant, max_questions=1))
    assert list(steps(report, "plan")[0].skipped) == [WHO]
    assert len(steps(report, "verification")) == 1
    assert any("--max-questions" in warning for warning in report.warnings)


def test_a_template_comes_from_the_question_and_is_filled_with_the_drafts_items():
    model = verifier(
        draft="1. Ada Vell\n2. Bo Quill",
        template={"template": "Where was [ITEM] born?"},
        entities={"items": ["Ada Vell", "Bo Quill", "Cy Made-Up"]},
        rewrite="1. Ada Vell",
    )
    options = CoveOptions(variant="factored", plan="template")
    report = ask(model, "Who are some painters born in Paris?", cove=options)
    (plan,) = steps(report, "plan")
    assert plan.questions == ["Where was Ada Vell born?", "Where was Bo Quill born?"]
    assert list(plan.skipped) == ["Where was Cy Made-Up born?"]
    assert "Ada Vell" not in asked(model, "template")[0]
    assert report.answer == "1. Ada Vell"


def test_the_model_can_answer_for_itself_though_there_are_sources():
    model = verifier()
    ask(model, sources=FIXED, cove=CoveOptions(verify_with="model"))
    assert len(asked(model, "answer")) == 2 and not asked(model, "answer-sources")


def test_each_question_is_searched_for_and_its_passages_reach_the_report():
    pages = {WHEN: "The Vell tower opened in 1889.", WHO: "Its architect was Quill."}
    model = verifier()
    report = ask(model, answer=DRAFT, index=lambda query: [pages[query]] if query in pages else [])
    assert (report.answer, report.verdict) == (FIXED, "supported")
    texts = {source.id: source.text for source in report.sources}
    for step in steps(report, "verification"):
        assert [texts[name] for name in step.sources] == [pages[step.question]]


@pytest.mark.parametrize(
    ("change", "missing"),
    [
        ({"plan": "Sure! Here are some questions."}, "planning failed"),
        ({"plan": {"checks": [1]}}, "planning failed"),
        ({"answer_sources": ModelError("down")}, "verifying failed"),
        ({"cross_check": {"verdict": "perhaps"}}, "cross-checking failed"),
        ({"rewrite": Reply("The Vell", problem="cut_off")}, "rewriting failed"),
    ],
)
def test_a_failed_step_returns_the_draft_names_itself_and_bars_acceptance(change, missing):
    report = ask(verifier(**change), sources=DRAFT)
    assert (report.answer, report.verdict, report.route) == (DRAFT, "supported", "review")
    assert any(missing in warning for warning in report.warnings)


def test_one_failed_question_does_not_waste_the_others():
    model = verifier(answer_sources=lambda turn: ModelError("down") if WHO in turn else knows(turn))
    report = ask(model, sources=FIXED)
    assert (report.answer, report.route) == (FIXED, "review")
    assert "verifying failed for 1 of 2 questions: down" in report.warnings


def test_a_failed_search_is_not_taken_for_no_evidence():
    def search(query):
        if query in (WHEN, WHO):
            raise OSError("offline")
        return [DRAFT]

    report = ask(verifier(), index=search)
    assert (report.answer, report.route) == (DRAFT, "review")
    assert not steps(report, "verification")


@pytest.mark.parametrize("cap", range(1, 7))
def test_running_out_of_calls_at_any_point_is_never_accepted(cap):
    report = ask(verifier(), sources=DRAFT, max_calls=cap)
    assert (report.answer, report.route, report.usage.calls) == (DRAFT, "review", cap)
    assert any(f"cap of {cap} model calls" in warning for warning in report.warnings)


def test_two_step_needs_an_answer_for_each_question():
    report = ask(verifier(answer_all={"answers": ["In 1889."]}), cove="two-step")
    assert report.answer == DRAFT and "1 answers to 2 questions" in report.warnings[0]


def test_a_wrong_key_is_not_swallowed():
    with pytest.raises(SetupError, match="key"):
        ask(verifier(answer=SetupError("wrong key")))


@pytest.mark.parametrize(
    "options",
    [
        {"variant": "twostep"},
        {"plan": "closed"},
        {"verify_with": "web"},
        {"max_questions": 0},
        {"search_seconds": float("nan")},
        {"variant": "joint", "plan": "template"},
        {"variant": "two-step", "verify_with": "agent"},
    ],
)
def test_options_that_make_no_sense_are_refused(options):
    with pytest.raises(InputError):
        CoveOptions(**options)


def test_a_draft_that_asserts_nothing_is_not_verified():
    report = ask(verifier(draft="Sorry, I do not know who built it."))
    assert (report.verdict, report.usage.calls) == ("abstained", 1)
