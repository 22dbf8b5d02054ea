"""The JSON that the server takes and gives, as its OpenAPI description shows it."""

from typing import Any, Literal

from pydantic import BaseModel, Field

from troth.report import Report, Route, Verdict

Kind = Literal["answer", "tool_call", "small_talk", "no_sources", "empty"]
Action = Literal["passed", "repaired", "blocked", "held"]


class Review(BaseModel):
    """What became of an answer in the review queue."""

    status: Literal["pending", "accepted", "corrected", "rejected", "expired"]
    answer: str | None = Field(None, description="What to send on, once accepted or corrected.")
    revision: int = Field(description="Rises with each decision and each undo.")


class ServedReport(Report):
    """A report under the id that this server gave it."""

    row_id: str | None = Field(None, description="The id that the row came with.")
    review: Review | None = None


class Summary(BaseModel):
    """A report without any of its text."""

    id: str | None = Field(description="Null if the report could not be stored.")
    verdict: Verdict
    trust: float | None
    route: Route
    certified: bool
    code: str | None


class PolledSummary(Summary):
    review: Review | None


class ChoiceSummary(Summary):
    """What a reply through the proxy carries under `troth`."""

    kind: Kind
    action: Action
    original: str | None = Field(None, description="After a repair: the id of the first report.")
    released: int | None = Field(None, description="With --by-sentence: characters sent early.")
    report: ServedReport | None = Field(None, description="Only with --full-report.")


class Completion(BaseModel, extra="allow"):
    """The upstream's completion. Each choice has its own `troth`; this is the most doubtful."""

    troth: ChoiceSummary


class Refusal(BaseModel):
    message: str
    type: str


class Problem(BaseModel):
    error: Refusal


def served(report_id: str | None, report: Report, review: Review | None = None) -> ServedReport:
    named = {"id": report_id, "row_id": report.id, "review": review}
    return ServedReport.model_construct(**{**dict(report), **named})


def summary_fields(report_id: str | None, report: Report) -> dict[str, Any]:
    found = {name: getattr(report, name) for name in ("verdict", "trust", "route", "code")}
    return {"id": report_id, **found, "certified": report.decision.certified}


def refusals(*statuses: int) -> dict[int | str, dict[str, Any]]:
    """For a route's `responses`."""
    return {status: {"model": Problem, "description": _REFUSALS[status]} for status in statuses}


def json_body(schema: dict[str, Any], example: dict[str, Any]) -> dict[str, Any]:
    """For a route's `openapi_extra`: the routes read their bodies as files' rows are read."""
    content = {"application/json": {"schema": schema, "example": example}}
    return {"requestBody": {"required": True, "content": content}}


_REFUSALS = {
    401: "The token is missing or unknown.",
    403: "A reviewer may not see this yet.",
    404: "There is no such thing here.",
    413: "The body is larger than --max-body.",
    415: "The body is not sent as JSON.",
    422: "The body is not a usable row, or is past a limit.",
    429: "The server is at --max-requests. Retry-After says how long to wait.",
    502: "The upstream could not be reached, or its reply could not be read.",
    503: "The database cannot be reached.",
    504: "The upstream stopped answering.",
}
_TEXT = {"type": ["string", "null"]}
_TURNS = {
    "type": "array",
    "items": {
        "type": "object",
        "required": ["role"],
        "properties": {
            "role": {"enum": ["system", "developer", "user", "assistant", "tool"]},
            "content": {"type": ["string", "array", "null"]},
        },
    },
}
_SOURCE = {
    "type": ["string", "object"],
    "properties": {"id": {"type": "string"}, "text": {"type": "string"}, "uri": _TEXT},
}
ROW = {
    "type": "object",
    "description": "One row, as a line of a file has it. Other fields come back under `extra`.",
    "properties": {
        "id": {"type": ["string", "integer"], "description": "Comes back as `row_id`."},
        "answer": {"type": ["string", "object", "array"], "description": "The text under test."},
        "question": _TEXT,
        "sources": {
            "anyOf": [_SOURCE, {"type": "array", "items": _SOURCE}],
            "description": "Texts or JSON. A `uri` is only a label, and is never opened.",
        },
        "history": {**_TURNS, "description": "Earlier turns. They support nothing."},
        "messages": {**_TURNS, "description": "A chat, in place of answer, question and sources."},
        "samples": {"type": "array", "items": {"type": ["string", "object"]}},
        "schema": {"type": "object", "description": "The JSON schema of the answer."},
    },
}
CHAT = {
    "type": "object",
    "description": "It goes to the upstream as it is.",
    "required": ["messages"],
    "properties": {"model": {"type": "string"}, "messages": _TURNS, "stream": {"type": "boolean"}},
}
