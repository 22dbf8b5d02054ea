"""Does the guarantee hold, how much does it accept, and is calibrated trust calibrated?

python benchmarks/calibration.py guarantee
python benchmarks/calibration.py gsm8k --data DIR
python benchmarks/calibration.py ragtruth --data DIR --train train.jsonl --dev dev.jsonl
python benchmarks/calibration.py speed
"""

import argparse
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from common import bootstrap, print_table, read_set
from scipy.stats import binomtest

import troth
from troth.decide.metrics import quality
from troth.decide.rules import Terms, fit_rule
from troth.decide.scorer import raw_trust, signal_matrix
from troth.decide.splitting import FITTING_SHARE, Cases, Split
from troth.decide.standing import ALWAYS, standings
from troth.io.reports import read_reports, write_reports
from troth.report import Claim, Report, Source

MAX_ERROR = 0.1


def rising(score: np.ndarray) -> np.ndarray:
    return 0.03 + 0.4 * (1 - score) ** 2


@dataclass(frozen=True)
class World:
    """Uniform scores, reported to `levels` values, and the chance of an error at each."""

    error: Callable[[np.ndarray], np.ndarray] = rising
    levels: int = 10**6
    floor: float = 0.0  # every score over 1 - floor is reported as 1
    abstaining: float = 0.0  # these assert nothing, are accepted, and are wrong half the time
    copies: int = 1  # rows to a group, all right or all wrong together


WORLDS = {
    "continuous scores": World(),
    "six discrete scores": World(levels=5),
    "40% of scores tied at 1": World(floor=0.4),
    "3% abstain, half of them wrongly": World(abstaining=0.03),
    "groups of three identical rows": World(copies=3),
    "10.1% wrong at every score": World(error=lambda score: np.full(len(score), 0.101)),
}


def simulate(world: World, runs: int, certifying: int = 500) -> tuple[np.ndarray, np.ndarray]:
    """The true error and share accepted of each calibration, over a population of 4,000 rows."""
    rng = np.random.default_rng(0)
    exact = (np.arange(4000) + 0.5) / 4000
    scores = np.where(exact > 1 - world.floor, 1, np.round(exact * world.levels) / world.levels)
    silent = rng.random(len(exact)) < world.abstaining
    chance = np.where(silent, 0.5, world.error(exact))
    population = [
        Report(verdict="abstained") if quiet else Report(verdict="scored", trust=score)
        for score, quiet in zip(scores, silent, strict=True)
    ]
    values = signal_matrix(population, ["raw_trust"])
    fixed = standings(population, population, np.zeros(len(population)), silent=ALWAYS)
    size = round(certifying / (1 - FITTING_SHARE))
    groups = np.repeat(np.arange(size), world.copies)
    everyone = np.ones(len(groups), dtype=bool)
    terms = Terms(MAX_ERROR, confidence=0.95, reject=0.2, silent=ALWAYS)
    errors, shares = np.zeros(runs), np.zeros(runs)
    for run in range(runs):
        drawn = rng.integers(len(population), size=size)
        right = rng.random(size) >= chance[drawn]
        split = Split.of(groups, rng.integers(2**62, size=len(groups)), everyone, everyone)
        found = [(row, None, float(right[group])) for row, group in enumerate(groups)]
        rule = fit_rule(
            Cases.of([population[at] for at in drawn[groups]], split, found), terms
        ).rule
        if rule.accept is not None:
            accepted = np.where(fixed == 0, rule.scorer.predict(values), fixed) >= rule.accept
            errors[run], shares[run] = chance[accepted].mean(), accepted.mean()
    return errors, shares


def guarantee(args: argparse.Namespace) -> None:
    def lines():
        for name, world in WORLDS.items():
            errors, shares = simulate(world, args.runs)
            over = proportion(int((errors > MAX_ERROR).sum()), args.runs)
            yield name, over, f"{(shares > 0).mean():.0%}", bootstrap(np.mean, shares)

    print_table(("Simulation", "Runs over the bound", "Certified", "Mean share accepted"), lines())


def proportion(count: int, total: int) -> str:
    if not total:
        return "–"
    low, high = binomtest(count, total).proportion_ci()
    return f"{count}/{total}, {count / total:.1%} ({low:.1%} to {high:.1%})"


def fit_and_measure(train: list[Report], dev: list[Report], seeds: int) -> None:
    """Each report's `extra` has `correct` and `group`, and may have `task`."""
    right = np.array([report.extra["correct"] for report in dev], dtype=float)
    groups = np.unique([report.extra["group"] for report in dev], return_inverse=True)[1]
    tasks = np.array([report.extra.get("task", "all") for report in dev])
    profile = troth.calibrate(train, group="group", max_error=MAX_ERROR)
    routed = [profile.decide(report) for report in dev]
    raw, trust = np.array([(raw_trust(one), one.trust) for one in routed], dtype=float).T
    print(f"{len(train)} train rows, {len(dev)} dev rows, {np.isnan(trust).sum()} without trust.")
    print(profile.study.summary, *profile.study.notes, sep="\n")
    print(f"Calibrator: {profile.answers.scorer.calibrator} on {profile.answers.scorer.signals}.\n")
    lines = []
    for task in dict.fromkeys(["all", *sorted(set(tasks))]):
        rows = ((tasks == task) | (task == "all")) & ~np.isnan(trust)
        before, after = (quality(one[rows], right[rows], groups[rows]) for one in (raw, trust))
        lines.append((task, after.rows, before.ece, after.ece, after.ece_noise, after.auroc))
    print_table(("Rows", "n", "ECE before", "ECE after", "ECE by chance", "AUROC after"), lines)

    lines = []
    for bound in (MAX_ERROR, 0.2, 0.3):
        fitted = [
            troth.calibrate(train, group="group", max_error=bound, seed=seed)
            for seed in range(seeds)
        ]
        accepted = np.array([[one.decide(r).route == "accept" for r in dev] for one in fitted])
        first, certified = accepted[0], sum(one.answers.accept is not None for one in fitted)
        share = bootstrap(np.mean, first, groups=groups)
        seen = bootstrap(np.mean, 1 - right[first], groups=groups[first]) if first.any() else None
        pooled = (accepted @ (1 - right)).sum() / accepted.sum() if accepted.any() else None
        lines.append((f"{bound:.0%}", share, seen, f"{certified}/{seeds}", accepted.mean(), pooled))
    others = ("Seeds that certify", "Their mean share", "Their error")
    print_table(("Bound", "Share of dev accepted", "Error seen", *others), lines)


def gsm8k(args: argparse.Namespace) -> None:
    """Each recorded solution in turn is the answer, and the other three are its samples."""

    def scored(split: str) -> list[Report]:
        reports = []
        for row in read_set(args.data, "samples_gsm8k_gpt3", split):
            for at, sample in enumerate(row["samples"]):
                others = [one["text"] for one in row["samples"] if one is not sample]
                report = troth.score(
                    row["question"],
                    sample["text"],
                    samples=others,
                    signals=["consistency"],
                    checker="none",
                )
                extra = {"correct": sample["correct"], "group": row["id"]}
                reports.append(
                    report.model_copy(update={"id": f"{row['id']}/{at}", "extra": extra})
                )
        return reports

    fit_and_measure(scored("train"), scored("dev"), args.seeds)


def ragtruth(args: argparse.Namespace) -> None:
    """Takes ready-made reports: those on `train` must be from a checker not trained on it."""

    def labelled(path: Path, split: str) -> list[Report]:
        rows = {row["id"]: row for row in read_set(args.data, "ragtruth", split)}
        reports = list(read_reports(path))
        if strays := [report.id for report in reports if report.id not in rows]:
            raise SystemExit(f"{path}: the id {strays[0]!r} is not in ragtruth/{split}.")
        for report in reports:
            row = rows[report.id]
            group = "\n".join(row["sources"])
            report.extra = {"correct": not row["hallucinated"], "group": group, "task": row["task"]}
            report.provenance = {}  # each fold has its own weights; they stand in for one pipeline
        return reports

    fit_and_measure(labelled(args.train, "train"), labelled(args.dev, "dev"), args.seeds)


def speed(args: argparse.Namespace) -> None:
    """The whole command, from a file of reports to the profile and the page."""
    rng = np.random.default_rng(0)
    text = "The tower opened in 1889 and is 330 metres tall. "

    def report(at: int) -> Report:
        score = rng.random()
        signals = dict(zip("abc", np.clip(rng.normal(score, 0.2, 3), 0, 1).tolist(), strict=True))
        return Report(
            id=str(at),
            answer=text * 3,
            verdict="supported",
            trust=score,
            signals=signals,
            sources=[Source(id="0", text=f"{at} {text * 20}")],
            claims=[Claim(start=0, end=48, text=text, verdict="supported", trust=score)] * 3,
            extra={"correct": bool(rng.random() > rising(score))},
        )

    with TemporaryDirectory() as folder:
        write_reports(Path(folder, "reports.jsonl"), map(report, range(args.rows)))
        command = [
            "-m",
            "troth",
            "calibrate",
            "reports.jsonl",
            "-o",
            "profile.json",
            "--html",
            "page.html",
        ]
        started = time.perf_counter()
        subprocess.run([sys.executable, *command], cwd=folder, check=True)
        print(f"{args.rows:,} reports in {time.perf_counter() - started:.1f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parts = parser.add_subparsers(required=True)
    for run in (guarantee, gsm8k, ragtruth, speed):
        part = parts.add_parser(run.__name__, help=run.__doc__)
        part.set_defaults(run=run)
        if run in (gsm8k, ragtruth):
            part.add_argument("--data", type=Path, required=True)
            part.add_argument("--seeds", type=int, default=10, help="splits to try")
    parts.choices["guarantee"].add_argument("--runs", type=int, default=1000)
    parts.choices["speed"].add_argument("--rows", type=int, default=100_000)
    for split in ("train", "dev"):
        parts.choices["ragtruth"].add_argument(f"--{split}", type=Path, required=True)
    args = parser.parse_args()
    args.run(args)


if __name__ == "__main__":
    main()
