"""Runs the scripts in examples/jobs/ on real small models, each in an empty folder."""

import csv
import json
import os
import re
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.llama import llama_server  # noqa: F401
from tests.support.reviewing import decide, opened
from troth.decide.profile import Profile
from troth.io.reports import read_reports
from troth.server.store import Filters, Ruling

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.fixture
def job(tmp_path, monkeypatch, program):
    """Runs a script with these variables, and gives what it printed."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")

    def run(name, **variables):
        command = [program("sh"), EXAMPLES / "jobs" / f"{name}.sh"]
        ran = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)
        assert ran.returncode == 0, ran.stdout + ran.stderr
        return ran.stdout

    return run


@pytest.fixture
def model(llama_server):  # noqa: F811
    return {"MODEL": llama_server.name, "BASE_URL": llama_server.url}


def reports(name):
    return list(read_reports(Path(name)))


def table(name):
    with Path(name).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_the_readme_lists_every_job():
    listed = re.findall(r"\]\(jobs/(.+?)\)", (EXAMPLES / "README.md").read_text())
    assert sorted(listed) == sorted(path.name for path in (EXAMPLES / "jobs").iterdir())


@pytest.mark.slow
def test_a_ragas_export_is_audited_and_gated(job, cli):
    assert "The gate passed." in job("audit")
    verdicts = [report.verdict for report in reports("reports.jsonl")]
    assert verdicts == [*["supported"] * 2, "contradicted", *["supported"] * 2, "abstained"]
    assert cli("gate", "reports.jsonl", "--max-flagged", "0.1").status == 1


@pytest.mark.slow
def test_extracted_fields_are_calibrated_and_reviewed(job, model, cli):
    job("extract", **model)
    routed = reports("routed.jsonl")
    assert len(routed) == 4
    for report in routed:
        assert {claim.path for claim in report.claims} == {"/quantity", "/city"}
        assert all("consistency" in claim.signals for claim in report.claims)
        assert report.route != "accept"
        assert set(report.decision.fields) == {"/quantity", "/city"}
    assert "/quantity" in Path("calibration.html").read_text()
    assert [row["review"] for row in table("orders.csv")] == ["pending"] * 4

    corrected = Ruling(action="correct", answer=json.dumps({"quantity": 77, "city": "Oslo"}))
    with opened(Path("troth-data")) as store:
        decide(store, store.queue.next("first", Filters()), corrected)
    assert cli("review", "apply", "routed.jsonl", "-o", "orders.csv").status == 0
    [row] = [row for row in table("orders.csv") if row["review"] == "corrected"]
    assert (row["quantity"], row["city"]) == ("77", "Oslo")


@pytest.mark.slow
def test_the_proxy_checks_a_chatbot_that_answers_from_pdfs(job, model, program):
    program("curl")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    job("proxy", PORT=str(port), **model)
    results = re.findall(r"^\[(\w+): (\w+), trust", Path("chat.txt").read_text(), re.MULTILINE)
    assert len(results) == 2
    for action, verdict in results:
        assert verdict != "unchecked"
        assert action == "blocked" or verdict in ("supported", "abstained")
    assert b"takes one bulb of at most 40 watts" in Path("troth-data/troth.db").read_bytes()
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", port))


@pytest.mark.slow
def test_a_question_is_asked_with_memory_verification_and_a_profile(job, model):
    job("ask", **model)
    [report] = reports("answer.jsonl")
    steps = {step.kind: step for step in report.steps}
    assert len(steps["memory"].examples) == 2
    assert {"plan", "verification"} <= set(steps)
    assert any("warranty of 2 years" in source.text for source in report.sources)
    assert report.decision.profile == Profile.load("ask-profile.json").name
    assert report.route != "accept"


@pytest.mark.slow
def test_a_trained_guide_steers_a_draft(job):
    job("guide")
    assert Path("guide/guide.safetensors").is_file()
    [report] = reports("guided.jsonl")
    [step] = [step for step in report.steps if step.kind == "tokens"]
    assert step.tokens and all(0 <= token["groundedness"] <= 1 for token in step.tokens)
    assert "30 days" in report.answer
