"""Answers a second and peak memory on RAGTruth, against what LettuceDetect-base costs.

    python benchmarks/speed.py --data DIR

The baseline is one fp32 PyTorch pass of ModernBERT-base over sources and answer, unpadded, on the
same number of threads. Every row has sources of its own, so no checker gains from reusing them.
"""

import argparse
import asyncio
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from common import print_table, read_set

BASELINE = "answerdotai/ModernBERT-base"
ONE_CHECK = ("check", "--answer", "It opened in 1898.", "--source")


def baseline_rate(rows, threads):
    import torch
    from transformers import AutoModel, AutoTokenizer

    torch.set_num_threads(threads)
    tokenizer = AutoTokenizer.from_pretrained(BASELINE)
    model = AutoModel.from_pretrained(BASELINE, dtype=torch.float32).eval()

    def run(row):
        context = "\n".join([row["question"] or "", *row["sources"]])
        with torch.inference_mode():
            model(**tokenizer(context, row["answer"], return_tensors="pt"))

    run(rows[0])
    started = time.perf_counter()
    for row in rows:
        run(row)
    return len(rows) / (time.perf_counter() - started)


def checker_rate(name, rows, warm_up):
    import troth

    async def run(rows):
        await asyncio.gather(
            *(troth.acheck(r["answer"], r["sources"], r["question"], checker=name) for r in rows)
        )

    asyncio.run(run(warm_up))
    started = time.perf_counter()
    asyncio.run(run(rows))
    return len(rows) / (time.perf_counter() - started)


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
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    args = parser.parse_args()
    os.environ["TROTH_THREADS"] = str(args.threads)

    rows = list({row["meta"]["source_id"]: row for row in read_set(args.data, "ragtruth")}.values())
    warm_up = read_set(args.data, "ragtruth", "train")[:120:6]
    # Commands first: a child's peak memory starts from its parent's.
    with tempfile.TemporaryDirectory() as scratch:
        file, source = Path(scratch, "rows.jsonl"), Path(scratch, "source.txt")
        file.write_text("".join(json.dumps(row) + "\n" for row in rows))
        source.write_text("The tower opened in 1889.")
        single, peak = {}, {}
        for name in ("full", "fast"):
            times = (run_troth(*ONE_CHECK, source, "--checker", name)[0] for _ in range(5))
            single[name] = statistics.median(times)
            peak[name] = run_troth(
                "check", file, "--checker", name, "-o", Path(scratch, "o.jsonl")
            )[1]
    print(f"troth --help: {statistics.median(run_troth('--help')[0] for _ in range(5)):.2f} s\n")

    rates = {name: checker_rate(name, rows, warm_up) for name in ("full", "fast")}
    base = baseline_rate(rows, args.threads)
    print_table(
        (
            f"{len(rows)} answers, {args.threads} threads",
            "a second",
            "ratio",
            "peak MB",
            "one check, s",
        ),
        [("baseline", f"{base:.2f}", "1", None, None)]
        + [
            (name, f"{rate:.1f}", f"{rate / base:.1f}", f"{peak[name]:.0f}", f"{single[name]:.2f}")
            for name, rate in rates.items()
        ],
    )


if __name__ == "__main__":
    main()
