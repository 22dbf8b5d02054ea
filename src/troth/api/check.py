"""`troth.check`: which claims of an answer its sources support."""

import asyncio
from os import PathLike
from typing import TYPE_CHECKING, Any

from troth.api.fitted import as_fitted
from troth.blocking import wait_for
from troth.decide.policy import Policy
from troth.errors import InputError
from troth.io.chat import as_messages, reply_text
from troth.io.values import as_text
from troth.measure.checkers import CheckerSpec, load_checker
from troth.pipeline import Pipeline
from troth.protocols import Decider, Row
from troth.report import Report, Source
from troth.sources.load import as_retriever, sources_and_index

if TYPE_CHECKING:
    from troth.models.load import ModelSpec


def check(
    answer: Any,
    sources: Any = None,
    question: str | None = None,
    *,
    checker: CheckerSpec = "full",
    model: "ModelSpec | None" = None,
    profile: str | PathLike[str] | Decider | None = None,
    history: Any = None,
    index: Any = None,
) -> Report:
    """Check an answer against its sources, claim by claim. It also works inside a running loop.

    >>> report = check("It opened in 1898.", "The tower opened in 1889.", checker="fast")
    >>> report.verdict
    'contradicted'

    Args:
        answer: The text under test. A dict or pydantic model is checked as JSON, field by field.
        sources: One or a list: text, JSON, or documents with `text` or `page_content`.
            A retriever among them is searched, as `index` is.
        question: What was asked. A short answer such as "No." is read together with it.
        checker: "full", "small", "fast" (no neural model, no download), "llm", "cascade", a folder
            from `troth train checker`, or a `Measurer`.
        model: The judge for "llm" and "cascade": a name, a function or a `Model`.
        profile: A profile from `troth.calibrate`, its file, or a `Decider`.
        history: Earlier turns, as dicts with `role` and `content`. They resolve references such as
            "it", and support nothing.
        index: Where to search for each claim: a folder from `troth index`, a retriever, or a
            function from a query to passages.

    "Supported" means that the sources say so, not that it is true. What cannot be judged, such as
    an answer with no sources, comes back `unchecked` with a reason.
    """
    sources, index = sources_and_index(sources, index)
    row = _row(answer, sources, question, history)
    return wait_for(checking(checker, model, profile, index).run(row))


async def acheck(
    answer: Any,
    sources: Any = None,
    question: str | None = None,
    *,
    checker: CheckerSpec = "full",
    model: "ModelSpec | None" = None,
    profile: str | PathLike[str] | Decider | None = None,
    history: Any = None,
    index: Any = None,
) -> Report:
    """`check` for async code. Loading and checking happen off the event loop."""
    sources, index = sources_and_index(sources, index)
    row = _row(answer, sources, question, history)
    pipeline = await asyncio.to_thread(checking, checker, model, profile, index)
    return await pipeline.run(row)


def checking(
    checker: CheckerSpec = "full",
    model: "ModelSpec | None" = None,
    profile: str | PathLike[str] | Decider | None = None,
    index: Any = None,
) -> Pipeline:
    """The pipeline behind `check` and `troth check`."""
    if model is not None and checker not in ("llm", "cascade"):
        raise InputError(
            "Only the llm and cascade checkers use a model; choose one as the checker."
        )
    measurer = load_checker(as_fitted(checker, model, profile), model)
    if index is not None:
        from troth.measure.retrieving import RetrievingChecker

        measurer = RetrievingChecker(measurer, as_retriever(index))
    decider: Decider = Policy()
    if profile is not None:
        from troth.decide.profile import load_decider

        decider = load_decider(profile, Pipeline([measurer]).describe())
    return Pipeline([measurer], decide=decider)


def _row(answer: Any, sources: tuple[Source, ...], question: str | None, history: Any) -> Row:
    return Row(
        answer=reply_text(answer),
        sources=sources,
        question=as_text(question) or None,
        history=as_messages(history),
    )
