"""Keeps a stored profile with the weights and the search that it was fitted on."""

import json
from dataclasses import replace
from os import PathLike
from typing import TYPE_CHECKING, Any

from troth.measure.checkers import CheckerSpec, load_checker
from troth.models.load import ModelSpec
from troth.protocols import Decider

if TYPE_CHECKING:
    from troth.draft.decoding import DecodingOptions

ProfileSpec = str | PathLike[str] | Decider | None


def as_fitted(checker: CheckerSpec, model: ModelSpec | None, profile: ProfileSpec) -> CheckerSpec:
    """A profile fitted on the small checker's scores takes that checker in place of the default."""
    if profile is None or checker not in ("full", "cascade"):
        return checker
    from troth.measure.grounding.shipped import shipped

    if shipped("small").fingerprint not in json.dumps(_pipeline(profile)):
        return checker
    if checker == "full":
        return "small"
    return checker if model is None else load_checker(checker, model, local="small")


def decoding_as_fitted(
    options: "DecodingOptions | None", profile: ProfileSpec
) -> "DecodingOptions | None":
    """A profile fitted on kwd with one beam takes one in place of the default."""
    draft = _pipeline(profile).get("draft") or {}
    if draft.get("name") == "memory":
        draft = draft["draft"]
    if draft.get("name") != "kwd" or "beams" in draft:
        return options
    return with_one_beam(options)


def with_one_beam(options: "DecodingOptions | None") -> "DecodingOptions":
    """Unless `options` name a number of beams."""
    from troth.draft.decoding import DecodingOptions

    options = options or DecodingOptions()
    return replace(options, beams=options.beams or 1)


def _pipeline(profile: ProfileSpec) -> dict[str, Any]:
    from troth.decide.profile import Profile

    fitted = Profile.load(profile) if isinstance(profile, str | PathLike) else profile
    return fitted.pipeline if isinstance(fitted, Profile) else {}
