"""What the tests of jobs share."""

import json
import subprocess
import sys
import time
from pathlib import Path

from tests.support.mock_openai import prompt_of

TOWER = "The tower opened in 1889."
TROTH = [sys.executable, "-m", "troth"]


def write_rows(path, rows):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text("".join(json.dumps(row) + "\n" for row in rows))
    return str(path)


def towers(count, start=0):
    years = range(1880 + start, 1880 + start + count)
    return [{"answer": f"The tower opened in {year}.", "sources": [TOWER]} for year in years]


def sums(count):
    return [{"question": f"Sum {n}?", "answer": "quince"} for n in range(count)]


def scoring(server):
    """Flags under which a row takes three calls: this server gives one sample at a time."""
    model = ["--model", "mock", "--base-url", server.url, "--checker", "none"]
    return [*model, "--signal", "consistency", "--samples", "3"]


def sum_asked(body):
    return int(prompt_of(body).rpartition("Sum ")[2].partition("?")[0])


def untimed(path):
    reports = [json.loads(line) for line in Path(path).read_bytes().splitlines()]
    for report in reports:
        del report["usage"]["seconds"]
    return reports


def started(*args, **options):
    pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([*TROTH, *map(str, args)], **(pipes | options))


def wait_until(condition, process=None, seconds=300):
    end = time.monotonic() + seconds
    while not condition():
        assert process is None or process.poll() is None, process.stderr.read()
        assert time.monotonic() < end
        time.sleep(0.01)
