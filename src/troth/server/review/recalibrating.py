"""Fits a profile to the store's labels, and certifies it on blind audits that fitted nothing.

Each audit's side was drawn when it was stored. A pipeline's kth attempt may fail with a chance of
RISK / (k (k + 1)). These sum to RISK, so trying again and keeping what certifies breaks nothing.
"""

import math
import time
from collections.abc import Sequence

from troth.decide.calibration import fit_profile
from troth.decide.certify import smallest_set
from troth.decide.grades import Grades
from troth.decide.labels import QUEUED, SELECTION, Ledger
from troth.decide.policy import Policy
from troth.decide.rules import Terms
from troth.decide.standing import ALWAYS
from troth.decide.study import Study
from troth.errors import InputError
from troth.report import Report
from troth.server.review.corrections import is_extraction
from troth.server.review.rulings import claim_grades
from troth.server.store import Ruling, Store
from troth.server.store.lookup import DAY
from troth.server.store.profiles import Calibration
from troth.server.store.records import digest

RISK = 0.05


def risk_of(attempt: int) -> float:
    return RISK / (attempt * (attempt + 1))


def recalibrate(
    store: Store, pipeline: str, reviewer: str, max_error: float, days: float | None = None
) -> Calibration:
    """With `days`, older audits only fit. Nothing is switched on."""
    if not 1e-4 <= max_error <= 0.5:
        raise InputError("The error bound must be from 0.01% to 50%.")
    store.queue.reveal_answered()  # the report shows scores, so the answers become final
    since = -math.inf if days is None else time.time() - days * DAY
    reports, labels, certifying, last_item = [], [], [], 0
    for at, item in enumerate(store.lookup.labelled(pipeline=pipeline)):
        assert item.label is not None
        audited = item.blind_ruling is not None
        extra = {SELECTION: "random" if audited else QUEUED}
        bare: dict[str, object] = {"id": item.id, "question": None, "sources": [], "extra": extra}
        reports.append(item.report.model_copy(update=bare))
        labels.append(item.label.without_text())
        if audited and item.audit == "certifies" and item.created >= since:
            certifying.append(at)
            last_item = item.number

    earlier = store.profiles.attempts(pipeline)
    names = [report.id for report in reports]
    made_from = digest(names, [label.model_dump() for label in labels], certifying, max_error)
    if same := next((one for one in earlier if one.digest == made_from), None):
        return same
    attempt = len(earlier) + 1
    if len(certifying) < (least := smallest_set(max_error, risk_of(attempt))):
        raise InputError(
            f"A bound of {max_error * 100:g}% needs at least {least:,} audits that can certify, "
            f"even if none is wrong, and there are {len(certifying):,}. Answer more audits or "
            "loosen the bound. This did not count as an attempt."
        )
    if len({label.action == "accept" for label in labels}) == 1:
        raise InputError(
            "Every decision so far is the same, so nothing shows what tells a right answer from a "
            "wrong one. Review more of the queue. This did not count as an attempt."
        )

    ledger = Ledger()
    terms = Terms(max_error, 1 - risk_of(attempt), Policy.reject, ALWAYS)
    grades = _grades(reports, labels)
    profile, study = fit_profile(
        reports, grades, terms, ledger, field_errors={}, group=None, seed=0, certifying=certifying
    )
    study.counts = dict(ledger.counts)
    study.notes = [
        f"This is attempt {attempt} for this pipeline. It is tested at {terms.confidence * 100:g}% "
        f"confidence, so that all attempts, past and future, hold together with {1 - RISK:.0%}.",
        *(note for note in ledger.notes if " --" not in note),  # those are about flags
    ]
    _drop_texts(study)
    return store.profiles.add(
        profile, study, reviewer=reviewer, attempt=attempt, digest=made_from, last_item=last_item
    )


def with_texts(store: Store, study: Study) -> Study:
    """A stored study names its wrong answers only by id, so that their text can be deleted."""
    study = study.model_copy(deep=True)
    for finding in filter(None, (study.answers, *study.fields)):
        for mistake in finding.mistakes:
            item = store.get(mistake.id or "")
            mistake.text = "(The text is no longer kept.)"
            if item is not None and item.has_text:
                report = item.report
                texts = [c.text for c in report.claims if mistake.path and c.path == mistake.path]
                mistake.id, mistake.question = report.id or item.id[:8], report.question
                mistake.text = " ".join(texts) if texts else report.answer
    return study


def _drop_texts(study: Study) -> None:
    for finding in filter(None, (study.answers, *study.fields)):
        for mistake in finding.mistakes:
            mistake.text = ""


def _grades(reports: Sequence[Report], labels: Sequence[Ruling]) -> Grades:
    """An extraction's fields are calibrated too, each kind on its own."""
    grades = Grades()
    for at, (report, label) in enumerate(zip(reports, labels, strict=True)):
        grades.answers[at] = float(label.action == "accept")
        if report.extra[SELECTION] == QUEUED:
            grades.chosen.add(at)
        if (
            is_extraction(report)
            and report.claims
            and all(c.path is not None for c in report.claims)
        ):
            grades.claims[at] = dict(enumerate(claim_grades(report, label)))
    return grades
