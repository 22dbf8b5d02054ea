"""Checking and Chain-of-Verification as LangChain runnables.

Each takes a dictionary and returns it with more keys, so they compose with each other and with
`create_retrieval_chain`. A chat model or a retriever needs nothing from here: pass it to any of
Troth's functions as it is.
"""

import asyncio
from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from troth.api.asking import Asking
from troth.api.check import checking
from troth.api.score import Profile
from troth.blocking import wait_for
from troth.errors import InputError, import_extra
from troth.io.layout import Layout
from troth.io.records import Record
from troth.io.rows import as_row
from troth.measure.checkers import CheckerSpec
from troth.models.langchain import LangChainModel
from troth.models.load import ModelSpec, load_model
from troth.pipeline import Pipeline
from troth.protocols import Budget, Row, Run
from troth.report import Report
from troth.sources.load import as_retriever, joined, sources_and_index

if not TYPE_CHECKING:
    import_extra("langchain_core", "langchain")

from langchain_core.messages import BaseMessage
from langchain_core.prompt_values import PromptValue
from langchain_core.runnables import Runnable, RunnableConfig

__all__ = ["ChainOfVerification", "Check", "LangChainModel"]


class _Link(Runnable[Any, dict[str, Any]]):
    """Holds only options, so `batch` and `abatch` can run it many times at once."""

    _text_is: str  # the field that a bare string stands for

    def __init__(self, layout: Layout, max_calls: int | None) -> None:
        self._layout, self._max_calls = layout, max_calls

    def invoke(
        self, input: Any, config: RunnableConfig | None = None, **kwargs: Any
    ) -> dict[str, Any]:
        return self._call_with_config(lambda given: wait_for(self._run(given)), input, config)

    async def ainvoke(
        self, input: Any, config: RunnableConfig | None = None, **kwargs: Any
    ) -> dict[str, Any]:
        return await self._acall_with_config(self._run, input, config)

    @abstractmethod
    def _pipeline(self, row: Row) -> Pipeline: ...

    def _added(self, row: Row, report: Report, first_step: int) -> dict[str, Any]:
        return {}

    async def _run(self, given: Any) -> dict[str, Any]:
        values = self._as_dict(given)
        row, run = self._row(values), Run(budget=Budget(self._max_calls))
        earlier = values.get("report")
        if isinstance(earlier, Report) and earlier.answer == row.answer:
            row = _continued(earlier, row, run)
        first_step = len(run.steps)
        pipeline = await asyncio.to_thread(self._pipeline, row)
        report = await pipeline.run(row, run)
        added = self._added(row, report, first_step)
        return {**values, **added, "answer": report.answer, "report": report}

    def _as_dict(self, given: Any) -> dict[str, Any]:
        if isinstance(given, Mapping):
            return dict(given)
        if isinstance(given, str):
            return {self._text_is: str(given)}
        if isinstance(given, PromptValue):
            return {"messages": given.to_messages()}
        if isinstance(given, list | tuple):
            return {"messages": list(given)}
        if isinstance(given, BaseMessage):
            return {"messages": [given]}
        raise InputError(
            f"{self.get_name()} takes a dictionary, text or messages; got {type(given).__name__}."
        )

    def _row(self, values: dict[str, Any]) -> Row:
        layout = self._layout
        if isinstance(values.get("report"), Report):  # an earlier link's answer is under "answer"
            others = {name: key for name, key in layout.columns.items() if name != "answer"}
            layout = replace(layout, columns=others)
        if missing := layout.missing(Record(0, {str(key): one for key, one in values.items()})):
            raise InputError(
                f"{self.get_name()} found no {layout.columns.get(missing[0], missing[0])!r} among "
                f'{list(values)}. Name the right key with columns={{"{missing[0]}": KEY}}.'
            )
        return as_row(values, layout)


class Check(_Link):
    """`troth.check` as a runnable. It adds `report` to its input, and makes `answer` plain text.

    The input is a dictionary with an answer and its sources, under any of the names that a file's
    columns may have (`answer`, `context`, `input`), or `messages`, or the answer alone.

    Args:
        sources: Sources for every input, or a retriever to search for each claim.
        columns: The key for a field, where Troth does not know its name: `{"answer": "reply"}`.
        max_calls: A cap on model calls, for each input.

    The other arguments are those of `troth.check`.
    """

    _text_is = "answer"

    def __init__(
        self,
        sources: Any = None,
        *,
        checker: CheckerSpec = "full",
        model: ModelSpec | None = None,
        profile: Profile = None,
        index: Any = None,
        columns: Mapping[str, str] | None = None,
        max_calls: int | None = None,
    ) -> None:
        shared, index = sources_and_index(sources, index)
        super().__init__(Layout(columns or {}, shared, required=("answer",)), max_calls)
        self._checking = checking(checker, model, profile, index)

    def _pipeline(self, row: Row) -> Pipeline:
        return self._checking


class ChainOfVerification(_Link):
    """Drafts an answer unless there is one, verifies it, rewrites it and checks the result.

    The input is as for `Check`, but bare text is the question. To it are added `draft`,
    `verification_questions`, `verifications` (each question with its `answer`, its `sources` and
    its `verdict` on the draft), the final `answer`, and the `report`, whose steps hold the rest.

    `options` are those of `troth.ask`, such as `cove="factored"`, `checker` and `profile`.
    """

    _text_is = "question"

    def __init__(
        self,
        model: ModelSpec,
        sources: Any = None,
        *,
        index: Any = None,
        columns: Mapping[str, str] | None = None,
        max_calls: int | None = None,
        **options: Any,
    ) -> None:
        shared, index = sources_and_index(sources, index)
        super().__init__(Layout(columns or {}, shared, required=()), max_calls)
        searched = None if index is None else as_retriever(index)
        options.setdefault("revise", "cove")
        self._asking = Asking(model=load_model(model), index=searched, **options)

    def _pipeline(self, row: Row) -> Pipeline:
        return self._asking.pipeline_for(row)

    def _added(self, row: Row, report: Report, first_step: int) -> dict[str, Any]:
        steps: dict[str, list[Any]] = {}
        for step in report.steps[first_step:]:
            steps.setdefault(step.kind, []).append(step)
        questions = [question for plan in steps.get("plan", ()) for question in plan.questions]
        answers = {step.question: step for step in steps.get("verification", ())}
        verdicts = {step.question: step.verdict for step in steps.get("cross_check", ())}
        revised = [step.before for step in steps.get("revision", ())]
        return {
            "draft": row.answer or next(iter(revised), report.answer),
            "verification_questions": questions,
            "verifications": [
                {
                    "question": question,
                    "answer": answers[question].answer,
                    "sources": answers[question].sources,
                    "verdict": verdicts.get(question),
                }
                for question in questions
                if question in answers
            ],
        }


def _continued(earlier: Report, row: Row, run: Run) -> Row:
    """Carries over an earlier link's steps, spending and evidence, and any bar on accepting."""
    run.steps += earlier.steps
    run.warnings += earlier.warnings
    run.usage = earlier.usage.model_copy()
    if earlier.failed:
        run.hold(f"an earlier step failed: {earlier.reason}")
    return replace(row, sources=joined(row.sources, earlier.sources))
