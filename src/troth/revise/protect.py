"""Text that no reviser may edit, such as doses and warnings."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from troth.errors import InputError
from troth.protocols import Decider, Run
from troth.report import Claim, Report
from troth.revise.steps import Protected

Patterns = str | re.Pattern[str] | Iterable[str | re.Pattern[str]]


class Protection:
    """Regular expressions. One given as a string matches in either letter case."""

    def __init__(self, patterns: Patterns = ()) -> None:
        given = [patterns] if isinstance(patterns, str | re.Pattern) else patterns
        self.patterns = tuple(_compiled(pattern) for pattern in given)

    def matches(self, text: str) -> list[re.Match[str]]:
        return [found for one in self.patterns for found in one.finditer(text) if found.group()]

    def covered(self, answer: str, claims: Iterable[Claim]) -> list[Claim]:
        """The claims that hold some protected text."""
        marked = bytearray(len(answer))
        for found in self.matches(answer):
            marked[found.start() : found.end()] = b"\1" * len(found.group())
        return [claim for claim in claims if any(marked[claim.start : claim.end])]

    def lost(self, before: str, after: str) -> list[str]:
        """The protected texts of `before` that `after` lacks, or has in another order."""
        old, new = ([found.group() for found in self.matches(text)] for text in (before, after))
        if missing := Counter(old) - Counter(new):
            return list(missing)
        rest = iter(new)  # two doses that swap places are both still there
        return [text for text in old if text not in rest]


def leave_for_review(text: str, run: Run) -> None:
    run.record(Protected(text=text))
    run.hold(f"protected text is in doubt and was not edited: {text}")


@dataclass(frozen=True)
class ReviewProtected:
    """Sends an answer whose protected text is in doubt to a person, however low its trust."""

    decider: Decider

    def decide(self, report: Report) -> Report:
        report = self.decider.decide(report)
        # By kind, since a step that was read back from a file is a plain `Step`.
        texts = [step.model_dump()["text"] for step in report.steps if step.kind == "protected"]
        if not texts:
            return report
        claims = [
            claim.model_copy(update={"route": "review"})
            if any(text in claim.text for text in texts)
            else claim
            for claim in report.claims
        ]
        return report.model_copy(update={"route": "review", "claims": claims})


def _compiled(pattern: str | re.Pattern[str]) -> re.Pattern[str]:
    if isinstance(pattern, re.Pattern):
        return pattern
    if not isinstance(pattern, str) or not pattern:
        raise InputError(f"protect takes regular expressions, such as '\\d+ ?mg', not {pattern!r}.")
    try:
        return re.compile(pattern, re.IGNORECASE)
    except re.error as error:
        raise InputError(
            f"The protect pattern '{pattern}' is not a regular expression: {error}. "
            "Put a backslash before a bracket or other sign that is meant literally."
        ) from error
