"""Folders, and the files of an OpenAI batch."""

import json
from pathlib import Path

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.batch.support import TOWER, towers, write_rows
from troth.cli.batch_options import with_ray_address
from troth.io.layout import Layout
from troth.io.openai_batch import batch_rows

WRONG = "The tower opened in 1898."
CHAT = [{"role": "system", "content": TOWER}, {"role": "user", "content": "When did it open?"}]


def request(name, **body):
    return {"custom_id": name, "method": "POST", "url": "/v1/x", "body": body or {"messages": CHAT}}


def result(name, *texts, status=200, **body):
    choices = [{"message": {"role": "assistant", "content": text}} for text in texts]
    response = {"status_code": status, "body": body or {"choices": choices}}
    return {"id": "batch_req_1", "custom_id": name, "response": response, "error": None}


def printed(ran):
    return [json.loads(line) for line in ran.out.splitlines()]


def test_a_folder_is_one_input_in_order_of_name(check):
    write_rows("in/b/part.jsonl", [*towers(1, 2), "broken"])
    pl.DataFrame(towers(2)).write_parquet("in/a.parquet")
    for name in ("_SUCCESS", "empty.jsonl", "notes.txt"):
        Path("in", name).touch()
    ran = check("in", "--json")
    *good, broken = printed(ran)
    assert [(r["id"], r["answer"][-5:-1]) for r in good] == [
        ("1", "1880"),
        ("2", "1881"),
        ("3", "1882"),
    ]
    assert broken["reason"].startswith("part.jsonl, line 2")
    assert ("notes.txt" in ran.err, "_SUCCESS" in ran.err) == (True, False)
    assert "write it elsewhere" in check("in", "-o", "in/out.jsonl").err


def test_a_batch_has_a_report_for_each_request_in_their_order(check):
    names = ["wrong", "right", "lost", "expired", "refused", "again", "tool", "right"]
    write_rows("in.jsonl", map(request, names))
    refused = {"error": {"message": "No such model."}}
    expired = {"custom_id": "expired", "response": None, "error": {"message": "Too late."}}
    write_rows("err.jsonl", [expired, *(result(n, status=404, **refused) for n in names[4:6])])
    answers = {"right": TOWER, "stray": TOWER, "again": TOWER, "tool": None, "wrong": WRONG}
    write_rows("out.jsonl", [result(*pair) for pair in answers.items()])
    ran = check("err.jsonl", "out.jsonl", "in.jsonl", "--json")
    reports = printed(ran)
    assert [report["id"] for report in reports] == [*names, "stray"]
    assert [(r["reason"] or r["verdict"]).split(": ")[-1] for r in reports] == [
        "contradicted",
        "supported",
        "the batch has no result for it",
        "Too late.",
        "No such model.",
        "supported",
        "its result holds no text, as when the model only called a tool",
        "an earlier request has the same custom_id",
        "no request has its custom_id",
    ]
    assert (ran.status, reports[0]["question"], reports[0]["extra"]) == (3, CHAT[1]["content"], {})


def test_responses_and_completions_are_read_too(check):
    asked = [request("a", instructions=TOWER, input="When?"), request("b", prompt=f"{TOWER} When?")]
    message = {"type": "message", "content": [{"type": "output_text", "text": WRONG}]}
    given = [
        result("a", output=[{"type": "reasoning"}, message]),
        result("b", choices=[{"text": WRONG}]),
    ]
    ran = check(write_rows("in.jsonl", asked), write_rows("out.jsonl", given), "--json")
    assert [(r["answer"], r["verdict"]) for r in printed(ran)] == [(WRONG, "contradicted")] * 2


def test_further_choices_are_samples(cli):
    write_rows("batch/in.jsonl", [request("a")])
    write_rows("batch/out.jsonl", [result("a", "18", "18", "9")])
    assert printed(cli("score", "batch", "--json"))[0]["signals"] == {"consistency": 0.5}


def test_an_empty_error_file_may_come_first(check):
    files = {"errors": [], "input": [request("a")], "output": [result("a", WRONG)]}
    paths = [write_rows(f"batch/{name}.jsonl", rows) for name, rows in files.items()]
    for named in (paths, ["batch"]):
        assert [report["verdict"] for report in printed(check(*named, "--json"))] == [
            "contradicted"
        ]


def test_a_folders_workbooks_are_read(check):
    write_rows("in/a.jsonl", towers(1, 9))
    pl.DataFrame({"answer": [WRONG], "sources": [TOWER]}).write_excel("in/b.xlsx")
    assert check("in", "--fail-under", 0.5).status == 1


def test_an_output_alone_is_checked_against_a_source(check):
    Path("tower.txt").write_text(TOWER)
    ran = check(
        write_rows("out.jsonl", [result("a", WRONG, status="200")]),
        "--source",
        "tower.txt",
        "--json",
    )
    assert [(r["id"], r["verdict"]) for r in printed(ran)] == [("a", "contradicted")]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (["in"], "Name its output file too"),
        (["out"], "Name its input file too"),
        (["in", "other"], "not of one batch"),
        (["in", "rows"], "rows is not"),
        (["in", "none"], "none is empty"),
    ],
)
def test_files_that_do_not_make_a_batch_are_refused(check, files, message):
    write_rows("in", [request("a")])
    write_rows("out", [result("a", TOWER)])
    write_rows("other", [result("b", TOWER)])
    write_rows("rows", towers(1))
    write_rows("none", [])
    ran = check(*files)
    assert (ran.status, message in ran.err) == (2, True)


KEYS = "choices message content text output type error messages input instructions role".split()
VALUES = st.recursive(
    st.none() | st.integers(0, 1) | st.sampled_from(["message", "user", ""]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(KEYS), inner),
    max_leaves=6,
)


@given(*[st.dictionaries(st.sampled_from(KEYS), VALUES, max_size=2)] * 2)
def test_any_body_gives_one_row(tmp_path_factory, asked, answered):
    folder = tmp_path_factory.getbasetemp()
    write_rows(folder / "in", [request("a", **asked)])
    write_rows(folder / "out", [result("a", TOWER, **answered)])
    assert [row.id for row in batch_rows([folder / "in"], [folder / "out"], Layout())] == ["a"]


@pytest.mark.parametrize(
    ("given", "read"),
    [
        ("a.jsonl --ray", "a.jsonl --ray=local"),
        ("--ray a.jsonl", "--ray=local a.jsonl"),
        ("--ray -o b.csv", "--ray=local -o b.csv"),
        ("--ray auto a.jsonl", "--ray auto a.jsonl"),
        ("--ray 127.0.0.1:6379", "--ray 127.0.0.1:6379"),
        ("-- --ray", "-- --ray"),
    ],
)
def test_the_address_after_ray_may_be_left_out(given, read):
    assert with_ray_address(given.split()) == read.split()
