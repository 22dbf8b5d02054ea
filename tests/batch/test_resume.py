"""Jobs as a user runs them: killed, refused, retried and out of room."""

import json
import resource
import subprocess
import threading
from collections import Counter
from contextlib import closing
from pathlib import Path

import pytest

from tests.batch.support import (
    TOWER,
    scoring,
    started,
    sum_asked,
    sums,
    towers,
    untimed,
    wait_until,
    write_rows,
)
from tests.support.mock_openai import error, prompt_of
from troth.batch.ledger import Ledger
from troth.io.reports import read_reports


def stored():
    return b"".join(path.read_bytes() for path in Path().glob(".*.job/*") if path.is_file())


@pytest.mark.parametrize("flags", [["--no-text"], ["--workers", 2]])
def test_a_kill_repeats_only_the_call_in_flight(cli, server, flags):
    """Row 1 hangs in its third call, while rows after it finish."""
    asked, release = Counter(), threading.Event()

    def reply(body):
        asked[sum_asked(body)] += 1
        if sum_asked(body) == 1 and asked[1] == 3:
            release.wait(300)
        return ["quince"]

    def only_that_is_left():
        with closing(Ledger(Path(".out.jsonl.job/calls.db"))) as ledger:
            return all(ledger.kept(position).line for position in (2, 3, 4))

    server.reply = reply
    command = ["score", write_rows("rows.jsonl", sums(5)), *scoring(server), *flags]
    with started(*command, "-o", "out.jsonl") as process:
        try:
            wait_until(lambda: asked.total() == 15 and only_that_is_left(), process)
            second = cli(*command, "-o", "out.jsonl", "--resume")
        finally:
            process.kill()
            process.stderr.read()  # ends when every worker has
            release.set()
    assert (second.status, "Another run is writing" in second.err) == (2, True)
    assert (b"quince" in stored(), b"Sum " in stored()) == ("--no-text" not in flags,) * 2

    flags = [flag for flag in flags if flag == "--no-text"]
    command = ["score", "rows.jsonl", *scoring(server), *flags]
    assert cli(*command, "-o", "out.jsonl", "--resume").status == 0
    assert asked == {0: 3, 1: 4, 2: 3, 3: 3, 4: 3}
    cli(*command, "-o", "whole.jsonl")
    assert untimed("out.jsonl") == untimed("whole.jsonl")


def test_one_cap_holds_across_workers_and_retries(cli, server):
    command = ["score", write_rows("rows.jsonl", sums(8)), *scoring(server), "-o", "out.csv"]
    server.reply, server.delay = "quince", 0.02  # one call a row
    ran = cli(*command, "--max-calls", 3, "--workers", 2, "--concurrency", 2)
    assert (ran.status, len(server.requests), "--retry-unchecked" in ran.err) == (3, 3, True)
    assert server.most_at_once <= 2
    ran = cli(*command, "--max-calls", 3, "--retry-unchecked")
    assert (ran.status, len(server.requests), "so far: 3" in ran.err) == (3, 3, True)
    assert cli(*command, "--max-calls", 8, "--retry-unchecked").status == 0
    assert sorted(map(sum_asked, server.requests)) == list(range(8))


@pytest.mark.parametrize("command", ["ask", "extract"])
def test_only_failures_are_retried(cli, server, command):
    texts = [f"{TOWER} Note {name}." for name in "ABC"]
    write_rows("rows.jsonl", [{"question": text, "text": text} for text in texts])
    Path("schema.json").write_text('{"type": "object", "properties": {"year": {"type": "number"}}}')
    own = {
        "ask": ["--file", "rows.jsonl", "--revise", "none"],
        "extract": ["rows.jsonl", "--schema", "schema.json", "--samples", 0],
    }
    flags = [*own[command], "--model", "mock", "--base-url", server.url, "--checker", "fast"]
    good = '{"year": 1889}'
    server.reply = lambda body: (
        error(400, "context length") if "Note B" in prompt_of(body) else good
    )
    assert cli(command, *flags, "-o", "out.parquet", "--workers", 2).status == 3
    server.reply, before = good, len(server.requests)
    assert cli(command, *flags, "-o", "out.parquet", "--resume").status == 3
    assert cli(command, *flags, "-o", "out.parquet", "--retry-unchecked").status == 0
    assert ["Note B" in prompt_of(body) for body in server.requests[before:]] == [True]
    assert [json.loads(r.answer) for r in read_reports("out.parquet")] == [{"year": 1889}] * 3


def test_a_finished_job_keeps_its_status_and_can_be_printed_again(check):
    command = [write_rows("rows.jsonl", towers(3)), "-o", "out.jsonl", "--fail-under", 0.5]
    assert check(*command, "--resume").status == 1
    before = Path("out.jsonl").stat().st_mtime_ns
    ran = check("./rows.jsonl", *command[1:], "--resume", "--json", "--concurrency", 2)
    assert (ran.status, ran.out) == (1, Path("out.jsonl").read_text())
    assert "Nothing is left to do" in ran.err
    assert Path("out.jsonl").stat().st_mtime_ns == before
    assert b"tower" not in stored()


@pytest.mark.parametrize(
    ("edited", "flags", "message"),
    [
        ("rows.jsonl", [], "the input changed"),
        ("tower.txt", [], "the input changed"),
        (None, ["--no-text"], "--no-text changed"),
        (None, ["--source-roles", "tool"], "--source-roles changed"),
    ],
)
def test_a_change_is_refused_by_name(check, edited, flags, message):
    Path("tower.txt").write_text(TOWER)
    command = [write_rows("rows.jsonl", towers(3)), "--source", "tower.txt", "-o", "out.csv"]
    check(*command)
    if edited:
        Path(edited).write_text(Path(edited).read_text().replace("1889", "1888"))
    ran = check(*command, *flags, "--resume")
    assert (ran.status, message in ran.err) == (2, True)


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["rows.jsonl", "--resume"], "needs -o FILE"),
        (["-", "-o", "out.csv", "--retry-unchecked"], "not a pipe"),
        (["--ray", "-"], "not a pipe"),
        (["--ray", "ray://127.0.0.1:1", "rows.jsonl"], "ray job submit"),
        (["--answer", "a", "--resume"], "goes with a file"),
    ],
)
def test_flags_that_cannot_work_are_refused(check, args, message):
    write_rows("rows.jsonl", towers(1))
    ran = check(*args)
    assert (ran.status, message in ran.err) == (2, True)


def test_a_pipe_can_be_written_out_and_leaves_no_job():
    rows = Path(write_rows("rows.jsonl", towers(2))).read_text()
    with started("check", "--checker", "fast", "-o", "out.csv", stdin=subprocess.PIPE) as process:
        process.communicate(rows)
    assert len(list(read_reports("out.csv"))) == 2
    assert {path.name for path in Path().iterdir()} == {"rows.jsonl", "out.csv"}


@pytest.mark.parametrize(("name", "room"), [("out.jsonl", 0.5), ("out.html", 1.1)])
def test_a_full_disk_is_named_and_the_job_goes_on_later(check, name, room):
    """The first fills up among the rows, and the second while the page is being made."""
    check(write_rows("rows.jsonl", towers(12)), "-o", "whole.jsonl")
    limit = [int(room * Path("whole.jsonl").stat().st_size)] * 2
    small = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, limit)}
    with started("check", "rows.jsonl", "--checker", "fast", "-o", name, **small) as process:
        said = process.stderr.read()
    assert (process.returncode, Path(name).exists()) == (2, False)
    assert f"Cannot write {name}: File too large" in said
    assert "--resume" in said
    kept = Path("out.partial.jsonl").read_bytes()
    assert check("rows.jsonl", "-o", name, "--resume", "--json").out.encode().startswith(kept)
    assert (Path(name).exists(), Path("out.partial.jsonl").exists()) == (True, False)
