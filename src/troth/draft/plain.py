"""The plain draft: one call, closed-book or from evidence."""

from dataclasses import replace
from typing import Any

from pydantic import Field

from troth.errors import StepError
from troth.models.echo import unfenced
from troth.models.fewshot import Prompt, Prompter, Prompts, with_replacements
from troth.models.load import ModelSpec, load_model
from troth.protocols import Row, Run
from troth.report import Step
from troth.sources.evidence import DONT_KNOW, Finder, Library, as_text

# The question is the user's own instruction, so it is not fenced off as material.
PROMPTS = {
    "draft": Prompt("{question}", unfenced=("question",)),
    "draft-sources": Prompt(
        "{sources}\n\n{question}",
        "Answer the question from the sources alone, briefly. "
        f'If they do not hold the answer, reply "{DONT_KNOW}"',
        unfenced=("question",),
    ),
}


class Draft(Step):
    """The first answer, and the ids of the sources that its writer was shown."""

    kind: str = "draft"
    text: str
    sources: list[str] = Field(default_factory=list)


class PlainDraft:
    """A `Drafter`. Where a search finds nothing it says that it does not know, without a call."""

    def __init__(
        self,
        model: ModelSpec,
        *,
        library: Library | None = None,
        system: str | None = None,
        prompts: Prompts | None = None,
        max_tokens: int | None = None,
    ) -> None:
        self._prompter = Prompter(
            load_model(model), with_replacements(PROMPTS, prompts), max_tokens, system
        )
        self._library = library or Library()

    def describe(self) -> dict[str, Any]:
        return {"name": "plain"} | self._prompter.describe() | self._library.describe()

    async def draft(self, row: Row, run: Run) -> Row:
        if not row.question or not row.question.strip():
            raise StepError("the row has no question")
        name, values = "draft", {"question": row.question}
        step = Draft(text=DONT_KNOW)
        if self._library.covers(row):
            finder = Finder(self._library, row, run)
            shown = await finder.find(row.question)
            row = replace(row, sources=finder.sources)
            name, values = "draft-sources", {"sources": as_text(shown), **values}
            step.sources = list(dict.fromkeys(one.id for one in shown))
        if name == "draft" or step.sources:
            prompter = self._prompter
            messages = prompter.prompts[name].messages(values, prompter.system, row.history)
            reply = (await prompter.model.generate(prompter.request(messages, row.schema), run))[0]
            if reply.problem == "cut_off" and reply.text.strip():
                run.hold("drafting did not finish: the model's reply was cut off")
                reply = replace(reply, problem=None)
            step.text = unfenced(reply.usable_text().strip())
            row = replace(row, messages=messages)
        run.record(step)
        return replace(row, answer=step.text)
