"""Reads servers' many ways of failing, and says which of Troth's errors each one is."""

import random
import re
import time
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from typing import Any

from troth.errors import ContextOverflowError, ModelError, RateLimitError, SetupError, TrothError
from troth.models.openai.connection import Response
from troth.models.redaction import redacted

_OVERFLOW = re.compile(
    r"context_length_exceeded|maximum context length|exceed_context_size_error|prompt is too long"
    r"|exceeds the maximum number of tokens|longer than the context length|context (size|window)"
)
_FILTERED = re.compile(r"content_filter|content_policy|moderation")
_BAD_KEY = re.compile(r"api[ _-]?key|unauthenticated|authentication")
_NO_MODEL = re.compile(
    r"model_not_found|(invalid|unknown|not a valid|no such) model"
    r"|model\b.{0,100}(not found|does not exist)"
)
_NO_CREDIT = re.compile(r"insufficient_quota|credit balance")


@dataclass(frozen=True)
class Failure:
    status: int | None
    message: str  # the server's words, without keys
    clues: str  # those and its codes, in lower case
    parameter: str | None
    response: Response

    @property
    def overflow(self) -> bool:
        return self.status == 413 or (self.status != 429 and bool(_OVERFLOW.search(self.clues)))

    @property
    def filtered(self) -> bool:
        return self.status in (400, 403) and bool(_FILTERED.search(self.clues))

    @property
    def no_credit(self) -> bool:
        return self.status == 402 or bool(_NO_CREDIT.search(self.clues))

    @property
    def retryable(self) -> bool:
        advice = self.response.headers.get("x-should-retry")
        if self.overflow or self.no_credit or advice == "false":
            return False
        return advice == "true" or self.status in (None, 408, 409, 429, *range(500, 600))

    def wait(self, attempt: int) -> float:
        """Seconds before the next attempt: what the server asked for, or else a growing pause."""
        asked = _asked_wait(self.response.headers)
        if asked is not None and asked >= 0:
            return asked
        return min(0.5 * 2**attempt, 8.0) * random.SystemRandom().uniform(0.75, 1)

    def error(self, model: str, address: str, *, has_worked: bool) -> TrothError:
        """Once a server has replied well, nothing ends a batch: the rows done are worth keeping."""
        if self.overflow:
            return ContextOverflowError(f"the prompt is too long for {model}: {self.message}")
        if cause := self._setup_cause(model):
            return (ModelError if has_worked else SetupError)(f"{address} {cause} ({self.message})")
        if self.status == 429:
            return RateLimitError(
                f"{model} is still over its rate limit; lower --concurrency ({self.message})"
            )
        what = "dropped the connection" if self.status is None else f"gave error {self.status}"
        return ModelError(f"{model} {what}: {self.message}")

    def _setup_cause(self, model: str) -> str | None:
        status = self.status or 0
        if not self.response.connected:
            return "cannot be reached. Check --base-url, and that the server is running."
        if status in (401, 403) or (status == 400 and _BAD_KEY.search(self.clues)):
            variable = "AZURE_OPENAI_API_KEY" if model.startswith("azure:") else "OPENAI_API_KEY"
            return f"refused the key. Check {variable}."
        if self.no_credit:
            return "says that the account has no credit left."
        if status in (400, 404) and _NO_MODEL.search(self.clues):
            return f"has no model {model!r}. Check --model."
        if status in (404, 405, 501, *range(200, 400)):
            return (
                f"does not serve chat completions for {model!r}. "
                "Check --model and --base-url, which usually ends in /v1."
            )
        return None


def failure_in(response: Response) -> Failure | None:
    """None for a chat completion. A status of 200 does not prove that it is one."""
    body, status = response.body, response.status
    if isinstance(body, list) and body:
        body = body[0]
    error = _error_in(body)
    if status == 200 and error is None and isinstance(response.body, dict) and "choices" in body:
        return None
    details = error if isinstance(error, dict) else body if isinstance(body, dict) else {}
    if status == 200 and (error is not None or _looks_cut_short(body)):
        code = str(details.get("code"))
        status = int(code) if re.fullmatch(r"[45]\d\d", code) else 502
    said = str(details.get("message") or details.get("detail") or error or body or "no message")
    if said.lstrip().startswith("<"):
        said = "it sent a web page"
    inner = details.get("metadata")  # OpenRouter keeps the provider's own message here
    clues = [said, details.get("code"), details.get("type"), inner]
    return Failure(
        status,
        redacted(said, response.secrets),
        " ".join(str(clue)[:2000] for clue in clues if clue).lower(),
        str(details["param"]) if details.get("param") else None,
        response,
    )


def _error_in(body: Any) -> Any:
    if not isinstance(body, dict):
        return None
    choices = body.get("choices")
    if isinstance(choices, list) and len(choices) == 1 and isinstance(choices[0], dict):
        return body.get("error") or choices[0].get("error") or None
    return body.get("error") or None


def _looks_cut_short(body: Any) -> bool:
    return isinstance(body, str) and body.lstrip()[:1] in ("", "{")


def _asked_wait(headers: Any) -> float | None:
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1.0)):
        try:
            return float(headers.get(name, "")) * unit
        except ValueError:
            continue
    try:
        return max(0.0, parsedate_to_datetime(headers.get("retry-after")).timestamp() - time.time())
    except ValueError:
        return None
