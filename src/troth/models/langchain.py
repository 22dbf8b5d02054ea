"""Any of LangChain's chat models as a `Model`."""

import json
import re
from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel

from troth.errors import (
    ContextOverflowError,
    DeadlineError,
    ModelError,
    RateLimitError,
    SetupError,
    TrothError,
)
from troth.models.base import Reply, Request
from troth.models.metered import MeteredModel
from troth.models.openai.completions import replies_in
from troth.models.prompts import alternating, with_schema_in_prompt
from troth.models.redaction import redacted
from troth.models.runnables import declared, innermost, invoke, is_runnable, own_name
from troth.protocols import Message, Run

# What providers' classes call each setting of a request.
_FIELDS = {
    "temperature": ("temperature",),
    "max_tokens": ("max_tokens", "max_output_tokens", "num_predict", "max_new_tokens"),
    "seed": ("seed", "random_seed"),
    "logprobs": ("logprobs",),
    "top_logprobs": ("top_logprobs",),
}
_NAMES = ("model_name", "model", "model_id", "deployment_name")
_ENDINGS = ("finish_reason", "stop_reason", "stopReason", "done_reason")
_AS_OPENAI_ENDS = {
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "safety": "content_filter",
    "recitation": "content_filter",
    "content_filtered": "content_filter",
    "guardrail_intervened": "content_filter",
}
_SETUP = {"ModelAuthenticationError", "ModelPermissionDeniedError", "ModelNotFoundError"}


class LangChainModel(MeteredModel):
    """Calls `model` once for each reply. `troth.ask` and the others wrap a bare one themselves.

    Temperature, length, seed and log-probabilities are set on a copy, where the model's class has
    such a field. One that its provider rejects is left as it was for the life of this object.
    """

    def __init__(
        self,
        model: Any,
        *,
        name: str | None = None,
        concurrency: int | None = None,
        timeout: float | None = None,
    ) -> None:
        super().__init__(name or _name(model), concurrency, timeout)
        self._model = model
        self._named = name is not None
        self._dropped: set[str] = set()
        self._has_worked = False

    @property
    def identity(self) -> str:
        settings = getattr(innermost(self._model), "_identifying_params", None)
        if self._named:
            return self.name
        if not settings:
            return f"{self.name} {self._model!r}"
        bound = self._model.kwargs if "kwargs" in declared(self._model) else {}
        return json.dumps([self.name, settings, bound], sort_keys=True, default=str)

    def _takes_n(self, request: Request) -> bool:
        return False

    async def _call(self, request: Request, run: Run) -> list[Reply]:
        turns = _turns(with_schema_in_prompt(request).messages)
        while True:
            settings = {k: v for k, v in _settings(request).items() if k not in self._dropped}
            model, used = _with_settings(self._model, settings)
            async with self._time_limit(run):
                try:
                    result = await invoke(model, turns)
                    break
                except TrothError:
                    raise
                except Exception as error:  # each provider has errors of its own
                    if not (rejected := _rejected(error, used)):
                        raise self._translated(error) from None
                    self._dropped |= rejected
        self._has_worked = True
        if request.temperature and "temperature" not in used:
            run.warn(f"{self.name} takes no temperature, so it used its own")
        counts = getattr(result, "usage_metadata", None) or {}
        run.usage.prompt_tokens += counts.get("input_tokens") or 0
        run.usage.completion_tokens += counts.get("output_tokens") or 0
        return [self._as_reply(result)]

    def _as_reply(self, result: Any) -> Reply:
        if hasattr(result, "response_metadata"):
            return _message_reply(result)
        if result is None or isinstance(result, str):
            return Reply(str(result or ""))
        if isinstance(result, BaseModel):
            return Reply(result.model_dump_json())
        if isinstance(result, dict):
            return Reply(json.dumps(result, ensure_ascii=False, default=str))
        raise SetupError(f"{self.name} returned a {type(result).__name__}, and not a message.")

    def _translated(self, error: Exception) -> TrothError:
        """Once a model has replied, nothing ends a batch: the rows done are worth keeping."""
        said = f"{self.name} raised {redacted(f'{type(error).__name__}: {error}')}"
        kinds, status = _kinds(error), getattr(error, "status_code", None)
        if "ContextOverflowError" in kinds:
            return ContextOverflowError(said)
        if "ModelRateLimitError" in kinds or status == 429:
            return RateLimitError(said)
        if "ModelTimeoutError" in kinds:
            return DeadlineError(said)
        if not self._has_worked and (kinds & _SETUP or status in (401, 403, 404)):
            return SetupError(said)
        return ModelError(said)


def _name(model: Any) -> str:
    inner = innermost(model)
    bound = model.kwargs.get("model") if "kwargs" in declared(model) else None
    names = [bound, *(getattr(inner, field, None) for field in _NAMES)]
    known = next((f":{name}" for name in names if name and isinstance(name, str)), "")
    return f"langchain:{own_name(model)}{known}"


def _turns(messages: tuple[Message, ...]) -> list[Any]:
    from langchain_core.messages import convert_to_messages

    # A tool's turn would need the id of the call that it answers.
    turns = [Message("user", one.content) if one.role == "tool" else one for one in messages]
    return convert_to_messages([(turn.role, turn.content) for turn in alternating(turns)])


def _settings(request: Request) -> dict[str, Any]:
    wanted = {
        "temperature": request.temperature,
        "max_tokens": request.max_tokens,
        "seed": request.seed,
        "logprobs": request.logprobs or request.top_logprobs > 0 or None,
        "top_logprobs": request.top_logprobs or None,
    }
    return {name: value for name, value in wanted.items() if value is not None}


def _with_settings(model: Any, settings: Mapping[str, Any]) -> tuple[Any, set[str]]:
    """A copy with the settings that it has fields for, and their names.

    Passing them to `invoke` would not do: some providers refuse that, and others ignore it.
    """
    fields = declared(model)
    update: dict[str, Any] = {}
    used: set[str] = set()
    for wrapper in ("bound", "runnable", "default", "first"):
        if wrapper in fields and is_runnable(inner := getattr(model, wrapper)):
            update[wrapper], used = _with_settings(inner, settings)
            if "fallbacks" in fields:
                update["fallbacks"] = [_with_settings(one, settings)[0] for one in model.fallbacks]
            if "kwargs" in fields:  # what was bound would win over the copy's fields
                replaced = {field for name in used for field in _FIELDS[name]}
                update["kwargs"] = {k: v for k, v in model.kwargs.items() if k not in replaced}
            return model.model_copy(update=update), used
    for name, value in settings.items():
        if field := next((field for field in _FIELDS[name] if field in fields), None):
            update[field] = value
            used.add(name)
    if settings.get("temperature") and "cache" in fields and _is_cached(model):
        update["cache"] = False  # or every sample would be the first, and agree with it
    return model.model_copy(update=update) if update else model, used


def _is_cached(model: Any) -> bool:
    from langchain_core.globals import get_llm_cache

    return get_llm_cache() is not None if model.cache is None else model.cache is not False


def _kinds(error: Exception) -> set[str]:
    return {kind.__name__ for kind in type(error).__mro__}


def _rejected(error: Exception, used: set[str]) -> set[str]:
    """The settings that a refusal of the request names. A cap on length is never given up."""
    refused = getattr(error, "status_code", None) in (400, 422)
    if not refused and "ModelInvalidRequestError" not in _kinds(error):
        return set()
    named = {name for name in used - {"max_tokens"} if re.search(rf"\b{name}\b", str(error))}
    return named | {"top_logprobs"} if "logprobs" in named else named


def _message_reply(message: Any) -> Reply:
    about, more = message.response_metadata, message.additional_kwargs
    ending = next((str(about[key]).lower() for key in _ENDINGS if about.get(key)), "stop")
    choice = {
        "message": {**more, "content": str(message.text)},
        "finish_reason": _AS_OPENAI_ENDS.get(ending, ending),
        "logprobs": about.get("logprobs"),
    }
    return replies_in({"choices": [choice]})[0]
