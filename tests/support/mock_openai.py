"""An OpenAI-compatible server on a local port, whose replies the test decides.

from tests.support.mock_openai import mock_openai

def test_it(mock_openai):
    mock_openai.reply = lambda body: "Paris"
    model = mock_openai.model()  # or: --model mock --base-url {mock_openai.url}
"""

import json
import re
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest


@dataclass
class Raw:
    """An HTTP response sent as it is. Status 0 drops the connection instead."""

    status: int
    body: object = ""
    headers: dict = field(default_factory=dict)


def error(status, message, headers=None, **fields):
    return Raw(status, {"error": {"message": message, **fields}}, headers or {})


def choice(content, finish_reason="stop", logprobs=None, **message):
    return {
        "message": {"role": "assistant", "content": content, **message},
        "finish_reason": finish_reason,
        "logprobs": None if logprobs is None else {"content": logprobs},
    }


def token(text, logprob=-0.1, **fields):
    entry = {"token": text, "logprob": logprob, "bytes": list(text.encode())}
    return {**entry, "top_logprobs": [entry], **fields}


def prompt_of(body):
    return "\n\n".join(turn["content"] for turn in body["messages"])


class MockOpenAI(ThreadingHTTPServer):
    """`reply` is text, a `choice`, a list of those or a `Raw`; or a function from the body to one.

    Replies in `queue` go first, one to a request. One text or choice is repeated `n` times, and
    text gets log-probabilities when they are asked for. `requests` holds every body received.
    """

    request_queue_size = 512

    def __init__(self, reply="ok", delay=0.0):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.reply, self.delay, self.queue = reply, delay, []
        self.requests, self.headers, self.paths = [], [], []
        self.most_at_once = self._at_once = 0
        self._lock = threading.Lock()
        self._closing = threading.Event()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self._closing.set()
        self.shutdown()
        self.server_close()

    def model(self, **options):
        from troth.models.openai import OpenAIModel

        return OpenAIModel("mock", **{"base_url": self.url, "api_key": "mock-key", **options})

    def respond(self, path, headers, body):
        with self._lock:
            self.requests.append(body)
            self.headers.append({name.lower(): value for name, value in headers.items()})
            self.paths.append(path)
            self._at_once += 1
            self.most_at_once = max(self.most_at_once, self._at_once)
            reply = self.queue.pop(0) if self.queue else self.reply
        try:
            self._closing.wait(self.delay)
            reply = reply(body) if callable(reply) else reply
            return reply if isinstance(reply, Raw) else Raw(200, _completion(reply, body))
        finally:
            with self._lock:
                self._at_once -= 1


def _completion(reply, body):
    choices = []
    for one in reply if isinstance(reply, list) else [reply] * body.get("n", 1):
        if isinstance(one, str):
            tokens = [token(piece) for piece in re.findall(r"\s*\w+|\s*\S|\s+", one)]
            one = choice(one, logprobs=tokens if body.get("logprobs") else None)
        choices.append({"index": len(choices), **one})
    written = sum(len(str(one["message"]["content"] or "").split()) for one in choices)
    usage = {"prompt_tokens": len(prompt_of(body).split()), "completion_tokens": written}
    return {"object": "chat.completion", "model": body["model"], "choices": choices, "usage": usage}


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(ConnectionError, json.JSONDecodeError):  # the client went away midway
            super().handle()

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        raw = self.server.respond(self.path, self.headers, body)
        if raw.status == 0:
            self.close_connection = True
            return
        payload = (raw.body if isinstance(raw.body, str) else json.dumps(raw.body)).encode()
        self.send_response(raw.status)
        headers = {"Content-Type": "application/json", "Content-Length": len(payload)}
        for name, value in {**headers, **raw.headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(payload)

    def log_message(self, *_):
        pass


@pytest.fixture
def mock_openai():
    with MockOpenAI() as server:
        yield server
