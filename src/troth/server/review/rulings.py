"""Checks and completes what a reviewer sent, and reads labels from it."""

import json
import math

from troth import limits
from troth.decide.gold_fields import compare_fields
from troth.errors import InputError
from troth.io.values import whole_characters
from troth.report import Report
from troth.server.review.corrections import Answer, value_in
from troth.server.store import ClaimRuling, Ruling


def completed(report: Report, given: Ruling) -> Ruling:
    """A correction gets both its parts: the whole new answer, and the claims that were wrong."""
    numbers = [one.claim for one in given.claims]
    if len(set(numbers)) < len(numbers) or not all(0 < n <= len(report.claims) for n in numbers):
        raise InputError(f"Name each claim once, by its number from 1 to {len(report.claims)}.")
    note = _tidied(given.note)
    limits.require_within(len(note), limits.NOTE_CHARS, "characters in the note")
    claims = [
        ClaimRuling(claim=one.claim, action=one.action, text=_tidied(one.text) or None)
        for one in given.claims
    ]
    wrong = [one for one in claims if one.action != "accept"]
    if given.action == "accept" and wrong:
        raise InputError(f"Claim {wrong[0].claim} is marked wrong, so this cannot be accepted.")
    if given.action != "correct":
        if given.answer is not None:
            raise InputError("Only a correction carries a new answer.")
        return Ruling(action=given.action, claims=claims, note=note or None)

    original = Answer(report)
    if given.answer is None:
        if not wrong:
            raise InputError("A correction needs a new answer, or a claim that is wrong.")
        answer = original.corrected(wrong)
        if not answer:
            return Ruling(action="reject", claims=claims, note=note or None)
    elif claims:
        raise InputError("Correct either the whole answer or its claims, not both at once.")
    elif not (answer := _tidied(given.answer)):
        raise InputError("The corrected answer is empty. To have no answer, reject it.")
    limits.require_within(len(answer), limits.ANSWER_CHARS, "characters in the answer")
    if answer == _tidied(report.answer):
        raise InputError("That leaves the answer as it was. Change it, or accept or reject it.")
    if given.answer is not None:
        claims = _changed_claims(report, answer, original.is_record)
    return Ruling(action="correct", answer=answer, claims=claims, note=note or None)


def claim_grades(report: Report, ruling: Ruling) -> list[float]:
    """1 or 0 for each claim. Rejecting the whole says nothing of unmarked ones, which get NaN."""
    grades = [math.nan if ruling.action == "reject" else 1.0] * len(report.claims)
    for one in ruling.claims:
        grades[one.claim - 1] = float(one.action == "accept")
    return grades


def _tidied(text: str | None) -> str:
    return whole_characters(text or "").replace("\r\n", "\n").strip()


def _changed_claims(report: Report, answer: str, is_record: bool) -> list[ClaimRuling]:
    same = [_tidied(claim.text) in answer for claim in report.claims]
    if is_record:
        _require_json(answer)
        found = compare_fields(report.answer, value_in(answer))
        same = [found.is_right(claim.path or "") for claim in report.claims]
    return [ClaimRuling(claim=at, action="correct") for at, kept in enumerate(same, 1) if not kept]


def _require_json(answer: str) -> None:
    if value_in(answer) is not None and answer.startswith("```"):
        return
    try:
        json.loads(answer)
    except (ValueError, RecursionError) as error:
        raise InputError(f"The answer was JSON, and the correction is not: {error}.") from None
    if value_in(answer) is None:
        raise InputError("The answer was a JSON object or list, and the correction is neither.")
