"""Troth's server on a free loopback port, and an upstream that can stream.

with serving(tmp_path, upstream=chat.url, on_doubt="block") as server:
    server.http.post("/v1/check", json=row)
    server.openai.chat.completions.create(model="mock", messages=turns)
"""

import atexit
import json
import os
import re
import socket
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import httpx2
import pytest
import uvicorn
from fastapi.routing import iter_route_contexts

from tests.support.mock_openai import MockOpenAI, Raw, _Handler


def until(condition, seconds=60):
    """The first true value of `condition`."""
    give_up = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < give_up, "it did not come about"
        time.sleep(0.01)
    return value


@dataclass
class Served:
    url: str
    stack: ExitStack
    app: object = None
    store: object = None
    process: subprocess.Popen | None = None

    @cached_property
    def http(self):
        client = httpx2.Client(base_url=self.url, timeout=120, trust_env=False)
        return self.stack.enter_context(client)

    @cached_property
    def openai(self):
        return self.openai_with("the-clients-own-key")

    def openai_with(self, key, **options):
        from openai import OpenAI

        shared = {"max_retries": 0, "http_client": self.http}
        return OpenAI(base_url=f"{self.url}/v1", api_key=key, **shared, **options)

    def metric(self, name):
        found = re.search(rf"^{re.escape(name)} (\S+)$", self.http.get("/metrics").text, re.M)
        return float(found[1]) if found else 0.0

    def connection(self, path, body, length=None):
        """A socket on which a request has been sent. With `length`, its body never comes."""
        payload = b"" if length else json.dumps(body).encode()
        head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
        connection = socket.create_connection(("127.0.0.1", self.http.base_url.port), timeout=60)
        connection.sendall(
            f"{head}Content-Length: {length or len(payload)}\r\n\r\n".encode() + payload
        )
        return connection

    def routes(self):
        """The method and a path of every route, also of those that OpenAPI leaves out."""
        return [
            (method, re.sub(r"\{.*?\}", "1", route.path))
            for route in iter_route_contexts(self.app.routes)
            for method in route.methods or ["GET"]
        ]

    def break_database(self):
        with self.store.database.writing() as connection:
            connection.exec_driver_sql("ALTER TABLE troth_items RENAME TO lost")


@contextmanager
def serving(folder, *, waits=True, **chosen):
    """In a thread, with the fast checker and no audits. `chosen` are fields of `Settings`.

    Stopping takes a fifth of a second; without `waits`, that happens while the next test runs.
    """
    from troth.server.app import create_app
    from troth.server.settings import Settings
    from troth.server.store import Store

    settings = Settings(**{"checker": "fast", "audit": 0, "data": folder / "data", **chosen})
    keeping = {"audit": settings.audit, "no_text": settings.no_text, "undo_seconds": 0}
    with ExitStack() as stack:
        store = stack.enter_context(Store(settings.data, settings.db, **keeping))
        listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        quiet = {"log_config": None, "access_log": False, "timeout_graceful_shutdown": 5}
        app = create_app(settings, store)
        server = uvicorn.Server(uvicorn.Config(app, ws="none", **quiet))
        served = Served(f"http://127.0.0.1:{listener.getsockname()[1]}", stack, app, store)

        def run(opened):
            with opened:
                server.run([listener])

        thread = threading.Thread(target=run, args=[stack.pop_all()], daemon=True)
        thread.start()
        if waits:
            stack.callback(thread.join, 60)
        else:
            atexit.register(thread.join, 60)
        stack.callback(setattr, server, "should_exit", True)
        until(lambda: server.started or not thread.is_alive())
        yield served


@contextmanager
def serve_command(folder, *flags, environment=None):
    """`troth serve` in a process of its own, which writes to `folder`/log."""
    log = Path(folder, "log")
    command = [sys.executable, "-m", "troth", "serve", "--port", "0", *map(str, flags)]
    own = {
        name: value for name, value in os.environ.items() if name not in ("TROTH_DB", "TROTH_DATA")
    }
    with ExitStack() as stack:
        output = stack.enter_context(log.open("w"))
        started = subprocess.Popen(
            command, cwd=folder, stderr=output, env=own | (environment or {})
        )
        process = stack.enter_context(started)
        stack.callback(process.kill)
        until(lambda: "http://" in log.read_text() or process.poll() is not None, 600)
        assert process.poll() is None, log.read_text()
        yield Served(re.search(r"http://\S+", log.read_text())[0], stack, process=process)


@pytest.fixture
def serve(tmp_path):
    """Starts servers that stop with the test: `server = serve(on_doubt="block", ...)`."""
    with ExitStack() as stack:
        yield lambda **chosen: stack.enter_context(serving(tmp_path, waits=False, **chosen))


@dataclass
class Events(Raw):
    """A stream. Each of `body` is a chunk, raw text, or an event that the stream waits for."""

    status: int = 200
    hung_up: threading.Event = field(default_factory=threading.Event)


def chunk(delta, finish_reason=None, index=0, **fields):
    choice = {"index": index, "delta": delta, "finish_reason": finish_reason, **fields}
    return {**NAMING, "choices": [choice]}


def words(text, index=0):
    return [chunk({"content": word}, index=index) for word in re.findall(r"\s*\S+", text)]


NAMING = {"id": "chatcmpl-1", "object": "chat.completion.chunk", "created": 1, "model": "mock"}
OPENING = chunk({"role": "assistant", "content": ""})
STOP = chunk({}, "stop")
DONE = "data: [DONE]\n\n"


def streamed(text):
    return Events(body=[OPENING, *words(text), STOP, DONE])


class MockChat(MockOpenAI):
    """It also streams text where a request asks for that, replies with `Events`, and has models."""

    def __init__(self, reply="ok"):
        super().__init__(reply)
        self.RequestHandlerClass = _StreamingHandler
        self.bodies = []

    def respond(self, path, headers, body):
        usual = {"model": "mock", "messages": [], "n": 1}  # `bodies` has what was really sent
        raw = super().respond(path, headers, body | usual)
        if body.get("stream") and raw.status == 200 and isinstance(raw.body, dict):
            return streamed(raw.body["choices"][0]["message"]["content"])
        return raw


class _StreamingHandler(_Handler):
    def do_GET(self):
        self.server.paths.append(self.path)
        model = {"id": "mock", "object": "model", "created": 1, "owned_by": "nobody"}
        listing = self.path.partition("?")[0].endswith("/models")
        self._send(Raw(200, {"object": "list", "data": [model]} if listing else model))

    def do_POST(self):
        self.server.bodies.append(body := self.rfile.read(int(self.headers["Content-Length"])))
        raw = self.server.respond(self.path, self.headers, json.loads(body))
        if isinstance(raw, Events):
            self._stream(raw)
        elif raw.status:
            self._send(raw)
        else:
            self.close_connection = True

    def _send(self, raw):
        payload = (raw.body if isinstance(raw.body, str) else json.dumps(raw.body)).encode()
        self._start(raw, {"Content-Type": "application/json", "Content-Length": len(payload)})
        self.wfile.write(payload)

    def _start(self, raw, headers):
        self.send_response(raw.status)
        for name, value in {**headers, **raw.headers}.items():
            self.send_header(name, str(value))
        self.end_headers()

    def _stream(self, events):
        self._start(events, {"Content-Type": "text/event-stream", "Transfer-Encoding": "chunked"})
        try:
            for event in events.body:
                while isinstance(event, threading.Event) and not event.wait(0.02):
                    self._write(": thinking\n\n")
                if not isinstance(event, threading.Event):
                    self._write(
                        event if isinstance(event, str) else f"data: {json.dumps(event)}\n\n"
                    )
            self._write("")
        except ConnectionError:
            events.hung_up.set()
            raise

    def _write(self, text):
        self.wfile.write(b"%x\r\n%s\r\n" % (len(text.encode()), text.encode()))


@pytest.fixture
def chat():
    with MockChat() as upstream:
        yield upstream
