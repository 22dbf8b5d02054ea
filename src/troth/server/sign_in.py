"""The page where a reviewer trades their token for a session cookie."""

import base64
import hashlib
import re
from functools import cache
from importlib.resources import files
from typing import Annotated

from fastapi import APIRouter, Form, Request
from fastapi.responses import HTMLResponse, RedirectResponse, Response
from jinja2 import Template

from troth.server.access import COOKIE, SESSION_SECONDS, new_session, owner_of
from troth.server.guards import CONTENT_POLICY
from troth.views.html import environment

HOME = "/review"
_FORM_BYTES = 16_384
_OWN_PATH = re.compile(r"/(?!/)[!-\[\]-~]*")  # browsers read // and /\ as another site

router = APIRouter(include_in_schema=False)


@router.get("/")
async def home() -> Response:
    return RedirectResponse(HOME)


@router.get("/sign-in")
async def ask_for_token(request: Request, next: str = HOME) -> Response:
    if not request.app.state.settings.tokens:
        return RedirectResponse(HOME)
    return _page(request, next)


@router.post("/sign-in", max_body_size=_FORM_BYTES)
async def sign_in(
    request: Request, token: Annotated[str, Form()] = "", next: Annotated[str, Form()] = HOME
) -> Response:
    known = owner_of(token.strip(), request.app.state.settings)
    if known is None or known.reviewer is None:
        return _page(request, next, refused=True)
    response = RedirectResponse(next if _OWN_PATH.fullmatch(next) else HOME, 303)
    # Behind a proxy that ends TLS, only the browser's Origin says that the page came over it.
    secure = request.headers.get("origin", request.url.scheme).startswith("https")
    response.set_cookie(
        COOKIE, new_session(token.strip()), SESSION_SECONDS, httponly=True, secure=secure
    )
    return response


@router.post("/sign-out")
async def sign_out() -> Response:
    response = RedirectResponse("/sign-in", 303)
    response.delete_cookie(COOKIE)
    return response


def _page(request: Request, next: str, refused: bool = False) -> Response:
    anyone = bool(request.app.state.settings.reviewer_tokens)
    page = _template().render(next=next, refused=refused, anyone=anyone)
    style = page.partition("<style>")[2].partition("</style>")[0]
    digest = base64.b64encode(hashlib.sha256(style.encode()).digest()).decode()
    policy = CONTENT_POLICY.replace("style-src 'self'", f"style-src 'sha256-{digest}'")
    return HTMLResponse(page, 401 if refused else 200, {"Content-Security-Policy": policy})


@cache
def _template() -> Template:
    return environment().from_string(files("troth.server").joinpath("sign_in.html").read_text())
