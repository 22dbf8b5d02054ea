import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from troth import limits
from troth.errors import InputError
from troth.io.rows import BrokenRow, Layout, read_rows
from troth.io.values import parse_cell
from troth.protocols import Message, Sample
from troth.report import Source

TEXTS = ["It's one.", 'Say "two".']
DOCUMENTS = [{"page_content": text, "metadata": {"page": 1}} for text in TEXTS]


@pytest.fixture
def read(tmp_path):
    def rows(*records, **layout):
        path = tmp_path / "rows.jsonl"
        path.write_text("".join(json.dumps(record) + "\n" for record in records))
        return list(read_rows(path, Layout(**layout)))

    return rows


def texts(row):
    return [source.text for source in row.sources]


def turn(role, content):
    return {"role": role, "content": content}


LAYOUTS = {
    "troth": {"question": "q", "answer": "a", "sources": TEXTS},
    "ragas": {"user_input": "q", "response": "a", "retrieved_contexts": TEXTS},
    "older ragas": {"question": "q", "answer": "a", "contexts": TEXTS},
    "deepeval": {"input": "q", "actual_output": "a", "retrieval_context": TEXTS, "context": ["x"]},
    "deepeval's context": {
        "input": "q",
        "actualOutput": "a",
        "retrievalContext": None,
        "context": TEXTS,
    },
    "langchain": {"input": "q", "answer": "a", "context": DOCUMENTS},
    "RetrievalQA": {"query": "q", "result": "a", "source_documents": DOCUMENTS},
    "typed by hand": {"Question ": "q", "ANSWER": "a", "Retrieved Contexts": TEXTS},
}


@pytest.mark.parametrize("name", LAYOUTS)
def test_known_layouts_need_no_flags_as_json_or_as_pandas_csv(read, tmp_path, name):
    pd.DataFrame([LAYOUTS[name]]).to_csv(tmp_path / "rows.csv")
    for [row] in (read(LAYOUTS[name]), read_rows(tmp_path / "rows.csv")):
        assert (row.id, row.question, row.answer, texts(row)) == ("1", "q", "a", TEXTS)


def test_an_empty_retrieval_is_not_replaced_by_deepevals_ideal_context(read):
    [row] = read({"actual_output": "a", "retrieval_context": [], "context": ["ideal"]})
    assert row.sources == ()


@given(st.lists(st.text(min_size=1).filter(lambda text: "\0" not in text), max_size=5))
def test_list_cells_read_back_however_they_were_printed(items):
    for cell in (str(items), json.dumps(items), str(np.array(items, dtype=object))):
        assert parse_cell(cell) == items


def test_printed_langchain_documents_are_read_and_nothing_is_run(tmp_path):
    cell = "[Document(metadata={'source': 'a.pdf'}, page_content='One.')]"
    assert parse_cell(cell) == [{"metadata": {"source": "a.pdf"}, "page_content": "One."}]
    code = f"[open({str(tmp_path / 'made')!r}, 'w')]"
    assert parse_cell(code) == code
    assert not (tmp_path / "made").exists()


@pytest.mark.parametrize("text", ["[1] It opened [2]", "[1889]", "(see above)", "['a', ..., 'b']"])
def test_a_cell_that_only_looks_like_a_list_stays_text(tmp_path, text):
    pd.DataFrame([{"answer": "a", "sources": text}]).to_csv(tmp_path / "rows.csv")
    assert texts(next(read_rows(tmp_path / "rows.csv"))) == [text]


def test_columns_can_be_mapped_and_the_rest_pass_through(read):
    record = {"id": 7.0, "reply": {"text": "a"}, "answer": "gold", "Docs": "s", "ok": True}
    [row] = read(record, columns={"answer": "reply.text", "sources": "docs"})
    assert (row.id, row.answer, texts(row)) == ("7", "a", ["s"])
    assert row.extra == {"reply": {"text": "a"}, "answer": "gold", "ok": True}


@pytest.mark.parametrize(
    ("answer", "text"),
    [
        (0, "0"),
        (None, ""),
        ({"city": "Zürich"}, '{"city": "Zürich"}'),
        ({"choices": [{"message": turn("assistant", "a")}]}, "a"),
    ],
)
def test_answers_that_are_not_strings(read, answer, text):
    assert read({"answer": answer, "sources": "s"})[0].answer == text


def test_a_missing_column_is_named_with_those_found(read):
    with pytest.raises(InputError, match=r"no 'answer' column.*'reply', 'sources'.*answer=NAME"):
        read({"reply": "a", "sources": "s"})
    with pytest.raises(InputError, match="no 'sources' column"):
        read({"answer": "a"})
    with pytest.raises(InputError, match="no column 'asked'"):
        read({"answer": "a", "sources": "s"}, columns={"question": "asked"})
    with pytest.raises(InputError, match="no rows"):
        read()


def test_one_row_without_a_column_does_not_stop_the_file(read):
    broken, bare, _ = read({"id": "x", "tag": 1}, {"answer": "a"}, {"answer": "a", "sources": "s"})
    assert broken == BrokenRow("x", 1, "line 1: it has no 'answer'", {"tag": 1})
    assert bare.sources == ()


def test_a_row_past_a_limit_is_broken_and_not_cut(read):
    [row] = read({"answer": "a" * (limits.ANSWER_CHARS + 1), "sources": "s"})
    assert "past the limit" in row.reason


def test_shared_sources_stand_in_for_the_column(read):
    rows = read(
        {"answer": "a"}, {"answer": "a", "sources": "s"}, sources=(Source(id="0", text="t"),)
    )
    assert [[s.id for s in row.sources] for row in rows] == [["0"], ["0", "0#2"]]


def test_samples_history_and_schema(read):
    samples = ["x", {"text": "y", "confidence": 0.5}]
    record = {"question": "q", "samples": samples, "history": ["hi", "hello"], "schema": '{"a": 1}'}
    [row] = read(record, required=["question"])
    assert row.answer is None
    assert row.samples == (Sample("x"), Sample("y", 0.5))
    assert row.history == (Message("user", "hi"), Message("assistant", "hello"))
    assert row.schema == {"a": 1}


CHAT = [
    turn("system", "Be brief."),
    turn("user", "I bought a tent."),
    turn("assistant", "Which one?"),
    turn("user", [{"type": "text", "text": "90 days?"}, {"type": "image_url", "image_url": "x"}]),
    {"role": "assistant", "content": None, "tool_calls": [{"id": "1"}]},
    turn("tool", '{"days": 30}'),
    turn("assistant", "It is 30 days."),
    turn("user", "Thanks, 30 days."),
]


def test_a_chat_log(read):
    [row] = read({"messages": CHAT})
    assert (row.question, row.answer) == ("90 days?", "It is 30 days.")
    assert [(source.id, source.role) for source in row.sources] == [
        ("message-0", "system"),
        ("message-1", "user"),
        ("message-3", "user"),
        ("message-5", "tool"),
    ]
    assert [one.content for one in row.history] == ["I bought a tent.", "Which one?"]
    assert len(row.messages) == 6


def test_roles_narrow_a_chats_sources(read):
    assert texts(read({"messages": CHAT}, roles=["tool"])[0]) == ['{"days": 30}']
    with pytest.raises(InputError, match="'assistant' is not a source role"):
        Layout(roles=["assistant"])


@pytest.mark.parametrize(
    "record",
    [
        {
            "messages": [
                turn("user", "q"),
                turn("assistant", [{"type": "tool_use", "input": {}}]),
                turn("user", [{"type": "tool_result", "content": [{"type": "text", "text": "t"}]}]),
                turn("assistant", [{"type": "thinking"}, {"type": "text", "text": "a"}]),
            ]
        },
        {
            "conversations": [
                {"from": "human", "value": "q"},
                {"from": "observation", "value": "t"},
                {"from": "gpt", "value": "a"},
            ]
        },
        {
            "user_input": [
                {"type": "human", "content": "q"},
                {"type": "tool", "content": "t"},
                {"type": "ai", "content": "a"},
            ]
        },
        {"messages": [turn("user", "q"), turn("tool", "t")], "response": "a"},
        [turn("User", "q"), turn("function", "t"), turn("Assistant", "a")],
    ],
    ids=["anthropic", "sharegpt", "ragas", "request and response", "bare list"],
)
def test_other_chat_shapes(read, record):
    [row] = read(record)
    assert (row.question, row.answer) == ("q", "a")
    assert [(s.role, s.text) for s in row.sources] == [("user", "q"), ("tool", "t")]


def test_an_empty_response_is_not_replaced_by_an_earlier_turn(read):
    assert read({"messages": CHAT, "response": None})[0].answer == ""


def test_a_chat_that_awaits_its_answer(read):
    record = {"messages": [turn("user", "q")]}
    assert "no assistant turn" in read(record)[0].reason
    [row] = read(record, required=["question"])
    assert (row.question, row.answer) == ("q", None)
