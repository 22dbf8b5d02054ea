"""The server's throughput against `troth check`, its memory, and the proxy's delay.

    python benchmarks/server.py --data DIR

Throughput is on RAGTruth dev, and leaves out start-up on both sides. The clients share the machine
with the server. Processor time is printed too, since a busy machine disturbs it less.
"""

import argparse
import http.client
import json
import os
import random
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import psutil
from common import bootstrap, print_table, read_set

sys.path.insert(0, str(Path(__file__).parents[1]))
from tests.support.serving import MockChat, serve_command

CLIENTS = 32
WARM_UP = 4  # rows
JSON = {"Content-Type": "application/json"}


def connect(url):
    return closing(http.client.HTTPConnection(urlsplit(url).netloc, timeout=600))


def send(url, rows, clients=CLIENTS):
    """Checks each of `rows`, and returns how many were refused or failed."""
    waiting = iter(rows)

    def client(_):
        errors = 0
        with connect(url) as connection:
            for row in waiting:
                connection.request("POST", "/v1/check", json.dumps(row).encode(), JSON)
                reply = connection.getresponse()
                errors += b'"code":"failed.' in reply.read() or reply.status != 200
        return errors

    with ThreadPoolExecutor(clients) as pool:
        return sum(pool.map(client, range(clients)))


def processor_seconds(server):
    return sum(psutil.Process(server.process.pid).cpu_times()[:2])


def batch_cost(folder, checker, rows):
    """The seconds, by the clock and on the processor, of one `troth check`."""
    (file := folder / "rows.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    command = ["check", file, "--checker", checker, "-o", folder / "reports.jsonl"]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    started = time.perf_counter()
    process = subprocess.Popen([sys.executable, "-m", "troth", *command], **quiet)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit("troth check failed")
    return np.array([time.perf_counter() - started, usage.ru_utime + usage.ru_stime])


def throughput(folder, checker, rows, repeats):
    """Each repeat starts both anew, so that neither has seen the rows."""
    warm_up, rows = rows[:WARM_UP], rows[WARM_UP:]
    batch, served, errors = [], [], 0
    for _ in range(repeats):
        starting = batch_cost(folder, checker, warm_up)
        batch.append(batch_cost(folder, checker, warm_up + rows) - starting)
        with serve_command(folder, "--checker", checker) as server:
            errors += send(server.url, warm_up)
            before = np.array([time.perf_counter(), processor_seconds(server)])
            errors += send(server.url, rows)
            served.append(np.array([time.perf_counter(), processor_seconds(server)]) - before)
    ratios = np.array(batch)[:, 0] / np.array(served)[:, 0]
    (batch_clock, batch_work), (clock, work) = np.median([batch, served], axis=1) / len(rows)
    return (
        checker,
        f"{len(rows)} × {repeats}",
        f"{1 / batch_clock:.1f}",
        f"{1 / clock:.1f}",
        f"{np.median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})",
        f"{batch_work * 1000:.1f} and {work * 1000:.1f}",
        errors,
    )


def short_row(number, new_words=False):
    """No two are alike, so that nothing is answered from a cache."""
    order, depot = (number, number) if new_words else divmod(number, 100)
    source = f"Order {order} holds {number % 9 + 2} lamps. It leaves from depot D{depot}."
    return {"answer": f"Order {order} has {number % 7 + 2} lamps.", "sources": [source]}


def memory(folder, checks, new_words):
    sizes, errors, marks = [], 0, range(0, checks, checks // 5)
    with serve_command(folder, "--checker", "fast") as server:
        for start in marks:
            rows = [short_row(start + at, new_words) for at in range(marks.step)]
            errors += send(server.url, rows)
            sizes.append(f"{psutil.Process(server.process.pid).memory_info().rss / 2**20:.1f}")
    header = ["After checks", *(f"{start + marks.step:,}" for start in marks), "Errors"]
    print_table(header, [["Resident MB", *sizes, errors]])


def first_token(connection, body):
    """Milliseconds until the first word. The rest is read, so the next request starts alike."""
    started = time.perf_counter()
    connection.request("POST", "/v1/chat/completions", body, JSON)
    reply = connection.getresponse()
    for line in reply:
        if b'"Order"' in line:
            took = time.perf_counter() - started
            reply.read()
            return took * 1000
    raise SystemExit("the stream had no words")


@contextmanager
def checks_under_way(url, rows, clients):
    stop = threading.Event()
    endless = iter(lambda: None if stop.is_set() else random.choice(rows), None)
    with ThreadPoolExecutor(1) as pool:
        if clients:
            pool.submit(send, url, endless, clients)
        try:
            yield
        finally:
            stop.set()


def delays(folder, rows, pairs):
    """Requests go straight to an upstream that answers at once, and through the proxy, in turn."""
    row = short_row(1)
    turns = [{"role": "system", "content": row["sources"][0]}, {"role": "user", "content": "And?"}]
    body = json.dumps({"model": "mock", "stream": True, "messages": turns}).encode()
    with (
        MockChat(row["answer"]) as upstream,
        serve_command(folder, "--checker", "fast", "--upstream", upstream.url) as server,
        connect(upstream.url) as direct,
        connect(server.url) as proxied,
    ):
        first_token(proxied, body)
        for clients in (0, 4):
            with checks_under_way(server.url, rows, clients):
                times = [
                    [first_token(way, body) for way in (direct, proxied)] for _ in range(pairs)
                ]
            added = np.diff(times).ravel()
            median = bootstrap(np.median, added)
            told = f"{median.value:.1f} ({median.low:.1f} to {median.high:.1f})"
            yield clients, pairs, told, f"{np.percentile(added, 95):.1f}"


def main():
    parts = ("fast", "full", "memory", "delay")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument("--scale", type=float, default=1, help="multiplies every sample size")
    parser.add_argument("--new-words", action="store_true", help="in every row, for memory")
    args = parser.parse_args()

    fields = ("answer", "sources", "question")
    rows = [{key: row[key] for key in fields} for row in read_set(args.data, "ragtruth")]
    random.Random(0).shuffle(
        rows
    )  # answers to one source stand together, which would favour a file

    def size(count):
        return max(5, round(count * args.scale))

    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        compared = [
            throughput(folder, checker, rows[: WARM_UP + size(count)], repeats)
            for checker, count, repeats in (("fast", 300, 3), ("full", 64, 1))
            if checker in args.only
        ]
        if compared:
            rates = ("`troth check`, a second", f"{CLIENTS} clients, a second", "Ratio (range)")
            print_table(("Checker", "Rows", *rates, "Processor ms a row", "Errors"), compared)
        if "memory" in args.only:
            memory(folder, size(10_000), args.new_words)
        if "delay" in args.only:
            header = ("Other checks under way", "Streams", "Median ms added", "95th percentile")
            print_table(header, delays(folder, rows, size(100)))


if __name__ == "__main__":
    main()
