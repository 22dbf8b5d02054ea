import csv
import json

import pytest

from tests.sources.samples import write
from troth.cli import model_options
from troth.io.reports import read_reports
from troth.models.scripted import ScriptedModel

SCHEMA = {
    "type": "object",
    "properties": {
        "patient": {"type": "object", "properties": {"name": {"type": "string"}}},
        "allergies": {"type": "array", "description": "What the patient is allergic to"},
    },
}
ADA, BO = "The patient's name is Ada. No allergies.", "The patient's name is Bo. Allergic to latex."
SCRIPT = {
    name: json.dumps({"patient": {"name": said}, "allergies": []})
    for name, said in (("Ada", "Ada"), ("Bo.", "Bo"), ("formula", "=1+1"))
}


@pytest.fixture
def extract(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(write(tmp_path, {"schema.json": json.dumps(SCHEMA)}))
    monkeypatch.setattr(model_options, "build_model", lambda *_, **__: ScriptedModel(SCRIPT))
    flags = ["--schema", "schema.json", "--model", "m", "--checker", "fast"]
    return lambda *arguments: cli("extract", *arguments, *flags)


def table(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_csv_has_a_value_and_a_trust_column_for_each_field(extract, tmp_path):
    write(tmp_path / "notes", {"a.txt": ADA, "b.md": BO, "c.pdf": "x", "d.txt": "A formula."})
    assert extract("notes", "-o", "out.csv").status == 3
    ada, bo, broken, formula = table(tmp_path / "out.csv")
    assert (ada["id"], ada["patient.name"], ada["allergies"]) == ("notes/a.txt", "Ada", "[]")
    assert float(bo["allergies.trust"]) < 0.2 < 0.7 < float(ada["allergies.trust"])
    assert (bo["patient.name.route"], bo["allergies.route"]) == ("accept", "reject")
    assert (broken["verdict"], broken["allergies"], broken["allergies.trust"]) == (
        "unchecked",
        "",
        "",
    )
    assert formula["patient.name"] == "'=1+1"
    assert len(list(read_reports(tmp_path / "out.csv"))) == 4


def test_rows_keep_their_order_ids_and_other_columns(extract, tmp_path):
    write(tmp_path, {"notes.csv": f"id,body,allergies\n7,{BO},latex\n8,,\n9,{ADA},\n"})
    assert extract("notes.csv", "--column", "text=body", "-o", "out.csv").status == 3
    rows = table(tmp_path / "out.csv")
    assert [row["id"] for row in rows] == ["7", "8", "9"]
    assert (rows[0]["input.allergies"], rows[0]["allergies"]) == ("latex", "[]")
    assert "line 3" in rows[1]["reason"]


def test_no_text_hides_the_values_too(extract, tmp_path):
    write(tmp_path, {"a.txt": ADA})
    extract("a.txt", "-o", "out.csv", "--no-text")
    assert "Ada" not in (tmp_path / "out.csv").read_text("utf-8")
    (row,) = table(tmp_path / "out.csv")
    assert (row["patient.name"], row["patient.name.route"]) == ("", "accept")


def test_routing_again_updates_the_columns_of_each_field(extract, cli, tmp_path):
    rows = [f"{ADA},yes"] * 15 + [f"{BO},no"] * 15
    write(tmp_path, {"a.csv": "\n".join(["text,correct", *rows])})
    extract("a.csv", "-o", "out.csv", "--samples", 0)
    assert table(tmp_path / "out.csv")[0]["patient.name.route"] == "accept"
    ids = [row["id"] for row in table(tmp_path / "out.csv")]
    labels = [f'"{id}",/patient/name,{at < 15}' for at, id in enumerate(ids)]
    write(tmp_path, {"labels.csv": "\n".join(["id,path,correct", *labels])})
    assert cli("calibrate", "out.csv", "--labels", "labels.csv", "-o", "p.json").status == 0

    assert cli("route", "out.csv", "--profile", "p.json", "-o", "routed.csv").status == 0
    row = table(tmp_path / "routed.csv")[0]
    name = next(one for one in json.loads(row["claims"]) if one["path"] == "/patient/name")
    assert (row["patient.name"], float(row["patient.name.trust"])) == ("Ada", name["trust"])
    assert row["patient.name.route"] == row["allergies.route"] == "review"  # too few labels

    write(tmp_path, {"b.csv": "\n".join(["text", *["A formula."] * 40])})
    assert "drifted" in extract("b.csv", "--samples", 0, "--profile", "p.json").err


def test_one_document_is_shown_and_can_fail_a_gate(extract, tmp_path):
    write(tmp_path, {"b.txt": BO})
    ran = extract("b.txt", "--fail-under", "0.5")
    assert (ran.status, "Allergic to latex" in ran.out) == (1, True)


def test_the_schema_is_not_a_document_and_an_input_is_not_overwritten(extract, tmp_path):
    write(tmp_path, {"a.csv": f"text\n{ADA}\n"})
    assert len(extract(".", "--json").out.splitlines()) == 1
    assert extract("a.csv", "-o", "a.csv").status == 2


def test_a_table_without_text_is_bad_input(extract, tmp_path):
    write(tmp_path, {"a.csv": "id,body\n1,Hi\n"})
    ran = extract("a.csv")
    assert (ran.status, "--column text=NAME" in ran.err) == (2, True)
