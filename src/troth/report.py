"""The result types. Every use of Troth ends in one `Report`.

Offsets are Python string indices into the text exactly as it was given, end exclusive.
"""

import hashlib
import json
import re
from collections.abc import Iterable
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, field_validator

FORMAT = 1

Verdict = Literal["contradicted", "unsupported", "unchecked", "supported", "abstained", "scored"]
ClaimVerdict = Literal[
    "contradicted", "unsupported", "unchecked", "supported", "not_a_claim", "scored"
]
Route = Literal["accept", "review", "reject"]
CitationStatus = Literal[
    "supported", "irrelevant", "misattributed", "unsupported", "invented", "unchecked"
]

FLAGGED = ("contradicted", "unsupported")
# Of two verdicts on the same words, or on one answer, the earlier stands.
WORST_FIRST = (*FLAGGED, "unchecked", "supported", "abstained", "not_a_claim", "scored")
_LABEL = re.compile(r"\s*(?:true|false|yes|no|[01](?:[.,]\d{1,4})?|)\s*", re.IGNORECASE)


class Record(BaseModel):
    """Keeps fields that it does not know, so that what a later release wrote is not lost."""

    model_config = ConfigDict(extra="allow", defer_build=True)


class Source(Record):
    """A text that an answer may rest on. `role` is set when it was a turn of a chat."""

    id: str
    role: str | None = None
    uri: str | None = None
    text: str


class Span(Record):
    start: int
    end: int


class Correction(Span):
    """The sources' own wording for a wrong span of the answer."""

    text: str


class Evidence(Record):
    """A stretch of the source whose id is `source`."""

    source: str
    start: int
    end: int
    text: str
    role: str | None = None


class Citation(Span):
    """A citation mark in the answer, and the id of the source that it names, if there is one."""

    source: str | None = None
    status: CitationStatus


class Rival(Record):
    """Another value that samples gave for a field, and the share of them that gave it."""

    value: Any
    share: float


class Claim(Record):
    """One sentence, list item or JSON field of the answer."""

    start: int
    end: int
    text: str
    path: str | None = None
    verdict: ClaimVerdict
    trust: float | None = None
    route: Route | None = None
    reason: str | None = None
    spans: list[Span] = []
    corrections: list[Correction] = []
    signals: dict[str, float | None] = {}
    rivals: list[Rival] = []
    evidence: list[Evidence] = []
    citations: list[Citation] = []

    @property
    def flagged(self) -> bool:
        return self.verdict in FLAGGED


class Decision(Record):
    """Which profile chose the route. Trust at or above `accept` passes; below `reject` fails."""

    profile: str = "default"
    certified: bool = False
    accept: float | None = None
    reject: float | None = None
    max_error: float | None = None
    confidence: float | None = None


class Step(Record):
    """One intermediate. Kinds are open: each method subclasses this with its own fields."""

    kind: str


class Usage(Record):
    calls: int = 0
    cached_calls: int = 0
    prompt_tokens: int = 0
    completion_tokens: int = 0
    seconds: float = 0.0


class Report(Record):
    """What Troth found out about one answer.

    `trust` estimates the probability that the answer has no error, and is None when nothing was
    measured. An `unchecked` report has a `reason` for people and a `code` for programs, which
    starts with `cannot_judge.` (no sources, say) or `failed.` (a broken row, a time-out).
    """

    format: int = FORMAT
    id: str | None = None
    question: str | None = None
    answer: str = ""
    verdict: Verdict
    trust: float | None = None
    route: Route = "review"
    reason: str | None = None
    code: str | None = None
    sources: list[Source] = []
    claims: list[Claim] = []
    signals: dict[str, float | None] = {}
    quotes: list[dict[str, Any]] = []
    decision: Decision = Field(default_factory=Decision)
    provenance: dict[str, Any] = {}
    warnings: list[str] = []
    steps: list[Step] = []
    usage: Usage = Field(default_factory=Usage)
    extra: dict[str, Any] = {}

    @field_validator("format")
    @classmethod
    def _readable(cls, value: int) -> int:
        if value > FORMAT:
            raise ValueError(f"this is report format {value}; upgrade Troth to read it")
        return value

    @property
    def flagged(self) -> bool:
        """Whether some claim is contradicted or unsupported."""
        return self.verdict in FLAGGED

    @property
    def failed(self) -> bool:
        """Whether something broke, so that trying again may give another result."""
        return self.code is not None and self.code.startswith("failed.")

    def to_json(self) -> str:
        """The report as one line of JSON."""
        return self.model_dump_json(serialize_as_any=True)

    def without_text(self) -> Self:
        """A copy that keeps offsets and scores, with a hash in place of each text."""
        claims = [
            claim.model_copy(
                update={
                    "text": _hashed(claim.text),
                    "reason": None,
                    "corrections": [],
                    "rivals": [],
                    "evidence": [_with_hashed_text(found) for found in claim.evidence],
                }
            )
            for claim in self.claims
        ]
        return self.model_copy(
            update={
                "question": _hashed(self.question),
                "answer": _hashed(self.answer),
                "reason": self.code,
                "sources": [
                    Source(id=source.id, role=source.role, text=_hashed(source.text))
                    for source in self.sources
                ],
                "claims": claims,
                "quotes": [_without_words(quote) for quote in self.quotes],
                "warnings": [_hashed(warning) for warning in self.warnings],
                "steps": [Step(kind=step.kind) for step in self.steps],
                "extra": {name: _label_or_hash(value) for name, value in self.extra.items()},
                "provenance": {**self.provenance, "text": False},
            }
        )

    def _repr_html_(self) -> str:
        from troth.views.notebook import render_fragment

        return render_fragment(self)

    def __rich__(self) -> Any:
        from troth.views.terminal import render_report

        return render_report(self)


def verdict_of(claims: Iterable[Claim]) -> Verdict:
    """The worst verdict that any claim has; `abstained` when there is no claim to judge."""
    found: list[Verdict] = [claim.verdict for claim in claims if claim.verdict != "not_a_claim"]
    return min(found, key=WORST_FIRST.index, default="abstained")


def _with_hashed_text(evidence: Evidence) -> Evidence:
    return evidence.model_copy(update={"text": _hashed(evidence.text)})


def _without_words(quote: dict[str, Any]) -> dict[str, Any]:
    """Only ids, numbers and the status stay, whatever else a method may have added."""
    return {
        name: value
        for name, value in quote.items()
        if name in ("source", "status", "cited") or isinstance(value, int | float | None)
    }


def _label_or_hash(value: Any) -> Any:
    """A label stays, also as the text of a spreadsheet's cell, so that calibration still works."""
    return value if isinstance(value, str) and _LABEL.fullmatch(value) else _hashed(value)


def _hashed(value: Any) -> Any:
    """Equal texts stay equal. Numbers and truth values are no text."""
    if value is None or isinstance(value, int | float):
        return value
    text = value if isinstance(value, str) else json.dumps(value, sort_keys=True, default=str)
    return "sha256:" + hashlib.sha256(text.encode(errors="replace")).hexdigest()
