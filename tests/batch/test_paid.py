"""Finished calls are kept, and the stored form of a job stays readable."""

import shutil
from contextlib import closing
from pathlib import Path

import pytest

from troth.batch.job import open_job
from troth.batch.ledger import Ledger
from troth.batch.local import run_here
from troth.batch.runner import Plan, Runner
from troth.errors import DeadlineError, ModelError
from troth.io.reports import read_reports
from troth.models.base import Reply, Request, Token
from troth.models.scripted import ScriptedModel
from troth.pipeline import Pipeline
from troth.protocols import Measurement, Message, Row
from troth.report import Report

FIXTURE = Path(__file__).parents[1] / "fixtures" / "job-1"


class AskTwice:
    def __init__(self, script):
        self.model, self.replies = ScriptedModel(script), []

    def describe(self):
        return {"name": "ask-twice"}

    async def measure(self, row, run):
        request = Request((Message("user", row.answer),))
        for _ in range(2):
            self.replies += await self.model.generate(request, run)
        return Measurement("scored", 0.9, reason=" ".join(r.text for r in self.replies[-2:]))


def attempt(script):
    stage = AskTwice(script)
    with closing(Ledger(Path("calls.db"))) as ledger:
        ledger.forget_failures()
        runner = Runner(Plan(lambda: Pipeline([stage]), calls_at_once=1, account=ledger))
        return Report.model_validate_json(*runner.lines([(0, Row("a"))])), stage


def test_a_reply_comes_back_whole_and_the_same_request_again_is_a_new_call():
    first = Reply("one", tokens=(Token(0, 3, -0.5, (("two", float("-inf")),)),), reasoning="so")
    assert attempt([first, DeadlineError("slow")])[0].code == "failed.timeout"
    report, stage = attempt(["two"])
    assert (report.reason, report.usage.calls, stage.replies[0]) == ("one two", 2, first)
    assert attempt([])[0] == report


def test_replies_that_may_have_caused_a_failure_are_asked_for_again():
    assert attempt(["nonsense", ModelError("no use")])[0].code == "failed.model"
    assert attempt(["one", "two"])[0].reason == "one two"


@pytest.mark.parametrize("kept", [0, 20, -1])
def test_a_kept_reply_cannot_be_read_and_is_asked_for_again_if_damaged(kept):
    attempt(["quince", DeadlineError("slow")])
    with closing(Ledger(Path("calls.db"))) as ledger:
        ((request, places),) = ledger.kept(0).calls.items()
        assert b"quince" not in places[0]
        ledger.keep_call(0, request, 0, places[0][:kept])
    assert attempt(["one", "two"])[0].reason == "one two"


def test_format_1_still_resumes():
    """Row a is written, b has one of its two calls, and c finished before its turn."""
    shutil.copytree(FIXTURE, ".out.jsonl.job")
    stage = AskTwice(["new"])
    with open_job(Path("out.jsonl"), {"the input": "a, b, c"}, resume=True) as job:
        plan = Plan(lambda: Pipeline([stage]), calls_at_once=1, account=job.ledger)
        rows = [Row(name, id=name) for name in "abc"]
        list(job.reports(lambda: rows, lambda todo: run_here(plan, plan.build(), todo, 1)))
        assert job.ledger.spent() == 7
        job.finish(0)
    reasons = [report.reason for report in read_reports("out.jsonl")]
    assert reasons == ["a1 a2", "b1 new", "c1 c2"]
