"""`troth sample`, `troth calibrate` and `troth route`, as one round."""

import csv
import json

import pytest

from tests.decide.simulated import answers, essays, report
from troth.io.reports import read_reports, write_reports
from troth.revise.steps import Protected


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_reports("reports.jsonl", answers())


def sheet(path):
    with open(path, encoding="utf-8-sig", newline="") as lines:  # noqa: PTH123
        return list(csv.DictReader(lines))


def fill(path, label):
    rows = [row | {"correct": "Yes" if label(row) else "no"} for row in sheet(path)]
    with open(path, "w", newline="") as out:  # noqa: PTH123
        writer = csv.DictWriter(out, rows[0], delimiter=";")
        writer.writeheader()
        writer.writerows(rows)


def by_truth():
    right = {one.id: one.extra["correct"] for one in answers()}
    return lambda row: right[row["id"]]


def test_sample_label_calibrate_route(cli, tmp_path):
    assert cli("sample", "reports.jsonl", "-n", 800, "-o", "sheet.csv").status == 0
    assert "trust" not in sheet("sheet.csv")[0]
    fill("sheet.csv", by_truth())
    assert "already holds labels" in cli("sample", "reports.jsonl", "-o", "sheet.csv").err

    ran = cli("calibrate", "reports.jsonl", "--labels", "sheet.csv", "-o", "p.json")
    assert ran.status == 0
    assert "with 95% confidence at most 5% of those are wrong" in ran.out

    ran = cli("route", "reports.jsonl", "--profile", "p.json", "-o", "once.jsonl")
    assert (ran.status, "drifted" in ran.err) == (0, False)
    assert {one.route for one in read_reports("once.jsonl")} == {"accept", "review", "reject"}
    cli("route", "once.jsonl", "--profile", "p.json", "-o", "twice.jsonl")
    assert (tmp_path / "once.jsonl").read_text() == (tmp_path / "twice.jsonl").read_text()

    write_reports("low.jsonl", [report(at, 0.3) for at in range(50)])
    assert "drifted" in cli("route", "low.jsonl", "--profile", "p.json").err
    write_reports("other.jsonl", [report(provenance={"measure": []})])
    ran = cli("route", "other.jsonl", "--profile", "p.json", "-o", "no.jsonl")
    assert (ran.status, (tmp_path / "no.jsonl").exists()) == (2, False)


def test_a_longer_sheet_extends_a_shorter_one(cli):
    short, long = (cli("sample", "reports.jsonl", "-n", n).out for n in (5, 50))
    assert long.startswith(short)
    assert short != cli("sample", "reports.jsonl", "-n", 5, "--seed", 1).out


def test_a_worst_first_sheet_certifies_only_beside_a_random_one(cli):
    cli("sample", "reports.jsonl", "-n", 300, "--worst-first", "-o", "worst.csv")
    cli("sample", "reports.jsonl", "-n", 800, "-o", "random.csv")
    assert sheet("worst.csv")[0]["id"] == min(answers(), key=lambda one: one.trust).id
    for name in ("worst.csv", "random.csv"):
        fill(name, by_truth())
    command = ("calibrate", "reports.jsonl", "--json", "--labels", "worst.csv")
    assert json.loads(cli(*command).out)["answers"]["accept"] is None
    both = json.loads(cli(*command, "--labels", "random.csv").out)["answers"]
    assert (both["certifying_rows"], both["accept"] is None) == (480, False)


def test_ids_survive_a_spreadsheet(cli):
    write_reports("odd.jsonl", [report(id, answer="=1+1") for id in ("007", "=a", "-x", "é")])
    cli("sample", "odd.jsonl", "-o", "s.csv")
    assert {row["answer"] for row in sheet("s.csv")} == {"'=1+1"}
    fill("s.csv", lambda row: row["id"] == "007")
    with open("s.csv", "a") as out:  # noqa: PTH123
        out.write("7;yes;;;;random\n")
    counts = json.loads(cli("calibrate", "odd.jsonl", "--labels", "s.csv", "--json").out)["counts"]
    assert counts["labels given twice (used once)"] == 1
    assert "reports without a label" not in counts


def test_claims_from_sheet_to_filtered_answers(cli):
    made, labels = essays()
    write_reports("essays.jsonl", made)
    cli("sample", "essays.jsonl", "--claims", "-o", "s.csv")
    fill("s.csv", lambda row: labels[row["id"], int(row["claim"])])
    ran = cli("calibrate", "essays.jsonl", "--labels", "s.csv", "--max-error", 0.2, "-o", "p.json")
    assert "at least 80% of filtered answers" in ran.out
    cli("route", "essays.jsonl", "--profile", "p.json", "--filter-claims", "-o", "out.jsonl")
    lengths = {one.extra["filtered_answer"].count("Claim") for one in read_reports("out.jsonl")}
    assert lengths >= {0, 1, 2, 3}


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("calibrate reports.jsonl -o reports.jsonl", "also an input"),
        ("calibrate reports.jsonl -o p.html", "see --html"),
        ("calibrate reports.jsonl --max-error 5", "write 5% as 0.05"),
        ("calibrate reports.jsonl --field-error /dose", "PATTERN=SHARE"),
        ("calibrate reports.jsonl --labels missing.csv", "Cannot read missing.csv"),
        ("calibrate reports.jsonl --by id", "past the limit of 200"),
        ("sample reports.jsonl reports.jsonl", "duplicate id '0'"),
        ("route reports.jsonl --profile reports.jsonl", "is not a profile"),
    ],
)
def test_bad_input_exits_2(cli, command, message):
    ran = cli(*command.split())
    assert ran.status == 2
    assert message in ran.err


def test_grouping_by_sources_that_csv_left_out_is_refused(cli):
    write_reports("reports.csv", answers())
    ran = cli("calibrate", "reports.csv", "--group", "sources")
    assert (ran.status, "CSV leaves sources out" in ran.err) == (2, True)


def test_routing_no_reports_does_not_pass(cli, tmp_path):
    assert cli("calibrate", "reports.jsonl", "-o", "p.json").status == 0
    (tmp_path / "none.jsonl").touch()
    ran = cli("route", "none.jsonl", "--profile", "p.json", "--fail-under", 0.5)
    assert (ran.status, "no reports" in ran.err) == (2, True)


def test_routing_again_still_sends_protected_text_to_a_person(cli):
    assert cli("calibrate", "reports.jsonl", "--label", "correct", "-o", "p.json").status == 0
    worst = min(read_reports("reports.jsonl"), key=lambda one: one.trust)
    guarded = worst.model_copy(update={"steps": [Protected(text="5 mg")]})
    write_reports("two.jsonl", [worst, guarded])
    cli("route", "two.jsonl", "--profile", "p.json", "-o", "routed.jsonl")
    assert [one.route for one in read_reports("routed.jsonl")] == ["reject", "review"]
