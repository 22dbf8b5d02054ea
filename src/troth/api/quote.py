"""`troth.quote`: which parts of a text stand word for word in a corpus, and where."""

import asyncio
from os import PathLike
from typing import Any

from troth.blocking import wait_for
from troth.decide.policy import Policy
from troth.errors import InputError
from troth.io.chat import reply_text
from troth.io.sources import as_sources
from troth.pipeline import Pipeline
from troth.protocols import Measurer, Row
from troth.report import Report, Step


def quote(text: Any, sources: Any = None, *, index: Any = None, sketch: Any = None) -> Report:
    """Trace a text's verbatim quotes, and score how much of it they are.

    >>> source = "The Eiffel Tower was completed in 1889."
    >>> report = quote("The Eiffel Tower was completed in 1925.", source)
    >>> round(report.signals["quip"], 4), report.quotes[0]["source_text"]
    (0.7333, 'The Eiffel Tower was completed in')

    Args:
        text: The text to trace.
        sources: One or a list, as for `check`.
        index: A folder from `troth index`, or a `Corpus`, which is opened only once.
        sketch: In place of both, a file from `troth index --sketch`. It cannot name sources.

    `signals["quip"]` is the share of the text's 25-character windows that were found, and None for
    a shorter text. As the example shows, quoted is not true: the report has no trust, and is never
    accepted.
    """
    return wait_for(aquote(text, sources, index=index, sketch=sketch))


async def aquote(
    text: Any, sources: Any = None, *, index: Any = None, sketch: Any = None
) -> Report:
    """`quote` for async code. Opening and tracing happen off the event loop."""
    row = Row(answer=reply_text(text), sources=as_sources(sources))
    if sketch is not None and row.sources:
        raise InputError("A sketch is searched alone; leave out the sources.")
    pipeline = await asyncio.to_thread(quoting, index, sketch)
    return await pipeline.run(row)


def quoting(index: Any = None, sketch: Any = None) -> Pipeline:
    """The pipeline behind `quote` and `troth quote`."""
    return Pipeline([_tracer(index, sketch)], decide=_NeverAccepted())


class _NeverAccepted(Policy):
    """The hold is stored, so that no profile can later accept an answer for its QUIP alone."""

    def decide(self, report: Report) -> Report:
        hold = Step.model_validate({"kind": "hold", "reason": "quoted is not the same as true"})
        return super().decide(report.model_copy(update={"steps": [*report.steps, hold]}))


def _tracer(index: Any, sketch: Any) -> Measurer:
    from troth.measure.quoting.tracing import QuoteTracer, SketchTracer
    from troth.sources.quotes import open_quotes, quotes_behind
    from troth.sources.sketch import Sketch

    if sketch is not None:
        if index is not None:
            raise InputError("A sketch is searched alone; leave out the index.")
        if not isinstance(sketch, str | PathLike | Sketch):
            raise InputError(f"sketch is a file's name, not a {type(sketch).__name__}.")
        return SketchTracer(sketch if isinstance(sketch, Sketch) else Sketch(sketch))
    if isinstance(index, str | PathLike):
        return QuoteTracer(open_quotes(index))
    found = quotes_behind(index)
    if index is not None and not found:
        raise InputError(
            f"Cannot trace quotes in a {type(index).__name__}. "
            "Give the folder that `troth index` wrote, or pass texts as sources."
        )
    return QuoteTracer(found)
