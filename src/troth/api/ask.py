"""`troth.ask`: draft an answer, revise it, measure it and decide."""

import asyncio
from collections.abc import Callable, Sequence
from os import PathLike
from typing import TYPE_CHECKING, Any

from troth.api.asking import PROMPTS, Asking, ReviseSpec
from troth.blocking import wait_for
from troth.io.chat import as_messages, reply_text
from troth.io.values import as_text
from troth.measure.checkers import CheckerSpec
from troth.models.fewshot import Prompts
from troth.models.load import ModelSpec
from troth.protocols import Budget, Decider, Drafter, Row, Run
from troth.report import Report, Step
from troth.revise.cove import CoveOptions
from troth.revise.protect import Patterns
from troth.sources.evidence import PASSAGES
from troth.sources.load import sources_and_index

if TYPE_CHECKING:
    from troth.draft.decoding import DecodingOptions

__all__ = ["PROMPTS", "Asking", "aask", "ask"]


def ask(
    question: str | None = None,
    *,
    model: ModelSpec | None = None,
    sources: Any = None,
    index: Any = None,
    answer: Any = None,
    history: Any = None,
    system: str | None = None,
    draft: str | Drafter | None = None,
    candidates: int | None = None,
    guide: Any = None,
    decoding: "DecodingOptions | None" = None,
    memory: Any = None,
    examples: int | None = None,
    retrieval: str | None = None,
    revise: ReviseSpec | None = None,
    cove: str | CoveOptions | None = None,
    protect: Patterns = (),
    prompts: Prompts | None = None,
    passages: int = PASSAGES,
    checker: CheckerSpec = "full",
    signals: str | Sequence[str] | None = None,
    samples: int = 5,
    profile: str | PathLike[str] | Decider | None = None,
    max_tokens: int | None = None,
    max_calls: int | None = None,
    on_step: Callable[[Step], None] | None = None,
) -> Report:
    """Answer a question, fix what is wrong in the answer, and check the result.

    >>> ask(answer="It opened in 1898.", sources="The tower opened in 1889.", checker="fast").answer
    'It opened in 1889.'

    Args:
        question: What to ask. It may be left out when `answer` is given.
        model: A name, a function or a `Model`. Only repairing a given answer needs none.
        sources: Evidence to write from and check against, as in `troth.check`.
        index: Where to search for evidence: a folder from `troth index`, a `Retriever`, or a
            function from a query to passages.
        answer: An answer to revise, in place of a draft.
        history: Earlier turns, as dicts with `role` and `content`.
        system: Your own instructions, for every call that writes words of the answer.
        draft: "plain", "quote", "memory", or a `Drafter`. For an "hf:" model, also "kcts", "kwd",
            "fudge", "nado" or "cad".
        candidates: How many answers "quote" chooses among.
        guide: A folder from `troth train ripa`, for guided decoding.
        decoding: `DecodingOptions`, for guided decoding.
        memory: A `Memory` or its folder. Its examples are shown to whichever draft is named.
        examples: How many examples to take from the memory.
        retrieval: How the memory is searched, as in `Memory.search`.
        revise: "cove", "repair", "none", a `Reviser`, or a list of them to run in order. By
            default it is "repair" where there is evidence and "cove" where there is none.
        cove: "joint", "two-step", "factored", "factor-revise" or `CoveOptions`. Giving it adds
            Chain-of-Verification to the default for `revise`.
        protect: Regular expressions for text that is never edited, and goes to review instead.
        prompts: Replacements, by name, for any of `troth.api.ask.PROMPTS`.
        passages: How many passages a search puts into a prompt.
        checker: As in `troth.check`.
        signals: Confidence signals to measure too, as in `troth.score`.
        samples: How many other answers to draw, for the signals that compare them.
        profile: A profile from `troth.calibrate`, its file, or a `Decider`.
        max_tokens: A cap on the length of each reply.
        max_calls: A cap on the number of model calls.
        on_step: Called with each `Step` as it happens, possibly on another thread.

    Where there is evidence, a revision that checks worse than its draft is not returned. A step
    that fails leaves the best answer so far, is named in `warnings`, and bars acceptance. With
    neither evidence nor signals nothing can be measured, and the report is `unchecked`.
    """
    return wait_for(aask(**locals()))


async def aask(
    question: str | None = None,
    *,
    model: ModelSpec | None = None,
    sources: Any = None,
    index: Any = None,
    answer: Any = None,
    history: Any = None,
    system: str | None = None,
    draft: str | Drafter | None = None,
    candidates: int | None = None,
    guide: Any = None,
    decoding: "DecodingOptions | None" = None,
    memory: Any = None,
    examples: int | None = None,
    retrieval: str | None = None,
    revise: ReviseSpec | None = None,
    cove: str | CoveOptions | None = None,
    protect: Patterns = (),
    prompts: Prompts | None = None,
    passages: int = PASSAGES,
    checker: CheckerSpec = "full",
    signals: str | Sequence[str] | None = None,
    samples: int = 5,
    profile: str | PathLike[str] | Decider | None = None,
    max_tokens: int | None = None,
    max_calls: int | None = None,
    on_step: Callable[[Step], None] | None = None,
) -> Report:
    """`ask` for async code. Loading and checking happen off the event loop."""
    sources, index = sources_and_index(sources, index)
    row = Row(
        answer=None if answer is None else reply_text(answer),
        sources=sources,
        question=as_text(question) or None,
        history=as_messages(history),
    )
    plan = Asking(
        model=model,
        index=index,
        system=system,
        draft=draft,
        candidates=candidates,
        guide=guide,
        decoding=decoding,
        memory=memory,
        examples=examples,
        retrieval=retrieval,
        revise=revise,
        cove=cove,
        protect=protect,
        prompts=prompts,
        passages=passages,
        checker=checker,
        signals=signals,
        samples=samples,
        profile=profile,
        max_tokens=max_tokens,
    )
    pipeline = await asyncio.to_thread(plan.pipeline_for, row)
    return await pipeline.run(row, Run(budget=Budget(max_calls), on_step=on_step))
