"""Looks in the sources for a value that a field lacks: by words, by entailment, or by asking."""

import asyncio
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from troth.errors import ModelError
from troth.measure.absence_words import Cues
from troth.measure.fields import BareField
from troth.models.base import Model, Request
from troth.models.prompts import FENCE_RULE, chat, fence, fill, read_json
from troth.models.schemas import validate
from troth.protocols import Run, Source
from troth.report import Evidence
from troth.text.statements import Statement, read_statements
from troth.text.words import is_negation, name_words, word_keys

Reader = Literal["entailment", "words"] | Model

PROMPT = """\
{sentences}

The field to look for is {field}.
Do the numbered sentences above give a value for it? Reply in JSON. "finding" is "given" if one \
does (for a yes-or-no field: if one says yes), "denied" if one says that there is none, and \
"absent" if none speaks of it. "sentence" is that sentence's number, or null."""
_REPLY = {
    "type": "object",
    "properties": {
        "finding": {"enum": ["given", "denied", "absent"]},
        "sentence": {"type": ["integer", "null"]},
    },
    "required": ["finding", "sentence"],
    "additionalProperties": False,
}

SURE, DOUBT = 0.8, 0.4  # chances that a value is given: contradicted, and unsupported
_READ_CLOSELY = 40  # sentences a field that the entailment model reads
_PROMPT_CHARS = 8_000
_LABEL = re.compile(r"[A-Z][A-Za-z/]*(?: [A-Za-z/]+){0,2}")
_CONDITION = re.compile(r"(?i)^(?:whether(?: or not)?|(?:set to )?true (?:if|when)|if)\s+")


@dataclass(frozen=True)
class Sentence:
    source: Source
    statement: Statement

    @property
    def text(self) -> str:
        topic, text = self.statement.topic, self.statement.text
        return f"{topic}: {text}" if topic and len(text) < 80 and topic not in text else text

    def evidence(self) -> Evidence:
        start, end, source = self.statement.start, self.statement.end, self.source
        text = source.text[start:end]
        return Evidence(source=source.id, start=start, end=end, text=text, role=source.role)


@dataclass(frozen=True)
class Finding:
    chance: float  # that the sources give a value
    giving: Sentence | None = None
    denying: Sentence | None = None


def read_sentences(sources: Sequence[Source]) -> Iterator[Sentence]:
    """Forms put a label on one line and its value on the next, often with no colon."""
    for source in sources:
        label = ""
        for statement in read_statements(source.text):
            yield Sentence(source, replace(statement, topic=statement.topic or label))
            label = statement.text if _LABEL.fullmatch(statement.text) else ""


async def find_value(
    reader: Reader, field: BareField, sentences: list[Sentence], run: Run
) -> Finding:
    sentences = _about(field, sentences)
    if not isinstance(reader, str):
        return await _asked(reader, field, sentences, run)
    read = _by_words if reader == "words" else _by_entailment
    return await asyncio.to_thread(read, field, sentences)


def _about(field: BareField, sentences: list[Sentence]) -> list[Sentence]:
    """In a list of records, only what is said of this record: aspirin's dose, not warfarin's."""
    wanted = set(word_keys(" ".join(field.about)))
    return [one for one in sentences if wanted <= set(word_keys(one.text))] or sentences


def _by_words(field: BareField, sentences: list[Sentence]) -> Finding:
    cues = Cues.of(field)
    first = {cues.stance(one.statement): one for one in reversed(sentences)}
    if "affirms" in first:
        return Finding(0.85, first["affirms"])
    return Finding(0.1, denying=first["denies"]) if "denies" in first else Finding(0.35)


def _by_entailment(field: BareField, sentences: list[Sentence]) -> Finding:
    from troth.models.entailment import load_entailment

    def entailed(hypothesis: str, among: Sequence[Sentence]) -> list[float]:
        pairs = [(one.text[:1200], hypothesis) for one in among]
        return [float(chance) for chance in load_entailment().predict(pairs)[:, 1]]

    name, described = _hypotheses(field)
    cues = Cues.of(field)
    stances = {id(one): cues.stance(one.statement) for one in sentences}
    if len(sentences) > _READ_CLOSELY:
        sentences = _nearest(f"{name}. {described}", sentences, stances)
    best, denying = Finding(0.0), None
    both = zip(
        entailed(f"There is {name}.", sentences), entailed(described, sentences), strict=True
    )
    for sentence, chances in zip(sentences, both, strict=True):
        stance = stances[id(sentence)]
        chance = min(chances) if stance == "denies" else sum(chances) / 2
        if stance == "affirms":
            chance = max(chance, (1 + max(chances)) / 2 if max(chances) > 0.5 else DOUBT + 0.1)
        if chance > best.chance:
            best = Finding(chance, sentence)
        denying = denying or (sentence if stance == "denies" else None)
    if isinstance(field.value, bool) and denying is None:  # "Nobody was hurt" denies an injury
        negative = [one for one in sentences if any(map(is_negation, one.text.split()))]
        denials = zip(negative, entailed(f"There is no {name}.", negative), strict=True)
        denying = next((one for one, chance in denials if chance > SURE), None)
    return Finding(min(max(best.chance, 0.05), 0.98), best.giving, denying)


def _hypotheses(field: BareField) -> tuple[str, str]:
    """The field's name as words, and a sentence that holds if the field should be filled."""
    name = re.sub(r"^(?:is|has|was) ", "", name_words(field.name))[:80] or "an item"
    about = re.split(r"(?<=\w\w)[.;] |,? (?:or|else) null|,? if any", field.description or name)[0]
    about = about[:200].strip(" .?")
    if field.about:
        name, about = (f"{text} for {field.about[0][:80]}" for text in (name, about))
    if _CONDITION.match(about):
        return name, f"{_CONDITION.sub('', about)}."
    return name, f"The text mentions {about[:1].lower()}{about[1:]}."


def _nearest(query: str, sentences: list[Sentence], stances: dict[int, Any]) -> list[Sentence]:
    """Of a long document: the sentences that name the field, then those closest in meaning."""
    from troth.models.embedding import load_embedder

    embed = load_embedder().embed
    order = {"affirms": 2, "denies": 1, None: 0}
    meaning = embed(query)
    ranked = sorted(sentences, key=lambda s: -order[stances[id(s)]] - embed(s.text) @ meaning)
    return ranked[:_READ_CLOSELY]


async def _asked(model: Model, field: BareField, sentences: list[Sentence], run: Run) -> Finding:
    wanted = f"{field.name!r}" + "".join(f" of {text!r}" for text in field.about)
    wanted += f" ({field.description})" if field.description else ""
    batches: list[list[Sentence]] = []
    size = _PROMPT_CHARS
    for sentence in sentences:
        if (size := size + len(sentence.text)) > _PROMPT_CHARS:
            batches, size = [*batches, []], len(sentence.text)
        batches[-1].append(sentence)
    denying = None
    for batch in batches:
        lines = "\n".join(f"{number}. {one.text}" for number, one in enumerate(batch, 1))
        prompt = fill(PROMPT, sentences=fence("sentences", lines), field=fence("field", wanted))
        request = Request(chat(prompt, FENCE_RULE), temperature=0, schema=_REPLY)
        reply = read_json((await model.generate(request, run))[0].usable_text())
        if validate(reply, _REPLY):
            raise ModelError("the model's finding could not be read")
        if reply["finding"] == "absent":
            continue
        if not 1 <= (reply["sentence"] or 0) <= len(batch):
            raise ModelError("the model's finding pointed at no sentence")
        if reply["finding"] == "given":
            return Finding(0.95, batch[int(reply["sentence"]) - 1])
        denying = denying or batch[int(reply["sentence"]) - 1]
    return Finding(0.1, denying=denying)
