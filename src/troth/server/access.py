"""Who is calling: a client, or a reviewer with a name.

With no tokens the server listens only on loopback, and whoever reaches it is the reviewer "local".
"""

import hashlib
import hmac
import time
from dataclasses import dataclass
from typing import Annotated
from urllib.parse import quote

from fastapi import Depends, HTTPException, Request

from troth.server.settings import Settings

LOCAL = "local"
COOKIE = "troth_session"
SESSION_SECONDS = 12 * 3600
TOKEN_HEADERS = ("x-troth-token", "authorization", "api-key")


@dataclass(frozen=True)
class Caller:
    reviewer: str | None = None  # the name whose token or session came with the request


async def caller(request: Request) -> Caller:
    """A client or a reviewer; anyone else is refused."""
    if (known := _identified(request)) is None:
        raise _unknown("Send a Troth token, as the API key or in X-Troth-Token.")
    return known


async def reviewer(request: Request) -> str:
    """The reviewer's name. A browser that has not signed in is sent to do so."""
    if not request.app.state.settings.tokens:
        return LOCAL
    known = _identified(request)
    if known is not None and known.reviewer is not None:
        return known.reviewer
    if known is not None:
        raise HTTPException(403, "This needs a reviewer's token, and that one is a client's.")
    if request.method == "GET" and "text/html" in request.headers.get("accept", ""):
        query = request.scope["query_string"].decode("latin-1")
        wanted = quote(request.scope["path"]) + (f"?{query}" if query else "")
        raise HTTPException(303, headers={"Location": f"/sign-in?next={quote(wanted, safe='')}"})
    raise _unknown("Sign in, or send a reviewer's token.")


Client = Annotated[Caller, Depends(caller)]
Reviewer = Annotated[str, Depends(reviewer)]


def owner_of(token: str, settings: Settings) -> Caller | None:
    for name, known in settings.reviewer_tokens.items():
        if _same(token, known):
            return Caller(name)
    return Caller() if any(_same(token, known) for known in settings.client_tokens) else None


def new_session(token: str) -> str:
    """Signed with the reviewer's own token: every server that has it agrees, until it changes."""
    return _session(token, str(int(time.time()) + SESSION_SECONDS))


def _session(token: str, expires: str) -> str:
    signature = hmac.new(token.encode(), f"troth session {expires}".encode(), hashlib.sha256)
    return f"{expires}.{signature.hexdigest()}"


def _identified(request: Request) -> Caller | None:
    settings: Settings = request.app.state.settings
    if not settings.tokens:
        return Caller()
    for header in TOKEN_HEADERS:
        words = request.headers.get(header, "").split()
        if words and (known := owner_of(words[-1], settings)):
            return known
    session = request.cookies.get(COOKIE, "")
    expires = session.partition(".")[0]
    for name, token in settings.reviewer_tokens.items():
        if _same(session, _session(token, expires)) and int(expires) > time.time():
            return Caller(name)
    return None


def _same(given: str, known: str) -> bool:
    return hmac.compare_digest(given.encode(errors="replace"), known.encode())


def _unknown(remedy: str) -> HTTPException:
    return HTTPException(401, remedy, {"WWW-Authenticate": "Bearer"})
