import asyncio
import subprocess
import sys

import pytest

import troth
from troth.decide.policy import Policy
from troth.errors import InputError, LimitError
from troth.protocols import Measurement, Message

TOWER = "The tower opened in 1889."


class Spy:
    def describe(self):
        return {"name": "spy"}

    async def measure(self, row, run):
        self.row = row
        return Measurement("supported", 0.8)


def test_a_wrong_year_is_marked_and_its_evidence_is_found():
    sources = [{"id": "a", "text": "Paris is in France."}, {"id": "b", "text": f"Hello. {TOWER}"}]
    report = troth.check("The tower opened in 1898.", sources, checker="fast")
    [claim] = report.claims
    assert report.verdict == "contradicted"
    assert [report.answer[span.start : span.end] for span in claim.spans] == ["1898"]
    evidence = claim.evidence[0]
    assert evidence.source == "b"
    assert TOWER in sources[1]["text"][evidence.start : evidence.end]


@pytest.mark.parametrize(
    ("answer", "sources", "verdict"),
    [
        (TOWER, TOWER, "supported"),
        (TOWER, None, "unchecked"),
        (TOWER, ["", " "], "unchecked"),
        ("", TOWER, "unchecked"),
        (None, TOWER, "unchecked"),
        ("I don't know.", TOWER, "abstained"),
    ],
)
def test_what_cannot_be_judged_is_never_a_pass_or_a_failure(answer, sources, verdict):
    report = troth.check(answer, sources, checker="fast")
    assert (report.verdict, report.failed) == (verdict, False)
    assert (report.route == "review") is (verdict == "unchecked")


def test_both_forms_work_in_a_running_loop_and_agree():
    async def both():
        blocking = troth.check(TOWER, TOWER, checker="fast")
        return blocking, await troth.acheck(TOWER, TOWER, checker="fast")

    blocking, awaited = asyncio.run(both())
    assert blocking.claims == awaited.claims != []


def test_arguments_reach_the_checker_and_the_profile_decides():
    spy, history = Spy(), [{"role": "user", "content": "Hi"}]
    report = troth.check(
        {"n": 1}, "a\ud83d", "q", checker=spy, history=history, profile=Policy(accept=0.9)
    )
    assert (spy.row.answer, spy.row.question) == ('{"n": 1}', "q")
    assert spy.row.history == (Message("user", "Hi"),)
    assert report.route == "review"
    assert "a\ufffd" in report.to_json()


def test_a_search_function_supplies_the_sources():
    report = troth.check("The tower opened in 1898.", index=lambda query: [TOWER], checker="fast")
    assert (report.verdict, report.sources[0].text) == ("contradicted", TOWER)


def test_bad_arguments_are_refused():
    with pytest.raises(InputError, match="llm and cascade"):
        troth.check("a", "b", checker="fast", model=str.upper)
    with pytest.raises(LimitError):
        troth.check("a" * 300_000, "b", checker="fast")


def test_a_fast_check_loads_no_heavy_library():
    heavy = {"torch", "polars", "openai", "jinja2", "onnxruntime", "matplotlib", "sklearn"}
    code = "import sys, troth; troth.check('Up 5.', 'Up 6.', checker='fast'); print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    )
    assert not heavy & set(loaded.stdout.split())
