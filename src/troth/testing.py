"""Assertions for pytest, or any other test runner."""

from io import StringIO
from typing import Any

from troth.api.check import check
from troth.decide.policy import is_held
from troth.errors import InputError
from troth.report import Report

__all__ = ["assert_grounded"]

_WIDTH = 100


def assert_grounded(
    answer: Any,
    sources: Any = None,
    question: str | None = None,
    *,
    min_trust: float | None = None,
    allow_abstention: bool = True,
    **options: Any,
) -> Report:
    """Fail unless the sources support every claim of the answer. Returns the report.

    The failure shows the offending words in [[brackets]], and the evidence. An answer that could
    not be checked fails too.

    Args:
        answer, sources, question: As for `troth.check`.
        min_trust: Also fail under this trust.
        allow_abstention: Whether an answer that asserts nothing, as "I don't know" does, passes.
        options: `troth.check`'s. With a `profile`, the answer must also be accepted.
    """
    __tracebackhide__ = True  # pytest then points at the user's line
    if min_trust is not None and not 0 <= min_trust <= 1:
        raise InputError(f"min_trust is {min_trust!r}; it must be from 0 to 1.")
    report = check(answer, sources, question, **options)
    if fault := _fault(report, min_trust, allow_abstention, options.get("profile") is not None):
        raise AssertionError(f"{fault}\n\n{_shown(report)}")
    return report


def _fault(
    report: Report, min_trust: float | None, allow_abstention: bool, has_profile: bool
) -> str | None:
    from troth.io.flat import flagged_columns
    from troth.views.safe import one_line

    if report.flagged:
        words = one_line(flagged_columns(report)["flagged_text"], 200)
        return f"The answer is {report.verdict}" + (f": {words}" if words else ".")
    if report.verdict not in ("supported", "abstained") or is_held(report):
        return "The answer could not be checked in full."
    if report.verdict == "abstained":
        if not allow_abstention:
            return "The answer asserts nothing."
    elif min_trust is not None and (report.trust or 0) < min_trust:
        return f"The answer's trust, {report.trust or 0:.3f}, is under {min_trust:g}."
    if has_profile and report.route != "accept":
        return f"The profile routes the answer to {report.route}."
    return None


def _shown(report: Report) -> str:
    """The report as a log shows it, without the claims that passed where some did not."""
    from rich.console import Console

    faulty = [claim for claim in report.claims if claim.flagged or claim.verdict == "unchecked"]
    out = StringIO()
    console = Console(file=out, width=_WIDTH, color_system=None, force_jupyter=False)
    console.print(report.model_copy(update={"claims": faulty or report.claims}))
    return "\n".join(line.rstrip() for line in out.getvalue().splitlines())
