"""How much of the text that people marked as hallucinated repair takes out, and at what cost.

    python benchmarks/repair.py --data DIR
    python benchmarks/repair.py --data DIR --model NAME --base-url URL --limit 40

A marked character is gone when it is in a word that the repaired answer no longer has at that
place. Whether the words put in its place are right is not known from the labels. Preservation is
RARR's: 1 less the edit distance as a share of the draft's length.
"""

import argparse
import hashlib
import json
import random
import re
import time
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
from common import bootstrap, print_table, read_set
from pydantic import TypeAdapter
from rapidfuzz.distance import LCSseq, Levenshtein

from troth.api.ask import Asking
from troth.blocking import wait_for
from troth.io.sources import as_sources
from troth.measure.checkers import load_checker
from troth.models.load import load_model
from troth.protocols import Measurement, Measurer, Row, Run
from troth.report import Report
from troth.sources.evidence import DONT_KNOW

_STORED = TypeAdapter(Measurement)


class Remembered:
    """A checker that measures each row once, and with `folder`, once over all runs."""

    def __init__(self, checker: Measurer, folder: Path | None = None) -> None:
        self._checker, self._folder = checker, folder
        self._known: dict[str, Measurement] = {}
        if folder is not None:
            folder.mkdir(parents=True, exist_ok=True)

    def describe(self) -> dict[str, Any]:
        return self._checker.describe()

    async def measure(self, row: Row, run: Run) -> Measurement:
        what = [self.describe(), row.question, row.answer, [(s.id, s.text) for s in row.sources]]
        key = hashlib.sha256(json.dumps(what).encode()).hexdigest()
        path = self._folder and self._folder / f"{key}.json"
        if key not in self._known and path and path.exists():
            self._known[key] = _STORED.validate_json(path.read_bytes())
        if key not in self._known:
            self._known[key] = await self._checker.measure(row, run)
            if path:
                path.write_bytes(_STORED.dump_json(self._known[key]))
        return self._known[key]


def preservation(draft: str, revised: str) -> float:
    return max(1 - Levenshtein.distance(draft, revised) / len(draft), 0)


def surviving(draft: str, report: Report) -> np.ndarray:
    """For each character of the draft, whether the repair left it."""
    left = np.full(len(draft), report.answer == draft or report.answer != DONT_KNOW)
    for edit in report.steps if report.answer != draft else ():
        if edit.kind != "edit":
            continue
        old, new = (re.findall(r"\W*\w+|\W+", text) for text in (edit.before, edit.after))
        offsets = edit.start + np.cumsum([0, *map(len, old)])
        for change in LCSseq.opcodes(old, new):
            if change.tag != "equal":
                left[offsets[change.src_start] : offsets[change.src_end]] = False
    return left


def outcome(row: dict[str, Any], report: Report) -> dict[str, Any]:
    draft = row["answer"]
    marked = np.zeros(len(draft), bool)
    for span in row["spans"]:
        marked[span["start"] : span["end"]] = True
    left, clean = surviving(draft, report), not row["hallucinated"]
    return {
        "task": row["task"],
        "source": json.dumps(row["sources"]),
        "marked": marked.sum(),
        "gone": (marked & ~left).sum(),
        "clean_text": len(draft) * clean,
        "clean_kept": left.sum() * clean,
        "clean": clean,
        "clean_changed": clean and report.answer != draft,
        "preservation": preservation(draft, report.answer),
        "one": 1,
    }


def figures(results: list[dict[str, Any]]) -> list[Any]:
    def ratio(part: np.ndarray, whole: np.ndarray) -> float:
        return part.sum() / whole.sum() if whole.sum() else np.nan

    def share(part: str, whole: str) -> Any:
        parts, wholes, groups = ([one[key] for one in results] for key in (part, whole, "source"))
        return bootstrap(ratio, parts, wholes, groups=groups) if any(wholes) else None

    return [
        len(results),
        share("gone", "marked"),
        share("clean_kept", "clean_text"),
        share("clean_changed", "clean"),
        share("preservation", "one"),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--data", required=True)
    parser.add_argument("--split", default="dev")
    parser.add_argument("--checker", default="full")
    parser.add_argument("--model")
    parser.add_argument("--base-url")
    parser.add_argument("--max-tokens", type=int, default=120)
    parser.add_argument("--limit", type=int, help="a random sample of this many answers")
    parser.add_argument("--minutes", type=float, default=float("inf"), help="stop after this long")
    parser.add_argument("--work", type=Path, help="keeps checks and replies, to resume from")
    args = parser.parse_args()
    replies, checks = (args.work and args.work / name for name in ("replies", "checks"))
    model = args.model and load_model(
        args.model, base_url=args.base_url, cache=replies, timeout=600
    )
    checker = Remembered(load_checker(args.checker, model), checks)
    asking = Asking(model=model, checker=checker, revise="repair", max_tokens=args.max_tokens)
    pipeline = asking.pipeline()
    rows = read_set(args.data, "ragtruth", args.split)
    random.Random(0).shuffle(rows)
    results, counts, stop = [], Counter(), time.monotonic() + 60 * args.minutes
    for row in rows[: args.limit]:
        if time.monotonic() > stop:
            break
        given = Row(row["answer"], as_sources(row["sources"]), row["question"])
        report = wait_for(pipeline.run(given))
        results.append(outcome(row, report))
        used = report.answer != row["answer"]
        counts.update(f"claims {s.action}" for s in report.steps if s.kind == "edit" and used)
        counts["repairs not used"] += any(s.kind == "revision" and not s.kept for s in report.steps)
        counts["answers left with nothing"] += used and report.answer == DONT_KNOW
        counts["answers unfinished"] += any(s.kind == "hold" for s in report.steps)
    tasks = sorted({one["task"] for one in results})
    parts = {"all": results} | {t: [one for one in results if one["task"] == t] for t in tasks}
    print(f"ragtruth {args.split}, {args.checker} checker, {args.model or 'no model'}\n")
    header = ["Marked text gone", "Clean text kept", "Clean answers changed", "Preservation"]
    print_table(["Task", "Answers", *header], ([t, *figures(part)] for t, part in parts.items()))
    print(", ".join(f"{count} {what}" for what, count in sorted(counts.items())))


if __name__ == "__main__":
    main()
