"""Checks one choice of a completion, and rules on what its client may see."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from starlette.concurrency import run_in_threadpool

from troth.errors import InputError, ModelError, SetupError
from troth.io.rows import Layout, as_row
from troth.io.values import as_text
from troth.models.base import Reply
from troth.models.replies import finished
from troth.protocols import Row
from troth.report import Report
from troth.server.log import log
from troth.server.service import Service
from troth.server.shapes import Action, ChoiceSummary, Kind, served, summary_fields

SOURCE_ROLES = ("system", "tool")  # a user who says a thing does not make it so

_PASS_NAMES = {"tool_call": "tool-calls", "small_talk": "small-talk", "no_sources": "no-sources"}
_ROUTES = ("reject", "review", "accept")


@dataclass(frozen=True)
class Said:
    """What the model put in one choice."""

    content: str = ""
    calls: Sequence[Any] = ()

    @cached_property
    def answer(self) -> str:
        """The content without the reasoning that some servers leave in it."""
        try:
            reply = finished(Reply(self.content), None)
        except ModelError:  # it is past a limit, as its check will report
            return self.content
        return self.content if reply.text == self.content.strip() else reply.text


@dataclass(frozen=True)
class Ruling:
    """If `intact`, the choice goes on as it came; else `content` and maybe its calls replace it."""

    summary: ChoiceSummary
    intact: bool = True
    content: str | None = None
    keeps_calls: bool = True

    @property
    def withheld(self) -> bool:
        return self.summary.action in ("blocked", "held")

    def finish_reason(self, said: Said, given: Any) -> Any:
        return (
            "content_filter" if self.withheld and not (said.calls and self.keeps_calls) else given
        )

    def to_json(self) -> dict[str, Any]:
        fields = self.summary.model_dump(mode="json", serialize_as_any=True)
        optional = ("original", "released", "report")
        return {k: value for k, value in fields.items() if value is not None or k not in optional}


def most_doubtful(rulings: Sequence[Ruling]) -> Ruling:
    def doubt(ruling: Ruling) -> tuple[bool, int, float]:
        found = ruling.summary
        return (
            not ruling.withheld,
            _ROUTES.index(found.route),
            1 if found.trust is None else found.trust,
        )

    return min(rulings, key=doubt)


class Turn:
    """One request through the proxy."""

    def __init__(self, service: Service, request: dict[str, Any]) -> None:
        self._service, self._request = service, request
        self.settings = service.settings
        self.withholds = self.settings.on_doubt != "annotate"

    async def rule(self, said: Said, released: str | None = None) -> Ruling:
        """`released` is the start of the content, where that was sent on sentence by sentence."""
        if said.answer.strip():
            report = await self._report("check", said.answer)
            kind = _kind(report)
        else:
            report, kind = await self._wordless(said)
        calls_pass = not said.calls or "tool-calls" in self.settings.passes
        passes = self._passes(report, kind) and calls_pass
        if not passes and report.route == "accept":
            report = report.model_copy(update={"route": "review"})
        if released is not None:
            decision = report.decision.model_copy(update={"certified": False})
            report = report.model_copy(update={"decision": decision})

        action: Action = "passed" if passes or not self.withholds else "blocked"
        # An agent cannot wait for a person, so words beside a tool call are dropped, not held.
        beside_calls = bool(said.calls) and calls_pass
        holds = action == "blocked" and self.settings.on_doubt == "hold" and not beside_calls
        report_id = await self._save(report, held=holds, review=kind == "answer" or not passes)
        notes: dict[str, Any] = {"released": None if released is None else len(released)}
        content = None if beside_calls else self.settings.block_message
        if action == "passed":
            content = said.answer or None
        elif holds and report_id is not None:
            action, content = "held", self.settings.hold_message
        elif calls_pass and (repaired := await self._repaired(report, released or "")):
            action, content, notes["original"] = "repaired", repaired.answer, report_id
            report, report_id = repaired, await self._save(repaired, held=False, review=False)

        self._service.metrics.actions.labels(action).inc()
        if self.settings.full_report:
            notes["report"] = served(report_id, report)
        fields = summary_fields(report_id, report)
        summary = ChoiceSummary(**fields, kind=kind, action=action, **notes)
        intact = action == "passed" and (not self.withholds or said.answer == said.content)
        return Ruling(summary, intact, content, calls_pass)

    async def allows(self, text: str) -> bool:
        """Whether a part of an answer may go out before the rest is written. Nothing is stored."""
        report = await self._report("check", text)
        return self._passes(report, _kind(report))

    def _passes(self, report: Report, kind: Kind) -> bool:
        if kind in ("answer", "empty"):
            return kind == "empty" or report.route == "accept"
        # A profile may say that answers which assert nothing go to review.
        barred = kind == "small_talk" and report.route != "accept"
        return _PASS_NAMES[kind] in self.settings.passes and not barred

    async def _wordless(self, said: Said) -> tuple[Report, Kind]:
        kind: Kind = "tool_call" if said.calls else "empty"
        reason, code = "the reply has no text", "cannot_judge.empty_answer"
        if said.calls:
            reason, code = "the reply is a tool call", "cannot_judge.tool_call"
        try:
            row = await self._row("")
        except InputError:
            row = Row()
        report = self._service.unchecked("check", row, reason, code)
        return report.model_copy(update={"answer": as_text(said.calls or None)}), kind

    async def _repaired(self, report: Report, released: str) -> Report | None:
        """None unless something of the answer is left, is accepted, and starts as it was sent."""
        if self.settings.on_doubt != "repair" or not report.flagged:
            return None
        repaired = await self._report("repair", report.answer)
        usable = repaired.route == "accept" and repaired.verdict != "abstained"
        return repaired if usable and repaired.answer.startswith(released) else None

    async def _report(self, pipeline: str, answer: str) -> Report:
        row = Row()
        try:
            row = await self._row(answer)
            return await self._service.run(pipeline, row)
        except InputError as error:
            report = self._service.unchecked(pipeline, row, str(error), "failed.row")
            return report.model_copy(update={"answer": answer})

    async def _row(self, answer: str) -> Row:
        return replace(await self._prompt, answer=answer)

    @cached_property
    def _prompt(self) -> asyncio.Future[Row]:
        """Read only once there is an answer, so that the first token does not wait for it."""
        roles = self.settings.source_roles
        layout = Layout(roles=SOURCE_ROLES if roles is None else roles, required=())
        values = {"messages": self._request.get("messages")}
        match self._request.get("response_format"):
            case {"json_schema": {"schema": dict(schema)}}:
                values["schema"] = schema
        return asyncio.ensure_future(run_in_threadpool(as_row, values, layout))

    async def _save(self, report: Report, *, held: bool, review: bool) -> str | None:
        """The chatbot goes on answering while the database is away."""
        try:
            return await self._service.save(report, "proxy", held=held, review=review)
        except SetupError as error:
            log.error("A report was not stored: %s", error)
            return None


def _kind(report: Report) -> Kind:
    if report.code == "cannot_judge.no_sources":
        return "no_sources"
    return "small_talk" if report.verdict == "abstained" and not report.failed else "answer"
