"""What Chain-of-Verification and repair add to a model's plain answer, on any endpoint.

    python benchmarks/verification.py --data DIR --model NAME --base-url URL --work FOLDER

`squad` questions are asked with no passage, closed-book and over an index of all the set's
passages. List questions are asked closed-book, and over an index made from the gold lists, which
has one sentence for each true item: it shows what complete evidence would give, not what the web
would. Replies and outcomes are kept in --work, so a run can be stopped and taken up again. Each
question goes through every condition before the next begins.
"""

import argparse
import json
import random
import re
import string
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, get_args

import numpy as np
from common import bootstrap, print_table, read_set
from repair import Remembered

from troth.api.ask import Asking
from troth.blocking import wait_for
from troth.measure.checkers import load_checker
from troth.models.fewshot import Prompt
from troth.models.load import load_model
from troth.protocols import Row
from troth.revise.cove import CoveOptions, Variant
from troth.sources.build import build_corpus
from troth.sources.corpus import Corpus
from troth.sources.evidence import says_unknown

METHODS = ("draft", *get_args(Variant), "repair")
CONDITIONS = [f"closed/{one}" for one in METHODS[:-1]] + [f"index/{one}" for one in METHODS]
LIST_SETS = ("list_wikidata", "list_wiki_category")

_BRIEF = "Answer in one short sentence."
_LIST = "Reply with a numbered list of three names, and nothing else."
_NAMED = (
    ("Name some novels by Jane Austen", ("Emma", "Persuasion", "Mansfield Park")),
    (
        "Who are some writers who were born in Dublin?",
        ("James Joyce", "Bram Stoker", "Oscar Wilde"),
    ),
)
LIST_PROMPTS = {
    name: Prompt(
        template,
        _LIST,
        tuple(
            (
                {"question": asked}
                | ({"sources": "\n\n".join(f"{i} is one." for i in items)} if shows else {}),
                "\n".join(f"{place}. {item}" for place, item in enumerate(items, 1)),
            )
            for asked, items in _NAMED
        ),
        unfenced=("question",),
    )
    for name, template, shows in (
        ("draft", "{question}", False),
        ("draft-sources", "{sources}\n\n{question}", True),
    )
}


def normal(text: str) -> str:
    """SQuAD's normalisation, with Wikipedia's "(novel)" taken off too."""
    text = re.sub(r"\s\([^)]*\)$", "", text.strip()).lower()
    words = text.translate(str.maketrans("", "", string.punctuation)).split()
    return " ".join(word for word in words if word not in ("a", "an", "the"))


def holds(text: str, answers: list[str]) -> bool:
    said = f" {normal(text + '.')} "
    return any(normal(one) and f" {normal(one)} " in said for one in answers)


def list_items(answer: str, gold: list[str]) -> list[str]:
    """One item a line, or "A, B and C". A sentence of prose counts as one wrong item."""
    lines = [] if says_unknown(answer) else answer.splitlines()
    if len(lines) == 1 and "," in answer and normal(answer) not in map(normal, gold):
        lines = re.split(r",? and |, ", answer)
    items = (re.sub(r"^\s*(?:\d+[.)]|[-*])\s*", "", line) for line in lines)
    return list({normal(item): item for item in items if normal(item)}.values())


def list_evidence(row: dict[str, Any]) -> list[str]:
    group = re.sub(r"^(?:who are|name) some |\?$", "", row["question"], flags=re.IGNORECASE)
    return [f"{item} is one of the {group}." for item in row["answers"]]


def questions(args: argparse.Namespace) -> dict[str, tuple[list[dict[str, Any]], list[str]]]:
    """For each task, its questions in a fixed random order, and the passages to index."""
    squad = read_set(args.data, "squad", args.split)
    lists = [row for name in LIST_SETS for row in read_set(args.data, name, args.split)]
    passages = list(dict.fromkeys(row["context"] for row in squad))
    facts = [fact for row in lists for fact in list_evidence(row)]
    for rows in (squad, lists):
        random.Random(0).shuffle(rows)
    return {"squad": (squad[: args.squad], passages), "lists": (lists[: args.lists], facts)}


def indexed(passages: list[str], folder: Path) -> Corpus:
    table = folder.with_suffix(".jsonl")
    lines = (json.dumps({"id": f"p{at}", "text": text}) for at, text in enumerate(passages))
    table.write_text("\n".join(lines), encoding="utf-8")
    build_corpus(table, folder)
    return Corpus(folder)


def asking(task: str, condition: str, args: argparse.Namespace, **shared: Any) -> Asking:
    book, method = condition.split("/")
    lists, chained = task == "lists", method in get_args(Variant)
    options = {"plan": args.list_plan} if lists and method != "joint" else {}
    most = 3 if lists else args.max_questions
    return Asking(
        **(shared | {"index": shared["index"] if book == "index" else None}),
        revise="cove" if chained else "none" if method == "draft" else method,
        cove=CoveOptions(variant=method, max_questions=most, **options) if chained else None,
        system=None if lists or book == "index" else _BRIEF,
        prompts=LIST_PROMPTS if lists else None,
        passages=3 if lists else args.passages,
        max_tokens=args.max_tokens,
    )


def outcomes(args: argparse.Namespace, done: set[tuple[str, str]]) -> Iterator[dict[str, Any]]:
    model = load_model(args.model, base_url=args.base_url, cache=args.work / "replies", timeout=600)
    checker = Remembered(load_checker(args.checker, model))
    work = []
    for task, (rows, passages) in questions(args).items():
        index = indexed(passages, args.work / f"{task}-{args.split}")
        pipelines = {
            one: asking(task, one, args, model=model, checker=checker, index=index).pipeline()
            for one in args.conditions
        }
        work += [(at / len(rows), task, row, pipelines) for at, row in enumerate(rows)]
    stop = time.monotonic() + 60 * args.minutes
    for _, task, row, pipelines in sorted(work, key=lambda one: one[0]):
        for condition, pipeline in pipelines.items():
            if time.monotonic() > stop:
                return
            if (row["id"], condition) in done:
                continue
            report = wait_for(pipeline.run(Row(question=row["question"])))
            yield {
                "id": row["id"],
                "task": task,
                "condition": condition,
                "answer": report.answer,
                "verdict": report.verdict,
                "route": report.route,
                "unfinished": report.failed or any(s.kind == "hold" for s in report.steps),
                "calls": report.usage.calls + report.usage.cached_calls,
                "steps": json.loads(report.to_json())["steps"],
            }


def squad_line(mine: list[dict], drafts: list[dict], gold: dict[str, list[str]]) -> list[Any]:
    def judged(results: list[dict]) -> tuple[np.ndarray, np.ndarray]:
        silent = [r["verdict"] == "abstained" or says_unknown(r["answer"]) for r in results]
        right = np.array([holds(r["answer"], gold[r["id"]]) for r in results]) & ~np.array(silent)
        return right, ~right & ~np.array(silent)

    (right, wrong), (_, draft_wrong) = judged(mine), judged(drafts)
    accepted = np.array([r["route"] == "accept" for r in mine])
    shares = (right, wrong, wrong.astype(int) - draft_wrong)
    return [
        *(bootstrap(np.mean, share) for share in shares),
        int((~right & ~wrong).sum()),
        int((wrong & accepted).sum()),
    ]


def lists_line(mine: list[dict], drafts: list[dict], gold: dict[str, list[str]]) -> list[Any]:
    def items(result: dict) -> list[str]:
        return list_items(result["answer"], gold[result["id"]])

    def true(result: dict) -> set[str]:
        return {*map(normal, items(result))} & {*map(normal, gold[result["id"]])}

    def ratio(part: np.ndarray, whole: np.ndarray) -> float:
        return part.sum() / whole.sum() if whole.sum() else np.nan

    right, given = [len(true(r)) for r in mine], [len(items(r)) for r in mine]
    kept = sum(len(true(r) & true(d)) for r, d in zip(mine, drafts, strict=True))
    precision = bootstrap(ratio, right, given) if any(given) else None
    return [
        precision,
        f"{sum(right)} of {sum(given)}",
        f"{kept} of {sum(map(len, map(true, drafts)))}",
    ]


TABLES = {
    "squad": (
        squad_line,
        ["Right", "Wrong", "Wrong, less its draft's", "Abstained", "Wrong and accepted"],
    ),
    "lists": (lists_line, ["Precision", "Right items", "Draft's right items kept"]),
}


def print_results(results: list[dict[str, Any]], args: argparse.Namespace) -> None:
    """Every row of a table is on the same questions: those that finished every condition."""
    found = {(one["id"], one["condition"]): one for one in results}
    for task, (rows, _) in questions(args).items():
        gold = {
            row["id"]: row["answers"]
            for row in rows
            if all((row["id"], one) in found for one in args.conditions)
        }
        if not gold:
            continue
        line, header = TABLES[task]
        lines = []
        for condition in args.conditions:
            mine = [found[key, condition] for key in gold]
            drafts = [found[key, f"{condition.split('/')[0]}/draft"] for key in gold]
            calls = f"{np.mean([one['calls'] for one in mine]):.1f}"
            unfinished = sum(one["unfinished"] for one in mine)
            lines.append([condition, *line(mine, drafts, gold), unfinished, calls])
        print(f"{task} {args.split}, {len(gold)} questions, {args.model}\n")
        print_table(["Condition", *header, "Unfinished", "Calls"], lines)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--data", required=True)
    parser.add_argument("--model", required=True)
    parser.add_argument("--base-url")
    parser.add_argument("--work", type=Path, required=True, help="one folder for each set-up")
    parser.add_argument("--split", default="dev")
    parser.add_argument("--squad", type=int, default=200, help="how many questions")
    parser.add_argument("--lists", type=int, default=34, help="how many questions")
    parser.add_argument("--conditions", nargs="+", choices=CONDITIONS, default=CONDITIONS)
    parser.add_argument("--minutes", type=float, default=float("inf"), help="stop after this long")
    parser.add_argument("--checker", default="full")
    parser.add_argument("--passages", type=int, default=5)
    parser.add_argument("--max-questions", type=int, default=5)
    parser.add_argument("--max-tokens", type=int, default=400)
    parser.add_argument("--list-plan", choices=["open", "template"], default="template")
    args = parser.parse_args()
    drafts = {f"{one.split('/')[0]}/draft" for one in args.conditions}
    args.conditions = [one for one in CONDITIONS if one in {*drafts, *args.conditions}]
    args.work.mkdir(parents=True, exist_ok=True)
    with (args.work / "outcomes.jsonl").open("a+", encoding="utf-8", buffering=1) as log:
        log.seek(0)
        results = [json.loads(line) for line in log]
        for outcome in outcomes(args, {(one["id"], one["condition"]) for one in results}):
            log.write(json.dumps(outcome) + "\n")
            results.append(outcome)
    print_results(results, args)


if __name__ == "__main__":
    main()
