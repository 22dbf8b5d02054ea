"""The `Model` protocol: one method from a request to its replies."""

from dataclasses import dataclass
from typing import Any, Literal, Protocol, runtime_checkable

from troth.errors import ModelError
from troth.protocols import Message, Run


@dataclass(frozen=True)
class Request:
    """What is None is left to the model's own default."""

    messages: tuple[Message, ...]
    n: int = 1
    temperature: float | None = None
    max_tokens: int | None = None
    seed: int | None = None
    schema: dict[str, Any] | None = None  # a JSON schema for the reply
    logprobs: bool = False
    top_logprobs: int = 0


@dataclass(frozen=True)
class Token:
    """One token of a reply, with offsets into `Reply.text`."""

    start: int
    end: int
    logprob: float
    alternatives: tuple[tuple[str, float], ...] = ()


@dataclass(frozen=True)
class Reply:
    """`text` is without reasoning. `tokens` is None where the model gave no log-probabilities."""

    text: str
    problem: Literal["empty", "refused", "cut_off", "filtered", "off_schema"] | None = None
    tokens: tuple[Token, ...] | None = None
    reasoning: str | None = None

    def usable_text(self) -> str:
        """The text, or a `ModelError` that says why there is none to use."""
        if self.problem is not None:
            raise ModelError(f"the model's reply was {self.problem.replace('_', ' ')}")
        return self.text


@runtime_checkable
class Model(Protocol):
    @property
    def name(self) -> str:
        """Recorded in reports, so it holds no secret."""

    async def generate(self, request: Request, run: Run) -> list[Reply]:
        """Up to `request.n` replies, at least one.

        Calls `run.spend_call()` before each call, and adds its tokens to `run.usage`. Raises a
        `StepError` when this request failed, and a `SetupError` when every request would.
        """
