import json
import subprocess
import sys
from pathlib import Path

import pytest

import troth
from tests.decide.simulated import PIPELINE, answers, awkward, report
from troth.decide.drift import DriftWatch
from troth.decide.policy import Policy
from troth.decide.profile import Profile, load_decider
from troth.errors import InputError, SetupError
from troth.report import Claim, Report, Step

STORED = Path(__file__).parents[1] / "fixtures" / "profile-1.json"


@pytest.fixture(scope="module")
def profile():
    return troth.calibrate(awkward())


def test_a_stored_profile_routes_with_numpy_alone():
    code = (
        "import sys; from troth.decide.drift import Profile, Report;"
        f"r = Report(verdict='supported', trust=0.99, provenance={PIPELINE});"
        "print(Profile.load(sys.argv[1]).decide(r).route,"
        "*{'scipy', 'sklearn', 'polars', 'matplotlib'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code, STORED]).strip() == b"accept"


def test_saving_keeps_routes_and_no_text(profile, tmp_path):
    profile.save(tmp_path / "p.json")
    loaded = Profile.load(tmp_path / "p.json")
    assert "Answer" not in (tmp_path / "p.json").read_text()
    assert all(loaded.decide(one) == profile.decide(one) for one in awkward(200, seed=1))


def test_twice_is_once_even_through_a_file_or_another_decider(profile):
    other = Profile.load(STORED)
    for one in awkward(200, seed=1):
        once = profile.decide(one)
        for between in (once, other.decide(once), Policy().decide(once)):
            again = profile.decide(Report.model_validate_json(between.to_json()))
            assert again.to_json() == once.to_json()


@pytest.mark.parametrize(
    "change",
    [
        {"verdict": "unchecked"},
        {"verdict": "contradicted"},
        {"verdict": "unsupported"},
        {"steps": [Step(kind="hold")]},
        {"code": "failed.model"},
        {"verdict": "abstained", "trust": None, "steps": [Step(kind="hold")]},
    ],
)
def test_no_trust_is_enough_for_some_rows(profile, change):
    assert profile.decide(report(trust=1.0)).route == "accept"
    assert profile.decide(report(trust=1.0).model_copy(update=change)).route == "review"


@pytest.mark.parametrize("signals", [{}, {"grounding": None}, {"grounding": float("nan")}])
def test_a_row_that_lacks_a_signal_is_not_certified(signals):
    routed = troth.calibrate(answers(), signals="grounding").decide(report(1, 1.0, signals=signals))
    assert (routed.route, routed.decision.certified) == ("review", False)
    assert "'grounding'" in routed.warnings[0]


def test_the_decision_names_the_bound(profile):
    claim = Claim(start=0, end=1, text="x", verdict="supported", trust=0.9)
    routed = profile.decide(report(trust=0.01, claims=[claim]))
    assert (routed.route, routed.signals["raw_trust"]) == ("reject", 0.01)
    assert routed.claims[0].route == "accept"
    decision = routed.decision
    assert (decision.profile, decision.certified, decision.max_error) == (profile.name, True, 0.05)


def test_a_profile_outlives_a_release_but_not_a_change_of_pipeline(profile):
    assert load_decider(profile, {**PIPELINE, "version": "9.0", "text": False}) is profile
    changed = {**PIPELINE, "measure": [{"name": "toy", "n": 3}]}
    with pytest.raises(SetupError, match=r"measure\[0\]\.n' is 5 against 3"):
        load_decider(STORED, changed)
    with pytest.raises(SetupError, match="different pipeline"):
        profile.decide(report(provenance=changed))


def test_other_deciders():
    own = Policy(accept=0.9)
    assert load_decider(own, {}) is own
    assert load_decider(None, {}) == Policy()
    with pytest.raises(InputError, match="not int"):
        load_decider(3, {})


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format": 2}, "upgrade Troth"),
        ({"answers": {"accept": 0.5}}, "at 'answers.scorer'"),
        ({"surprise": 1}, "at 'surprise'"),
        ({"reference": {"a": {"edges": [], "below": [1], "rows": 1}}}, "at 'reference.a'"),
    ],
)
def test_a_profile_that_cannot_be_trusted_is_refused(tmp_path, change, message):
    (tmp_path / "p.json").write_text(json.dumps(json.loads(STORED.read_text()) | change))
    with pytest.raises(InputError, match=message):
        Profile.load(tmp_path / "p.json")


def test_drift(profile):
    def warnings(reports, decider=profile):
        watch = DriftWatch(decider)
        for one in reports:
            watch.add(decider.decide(one))
        return " ".join(watch.warnings())

    usual = answers(300, seed=5)
    lower = [report(one.id, one.trust * 0.8) for one in usual]
    assert warnings(usual) == warnings(lower[:5]) == warnings(lower, Policy()) == ""
    assert "drifted" in warnings(lower)
    assert "go to review: 1" in warnings([report(trust=None)])


def test_drift_to_a_value_between_two_common_ones():
    usual = [report(at, 0.99 if at % 5 else 0.01) for at in range(200)]
    watch = DriftWatch(troth.calibrate(usual, [one.trust > 0.5 for one in usual]))
    for at in range(30):
        watch.add(report(at, 0.1))
    assert "drifted" in " ".join(watch.warnings())


def test_a_row_with_fewer_samples_than_at_fitting_is_not_certified():
    def sampled(one, count):
        return one.model_copy(update={"steps": [Step(kind="samples", texts=["a"] * count)]})

    fitted = troth.calibrate([sampled(one, 5) for one in answers()])
    enough, few = (fitted.decide(sampled(report(trust=0.999), count)) for count in (5, 1))
    assert (enough.route, enough.decision.certified) == ("accept", True)
    assert (few.route, few.decision.certified) == ("review", False)
    assert fitted.decide(few).warnings == few.warnings != []
