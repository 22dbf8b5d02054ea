"""The table of limits says what the code does, and each limit refuses under a cap on resources."""

import gzip
import json
import re
import signal
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest
import xlsxwriter

import troth
from tests.support.serving import MockChat, serving, until
from troth import limits
from troth.api.memory import Memory
from troth.blocking import wait_for
from troth.decide.gold_fields import compare_fields
from troth.decide.profile import Profile
from troth.draft.decoding import DecodingOptions
from troth.io.rows import read_rows
from troth.io.values import parse_cell
from troth.models.schemas import as_schema
from troth.protocols import Run
from troth.server.review.rulings import Ruling, completed
from troth.sources.documents import read_whole
from troth.sources.web import WebSearch

LIMITS = {name: value for name, value in vars(limits).items() if name.isupper()}
TABLE = (Path(__file__).parent.parent / "docs/limits.md").read_text()
SIZES = {"": 1, "million": 10**6, "MiB": 2**20, "GiB": 2**30}
MORE_MEMORY = 2**30
PROCESSOR_SECONDS = 60


def test_the_table_has_every_limit_with_its_value():
    rows = re.findall(r"\| ([\d,]+) ?(million|MiB|GiB|) \| `(\w+)` \|", TABLE)
    assert {name: int(size.replace(",", "")) * SIZES[unit] for size, unit, name in rows} == LIMITS


@pytest.fixture
def capped(tmp_path, monkeypatch):
    if sys.platform != "linux":
        pytest.skip("the cap on memory is Linux's")
    import resource

    monkeypatch.chdir(tmp_path)
    before = resource.getrlimit(resource.RLIMIT_DATA)
    used = int(re.search(r"VmData:\s+(\d+)", Path("/proc/self/status").read_text())[1]) * 1024
    resource.setrlimit(resource.RLIMIT_DATA, (used + MORE_MEMORY, before[1]))
    handler = signal.signal(signal.SIGPROF, lambda *_: pytest.fail("past the cap on time"))
    signal.setitimer(signal.ITIMER_PROF, PROCESSOR_SECONDS)
    yield
    signal.setitimer(signal.ITIMER_PROF, 0)
    signal.signal(signal.SIGPROF, handler)
    resource.setrlimit(resource.RLIMIT_DATA, before)


def saved(name, content, size=None):
    """With `size`, the rest of the file is a hole, which takes no disk."""
    with Path(name).open("wb") as file:
        file.write(content if isinstance(content, bytes) else content.encode())
        file.truncate(size)
    return Path(name)


def check(answer="It is.", sources="It is.", question=None):
    report = troth.check(answer, sources, question, checker="fast")
    assert report.route != "accept"
    return report.to_json()


def rows(path):
    return list(read_rows(path))


def stray_cell(cells):
    with xlsxwriter.Workbook("a.xlsx", {"constant_memory": True}) as book:
        sheet = book.add_worksheet()
        sheet.write(0, 0, "answer")
        sheet.write(cells // 10_000, 9_999, "stray")
    return rows("a.xlsx")


def tune(prompts):
    from troth.training.quotes.tuning import _rows

    return _rows(None, None, prompts, Path("corpus"))


def note(size):
    return completed(troth.Report(verdict="supported"), Ruling(action="accept", note="a" * size))


# Each is given one more than its limit, and raises or returns words that name the limit.
PAST = {
    "ANSWER_CHARS": lambda n: check("a" * n),
    "QUESTION_CHARS": lambda n: check(question="a" * n),
    "SOURCE_CHARS": lambda n: check(sources="a" * n),
    "SOURCES": lambda n: check(sources=("a" for _ in range(10**9))),
    "SAMPLES": lambda n: troth.score("Who?", "a", samples=["a"] * n),
    "QUOTATIONS": lambda n: check('He said "it is a tall tower" ' * n),
    "JSON_DEPTH": lambda n: check("[" * 100_000),
    "PATH_CHARS": lambda n: check({"k" * 50_000: [1] * 40_000}),
    "NUMBER_DIGITS": lambda n: check(10**n),
    "SCHEMA_CHARS": lambda n: as_schema({"title": "a" * n}),
    "GOLD_PAIRS": lambda n: compare_fields(json.dumps([1] * 2_001), [2] * 2_001),
    "LINE_BYTES": lambda n: rows(saved("a.jsonl.gz", gzip.compress(b"a" * 2**20) * 4096)),
    "TABLE_BYTES": lambda n: rows(saved("a.json", "[\n{\n", n)),
    "COLUMNS": lambda n: rows(saved("a.csv", "answer" + ",a" * n)),
    "SHEET_CELLS": stray_cell,
    "CELL_SYNTAX": lambda n: parse_cell("[" + "'a'," * n + "]"),
    "PROFILE_BYTES": lambda n: Profile.load(saved("a.json", "{", n)),
    "DOCUMENT_BYTES": lambda n: read_whole(saved("a.txt", "a", n)),
    "HTML_DEPTH": lambda n: read_whole(saved("a.html", "<div>" * 500_000)),
    "MEMORY_EXAMPLES": lambda n: Memory("m").search("Who?", examples=n),
    "MEMORY_SOLUTION_CHARS": lambda n: Memory("m").add(
        [{"question": "Who?", "rationale": "a" * n}]
    ),
    "SEARCH_WIDTH": lambda n: DecodingOptions(simulations=n),
    "TUNING_PROMPTS": tune,
    "NOTE_CHARS": note,
}


def outcome(work, *arguments):
    try:
        return str(work(*arguments))
    except troth.TrothError as error:
        return str(error)


@pytest.mark.parametrize("name", PAST)
def test_input_past_a_limit_is_refused_by_name(name, capped):
    assert re.search(
        rf"(limit of|from 1 to) {LIMITS[name]:,}", outcome(PAST[name], LIMITS[name] + 1)
    )


def test_a_long_web_query_is_never_sent(capped):
    with MockChat() as engine:
        search = WebSearch(engine.url).search("a" * (limits.WEB_QUERY_CHARS + 1), 1, Run())
        assert f"limit of {limits.WEB_QUERY_CHARS:,}" in outcome(wait_for, search)
        assert engine.paths == []


def test_citations_past_the_limit_bar_acceptance(capped):
    count = limits.CITED_SETS + 1
    sources = [{"id": str(n + 1), "text": f"Room {n} is open."} for n in range(count)]
    answer = " ".join(f"Room {n} is open [{(n + 1) % count + 1}]." for n in range(count))
    assert '"unchecked"' in check(answer, sources)


@pytest.mark.slow
def test_the_server_refuses_past_its_limits(capped, tmp_path, monkeypatch):
    def status(connection):
        with connection:
            return int(connection.recv(100).split()[1])

    row = {"answer": "It is.", "sources": "It is."}
    chat = {"model": "mock", "messages": [{"role": "user", "content": "Is it?"}]}
    long_reply = "a" * (limits.UPSTREAM_BYTES + 1)
    with MockChat(long_reply) as upstream, serving(tmp_path, upstream=upstream.url) as server:
        post = server.http.post
        assert status(server.connection("/v1/check", None, limits.REQUEST_BYTES + 1)) == 413
        upload = server.connection("/review/import?name=a.jsonl", None, limits.UPLOAD_BYTES + 1)
        assert status(upload) == 413
        wide = row | dict.fromkeys(map(str, range(limits.REQUEST_FIELDS)))
        assert f"{limits.REQUEST_FIELDS:,}" in post("/v1/check", json=wide).text
        many = post("/v1/chat/completions", json=chat | {"n": limits.CHOICES + 1})
        assert f"limit of {limits.CHOICES}" in many.text
        assert f"{limits.UPSTREAM_BYTES:,}" in post("/v1/chat/completions", json=chat).text
        search = {"search": "a" * (limits.SEARCH_CHARS + 1)}
        assert server.http.get("/review", params=search, follow_redirects=True).is_client_error
        with ExitStack() as stalled:
            for _ in range(limits.REQUESTS_AT_ONCE):
                stalled.enter_context(server.connection("/v1/check", None, 10))
            # A request sent sooner could take the place of one that is meant to stall.
            until(lambda: server.metric("troth_requests_working") == limits.REQUESTS_AT_ONCE)
            assert post("/v1/check", json=row).status_code == 429
        until(lambda: post("/v1/check", json=row).status_code == 200)
        monkeypatch.setattr(limits, "REQUEST_SECONDS", 0.05)
        assert status(server.connection("/v1/check", None, 10)) == 408
