import json

import pytest

from tests.support.mock_openai import mock_openai  # noqa: F401
from tests.support.problems import EXAMPLES, problems


def lines(text):
    return [json.loads(line) for line in text.splitlines()]


@pytest.fixture
def folder(cli, tmp_path):
    ran = cli("memory", "add", EXAMPLES / "sql-memory.csv", "--memory", tmp_path / "mem")
    assert ran.status == 0 and "24 entries. Rows: 24 added" in ran.out
    return tmp_path / "mem"


def test_a_file_of_questions_gives_a_line_each_in_order(cli, folder, tmp_path):
    path = tmp_path / "questions.jsonl"
    path.write_text(
        '{"id": "a", "question": "How many cats per town?"}\n{oops\n{"question": "Hi"}\n'
    )
    ran = cli("memory", "search", "--file", path, "--memory", folder, "--json")
    first, broken, last = lines(ran.out)
    assert (first["id"], broken["id"], last["id"], len(first["hits"])) == ("a", "2", "3", 5)
    assert {"id", "question", "rationale", "score"} <= set(first["hits"][0])
    assert "GROUP BY" in first["hits"][0]["answer"]
    assert broken["hits"] == [] and "line 2" in broken["error"]
    assert ran.status == 3 and "1 row failed" in ran.err


def test_a_search_sees_only_the_question(cli, tmp_path):
    def written(name, rows):
        (tmp_path / name).write_text(json.dumps(rows))
        return tmp_path / name

    memory = ("--memory", tmp_path / "mem")
    cli("memory", "add", written("train.json", problems(8)), *memory)
    whole = problems(4, seed=1)
    bare = [{"id": row["id"], "question": row["question"]} for row in whole]
    one, other = (
        cli("memory", "search", "--file", written("dev.json", rows), *memory, "--json").out
        for rows in (whole, bare)
    )
    assert one == other and len(lines(one)) == 4


def test_stored_text_cannot_act_on_the_terminal(cli, tmp_path):
    path = tmp_path / "rows.json"
    path.write_text(json.dumps([{"id": "\x1b[1m", "question": "[red]\x1b[2J", "answer": "\x07"}]))
    memory = ("--memory", tmp_path / "mem")
    cli("memory", "add", path, *memory)
    for out in (cli("memory", "list", *memory).out, cli("memory", "search", "Hi", *memory).out):
        assert "[red]␛[2J" in out and not {"\x1b", "\x07"} & set(out)


def test_a_sheet_as_people_save_it(cli, tmp_path):
    path = tmp_path / "solved.csv"
    path.write_text(
        'Solved so far\n\nID;Problem;Working;Equations\n1;Half of 8?;Divide.;"8/2=4\n4*1=4"\n;;;\n'
    )
    columns = ("--column", "question=problem", "--column", "rationale=working")
    assert cli("memory", "add", path, "--memory", tmp_path / "mem", *columns).status == 0
    (entry,) = lines(cli("memory", "export", "--memory", tmp_path / "mem").out)
    assert (entry["id"], entry["rationale"], entry["equations"]) == (
        "1",
        "Divide.",
        ["8/2=4", "4*1=4"],
    )


def test_forget_list_and_export(cli, folder, tmp_path):
    ran = cli("memory", "forget", "count-1", "count-2", "--memory", folder)
    assert "22 entries. Forgot 2." in ran.out
    assert cli("memory", "list", "--memory", folder).out.startswith("count-3  What is the number")
    assert cli("memory", "list", "--memory", folder, "--unconfirmed").out == ""
    assert cli("memory", "export", "--memory", folder, "-o", tmp_path / "all.jsonl").status == 0
    assert len(lines((tmp_path / "all.jsonl").read_text())) == 22
    assert "0 entries. Forgot 22." in cli("memory", "forget", "--all", "--memory", folder).out
    assert "Nothing found" in cli("memory", "search", "Hi", "--memory", folder).out


def test_learn_resume_and_ask(cli, tmp_path, mock_openai):  # noqa: F811
    path = tmp_path / "problems.csv"
    path.write_text("question,answer\nWhat is 2 times 3?,6\nWhat is 4 times 4?,16\n")
    mock_openai.reply = "2 * 3 = 6\nAnswer: 6"
    shared = ("--memory", tmp_path / "mem", "--model", "mock", "--base-url", mock_openai.url)
    ran = cli("memory", "learn", path, "--gold", "answer", *shared)
    assert ran.status == 0 and "Kept 1 rationale. Questions: 1 solved, 1 not" in ran.out
    calls = len(mock_openai.requests)
    assert "2 tried before" in cli("memory", "learn", path, "--gold", "answer", *shared).out
    assert len(mock_openai.requests) == calls
    ran = cli("ask", "What is 3 times 2?", "--draft", "memory", "--revise", "none", *shared)
    assert ran.status == 0 and "What is 2 times 3?" in ran.err
    assert mock_openai.requests[-1]["messages"][1]["content"] == mock_openai.reply


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["search"], "Give a question or --file"),
        (["search", " "], "Give a question or --file"),
        (["search", "Hi", "--file", "x.csv"], "not both"),
        (["search", "Hi", "--retrieval", "obfuscated"], "needs a model"),
        (["learn", "x.csv"], "needs a model"),
        (["add", "missing.csv"], "Cannot read missing.csv"),
        (["forget"], "Say what to forget"),
        (["forget", "nope"], "No entry has the id 'nope'"),
        (["export", "-o", "all.docx"], "Cannot tell the format"),
    ],
)
def test_mistakes_exit_2_with_the_remedy(cli, folder, words, message):
    ran = cli("memory", *words, "--memory", folder)
    assert ran.status == 2 and message in ran.err


@pytest.mark.parametrize("words", [["list"], ["search", "Hi"], ["forget", "--all"], ["export"]])
def test_a_mistyped_folder_is_not_an_empty_memory(cli, tmp_path, words):
    ran = cli("memory", *words, "--memory", tmp_path / "typo")
    assert ran.status == 2 and "There is no memory" in ran.err and not (tmp_path / "typo").exists()
