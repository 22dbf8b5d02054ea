"""Small phrases and orders that every view shares."""

import json
from collections.abc import Mapping

from troth.report import Claim, Decision, Evidence, Report

VERDICTS = ("contradicted", "unsupported", "unchecked", "supported", "scored", "abstained")
ROUTES = ("reject", "review", "accept")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def trust_text(trust: float | None) -> str:
    """Two places. An estimate is never rounded up to certainty."""
    return "–" if trust is None else f"{min(trust, 0.99) if trust < 1 else trust:.2f}"


def percent(count: int, total: int) -> str:
    """A share that is not quite none or all does not read as 0% or 100%."""
    share = count / total if total else 0
    return "<1%" if 0 < share < 0.01 else ">99%" if 0.99 < share < 1 else f"{share:.0%}"


def has_text(report: Report) -> bool:
    """False after `--no-text`, when offsets no longer point into the stored answer."""
    return bool(report.provenance.get("text", True))


def main_reason(report: Report) -> str | None:
    """The report's own reason, or that of its least trusted flagged claim."""
    flagged = [claim for claim in report.claims if claim.flagged and claim.reason]
    worst = min(flagged, key=lambda c: (c.verdict != report.verdict, c.trust or 0), default=None)
    return report.reason or (worst.reason if worst else None)


def concern(report: Report) -> tuple[int, float]:
    """Sorts the worst first: by route, then by trust. No trust comes after any."""
    return ROUTES.index(report.route), 2.0 if report.trust is None else report.trust


def source_label(report: Report, evidence: Evidence) -> str:
    """Where evidence stands: "source 0", "handbook.pdf", "message-2, tool"."""
    source = next((one for one in report.sources if one.id == evidence.source), None)
    name = f"source {evidence.source}" if evidence.source.isdigit() else evidence.source
    if source is not None and source.uri and name not in source.uri:
        name = source.uri
    role = evidence.role or (source.role if source else None)
    return f"{name}, {role}" if role else name


def rivals_text(claim: Claim) -> str:
    """The other values that samples gave: `"20 mg" (40%), null (10%)`."""
    return ", ".join(
        f"{json.dumps(rival.value, ensure_ascii=False, default=str)} ({rival.share:.0%})"
        for rival in claim.rivals
    )


def signals_text(signals: Mapping[str, float | None]) -> str:
    return ", ".join(
        f"{name} {'not available' if value is None else format(value, '.2f')}"
        for name, value in signals.items()
    )


def decision_text(decision: Decision) -> str:
    """Who chose the routes, and whether that is backed by labels."""
    if decision.certified and decision.max_error is not None and decision.confidence is not None:
        return (
            f"Routed by the profile “{decision.profile}”: with {decision.confidence * 100:g}% "
            f"confidence, at most {decision.max_error * 100:g}% of accepted answers are wrong."
        )
    if decision.profile == "default":
        return "Routed by default thresholds, which are not certified on your data."
    return f"Routed by the profile “{decision.profile}”."
