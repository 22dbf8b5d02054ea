"""What goes into the store and what comes out."""

import hashlib
import json
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, Literal, Self

from pydantic import BaseModel

from troth.decide.labels import as_spreadsheet
from troth.decide.matching import pipeline_of
from troth.errors import TrothError
from troth.report import Report

Action = Literal["accept", "reject", "correct"]
Status = Literal["pending", "accepted", "corrected", "rejected", "expired"]

STATUS: dict[str, Status] = {"accept": "accepted", "correct": "corrected", "reject": "rejected"}


class ConflictError(TrothError):
    """Somebody else changed it first. Nothing was written."""


@dataclass(frozen=True)
class Entry:
    """A report to store. It is queued unless its route is `accept`, and may be drawn as an audit.

    With `review=False` it is neither. `held` means that someone waits for the reviewer's answer,
    and `notify` puts that answer in the outbox. A report with a `batch` is stored only once.
    """

    report: Report
    origin: str = "check"
    review: bool = True
    held: bool = False
    notify: bool = False
    batch: str | None = None


class ClaimRuling(BaseModel):
    """`claim` counts from 1. `text` is the corrected claim, or a field's corrected value."""

    claim: int
    action: Action
    text: str | None = None


class Ruling(BaseModel):
    """A reviewer's decision. `answer` is the whole corrected answer."""

    action: Action
    answer: str | None = None
    claims: list[ClaimRuling] = []
    note: str | None = None

    def without_text(self) -> Self:
        claims = [one.model_copy(update={"text": None}) for one in self.claims]
        return self.model_copy(update={"answer": None, "note": None, "claims": claims})


@dataclass(frozen=True)
class Outcome:
    """Where review stands. `answer` may be shown to whoever asked; a higher `revision` is later."""

    id: str
    status: Status
    answer: str | None
    revision: int


@dataclass(frozen=True)
class Item:
    """A stored report. A `blind` one is an audit, whose scores no reviewer may see yet."""

    number: int
    id: str
    created: float
    origin: str
    batch: str | None
    pipeline: str
    state: Literal["open", "decided", "passed"]
    audit: Literal["fits", "certifies"] | None
    blind: bool
    held: bool
    notify: bool
    has_text: bool
    revision: int
    reviewer: str | None
    decided: float | None
    opened_by: str | None
    opened: float | None
    ruling: Ruling | None
    blind_ruling: Ruling | None
    stored: str

    @classmethod
    def of(cls, row: Mapping[Any, Any]) -> Self:
        rulings = {name: read_ruling(row[name]) for name in ("ruling", "blind_ruling")}
        values = {**row, **rulings, "stored": row["report"]}
        return cls(**{field.name: values[field.name] for field in fields(cls)})

    @cached_property
    def report(self) -> Report:
        # Not pydantic's own parser, which stops at a shallower nesting than a report may have.
        return Report.model_validate(json.loads(self.stored))

    @property
    def label(self) -> Ruling | None:
        """What calibration learns from. Sight of the score can make an audit wrong, never right."""
        if self.blind_ruling is not None and self.blind_ruling.action != "accept":
            return self.blind_ruling
        return self.ruling or self.blind_ruling

    @property
    def outcome(self) -> Outcome | None:
        """None for an answer that is not held and has no decision, unless it is in the queue."""
        if self.ruling is None and not self.held and self.state != "open":
            return None
        status: Status = STATUS[self.ruling.action] if self.ruling else "pending"
        if not self.has_text and status != "rejected":
            status = "expired"
        answer = self.ruling.answer if self.ruling and status == "corrected" else None
        if status == "accepted":
            answer = self.report.answer
        return Outcome(self.id, status, answer, self.revision)


@dataclass(frozen=True)
class Event:
    """One line of the log. It is about an `item` or about a `profile`."""

    number: int
    at: float
    reviewer: str | None
    action: str
    item: str | None
    profile: str | None
    blind: bool
    ruling: Ruling | None


@dataclass(frozen=True)
class Delivery:
    """An outcome to post. `attempts` counts this one."""

    number: int
    attempts: int
    outcome: Outcome


def read_ruling(stored: str | None) -> Ruling | None:
    return None if stored is None else Ruling.model_validate_json(stored)


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()[:32]


def answer_key(id: str | None, question: str | None, answer: str) -> str:
    """Finds the report of a user's row. The question stands in for an id that it was not given."""
    return digest(folded(answer), [folded(question)] if id is None else as_spreadsheet(id.strip()))


def folded(text: str | None) -> str:
    """The same for a text that was saved again with other spaces, line ends or accent forms."""
    return " ".join(unicodedata.normalize("NFC", text or "").split())


def pipeline_key(provenance: Mapping[str, Any]) -> str:
    """Equal for reports that one profile can route."""
    return digest(pipeline_of(provenance))[:10]


def storable(text: str) -> str:
    """PostgreSQL's text holds no NUL, and neither database holds half a character."""
    return text.encode(errors="replace").decode().replace("\0", "\ufffd")
