"""Turns cells of labels or references into a grade for each answer and claim."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from troth.decide.gold_fields import compare_fields
from troth.decide.grading import GRADERS, Grader, is_number
from troth.decide.labels import LABEL, Entry, LabelSource, Ledger, find_entries, read_grade
from troth.errors import InputError
from troth.io.values import as_text, is_blank, parse_cell
from troth.report import Report


@dataclass
class Grades:
    """By index of report, then of claim. NaN is a label that could not be read.

    `chosen` holds the reports that were not picked for labelling at random.
    """

    answers: dict[int, float] = field(default_factory=dict)
    claims: dict[int, dict[int, float]] = field(default_factory=dict)
    chosen: set[int] = field(default_factory=set)


def gather_grades(
    reports: Sequence[Report],
    labels: LabelSource | None,
    ledger: Ledger,
    *,
    label: str | None = None,
    gold: str | None = None,
    grade: str | Grader | None = None,
    invert: bool = False,
) -> Grades:
    if gold is not None and (label is not None or invert):
        raise InputError("--gold grades the answers itself; leave out --label and --invert.")
    if grade is not None and gold is None:
        raise InputError("--grade says how to compare with a reference; name one with --gold.")
    column = gold or label or LABEL
    found = find_entries(reports, labels, column, ledger)
    entries = [entry for entry in found if not is_blank(entry.value)]
    ledger.count("blank labels", len(found) - len(entries))
    if not entries:
        raise InputError(f"Every label under {column!r} is blank.")
    if len(entries) < len(found):
        ledger.notes.append(
            "Rows with a blank label are left out. The bound holds only if they were not passed "
            "over for being hard to judge; mark such a row as wrong."
        )
    if gold is None:
        grades = _merged(list(_read(entries, reports, ledger, invert)), reports, ledger)
    else:
        grades = _merged(list(_graded(entries, reports, grade, ledger)), reports, ledger)
    _fill_answers(grades, reports)
    ledger.count("reports without a label", len(reports) - len(grades.answers))
    return grades


def _read(
    entries: Sequence[Entry], reports: Sequence[Report], ledger: Ledger, invert: bool
) -> Iterator[Entry]:
    grades = [read_grade(entry.value) for entry in entries]
    bad = [entry for entry, grade in zip(entries, grades, strict=True) if math.isnan(grade)]
    if bad:
        first = f"{as_text(bad[0].value)[:40]!r} for id {reports[bad[0].report].id!r}"
        advice = "Write true or false, yes or no, or a grade from 0 to 1."
        if as_text(bad[0].value).startswith("sha256:"):
            advice = "--no-text hashed the labels; give the original file with --labels."
        if len(bad) > len(entries) / 4:
            raise InputError(
                f"{len(bad):,} of {len(entries):,} labels are unreadable, such as {first}. {advice}"
            )
        ledger.count("unreadable labels", len(bad))
        ledger.notes.append(
            f"Unreadable labels, such as {first}, count as errors for the bound and are in no "
            f"other figure. {advice}"
        )
    for entry, grade in zip(entries, grades, strict=True):
        yield replace(entry, value=1 - grade if invert else grade)


def _graded(
    entries: Sequence[Entry], reports: Sequence[Report], grade: str | Grader | None, ledger: Ledger
) -> Iterator[Entry]:
    if any(not reports[entry.report].provenance.get("text", True) for entry in entries):
        raise InputError("These reports were written with --no-text, so they cannot be graded.")
    if grade is None:
        grade = _fitting_grade([entry.value for entry in entries])
        ledger.notes.append(f"Answers were graded against the references by {grade!r}.")
    if isinstance(grade, str):
        grade = grade.strip().lower().replace("_", "-")
        if grade != "fields" and grade not in GRADERS:
            raise InputError(f"There is no grade {grade!r}; use {', '.join(GRADERS)} or fields.")
    for entry in entries:
        report = reports[entry.report]
        if entry.claim is not None:
            raise InputError("A reference is for a whole answer; leave out `path` and `claim`.")
        try:
            if grade == "fields":
                yield from _field_grades(entry, report)
                continue
            grader = GRADERS[grade] if isinstance(grade, str) else grade
            if math.isnan(value := read_grade(grader(report.answer, entry.value))):
                raise InputError("the grade is not a number from 0 to 1")
        except InputError as error:
            raise InputError(f"Cannot grade id {report.id!r}: {error}") from None
        yield replace(entry, value=value)


def _structure(gold: Any) -> Any:
    return parse_cell(gold) if isinstance(gold, str) else gold


def _fitting_grade(golds: Sequence[Any]) -> str:
    for gold in map(_structure, golds):
        if any(isinstance(part, dict) for part in (gold if isinstance(gold, list) else [gold])):
            return "fields"
    return "numeric" if all(map(is_number, golds)) else "exact"


def _field_grades(entry: Entry, report: Report) -> Iterator[Entry]:
    gold = _structure(entry.value)
    if not isinstance(gold, dict | list):
        raise InputError("its reference is not a JSON object or list")
    found = compare_fields(report.answer, gold)
    yield replace(entry, value=found.grade)
    for at, claim in enumerate(report.claims):
        if claim.path is not None:
            yield replace(entry, claim=at, value=float(found.is_right(claim.path)))


def _merged(entries: Sequence[Entry], reports: Sequence[Report], ledger: Ledger) -> Grades:
    """A label given twice is used once, and is random if either of the two was."""
    merged: dict[tuple[int, int | None], Entry] = {}
    for entry in entries:
        first = merged.setdefault((entry.report, entry.claim), entry)
        if first is entry:
            continue
        if str(first.value) != str(entry.value):
            part = "" if entry.claim is None else f", claim {entry.claim + 1},"
            raise InputError(
                f"The duplicate id {reports[entry.report].id!r}{part} has labels that disagree: "
                f"{first.value:g} and {entry.value:g}. Keep one of them."
            )
        ledger.count("labels given twice (used once)")
        merged[entry.report, entry.claim] = first if first.random else entry
    grades = Grades(chosen={entry.report for entry in merged.values() if not entry.random})
    for (report, claim), entry in merged.items():
        if claim is None:
            grades.answers[report] = entry.value
        else:
            grades.claims.setdefault(report, {})[claim] = entry.value
    return grades


def _fill_answers(grades: Grades, reports: Sequence[Report]) -> None:
    """An answer with labels only for its claims is right when they are all known to be."""
    for at, labelled in grades.claims.items():
        known = [grade for grade in labelled.values() if not math.isnan(grade)]
        claims = enumerate(reports[at].claims)
        complete = len(known) == len(labelled) and all(
            index in labelled or claim.verdict == "not_a_claim" for index, claim in claims
        )
        worst = min(known, default=1.0)
        grades.answers.setdefault(at, worst if complete or worst < 1 else math.nan)
