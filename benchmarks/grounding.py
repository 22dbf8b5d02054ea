"""How well the shipped checkers find errors.

    python benchmarks/grounding.py --data DIR [--checker fast] [--split train]

With `--split train` each row is checked by the one member of the shipped ensemble that never saw
its sources, which is five-fold cross-validation grouped by source.
"""

import argparse
import asyncio
import json
from pathlib import Path

import numpy as np
from common import auroc, bootstrap, print_table, read_set

from troth.decide.metrics import ece
from troth.io.reports import write_reports
from troth.io.sources import as_sources
from troth.measure.grounding.checker import LocalChecker
from troth.models.encoders import ENCODERS
from troth.models.entailment import load_entailment
from troth.pipeline import Pipeline
from troth.protocols import Row
from troth.training.examples import FOLDS, Labelled
from troth.training.readings import cached_readings

TASKS = ("qa", "data2txt", "summary")
OTHERS = ("faithbench", "mtrag", "summedits", "summeval", "wice", "begin", "dolly_rag")
CASES = ("everyday", "settings")


class KeptEncoder:
    """The encoder, with its readings kept in a folder between runs."""

    def __init__(self, encoder, folder):
        self.encoder, self.folder, self.revision = encoder, folder, encoder.revision

    def read(self, pairs):
        return cached_readings(self.encoder, pairs, self.folder)


async def check_all(rows, checkers):
    """One checker, or one for each fold."""

    async def check(given):
        labels = {"hallucinated": given["hallucinated"], "source": source_of(given)}
        row = Row(
            given["answer"],
            as_sources(given["sources"]),
            given["question"],
            given["id"],
            extra=labels,
        )
        checker = checkers[Labelled(row, False).fold(len(checkers))]
        return await Pipeline([checker]).run(row)

    return await asyncio.gather(*map(check, rows))


def source_of(given):
    return Labelled(Row(sources=as_sources(given["sources"])), False).fold(2**32)


def f1(wrong, flagged):
    return 2 * (wrong & flagged).sum() / max(wrong.sum() + flagged.sum(), 1)


def task_f1(wrong, flagged, task):
    return np.mean([f1(wrong[task == name], flagged[task == name]) for name in TASKS])


def characters(given, report):
    """How many characters were marked by both the annotators and the checker, and by each."""
    true = {at for span in given["spans"] or () for at in range(span["start"], span["end"])}
    found = {at for c in report.claims for span in c.spans for at in range(span.start, span.end)}
    return len(true & found), len(true) + len(found)


def columns(rows, reports):
    """An abstention counts as no risk, and an unchecked answer as an even one."""
    risks = [
        0.0 if r.verdict == "abstained" else 0.5 if r.trust is None else 1 - r.trust
        for r in reports
    ]
    return (
        np.array([row["hallucinated"] for row in rows]),
        np.array(risks),
        np.array([report.flagged for report in reports]),
        np.array([report.extra["source"] for report in reports]),
    )


def ragtruth_table(rows, reports):
    wrong, risk, flagged, groups = columns(rows, reports)
    task = np.array([row["task"] for row in rows])
    both, either = np.array(list(map(characters, rows, reports))).T
    clean = ~wrong
    lines = [
        ("AUROC", len(rows), bootstrap(auroc, wrong, risk, groups=groups)),
        ("task F1", len(rows), bootstrap(task_f1, wrong, flagged, task, groups=groups)),
        (
            "span F1",
            len(rows),
            bootstrap(lambda b, e: 2 * b.sum() / e.sum(), both, either, groups=groups),
        ),
        (
            "clean answers flagged",
            clean.sum(),
            bootstrap(np.mean, flagged[clean], groups=groups[clean]),
        ),
        ("ECE", len(rows), bootstrap(ece, 1 - risk, clean * 1.0, groups=groups)),
    ]
    for name in TASKS:
        at = task == name
        lines.append(
            (f"{name} AUROC", at.sum(), bootstrap(auroc, wrong[at], risk[at], groups=groups[at]))
        )
        lines.append(
            (f"{name} F1", at.sum(), bootstrap(f1, wrong[at], flagged[at], groups=groups[at]))
        )
    print_table(("ragtruth", "answers", "value (95% interval)"), lines)


def others_table(results):
    lines, pooled = [], []
    for number, (name, (rows, reports)) in enumerate(results.items()):
        wrong, risk, _, groups = columns(rows, reports)
        lines.append((name, len(rows), bootstrap(auroc, wrong, risk, groups=groups)))
        pooled.append((wrong, risk, np.full(len(rows), number), groups * len(results) + number))
    *joined, groups = map(np.concatenate, zip(*pooled, strict=True))

    def mean(wrong, risk, sets):
        return np.mean([auroc(wrong[sets == n], risk[sets == n]) for n in range(len(results))])

    lines.append(("mean", len(groups), bootstrap(mean, *joined, groups=groups, resamples=300)))
    print_table(("set", "answers", "AUROC (95% interval)"), lines)


def count_cases(path, checker):
    rows = list(map(json.loads, path.read_text(encoding="utf-8").splitlines()))
    pairs = zip(rows, asyncio.run(check_all(rows, [checker])), strict=True)
    missed = [row["id"] for row, report in pairs if report.flagged != row["hallucinated"]]
    print(f"{path.name}: {len(rows) - len(missed)} of {len(rows)}. Missed: {missed}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--checker", default="full")
    parser.add_argument("--split", choices=("dev", "train"), default="dev")
    parser.add_argument("--sets", nargs="*", default=["ragtruth", *OTHERS, *CASES])
    parser.add_argument("--fp32", action="store_true", help="do not quantise the encoder")
    parser.add_argument("--readings", type=Path, help="keep the encoder's work in this folder")
    parser.add_argument("--reports", type=Path, help="write each set's reports into this folder")
    args = parser.parse_args()

    checker = LocalChecker(args.checker)
    if (encoder := checker.encoder) and args.fp32:
        encoder = load_entailment(ENCODERS[encoder.revision], int8=False)
    if encoder and args.readings:
        encoder = KeptEncoder(encoder, args.readings)
    checker = LocalChecker(checker.network, encoder)
    checkers = [checker]
    if args.split == "train":
        checkers = [LocalChecker(checker.network.member(fold), encoder) for fold in range(FOLDS)]
    results = {}
    for name in (name for name in args.sets if name not in CASES):
        rows = read_set(args.data, name, args.split)
        results[name] = rows, asyncio.run(check_all(rows, checkers))
        if args.reports:
            same = Pipeline([checker]).describe()
            reports = (
                report.model_copy(update={"provenance": same}) for report in results[name][1]
            )
            write_reports(args.reports / f"{name}-{args.split}.jsonl", reports)
    if len(results) > 1:
        every = zip(*(columns(*pair) for pair in results.values()), strict=True)
        wrong, risk, _, groups = map(np.concatenate, every)
        pooled = bootstrap(ece, 1 - risk, ~wrong * 1.0, groups=groups, resamples=300)
        print(f"ECE over all {len(risk):,} answers: {pooled}\n")
    if "ragtruth" in results:
        ragtruth_table(*results.pop("ragtruth"))
    if results:
        others_table(results)
    if "everyday" in args.sets:
        count_cases(args.data.parent / "cases" / "everyday.jsonl", checker)
        count_cases(Path(__file__).with_name("harder_cases.jsonl"), checker)
    if "settings" in args.sets:
        count_cases(Path(__file__).with_name("setting_cases.jsonl"), checker)


if __name__ == "__main__":
    main()
