"""The queue, audits, one item with its decisions, the log, and the playground."""

import re
from dataclasses import asdict, replace
from functools import partial
from typing import Annotated, Any, Literal
from urllib.parse import urlencode

from fastapi import APIRouter, Body, Depends, HTTPException, Query
from fastapi.responses import HTMLResponse, RedirectResponse, Response
from jinja2 import TemplateError
from starlette.concurrency import run_in_threadpool

from troth import limits
from troth.errors import InputError
from troth.io.layout import Layout
from troth.io.rows import as_row
from troth.server.access import Reviewer
from troth.server.review.pages import Site, refusing_conflicts, render
from troth.server.review.rulings import completed
from troth.server.store import Filters, Item, Ruling

ROWS = 50  # on one page of a list

Revision = Annotated[int, Body(embed=True)]
Text = Annotated[str, Body()]


class Decision(Ruling):
    revision: int


def _filters(
    state: Literal["open", "decided", "passed"] = "open",
    route: str = "",
    verdict: str = "",
    origin: str = "",
    search: Annotated[str, Query(max_length=limits.SEARCH_CHARS)] = "",
) -> Filters:
    return Filters(state, route, verdict, origin, search.strip())


Filtered = Annotated[Filters, Depends(_filters)]


def _query(filters: Filters, **changes: Any) -> str:
    """The end of an address that keeps the filters."""
    usual = asdict(Filters())
    given = {k: v for k, v in (asdict(filters) | changes).items() if v and v != usual.get(k)}
    return f"?{urlencode(given)}" if given else ""


def add_routes(router: APIRouter, site: Site) -> None:
    _add_lists(router, site)
    _add_item(router, site)
    _add_playground(router, site)


def _add_lists(router: APIRouter, site: Site) -> None:
    store = site.store

    @router.get("/")
    def with_slash() -> Response:
        return RedirectResponse("/review")

    @router.get("")
    def queue(
        reviewer: Reviewer, filters: Filtered, page: Annotated[int, Query(ge=1, le=10**7)] = 1
    ) -> Response:
        found, total = store.lookup.page(filters, (page - 1) * ROWS, ROWS)
        return site.page(
            "queue.html",
            reviewer,
            found=found,
            total=total,
            page=page,
            rows=ROWS,
            filters=filters,
            narrowed=filters != Filters(filters.state),
            origins=store.lookup.origins(),
            query=lambda **changes: _query(filters, **changes),
        )

    @router.get("/next")
    def next_item(reviewer: Reviewer, filters: Filtered, after: str | None = None) -> Response:
        filters = replace(filters, state="open")
        id = store.queue.next(reviewer, filters, after)
        return RedirectResponse((f"/review/items/{id}" if id else "/review") + _query(filters), 303)

    @router.get("/audits")
    def audits(reviewer: Reviewer) -> Response:
        found, total = store.lookup.answered_audits(ROWS)
        return site.page("audits.html", reviewer, found=found, total=total)

    @router.get("/audits/next")
    def next_audit(reviewer: Reviewer) -> Response:
        id = store.queue.next_audit(reviewer)
        return RedirectResponse(f"/review/items/{id}" if id else "/review/audits", 303)

    @router.get("/log")
    def log(
        reviewer: Reviewer, before: Annotated[int | None, Query(ge=0, le=2**62)] = None
    ) -> Response:
        events = store.queue.history(before=before, limit=ROWS + 1)
        about = {id: store.get(id) for id in {event.item for event in events} if id}
        older = events[ROWS - 1].number if len(events) > ROWS else None
        return site.page("log.html", reviewer, events=events[:ROWS], about=about, older=older)


def _add_item(router: APIRouter, site: Site) -> None:
    store = site.store

    def existing(id: str) -> Item:
        if (item := store.get(id)) is None:
            raise HTTPException(404, "There is no such item; it may have been deleted.")
        return item

    @router.get("/items/{id}")
    def show(id: str, reviewer: Reviewer, filters: Filtered) -> Response:
        mine = store.queue.open(id, reviewer)
        if (item := store.get(id)) is None:
            return site.missing(reviewer, "item")
        onward = "/review/next" + _query(filters, state="open", after=id)
        page = partial(
            site.page,
            "item.html",
            reviewer,
            item=item,
            taken=item.state == "open" and not mine and item.opened_by not in (None, reviewer),
            history=store.queue.history(id),
            back="/review/audits" if item.blind else "/review" + _query(filters),
            onward="/review/audits/next" if item.blind else onward,
        )
        try:
            return page(report=item.report)
        except (TemplateError, TypeError, ValueError):
            # An import may hold anything in these two, and the item must not stop the queue.
            warnings = [*item.report.warnings, "its steps and quotes cannot be shown"]
            plain = {"steps": [], "quotes": [], "warnings": warnings}
            return page(report=item.report.model_copy(update=plain))

    @router.post("/items/{id}/decision")
    def decide(id: str, reviewer: Reviewer, decision: Decision) -> dict[str, Any]:
        item = existing(id)
        ruling = completed(item.report, decision) if item.has_text else decision
        with refusing_conflicts():
            item = store.queue.decide(id, decision.revision, reviewer, ruling)
        return _standing(item)

    @router.post("/items/{id}/undo")
    def undo(id: str, reviewer: Reviewer, revision: Revision) -> dict[str, Any]:
        with refusing_conflicts():
            return _standing(store.queue.reopen(existing(id).id, revision, reviewer))

    @router.post("/items/{id}/reveal")
    def reveal(id: str, reviewer: Reviewer, revision: Revision) -> dict[str, Any]:
        with refusing_conflicts():
            store.queue.reveal(existing(id).id, revision, reviewer)
        return {}


def _standing(item: Item) -> dict[str, Any]:
    assert item.outcome is not None
    return {"id": item.id, "status": item.outcome.status, "revision": item.revision}


def _add_playground(router: APIRouter, site: Site) -> None:
    @router.get("/playground")
    def playground(reviewer: Reviewer, example: bool = False) -> Response:
        return site.page("playground.html", reviewer, example=example)

    @router.post("/playground")
    async def try_it(
        reviewer: Reviewer, answer: Text, sources: Text = "", question: Text = ""
    ) -> Response:
        if not answer.strip():
            raise InputError("Paste an answer to check.")
        texts = [text.strip() for text in re.split(r"(?m)^---+[ \t\r]*$", sources) if text.strip()]
        values = {"answer": answer, "sources": texts, "question": question}
        row = await run_in_threadpool(as_row, values, Layout(required=("answer",)))
        report = await site.service.run("check", row)
        return HTMLResponse(await run_in_threadpool(render, "result.html", report=report))
