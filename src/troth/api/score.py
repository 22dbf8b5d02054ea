"""`troth.score`: how confident an answer is, with or without sources."""

import asyncio
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from os import PathLike
from typing import Any

from troth.api.fitted import as_fitted
from troth.blocking import wait_for
from troth.errors import InputError, SearchError
from troth.io.chat import as_messages, reply_text, turn_sources
from troth.io.rows import as_samples
from troth.io.sources import with_distinct_ids
from troth.io.values import as_text, plain
from troth.measure.checkers import CheckerSpec
from troth.measure.confidence import Confidence
from troth.measure.confidence.agreement import Compare
from troth.measure.confidence.sourced import WhereAvailable, WhereSourced
from troth.models.load import ModelSpec, load_model
from troth.pipeline import Pipeline
from troth.protocols import Budget, Decider, Measurer, Message, Row, Run
from troth.report import Report
from troth.sources.evidence import Finder, Library
from troth.sources.load import as_retriever, sources_and_index

Profile = str | PathLike[str] | Decider | None


def score(
    question: str | None,
    answer: Any,
    *,
    model: ModelSpec | None = None,
    samples: int | Iterable[Any] | None = None,
    signals: str | Iterable[str] | None = None,
    profile: Profile = None,
    sources: Any = None,
    messages: Any = None,
    schema: Any = None,
    confidence: float | None = None,
    logprobs: Any = None,
    compare: Compare | None = None,
    temperature: float = 0.7,
    max_tokens: int | None = None,
    max_calls: int | None = None,
    checker: CheckerSpec | None = "full",
) -> Report:
    """Say how likely an answer is right, and each of its fields. It works inside a running loop.

    >>> score("What is 3 * 6?", "18", samples=["$18.00", "So it is 18.", "eighteen", "9"]).signals
    {'consistency': 0.75}

    Args:
        question: What was asked. It may be None where `messages` or `samples` are given.
        answer: The text under test. A dict, list or pydantic object is scored field by field.
        model: A name, a function or a `Model`: best the one that wrote the answer.
        samples: How many other answers to draw (default 5), or those that you already have:
            strings, or dicts with `text` and optionally `confidence`. Those need no model.
        signals: Any of verbal, consistency, hybrid, semantic, selfcheck, logprob and p_true. The
            default is consistency and verbal, with selfcheck for prose.
        profile: A profile from `troth.calibrate`, its file, or a `Decider`.
        sources: Samples are drawn with these in view, and the answer is checked against them.
            A retriever among them is searched once, for the question.
        messages: The prompt that produced the answer, as dicts with `role` and `content`. Tool
            results in it count as sources.
        schema: A JSON schema or pydantic model that the answer and its samples follow.
        confidence: What the model stated for this answer, from 0 to 1, if you kept it.
        logprobs: The answer's `choices[0].logprobs`, if you kept them.
        compare: Your own `compare(answer, sample)`, returning a bool or a number from 0 to 1.
        temperature: For drawing samples.
        max_tokens: A cap on the length of each sample.
        max_calls: A cap on model calls; past it the report is `unchecked`.
        checker: For `sources`, as in `troth.check`. None leaves the check out.

    Confidence is not correctness: an error that the model makes every time scores high. Until a
    profile has calibrated it, `trust` ranks answers but is only a rough probability.
    """
    return wait_for(ascore(**locals()))


async def ascore(
    question: str | None,
    answer: Any,
    *,
    model: ModelSpec | None = None,
    samples: int | Iterable[Any] | None = None,
    signals: str | Iterable[str] | None = None,
    profile: Profile = None,
    sources: Any = None,
    messages: Any = None,
    schema: Any = None,
    confidence: float | None = None,
    logprobs: Any = None,
    compare: Compare | None = None,
    temperature: float = 0.7,
    max_tokens: int | None = None,
    max_calls: int | None = None,
    checker: CheckerSpec | None = "full",
) -> Report:
    """`score` for async code. Loading and comparing happen off the event loop."""
    text = reply_text(answer)
    sources, index = sources_and_index(sources)
    turns = as_messages(messages)
    if turns and turns[-1] == Message("assistant", text):
        turns = turns[:-1]
    asked = next((turn.content for turn in reversed(turns) if turn.role == "user"), None)
    kept = {"confidence": confidence, "logprobs": logprobs}
    results = [source for source in turn_sources(turns) if source.role == "tool"]
    row = Row(
        answer=text,
        sources=with_distinct_ids([*sources, *results]),
        question=as_text(question) or asked,
        messages=turns,
        samples=as_samples(_recorded(samples)),
        extra={name: plain(value) for name, value in kept.items() if value is not None},
    )
    count = samples if isinstance(samples, int) else None
    build = partial(
        scoring, temperature=temperature, max_tokens=max_tokens, schema=schema, compare=compare
    )
    pipeline = await asyncio.to_thread(build, model, signals, count, checker, profile)
    run = Run(budget=Budget(max_calls))
    if index is not None:
        finder = Finder(Library(as_retriever(index)), Row(), run)
        try:
            found = await finder.find(row.question or text)
        except SearchError as error:
            return pipeline.failed(row, run, "searching", error)
        if not found:
            run.hold("the search found nothing to check the answer against")
        row = replace(row, sources=with_distinct_ids([*row.sources, *found]))
    return await pipeline.run(row, run)


def scoring(
    model: ModelSpec | None,
    signals: str | Iterable[str] | None,
    samples: int | None,
    checker: CheckerSpec | None,
    profile: Profile,
    **options: Any,
) -> Pipeline:
    """The pipeline behind `score` and `troth score`. `options` go to `Confidence`."""
    if samples is not None and model is None:
        raise InputError("Drawing samples needs a model: add --model NAME, or model=.")
    loaded = None if model is None else load_model(model)
    confidence = Confidence(loaded, signals, 5 if samples is None else samples, **options)
    measurers: list[Measurer] = [confidence]
    if checker is not None and checker != "none":
        beside = confidence if signals else WhereAvailable(confidence)
        measurers = [WhereSourced(as_fitted(checker, loaded, profile), loaded), beside]
    if profile is None:
        return Pipeline(measurers)
    from troth.decide.profile import load_decider

    return Pipeline(measurers, decide=load_decider(profile, Pipeline(measurers).describe()))


def _recorded(samples: object) -> list[Any]:
    if samples is None or type(samples) is int:
        return []
    if isinstance(samples, str | dict) or not isinstance(samples, Iterable):
        raise InputError(
            f"samples is a number to draw or a list of other answers; got {type(samples).__name__}."
        )
    return list(samples)
