"""Every refusal has one shape, OpenAI's, so that its clients show the message."""

from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, Response
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from troth.errors import InputError, SetupError
from troth.io.values import whole_characters
from troth.server.log import log

CLIENT_LEFT = 499  # nginx's name for it; only metrics ever see it
_TYPES = {413: "too_large", 422: "invalid_request"}  # their phrases differ between Pythons


def problem_body(status: int, message: str) -> dict[str, Any]:
    kind = _TYPES.get(status) or HTTPStatus(status).phrase.lower().replace(" ", "_")
    return {"error": {"message": whole_characters(message), "type": f"troth_{kind}"}}


def problem(status: int, message: str, headers: Mapping[str, str] | None = None) -> Response:
    return JSONResponse(problem_body(status, message), status, headers)


def explain_errors(app: FastAPI) -> None:
    @app.exception_handler(HTTPException)
    async def refused(request: Request, error: HTTPException) -> Response:
        if error.status_code < 400:
            return Response(status_code=error.status_code, headers=error.headers)
        return problem(error.status_code, str(error.detail), error.headers)

    @app.exception_handler(RequestValidationError)
    async def invalid(request: Request, error: RequestValidationError) -> Response:
        first = error.errors()[0]
        return problem(422, f"{'.'.join(map(str, first['loc']))}: {first['msg']}")

    @app.exception_handler(InputError)
    async def unusable(request: Request, error: InputError) -> Response:
        return problem(422, str(error))

    @app.exception_handler(SetupError)
    async def unavailable(request: Request, error: SetupError) -> Response:
        log.error("%s", error)  # it names the database, which is not for callers
        return problem(
            503, "Troth cannot use its database; its log says why.", {"Retry-After": "5"}
        )

    @app.exception_handler(ClientDisconnect)
    async def left(request: Request, error: ClientDisconnect) -> Response:
        return Response(status_code=CLIENT_LEFT)
