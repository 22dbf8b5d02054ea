"""Writes requests the way one model wants them, learning from what it rejects or ignores."""

import json
import re
from dataclasses import asdict, dataclass, field
from typing import Any

from troth.models.base import Request
from troth.models.openai.failures import Failure
from troth.models.prompts import alternating, with_schema_in_prompt, without_system_turns
from troth.models.schemas import is_strict

THINKING_TOKENS = 4096  # added to the output limit of a model that spends it on reasoning

# How errors refer to each thing that a request can do without, most specific first.
_NAMED = {
    "top_logprobs": r"top_logprobs",
    "logprobs": r"logprob|log.probabilit",
    "response_format": r"response_?format|response_?schema|json.?schema|json.?mode|json_object"
    r"|structured output|grammar",
    "max_completion_tokens": r"max_completion_tokens",
    "max_tokens": r"max_tokens",
    "temperature": r"temperature",
    "seed": r"\bseed\b",
    "n": r"(?<![\w\\])n\b|n_cmpl|candidate_?count|multiple candidates|number of choices",
    "system": r"\b(system|developer)\b.{0,30}(role|message|instruction|prompt)|role.{0,60}system",
}
_THIS_SCHEMA = re.compile(r"invalid schema|schema conversion|additionalproperties|grammar")


@dataclass
class Dialect:
    limit_name: str = "max_tokens"
    dropped: set[str] = field(default_factory=set)
    top_logprobs: int = 20
    thinks: bool = False
    ignores_schemas: bool = False
    _rejected_schemas: set[str] = field(default_factory=set)

    def body(self, request: Request) -> dict[str, Any]:
        """What is unset is left out, even `n=1`, which some models reject."""
        response_format = self._response_format(request.schema)
        if self.ignores_schemas or "json_schema" not in (response_format or {}):
            request = with_schema_in_prompt(request)
        turns = alternating(request.messages)
        if "system" in self.dropped:
            turns = without_system_turns(turns)
        limit = request.max_tokens
        logprobs = (request.logprobs or request.top_logprobs > 0) and "logprobs" not in self.dropped
        wanted = {
            "messages": [asdict(turn) for turn in turns],
            "n": request.n if request.n > 1 else None,
            "temperature": request.temperature,
            "seed": request.seed,
            self.limit_name: limit + THINKING_TOKENS if limit and self.thinks else limit,
            "logprobs": logprobs or None,
            "top_logprobs": (logprobs and min(request.top_logprobs, self.top_logprobs)) or None,
            "response_format": response_format,
        }
        return {k: v for k, v in wanted.items() if v is not None and k not in self.dropped}

    def adapt(self, sent: dict[str, Any], failure: Failure) -> None:
        """If the failure names something that was sent, do without it from now on."""
        has_system = any(turn["role"] == "system" for turn in sent["messages"])
        suspects = [name for name in _NAMED if name in sent or (name == "system" and has_system)]
        named = [name for name in suspects if re.search(_NAMED[name], failure.clues)]
        culprit = failure.parameter if failure.parameter in suspects else next(iter(named), None)
        if culprit == "top_logprobs":
            self.top_logprobs = 5 if sent["top_logprobs"] > 5 else 0
        elif culprit == "logprobs" and sent.get("top_logprobs", 0) > 5:
            self.top_logprobs = 5  # vLLM words its cap on alternatives as a cap on "logprobs"
        elif culprit == "response_format":
            self._reject_format(sent["response_format"], failure)
        elif culprit in ("max_tokens", "max_completion_tokens"):
            self._reject_limit(culprit, failure)
        elif culprit is not None:
            self.dropped.add(culprit)

    def _reject_limit(self, name: str, failure: Failure) -> None:
        if re.search(r"too (large|high)|at most|less than|exceed|greater than", failure.clues):
            return  # the value is at fault, and only for this request
        self.dropped.add(name)
        self.limit_name = "max_completion_tokens" if name == "max_tokens" else "max_tokens"

    def _reject_format(self, sent: dict[str, Any], failure: Failure) -> None:
        if "json_schema" in sent and _THIS_SCHEMA.search(failure.clues):
            self._rejected_schemas.add(json.dumps(sent["json_schema"]["schema"]))
        else:
            self.dropped.add(sent["type"])

    def _response_format(self, schema: dict[str, Any] | None) -> dict[str, Any] | None:
        if schema is None:
            return None
        if "json_schema" not in self.dropped and json.dumps(schema) not in self._rejected_schemas:
            spec = {"name": "reply", "schema": schema, "strict": is_strict(schema)}
            return {"type": "json_schema", "json_schema": spec}
        if "json_object" not in self.dropped and schema.get("type") == "object":
            return {"type": "json_object"}
        return None
