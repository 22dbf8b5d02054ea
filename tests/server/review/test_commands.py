import csv
import json
from pathlib import Path

import pytest

from tests.decide import simulated
from tests.support.reviewing import ACCEPT, REJECT, decide, opened, record
from tests.views import examples
from troth.batch.extraction import with_field_columns
from troth.decide.policy import Policy
from troth.decide.profile import Profile
from troth.io.layout import Layout
from troth.io.reports import read_reports, write_reports
from troth.io.sheets import write_table
from troth.io.tables import read_records
from troth.server.review.rulings import completed
from troth.server.store import Filters, Ruling
from troth.training.labelled import read_labelled

ANSWERS = Path(__file__).parents[3] / "examples" / "answers.jsonl"


@pytest.fixture
def here(tmp_path, monkeypatch):
    """The store that the commands use when no flag names one."""
    monkeypatch.chdir(tmp_path)
    for name in ("TROTH_DATA", "TROTH_DB"):
        monkeypatch.delenv(name, raising=False)
    with opened("troth-data") as store:
        yield store


def items(store):
    found = [store.lookup.page(Filters(state), 0, 9999)[0] for state in ("open", "passed")]
    return {item.report.id: item for some in found for item in some}


def rule(store, id, **ruling):
    item = items(store)[id]
    decide(store, item.id, completed(item.report, Ruling(**ruling)))


def rows(path):
    return [one.values for one in read_records(path)]


def test_importing_twice_adds_nothing_and_a_bad_file_adds_nothing(cli, store, place, tmp_path):
    [(flag, value)] = place.items()
    path, flags = tmp_path / "reports.jsonl", (f"--{flag}", value)
    write_reports(path, examples.every_kind())
    path.with_name("cut.jsonl").write_bytes(path.read_bytes()[:-40])
    cut = cli("review", "import", path.with_name("cut.jsonl"), *flags)
    assert cut.status == 2 and "line 6" in cut.err and items(store) == {}
    assert "not a report" in cli("review", "import", ANSWERS, *flags).err
    assert "Added 6 of 6 reports: 4 to review" in cli("review", "import", path, *flags).out
    write_reports(again := path.with_name("again.parquet"), read_reports(path))
    assert "Added 0 of 6" in cli("review", "import", again, "--audit", "1", *flags).out
    assert len(items(store)) == 6 and store.lookup.origins() == ["reports.jsonl"]


@pytest.mark.parametrize("name", ["decisions.csv", "decisions.jsonl", "decisions.parquet"])
def test_the_trainer_s_reader_gets_labels_sources_and_spans(cli, here, name):
    wrong = examples.contradicted()
    wrong.extra |= {"Correct": "stale", "weight": "heavy", "spans": "mine"}
    write_reports("reports.jsonl", [wrong, examples.supported(), examples.hostile()])
    cli("review", "import", "reports.jsonl")
    assert "no decisions" in cli("review", "export", "-o", name).err
    rule(here, "007", action="correct", claims=[{"claim": 1, "action": "reject"}], note="=1+1")
    rule(here, "began", action="accept")
    rule(here, examples.HOSTILE, action="reject")
    assert "Wrote 3 decisions" in cli("review", "export", "-o", name).out
    for label in (None, "correct"):
        found = {one.row.id: one for one in read_labelled(name, label, False, Layout())}
        assert found["007"].row.answer == wrong.answer and found["007"].row.sources[0].text
        assert (found["007"].wrong, found["007"].spans) == (True, ((2, 20),))
        assert not found["began"].wrong and found[examples.HOSTILE].spans is None
    extra = next(one for one in read_reports(name) if one.id == "007").extra
    assert (extra["input.Correct"], extra["reviewer"], extra["note"]) == ("stale", "first", "=1+1")


def test_calibrate_certifies_an_export_on_its_audits_alone(cli, here):
    reports = list(map(Policy(accept=0.85).decide, simulated.answers(400)))
    write_reports("reports.jsonl", reports)
    cli("review", "import", "reports.jsonl", "--audit", "0.5")
    audits = here.queue.sizes()["audits"]
    while id := here.queue.next_audit("first") or here.queue.next("first", Filters()):
        decide(here, id, ACCEPT if here.get(id).report.extra["correct"] else REJECT)
    assert f"audits among them: {audits}." in cli("review", "export", "-o", "decisions.csv").out
    for given in (["decisions.csv"], ["reports.jsonl", "--labels", "decisions.csv"]):
        ran = cli("calibrate", *given, "--max-error", "0.25", "--json", "-o", "profile.json")
        finding = json.loads(ran.out)["answers"]
        assert finding["accept"] and finding["certifying_rows"] == audits - round(0.4 * audits)
    assert cli("calibrate", "decisions.csv", "-o", "profile.json").status == 0
    assert Profile.load("profile.json").reference["raw_trust"].rows == audits


def test_labels_for_fields_calibrate_each_kind(cli, here):
    write_reports("r.jsonl", [record({"name": "Ada", "dose": "1"}, str(at)) for at in range(12)])
    cli("review", "import", "r.jsonl")
    for at in range(12):
        claims = [{"claim": 2, "action": "correct", "text": "2"}]
        rule(here, str(at), **{"action": "correct", "claims": claims} if at % 2 else vars(ACCEPT))
    cli("review", "export", "--claims", "-o", "fields.csv")
    ran = cli("calibrate", "r.jsonl", "--labels", "fields.csv", "--json")
    accuracy = {one["pattern"]: one["after"]["accuracy"] for one in json.loads(ran.out)["fields"]}
    assert accuracy["/name"]["value"] == 1 > accuracy["/dose"]["value"]


@pytest.mark.slow
def test_from_checking_through_review_to_a_trained_checker(cli, here):
    examples_ = [json.loads(line) for line in ANSWERS.read_text().splitlines()]
    varied = [
        one | {"id": f"{one['id']}-{at}", "sources": [*one["sources"], f"Edition {at}."]}
        for at in range(5)
        for one in examples_
    ]
    write_table("answers.jsonl", varied)
    cli("check", "answers.jsonl", "--checker", "fast", "-o", "reports.jsonl")
    cli("review", "import", "reports.jsonl")
    for item in items(here).values():
        decide(here, item.id, REJECT if item.report.flagged else ACCEPT)
    cli("review", "export", "-o", "decisions.csv")
    ran = cli("train", "checker", "decisions.csv", "--checker", "fast", "--epochs", 1, "-o", "mine")
    assert ran.status == 0 and "of 60 rows" in ran.out, ran.err
    assert cli("check", ANSWERS, "--checker", "mine", "-o", "again.jsonl").status == 0


@pytest.mark.parametrize("name", ["answers.csv", "answers.jsonl", "answers.parquet"])
def test_apply_changes_only_the_answers_that_were_decided(cli, here, name):
    answers = {"a": "=Wrong.", "b": "Bad.", "c": "Fine.", "d": "Open.", "e": "Good.", "f": "Old."}
    trusts = {id: 0.9 if id == "e" else 0.5 for id in answers}
    reports = [examples.report(trust=trusts[id], id=id, answer=one) for id, one in answers.items()]
    write_reports("reports.jsonl", reports)
    cli("review", "import", "reports.jsonl")
    rule(here, "a", action="correct", answer="Right.")
    rule(here, "b", action="reject")
    rule(here, "c", action="accept")
    rule(here, "f", action="correct", answer="Never applied.")
    answers["f"] = "Changed since."
    own = [{"id": id, "Reply": one, "review": "mine"} for id, one in answers.items()]
    if name.endswith(".csv"):  # as a user's own program writes it, with no guard on formulas
        with Path(name).open("w", newline="") as file:
            csv.writer(file).writerows([own[0].keys(), *(row.values() for row in own)])
    else:
        write_table(name, own)
    ran = cli("review", "apply", name, "--column", "answer=reply", "-o", "out.jsonl")
    assert "1 accepted, 1 corrected, 1 not in the store, 1 not queued, 1 pending" in ran.out
    assert [(row["Reply"], row["review"], row["original_answer"]) for row in rows("out.jsonl")] == [
        ("Right.", "corrected", "=Wrong."),
        (None, "rejected", "Bad."),
        ("Fine.", "accepted", None),
        ("Open.", "pending", None),
        ("Good.", "not queued", None),
        ("Changed since.", "not in the store", None),
    ]
    assert {row["input.review"] for row in rows("out.jsonl")} == {"mine"}
    assert "also an input" in cli("review", "apply", name, "-o", name).err


def test_apply_finds_a_row_that_a_spreadsheet_saved_again(cli, here):
    write_reports("reports.jsonl", [examples.report(id="007", answer="In Zürich,\nin 1898.")])
    cli("review", "import", "reports.jsonl")
    rule(here, "007", action="correct", answer="In 1889.")
    Path("own.csv").write_text('ID;Answer\n7.0;" In\xa0Zu\u0308rich,\r\nin 1898."\n', "utf-8")
    cli("review", "apply", "own.csv", "-o", "out.csv")
    assert [(row["ID"], row["Answer"]) for row in rows("out.csv")] == [("7.0", "In 1889.")]


def test_apply_keeps_an_answer_s_form_and_tells_batches_apart(cli, here):
    said = {"role": "assistant", "content": "Yes."}
    chat = [{"role": "user", "content": "Open?"}, said, {"role": "user", "content": "Now?"}, said]
    own = [
        {"id": "1", "messages": chat},
        {"id": "visit", "answer": {"age": 41}},
        {"id": "1", "answer": "Yes.", "question": "Another?"},
    ]
    write_table("own.jsonl", own)
    asked = examples.report(id="1", question="Now?", answer="Yes.")
    write_reports("reports.jsonl", [asked, record({"age": 41})])
    cli("review", "import", "reports.jsonl")
    rule(here, "1", action="correct", answer="No.")
    rule(here, "visit", action="correct", claims=[{"claim": 1, "action": "correct", "text": "14"}])
    assert cli("review", "apply", "own.jsonl", "-o", "out.jsonl").status == 0
    first, second, third = rows("out.jsonl")
    assert first["messages"] == [*chat[:3], {"role": "assistant", "content": "No."}]
    assert second["answer"] == {"age": 14} and third["answer"] == "Yes."


def test_apply_leaves_an_earlier_turn_that_has_the_answer_s_words(cli, here):
    said = {"role": "assistant", "content": "Yes."}
    chat = [{"role": "user", "content": "Open?"}, said, {"role": "user", "content": "Now?"}]
    own = [{"id": "1", "answer": "Yes.", "messages": turns} for turns in (chat, [*chat, said])]
    write_table("own.jsonl", own)
    write_reports("reports.jsonl", [examples.report(id="1", question="Now?", answer="Yes.")])
    cli("review", "import", "reports.jsonl")
    rule(here, "1", action="correct", answer="No.")
    assert cli("review", "apply", "own.jsonl", "-o", "out.jsonl").status == 0
    before, whole = rows("out.jsonl")
    assert (before["answer"], before["messages"]) == ("No.", chat)
    assert (whole["answer"], whole["messages"]) == ("No.", [*chat, {**said, "content": "No."}])


@pytest.mark.parametrize("name", ["extracted.csv", "extracted.jsonl"])
def test_apply_corrects_extractions_field_by_field(cli, here, name):
    visit = {"id": 7, "patient": {"name": "Ada", "age": 41}, "meds": [{"dose": "10 mg"}]}
    patient = {"properties": {"name": {}, "age": {}}}
    schema = {"properties": {"id": {}, "patient": patient, "meds": {}}}
    reports = [record(visit, id) for id in ("one", "two", "three")]
    tabular = name.endswith(".csv")
    write_reports(name, [with_field_columns(one, schema) if tabular else one for one in reports])
    cli("review", "import", name)
    changes = [(3, "14"), (4, "20 mg")]
    claims = [{"claim": at, "action": "correct", "text": text} for at, text in changes]
    rule(here, "one", action="correct", claims=claims)
    rule(here, "two", action="reject")
    assert cli("review", "apply", name, "-o", "out.jsonl").status == 0
    one, two, three = rows("out.jsonl")
    fixed = {"id": 7, "patient": {"name": "Ada", "age": 14}, "meds": [{"dose": "20 mg"}]}
    assert json.loads(one["answer"]) == fixed and one["meds"] == fixed["meds"]
    assert (one["patient.age"] if tabular else one["patient"]["age"]) == 14
    assert (one["id"], one["field.id"]) == ("one", 7)
    assert one["corrected_fields"] == ["/patient/age", "/meds/0/dose"]
    assert two["meds"] is None and (three["meds"], three["review"]) == (visit["meds"], "pending")
