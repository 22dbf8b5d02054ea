"""Routing by fixed thresholds, for users who have no labels yet."""

from dataclasses import dataclass

from troth.report import FLAGGED, Decision, Report, Route


@dataclass(frozen=True)
class Policy:
    """Accepts trust at or above `accept` and rejects trust below `reject`. Certifies nothing."""

    accept: float = 0.7
    reject: float = 0.2
    abstained: Route = "accept"

    def decide(self, report: Report) -> Report:
        route = self.route(report.verdict, report.trust)
        if route == "accept" and is_held(report):
            route = "review"
        claims = [
            claim.model_copy(update={"route": self.route(claim.verdict, claim.trust)})
            for claim in report.claims
        ]
        decision = Decision(accept=self.accept, reject=self.reject)
        return report.model_copy(update={"route": route, "claims": claims, "decision": decision})

    def route(self, verdict: str, trust: float | None) -> Route:
        if verdict == "abstained":
            return self.abstained
        if verdict == "not_a_claim":
            return "accept"
        if trust is None or verdict == "unchecked":
            return "review"
        if trust < self.reject:
            return "reject"
        return "accept" if trust >= self.accept and verdict not in FLAGGED else "review"


def is_held(report: Report) -> bool:
    """Whether a step failed or asked for a person, so that no trust is enough to accept."""
    return report.failed or any(step.kind == "hold" for step in report.steps)
