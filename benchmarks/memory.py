"""The rationale memory, with `train` as the memory and `dev` as the questions.

    python benchmarks/memory.py --data DIR --out runs/memory --only retrieval
    python benchmarks/memory.py --data DIR --out runs/memory --only accuracy --model NAME=URL
    python benchmarks/memory.py --data DIR --out runs/memory --only speed

A memory is given only `id`, `question`, `answer`, `rationale` and `equations`, and never returns
the question under test. --out keeps the memories and every reply, so a rerun resumes.
"""

import argparse
import asyncio
import json
import random
import re
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from common import bootstrap, print_table, read_set
from rapidfuzz import fuzz
from rapidfuzz.distance import Levenshtein

from troth.api.memory import Memory
from troth.api.memory_learning import is_right
from troth.blocking import wait_for
from troth.draft.memory import MemoryDraft, as_turns
from troth.draft.plain import PlainDraft
from troth.errors import ModelError
from troth.io.atomic import write_text
from troth.models.load import load_model
from troth.protocols import Row, Run
from troth.sources.memory.entries import Entry, digest, question_key
from troth.sources.memory.searching import RETRIEVALS

TEMPLATE_SETS = ("svamp", "asdiv", "mawps")
FIELDS = ("id", "question", "answer", "rationale", "equations")
SYSTEM = 'Solve the problem in a few short steps. End with "Answer:" and the number.'
# Questions, examples, the cap on a reply in tokens, and the longest example in characters.
# They suit a small model on a processor; the flags of the same names raise them.
PLANS = {"gsm8k": (100, 1, 192, 300)} | dict.fromkeys(TEMPLATE_SETS, (200, 2, 128, 10**6))


def entry_of(row):
    return Entry(**{field: row[field] for field in FIELDS})


def solved(args, name, longest):
    rows = read_set(args.data, name, "train")
    return [row for row in rows if len(row["question"] + entry_of(row).worked()) <= longest]


def stored(args, name, longest=10**6):
    rows = solved(args, name, longest)
    memory = Memory(args.out / f"{name}-{len(rows)}")
    memory.add({field: row[field] for field in FIELDS} for row in rows)
    return memory


def questions(args, name):
    """Shuffled, so that the first so many are a sample."""
    rows = read_set(args.data, name)
    random.Random(0).shuffle(rows)
    return rows


def kind_of(row):
    """Its template; or where it has none its operations, in any order, with repeats."""
    sums = " ".join(equation.partition("=")[0] for equation in row["equations"])
    return row["template"] or "".join(sorted(re.findall(r"(?<=[\d)])[-+*/]", sums)))


class Oracle:
    """Shows the examples nearest in kind to the question's own solution, and then in wording.

    It has seen the solution, so it is no method: it tells what retrieval by structure could give.
    """

    def __init__(self, inner, train, asked, examples):
        self.inner, self.examples = inner, examples
        self.train = {question_key(row["question"]): row for row in train}
        self.kinds = {row["question"]: kind_of(row) for row in asked}

    async def draft(self, row, run):
        def distance(other):
            apart = Levenshtein.distance(kind_of(other), self.kinds[row.question])
            return apart, -fuzz.token_set_ratio(other["question"], row.question)

        asked = question_key(row.question)
        others = [one for key, one in self.train.items() if key != asked]
        nearest = [entry_of(one) for one in sorted(others, key=distance)[: self.examples]]
        return await self.inner.draft(replace(row, history=tuple(as_turns(nearest))), run)


def retrieval(args, model):
    ways = [way for way in args.retrievals or RETRIEVALS[::-1] if way != "obfuscated" or model]
    same = {}
    for name in args.sets or (*TEMPLATE_SETS, "gsm8k"):
        memory, rows = stored(args, name), questions(args, name)[: args.questions]
        kinds = {row["id"]: kind_of(row) for row in read_set(args.data, name, "train")}
        for way in ways:
            firsts = wait_for(first_hits(memory, rows, way, model))
            pairs = zip(firsts, map(kind_of, rows), strict=True)
            same.setdefault(f"{name} ({len(rows)})", {})[way] = [
                bool(kind) and kinds.get(first) == kind for first, kind in pairs
            ]
    table = [[way, *(bootstrap(np.mean, one[way]) for one in same.values())] for way in ways]
    templated = [one for title, one in same.items() if title.startswith(TEMPLATE_SETS)]
    for line, way in zip(table, ways, strict=True):
        sets = [at for at, one in enumerate(templated) for _ in one[way]]
        found = [hit for one in templated for hit in one[way]]
        line.append(bootstrap(mean_of_sets, found, sets) if templated else None)
    print_table(["Retrieval", *same, "Mean of the template sets"], table)


async def first_hits(memory, rows, way, model):
    async def first(row):
        try:
            hits = await memory.asearch(
                row["question"], examples=1, retrieval=way, model=model, exclude_same=True
            )
        except ModelError:  # an obfuscation that fails is a miss
            return None
        return hits[0].id

    if way == "obfuscated":
        return await asyncio.gather(*map(first, rows))
    return [await first(row) for row in rows]


def mean_of_sets(found, sets):
    return np.mean([found[sets == one].mean() for one in np.unique(sets)])


def accuracy(args, model):
    if model is None:
        raise SystemExit("Accuracy needs --model NAME[=URL].")
    for name in args.sets or ("mawps", "gsm8k"):
        given = (args.questions, args.examples, args.max_tokens, args.example_chars)
        plan = [mine or usual for mine, usual in zip(given, PLANS[name], strict=True)]
        count, examples, cap, longest = plan
        memory, rows = stored(args, name, longest), questions(args, name)[:count]
        wording = {"system": SYSTEM, "max_tokens": cap}
        results = {}
        for way in args.retrievals or ("none", *RETRIEVALS[::-1]):
            drafter = PlainDraft(model, **wording)
            if way == "oracle":
                drafter = Oracle(drafter, solved(args, name, longest), rows, examples)
            elif way != "none":
                drafter = MemoryDraft(
                    model, memory, examples=examples, retrieval=way, exclude_same=True, **wording
                )
            results[way] = wait_for(answered(drafter, rows))
            path = args.out / f"{name}-{way}-{digest(repr((plan, model.name)))}.json"
            write_text(path, json.dumps(results[way], indent=1))
        print(f"{name}: {len(rows)} questions; {examples} of {len(memory):,} examples each\n")
        print_accuracy(results)


async def answered(drafter, rows):
    """A reply that is cut off or empty is wrong. Any other failure stops the run, to be resumed."""

    async def one(row):
        run = Run()
        try:
            reply = (await drafter.draft(Row(question=row["question"]), run)).answer
        except ModelError as error:
            if not str(error).startswith("the model's reply"):
                raise
            reply = ""
        right = not run.held and is_right(reply, row["answer"], row["question"])
        return {"id": row["id"], "reply": reply, "right": right, "cut_off": bool(run.held)}

    return await asyncio.gather(*map(one, rows))


def print_accuracy(results):
    right = {way: np.array([one["right"] for one in rows], float) for way, rows in results.items()}
    bases = [way for way in ("random", "none") if way in right]
    print_table(
        ["Examples", "Right", *(f"Less {base}, paired" for base in bases), "Cut off"],
        [
            [
                way,
                bootstrap(np.mean, right[way]),
                *(None if way == b else bootstrap(np.mean, right[way] - right[b]) for b in bases),
                float(np.mean([one["cut_off"] for one in rows])),
            ]
            for way, rows in results.items()
        ],
    )


def speed(args, model):
    """Every train problem, again and again, told apart by a number in front."""
    names = args.sets or (*TEMPLATE_SETS, "gsm8k")
    rows = [row for name in names for row in read_set(args.data, name, "train")]
    memory = Memory(args.out / f"speed-{args.entries}")
    if len(memory) < args.entries:
        memory.add(
            {field: row[field] for field in FIELDS}
            | {"id": str(at), "question": f"{label(at)}: {row['question']}"}
            for at in range(args.entries)
            for row in [rows[at % len(rows)]]
        )
    asked = [row["question"] for name in names for row in questions(args, name)[:75]]
    table = []
    for way in args.retrievals or ("structure", "masked", "bm25"):
        first, *rest = [timed(memory, question, way) for question in [asked[0], *asked]]
        clock, processor = np.percentile(np.array(rest) * 1000, [50, 95], axis=0).T
        size = (args.out / f"speed-{args.entries}" / "index" / f"{way}.npz").stat().st_size
        spans = (f"{median:.1f} / {most:.1f}" for median, most in (clock, processor))
        table.append([way, f"{first[1]:.1f}", round(size / 1e6), *spans])
    print(f"{len(memory):,} entries, {len(asked)} searches for 5 hits\n")
    searches = ("Search, ms: median / 95%", "Processor time, ms")
    print_table(["Retrieval", "First search, processor s", "Index, MB", *searches], table)


def label(number):
    return "Case " + "".join(chr(ord("a") + int(digit)) for digit in str(number))


def timed(memory, question, way):
    clock, processor = time.perf_counter(), time.process_time()
    memory.search(question, retrieval=way, exclude_same=True)
    return time.perf_counter() - clock, time.process_time() - processor


def main(argv=None):
    parts = {"retrieval": retrieval, "accuracy": accuracy, "speed": speed}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--out", type=Path, required=True, help="a folder; a rerun resumes from it")
    parser.add_argument("--only", choices=parts, help="by default, all that can run")
    parser.add_argument("--model", metavar="NAME[=URL]", help="for accuracy and obfuscation")
    parser.add_argument("--concurrency", type=int, default=6)
    parser.add_argument("--sets", nargs="+", choices=PLANS)
    parser.add_argument("--retrievals", nargs="+", choices=("none", *RETRIEVALS, "oracle"))
    for flag in ("--questions", "--examples", "--max-tokens", "--example-chars"):
        parser.add_argument(flag, type=int)
    parser.add_argument("--entries", type=int, default=100_000, help="for speed")
    args = parser.parse_args(argv)
    model = None
    if args.model:
        name, _, url = args.model.partition("=")
        options = {"cache": args.out / "replies", "concurrency": args.concurrency, "timeout": 1800}
        model = load_model(name, base_url=url or None, **options)
    for name, part in parts.items():
        if name == args.only or (args.only is None and (model or name != "accuracy")):
            part(args, model)


if __name__ == "__main__":
    main()
