"""A real llama.cpp server with SmolLM2.

    from tests.support.llama import llama_server

    @pytest.mark.slow
    def test_it(llama_server):
        model = llama_server.model()  # or use llama_server.name and llama_server.url

Benchmarks can use `with serve("360M") as server`.
"""

import atexit
import functools
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import pytest

SCRIPT = Path(__file__).parents[2] / "scripts" / "serve_smollm.py"


@dataclass(frozen=True)
class Server:
    url: str
    name: str

    def model(self, **options):
        from troth.models.openai import OpenAIModel

        defaults = {"base_url": self.url, "api_key": "none", "timeout": 600}
        return OpenAIModel(self.name, **{**defaults, **options})


@contextmanager
def serve(size="135M", *arguments):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    command = [sys.executable, SCRIPT, "--size", size, "--port", str(port), *arguments]
    with (
        tempfile.TemporaryFile() as log,
        subprocess.Popen(command, stdout=log, stderr=log) as child,
    ):
        try:
            give_up = time.monotonic() + 900  # the first start downloads and converts the weights
            while not _is_ready(port):
                if child.poll() is not None or time.monotonic() > give_up:
                    log.seek(0)
                    raise RuntimeError(log.read()[-2000:].decode(errors="replace"))
                time.sleep(0.1)
            yield Server(f"http://127.0.0.1:{port}/v1", f"smollm2-{size.lower()}")
        finally:
            child.kill()


def _is_ready(port):
    with suppress(OSError), urllib.request.urlopen(f"http://127.0.0.1:{port}/health", timeout=5):
        return True
    return False


@functools.cache
def _shared(size):
    """pytest makes a fixture anew for each module that imports it; the server is started once."""
    stack = ExitStack()
    atexit.register(stack.close)
    return stack.enter_context(serve(size))


@pytest.fixture(scope="session")
def llama_server(program):
    program("llama-server")
    return _shared("135M")


@pytest.fixture(scope="session")
def llama_server_360m(program):
    program("llama-server")
    return _shared("360M")
