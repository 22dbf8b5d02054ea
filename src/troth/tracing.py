"""Spans and evaluation results for an application that has set up OpenTelemetry.

Nothing here imports OpenTelemetry or sets it up. Only names of methods, numbers and codes are
recorded: a reason or an exception's message may quote users' text, so none is.
"""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from troth.errors import StepError
from troth.protocols import Run, Stage
from troth.report import Report, Usage
from troth.version import __version__

_RESULT = "gen_ai.evaluation.result"


@contextmanager
def span(name: str, kind: str = "INTERNAL") -> Iterator[Any]:
    """The new current span, or None where nobody would record it."""
    trace = sys.modules.get("opentelemetry.trace")
    provider = _provider(trace, "get_tracer_provider")
    if trace is None or provider is None:
        yield None
        return
    with provider.get_tracer("troth", __version__).start_as_current_span(
        name, kind=trace.SpanKind[kind], record_exception=False, set_status_on_exception=False
    ) as current:
        try:
            yield current if current.is_recording() else None
        except Exception as error:
            _fail(current, error.code if isinstance(error, StepError) else type(error).__name__)
            raise


@contextmanager
def stage(step: str, method: Stage) -> Iterator[None]:
    """A span around one stage of a pipeline."""
    with span(f"troth.{step}") as current:
        if current is not None:
            name = method.describe().get("name") or type(method).__name__
            current.set_attribute("troth.method", str(name))
        yield


@contextmanager
def model_call(model: str, replies: int, run: Run) -> Iterator[Run]:
    """A span around one call. It gives the run to count the call's tokens on."""
    with span(f"chat {model}", "CLIENT") as current:
        if current is None:
            yield run
            return
        current.set_attributes({"gen_ai.operation.name": "chat", "gen_ai.request.model": model})
        if replies > 1:
            current.set_attribute("gen_ai.request.choice.count", replies)
        own = Usage()  # the run's other calls may be counting at the same time
        try:
            yield replace(run, usage=own)
        finally:
            for name, spent in own:
                setattr(run.usage, name, getattr(run.usage, name, 0) + spent)
            if own.prompt_tokens or own.completion_tokens:
                current.set_attribute("gen_ai.usage.input_tokens", own.prompt_tokens)
                current.set_attribute("gen_ai.usage.output_tokens", own.completion_tokens)


def record_result(current: Any, report: Report) -> None:
    """Put the report's verdict on its span, and emit one result for its trust and each signal."""
    if current is None:
        return
    overall = _known(
        {
            "gen_ai.evaluation.name": "troth.trust",
            "gen_ai.evaluation.score.value": report.trust,
            "gen_ai.evaluation.score.label": report.verdict,
            "error.type": report.code if report.failed else None,
        }
    )
    about = {
        "troth.route": report.route,
        "troth.certified": report.decision.certified,
        "troth.code": report.code,
        "troth.claims": len(report.claims),
        "troth.flagged_claims": sum(claim.flagged for claim in report.claims),
        "troth.calls": report.usage.calls,
        "troth.cached_calls": report.usage.cached_calls,
    }
    current.set_attributes(overall | _known(about))
    if report.failed:
        _fail(current, str(report.code))
    signals = [
        {"gen_ai.evaluation.name": f"troth.{name}", "gen_ai.evaluation.score.value": value}
        for name, value in _known(report.signals).items()
    ]
    # The conventions make a result a log record. With only a tracer, that would be dropped.
    logs = _provider(sys.modules.get("opentelemetry.logs"), "get_logger_provider")
    for result in (overall, *signals):
        if logs is None:
            current.add_event(_RESULT, result)
        else:
            logs.get_logger("troth", __version__).emit(event_name=_RESULT, attributes=result)


def _provider(api: Any, getter: str) -> Any:
    """The application's provider. An application that set one has imported its module."""
    get = getattr(api, getter, None)
    provider = get() if get else None
    return None if type(provider).__name__.startswith(("Proxy", "NoOp")) else provider


def _fail(current: Any, code: str) -> None:
    current.set_attribute("error.type", code)
    current.set_status(sys.modules["opentelemetry.trace"].StatusCode.ERROR)


def _known(values: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}
