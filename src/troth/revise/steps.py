"""What revising leaves in `Report.steps`."""

from typing import Literal

from pydantic import Field

from troth.report import Evidence, Step


class Plan(Step):
    """The verification questions. `skipped` maps each that was not asked to the reason."""

    kind: str = "plan"
    questions: list[str]
    template: str | None = None
    skipped: dict[str, str] = Field(default_factory=dict)


class Verification(Step):
    """One verification question and its answer, which is None where none was found."""

    kind: str = "verification"
    question: str
    answer: str | None
    sources: list[str] = Field(default_factory=list)


class CrossCheck(Step):
    """Whether the answer to one verification question agrees with the draft."""

    kind: str = "cross_check"
    question: str
    verdict: Literal["agrees", "conflicts", "unknown"]


class Unreadable(Step):
    """A reply that the search agent could not use."""

    kind: str = "unreadable"
    question: str
    reason: str


class Edit(Step):
    """What repair did to one claim. Offsets are into the answer as it was before the repair."""

    kind: str = "edit"
    action: Literal["corrected", "rewritten", "removed"]
    start: int
    end: int
    before: str
    after: str
    reason: str | None = None
    evidence: list[Evidence] = Field(default_factory=list)


class Protected(Step):
    """Text that a reviser would have changed, and that was left for a person."""

    kind: str = "protected"
    text: str


class Revision(Step):
    """One reviser's whole result. When it was not `kept`, `reason` says why."""

    kind: str = "revision"
    method: str
    before: str
    after: str
    kept: bool
    reason: str | None = None
    trust_before: float | None = None
    trust_after: float | None = None
