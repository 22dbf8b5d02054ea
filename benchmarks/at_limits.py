"""What input at each limit of size costs, under a cap on memory and processor time.

    python benchmarks/at_limits.py [CASE...]

Each case runs in a process of its own. The figures include making the input. Linux only.
"""

import argparse
import json
import os
import random
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import troth
from troth import limits
from troth.io.rows import read_rows
from troth.protocols import Row

MEMORY = 4 * 2**30
SECONDS = 150
TOWER = "The tower opened in 1889."


def prose(size):
    """Sentences that differ, from a small vocabulary, so that many share words."""
    draw = random.Random(0)
    words = ["".join(draw.choices("aeioulmnrst", k=6)) for _ in range(5_000)]
    count = size // 80
    said = (f"The {' '.join(draw.choices(words, k=9))} in {n % 900 + 1100}." for n in range(count))
    return " ".join(said).ljust(size)[:size]


def check(answer, sources=TOWER, question=None):
    return troth.check(answer, sources, question, checker="fast").verdict


def read(name, *parts):
    with Path(name).open("w") as file:
        file.writelines(parts)
    return f"{sum(isinstance(row, Row) for row in read_rows(name)):,} read"


def nested(depth):
    return '{"a":' * depth + "1" + "}" * depth


def line():
    start = '{"answer": "a", "sources": "a", "other": "'
    return read("a.jsonl", start, "a" * (limits.LINE_BYTES - len(start) - 3), '"}\n')


def columns():
    header = ",".join(["answer", "sources", *map(str, range(limits.COLUMNS - 2))])
    return read("a.csv", header + "\n", "a,b\n" * 100)


def sheet():
    import xlsxwriter

    with xlsxwriter.Workbook("a.xlsx") as book:
        cells = book.add_worksheet()
        cells.write_row(0, 0, ["answer", "sources"])
        cells.write_row(1, 0, ["a", "b"])
        cells.write(limits.SHEET_CELLS // 100 - 1, 99, "stray")
    return f"{sum(isinstance(row, Row) for row in read_rows('a.xlsx')):,} read"


def cell():
    items = ",".join(["{'a':'b'}"] * (limits.CELL_SYNTAX // 10))
    return read("a.csv", "answer,sources\n", f"a,\"{{'items':[{items}]}}\"\n")


def samples():
    return troth.score("Sum?", "7", samples=[str(n % 50) for n in range(limits.SAMPLES)]).verdict


CASES = {
    "ANSWER_CHARS": lambda: check(prose(limits.ANSWER_CHARS), prose(20_000)),
    "QUESTION_CHARS": lambda: check(TOWER, TOWER, prose(limits.QUESTION_CHARS)),
    "SOURCE_CHARS": lambda: check(prose(800), prose(limits.SOURCE_CHARS)),
    "SOURCES": lambda: check(TOWER, [f"Tower {n} is open." for n in range(limits.SOURCES)]),
    "SAMPLES": samples,
    "JSON_DEPTH": lambda: check(nested(limits.JSON_DEPTH), nested(limits.JSON_DEPTH)),
    "PATH_CHARS": lambda: check(json.dumps({"k" * 20_000: [1] * (limits.PATH_CHARS // 20_000)})),
    "LINE_BYTES": line,
    "COLUMNS": columns,
    "SHEET_CELLS": sheet,
    "CELL_SYNTAX": cell,
}


def measure(name):
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile("w+") as out:
        command = [sys.executable, Path(__file__).resolve(), "--inside", name]
        child = subprocess.Popen(command, cwd=folder, stdout=out)
        _, status, used = os.wait4(child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(status)
        out.seek(0)
        result = out.read().strip() or f"ended with status {child.returncode}"
    seconds = used.ru_utime + used.ru_stime
    print(f"| `{name}` | {seconds:.1f} | {used.ru_maxrss / 1024:,.0f} | {result} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(CASES))
    parser.add_argument("--inside", help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.inside:
        resource.setrlimit(resource.RLIMIT_DATA, (MEMORY, MEMORY))
        resource.setrlimit(resource.RLIMIT_CPU, (SECONDS, SECONDS))
        print(CASES[given.inside]())
        return
    print("| Limit | Processor seconds | Peak MiB | Result |\n|---|---|---|---|")
    for name in given.cases or CASES:
        measure(name)


if __name__ == "__main__":
    main()
