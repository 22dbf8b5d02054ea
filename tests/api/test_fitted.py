"""Profiles that users stored go on matching the pipelines that they were fitted for."""

import json
from pathlib import Path

import pytest

import troth
from tests.support.miniature import saved
from troth.api.asking import Asking
from troth.api.check import checking
from troth.api.extract import extracting
from troth.api.score import scoring
from troth.decide.matching import pipeline_of
from troth.decide.profile import Profile
from troth.draft.decoding import DecodingOptions
from troth.errors import SetupError
from troth.models.scripted import ScriptedModel
from troth.server.pipelines import Pipelines
from troth.server.settings import Settings

pytestmark = pytest.mark.slow

FIXTURES = Path(__file__).parents[1] / "fixtures"
PROFILE = FIXTURES / "profile-1-full.json"
MODEL = ScriptedModel("x")
SCHEMA = {"type": "object", "properties": {"a": {"type": "string"}}}
BUILDERS = [
    lambda profile: checking(profile=profile),
    lambda profile: checking("fast", profile=profile),
    lambda profile: checking("cascade", MODEL, profile),
    lambda profile: Asking(model=MODEL, profile=profile).pipeline(),
    lambda profile: Asking(
        model=MODEL, signals="consistency", cove="joint", profile=profile
    ).pipeline(),
    lambda profile: scoring(MODEL, None, 5, "full", profile),
    lambda profile: extracting(SCHEMA, MODEL, profile=profile),
]
STORED = json.loads((FIXTURES / "pipelines-1.json").read_text())


def test_a_profile_keeps_the_weights_that_it_was_fitted_on():
    args = "It opened in 1889.", "The tower opened in 1889."
    report = troth.check(*args, profile=PROFILE)
    assert report.decision.certified
    assert report.provenance == troth.check(*args, checker="small").provenance
    assert report.provenance != troth.check(*args).provenance


@pytest.mark.parametrize(("build", "stored"), list(zip(BUILDERS, STORED, strict=True)))
def test_each_kind_of_pipeline_still_takes_its_profile(build, stored):
    profile = Profile.load(PROFILE).model_copy(update={"pipeline": pipeline_of(stored)})
    described = json.loads(json.dumps(build(profile).describe()))
    assert pipeline_of(described) == pipeline_of(stored)


@pytest.mark.parametrize("remembers", [False, True])
def test_a_profile_fitted_on_one_beam_keeps_one(tmp_path, remembers):
    model = saved("llama", tmp_path / "model")
    asked = {"model": model, "draft": "kwd", "checker": "fast"}
    if remembers:
        asked["memory"] = troth.Memory(tmp_path / "memory")
        asked["memory"].add([{"question": "When?", "answer": "1889"}])
    stored = Asking(**asked).pipeline().describe()
    draft = stored["draft"].get("draft", stored["draft"])
    assert (draft.pop("beams"), draft["strength"]) == (4, 3)
    draft["strength"] = 1.0
    profile = Profile.load(PROFILE).model_copy(update={"pipeline": pipeline_of(stored)})
    assert Asking(**asked, profile=profile).pipeline().describe() == stored
    with pytest.raises(SetupError, match="beams"):
        Asking(**asked, profile=profile, decoding=DecodingOptions(beams=2)).pipeline()


def test_a_server_keeps_the_weights_that_its_profile_was_fitted_on():
    served = Pipelines(Settings(profile=PROFILE))["check"]
    assert served.describe() == checking("small").describe()
    assert served.decide.name == Profile.load(PROFILE).name


def test_a_server_keeps_one_beam_while_a_profile_for_one_is_switched_on(tmp_path):
    model = saved("llama", tmp_path)
    pipelines = Pipelines(Settings(model=model, checker="fast", asking={"draft": "kwd"}))

    def for_one_beam(provenance):
        narrow = provenance["draft"] and "beams" not in provenance["draft"]
        return Profile.load(PROFILE) if narrow else None

    assert pipelines["ask"].describe()["draft"]["beams"] == 4
    pipelines.switch(for_one_beam)
    assert "beams" not in pipelines["ask"].describe()["draft"]
