import json
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from functools import partial
from pathlib import Path

import pytest

from tests.support.mock_openai import MockOpenAI
from troth.io.reports import read_reports

EXAMPLES = Path(__file__).parents[2] / "examples" / "answers.jsonl"
TOWER = "The tower opened in 1889."
RIGHT = {"answer": TOWER, "sources": [TOWER]}
WRONG = {"answer": "The tower opened in 1898.", "sources": [TOWER]}
PROGRAM = [sys.executable, "-m", "troth", "check", "--checker", "fast"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("tower.txt").write_text(TOWER)


@pytest.fixture
def check(cli):
    return lambda *args: cli("check", "--checker", "fast", *args)


def lines(*rows):
    return "".join((row if isinstance(row, str) else json.dumps(row)) + "\n" for row in rows)


def table(*rows):
    Path("rows.jsonl").write_text(lines(*rows))
    return "rows.jsonl"


def printed(ran):
    return [json.loads(line) for line in ran.out.splitlines()]


def test_the_example_file_gives_a_summary_and_a_report_a_row(check):
    ran = check(EXAMPLES, "-o", "out.jsonl")
    ids = [json.loads(line)["id"] for line in EXAMPLES.read_text().splitlines()]
    assert ran.status == 0
    assert [report.id for report in read_reports("out.jsonl")] == ids
    assert f"{len(ids)} answers" in ran.out
    assert "Least trusted" in ran.out


def test_one_answer_against_files(check):
    Path("other.md").write_text("Paris is in France.")
    ran = check("--answer", WRONG["answer"], "--source", "other.md", "tower.txt")
    assert ran.status == 0
    assert "[[1898]]" in ran.out
    assert f"tower.txt: “{TOWER}”" in ran.out


def test_json_keeps_standard_output_to_reports(check):
    ran = check(table(RIGHT, {**WRONG, "tag": "x"}), "--json")
    assert [(r["verdict"], r["extra"]) for r in printed(ran)] == [
        ("supported", {}),
        ("contradicted", {"tag": "x"}),
    ]
    assert "2 answers" in ran.err


def test_a_broken_row_is_reported_and_the_rest_are_written(check):
    ran = check(table(RIGHT, '{"answer": "cut', WRONG), "-o", "out.csv")
    first, broken, last = read_reports("out.csv")
    assert (ran.status, first.verdict, last.verdict) == (3, "supported", "contradicted")
    assert (broken.verdict, broken.code, broken.route) == ("unchecked", "failed.row", "review")
    assert broken.reason.startswith("line 2: ")
    assert "line 2" in ran.err


@pytest.mark.parametrize(
    ("row", "status"),
    [
        (RIGHT, 0),
        ({**RIGHT, "answer": "I don't know."}, 0),
        (WRONG, 1),
        ({**RIGHT, "sources": []}, 1),
        ("broken", 1),
    ],
)
def test_fail_under(check, row, status):
    assert check(table(RIGHT, row), "--fail-under", 0.5).status == status


@pytest.mark.parametrize("suffix", ["jsonl", "csv", "html"])
def test_no_text_leaves_none_of_it_anywhere(check, suffix):
    row = {**WRONG, "question": "When did the tower open?", "note": "tower"}
    ran = check(table(row), "--no-text", "-o", f"out.{suffix}")
    written = Path(f"out.{suffix}").read_text()
    assert "contradicted" in written
    for word in ("tower", "says 1889"):
        assert word not in written + ran.out + ran.err


def test_mapped_columns_and_a_shared_source(check):
    rows = table({"reply": WRONG["answer"]})
    ran = check(rows, "--column", "answer=reply", "--source", "tower.txt", "--json")
    assert printed(ran)[0]["claims"][0]["evidence"][0]["source"] == "tower.txt"


def test_a_chats_evidence_has_its_role_and_roles_can_be_narrowed(check):
    turns = [("user", "When did it open?"), ("tool", TOWER), ("assistant", TOWER)]
    rows = table({"messages": [{"role": role, "content": text} for role, text in turns]})
    [report] = printed(check(rows, "--json"))
    assert report["claims"][0]["evidence"][0]["role"] == "tool"
    [report] = printed(check(rows, "--json", "--source-roles", "system"))
    assert report["verdict"] == "unchecked"


def test_an_index_stands_in_for_the_sources_column(cli, check):
    assert cli("index", "tower.txt", "-o", "corpus").status == 0
    ran = check(table({"answer": WRONG["answer"]}), "--index", "corpus", "--json")
    assert printed(ran)[0]["verdict"] == "contradicted"


def test_a_model_judges_within_the_cap_on_calls(cli, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "mock-key")
    ruling = {"evidence": [1], "reason": "1889", "verdict": "contradicted", "wrong_words": "1898"}
    with MockOpenAI(json.dumps(ruling)) as server:
        model = ["--model", "mock", "--base-url", server.url, "--max-calls", 1]
        ran = cli("check", table(WRONG, WRONG), "--checker", "llm", *model, "--json")
    assert sorted(report["verdict"] for report in printed(ran)) == ["contradicted", "unchecked"]
    assert (ran.status, len(server.requests)) == (3, 1)


def test_a_terminal_gets_a_progress_bar_of_the_right_length():
    screen, terminal = os.openpty()
    settings = {"stdout": subprocess.DEVNULL, "stderr": terminal}
    shown = b""
    with subprocess.Popen([*PROGRAM, EXAMPLES], env={**os.environ, "TERM": "xterm"}, **settings):
        os.close(terminal)
        with suppress(OSError), os.fdopen(screen, "rb", buffering=0) as output:
            while part := output.read(4096):
                shown += part
    assert b"12/12" in shown


def test_json_escapes_what_would_act_on_a_terminal_also_at_the_end_of_a_pipe(check):
    ran = check(table({**RIGHT, "note": "\x9b2J\u202e"}), "--json")
    assert (ran.out.isascii(), printed(ran)[0]["extra"]) == (True, {"note": "\x9b2J\u202e"})


def test_a_profile_routes_and_notices_drift(cli, check):
    rows = [{**RIGHT, "ok": True}, {**WRONG, "ok": False}] * 100
    check(table(*rows), "-o", "out.jsonl")
    assert cli("calibrate", "out.jsonl", "--label", "ok", "-o", "mine.json").status == 0
    ran = check(table(*[WRONG] * 40, "broken"), "--profile", "mine.json", "--json")
    assert printed(ran)[0]["decision"]["profile"] != "default"
    assert (ran.status, "drifted" in ran.err) == (3, True)


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["absent.jsonl"], "Cannot read absent.jsonl"),
        (["rows.jsonl", "-o", "./rows.jsonl"], "also an input"),
        (["rows.jsonl", "--source", "data.json", "-o", "data.json"], "also an input"),
        (["rows.jsonl", "-o", "out.docx"], "end its name in .jsonl"),
        (["rows.jsonl", "-o", "."], "not a file"),
        (["rows.jsonl", "-o", "tower.txt/out.jsonl"], "Cannot write"),
        (["rows.jsonl", "--column", "reply"], "FIELD=NAME"),
        (["rows.jsonl", "--column", "reply=answer"], "no field 'reply'"),
        (["rows.jsonl", "--column", "answer=reply"], "'answer', 'sources'"),
        (["rows.jsonl", "--question", "q"], "goes with --answer"),
        (["rows.jsonl", "rows.jsonl"], "one file at a time"),
        (["rows.jsonl", "--answer", "a"], "takes no table"),
        (["rows.jsonl", "--checker", "llm"], "--model"),
        (["--answer", "a", "--source", TOWER * 20], "--source takes a file"),
    ],
)
def test_bad_input_exits_2_names_the_cause_and_touches_nothing(check, args, message):
    table(RIGHT)
    Path("data.json").write_text('{"opened": 1889}')
    before = {path: path.read_bytes() for path in Path().iterdir()}
    ran = check(*args)
    assert (ran.status, ran.out) == (2, "")
    assert message in ran.err
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_output_never_replaces_a_redirected_input():
    with Path(table(RIGHT)).open() as rows:
        ran = subprocess.run([*PROGRAM, "-o", "rows.jsonl"], stdin=rows, capture_output=True)
    assert (ran.returncode, Path("rows.jsonl").read_text()) == (2, lines(RIGHT))


def test_standard_input_in_a_locale_that_is_not_utf8():
    row = r'{"answer": "The café opened in 1898 \ud83d.", "sources": "The café opened in 1889."}'
    narrow = {**os.environ, "PYTHONIOENCODING": "ascii"}
    for args in (["--json"], []):
        ran = subprocess.run([*PROGRAM, *args], input=row.encode(), env=narrow, capture_output=True)
        assert ran.returncode == 0, ran.stderr
        assert (b"caf\xc3\xa9" if args else b"caf?") in ran.stdout


def test_a_reader_that_leaves_early_ends_the_run_quietly():
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*PROGRAM, table(*[RIGHT] * 2_000), "--json"], **pipes) as process:
        assert json.loads(process.stdout.readline())["id"] == "1"
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_run_keeps_whole_lines_under_another_name(stop):
    command = [*PROGRAM, table(*[RIGHT] * 20_000), "-o", "out.jsonl"]
    heeded = partial(signal.signal, stop, signal.SIG_DFL)  # a background job inherits SIG_IGN
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, preexec_fn=heeded) as process:
        while process.poll() is None and not any(
            path.stat().st_size > 5_000 for path in Path().glob(".out.jsonl.job/reports.jsonl")
        ):
            time.sleep(0.02)
        process.send_signal(stop)
        said = process.stderr.read()
    ids = [int(report.id) for report in read_reports("out.partial.jsonl")]
    assert ids == list(range(1, len(ids) + 1))
    assert said.splitlines() == [
        f"Stopped early. Kept {len(ids):,} reports in out.partial.jsonl.",
        "To finish the job, run the same command with --resume.",
    ]
    assert (process.returncode, Path("out.jsonl").exists()) == (130, False)
