"""What /metrics shows. No label holds anything that a caller wrote."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from troth.report import Report

_SECONDS = (0.005, 0.025, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120)
_TRUST = tuple(tenth / 10 for tenth in range(1, 11))


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self._requests = Counter(
            "troth_requests", "HTTP requests.", ["path", "status"], registry=registry
        )
        self._seconds = Histogram(
            "troth_request_seconds",
            "To the last byte.",
            ["path"],
            buckets=_SECONDS,
            registry=registry,
        )
        self._reports = Counter(
            "troth_reports", "Reports made.", ["origin", "verdict", "route"], registry=registry
        )
        self._failures = Counter(
            "troth_failures", "Reports on which a step failed.", ["code"], registry=registry
        )
        self._trust = Histogram("troth_trust", "Of reports.", buckets=_TRUST, registry=registry)
        self.actions = Counter(
            "troth_proxy_choices", "What the proxy did with choices.", ["action"], registry=registry
        )
        self.webhooks = Counter(
            "troth_webhook_attempts", "Posts to the webhook.", ["result"], registry=registry
        )
        self.working = Gauge(
            "troth_requests_working", "Those that count towards --max-requests.", registry=registry
        )
        self._queue = Gauge("troth_review_queue", "Open items.", ["kind"], registry=registry)
        self._outbox = Gauge("troth_webhook_outbox", "Not posted.", ["state"], registry=registry)
        self._database = Gauge("troth_database_up", "1 if it answers.", registry=registry)

    def answered(self, path: str, status: int, seconds: float) -> None:
        self._requests.labels(path, status).inc()
        self._seconds.labels(path).observe(seconds)

    def stored(self, queue: dict[str, int] | None, outbox: dict[str, int] | None) -> None:
        """None while the database is away; the last counts then stand."""
        self._database.set(queue is not None)
        for gauge, counts in ((self._queue, queue), (self._outbox, outbox)):
            for name, count in (counts or {}).items():
                gauge.labels(name).set(count)

    def reported(self, origin: str, report: Report) -> None:
        self._reports.labels(origin, report.verdict, report.route).inc()
        if report.failed:
            self._failures.labels(report.code).inc()
        if report.trust is not None:
            self._trust.observe(report.trust)
