"""Any Python function as a model."""

import inspect
import json
from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from typing import Any

from pydantic import BaseModel

from troth.errors import InputError, ModelError, SetupError, TrothError
from troth.models.base import Reply, Request
from troth.models.metered import MeteredModel
from troth.models.prompts import as_text, with_schema_in_prompt
from troth.models.redaction import redacted
from troth.models.slots import in_thread
from troth.protocols import Run

_OPTIONS = ("temperature", "max_tokens", "seed", "schema")


class FunctionModel(MeteredModel):
    """Calls `function`, plain or async, once for each reply.

    It is given the prompt as one string or, if its first parameter is named `messages`, as a list
    of `{"role", "content"}`. Of `temperature`, `max_tokens`, `seed` and `schema` it is given those
    that it names. It returns text, a dictionary or pydantic object (taken as JSON), or a `Reply`.
    A plain function runs in up to `concurrency` threads at once.
    """

    def __init__(
        self,
        function: Callable[..., Any],
        *,
        name: str | None = None,
        concurrency: int | None = None,
        timeout: float | None = None,
    ) -> None:
        own_name = getattr(function, "__qualname__", f"<{type(function).__name__}>")
        super().__init__(name or f"function:{own_name}", concurrency, timeout)
        self._function = function
        try:
            parameters = list(inspect.signature(function).parameters.values())
        except ValueError:  # some functions written in C have no signature
            parameters = [inspect.Parameter("prompt", inspect.Parameter.POSITIONAL_ONLY)]
        required = [
            p.name
            for p in parameters[1:]
            if p.default is p.empty and p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)
        ]
        if not parameters or set(required) - set(_OPTIONS):
            raise InputError(
                f"{self.name} must take the prompt (or `messages`) first, and may require only "
                f"{', '.join(_OPTIONS)} beside it."
            )
        self._wants_messages = parameters[0].name == "messages"
        self._options = {p.name: p.name in required for p in parameters[1:] if p.name in _OPTIONS}

    def _takes_n(self, request: Request) -> bool:
        return False

    async def _call(self, request: Request, run: Run) -> list[Reply]:
        if "schema" not in self._options:
            request = with_schema_in_prompt(request)
        turns = request.messages
        prompt = [asdict(turn) for turn in turns] if self._wants_messages else as_text(turns)
        options = {
            name: getattr(request, name)
            for name, required in self._options.items()
            if required or getattr(request, name) is not None
        }
        call = partial(self._function, prompt, **options)
        async with self._time_limit(run):
            try:
                is_async = inspect.iscoroutinefunction(self._function)
                result = call() if is_async else await in_thread(call)
                if inspect.isawaitable(result):
                    result = await result
            except TrothError:
                raise
            except Exception as error:
                said = redacted(f"{type(error).__name__}: {error}")
                raise ModelError(f"{self.name} raised {said}") from None
        return [self._as_reply(result)]

    def _as_reply(self, result: Any) -> Reply:
        if isinstance(result, Reply):
            return result
        if result is None or isinstance(result, str):
            return Reply(result or "")
        if hasattr(result, "content") and (hasattr(result, "role") or hasattr(result, "type")):
            return self._as_reply(result.content)  # a chat message of OpenAI's or LangChain's
        if isinstance(result, BaseModel) and not hasattr(result, "choices"):
            return Reply(result.model_dump_json())
        if isinstance(result, dict | list | int | float):
            return Reply(json.dumps(result, ensure_ascii=False, default=str))
        raise SetupError(
            f"{self.name} returned a {type(result).__name__}; return the reply's text."
        )
