import asyncio

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import troth
from tests.support.llama import llama_server  # noqa: F401
from tests.support.problems import problems
from troth.api.memory import Added, Memory
from troth.api.memory_learning import is_right
from troth.errors import InputError, ModelError, SetupError
from troth.models.base import Reply
from troth.models.scripted import ScriptedModel

SIX = {"id": "q", "question": "What is 2 times 3?", "gold": 6}
RIGHT, ALSO, WRONG = (
    "2 * 3 = 6\nAnswer: 6",
    "3 + 3 = 6, so the answer is 6.",
    "2 + 3 = 5\nAnswer: 5",
)


@pytest.fixture
def memory(tmp_path):
    return Memory(tmp_path / "memory")


def test_adding_again_stores_nothing_twice_and_takes_up_changes(memory):
    rows = [*problems(2), {"Question": "No id?", "Solution": ["First.", "Second."]}]
    assert memory.add(rows) == Added(added=3)
    rows[0]["answer"] = 7
    assert memory.add(rows) == Added(replaced=1, unchanged=2)
    assert [(one.answer, one.rationale) for one in memory][1:] == [
        (None, "First.\nSecond."),
        ("7", None),
    ]


def test_an_id_of_another_question_is_not_overwritten_unasked(memory):
    memory.add([{"id": 1, "question": "One?", "answer": 0}])
    other = [{"id": 1.0, "question": "Two?", "answer": "2"}]
    assert "--replace" in memory.add(other).problems[0]
    assert [(one.id, one.question, one.answer) for one in memory] == [("1", "One?", "0")]
    result = memory.add([*other, other[0] | {"answer": "3"}], replace=True)
    assert result.replaced == 1 and "row 2: an earlier row has the id" in result.problems[0]


def test_bad_rows_are_named_and_the_rest_are_kept(memory):
    bad = [{"question": " ", "answer": "1"}, {"question": "Why?"}, 7]
    result = memory.add([*problems(1), *bad, {"question": "Long?", "rationale": "x" * 200_001}])
    assert result.added == 1
    causes = ("no question", "no answer, rationale", "not a dictionary", "past the limit")
    assert [cause in one for cause, one in zip(causes, result.problems, strict=True)] == [True] * 4


@pytest.mark.parametrize(
    ("rows", "columns", "message"),
    [
        ([], None, "has no rows"),
        ([{"question": "Why?"}], None, "No row could be added"),
        ([{"problem": "Why?", "answer": "So"}], None, "no 'question' column"),
        (problems(1), {"rationale": "working"}, "No row has the column 'working'"),
        (problems(1), {"steps": "working"}, "no field 'steps'"),
    ],
)
def test_unusable_input_makes_no_memory(memory, tmp_path, rows, columns, message):
    with pytest.raises(InputError, match=message):
        memory.add(rows, columns=columns)
    assert not (tmp_path / "memory").exists()


texts = st.text("=+-'\",;\n[]aé1 ", min_size=1, max_size=12).map(str.strip).filter(bool)


@settings(max_examples=10)
@pytest.mark.parametrize("suffix", ["jsonl", "csv", "parquet"])
@given(texts, texts, st.lists(texts, max_size=2), st.booleans())
def test_an_export_reads_back_the_same(tmp_path_factory, suffix, text, answer, sums, confirmed):
    folder = tmp_path_factory.mktemp("export")
    one, other = Memory(folder / "one"), Memory(folder / "other")
    row = {"id": "007", "question": text, "answer": answer, "rationale": text, "equations": sums}
    one.add([row | {"confirmed": confirmed}, *problems(1)])
    assert one.export(folder / f"all.{suffix}") == 2
    other.add(folder / f"all.{suffix}")
    assert list(other) == list(one)


def test_forgetting_an_unknown_id_forgets_nothing(memory):
    memory.add(problems(2))
    with pytest.raises(InputError, match="'nope'"):
        memory.forget(["plus-0-0", "nope"])
    assert len(memory) == 2


def test_five_attempts_keep_each_right_rationale_once(memory):
    model = ScriptedModel([RIGHT, WRONG, ALSO, RIGHT, Reply("So far 6", "cut_off")])
    result = memory.learn([SIX], model=model, gold="Gold")
    assert (result.solved, result.kept, result.problems) == (1, 2, [])
    assert [(one.id, one.rationale, one.answer, one.confirmed) for one in memory] == [
        ("q", RIGHT, "6", True),
        ("q#2", ALSO, "6", True),
    ]
    assert (model.requests[0].n, model.requests[0].temperature) == (5, 0.7)
    assert "6" not in model.prompts[0]
    assert len(memory.search("What is 4 times 5?")) == 1


def test_learning_resumes_with_only_what_failed(memory):
    rows = [SIX, {"question": "Hard?", "gold": 1}, {"question": "Down?", "gold": 6}, SIX]
    script = {"times": RIGHT, "Hard": WRONG, "Down": ModelError("the server is down")}
    first = memory.learn(rows, model=ScriptedModel(script), gold="gold")
    assert (first.solved, first.unsolved, first.skipped) == (1, 1, 1)
    assert first.problems == ["row 3: the server is down"]
    model = ScriptedModel(RIGHT)
    second = asyncio.run(memory.alearn(rows, model=model, gold="gold"))
    assert (second.solved, second.skipped, len(model.requests), len(memory)) == (1, 3, 1, 2)
    assert memory.learn(rows, model=model, gold="gold", samples=6).skipped == 1


def test_a_forgotten_entry_stays_forgotten_until_everything_is(memory):
    def learn():
        return memory.learn([SIX], model=ScriptedModel(RIGHT), gold="gold").kept

    assert (learn(), memory.forget("q"), learn()) == (1, 1, 0)
    memory.forget(everything=True)
    assert learn() == 1


def test_the_cap_on_calls_leaves_the_rest_for_later(memory):
    rows = [SIX | {"question": f"Sum {number}?"} for number in range(3)]
    result = memory.learn(rows, model=ScriptedModel(RIGHT), gold="gold", max_calls=1)
    assert (result.solved, len(result.problems)) == (1, 2)
    assert memory.learn(rows, model=ScriptedModel(RIGHT), gold="gold").solved == 2
    assert sorted(one.id for one in memory) == ["q", "q#2", "q#3"]


def test_a_wrong_key_ends_the_run(memory):
    with pytest.raises(SetupError, match="wrong key"):
        memory.learn([SIX], model=ScriptedModel(SetupError("wrong key")), gold="gold")


@pytest.mark.parametrize(
    ("replies", "options", "kept"),
    [
        ([RIGHT, ALSO, WRONG, RIGHT, WRONG], {}, 2),
        ([RIGHT, ALSO, WRONG, "Answer: 9", "Answer: 8"], {}, 0),
        ([RIGHT, ALSO, WRONG, WRONG, "Answer: 8"], {"min_agreement": 0.4}, 0),
        ([RIGHT, RIGHT, *[Reply("6", "cut_off")] * 3], {}, 0),
        (["I don't know."] * 5, {}, 0),
        ([RIGHT] * 5, {"compare": lambda one, other: False}, 0),
    ],
)
def test_without_references_a_clear_majority_is_kept_as_unconfirmed(memory, replies, options, kept):
    assert memory.learn([SIX], model=ScriptedModel(replies), **options).kept == kept
    assert [(one.answer, one.confirmed) for one in memory] == [("6", False)] * kept
    assert memory.forget(unconfirmed=True) == kept


@pytest.mark.parametrize(("agreed", "left"), [(RIGHT, [RIGHT, ALSO]), (WRONG, [ALSO])])
def test_a_reference_confirms_or_removes_what_was_only_agreed(memory, agreed, left):
    memory.learn([SIX], model=ScriptedModel(agreed))
    memory.learn([SIX], model=ScriptedModel(ALSO), gold="gold")
    assert [(one.rationale, one.confirmed) for one in memory] == [(text, True) for text in left]


def test_a_blank_reference_is_a_failed_row_and_not_a_vote(memory):
    rows = [SIX, {"question": "Other?", "gold": ""}]
    result = memory.learn(rows, model=ScriptedModel(RIGHT), gold="gold")
    assert result.problems == ["row 2: its 'gold' is blank"] and len(memory) == 1


def test_a_decimal_comma_is_not_read_as_its_last_digits(memory):
    model = ScriptedModel(WRONG)
    result = memory.learn([SIX | {"gold": "3,5"}], model=model, gold="gold", grade="numeric")
    assert "with a point" in result.problems[0] and not model.requests


def test_a_grader_of_ones_own_gets_the_code_to_the_letter(memory):
    query, seen = "SELECT a ** 2\nFROM `t` WHERE b != 'x. Y'", []
    model = ScriptedModel(f"Filter it.\n**Answer:**\n```sql\n{query}\n```\nDone.")
    memory.learn([SIX], model=model, gold="gold", grade=lambda a, g: seen.append((a, g)) or 1)
    assert seen[0] == (query, 6) and next(iter(memory)).answer == query


@pytest.mark.parametrize(
    ("text", "gold", "right"),
    [
        ("So she has 1,200 pears after 3 days.", "1200", True),
        ("6 + 2 = 8\nAnswer: $8.00", 8, True),
        ("It is not 8.\nAnswer: 9", 8, False),
        ("Answer: 8.1", 8, False),
        ("No number here.", 0, False),
        ("It lies on the Seine.\nAnswer: paris.", ["Lutetia", "Paris"], True),
        ("Paris is too large.\nAnswer: Lyon", "Paris", False),
    ],
)
def test_only_the_final_answer_is_graded(text, gold, right):
    assert is_right(text, gold, "How many pears does she have in 3 days?") is right


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"gold": "reference"}, "no column 'reference'"),
        ({"gold": "gold", "grade": "kind"}, "no grade"),
        ({"grade": "exact"}, "name one with --gold"),
        ({"gold": "gold", "min_agreement": 0.5}, "leave out --gold"),
        ({"samples": 1}, "from 2"),
        ({"temperature": 0}, "must differ"),
        ({"min_agreement": 60}, "at most 1"),
        ({"prompts": {"draft": "{question}"}}, "no prompt 'draft'"),
    ],
)
def test_bad_options_cost_no_call(memory, options, message):
    with pytest.raises(InputError, match=message):
        memory.learn([SIX], model=ScriptedModel([]), **options)


@pytest.mark.slow
def test_a_real_model_learns_and_is_shown_its_own_work(memory, llama_server):  # noqa: F811
    model = llama_server.model()
    sums = [(1, 1), (2, 2), (2, 3), (3, 3), (1, 4), (5, 5)]  # the model fails each now and then
    rows = [{"question": f"What is {a} + {b}?", "gold": a + b} for a, b in sums]
    options = {"samples": 3, "temperature": 0.3, "max_tokens": 40}
    wording = {"memory-learn": "{question} Reply with the sum."}
    assert memory.learn(rows, model=model, gold="gold", prompts=wording, **options).solved
    for way in ("structure", "obfuscated"):
        asking = {"memory": memory, "retrieval": way, "revise": "none", "max_tokens": 40}
        report = troth.ask("What is 2 + 1?", model=model, **asking)
        assert report.steps[0].examples and report.answer
