"""What the stages take and give: a `Row`, the per-call `Run`, and one small protocol a stage.

A stage holds only its options, so one object can serve many calls at once. Its `describe` returns
whatever changes its scores (weights, model, prompts, sample count), as JSON values; reports keep
that under `provenance`, and a profile is tied to it.
"""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol, runtime_checkable

from troth import limits
from troth.errors import BudgetError, DeadlineError
from troth.report import Claim, Report, Source, Step, Usage, Verdict

__all__ = [
    "Budget",
    "Decider",
    "Drafter",
    "Measurement",
    "Measurer",
    "Message",
    "Retriever",
    "Reviser",
    "Row",
    "Run",
    "Sample",
    "Source",
]


@dataclass(frozen=True)
class Message:
    role: str
    content: str


@dataclass(frozen=True)
class Sample:
    """Another answer to the same question, with the confidence (0 to 1) stated for it."""

    text: str
    confidence: float | None = None


@dataclass(frozen=True)
class Row:
    """One unit of work. `answer` is the text under test, or None before it is drafted."""

    answer: str | None = None
    sources: tuple[Source, ...] = ()
    question: str | None = None
    id: str | None = None
    history: tuple[Message, ...] = ()  # earlier turns: they resolve references and support nothing
    messages: tuple[Message, ...] = ()  # the prompt that produced the answer, where it is known
    samples: tuple[Sample, ...] = ()
    schema: dict[str, Any] | None = None  # the JSON schema that the answer should follow
    extra: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        within = limits.require_within
        within(len(self.answer or ""), limits.ANSWER_CHARS, "characters in the answer")
        within(len(self.question or ""), limits.QUESTION_CHARS, "characters in the question")
        within(len(self.sources), limits.SOURCES, "sources in one row")
        within(sum(len(s.text) for s in self.sources), limits.SOURCE_CHARS, "characters of sources")
        within(len(self.samples), limits.SAMPLES, "samples in one row")


@dataclass
class Budget:
    """A cap on model calls, which many runs may share."""

    max_calls: int | None = None
    spent: int = 0


@dataclass
class Run:
    """The state of one call: what it may spend, and what it has done. Cancel its task to end it."""

    budget: Budget = field(default_factory=Budget)
    deadline: float | None = None  # on the clock of time.monotonic
    on_step: Callable[[Step], None] | None = None
    usage: Usage = field(default_factory=Usage)
    steps: list[Step] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    held: list[str] = field(default_factory=list)

    def spend_call(self) -> None:
        """Count one model call that is about to be made, or refuse it."""
        if self.deadline is not None and time.monotonic() >= self.deadline:
            raise DeadlineError("the deadline passed")
        if self.budget.max_calls is not None and self.budget.spent >= self.budget.max_calls:
            raise BudgetError(f"the cap of {self.budget.max_calls} model calls was reached")
        self.budget.spent += 1
        self.usage.calls += 1

    def record(self, step: Step) -> None:
        self.steps.append(step)
        if self.on_step is not None:
            self.on_step(step)

    def warn(self, message: str) -> None:
        if message not in self.warnings:
            self.warnings.append(message)

    def hold(self, reason: str) -> None:
        """Keep this answer from being accepted unseen, whatever its trust."""
        self.held.append(reason)


@dataclass
class Measurement:
    """What one measurer found. `verdict` is `scored` when it did not look at sources."""

    verdict: Verdict
    trust: float | None = None
    claims: list[Claim] = field(default_factory=list)
    signals: dict[str, float | None] = field(default_factory=dict)
    reason: str | None = None
    code: str | None = None
    sources: tuple[Source, ...] = ()  # any that it retrieved, beyond the row's own
    quotes: list[dict[str, Any]] = field(default_factory=list)


@runtime_checkable
class Retriever(Protocol):
    async def search(self, query: str, limit: int, run: Run) -> Sequence[Source]:
        """The best passages first. A search that did not run raises `SearchError`."""


class Stage(Protocol):
    def describe(self) -> dict[str, Any]: ...


@runtime_checkable
class Drafter(Stage, Protocol):
    async def draft(self, row: Row, run: Run) -> Row:
        """The row with an answer, and with any sources that were retrieved for it."""


@runtime_checkable
class Reviser(Stage, Protocol):
    async def revise(self, row: Row, run: Run) -> Row:
        """The row with a better answer, or unchanged."""


@runtime_checkable
class Measurer(Stage, Protocol):
    async def measure(self, row: Row, run: Run) -> Measurement: ...


@runtime_checkable
class Decider(Protocol):
    def decide(self, report: Report) -> Report:
        """A copy with its trust, route and decision set, and its claims' routes."""
