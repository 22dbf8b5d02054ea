"""Listens on a port until the process is told to stop."""

import logging
import socket
import sys

import uvicorn

from troth.errors import SetupError
from troth.server.app import create_app
from troth.server.settings import Settings

_GRACE_SECONDS = 30  # for requests under way when the server is told to stop
_SWITCH_SECONDS = 0.0003  # by default, each step of passing a token on waits 5 ms for a check
_IDLE_SECONDS = 75  # longer than clients and load balancers keep a connection, so they close first


def serve(settings: Settings) -> None:
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    if settings.upstream is not None:
        sys.setswitchinterval(_SWITCH_SECONDS)
    with _bound(settings.host, settings.port) as listener:  # before the slow loading of a checker
        # An access log would hold report ids, which open the reports.
        config = uvicorn.Config(
            create_app(settings),
            log_config=None,
            access_log=False,
            server_header=False,
            ws="none",
            timeout_keep_alive=_IDLE_SECONDS,
            timeout_graceful_shutdown=_GRACE_SECONDS,
        )
        print(_welcome(settings, listener.getsockname()[1]), file=sys.stderr, flush=True)
        uvicorn.Server(config).run([listener])


def _bound(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family, backlog=2048)
    except (OSError, UnicodeError) as error:
        why = getattr(error, "strerror", None) or str(error)
        raise SetupError(
            f"Cannot listen on {host} port {port}: {why.partition(' (while')[0]}. "
            "Choose another --port or --host."
        ) from error


def _welcome(settings: Settings, port: int) -> str:
    host = f"[{settings.host}]" if ":" in settings.host else settings.host
    lines = [f"Troth is serving at http://{host}:{port}", f"  review  http://{host}:{port}/review"]
    if settings.upstream is not None:
        lines.append(f"  proxy   http://{host}:{port}/v1 (on doubt: {settings.on_doubt})")
    return "\n".join(lines)
