import os
import signal
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx2
import pytest

from tests.server.samples import ANA, CLIENT, ROW, bearer
from tests.support.serving import MockChat, serve_command, until
from troth.server import running

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def settings_of(cli, monkeypatch):
    def parsed(*flags):
        given = []
        monkeypatch.setattr(running, "serve", given.append)
        assert cli("serve", *flags).status == 0
        return given[0]

    return parsed


def test_the_defaults_stay_on_this_machine(settings_of):
    settings = settings_of()
    assert (settings.host, settings.port, settings.data) == ("127.0.0.1", 8000, Path("troth-data"))
    assert (settings.upstream, settings.on_doubt, settings.asking) == (None, "annotate", {})


def test_flags_and_the_environment_reach_the_settings(settings_of, monkeypatch):
    monkeypatch.setenv("TROTH_CLIENT_TOKENS", CLIENT)
    monkeypatch.setenv("TROTH_DB", "postgresql:///troth")
    flags = "--upstream http://upstream.example/v1 --on-doubt Hold --pass none --audit 0 "
    flags += "--source-roles System,user --allow-host troth.example --revise none --max-calls 0"
    settings = settings_of(*flags.split())
    assert (settings.on_doubt, settings.passes, settings.audit) == ("hold", [], 0)
    assert (settings.source_roles, settings.asking) == (["system", "user"], {"revise": ["none"]})
    assert (settings.tokens, settings.db, settings.max_calls) == (
        (CLIENT,),
        "postgresql:///troth",
        0,
    )


@pytest.mark.parametrize(
    ("flags", "told"),
    [
        ("--allow-host troth.example", "needs tokens"),
        ("--checker best", "no checker 'best'"),
        ("--checker fast --draft quote", "needs a model"),
        ("--checker fast --revise cove", "needs a model"),
        ("--checker fast --profile missing.json", "Cannot read the profile"),
        ("--checker fast --db mysql:///troth", "--db takes a URL"),
        ("--concurrency 4", "--max-requests"),
    ],
)
def test_a_wrong_option_stops_the_start(cli, tmp_path, monkeypatch, flags, told):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(running.uvicorn.Server, "run", lambda *_: pytest.fail("it started"))
    ran = cli("serve", "--port", 0, *flags.split())
    assert ran.status == 2 and told in ran.err and not list(tmp_path.iterdir())


def test_a_port_in_use_is_explained(cli):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        ran = cli("serve", "--port", taken.getsockname()[1])
    assert ran.status == 2 and "already in use" in ran.err and "--port" in ran.err


@pytest.mark.slow
def test_what_was_acknowledged_survives_a_kill(tmp_path):
    tokens = {"TROTH_CLIENT_TOKENS": CLIENT, "TROTH_REVIEWER_TOKENS": f"ana={ANA}"}
    flags = ("--checker", "fast", "--audit", "0")
    stored, decided = [], []

    def work(http):
        with pytest.raises(httpx2.TransportError):
            while True:
                stored.append(id := http.post("/v1/check", json=ROW).json()["id"])
                decision = {"action": "reject", "revision": 0}
                http.post(f"/review/items/{id}/decision", json=decision).raise_for_status()
                decided.append(id)

    with (
        serve_command(tmp_path, *flags, environment=tokens) as server,
        ThreadPoolExecutor() as pool,
    ):
        server.http.headers.update(bearer(ANA))
        workers = [pool.submit(work, server.http) for _ in range(4)]
        until(lambda: len(decided) >= 40 or any(worker.done() for worker in workers))
        server.process.send_signal(signal.SIGKILL)
        for worker in workers:
            worker.result()
    with serve_command(tmp_path, *flags, environment=tokens) as server:
        server.http.headers.update(bearer(CLIENT))
        found = {id: server.http.get(f"/v1/reports/{id}").json()["review"] for id in stored}
        assert {found[id]["status"] for id in decided} == {"rejected"}
        server.process.send_signal(signal.SIGINT)
        server.process.wait(120)
    assert "Traceback" not in (log := (tmp_path / "log").read_text()) and stored[0] not in log


@pytest.mark.slow
def test_the_example_chatbot_waits_for_a_reviewer(cli, tmp_path):
    assert cli("index", EXAMPLES / "handbook", "-o", tmp_path / "corpus").status == 0
    right = "Every lamp has a warranty of 2 years."
    with (
        MockChat(right.replace("2", "5")) as upstream,
        serve_command(
            tmp_path,
            "--checker",
            "fast",
            "--upstream",
            upstream.url,
            "--on-doubt",
            "hold",
            "--audit",
            0,
        ) as server,
    ):
        upstream.queue = [right]

        def review():
            def opened():
                place = server.http.get("/review/next").headers["location"]
                return "/items/" in place and place.partition("?")[0]

            decision = {"action": "correct", "answer": "It lasts 2 years.", "revision": 0}
            server.http.post(f"{until(opened, 300)}/decision", json=decision).raise_for_status()

        threading.Thread(target=review, daemon=True).start()
        command = [EXAMPLES / "chatbot.py", tmp_path / "corpus", "--base-url", f"{server.url}/v1"]
        said = subprocess.check_output(
            [sys.executable, *command, "--model", "mock"],
            input="How long is the warranty?\n" * 2,
            text=True,
            timeout=300,
            env=os.environ | {"OPENAI_API_KEY": "none"},
        ).splitlines()
    assert said[0] == right and said[1].startswith("[passed: supported")
    assert said[3].startswith("[held: contradicted") and said[4] == "It lasts 2 years."
