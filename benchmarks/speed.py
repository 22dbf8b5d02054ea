"""Start-up time and peak memory of `troth check`. frontier.py measures answers a second.

python benchmarks/speed.py --data DIR
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from common import print_table, read_set

ONE_CHECK = ("check", "--answer", "It opened in 1898.", "--source")


def timing_rows(data):
    """One `dev` answer for each source, and some others to warm up on."""
    rows = {row["meta"]["source_id"]: row for row in read_set(data, "ragtruth")}
    return list(rows.values()), read_set(data, "ragtruth", "train")[:120:6]


def run_troth(*arguments):
    """The seconds and the peak megabytes of one command."""
    started = time.perf_counter()
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    process = subprocess.Popen([sys.executable, "-m", "troth", *map(str, arguments)], **quiet)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"troth {' '.join(map(str, arguments))} failed")
    return time.perf_counter() - started, usage.ru_maxrss / 1024


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    rows, _ = timing_rows(parser.parse_args().data)
    lines = []
    with tempfile.TemporaryDirectory() as scratch:
        file, source = Path(scratch, "rows.jsonl"), Path(scratch, "source.txt")
        file.write_text("".join(json.dumps(row) + "\n" for row in rows))
        source.write_text("The tower opened in 1889.")
        for name in ("full", "small", "fast"):
            times = [run_troth(*ONE_CHECK, source, "--checker", name)[0] for _ in range(3)]
            peak = run_troth("check", file, "--checker", name, "-o", Path(scratch, "o.jsonl"))[1]
            lines.append((name, f"{peak:.0f}", f"{statistics.median(times):.2f}"))
    print_table(("checker", f"peak MB over {len(rows)} answers", "one check, s"), lines)
    print(f"troth --help: {statistics.median(run_troth('--help')[0] for _ in range(5)):.2f} s")


if __name__ == "__main__":
    main()
