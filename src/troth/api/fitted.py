"""Keeps a stored profile with the weights that it was fitted on."""

import json
from os import PathLike

from troth.measure.checkers import CheckerSpec
from troth.models.load import ModelSpec, load_model
from troth.protocols import Decider


def as_fitted(
    checker: CheckerSpec, model: ModelSpec | None, profile: str | PathLike[str] | Decider | None
) -> CheckerSpec:
    """A profile fitted on the small checker's scores takes that checker in place of the default."""
    if profile is None or checker not in ("full", "cascade"):
        return checker
    from troth.decide.profile import Profile
    from troth.measure.grounding.shipped import shipped

    fitted = Profile.load(profile) if isinstance(profile, str | PathLike) else profile
    pipeline = fitted.pipeline if isinstance(fitted, Profile) else None
    if shipped("small").fingerprint not in json.dumps(pipeline):
        return checker
    if checker == "full":
        return "small"
    from troth.measure.grounding.checker import LocalChecker
    from troth.measure.judge import CascadeChecker
    from troth.measure.quoting.audit import Audited

    local = LocalChecker("small")
    return checker if model is None else Audited(CascadeChecker(load_model(model), local=local))
