"""Passes or fails a whole run, by fixed limits and against an earlier run."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

from troth.errors import InputError
from troth.report import FLAGGED, Report

SIGNIFICANCE = 0.05
_EXAMPLES = 5


@dataclass(frozen=True)
class Finding:
    passed: bool
    text: str


@dataclass(frozen=True)
class GateResult:
    """`notes` name what the findings do not cover."""

    findings: list[Finding]
    notes: list[str]

    @property
    def passed(self) -> bool:
        return all(finding.passed for finding in self.findings)


class _Outcome(NamedTuple):
    """The little that is kept of a report, so that a long run fits in memory."""

    id: str | None
    verdict: str
    bad: bool
    question: int | None  # a hash


def gate(
    reports: Iterable[Report],
    *,
    max_flagged: float | None = None,
    max_unchecked: float | None = None,
    max_abstained: float | None = None,
    baseline: Iterable[Report] | None = None,
) -> GateResult:
    """Each limit is a share of all the rows, and a share equal to its limit passes.

    Against `baseline`, rows are paired by id, and the run fails if it is significantly worse. A
    run with no rows fails, as does one with nothing in it that could have been flagged.
    """
    rows = [_outcome(report) for report in reports]
    if not rows:
        return GateResult([Finding(False, "there are no reports")], [])
    limits = {"flagged": max_flagged, "unchecked": max_unchecked, "abstained": max_abstained}
    if baseline is None and all(limit is None for limit in limits.values()):
        raise InputError(
            "A gate needs something to fail on: give --max-flagged, --max-unchecked, "
            "--max-abstained or --baseline."
        )
    counts = Counter("flagged" if row.verdict in FLAGGED else row.verdict for row in rows)
    findings, notes = [], []
    for name, limit in limits.items():
        share = counts[name] / len(rows)
        found = f"{name}: {counts[name]:,} of {len(rows):,} ({share:.1%})"
        if limit is not None:
            if not 0 <= limit <= 1:
                raise InputError(f"max_{name} is {limit}; give a share from 0 to 1.")
            findings.append(Finding(share <= limit, f"{found}, limit {limit * 100:g}%"))
        elif counts[name] and name != "flagged":
            notes.append(f"{found}; --max-{name} sets a limit")
    unjudged = counts["unchecked"] + (counts["scored"] if max_flagged is not None else 0)
    if unjudged == len(rows):
        findings.append(Finding(False, "no answer was checked against sources"))
    if baseline is not None:
        pairs = _pairs(rows, [_outcome(report) for report in baseline], notes)
        findings += _compared(pairs)
    return GateResult(findings, notes)


def chance_of(worse: int, better: int) -> float:
    """The exact one-sided McNemar test: how often luck alone makes this many changes bad ones."""
    from scipy.special import bdtrc

    return float(bdtrc(worse - 1, worse + better, 0.5)) if worse else 1.0


def _outcome(report: Report) -> _Outcome:
    doubted = report.verdict == "scored" and report.route != "accept"
    bad = report.flagged or report.verdict == "unchecked" or doubted
    readable = report.question and report.provenance.get("text", True)
    return _Outcome(report.id, report.verdict, bad, hash(report.question) if readable else None)


def _pairs(
    rows: list[_Outcome], baseline: list[_Outcome], notes: list[str]
) -> list[tuple[_Outcome, _Outcome]]:
    now, before = _by_id(rows, "this run"), _by_id(baseline, "the baseline")
    pairs = [(before[name], row) for name, row in now.items() if name in before]
    if not pairs:
        raise InputError("This run and the baseline have no id in common, so nothing is compared.")
    for name, only in (("this run", now), ("the baseline", before)):
        if len(only) > len(pairs):
            notes.append(f"ids only in {name}, and not compared: {len(only) - len(pairs):,}")
    asked = [(old.question, new.question) for old, new in pairs if old.question and new.question]
    if changed := sum(old != new for old, new in asked):
        notes.append(f"ids whose question differs from the baseline's: {changed:,}")
    return pairs


def _by_id(rows: list[_Outcome], name: str) -> dict[str, _Outcome]:
    found: dict[str, _Outcome] = {}
    for row in rows:
        if row.id is None:
            raise InputError(f"A report in {name} has no id, and rows are paired by id.")
        if found.setdefault(row.id, row) is not row:
            raise InputError(f"The id {row.id!r} is in {name} twice; give each row its own.")
    return found


def _compared(pairs: list[tuple[_Outcome, _Outcome]]) -> list[Finding]:
    """Errors and refusals are tested apart, so that fewer of one cannot hide more of the other."""
    sound = [(old, new) for old, new in pairs if not old.bad and not new.bad]
    refusals = _changes(sound, lambda row: row.verdict == "abstained")
    tests = {"in doubt": (_changes(pairs, lambda row: row.bad), len(pairs))}
    if chance_of(len(refusals[0]) + refusals[1], 0) < SIGNIFICANCE:  # enough changes to tell
        tests["abstaining"] = refusals, len(sound)
    level = SIGNIFICANCE / len(tests)
    findings = []
    for name, ((worse, better), paired) in tests.items():
        chance = chance_of(len(worse), better)
        text = (
            f"baseline: of {paired:,} paired rows, {len(worse):,} are newly {name} and "
            f"{better:,} no longer (p = {chance:.2g}, fails below {level:g})"
        )
        if worse:
            more = ", …" if len(worse) > _EXAMPLES else ""
            text += f"; new: {', '.join(worse[:_EXAMPLES])}{more}"
        findings.append(Finding(chance >= level, text))
    return findings


def _changes(
    pairs: list[tuple[_Outcome, _Outcome]], has: Callable[[_Outcome], bool]
) -> tuple[list[str], int]:
    """The ids that gained a fault, and how many rows lost it."""
    worse = [str(new.id) for old, new in pairs if has(new) and not has(old)]
    return worse, sum(has(old) and not has(new) for old, new in pairs)
