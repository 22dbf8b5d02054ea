import json
import os
import signal
import subprocess
import sys
import tempfile
import threading
from collections import Counter
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import psutil
import pyarrow as pa
import pytest

import troth
from tests.batch.support import (
    TOWER,
    scoring,
    started,
    sum_asked,
    sums,
    towers,
    untimed,
    wait_until,
    write_rows,
)
from troth.api.batches import BatchMapper
from troth.batch.ray_setup import LOOPBACK, NO_STATISTICS
from troth.errors import InputError
from troth.models.scripted import ScriptedModel

OWN_PIPELINE = """
import sys, ray
from troth.api.batches import BatchMapper

ray.init(sys.argv[1])
ray.data.read_parquet(sys.argv[2]).map_batches(
    BatchMapper,
    fn_constructor_kwargs={"checker": "fast"},
    compute=ray.data.ActorPoolStrategy(size=1),
    batch_size=4,
).write_parquet(sys.argv[3])
"""


@pytest.fixture(scope="module")
def environment():
    with tempfile.TemporaryDirectory() as folder:  # a socket's path must be short
        own = {"RAY_TMPDIR": folder, "RAY_AUTH_MODE": "disabled", "RAY_ADDRESS": ""}
        yield os.environ | own


@pytest.fixture(scope="module")
def cluster(environment):
    script = [sys.executable, "-P", Path(__file__).with_name("two_nodes.py")]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(script, env=environment, **pipes) as process:
        process.address = process.stdout.readline().strip()
        process.environment = environment | LOOPBACK | NO_STATISTICS
        assert process.address.startswith("127.0.0.1:")
        yield process


def actors_of(cluster):
    found = []
    for child in psutil.Process(cluster.pid).children(recursive=True):
        with suppress(psutil.Error):
            found += [child] if "ray::MapWorker" in " ".join(child.cmdline()) else []
    return found


@pytest.mark.slow
def test_two_nodes_write_what_one_process_does_though_a_worker_is_killed(cli, server, cluster):
    asked, waiting, release = Counter(), [], threading.Event()

    def reply(body):
        asked[sum_asked(body)] += 1
        if asked.total() > 20 and not release.is_set():
            waiting.append(body)
            release.wait(300)
        return ["quince"]

    server.reply = reply
    write_rows("in/a.jsonl", [*sums(20), "broken"])
    pl.DataFrame(sums(40)[20:]).write_parquet("in/b.parquet")
    command = ["score", "in", *scoring(server), "--concurrency", 2]
    own = cluster.environment | {"OPENAI_API_KEY": "only-the-command-has-it"}
    with started(*command, "-o", "ray.jsonl", "--ray", cluster.address, env=own) as process:
        try:
            wait_until(lambda: len(waiting) == 2, process)  # each actor has a call in flight
            actors = actors_of(cluster)
            assert len({actor.ppid() for actor in actors}) == 2  # under each node's raylet
            actors[-1].send_signal(signal.SIGKILL)
            release.set()
            said = process.communicate(timeout=600)[1]
        finally:
            release.set()
            process.kill()
    assert process.returncode == 3, said
    assert (set(asked), asked.total()) == (set(range(40)), 40 * 3 + 1)
    assert {h["authorization"] for h in server.headers} == {"Bearer only-the-command-has-it"}
    cli(*command, "-o", "here.jsonl", "--workers", 1)
    assert untimed("ray.jsonl") == untimed("here.jsonl")


@pytest.mark.slow
def test_the_mapper_in_a_users_own_pipeline(cluster, tmp_path):
    pl.DataFrame(towers(12)).write_parquet("in.parquet")
    script = [sys.executable, "-c", OWN_PIPELINE, cluster.address]
    paths = [tmp_path / "in.parquet", tmp_path / "out"]
    ran = subprocess.run([*script, *paths], env=cluster.environment, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr
    found = pl.read_parquet("out/*.parquet").sort("answer")
    expected = [troth.check(**row, checker="fast").trust for row in towers(12)]
    assert found["troth_trust"].to_list() == expected


@pytest.mark.slow
def test_a_cluster_of_its_own_stays_on_loopback_with_no_api_server(check, environment):
    command = [write_rows("rows.jsonl", towers(30)), "--checker", "fast"]
    seen, addresses = set(), set()
    with started("check", *command, "--ray", "-o", "ray.jsonl", env=environment) as process:
        while process.poll() is None:
            with suppress(psutil.Error):
                for child in psutil.Process(process.pid).children(recursive=True):
                    seen.update(Path(word).name for word in child.cmdline()[:3])
                    for one in child.net_connections():
                        addresses.update(end.ip for end in (one.laddr, one.raddr) if end)
            with suppress(subprocess.TimeoutExpired):
                process.wait(1)
        assert process.returncode == 0, process.stderr.read()
    assert ("raylet" in seen, "dashboard.py" in seen) == (True, False)
    assert {"127.0.0.1"} <= {ip.removeprefix("::ffff:") for ip in addresses} <= {"127.0.0.1", "::1"}
    check(*command, "-o", "here.jsonl")
    assert untimed("ray.jsonl") == untimed("here.jsonl")


@pytest.mark.parametrize("form", [dict, pd.DataFrame, lambda rows: pa.table(pd.DataFrame(rows))])
def test_the_mapper_takes_each_of_rays_formats(form):
    sources = np.empty(3, object)
    sources[:] = [np.array([TOWER], object), np.array([TOWER, "Other."], object), None]
    replies = np.array([TOWER, TOWER.replace("89", "98"), TOWER], object)
    batch = form({"n": np.arange(3), "reply": replies, "sources": sources})
    table = BatchMapper(checker="fast", columns={"answer": "reply"})(batch)
    assert table["troth_verdict"].to_pylist() == ["supported", "contradicted", "unchecked"]
    assert table["n"].to_pylist() == [0, 1, 2]
    assert json.loads(table["troth_report"][1].as_py())["id"] is None


def test_the_mappers_batches_fit_together_whatever_is_null():
    mapper, rows = (
        BatchMapper(checker="fast"),
        pa.table({"answer": [TOWER, ""], "sources": [TOWER] * 2}),
    )
    assert mapper(rows[:1]).schema == mapper(rows[1:]).schema == mapper(rows[:0]).schema


@pytest.mark.parametrize(
    ("command", "options", "row", "column", "value"),
    [
        ("score", {}, {"answer": "18", "samples": ["18", "18"]}, "route", "accept"),
        ("quote", {"sources": TOWER}, {"answer": TOWER}, "verdict", "scored"),
        ("quote", {"sources": TOWER}, {"answer": TOWER}, "signals.quip", 1.0),
        ("ask", {"revise": "none"}, {"question": "When?"}, "answer", '{"year": 1889}'),
        ("ask", {}, {"question": " "}, "code", "failed.row"),
        ("extract", {"schema": {"type": "object"}}, {"text": TOWER}, "route", "accept"),
    ],
)
def test_the_mapper_runs_every_command(command, options, row, column, value):
    if command in ("ask", "extract"):
        options = options | {"model": ScriptedModel('{"year": 1889}'), "checker": "fast"}
    table = BatchMapper(command, **options)(pa.Table.from_pylist([row]))
    assert table[f"troth_{column}"].to_pylist() == [value]


def test_the_mapper_names_what_is_wrong():
    with pytest.raises(InputError, match=r'columns=\{"answer": NAME\}'):
        BatchMapper(checker="fast")(pa.table({"reply": ["a"]}))
    with pytest.raises(InputError, match="cannot share max_calls"):
        BatchMapper(max_calls=3)
