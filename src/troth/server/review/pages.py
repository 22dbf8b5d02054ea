"""What every page shares. Pages are drawn here, and one script adds keys and sends changes."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache
from importlib.resources import files
from typing import Any

from fastapi import APIRouter, HTTPException
from fastapi.responses import HTMLResponse, Response
from jinja2 import ChoiceLoader, Environment, PackageLoader

from troth import limits
from troth.server.review import charts
from troth.server.review.corrections import Answer
from troth.server.service import Service
from troth.server.store import ConflictError, Store
from troth.server.store.records import STATUS
from troth.views import html, marks, quotes, wording
from troth.views.detail import around, step_fields
from troth.views.safe import one_line

_DEEDS = {
    **STATUS,
    "undo": "undid the decision on",
    "reopen": "reopened",
    "reveal": "showed the scores of",
    "delete": "deleted",
    "recalibrate": "recalibrated, which made",
    "switch": "switched on",
    "restore": "restored",
}


@dataclass(frozen=True)
class Site:
    store: Store
    service: Service

    def page(self, name: str, reviewer: str, status: int = 200, **values: Any) -> HTMLResponse:
        shared = {"settings": self.service.settings, "sizes": self.store.queue.sizes()}
        return HTMLResponse(render(name, reviewer=reviewer, **shared, **values), status)

    def missing(self, reviewer: str, what: str) -> HTMLResponse:
        return self.page("missing.html", reviewer, 404, what=what)


def render(name: str, **values: Any) -> str:
    return _environment().get_template(name).render(values)


@contextmanager
def refusing_conflicts() -> Iterator[None]:
    try:
        yield
    except ConflictError as error:
        raise HTTPException(409, str(error)) from None


def add_routes(router: APIRouter, site: Site) -> None:
    @router.get("/static/review.css")
    def style() -> Response:
        return Response(_style(), media_type="text/css")

    @router.get("/static/review.js")
    def script() -> Response:
        return Response(_static("review.js"), media_type="text/javascript")


def _static(name: str) -> str:
    return files(__package__).joinpath("static", name).read_text(encoding="utf-8")


@cache
def _style() -> str:
    """The styles of the reports that Troth writes as files, and then these pages' own."""
    shared = [render(name) for name in ("base.css", "report.css")]
    return "\n".join([*shared, charts.study_style(), _static("review.css")])


@cache
def _environment() -> Environment:
    views = html.environment()
    assert views.loader is not None
    found = views.overlay(loader=ChoiceLoader([PackageLoader(__package__), views.loader]))
    found.globals = views.globals | {
        "Answer": Answer,
        "around": around,
        "charts": charts,
        "deeds": _DEEDS,
        "limits": limits,
        "marks": marks,
        "moment": lambda seconds: datetime.fromtimestamp(seconds, UTC),
        "one_line": one_line,
        "quotes": quotes,
        "step_fields": step_fields,
        "wording": wording,
    }
    return found
