"""From what a user names to a `Model`."""

import inspect
import os
from collections.abc import Callable
from typing import Any

from troth.errors import InputError
from troth.models.base import Model
from troth.models.runnables import Runnable, is_runnable

ModelSpec = str | Model | Runnable | Callable[..., Any]


def load_model(
    spec: ModelSpec,
    *,
    base_url: str | None = None,
    cache: str | os.PathLike[str] | None = None,
    concurrency: int | None = None,
    timeout: float | None = None,
) -> Model:
    """The model that `spec` names.

    That is a model's name on an OpenAI-compatible server, `azure:DEPLOYMENT`, `hf:ORG/NAME` or
    `hf:FOLDER` to run in this process, a function, a LangChain model, or a `Model`. `cache` is a
    folder for replies.
    """
    model = _uncached(spec, base_url, concurrency, timeout)
    if cache is None:
        return model
    from troth.models.cache import CachedModel

    return CachedModel(model, cache)


def _uncached(
    spec: object, base_url: str | None, concurrency: int | None, timeout: float | None
) -> Model:
    if isinstance(spec, str) and not spec.startswith("hf:"):
        from troth.models.openai import OpenAIModel

        return OpenAIModel(spec, base_url=base_url, concurrency=concurrency, timeout=timeout)
    if base_url is not None:
        raise InputError(
            "A base URL goes with a model's name on that server, not with hf: or code."
        )
    if isinstance(spec, str):
        from troth.models.hf import HFModel

        return HFModel(spec.removeprefix("hf:"), concurrency=concurrency, timeout=timeout)
    if is_runnable(spec):
        from troth.models.langchain import LangChainModel

        return LangChainModel(spec, concurrency=concurrency, timeout=timeout)
    # A transformers network also has `generate`.
    if isinstance(spec, Model) and inspect.iscoroutinefunction(spec.generate):
        if concurrency is not None or timeout is not None:
            raise InputError("Set concurrency and timeout where the model object is made.")
        return spec
    if hasattr(getattr(spec, "chat", None), "completions"):
        raise InputError('A client needs a model\'s name: OpenAIModel("NAME", client=client).')
    if callable(spec) and not isinstance(spec, type):
        from troth.models.function import FunctionModel

        return FunctionModel(spec, concurrency=concurrency, timeout=timeout)
    raise InputError(
        'A model is a name, "hf:ORG/NAME", a function from prompt to text, a LangChain model, '
        f"or an object with `name` and an async `generate`; got {type(spec).__name__}."
    )
