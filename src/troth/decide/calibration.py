"""From graded reports to a profile, with the figures behind it."""

import hashlib
import math
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from itertools import compress

import numpy as np
from scipy.special import kolmogorov

from troth.decide.drift import reference_of
from troth.decide.findings import finding_of
from troth.decide.grades import Grades
from troth.decide.labels import Ledger, is_queued
from troth.decide.matching import difference, pipeline_of
from troth.decide.policy import is_held
from troth.decide.profile import Profile, sample_count
from troth.decide.rules import Terms, fit_filter, fit_rule
from troth.decide.scorer import RAW_TRUST, Bools, Ints, is_judged, signal_matrix
from troth.decide.splitting import Cases, Split, groups_of, one_of_each, row_lots, texts_under
from troth.decide.standing import ALWAYS, field_pattern
from troth.decide.study import Finding, Study
from troth.errors import InputError
from troth.report import Report

_PATTERNS = 300  # keys that are themselves data would each make a pattern
_STEADY_ROWS = 30  # resampling fewer can give an interval of no width

_Found = list[tuple[int, int | None, float]]


def fit_profile(
    reports: Sequence[Report],
    grades: Grades,
    terms: Terms,
    ledger: Ledger,
    *,
    field_errors: Mapping[str, float],
    group: str | None,
    seed: int,
    certifying: Collection[int] | None = None,
) -> tuple[Profile, Study]:
    """`certifying` are the indices of the reports to hold out, where they were drawn beforehand."""
    pipeline = pipeline_of(_one_pipeline(reports))
    _require_contrast(grades)
    split, barred = _split(reports, grades, group, seed, ledger, certifying)
    terms = replace(terms, barred=barred)
    by_pattern, prose = _claims(reports, grades, ledger)
    if unknown := field_errors.keys() - by_pattern.keys():
        known = ", ".join(by_pattern) or "none"
        raise InputError(f"No labelled field matches {min(unknown)!r}. The patterns are: {known}.")

    whole = terms
    if by_pattern:
        # The records that pass would depend on thresholds found on these same labels.
        whole = replace(
            terms, barred="records are routed field by field, each under its own bound."
        )
    cases = Cases.of(
        reports, split, [(at, None, grades.answers[at]) for at in sorted(grades.answers)]
    )
    answers = fit_rule(cases, whole)
    finding = finding_of(cases, answers, whole)
    _note_answers(cases, np.isnan(answers.trust), finding, ledger)

    fields, field_findings = {}, []
    for pattern, found in by_pattern.items():
        bound = field_errors.get(pattern, terms.max_error)
        own = replace(terms, max_error=bound, silent=ALWAYS, signals=None)
        cases = Cases.of(reports, split, found)
        fitted = fit_rule(cases, own)
        fields[pattern] = fitted.rule
        field_findings.append(finding_of(cases, fitted, own, pattern))
    claim_filter = filter_finding = None
    if prose:
        claim_filter, filter_finding = fit_filter(Cases.of(reports, split, prose), terms)

    independent = one_of_each(split.groups, split.lots, _like_traffic(reports))
    watched = list(dict.fromkeys([RAW_TRUST, *answers.rule.scorer.signals]))
    profile = Profile(
        name="",
        pipeline=pipeline,
        answers=answers.rule,
        abstained="accept" if terms.silent == ALWAYS else "review",
        fields=fields,
        claim_filter=claim_filter,
        reference=reference_of(list(compress(reports, independent)), watched),
        samples=min(filter(None, map(sample_count, reports)), default=0),
    )
    name = "profile-" + hashlib.sha256(profile.model_dump_json().encode()).hexdigest()[:10]
    study = Study(
        summary=_fields_summary(field_findings, terms) if fields else finding.summary,
        profile=name,
        pipeline=pipeline,
        group=group,
        answers=finding,
        fields=field_findings,
        claim_filter=filter_finding,
    )
    return profile.model_copy(update={"name": name}), study


def mixed_pipelines(reports: Sequence[Report]) -> str | None:
    """How the reports' pipelines differ, if they do."""
    measured = [report for report in reports if report.verdict != "unchecked" or report.provenance]
    for report in measured:
        if found := difference(measured[0].provenance, report.provenance):
            return f"id {measured[0].id!r} against id {report.id!r}: {found}"
    return None


def _one_pipeline(reports: Sequence[Report]) -> dict[str, object]:
    if found := mixed_pipelines(reports):
        raise InputError(
            f"The reports come from different pipelines ({found}), and a profile is for one. "
            "Calibrate each apart; to compare them, use --by without -o."
        )
    first = next(filter(is_judged, reports), None)
    if first is None:
        raise InputError("Every report is unchecked or abstained, so there is no score to fit.")
    return first.provenance


def _require_contrast(grades: Grades) -> None:
    given = [*grades.answers.values(), *(g for one in grades.claims.values() for g in one.values())]
    distinct = {grade for grade in given if not math.isnan(grade)}
    if len(distinct) == 1:
        said = {1.0: "right", 0.0: "wrong"}.get(grade := distinct.pop(), f"{grade:g}")
        raise InputError(
            f"The labels are all alike: every one says {said}, so nothing shows what tells a right "
            "answer from a wrong one. Check the column, or label more rows."
        )


def _split(
    reports: Sequence[Report],
    grades: Grades,
    group: str | None,
    seed: int,
    ledger: Ledger,
    certifying: Collection[int] | None,
) -> tuple[Split, str | None]:
    """The split, and a reason why these labels may certify nothing, if there is one."""
    groups, lots = groups_of(reports, group, seed, "split"), row_lots(reports, seed, "certify")
    labelled = np.isin(np.arange(len(reports)), list(grades.answers))
    random = labelled & ~np.isin(np.arange(len(reports)), list(grades.chosen))
    if certifying is None:
        split = Split.of(groups, lots, labelled, random)
    else:
        out = np.isin(groups, groups[list(certifying)])
        split = Split(groups, lots, labelled & ~out, random & out, random)
    ids = [report.id for report in reports if report.id is not None]
    ledger.count("labelled reports that fit", int(split.fitting.sum()))
    ledger.count("labelled reports held out", int(split.held.sum()))
    ledger.count("labels not chosen at random (never certify)", len(grades.chosen))
    ledger.count(
        "of those, unused since their group is held out",
        int((labelled & ~split.fitting & ~split.held).sum()),
    )
    ledger.count(
        "reports with a duplicate id" + (" (grouped by id)" if group is None else ""),
        len(ids) - len(set(ids)),
    )
    if group is not None:
        ledger.count(
            f"reports without a {group} (each its own group)", texts_under(reports, group).count("")
        )
    _note_relatives(list(compress(reports, one_of_each(groups, lots, labelled))), ledger)
    advice = "Label a sheet from `troth sample`."
    if not random.any():
        said = "says --not-random or the `selection` column"
        return split, f"no label was chosen at random, {said}. {advice}"
    if _unlike_the_rest(reports, groups, lots, random):
        return split, f"the labelled rows score unlike the rest, so they are not random. {advice}"
    return split, None


def _like_traffic(reports: Sequence[Report]) -> Bools:
    return np.array([not is_queued(report) for report in reports])


def _unlike_the_rest(reports: Sequence[Report], groups: Ints, lots: Ints, random: Bools) -> bool:
    """A Kolmogorov-Smirnov test of measured trust, which a random sample fails once in 10,000."""
    trust = signal_matrix(reports, [RAW_TRUST])[:, 0]
    rest = ~np.isin(groups, groups[random]) & _like_traffic(reports)
    sides = [trust[one_of_each(groups, lots, rows)] for rows in (random, rest)]
    first, second = (np.sort(side[~np.isnan(side)]) for side in sides)
    if not len(first) or not len(second):
        return False
    both = np.concatenate([first, second])
    below = [np.searchsorted(side, both, side="right") / len(side) for side in (first, second)]
    scale = math.sqrt(len(first) * len(second) / len(both))
    return bool(kolmogorov(np.abs(below[0] - below[1]).max() * scale) < 1e-4)


def _note_relatives(reports: Sequence[Report], ledger: Ledger) -> None:
    """`reports` are of different groups. One text that they all share relates none of them."""
    for column in ("sources", "question"):
        shared = Counter(filter(None, texts_under(reports, column)))
        if len(shared) > 1 and (repeats := shared.total() - len(shared)) > len(reports) / 10:
            ledger.notes.append(
                f"{repeats:,} labelled rows repeat another's {column}. The bound takes rows to be "
                f"independent; if these tend to be wrong together, use --group {column}."
            )
            return


def _claims(
    reports: Sequence[Report], grades: Grades, ledger: Ledger
) -> tuple[dict[str, _Found], _Found]:
    """Labelled fields by pattern, and every other claim of an answer that has a claim labelled."""
    by_pattern: dict[str, _Found] = {}
    prose: _Found = []
    for at, labelled in sorted(grades.claims.items()):
        claims = reports[at].claims
        filtered = any(claims[index].path is None for index in labelled)
        for index, claim in enumerate(claims):
            if claim.path is not None and index in labelled:
                found = by_pattern.setdefault(field_pattern(claim.path), [])
                found.append((at, index, labelled[index]))
            elif claim.path is not None:
                ledger.count("fields without a label, in labelled records")
            elif filtered and claim.verdict != "not_a_claim":
                prose.append((at, index, labelled.get(index, math.nan)))
                ledger.count("claims without a label (taken as false)", index not in labelled)
    common = sorted(by_pattern, key=lambda pattern: (-len(by_pattern[pattern]), pattern))
    ledger.count("rare field patterns without a rule (always reviewed)", len(common[_PATTERNS:]))
    return {pattern: by_pattern[pattern] for pattern in sorted(common[:_PATTERNS])}, prose


def _note_answers(cases: Cases, unscored: Bools, finding: Finding, ledger: Ledger) -> None:
    for report, lacks, wrong in zip(cases.reports, unscored, cases.wrong, strict=True):
        if report.verdict == "unchecked":
            ledger.count("labelled but unchecked (never accepted)")
        elif is_held(report):
            ledger.count("labelled but held for a person (never accepted)")
        elif report.verdict == "abstained":
            ledger.count(f"abstentions labelled {'wrong' if wrong else 'right'}")
        elif lacks:
            ledger.count("labelled but lacking a signal (never accepted)")
        elif report.flagged:
            ledger.count("labelled but flagged (never accepted)")
    if finding.before and finding.before.auroc and finding.before.auroc.high < 0.5:
        ledger.notes.append(
            "Answers labelled right have lower trust than those labelled wrong. If the column "
            "marks errors, as `hallucinated` does, it needs --invert; if not, leave --invert out."
        )
    if finding.calibrator == "none":
        ledger.notes.append("Too few labels to fit a calibrator, so trust stays as measured.")
    if finding.after and finding.after.rows < _STEADY_ROWS:
        ledger.notes.append(
            f"With fewer than {_STEADY_ROWS} rows held out, the intervals of ECE, Brier and AUROC "
            "are too narrow to rely on."
        )


def _fields_summary(findings: Sequence[Finding], terms: Terms) -> str:
    certified = [one for one in findings if one.accept is not None]
    if not certified:
        why = terms.barred or "the table of fields says why for each."
        return f"No field is certified for accepting unseen: {why}"
    sizes = [one.after.rows if one.after else one.certifying_rows for one in findings]
    share = np.average([one.share_accepted for one in findings], weights=sizes)
    bounds = sorted({one.max_error for one in certified})
    bound = f"{bounds[0] * 100:g}%" + (f" to {bounds[-1] * 100:g}%" if len(bounds) > 1 else "")
    return (
        f"About {share:.0%} of fields can be accepted unseen. For each certified kind of field "
        f"({len(certified)} of {len(findings)}), with {terms.confidence * 100:g}% confidence at "
        f"most {bound} of those accepted are wrong."
    )
