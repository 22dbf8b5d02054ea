import asyncio
import json
from dataclasses import dataclass, replace

import pytest
from pydantic import ValidationError

from troth.blocking import wait_for
from troth.errors import BudgetError, ModelError
from troth.pipeline import Pipeline
from troth.protocols import Budget, Measurement, Row, Run, Source
from troth.report import Claim, Report


@dataclass
class Stage:
    """Any stage: it gives `result`, or raises it."""

    result: object

    def describe(self):
        return {"name": "mine"}

    async def measure(self, row, run):
        if isinstance(self.result, Exception):
            raise self.result
        return self.result

    async def revise(self, row, run):
        return replace(row, answer=await self.measure(row, run))

    draft = revise


SURE = Stage(Measurement("supported", 0.99))


def run(pipeline, answer="It opened."):
    return wait_for(pipeline.run(Row(answer, (Source(id="0", text="A secret."),), "Who?")))


def test_users_stages_fit_every_slot():
    report = run(Pipeline([SURE], draft=Stage("Draft."), revise=[Stage("Better.")]), None)
    assert (report.answer, report.route) == ("Better.", "accept")


def test_a_failed_revision_keeps_the_draft_and_is_never_accepted():
    report = run(Pipeline([SURE], revise=[Stage(ModelError("no reply"))]))
    assert (report.answer, report.route) == ("It opened.", "review")
    assert "no reply" in report.warnings[0]


def test_a_failed_measurer_outweighs_a_sure_one():
    report = run(Pipeline([SURE, Stage(ModelError("no reply"))]))
    assert (report.verdict, report.code, report.route) == ("unchecked", "failed.model", "review")


def test_two_measurers_share_one_claim_and_the_lower_trust_counts():
    def measurer(verdict, trust, signal):
        claim = Claim(start=0, end=2, text="It", verdict=verdict, trust=trust, signals={signal: 1})
        return Stage(Measurement(verdict, trust, [claim]))

    report = run(Pipeline([measurer("scored", 0.4, "a"), measurer("supported", 0.9, "b")]))
    (claim,) = report.claims
    assert (claim.verdict, claim.trust, set(claim.signals)) == ("supported", 0.4, {"a", "b"})
    assert (report.verdict, report.trust) == ("supported", 0.4)


def test_every_sentence_of_one_field_is_kept():
    def claim(start, verdict, **more):
        return Claim(start=start, end=9, text="", path="/summary", verdict=verdict, **more)

    judged = Measurement("contradicted", 0.1, [claim(0, "supported"), claim(5, "contradicted")])
    scored = Measurement("scored", 0.8, [claim(0, "scored", signals={"consistency": 0.8})])
    for order in ([judged, scored], [scored, judged]):
        claims = run(Pipeline([Stage(one) for one in order])).claims
        assert [c.verdict for c in claims] == ["supported", "contradicted"]
        assert all(c.signals == {"consistency": 0.8} for c in claims)


def test_runs_share_a_budget():
    budget = Budget(max_calls=1)
    Run(budget).spend_call()
    with pytest.raises(BudgetError):
        Run(budget).spend_call()


def test_blocking_calls_work_inside_a_running_loop():
    async def notebook():
        return run(Pipeline([SURE]))

    assert asyncio.run(notebook()).route == "accept"


def test_a_report_keeps_what_it_does_not_know_and_refuses_a_later_format():
    stored = {"verdict": "supported", "novel": 1, "steps": [{"kind": "later", "detail": [2]}]}
    again = json.loads(Report.model_validate(stored).to_json())
    assert (again["novel"], again["steps"]) == (1, stored["steps"])
    with pytest.raises(ValidationError, match="upgrade Troth"):
        Report.model_validate(stored | {"format": 2})


def test_without_text_leaves_none_of_it():
    line = run(Pipeline([SURE])).without_text().to_json()
    assert not any(word in line for word in ("opened", "secret", "Who"))
