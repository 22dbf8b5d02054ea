"""The job's state, with a stand-in for the pipeline."""

import os
import shutil
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from troth.batch.job import open_job
from troth.errors import InputError, SetupError
from troth.io.reports import Spool, read_reports
from troth.protocols import Row
from troth.report import Report

MARKS = {"the input": "same"}
IDS = ["0", "1", "2", "3"]


def line(row, failed=False):
    verdict, code = ("unchecked", "failed.model") if failed else ("supported", None)
    report = Report(id=row.id, answer=f"text-{row.id}", verdict=verdict, code=code)
    return report.to_json().encode() + b"\n"


def run(output, failing=(), marks=MARKS, stop_at=None, **how):
    """Gives the ids of the rows that it had to do."""
    done = []

    def execute(todo):
        for _, row in todo:
            if row.id == stop_at:
                raise KeyboardInterrupt
            done.append(row.id)
            yield line(row, row.id in failing)

    with open_job(Path(output), marks, **how) as job:
        if job.state.outcome is None:
            with closing(job.reports(lambda: (Row("a", id=id) for id in IDS), execute)) as reports:
                assert [report.id for _, report in reports] == IDS
            job.finish(0)
    return done


def stopped(output, **how):
    with pytest.raises(KeyboardInterrupt):
        run(output, **how)


def moments(monkeypatch, work):
    """Copies of the folder `live` before each change to it, and after all: what a kill leaves."""
    copies = []

    def copy():
        copies.append(shutil.copytree("live", f"moment-{len(copies)}"))

    with monkeypatch.context() as patch:
        changes = [(os, name) for name in ("replace", "rename", "unlink", "rmdir")]
        for owner, name in [*changes, (Spool, "write")]:
            change = getattr(owner, name)
            patch.setattr(owner, name, lambda *a, _do=change, **k: (copy(), _do(*a, **k))[1])
        work()
    copy()
    return list(map(Path, copies))


def assert_whole(path):
    if path.suffix == ".html":
        assert path.read_text().count("text-") == Path("live", path.name).read_text().count("text-")
        assert all(f"text-{id}" in path.read_text() for id in IDS)
    else:
        assert [(r.id, r.failed) for r in read_reports(path)] == [(id, False) for id in IDS]
    assert {one.name for one in path.parent.iterdir()} == {path.name, f".{path.name}.job"}
    assert {one.name for one in path.parent.glob(".*.job/*")} <= {"job.json", "lock"}


@pytest.mark.parametrize("suffix", ["jsonl", "jsonl.gz", "json", "csv", "tsv", "parquet", "html"])
def test_a_kill_at_any_moment_loses_and_repeats_nothing(monkeypatch, suffix):
    Path("live").mkdir()
    left = []
    for moment in moments(monkeypatch, lambda: run(f"live/out.{suffix}")):
        left.append(run(moment / f"out.{suffix}", resume=True))
        assert_whole(moment / f"out.{suffix}")
    assert left == sorted(left, key=len, reverse=True)
    assert {tuple(ids) for ids in left} == {tuple(IDS[at:]) for at in range(5)}


@pytest.mark.parametrize("suffix", ["jsonl", "csv", "html"])
def test_a_kill_at_any_moment_of_a_retry(monkeypatch, suffix):
    run(f"live/out.{suffix}", failing=["1", "3"])
    left = []
    for moment in moments(monkeypatch, lambda: run(f"live/out.{suffix}", retry=True)):
        left.append(tuple(run(moment / f"out.{suffix}", retry=True)))
        assert_whole(moment / f"out.{suffix}")
    assert list(dict.fromkeys(left)) == [("1", "3"), ("3",), ()]


@settings(max_examples=25)
@given(st.lists(st.tuples(st.sets(st.sampled_from(IDS)), st.sampled_from(IDS), st.booleans())))
def test_no_row_that_succeeded_is_ever_done_again(tmp_path_factory, runs):
    output, good = tmp_path_factory.mktemp("job") / "out.jsonl", []
    for failing, stop_at, retry in [*runs, (set(), None, True)]:

        class Failing:
            def __contains__(self, id, failing=failing):
                good.extend({id} - failing)
                return id in failing

        try:
            run(output, Failing(), stop_at=stop_at, resume=True, retry=retry)
        except KeyboardInterrupt:
            continue
    assert sorted(good) == IDS
    assert_whole(output)


@pytest.mark.parametrize("tail", [b'{"format": 1, "id": "2", "ver', b"\0" * 99 + b"\n", b""])
def test_a_torn_last_line_is_done_again(tail):
    stopped("out.jsonl", stop_at="2")
    with Path(".out.jsonl.job/reports.jsonl").open("ab") as spool:
        spool.write(tail or line(Row("a", id="2"))[:-1])
    assert run("out.jsonl", resume=True) == ["2", "3"]
    assert [report.id for report in read_reports("out.jsonl")] == IDS


def test_a_refusal_leaves_the_job_as_it_was():
    stopped("out.csv", stop_at="2")
    with pytest.raises(InputError, match="the input changed"):
        run("out.csv", marks={"the input": "other"}, resume=True)
    with open_job(Path("out.csv"), MARKS, resume=True):
        for how in ({}, {"resume": True}):
            with pytest.raises(SetupError, match="Another run is writing"):
                run("out.csv", **how)
    assert run("out.csv", resume=True) == ["2", "3"]


def test_an_output_that_was_edited_is_kept_and_one_that_was_deleted_is_made_again():
    run("out.csv", failing=["1"])
    Path("out.csv").write_text("labelled")
    with pytest.raises(InputError, match="has changed since"):
        run("out.csv", retry=True)
    assert Path("out.csv").read_text() == "labelled"
    Path("out.csv").unlink()
    assert run("out.csv", resume=True) == IDS


def test_starting_again_sets_an_unfinished_jobs_reports_aside():
    stopped("out.csv", stop_at="2")
    assert run("out.csv") == IDS
    assert [report.id for report in read_reports("out.partial.jsonl")] == ["0", "1"]


def test_an_output_with_no_job_is_not_retried():
    Path("out.jsonl").write_text("from elsewhere")
    with pytest.raises(InputError, match="no record of the job"):
        run("out.jsonl", retry=True)
    assert [path.name for path in Path().iterdir()] == ["out.jsonl"]


@pytest.mark.parametrize(
    ("record", "message"),
    [('{"format": 2}', "upgrade Troth"), ("{", "cannot be read"), ("[]", "cannot be read")],
)
def test_a_record_that_cannot_be_used_is_refused_until_the_job_starts_again(record, message):
    stopped("out.jsonl", stop_at="2")
    Path(".out.jsonl.job/job.json").write_text(record)
    with pytest.raises(InputError, match=message):
        run("out.jsonl", resume=True)
    assert run("out.jsonl") == IDS
