"""What every request passes before a route sees it, and the headers that every reply gets."""

import ipaddress
import math
import time
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from troth.server.log import log_fault
from troth.server.metrics import Metrics
from troth.server.problems import CLIENT_LEFT, problem
from troth.server.settings import Settings

CONTENT_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)
_HEADERS = {
    "content-security-policy": CONTENT_POLICY,
    "x-content-type-options": "nosniff",
    "x-frame-options": "DENY",
    "cross-origin-resource-policy": "same-origin",
    "referrer-policy": "same-origin",  # under no-referrer, a page's own forms lose their Origin
    "cache-control": "no-store",
}
_LONGEST_RETRY = 30  # seconds; OpenAI's clients do not obey a much longer one


class Guards:
    """Refuses unknown hosts, other sites' requests and overload, and counts what it lets by."""

    def __init__(self, app: ASGIApp, settings: Settings, metrics: Metrics) -> None:
        self._app, self._metrics = app, metrics
        self._names = {name.lower() for name in ("localhost", settings.host, *settings.allow_hosts)}
        self._room, self._working = settings.max_requests, 0
        self._usual_seconds = 1.0
        metrics.working.set_function(lambda: self._working)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        started, status = time.perf_counter(), CLIENT_LEFT

        async def send_guarded(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status, headers = message["status"], MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        # Reviewers, polling and probes still get through when the checks are overloaded.
        is_work = scope["method"] == "POST" and scope["path"].startswith("/v1/")
        refusal = self._foreign(scope) or (self._overloaded() if is_work else None)
        admitted = is_work and refusal is None
        self._working += admitted
        try:
            await (refusal or self._app)(scope, receive, send_guarded)
        except Exception as error:  # uvicorn would log its message
            log_fault("A request", error)
            if status == CLIENT_LEFT:  # nothing is sent yet; else uvicorn cuts the reply off
                failure = problem(500, "Troth failed on this request; its log has the cause.")
                await failure(scope, receive, send_guarded)
            status = 500
        finally:
            self._working -= admitted
            seconds = time.perf_counter() - started
            if admitted and status == 200:
                self._usual_seconds += (seconds - self._usual_seconds) / 10
            self._metrics.answered(getattr(scope.get("route"), "path", "none"), status, seconds)

    def _foreign(self, scope: Scope) -> Response | None:
        headers = Headers(scope=scope)
        if not self._is_own(headers.get("host", "")):
            return problem(400, "This server does not answer to that name; see --allow-host.")
        if _is_cross_site(scope["method"], headers):
            return problem(403, "Pages on other sites may not call this server.")
        return None

    def _is_own(self, host: str) -> bool:
        """DNS rebinding needs a name, so any address will do."""
        try:
            name = urlsplit(f"//{host}").hostname or ""
            return "@" not in host and (name in self._names or bool(ipaddress.ip_address(name)))
        except ValueError:
            return False

    def _overloaded(self) -> Response | None:
        if self._working < self._room:
            return None
        wait = min(math.ceil(self._usual_seconds), _LONGEST_RETRY)
        message = f"Troth is working on {self._room} requests, its limit; try again in {wait} s."
        return problem(429, message, {"Retry-After": str(wait)})


def _is_cross_site(method: str, headers: Headers) -> bool:
    """Browsers say where a request comes from, and pages cannot change that. Programs do not."""
    site = headers.get("sec-fetch-site")
    if site is not None:  # sent only to https and loopback
        # A hidden frame navigates too, and a download from one would reveal the answered audits.
        how = (method, headers.get("sec-fetch-mode"), headers.get("sec-fetch-dest", "document"))
        followed_a_link = how == ("GET", "navigate", "document")
        return site not in ("same-origin", "none") and not followed_a_link
    origin = headers.get("origin")
    return origin is not None and origin.lower().partition("://")[2] != headers["host"].lower()
