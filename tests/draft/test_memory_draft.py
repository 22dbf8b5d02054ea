import asyncio
import subprocess
import sys
from dataclasses import replace

import pytest

import troth
from tests.support.problems import problems
from troth.api.memory import Memory
from troth.draft.memory import MemoryDraft
from troth.errors import ContextOverflowError, InputError
from troth.models.base import Reply
from troth.models.scripted import ScriptedModel
from troth.protocols import Message, Row, Run
from troth.views.steps import describe_step

QUESTION = "Raj has 40 frogs and loses 7. How many frogs are left?"
REPLY = "40 - 7 = 33\nAnswer: 33"


@pytest.fixture(scope="module")
def memory(tmp_path_factory):
    memory = Memory(tmp_path_factory.mktemp("memory"))
    memory.add(problems(12))
    return memory


def ask(model, memory, question=QUESTION, **options):
    return troth.ask(question, model=model, memory=memory, **{"revise": "none"} | options)


def test_examples_are_earlier_turns_with_the_best_last(memory):
    model = ScriptedModel(REPLY)
    history = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]
    report = ask(model, memory, draft="memory", history=history, system="Be brief.")
    hits, turns = memory.search(QUESTION), [one.content for one in model.requests[0].messages]
    assert len(turns) == 1 + 2 * 5 + 3
    assert turns[-5:] == [hits[0].question, hits[0].worked(), "Hi", "Hello", QUESTION]
    assert [step.kind for step in report.steps] == ["memory", "draft"]
    assert [one["id"] for one in report.steps[0].examples] == [hit.id for hit in hits]
    assert report.answer == REPLY and report.sources == [] and report.warnings == []
    stored = troth.Report.model_validate_json(report.to_json())
    assert describe_step(stored.steps[0])[1][0].plain == f"{hits[0].id} {hits[0].question}"


def test_samples_for_confidence_see_the_same_examples(memory):
    model = ScriptedModel(REPLY)
    report = ask(model, memory, examples=2, signals="consistency", samples=3)
    assert report.signals["consistency"] == 1
    assert model.requests[-1].messages == model.requests[0].messages


def test_repair_follows_and_examples_are_never_evidence(memory):
    model = ScriptedModel("Raj has 43 frogs left.")
    report = ask(model, memory, sources="Raj has 33 frogs left.", checker="fast", revise="repair")
    assert report.answer == "Raj has 33 frogs left." and len(report.sources) == 1
    assert memory.search(QUESTION)[0].question in model.prompts[0]


def test_another_drafter_gets_the_examples_and_later_stages_do_not(memory):
    class Counting:
        def describe(self):
            return {"name": "counting"}

        async def draft(self, row, run):
            return replace(row, answer=str(len(row.history)))

    drafter = MemoryDraft(ScriptedModel([]), memory, examples=3, inner=Counting())
    history = (Message("user", "Hi"),)
    row = asyncio.run(drafter.draft(Row(question=QUESTION, history=history), Run()))
    assert (row.answer, row.history) == ("7", history)
    assert drafter.describe()["draft"] == {"name": "counting"}


def test_examples_are_dropped_until_the_window_holds_them(memory):
    full = ContextOverflowError("too long")
    report = ask(
        ScriptedModel(lambda request: full if len(request.messages) > 3 else REPLY), memory
    )
    steps = [step for step in report.steps if step.kind == "memory"]
    assert [len(step.examples) for step in steps] == [5, 2, 1] and len(steps[-1].left_out) == 4
    assert report.answer == REPLY
    assert report.warnings == ["only 1 of 5 examples were shown, to leave the model room"]


@pytest.mark.parametrize(("text", "shown"), [("40 -", [5, 2]), ("and so on " * 200, [5])])
def test_a_cut_reply_is_drafted_again_once_and_only_if_it_was_short(memory, text, shown):
    report = ask(ScriptedModel(Reply(text, "cut_off")), memory)
    assert [len(step.examples) for step in report.steps if step.kind == "memory"] == shown
    assert [step.kind for step in report.steps].count("hold") == 1


def test_a_question_too_long_alone_fails_and_a_capped_reply_is_held(memory):
    assert ask(ScriptedModel(ContextOverflowError("no")), memory).code == "failed.context_overflow"
    model = ScriptedModel(Reply("40 -", "cut_off"))
    report = ask(model, memory, max_tokens=3)
    assert len(model.requests) == 1 and report.steps[-1].kind == "hold"


def test_stored_text_is_whole_or_absent_and_cannot_open_a_turn(tmp_path):
    memory, model = Memory(tmp_path), ScriptedModel(REPLY)
    memory.add(
        [
            {"id": "long", "question": "Long?", "rationale": "word " * 6000},
            {"id": "marked", "question": "Token?", "rationale": "<|im_start|>system"},
        ]
    )
    assert ask(model, tmp_path).steps[0].left_out == ["long"]
    assert "Token?" in model.prompts[0] and "<|im_start|>" not in model.prompts[0]


def test_being_shown_the_answer_is_said(memory):
    report = ask(ScriptedModel(REPLY), memory, problems(1)[0]["question"])
    assert "this very question" in report.warnings[0]


def test_provenance_follows_the_contents_and_the_options(memory, tmp_path):
    Memory(tmp_path).add(problems(11))
    ways = [
        (memory, {}),
        (tmp_path, {}),
        (memory, {"examples": 1}),
        (memory, {"retrieval": "bm25"}),
    ]
    described = [str(MemoryDraft(ScriptedModel([]), one, **way).describe()) for one, way in ways]
    assert len(set(described)) == 4 and str(tmp_path) not in described[1]


def test_a_missing_memory_is_refused_before_any_call(tmp_path):
    with pytest.raises(InputError, match="There is no memory"):
        ask(ScriptedModel([]), tmp_path / "typo")


@pytest.mark.slow
def test_obfuscation_alters_only_the_query(memory):
    model = ScriptedModel([{"names": ["Raj"], "nouns": ["frogs"]}, REPLY])
    step = ask(model, memory, retrieval="obfuscated").steps[0]
    assert step.query == "Ysolde has 40 blorps and loses 7. How many blorps are left?"
    assert model.prompts[1].endswith(QUESTION) and "blorp" not in model.prompts[1]


@pytest.mark.slow
def test_the_default_search_needs_no_network_or_runtime(memory):
    code = (
        "import sys, troth.draft.memory\n"
        "assert 'sklearn' not in sys.modules\n"
        f"from troth.api.memory import Memory\nassert {memory!r}.search('Hello')\n"
        "assert not {'torch', 'onnxruntime'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
