"""A row in and a report out; stored reports; health and metrics."""

from typing import Any

from fastapi import APIRouter, Depends, HTTPException, Request
from fastapi.responses import Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from pydantic import BaseModel
from starlette.concurrency import run_in_threadpool

from troth.errors import SetupError
from troth.io.chat import SOURCE_ROLES
from troth.io.rows import Layout
from troth.server import shapes
from troth.server.access import Client, caller
from troth.server.bodies import parsed, read_body, row_from, while_connected
from troth.server.service import Service
from troth.server.shapes import PolledSummary, Review, ServedReport, refusals, served
from troth.version import __version__

_TOWER = {"answer": "It opened in 1898.", "sources": ["The tower opened in 1889."]}
_SAMPLED = {"question": "What is 3 * 6?", "answer": "18", "samples": ["18", "eighteen", "9"]}
_WORK = {
    "check": ("Check an answer against its sources", _TOWER),
    "score": ("Say how confident an answer is", _SAMPLED),
    "ask": ("Answer a question, or revise an answer, and check it", _TOWER),
    "quote": ("Trace an answer's verbatim quotes", {**_TOWER, "answer": _TOWER["sources"][0]}),
}


def rows(service: Service) -> APIRouter:
    routes = APIRouter(prefix="/v1", tags=["rows"])

    def add(name: str, summary: str, example: dict[str, Any]) -> None:
        layout = _layout(name, service)

        async def answer(body: bytes) -> Response:
            row = await parsed(body, lambda values: row_from(values, layout))
            if name == "ask":
                service.pipelines.asking.require_usable(row)
            report = await service.run(name, row)
            report_id = await service.save(report, name, review=name != "quote")
            return _json(served(report_id, report), {"Location": f"/v1/reports/{report_id}"})

        @routes.post(
            f"/{name}",
            name=name,
            summary=summary,
            responses={200: {"model": ServedReport}, **refusals(401, 413, 415, 422, 429, 503)},
            openapi_extra=shapes.json_body(shapes.ROW, example),
        )
        async def work(request: Request) -> Response:
            return await while_connected(request.receive, answer(await read_body(request)))

    for name, (summary, example) in _WORK.items():
        add(name, summary, example)
    return routes


def reports(service: Service) -> APIRouter:
    routes = APIRouter(
        prefix="/v1/reports", tags=["reports"], responses=refusals(401, 404, 422, 503)
    )
    unknown = "There is no report with this id."

    @routes.get("/{id}", responses={200: {"model": ServedReport | PolledSummary}, **refusals(403)})
    def get_report(id: str, who: Client) -> Response:
        """The report, and what its reviewer decided.

        A report from the proxy may hold a blocked answer and the system prompt. Without
        --full-report, a client gets only its summary.
        """
        if (item := service.store.get(id)) is None:
            raise HTTPException(404, unknown)
        if item.blind and who.reviewer is not None:
            raise HTTPException(403, "This is an audit, whose scores reviewers may not see yet.")
        review = Review(**vars(item.outcome)) if item.outcome else None
        if item.origin != "proxy" or service.settings.full_report or who.reviewer is not None:
            return _json(served(item.id, item.report, review))
        return _json(PolledSummary(**shapes.summary_fields(item.id, item.report), review=review))

    @routes.delete("/{id}", status_code=204)
    def delete_report(id: str, who: Client) -> None:
        """Remove the report and all its text. The log keeps who decided what, and when."""
        if not service.store.delete(id, who.reviewer):
            raise HTTPException(404, unknown)

    return routes


def operations(service: Service) -> APIRouter:
    routes = APIRouter(tags=["operations"])

    @routes.get("/healthz", responses=refusals(503))
    async def health() -> dict[str, str]:
        """Whether the checker is loaded and the database answers. It needs no token."""
        await run_in_threadpool(service.store.ping)
        return {"status": "ok", "version": __version__}

    @routes.get(
        "/metrics",
        dependencies=[Depends(caller)],
        response_class=Response,
        responses={200: {"content": {"text/plain": {}}}, **refusals(401)},
    )
    def metrics() -> Response:
        """For Prometheus. Counters are this server's; the queue is shared."""
        try:
            service.metrics.stored(service.store.queue.sizes(), service.store.outbox.counts())
        except SetupError:
            service.metrics.stored(None, None)
        return Response(
            generate_latest(service.metrics.registry), 200, None, CONTENT_TYPE_PLAIN_0_0_4
        )

    return routes


def _layout(name: str, service: Service) -> Layout:
    """Each route reads a row as the command of its name does."""
    roles = service.settings.source_roles
    if roles is None:
        roles = ("tool",) if name == "score" else SOURCE_ROLES
    required = {"ask": [], "score": ["answer"]}.get(name, ["answer", "sources"])
    if service.settings.index is not None:
        required = required[:1]
    return Layout(roles=roles, required=required)


def _json(model: BaseModel, headers: dict[str, str] | None = None) -> Response:
    return Response(model.model_dump_json(serialize_as_any=True), 200, headers, "application/json")
