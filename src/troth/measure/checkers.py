"""From what a user names to the measurer that checks answers against sources."""

import os
from pathlib import Path

from troth.errors import InputError
from troth.models.load import ModelSpec, load_model
from troth.protocols import Measurer

CheckerSpec = str | os.PathLike[str] | Measurer


def load_checker(
    spec: CheckerSpec = "full", model: ModelSpec | None = None, *, local: str = "full"
) -> Measurer:
    """`full`, `small`, `fast`, `llm`, `cascade`, a folder of trained weights, or a `Measurer`.

    Only `llm` and `cascade` use `model`, and `local` is the checker that `cascade` tries first.
    All but a `Measurer` also audit quotations and citations.
    """
    if isinstance(spec, Measurer):
        return spec
    if not isinstance(spec, str | os.PathLike):
        raise InputError(f"A checker is a name, a folder or a Measurer; got {type(spec).__name__}.")
    from troth.measure.quoting.audit import Audited

    return Audited(_named(spec, model, local))


def _named(spec: str | os.PathLike[str], model: ModelSpec | None, local: str) -> Measurer:
    if spec in ("llm", "cascade"):
        if model is None:
            raise InputError(f"The {spec} checker needs a model: add --model NAME, or model=.")
        from troth.measure.judge import CascadeChecker, LLMChecker

        if spec == "llm":
            return LLMChecker(load_model(model))
        return CascadeChecker(load_model(model), local=_named(local, None, local))
    from troth.measure.grounding.checker import LocalChecker
    from troth.measure.grounding.shipped import NAMES

    if spec not in NAMES and not Path(spec).is_dir():
        raise InputError(
            f"There is no checker {os.fspath(spec)!r}. "
            "Choose full, small, fast, llm, cascade, or a folder written by `troth train checker`."
        )
    return LocalChecker(os.fspath(spec))
