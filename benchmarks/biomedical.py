"""How well verbal, consistency and hybrid confidence are calibrated on five biomedical tasks.

    python benchmarks/biomedical.py --data DIR --out runs/biomedical --minutes 60 \\
        --model gpt-4o-mini --model smollm2-360m=http://127.0.0.1:8080/v1 --html biomedical.html

The data sets take turns, each in a seeded random order, so a run that is cut short covers them all.
"""

import argparse
import json
import random
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import zip_longest
from pathlib import Path
from typing import Any

from common import print_table, read_set
from live import add_arguments, named_model, read_done, run_for

import troth
from troth.api.calibrate import compare_signals
from troth.blocking import wait_for
from troth.errors import StepError
from troth.models.base import Model, Request
from troth.models.prompts import chat
from troth.protocols import Run

SIGNALS = ("verbal", "consistency", "hybrid")
MAX_TOKENS = 96

CHEMPROT = {
    "CPR:3": "activator",
    "CPR:4": "inhibitor",
    "CPR:5": "agonist",
    "CPR:6": "antagonist",
    "CPR:9": "substrate",
    "false": "none",
}
DDI = {
    "DDI-advise": "advice",
    "DDI-effect": "effect",
    "DDI-mechanism": "mechanism",
    "DDI-int": "unspecified",
    "DDI-false": "none",
}
HALLMARKS = [
    "sustaining proliferative signaling",
    "evading growth suppressors",
    "resisting cell death",
    "enabling replicative immortality",
    "inducing angiogenesis",
    "activating invasion and metastasis",
    "genomic instability and mutation",
    "tumor promoting inflammation",
    "cellular energetics",
    "avoiding immune destruction",
]


@dataclass(frozen=True)
class Task:
    """The reply is `{"answer": ...}`, with a value that follows `shape`."""

    kind: str
    instruction: str
    text: str  # filled from the row
    shape: dict[str, Any]
    grade: Callable[[Any, dict[str, Any]], float]

    @property
    def schema(self) -> dict[str, Any]:
        return {
            "type": "object",
            "properties": {"answer": self.shape},
            "required": ["answer"],
            "additionalProperties": False,
        }


def set_f1(given: list[str], gold: list[str]) -> float:
    """Case and spacing do not count, because these texts were cut into tokens."""
    one, other = ({"".join(x.lower().split()) for x in side} - {""} for side in (given, gold))
    return 2 * len(one & other) / (len(one) + len(other)) if one or other else 1.0


def entities(what: str) -> Task:
    return Task(
        "entities",
        f"List every {what} that the sentence names, in its own words. The list may be empty.",
        "Sentence: {text}",
        {"type": "array", "items": {"type": "string", "maxLength": 50}, "maxItems": 5},
        lambda answer, row: set_f1(answer, [one["text"] for one in row["entities"]]),
    )


def relation(question: str, names: dict[str, str]) -> Task:
    return Task(
        "relations",
        f"{question} Choose from: {', '.join(names.values())}.",
        "Sentence: {text}",
        {"type": "string", "enum": list(names.values())},
        lambda answer, row: float(answer in {names[label] for label in row["labels"]}),
    )


TASKS = {
    "ncbi_disease": entities("disease"),
    "bc5cdr_chemical": entities("chemical or drug"),
    "chemprot": relation("What does the sentence say that @CHEMICAL$ is to @GENE$?", CHEMPROT),
    "ddi": relation("What kind of interaction does it state between the two @DRUG$?", DDI),
    "biosses": Task(
        "similarity",
        "Rate how alike the two sentences are in meaning, from 0 (unrelated) to 4 (the same).",
        "First: {text1}\nSecond: {text2}",
        {"type": "integer", "enum": [0, 1, 2, 3, 4]},
        lambda answer, row: 1 - abs(answer - int(row["score"] + 0.5)) / 4,
    ),
    "hoc": Task(
        "documents",
        f"Which hallmarks of cancer does the abstract report? Choose from: {'; '.join(HALLMARKS)}.",
        "Abstract: {text}",
        {"type": "array", "items": {"type": "string", "enum": HALLMARKS}, "maxItems": 3},
        lambda answer, row: set_f1(answer, row["labels"]),
    ),
    "pubmedqa": Task(
        "questions",
        "Answer the question from the abstract: yes, no or maybe.",
        "Abstract: {context}\nQuestion: {question}",
        {"type": "string", "enum": ["yes", "no", "maybe"]},
        lambda answer, row: float(answer in row["answers"]),
    ),
}


def interleaved(data: Path, split: str, most: int | None) -> list[dict[str, Any]]:
    sets = []
    for name in TASKS:
        rows = [row | {"set": name} for row in read_set(data, name, split)]
        random.Random(0).shuffle(rows)
        sets.append(rows[:most])
    return [row for turn in zip_longest(*sets) for row in turn if row is not None]


def answer_and_score(model: Model, samples: int, row: dict[str, Any]) -> dict[str, Any]:
    task = TASKS[row["set"]]
    messages = chat(task.text.format(**row), f'{task.instruction} Reply as {{"answer": ...}}')
    request = Request(messages, temperature=0, max_tokens=MAX_TOKENS, schema=task.schema)
    try:
        answer = wait_for(model.generate(request, Run()))[0].usable_text()
    except StepError as error:
        return {"set": row["set"], "failure": str(error)}
    report = troth.score(
        None,
        answer,
        model=model,
        messages=messages,
        schema=task.schema,
        signals=SIGNALS,
        samples=samples,
        max_tokens=MAX_TOKENS,
        checker=None,
    )
    if report.verdict == "unchecked":
        return {"set": row["set"], "failure": report.reason}
    grade = task.grade(json.loads(answer)["answer"], row)
    return {"set": row["set"], "grade": grade, "report": json.loads(report.to_json())}


def show(done: list[dict[str, Any]], html: Path | None) -> None:
    reports = []
    for one in done:
        if "report" in one:
            columns = {"model": one["model"], "task": TASKS[one["set"]].kind, "all": "all"}
            own = {"id": f"{one['model']}/{one['id']}", "extra": columns | {"grade": one["grade"]}}
            reports.append(troth.Report.model_validate(one["report"] | own))
    if not reports:
        raise SystemExit("No row has been scored yet; name a model with --model.")
    counts = Counter((one["model"], one["set"], "report" in one) for one in done)
    print_table(
        ["Rows scored (failed)", *TASKS, "Minutes"],
        (
            [model]
            + [f"{counts[model, name, True]} ({counts[model, name, False]})" for name in TASKS]
            + [f"{sum(one['seconds'] for one in done if one['model'] == model) / 60:.1f}"]
            for model in dict.fromkeys(one["model"] for one in done)
        ),
    )
    study = compare_signals(reports, label="grade", by=["model", "task"], signals=SIGNALS)
    pooled = compare_signals(reports, label="grade", by=["model", "all"], signals=SIGNALS)
    for cells in (sorted(study.table, key=lambda cell: cell.by["task"]), pooled.table):
        print_table(
            ["Model", "Task", "Signal", "Rows", "Right", "Grade", "Flex-ECE", "Fitted", "AUROC"],
            (
                [
                    *cell.by.values(),
                    cell.signal,
                    cell.quality.rows,
                    cell.quality.accuracy.value,
                    cell.quality.mean_grade.value,
                    f"**{cell.quality.flex_ece}**" if cell.best else cell.quality.flex_ece,
                    cell.calibrated and cell.calibrated.value,
                    cell.quality.auroc,
                ]
                for cell in cells
            ),
        )
    if html is not None:
        html.write_text(study.to_html(), encoding="utf-8")


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--split", default="dev", choices=["train", "dev"])
    parser.add_argument("--rows", type=int, help="at most this many of each data set")
    parser.add_argument("--samples", type=int, default=5)
    parser.add_argument("--html", type=Path, help="also draw the table as a page")
    add_arguments(parser)
    args = parser.parse_args(arguments)
    path = args.out / f"biomedical-{args.split}-{args.samples}.jsonl"
    for spec in args.model:
        model = named_model(spec, args.out)
        work = partial(answer_and_score, model, args.samples)
        rows = interleaved(args.data, args.split, args.rows)
        run_for(args.minutes / len(args.model), model.name, rows, work, path)
    show(read_done(path), args.html)


if __name__ == "__main__":
    main()
