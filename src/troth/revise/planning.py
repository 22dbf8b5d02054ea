"""Plans the questions that would expose a draft's errors."""

import json
import re
from collections.abc import Iterable
from typing import Any

from troth.errors import ModelError
from troth.models.fewshot import Prompt, Prompter, object_of
from troth.protocols import Row, Run
from troth.revise.steps import Plan

_TEXT = {"type": "string"}
_SLOT = "[ITEM]"
_YES_NO = re.compile(
    r"(?:is|are|was|were|do|does|did|has|have|had|can|could|will|would|should)\b(?!.*\bor\b)", re.I
)

_BRIDGE = {
    "question": "Tell me about the Forth Bridge.",
    "draft": "The Forth Bridge opened in 1882 and was designed by Thomas Telford.",
}
_ELEMENT = {"question": "Which element has the symbol K?", "draft": "It is krypton."}
_WRITERS = {
    "question": "Name some writers who were born in Dublin.",
    "draft": "1. James Joyce\n2. Dylan Thomas",
}
# For each draft: a question, what the draft claims, and the truth.
_WORKED = (
    (
        _BRIDGE,
        ("When did the Forth Bridge open?", "1882", "In 1890."),
        ("Who designed the Forth Bridge?", "Thomas Telford", "John Fowler and Benjamin Baker."),
    ),
    (
        _WRITERS,
        ("Where was James Joyce born?", "Dublin", "In Dublin."),
        ("Where was Dylan Thomas born?", "Dublin", "In Swansea."),
    ),
    (_ELEMENT, ("Which element has the symbol K?", "krypton", "Potassium.")),
)
_ASK = (
    "Write one question for each fact in the draft, to test it. Ask open questions (who, what, "
    "when, where, how many), never yes-or-no ones. Each must name its subject, so that it can be "
    "understood without the draft, and must not contain the value that it tests."
)


def _examples(key: str, column: int) -> tuple[tuple[dict[str, str], str], ...]:
    return tuple(
        (values, json.dumps({"checks": [{"question": one[0], key: one[column]} for one in checks]}))
        for values, *checks in _WORKED
    )


PROMPTS = {
    "plan": Prompt(
        "{question}\n{draft}",
        f"{_ASK} Give that value, in the draft's words, as `claimed`.",
        _examples("claimed", 1),
    ),
    "joint": Prompt(
        "{question}\n{draft}",
        f"{_ASK} Then answer it briefly from what you know. The draft may be wrong.",
        _examples("answer", 2),
    ),
    "joint-sources": Prompt(
        "{sources}\n{question}\n{draft}",
        f'{_ASK} Then answer it briefly from the sources, or with "I don\'t know." if they do '
        "not say. The draft may be wrong.",
        tuple(
            ({"sources": source, **values}, reply)
            for source, (values, reply) in zip(
                (
                    "John Fowler and Benjamin Baker designed the Forth Bridge, opened in 1890.",
                    "James Joyce was born in Dublin, and Dylan Thomas in Swansea.",
                    "Potassium (K) is a soft metal.",
                ),
                _examples("answer", 2),
                strict=True,
            )
        ),
    ),
    "template": Prompt(
        "{question}",
        "The question asks for a list. Write one open question that tests whether an item belongs "
        f"in that list, with {_SLOT} in place of the item. Do not give away the expected answer.",
        tuple(
            ({"question": question}, json.dumps({"template": template}))
            for question, template in (
                (_WRITERS["question"], f"Where was {_SLOT} born?"),
                ("Which novels did Jane Austen write?", f"Who wrote the novel {_SLOT}?"),
                ("List some birds of Iceland", f"Where does the bird {_SLOT} live?"),
                ("Who are some chemists who died in Rome?", f"Where did {_SLOT} die?"),
            )
        ),
    ),
    "entities": Prompt(
        "{question}\n{draft}",
        "List the items that the draft gives in answer to the question, in its own words.",
        (
            (_WRITERS, json.dumps({"items": ["James Joyce", "Dylan Thomas"]})),
            (
                {
                    "question": "Which novels did Jane Austen write?",
                    "draft": "Austen wrote Emma (1815), Persuasion and Jane Eyre.",
                },
                json.dumps({"items": ["Emma", "Persuasion", "Jane Eyre"]}),
            ),
        ),
    ),
}


async def plan_open(prompter: Prompter, row: Row, most: int, run: Run) -> Plan:
    """Open questions about the draft's facts, less those that would lead whoever answers them."""
    reply = await prompter.json("plan", about(row), checks_schema("claimed", most), run)
    questions, skipped = [], {}
    for check in reply["checks"]:
        question, claimed = one_line(check["question"]), check["claimed"]
        if _YES_NO.match(question):
            skipped[question] = "models tend to say yes to a yes-or-no question"
        elif _holds(question, claimed) and not _holds(row.question or "", claimed):
            skipped[question] = "it gives away the value that it tests"
        elif _holds(question, row.answer or "") and not _holds(
            row.question or "", row.answer or ""
        ):
            skipped[question] = "it repeats the draft"
        elif question:
            questions.append(question)
    if not questions and row.question:
        questions = [row.question]
    return limited(questions, most, run, skipped=skipped)


async def plan_from_template(prompter: Prompter, row: Row, most: int, run: Run) -> Plan:
    """One question for each item of the draft, from a template that never saw the draft."""
    if not row.question:
        raise ModelError("a template is derived from the question, and this row has none")
    schema = object_of(template=_TEXT)
    reply = await prompter.json("template", {"question": row.question}, schema, run)
    template = one_line(reply["template"])
    if _SLOT not in template:
        raise ModelError(f"the model's template has no {_SLOT} in it")
    schema = object_of(items={"type": "array", "items": _TEXT, "maxItems": most + 1})
    items = (await prompter.json("entities", about(row), schema, run))["items"]
    filled = {item: template.replace(_SLOT, one_line(item)) for item in items}
    known = [item for item in filled if _holds(row.answer or "", item)]
    skipped = {filled[item]: "its item is not in the draft" for item in filled if item not in known}
    return limited([filled[item] for item in known], most, run, template=template, skipped=skipped)


def limited(questions: Iterable[str], most: int, run: Run, **fields: Any) -> Plan:
    """A plan of the first `most` different questions, with a warning if there were more."""
    distinct = list({question.casefold(): question for question in questions}.values())
    if not distinct:
        raise ModelError("the model gave no question that could be used")
    plan = Plan(questions=distinct[:most], **fields)
    if distinct[most:]:
        plan.skipped |= dict.fromkeys(distinct[most:], "it is past the limit on questions")
        run.warn(f"only {most} verification questions were asked; raise --max-questions for more")
    return plan


def checks_schema(key: str, most: int) -> dict[str, Any]:
    """Allows one more than `most`, which shows that the limit was reached."""
    check = object_of(question=_TEXT, **{key: _TEXT})
    return object_of(checks={"type": "array", "items": check, "minItems": 1, "maxItems": most + 1})


def about(row: Row) -> dict[str, str]:
    return {"question": row.question or "(none)", "draft": row.answer or ""}


def one_line(text: str) -> str:
    return " ".join(text.split())


def _holds(text: str, part: str) -> bool:
    """Whether the words of `part` stand together in `text`."""
    whole, piece = (" ".join(re.findall(r"\w+", one.casefold())) for one in (text, part))
    return bool(piece) and f" {piece} " in f" {whole} "
