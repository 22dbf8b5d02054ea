"""`troth.calibrate`, and the table that compares signals."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from os import PathLike
from typing import Literal

from troth.decide.calibration import fit_profile
from troth.decide.grades import gather_grades
from troth.decide.grading import Grader
from troth.decide.labels import File, LabelSource, Ledger
from troth.decide.policy import Policy
from troth.decide.profile import Profile
from troth.decide.rules import Terms
from troth.decide.scorer import RAW_TRUST
from troth.decide.standing import ALWAYS, NEVER, field_pattern
from troth.decide.study import Study
from troth.decide.table import signal_table
from troth.errors import InputError
from troth.io.reports import read_reports
from troth.report import Report, Source

Reports = File | Iterable[Report | File]


def calibrate(
    reports: Reports,
    labels: LabelSource | None = None,
    *,
    max_error: float = 0.05,
    confidence: float = 0.95,
    label: str | None = None,
    invert: bool = False,
    gold: str | None = None,
    grade: str | Grader | None = None,
    group: str | None = None,
    random: bool = True,
    signals: str | Sequence[str] | None = None,
    field_errors: Mapping[str, float] | None = None,
    reject: float = Policy.reject,
    abstained: Literal["accept", "review"] = "accept",
    by: str | Sequence[str] = (),
    seed: int = 0,
) -> Profile:
    """Fit trust to your labels, and certify a threshold for accepting answers unseen.

    With probability `confidence`, at most `max_error` of the answers that the profile accepts are
    wrong, provided that the labelled rows are a random sample of the answers to come. Where that
    cannot be shown the profile accepts nothing. `profile.study` has the figures and the reason.

    Args:
        reports: Reports of one pipeline, or files of them.
        labels: Whether each answer was right, as a truth value or a grade from 0 to 1: a list in
            the reports' order; a mapping from id, `(id, path)` or `(id, claim number)`; or a file,
            a list of `Path`s or a data frame with an `id` column. None reads the reports' `extra`.
        label: The column that holds the labels; `correct` by default.
        invert: The labels mark errors, as a column named `hallucinated` does.
        gold: A column of references to grade the answers against, in place of labels.
        grade: `exact`, `token-f1`, `set-f1`, `numeric`, `fields`, or a function of the answer and
            its reference. By default objects go by `fields`, numbers by `numeric`, text by `exact`.
        group: A column, or `sources` or `question`, whose equal values mark related rows.
        random: False if the rows were picked for labelling in any other way. They then only fit.
        signals: The signals that an answer's trust may be made from; by default, all.
        field_errors: Bounds for single JSON fields, as in `{"/meds/*/dose": 0.01}`.
        reject: Calibrated trust under this is rejected.
        abstained: The route of an answer that asserts nothing. If accepted, it is in the bound.
        by: Columns for the table of calibration error; see `compare_signals`.
        seed: Draws the split. Trying seeds until one certifies voids the guarantee.
    """
    field_errors = {field_pattern(path): bound for path, bound in (field_errors or {}).items()}
    for name, value in {"max_error": max_error, "confidence": confidence, **field_errors}.items():
        if not isinstance(value, int | float) or not 1e-6 <= value <= 1 - 1e-6:
            raise InputError(f"{name} is {value!r}; it must lie between 0 and 1, as 0.05 does.")
    if not 0 <= reject <= 1:
        raise InputError(f"reject is {reject!r}; it must be from 0 to 1.")
    if abstained not in ("accept", "review"):
        raise InputError(f"abstained is {abstained!r}; it must be 'accept' or 'review'.")
    rows, ledger = _gathered(reports)
    names = _signals(rows, signals)
    grades = gather_grades(rows, labels, ledger, label=label, gold=gold, grade=grade, invert=invert)
    if not random:
        grades.chosen = set(grades.answers)
    terms = Terms(max_error, confidence, reject, ALWAYS if abstained == "accept" else NEVER, names)
    profile, study = fit_profile(
        rows, grades, terms, ledger, field_errors=field_errors, group=group, seed=seed
    )
    if by:
        study.table = signal_table(
            rows, grades.answers, _listed(by), signals=names, group=group, seed=seed
        )
    study.counts, study.notes = dict(ledger.counts), ledger.notes
    return profile.model_copy(update={"study": study})


def compare_signals(
    reports: Reports,
    labels: LabelSource | None = None,
    *,
    by: str | Sequence[str] = (),
    label: str | None = None,
    invert: bool = False,
    gold: str | None = None,
    grade: str | Grader | None = None,
    group: str | None = None,
    signals: str | Sequence[str] | None = None,
    seed: int = 0,
) -> Study:
    """Calibration error and accuracy for each signal within each value of the `by` columns.

    The result's `table` has one cell for each, and `to_html()` draws it. It fits no profile, so
    the reports may come from different models. The other arguments are those of `calibrate`.
    """
    rows, ledger = _gathered(reports)
    names = _signals(rows, signals)
    grades = gather_grades(rows, labels, ledger, label=label, gold=gold, grade=grade, invert=invert)
    for at in grades.answers:
        if rows[at].verdict in ("unchecked", "abstained"):
            ledger.count(f"labelled but {rows[at].verdict} (not in the table)")
    table = signal_table(rows, grades.answers, _listed(by), signals=names, group=group, seed=seed)
    return Study(
        summary="This compares how well each signal is calibrated, and certifies nothing.",
        group=group,
        table=table,
        counts=dict(ledger.counts),
        notes=ledger.notes,
    )


def _listed(names: str | Sequence[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(dict.fromkeys(names))


def _signals(reports: Sequence[Report], wanted: str | Sequence[str] | None) -> list[str] | None:
    if not wanted:
        return None
    known = {name for report in reports for name in report.signals} | {RAW_TRUST}
    if unknown := set(_listed(wanted)) - known:
        raise InputError(
            f"No report has the signal {min(unknown)!r}. They have: {', '.join(sorted(known))}."
        )
    return _listed(wanted)


def _gathered(reports: Reports) -> tuple[list[Report], Ledger]:
    rows: list[Report] = []
    for item in [reports] if isinstance(reports, str | PathLike | Report) else reports:
        if isinstance(item, str | PathLike):
            rows.extend(map(_lightened, read_reports(item)))
        elif isinstance(item, Report):
            rows.append(_lightened(item))
        else:
            raise InputError(f"Expected reports or files of them, not {type(item).__name__}.")
    if not rows:
        raise InputError("There are no reports to calibrate on.")
    ledger = Ledger()
    ledger.count("reports", len(rows))
    return rows, ledger


def _lightened(report: Report) -> Report:
    """Sources are most of a report's size, and all that matters here is which are the same."""
    texts = "\0".join(sorted(source.text for source in report.sources))
    digest = hashlib.sha256(texts.encode(errors="replace")).hexdigest()
    return report.model_copy(update={"sources": [Source(id="", text=digest)] if texts else []})
