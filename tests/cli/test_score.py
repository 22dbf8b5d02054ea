import json
from pathlib import Path

import pytest

from tests.support.mock_openai import error, mock_openai, prompt_of  # noqa: F401

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def server(mock_openai, monkeypatch):  # noqa: F811
    monkeypatch.setenv("OPENAI_API_KEY", "mock-key")
    mock_openai.reply = lambda body: (
        '{"confidence": 0.9}' if "Your conf" in prompt_of(body) else "4"
    )
    mock_openai.flags = ["--model", "mock", "--base-url", mock_openai.url]
    return mock_openai


@pytest.fixture
def table(tmp_path):
    def write(*rows):
        path = tmp_path / "rows.jsonl"
        path.write_text("".join(json.dumps(row) + "\n" for row in rows))
        return path

    return write


def sums(count):
    return [{"question": f"Sum {n}?", "answer": "4"} for n in range(count)]


def reports(ran):
    return [json.loads(line) for line in ran.out.splitlines()]


def test_the_example_needs_no_model(cli):
    ran = cli("score", EXAMPLES / "samples.jsonl", "--json")
    routes = {report["id"]: report["route"] for report in reports(ran)}
    assert ran.status == 0
    assert routes == {"books": "accept", "refund": "review", "year": "reject", "meds": "review"}
    assert cli("score", EXAMPLES / "samples.jsonl", "--fail-under", "0.5").status == 1


def test_a_spreadsheet_with_its_own_names(cli, tmp_path):
    path = tmp_path / "rows.csv"
    path.write_text("Reply;Others;Confidence\n4;['4', '5'];90%\n")
    ran = cli("score", path, "--column", "answer=Reply", "--column", "samples=Others", "--json")
    assert reports(ran)[0]["signals"] == {"verbal": 0.9, "consistency": 0.5}


@pytest.mark.parametrize(
    "flags",
    [
        ["--signal", "semantic", "consistency"],
        ["--signal", "semantic", "--signal", "consistency"],
        ["--signal", "Semantic,consistency"],
    ],
)
def test_ways_to_name_signals(cli, table, flags):
    ran = cli("score", table({"answer": "4", "samples": ["4"]}), *flags, "--json")
    assert reports(ran)[0]["signals"] == {"consistency": 1, "semantic": 1}


def test_one_answer(cli, server):
    ran = cli("score", "--question", "Sum?", "--answer", "4", *server.flags, "--json")
    assert reports(ran)[0]["signals"] == {"verbal": 0.9, "consistency": 1}


def test_a_chat_is_asked_again_and_its_question_is_no_source(cli, server, table):
    turns = [{"role": "user", "content": "Sum?"}, {"role": "assistant", "content": "4"}]
    ran = cli("score", table({"messages": turns}), *server.flags, "--signal=consistency", "--json")
    assert reports(ran)[0]["verdict"] == "scored"
    assert server.requests[0]["messages"] == turns[:1]


def test_only_rows_with_sources_are_checked(cli, table):
    row = {"answer": "It opened in 1898.", "samples": ["1898"]}
    path = table(row, {**row, "sources": "It opened in 1889."})
    ran = cli("score", path, "--checker", "fast", "--json")
    assert [report["verdict"] for report in reports(ran)] == ["scored", "contradicted"]


def test_the_schema_flag_reaches_the_server(cli, server, table, tmp_path):
    schema = {"type": "object", "properties": {"n": {"type": "integer"}}}
    (tmp_path / "schema.json").write_text(json.dumps(schema))
    server.reply = '{"n": 5}'
    path = table({"question": "Sum?", "answer": {"n": 4}})
    flags = ["--schema", tmp_path / "schema.json", "--signal", "consistency", "--json"]
    (claim,) = reports(cli("score", path, *server.flags, *flags))[0]["claims"]
    assert server.requests[0]["response_format"]["json_schema"]["schema"] == schema
    assert (claim["path"], claim["rivals"]) == ("/n", [{"value": 5, "share": 1}])


def test_one_bad_row_does_not_end_the_batch(cli, server, table):
    usual = server.reply
    server.reply = lambda body: "" if "Sum 1?" in prompt_of(body) else usual(body)
    broken = {"question": "Sum?", "answer": "4", "schema": {"type": "thing"}}
    ran = cli("score", table(*sums(3), broken), *server.flags, "--json")
    assert ran.status == 3
    assert [one["code"] for one in reports(ran)] == [None, "failed.model", None, "failed.row"]


def test_a_wrong_key_fails_once(cli, server, table):
    server.reply = error(401, "Incorrect API key provided")
    ran = cli("score", table(*sums(50)), *server.flags, "--json")
    assert (ran.status, ran.out) == (2, "")
    assert len(ran.err.strip().splitlines()) == 1
    assert "key" in ran.err


def test_calls_fill_the_concurrency_limit_and_a_cached_run_is_free(cli, server, table, tmp_path):
    server.delay = 0.1
    command = ["score", table(*sums(12)), *server.flags, "--cache", tmp_path / "replies", "--json"]
    first, second = (reports(cli(*command, "--concurrency", 3)) for _ in range(2))
    assert (len(server.requests), server.most_at_once) == (24, 3)
    assert [one["signals"] for one in first] == [one["signals"] for one in second]


def test_rows_past_the_cap_are_unchecked(cli, server, table):
    ran = cli("score", table(*sums(6)), *server.flags, "--max-calls", 4, "--json")
    assert (ran.status, len(server.requests)) == (3, 4)
    assert reports(ran)[-1]["code"] == "failed.budget"


def test_a_profile_applies_only_to_the_signals_it_was_fitted_for(cli, table, tmp_path):
    path = table(
        *({"answer": "4", "samples": [str(4 + n % 2)], "correct": n % 2 == 0} for n in range(400))
    )
    out, profile = tmp_path / "out.jsonl", tmp_path / "profile.json"
    cli("score", path, "-o", out)
    assert cli("calibrate", out, "--label", "correct", "-o", profile).status == 0
    first = reports(cli("score", path, "--profile", profile, "--json"))[0]
    assert (first["route"], first["decision"]["certified"]) == ("accept", True)
    other = cli("score", path, "--profile", profile, "--signal", "semantic")
    assert other.status == 2
    assert "different pipeline" in other.err


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--signal", "entropy"], "no signal 'entropy'"),
        (["--signal", "verbal", "entropy"], "'entropy' is a second, or is no signal"),
        (["--signal", "p_true"], "--model"),
        (["--samples", "3"], "--model"),
        (["--question", "Sum?"], "goes with --answer"),
        (["--answer", "4"], "takes no FILE"),
    ],
)
def test_mistakes_are_named(cli, table, flags, message):
    ran = cli("score", table(*sums(1)), *flags)
    assert ran.status == 2
    assert message in ran.err


def test_a_logged_tool_call_is_sent_without_an_empty_or_repeated_turn(cli, mock_openai, tmp_path):  # noqa: F811
    turns = [
        {"role": "user", "content": "How long do I have?"},
        {"role": "assistant", "content": None, "tool_calls": [{"id": "1"}]},
        {"role": "tool", "content": "Thirty days."},
        {"role": "assistant", "content": "30"},
    ]
    (tmp_path / "log.jsonl").write_text(json.dumps({"messages": turns}))
    mock_openai.reply = "30"
    flags = ["--model", "m", "--base-url", mock_openai.url, "--signal", "consistency"]
    assert cli("score", tmp_path / "log.jsonl", "--checker", "none", *flags).status == 0
    (sent,) = mock_openai.requests[0]["messages"]
    assert "How long do I have?" in sent["content"] and "Thirty days." in sent["content"]
