"""Writes the labelled rows that the shipped checkers are trained on.

    python recipes/checker_rows.py --data DIR -o rows.jsonl [--fewer]

Only `train` splits are read, and only sets whose terms do not rule out shipping weights.
"""

import argparse
import gzip
import json
import random
from itertools import islice
from pathlib import Path

from edits import change_word, edited_rows
from records import record_rows
from short_answers import short_answer_rows

# How much one row of each set counts. Sets with human spans, or few rows, count for more.
GROUNDED = {
    "ragtruth": 3.0,
    "mtrag": 2.0,
    "wice": 1.5,
    "summeval": 1.0,
    "summedits": 0.7,
    "begin": 0.4,
}
PAIRS = {"fm2": 0.4, "fever_symmetric": 0.4}
SYNTHETIC_WEIGHT = 0.5
# Each set is weighted down to this share of wrong answers. Otherwise the model gains by telling
# the sets apart by their style, and learns that some styles are mostly wrong.
WRONG_SHARE = 0.4
# With --fewer, only the first rows of the large, easy sets, since the encoder is slow to read them.
FEWER = {"begin": 1600, "fm2": 1200, "edits": 1200, "words": 600, "short": 700, "records": 2000}


def read(data, name):
    with gzip.open(data / name / "train.jsonl.gz", "rt", encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def from_pair(pair):
    wrong = pair["label"] != "supported"
    return {"answer": pair["claim"], "sources": [pair["evidence"]], "hallucinated": wrong}


def weighted(name, rows, weight):
    wrong = sum(row["hallucinated"] for row in rows) / len(rows)
    damping = min(1.0, WRONG_SHARE / (1 - WRONG_SHARE) * (1 - wrong) / wrong)
    for number, row in enumerate(rows):
        kept = {
            key: row.get(key) for key in ("question", "answer", "sources", "hallucinated", "spans")
        }
        share = damping if row["hallucinated"] else 1.0
        yield {"id": row.get("id", f"{name}-{number}"), **kept, "weight": round(weight * share, 4)}


def training_sets(data):
    for name, weight in GROUNDED.items():
        # SAMSum's licence forbids commercial use.
        rows = [row for row in read(data, name) if row["meta"].get("domain") != "samsum"]
        yield name, weighted(name, rows, weight)
    for name, weight in PAIRS.items():
        yield name, weighted(name, list(map(from_pair, read(data, name))), weight)
    paraphrases = [from_pair(pair) for pair in read(data, "fm2") if pair["label"] == "supported"]
    synthetic = {
        "edits": edited_rows(read(data, "wikipedia"), paraphrases, 2400, random.Random(1)),
        "words": edited_rows(
            read(data, "wikipedia"), paraphrases[400:], 800, random.Random(4), [change_word]
        ),
        "short": short_answer_rows(read(data, "squad"), 1200, random.Random(2)),
        "records": record_rows(3000, random.Random(3)),
    }
    for name, rows in synthetic.items():
        yield name, weighted(name, rows, SYNTHETIC_WEIGHT)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("-o", "--output", type=Path, required=True)
    parser.add_argument("--fewer", action="store_true", help="as for the full checker")
    args = parser.parse_args()
    with args.output.open("w", encoding="utf-8") as output:
        for name, rows in training_sets(args.data):
            kept = islice(rows, FEWER.get(name) if args.fewer else None)
            output.writelines(json.dumps(row) + "\n" for row in kept)
