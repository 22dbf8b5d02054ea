from dataclasses import dataclass, replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

import troth
from tests.revise.support import Literal, steps
from troth.api.ask import Asking
from troth.blocking import wait_for
from troth.io.sources import as_sources
from troth.protocols import Measurement, Row
from troth.report import Claim
from troth.revise.guard import why_worse

TRUE = ["The roof is red.", "Take 2 mg at dawn.", "Take 5 mg at dusk."]


@dataclass
class Says:
    """A user's own reviser."""

    text: str

    def describe(self):
        return {"name": "says"}

    async def revise(self, row, run):
        return replace(row, answer=self.text)


def revised(draft, text, **options):
    options = {"sources": " ".join(TRUE), "checker": Literal()} | options
    return troth.ask(answer=draft, revise=Says(text), **options)


@pytest.mark.parametrize("worse", ["The roof is blue.", "I don't know.", ""])
def test_a_revision_that_checks_worse_is_not_returned(worse):
    report = revised("The roof is red.", worse)
    assert report.answer == "The roof is red."
    assert "the revision by says was not used: it checks worse" in report.warnings[0]
    (step,) = steps(report, "revision")
    assert (step.kept, step.after, step.trust_before) == (False, worse, 0.9)


def test_not_knowing_beats_being_wrong():
    assert revised("The roof is blue.", "I don't know.").answer == "I don't know."


def test_without_evidence_a_revision_stands():
    assert revised("The roof is red.", "It is blue.", sources=None).answer == "It is blue."


SENTENCES = st.lists(st.sampled_from([*TRUE, "Owls nest there.", "Take 9 mg at dawn."]), min_size=1)


@given(SENTENCES, SENTENCES)
def test_trust_never_falls(draft, text):
    draft, text = " ".join(draft), " ".join(text)
    assert revised(draft, text).trust >= revised(draft, draft).trust


def test_worse_means_lower_trust_more_flags_or_less_checked():
    def found(trust, *verdicts):
        claims = [Claim(start=0, end=1, text="x", verdict=one) for one in verdicts]
        return Measurement(verdicts[0], trust, claims)

    assert "0.800 against 0.900" in why_worse(found(0.9, "supported"), found(0.8, "supported"))
    assert "2 flagged" in why_worse(found(0.1, "unsupported"), found(0.2, *["unsupported"] * 2))
    assert why_worse(found(0.1, "unsupported"), found(None, "unchecked"))
    assert not why_worse(found(0.1, "unsupported", "unchecked"), found(None, "unchecked"))


@pytest.mark.parametrize("text", ["The roof is red.", "Take 5 mg at dawn. Take 2 mg at dusk."])
def test_no_reviser_may_drop_or_swap_protected_text(text):
    draft = "Take 2 mg at dawn. Take 5 mg at dusk."
    report = revised(draft, text, protect=r"\d mg", sources=None)
    assert (report.answer, report.route) == (draft, "review")
    assert steps(report, "revision")[0].reason == "it changes protected text"


def test_no_text_is_checked_twice_in_one_run():
    checker = Literal()
    troth.ask(answer="Take 9 mg at dawn.", sources=TRUE, checker=checker)
    assert checker.seen == ["Take 9 mg at dawn.", "Take 2 mg at dawn."]


def test_json_is_not_traded_for_prose():
    report = revised('{"roof": "blue"}', "The roof is red.")
    assert report.answer == '{"roof": "blue"}' and "not JSON" in report.warnings[0]


@pytest.mark.parametrize(("required", "route"), [(["roof"], "accept"), (["gate"], "review")])
def test_a_repair_that_removes_a_required_field_goes_to_review(required, route):
    row = Row('{"roof": "red", "gate": "iron"}', as_sources(TRUE), schema={"required": required})
    report = wait_for(Asking(checker=Literal()).pipeline().run(row))
    assert (report.answer, report.route) == ('{"roof": "red"}', route)
