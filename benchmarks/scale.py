"""How a job scales: with its rows, with cores, on Ray, and through kills.

    python benchmarks/scale.py --data DIR [growth] [cores] [ray] [kills] [full]

`growth` and `kills` make up their rows. The others check RAGTruth's answers, whose sources are of
real length. `full` is `cores` for the full checker, and runs only when it is named.
"""

import argparse
import hashlib
import json
import os
import random
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from contextlib import suppress
from functools import cache
from itertools import cycle, islice
from pathlib import Path
from typing import NamedTuple

import psutil
from common import print_table, read_set

sys.path.append(str(Path(__file__).parent.parent))
from tests.support.mock_openai import MockOpenAI, prompt_of

PARTS = ("growth", "cores", "ray", "kills", "full")
TROTH = (sys.executable, "-m", "troth")
CORES = sorted(os.sched_getaffinity(0))
CALLS_AT_ONCE = 4


class Timing(NamedTuple):
    rows: int
    seconds: float
    steady: float  # rows a second, from a quarter of the output on
    megabytes: float  # the peak of all its processes together
    own_cpu: float  # seconds, in the command's process
    other_cpu: float  # and in all that it started

    def cells(self):
        each = 1000 / self.rows
        return (
            f"{self.rows:,}",
            f"{self.seconds:.1f}",
            f"{self.rows / self.seconds:.1f}",
            f"{self.steady:.1f}",
            f"{self.megabytes:.0f}",
            f"{self.own_cpu * each:.2f} + {self.other_cpu * each:.2f}",
        )


def print_timings(title, timings):
    columns = ("rows", "seconds", "a second", "steady", "peak MB", "CPU ms a row: own + workers")
    print_table((title, *columns), [(name, *one.cells()) for name, one in timings.items()])


@cache
def timed(file, *flags, cores=None, checker="fast"):
    output = file.with_name("out.jsonl")
    spool = file.with_name(".out.jsonl.job") / "reports.jsonl"
    began, sizes, peak, cpu = time.perf_counter(), [(time.perf_counter(), 0)], 0, {}
    process = psutil.Popen(
        [*TROTH, "check", file, "--checker", checker, "-o", output, *flags],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        preexec_fn=lambda: os.sched_setaffinity(0, CORES[:cores]),
    )
    while process.poll() is None:
        memory = 0
        with suppress(psutil.Error):
            for one in (process, *process.children(recursive=True)):
                with suppress(psutil.Error):
                    memory += one.memory_info().rss
                    cpu[one.pid] = sum(one.cpu_times()[:2])
        peak = max(peak, memory)
        with suppress(FileNotFoundError):
            sizes.append((time.perf_counter(), spool.stat().st_size))
        with suppress(psutil.TimeoutExpired):
            process.wait(0.25)
    seconds = time.perf_counter() - began
    if not output.exists():
        raise SystemExit(f"troth check {' '.join(flags)} failed")
    with output.open("rb") as lines:
        rows = sum(1 for _ in lines)
    whole = output.stat().st_size
    output.unlink()
    start = next((one for one in sizes if one[1] >= whole / 4), sizes[-1])
    end = next(one for one in sizes if one[1] == sizes[-1][1])
    steady = rows * (end[1] - start[1]) / whole / (end[0] - start[0] or float("nan"))
    return Timing(rows, seconds, steady, peak / 2**20, cpu.pop(process.pid), sum(cpu.values()))


def written(path, rows):
    with path.open("w") as file:
        file.writelines(json.dumps(row) + "\n" for row in rows)
    return path


def short_rows(count):
    """No two rows share a source. One answer in ten has the wrong year."""
    for n in range(count):
        fact = f"Depot {n} opened in {1800 + n % 200}."
        yield {"answer": fact if n % 10 else f"Depot {n} opened in 1750.", "sources": [fact]}


@cache
def real_rows(data, folder, count):
    if data is None:
        raise SystemExit("This part needs --data DIR, the folder that holds ragtruth/.")
    rows = read_set(data, "ragtruth")
    random.Random(0).shuffle(rows)
    fields = ({name: row[name] for name in ("question", "answer", "sources")} for row in rows)
    return written(folder / f"real-{count}.jsonl", islice(cycle(fields), count))


def growth(args, folder):
    counts = (args.short_rows // 10, args.short_rows)
    few, many = (timed(written(folder / f"short-{n}.jsonl", short_rows(n))) for n in counts)
    print_timings("Short rows", {"few": few, "many": many})
    print(f"Time grows {many.seconds / few.seconds:.1f}× (target: at most 11×).")
    print(f"Peak memory grows {many.megabytes / few.megabytes:.2f}× (at most 1.3×).\n")


def cores(args, folder, checker="fast"):
    file = real_rows(args.data, folder, args.rows if checker == "fast" else args.rows // 30)
    one, two = (timed(file, cores=count, checker=checker) for count in (1, 2))
    print_timings(f"`{checker}`", {"one core": one, "two cores": two})
    print(f"Two cores give {ratios(two, one)} (target: 1.7×).\n")


def full(args, folder):
    cores(args, folder, "full")


def ray(args, folder):
    file = real_rows(args.data, folder, args.rows)
    here, there = timed(file, cores=2, checker="fast"), timed(file, "--ray", cores=2)
    print_timings("Two cores", {"local": here, "Ray": there})
    print(f"Ray gives {ratios(there, here)} (target: 0.75×).\n")


def ratios(new, old):
    return (
        f"{new.steady / old.steady:.2f}× steadily, {old.seconds / new.seconds:.2f}× with start-up"
    )


def kills(args, folder):
    """Each run is killed at a random time after its first call, or one in five while it starts."""
    chance, called, count = random.Random(args.seed), threading.Event(), 30 * args.kills
    file = written(
        folder / "ask.jsonl", ({"question": f"Q{n}?", "answer": "A"} for n in range(count))
    )

    def reply(body):  # one sample at a time, so that a row takes three calls
        called.set()
        return ["A" if hashlib.sha256(prompt_of(body).encode()).digest()[0] % 2 else "B"]

    with MockOpenAI(reply) as server:

        def start(output, *flags):
            model = ["--model", "mock", "--base-url", server.url, "--checker", "none"]
            signal = ["--signal", "consistency", "--samples", "3"]
            calls = ["--concurrency", str(CALLS_AT_ONCE)]
            return subprocess.Popen(
                [*TROTH, "score", file, *model, *signal, *calls, "-o", folder / output, *flags],
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                env=os.environ | {"OPENAI_API_KEY": "mock"},
            )

        start("whole.jsonl").wait()
        needed, landed, server.delay = len(server.requests), 0, 0.02
        server.requests.clear()
        for kill in range(args.kills):
            called.clear()
            with start("killed.jsonl", "--resume", "--workers", str(1 + kill % 2)) as process:
                while kill % 5 and process.poll() is None and not called.wait(0.1):
                    pass
                time.sleep(chance.uniform(0, 0.5 if kill % 5 else 1.5))
                process.kill()
            landed += process.returncode < 0
        before_the_last = len(server.requests)
        start("killed.jsonl", "--resume").wait()
        again = len(server.requests) - needed

    expected, found = untimed(folder / "whole.jsonl"), untimed(folder / "killed.jsonl")
    ids = Counter(report["id"] for report in found)
    figures = {
        "kills": landed,
        "rows": count,
        "lost": sum(str(n) not in ids for n in range(1, count + 1)),
        "repeated": len(found) - len(ids),
        "same output": found == expected,
        "calls needed": needed,
        "made by killed runs": before_the_last,
        "made twice": again,
        "in flight, at most": landed * CALLS_AT_ONCE,
    }
    print_table(list(figures), [list(figures.values())])
    if found != expected or again > landed * CALLS_AT_ONCE:
        raise SystemExit("The kills lost or repeated work.")


def untimed(path):
    reports = [json.loads(line) for line in path.read_bytes().splitlines()]
    return [report | {"usage": report["usage"] | {"seconds": 0}} for report in reports]


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    parser.add_argument("--data", type=Path)
    parser.add_argument("--rows", type=int, default=4_000, help="for cores and ray")
    parser.add_argument("--short-rows", type=int, default=100_000, help="for growth")
    parser.add_argument("--kills", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    if unknown := set(args.parts) - set(PARTS):
        parser.error(f"there is no part {unknown.pop()!r}")
    os.environ.pop("TROTH_THREADS", None)
    with tempfile.TemporaryDirectory() as folder:
        for part in args.parts or PARTS[:-1]:
            globals()[part](args, Path(folder))


if __name__ == "__main__":
    main()
