import json

import pytest

from tests.revise.support import DRAFT, FIXED, QUESTION, WHEN, Literal, asked, verifier
from tests.support.mock_openai import mock_openai, prompt_of  # noqa: F401


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "200")
    monkeypatch.setattr("troth.api.asking.load_checker", lambda spec, model: Literal())
    (tmp_path / "tower.txt").write_text(FIXED)
    return tmp_path


@pytest.fixture
def model(monkeypatch):
    scripted = verifier()
    monkeypatch.setattr("troth.cli.model_options.build_model", lambda name, **options: scripted)
    return scripted


def test_an_answer_is_repaired_with_no_model(cli):
    ran = cli("ask", "--answer", DRAFT, "--source", "tower.txt")
    assert ran.status == 0
    assert "The Vell tower opened in [-1898-]{+1889+}. [1] Its architect was Quill." in ran.out
    assert "[1] tower.txt: “The Vell tower opened in 1889.”" in ran.out
    assert "corrected" in ran.err and "the source says 1889" in ran.err


def test_it_drafts_from_an_index_through_a_server(cli, mock_openai):  # noqa: F811
    mock_openai.reply = DRAFT
    assert cli("index", "tower.txt", "-o", "corpus").status == 0
    server = ["--model", "mock", "--base-url", mock_openai.url]
    ran = cli("ask", QUESTION, "--index", "corpus", "--system", "Be brief.", "--json", *server)
    assert json.loads(ran.out)["answer"] == FIXED
    assert all(text in prompt_of(mock_openai.requests[0]) for text in (FIXED, "Be brief."))


def test_steps_go_to_standard_error_as_they_happen(cli, model):
    ran = cli("ask", QUESTION, "--model", "m", "--revise", "cove", "--revise", "repair")
    labels = [line.split()[0] for line in ran.err.splitlines() if line[:1].strip()]
    assert labels == ["draft", "plan", "verify", "verify", "cross-check", "cross-check", "revised"]
    assert "7 model calls" in ran.out


def test_source_takes_several_files_as_a_shell_pattern_gives_them(cli, folder):
    (folder / "other.txt").write_text("Owls nest there.")
    ran = cli("ask", "--answer", DRAFT, "--source", "other.txt", "tower.txt", "--json")
    report = json.loads(ran.out)
    assert (report["answer"], report["question"]) == (FIXED, None)


def test_no_text_shows_no_text(cli, model):
    ran = cli("ask", QUESTION, "--model", "m", "--source", "tower.txt", "--no-text")
    assert ran.status == 0 and "Vell" not in ran.out + ran.err


def test_flags_reach_the_chain(cli, model, folder):
    (folder / "own.txt").write_text("MINE {question} {draft} {findings}")
    flags = ["--cove", "factored", "--max-questions", "1", "--prompt", "rewrite=own.txt"]
    cli("ask", QUESTION, "--model", "m", *flags)
    assert len(asked(model, "answer")) == 1 and not asked(model, "cross-check")
    assert "MINE" in model.prompts[-1] and WHEN in model.prompts[-1]


def test_protect_and_fail_under(cli):
    flags = ["--protect", r"\d{4}", "--fail-under", "0.5", "--json"]
    ran = cli("ask", "--answer", DRAFT, "--source", "tower.txt", *flags)
    report = json.loads(ran.out)
    assert (ran.status, report["answer"], report["route"]) == (1, DRAFT, "review")


def test_a_file_drafts_or_revises_each_row_and_reports_the_broken(cli, model, folder):
    (folder / "rows.csv").write_text(
        f"Question,answer,team\n{QUESTION},,a\n{QUESTION},Its architect was Quill.,b\n,,c\n"
    )
    ran = cli("ask", "--file", "rows.csv", "--source", "tower.txt", "--model", "m", "--json")
    reports = [json.loads(line) for line in ran.out.splitlines()]
    assert [one["answer"] for one in reports] == [FIXED, "Its architect was Quill.", ""]
    assert [one["extra"]["team"] for one in reports] == ["a", "b", "c"]
    assert (ran.status, reports[2]["code"], len(model.requests)) == (3, "failed.row", 1)


def test_a_file_of_answers_needs_no_question_even_with_a_model(cli, model, folder):
    (folder / "rows.jsonl").write_text(json.dumps({"answer": DRAFT, "sources": FIXED}))
    ran = cli("ask", "--file", "rows.jsonl", "--model", "m", "--json")
    assert json.loads(ran.out)["answer"] == FIXED


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ([], "Give a question"),
        ([QUESTION], "needs a model"),
        (["Who", "wrote", "Emma?"], "in quotes"),
        (["--answer", DRAFT, "--draft", "plain"], "revised and not drafted"),
        (["--file", "answers.csv", "--draft", "plain"], "Row 1 has an answer"),
        (["--file", "questions.csv"], "needs a model"),
        (
            [
                "--file",
                "other.csv",
            ],
            "'topic', 'team'. Name one with --column question=NAME",
        ),
        ([QUESTION, "--file", "answers.csv"], "--file has its questions"),
        (["--file", "answers.csv", "-o", "answers.csv"], "answers.csv"),
        (["--answer", DRAFT, "--verify-with", "agent"], "needs --source"),
        (["--answer", DRAFT, "--max-searches", "2"], "--verify-with agent"),
        (["--answer", DRAFT, "--prompt", "plan"], "NAME=FILE"),
        (["--answer", DRAFT, "--prompt", "plan=gone.txt"], "gone.txt"),
    ],
)
def test_mistakes_exit_2(cli, folder, args, message):
    (folder / "answers.csv").write_text("question,answer\nWhen?,In 1898.\n")
    (folder / "questions.csv").write_text("question\nWhen?\n")
    (folder / "other.csv").write_text("topic,team\nTowers,a\n")
    ran = cli("ask", *args)
    assert ran.status == 2 and message in ran.err


def test_several_names_may_follow_revise_or_signal(cli, mock_openai):  # noqa: F811
    flags = ["--model", "mock", "--base-url", mock_openai.url, "--json"]
    names = ["--revise", "cove", "repair", "--signal", "consistency", "verbal"]
    report = json.loads(cli("ask", "--answer", FIXED, "--source", "tower.txt", *names, *flags).out)
    assert report["question"] is None
    assert [stage["name"] for stage in report["provenance"]["revise"]] == ["cove", "repair"]
    assert {"consistency", "verbal"} <= report["signals"].keys()
