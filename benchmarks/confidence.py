"""How well the confidence signals tell right answers from wrong ones.

    python benchmarks/confidence.py samples --data DIR      # agreement, on recorded samples
    python benchmarks/confidence.py selfcheck --data DIR    # wrong sentences in biographies
    python benchmarks/confidence.py live --data DIR --out runs/live --model NAME=URL
    python benchmarks/confidence.py throughput              # a batch against a mock server

Intervals are 95%, from resampling whole questions (or biographies, or passages).
"""

import argparse
import json
import random
import re
import subprocess
import sys
import tempfile
import time
from collections import Counter
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any

from common import auroc, bootstrap, print_table, read_set
from live import add_arguments, named_model, read_done, run_for
from sklearn.metrics import average_precision_score

import troth
from troth.blocking import wait_for
from troth.measure.confidence import SIGNALS, Confidence
from troth.models.base import Model, Request
from troth.protocols import Message, Row, Run, Sample

SAMPLE_SETS = ("gsm8k_gpt3", "date_gpt35", "letters_gpt35", "gsm8k_gpt4", "navigate_gpt4")
MAX_TOKENS = 24
ASKING = "Passage: {context}\nQuestion: {question}\nAnswer in one to three words."
LESSON = [
    (
        "The mill at Orby was built in 1820 by Ann Reed, a farmer.",
        "Who built the mill?",
        "Ann Reed",
    ),
    ("Otters eat fish, and they sleep in river banks.", "Where do otters sleep?", "river banks"),
    ("The club won 3 cups before it closed in 1974.", "When did the club close?", "1974"),
]


def consistency(question: str, texts: list[str]) -> list[float]:
    """Each text in turn is the answer. One that gets no score, as "I don't know" does, has 0."""
    measurer = Confidence(signals="consistency")

    async def each() -> list[float]:
        scores = {}
        for text, at in {text: at for at, text in enumerate(texts)}.items():
            others = tuple(Sample(other) for other in texts[:at] + texts[at + 1 :])
            found = await measurer.measure(Row(text, question=question, samples=others), Run())
            scores[text] = found.signals.get("consistency") or 0.0
        return [scores[text] for text in texts]

    return wait_for(each())


def without_marker(text: str) -> str:
    """Takes off a last line such as "A: 18", which leaves the answer to be found in the prose."""
    return re.sub(r"\n(?:A:|ans =|Answer:)[^\n]*$|(?<=\.) The answer is [^\n]*$", "", text.strip())


def ends_in(text: str, date: str) -> bool:
    """The recorded labels call the right date wrong if it has a full stop, no leading zero or no
    "A:" before it. This regrades those, without Troth: the text's last words must be the date."""
    last = re.search(r"(?<!or )\b(\d\d?)/(\d\d?)/(\d{4})\W*$", text)
    return last is not None and "{:0>2}/{:0>2}/{}".format(*last.groups()) == date


def samples(args: argparse.Namespace) -> None:
    table = []
    for name in args.set or SAMPLE_SETS:
        right, ours, votes, groups = [], [], [], []
        rows = read_set(args.data, f"samples_{name}", args.split)
        for row in rows:
            given = row["samples"]
            texts = [without_marker(s["text"]) if args.unmarked else s["text"] for s in given]
            tally = Counter(one["answer"] for one in given if one["answer"] is not None)
            votes += [max(tally[one["answer"]] - 1, 0) / (len(given) - 1) for one in given]
            ours += consistency(row["question"], texts)
            right += [one["correct"] for one in given]
            groups += [row["id"]] * len(given)
        labellings = {name: right}
        if name == "date_gpt35":
            regraded = [ends_in(s["text"], row["gold"]) for row in rows for s in row["samples"]]
            labellings[f"{name}, regraded"] = [a or b for a, b in zip(right, regraded, strict=True)]
        interval = partial(bootstrap, groups=groups, resamples=500)
        table += [
            [
                title,
                len(rows),
                f"{len(labels)} ({len(labels) - sum(labels)})",
                interval(auroc, labels, ours),
                interval(auroc, labels, votes),
                interval(lambda y, a, b: auroc(y, a) - auroc(y, b), labels, ours, votes),
            ]
            for title, labels in labellings.items()
        ]
    print_table(["Set", "Questions", "Answers (wrong)", "Troth", "Voting", "Difference"], table)


def selfcheck(args: argparse.Namespace) -> None:
    """Troth cuts each biography itself; a labelled sentence takes the least score within it."""
    wrong, scores, groups = [], [], []
    rows = read_set(args.data, "claims_wikibio", args.split)
    for row in rows:
        answer = " ".join(claim["text"] for claim in row["claims"])
        report = troth.score(
            None, answer, samples=row["samples"], signals="selfcheck", checker=None
        )
        start = 0
        for claim in row["claims"]:
            end = start + len(claim["text"])
            within = [one.trust for one in report.claims if one.start < end and one.end > start]
            scores.append(min((trust for trust in within if trust is not None), default=1.0))
            wrong.append(not claim["correct"])
            groups.append(row["id"])
            start = end + 1
    doubt = [1 - score for score in scores]
    print_table(
        ["Biographies", "Sentences", "Chance", "AUC-PR, wrong sentences", "AUROC"],
        [
            [
                len(rows),
                len(wrong),
                fmean(wrong),
                bootstrap(average_precision_score, wrong, doubt, groups=groups),
                bootstrap(auroc, wrong, doubt, groups=groups),
            ]
        ],
    )


def is_right(answer: str, references: list[str]) -> bool:
    """It holds a reference, or has a token F1 of a half or more with one."""
    given, *golds = (
        [word for word in re.findall(r"\w+", text.lower()) if word not in ("a", "an", "the")]
        for text in (answer, *references)
    )
    return any(
        f" {' '.join(gold)} " in f" {' '.join(given)} "
        or 4 * (Counter(given) & Counter(gold)).total() >= len(given) + len(gold)
        for gold in golds
        if gold
    )


def every_signal(model: Model, row: dict[str, Any]) -> dict[str, Any]:
    """Each signal runs alone, to count its calls; the reply cache gives them the same samples."""
    turns = [Message("system", "Answer with a few words from the passage.")]
    for context, question, answer in LESSON:
        asked = ASKING.format(context=context, question=question)
        turns += [Message("user", asked), Message("assistant", answer)]
    messages = (*turns, Message("user", ASKING.format(**row)))
    request = Request(messages, temperature=0, max_tokens=MAX_TOKENS, logprobs=True)
    reply = wait_for(model.generate(request, Run()))[0]
    result = {"answer": reply.text, "right": is_right(reply.text, row["answers"])}
    result |= {
        "group": row["meta"].get("title", "") + row["context"][:80],
        "problem": reply.problem,
    }
    values, calls = {}, {}
    for name in () if reply.problem else (*SIGNALS, "default"):
        report = troth.score(
            row["question"],
            reply.text,
            model=model,
            messages=messages,
            signals=None if name == "default" else name,
            max_tokens=MAX_TOKENS,
            checker=None,
        )
        found = {"default trust": report.trust} if name == "default" else report.signals
        values |= found
        calls |= dict.fromkeys(found, report.usage.calls + report.usage.cached_calls)
    return result | {"signals": values, "calls": calls}


def live(args: argparse.Namespace) -> None:
    passages: dict[str, list[dict[str, Any]]] = {}
    for row in read_set(args.data, "squad", args.split):
        passages.setdefault(row["context"], []).append(row)
    order = random.Random(0).sample(list(passages.values()), len(passages))
    rows = [row for questions in order for row in questions[:3]][: args.rows]
    path = args.out / f"squad-{args.split}.jsonl"
    for spec in args.model:
        model = named_model(spec, args.out)
        work = partial(every_signal, model)
        run_for(args.minutes / len(args.model), model.name, rows, work, path)
    for name in dict.fromkeys(one["model"] for one in read_done(path)):
        done = [one for one in read_done(path) if one["model"] == name]
        whole = [one for one in done if not one["problem"]]
        print(
            f"{name}: {len(done)} questions, {len(whole)} answered within {MAX_TOKENS} tokens, "
            f"{sum(one['right'] for one in whole)} of those rightly; "
            f"{sum(one['seconds'] for one in done) / 60:.1f} minutes.\n"
        )
        table = []
        for signal in dict.fromkeys(signal for one in whole for signal in one["signals"]):
            has = [one for one in whole if one["signals"].get(signal) is not None]
            columns = [one["right"] for one in has], [one["signals"][signal] for one in has]
            found = (
                bootstrap(auroc, *columns, groups=[one["group"] for one in has]) if has else None
            )
            calls = fmean(one["calls"][signal] for one in whole if signal in one["calls"])
            table.append([signal, len(has), found, f"{calls:.1f}"])
        print_table(["Signal", "Answers", "AUROC", "Calls an answer"], table)


def throughput(args: argparse.Namespace) -> None:
    """The whole command, start-up included, with its default signals."""
    sys.path.insert(0, str(Path(__file__).parents[1]))
    from tests.support.mock_openai import MockOpenAI

    def reply(body: dict[str, Any]) -> str:
        return '{"confidence": 0.9}' if "response_format" in body else "Paris"

    with tempfile.TemporaryDirectory() as folder, MockOpenAI(reply, delay=0.2) as server:
        rows = (json.dumps({"question": f"City {n}?", "answer": "Paris"}) for n in range(args.rows))
        Path(folder, "rows.jsonl").write_text("\n".join(rows))
        command = [sys.executable, "-m", "troth", "score", "rows.jsonl", "-o", "out.jsonl"]
        command += ["--model", "mock", "--base-url", server.url]
        command += ["--concurrency", str(args.concurrency)]
        started = time.perf_counter()
        subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL)
        seconds = time.perf_counter() - started
    calls = len(server.requests)
    least = calls * 0.2 / args.concurrency
    print_table(
        ["Rows", "Calls", "Most at once", "Least possible, s", "Taken, s", "Ratio"],
        [[args.rows, calls, server.most_at_once, least, seconds, seconds / least]],
    )


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    commands = parser.add_subparsers(required=True)
    parts = {}
    for part in (samples, selfcheck, live, throughput):
        parts[part] = commands.add_parser(part.__name__)
        parts[part].set_defaults(part=part)
        if part is not throughput:
            parts[part].add_argument("--data", type=Path, required=True)
            parts[part].add_argument("--split", default="dev", choices=["train", "dev"])
    parts[samples].add_argument("--set", action="append", choices=SAMPLE_SETS)
    parts[samples].add_argument("--unmarked", action="store_true", help=without_marker.__doc__)
    add_arguments(parts[live])
    parts[live].add_argument("--rows", type=int, default=163)
    parts[throughput].add_argument("--rows", type=int, default=500)
    parts[throughput].add_argument("--concurrency", type=int, default=8)
    args = parser.parse_args(arguments)
    args.part(args)


if __name__ == "__main__":
    main()
