import csv
import json
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.views import examples
from troth.errors import InputError, SetupError
from troth.io import atomic
from troth.io.reports import ReportWriter, read_reports, write_reports
from troth.io.sheets import guarded, unguarded, write_table


def stored(reports, *without):
    return [{k: v for k, v in json.loads(r.to_json()).items() if k not in without} for r in reports]


@pytest.mark.parametrize("suffix", ["jsonl", "jsonl.gz", "json", "csv", "tsv", "csv.gz", "parquet"])
def test_reports_read_back(tmp_path, suffix):
    reports = [*examples.every_kind(), examples.contradicted().model_copy(update={"later": [1]})]
    path = tmp_path / "new" / f"out.{suffix}"
    write_reports(path, reports)
    without = ["sources"] if "sv" in suffix else []
    assert stored(read_reports(path), *without) == stored(reports, *without)
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize("suffix", ["jsonl", "json", "csv", "parquet"])
def test_no_reports_read_back(tmp_path, suffix):
    write_reports(tmp_path / f"out.{suffix}", [])
    assert list(read_reports(tmp_path / f"out.{suffix}")) == []


@pytest.mark.parametrize("suffix", ["jsonl", "csv", "parquet"])
def test_format_1_still_opens(suffix):
    [report] = read_reports(Path(__file__).parents[1] / "fixtures" / f"reports-1.{suffix}")
    [span] = report.claims[0].spans
    assert (report.id, report.trust, report.answer[span.start : span.end]) == ("007", 0.03, "1898")


def test_a_sheet_that_was_labelled_and_saved_again(tmp_path):
    path = tmp_path / "out.csv"
    write_reports(path, [examples.contradicted()])
    frame = pd.read_csv(path, dtype={"id": str, "flagged_text": str})
    assert frame.loc[0, ["flagged_text", "flagged_reasons"]].tolist() == [
        "1898",
        "the source says 1889",
    ]
    frame.assign(right="no").to_csv(path, sep=";", decimal=",", index=False)
    [report] = read_reports(path)
    assert (report.trust, report.extra) == (0.03, {"model": "small", "right": "no"})


def test_a_users_column_cannot_replace_a_reports(tmp_path):
    extra = {"verdict": "fine", "Trust": 1, "signals.x": 2, "big": 10**30}
    write_reports(tmp_path / "out.parquet", [examples.report("unsupported", 0.1, extra=extra)])
    [report] = read_reports(tmp_path / "out.parquet")
    assert (report.verdict, report.trust) == ("unsupported", 0.1)
    assert report.extra == {**extra, "big": str(10**30)}


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('{"answer": "a"}', "not a report"),
        ('{"verdict": "fine"}', "verdict"),
        ('{"verdict": "supported", "format": 99}', "upgrade"),
        ('{"verdict": "supported", "trust": 97}', "from 0 to 1"),
        ('{"verdict": "supp', "not valid JSON"),
    ],
)
def test_a_bad_report_is_an_error_with_its_line(tmp_path, line, message):
    (tmp_path / "a.jsonl").write_text(examples.supported().to_json() + "\n" + line)
    with pytest.raises(InputError, match=f"line 2: .*{message}"):
        list(read_reports(tmp_path / "a.jsonl"))


def test_cells_are_never_formulas(tmp_path):
    write_table(tmp_path / "a.csv", [{"=a": "=1+1", "b": " @SUM(A1)", "c": -1.5, "d": "- item"}])
    with (tmp_path / "a.csv").open(encoding="utf-8-sig") as file:
        header, row = csv.reader(file)
    assert (header[0], row) == ("'=a", ["'=1+1", "' @SUM(A1)", "-1.5", "'- item"])


@given(st.text("'=+-@ \t1a"))
def test_guarding_can_be_undone(text):
    assert unguarded(guarded(text)) == text


def test_an_interrupted_run_keeps_the_old_file_and_its_own_rows(tmp_path):
    path = tmp_path / "out.csv"
    path.write_text("old")
    (tmp_path / "out.partial.jsonl").write_text("older")
    with pytest.raises(KeyboardInterrupt), ReportWriter(path) as writer:
        writer.write(examples.supported())
        raise KeyboardInterrupt
    assert (path.read_text(), (tmp_path / "out.partial.jsonl").read_text()) == ("old", "older")
    assert [report.id for report in read_reports(writer.partial)] == ["began"]
    assert len(list(tmp_path.iterdir())) == 3


def test_a_full_disk_leaves_only_whole_lines(tmp_path):
    resource = pytest.importorskip("resource")
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    size = len(examples.supported().to_json())
    with pytest.raises(SetupError, match=r"Cannot write .*out\.jsonl"):
        resource.setrlimit(resource.RLIMIT_FSIZE, (size * 5 // 2, before[1]))
        try:
            write_reports(tmp_path / "out.jsonl", [examples.supported()] * 3)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, before)
    assert len(list(read_reports(tmp_path / "out.partial.jsonl"))) == 2


def test_replacing_keeps_a_private_file_private(tmp_path):
    path = tmp_path / "a.txt"
    path.touch(0o600)
    atomic.write_text(path, "new")
    assert (path.read_text(), path.stat().st_mode & 0o777) == ("new", 0o600)


@pytest.mark.parametrize("link", [Path.symlink_to, Path.hardlink_to])
def test_an_input_is_known_under_another_name(tmp_path, link):
    (tmp_path / "in").touch()
    link(tmp_path / "out", tmp_path / "in")
    with pytest.raises(InputError, match="also an input"):
        atomic.require_apart(tmp_path / "out", [tmp_path / "absent", tmp_path / "in"])
