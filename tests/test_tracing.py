import asyncio
import logging

import pytest
from opentelemetry import logs, trace
from opentelemetry.sdk.logs import LoggerProvider
from opentelemetry.sdk.logs.export import InMemoryLogRecordExporter, SimpleLogRecordProcessor
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.semconv._incubating.attributes import gen_ai_attributes as names

import troth
from tests.revise.support import Literal
from troth.errors import ModelError
from troth.models.base import Reply
from troth.models.metered import MeteredModel
from troth.models.scripted import ScriptedModel

RIGHT, WRONG = "Zebulon paid 1889 coins.", "Zebulon paid 1898 coins."


@pytest.fixture
def spans(monkeypatch):
    """A process can set its provider only once, so the test's stands in for it."""
    exporter, provider = InMemorySpanExporter(), TracerProvider(shutdown_on_exit=False)
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    monkeypatch.setattr(trace, "get_tracer_provider", lambda: provider)
    return exporter.get_finished_spans


@pytest.fixture
def records(monkeypatch):
    exporter, provider = InMemoryLogRecordExporter(), LoggerProvider(shutdown_on_exit=False)
    provider.add_log_record_processor(SimpleLogRecordProcessor(exporter))
    monkeypatch.setattr(logs, "get_logger_provider", lambda: provider)
    return lambda: [one.log_record for one in exporter.get_finished_logs()]


@pytest.mark.parametrize("blocking", [True, False])
def test_spans_nest_under_the_applications_own(spans, blocking):
    options = {"model": ScriptedModel(WRONG), "sources": RIGHT, "checker": Literal()}
    with trace.get_tracer("app").start_as_current_span("request"):
        troth.ask("Paid?", **options) if blocking else asyncio.run(troth.aask("Paid?", **options))
    named = {span.context.span_id: span.name for span in spans()}
    assert {(span.name, span.parent and named[span.parent.span_id]) for span in spans()} == {
        ("request", None),
        ("troth", "request"),
        ("troth.draft", "troth"),
        ("chat scripted", "troth.draft"),
        ("troth.revise", "troth"),
        ("troth.measure", "troth"),
    }


def test_results_are_log_events_of_the_span(spans, records):
    report = troth.check(WRONG, RIGHT, checker="fast")
    overall, signal = records()
    assert overall.event_name == "gen_ai.evaluation.result"
    assert overall.span_id == spans()[-1].context.span_id and not spans()[-1].events
    assert dict(overall.attributes) == {
        names.GEN_AI_EVALUATION_NAME: "troth.trust",
        names.GEN_AI_EVALUATION_SCORE_VALUE: report.trust,
        names.GEN_AI_EVALUATION_SCORE_LABEL: "contradicted",
    }
    assert signal.attributes[names.GEN_AI_EVALUATION_NAME] == "troth.grounding"


def test_with_a_tracer_alone_results_are_span_events(spans):
    troth.check(RIGHT, RIGHT, checker=Literal())
    whole = spans()[-1]
    assert whole.attributes["troth.route"] == "accept"
    assert whole.events[0].name == "gen_ai.evaluation.result"
    assert whole.events[0].attributes[names.GEN_AI_EVALUATION_SCORE_LABEL] == "supported"


def test_calls_that_overlap_each_get_their_own_tokens(spans):
    class Counting(MeteredModel):
        def _takes_n(self, request):
            return False

        async def _call(self, request, run):
            run.usage.prompt_tokens += 10
            await asyncio.sleep(0.01)
            return [Reply("18")]

    model = Counting("counting", None, None)
    report = troth.score("3 * 6?", "18", model=model, samples=3, signals="consistency")
    calls = [span for span in spans() if span.name == "chat counting"]
    assert [span.attributes[names.GEN_AI_USAGE_INPUT_TOKENS] for span in calls] == [10] * 3
    assert (report.usage.calls, report.usage.prompt_tokens) == (3, 30)


def test_a_failure_has_a_code_and_no_score(spans, records):
    troth.ask("Paid?", model=ScriptedModel(ModelError("no")), sources=RIGHT, checker=Literal())
    assert {span.attributes["error.type"] for span in spans()} == {"failed.model"}
    assert {span.status.status_code for span in spans()} == {trace.StatusCode.ERROR}
    assert names.GEN_AI_EVALUATION_SCORE_VALUE not in records()[0].attributes


def test_no_text_reaches_spans_events_or_logs(spans, records, caplog):
    caplog.set_level(logging.DEBUG)
    given = {"sources": {"id": "zebulon.txt", "text": RIGHT}, "checker": "fast"}
    troth.ask("Did Zebulon pay?", model=ScriptedModel(WRONG), system="Be Zebulon.", **given)
    troth.ask("Did Zebulon pay?", model=ScriptedModel(ModelError(WRONG)), **given)
    troth.score("Zebulon?", {"zebulon": 1}, samples=[{"zebulon": 2}])
    with pytest.raises(KeyError):
        troth.ask("Did Zebulon pay?", model=ScriptedModel(KeyError(WRONG)), **given)
    sent = [span.to_json() for span in spans()]
    sent += [f"{record.body} {dict(record.attributes)}" for record in records()]
    assert len(sent) > 15 and "zebulon" not in " ".join([*sent, caplog.text]).lower()


def test_without_a_provider_none_is_set_up():
    troth.check(RIGHT, RIGHT, checker=Literal())
    assert isinstance(trace.get_tracer_provider(), trace.ProxyTracerProvider)
