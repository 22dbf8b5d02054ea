"""Puts the server together."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any

from fastapi import Depends, FastAPI
from starlette.concurrency import run_in_threadpool

from troth.errors import SetupError
from troth.server import review, routes, sign_in
from troth.server.access import caller
from troth.server.guards import Guards
from troth.server.log import log, log_fault
from troth.server.pipelines import Pipelines
from troth.server.problems import explain_errors
from troth.server.proxy import routes as proxy
from troth.server.proxy.upstream import Upstream
from troth.server.service import Service
from troth.server.settings import Settings
from troth.server.store import Store
from troth.server.webhook import Webhook
from troth.version import __version__

POLL_SECONDS = 1.0  # for profiles that were switched elsewhere, and for the webhook's outbox
EXPIRY_SECONDS = 60.0


def create_app(settings: Settings, store: Store | None = None) -> FastAPI:
    """The ASGI application. It opens the store that `settings` names, unless it is given one."""
    pipelines = Pipelines(settings)
    own_store = store is None
    store = store or Store(
        settings.data, settings.db, audit=settings.audit, no_text=settings.no_text
    )
    service = Service(settings, pipelines, store)
    upstream = None if settings.upstream is None else Upstream(settings)

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        async with AsyncExitStack() as stack:
            if own_store:
                stack.callback(store.close)
            if upstream is not None:
                stack.push_async_callback(upstream.close)
            await service.refresh()
            _start_chores(service, stack)
            yield

    app = FastAPI(
        title="Troth",
        version=__version__,
        summary="Makes a language model's answers safe to act on.",
        lifespan=lifespan,
        docs_url=None,  # both of these pages load their scripts from elsewhere
        redoc_url=None,
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
        # FastAPI's own spans and logs hold paths with report ids, and the text of errors.
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    app.state.settings, app.state.service = settings, service
    clients = [Depends(caller)]
    app.include_router(routes.rows(service), dependencies=clients)
    if upstream is not None:
        app.include_router(proxy.router(service, upstream), dependencies=clients)
    app.include_router(proxy.not_served(upstream is not None), dependencies=clients)
    app.include_router(routes.reports(service))
    app.include_router(routes.operations(service))
    app.include_router(sign_in.router)
    pages = review.router(service)
    app.include_router(pages, max_body_size=settings.max_body, include_in_schema=False)
    app.add_middleware(Guards, settings=settings, metrics=service.metrics)
    explain_errors(app)
    if settings.tokens:
        _describe_tokens(app)
    return app


def _start_chores(service: Service, stack: AsyncExitStack) -> None:
    def repeat(chore: Callable[[], Awaitable[object]], seconds: float) -> None:
        task = asyncio.create_task(_repeatedly(chore, seconds))
        stack.push_async_callback(asyncio.wait, [task])
        stack.callback(task.cancel)

    repeat(service.refresh, POLL_SECONDS)
    if service.settings.webhook is not None:
        webhook = Webhook(service)
        stack.push_async_callback(webhook.close)
        repeat(webhook.post_due, POLL_SECONDS)
    if days := service.settings.keep_days:
        expire = service.store.expire
        repeat(lambda: run_in_threadpool(expire, time.time() - days * 86_400), EXPIRY_SECONDS)


async def _repeatedly(chore: Callable[[], Awaitable[object]], seconds: float) -> None:
    """A failure is logged when it begins, and not at every turn while it lasts."""
    failing = False
    while True:
        try:
            await chore()
            failing = False
        except Exception as error:
            if not failing and isinstance(error, SetupError):
                log.error("%s", error)
            elif not failing:
                log_fault("A chore", error)
            failing = True
        await asyncio.sleep(seconds)


def _describe_tokens(app: FastAPI) -> None:
    describe = app.openapi

    def with_tokens() -> dict[str, Any]:
        description = describe()
        schemes = {"token": {"type": "http", "scheme": "bearer"}}
        description["components"]["securitySchemes"] = schemes
        description["security"] = [{"token": []}]
        description["paths"]["/healthz"]["get"]["security"] = []
        return description

    app.openapi = with_tokens  # type: ignore[method-assign]
