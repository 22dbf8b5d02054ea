"""Checks the empty fields of a JSON answer: `"allergies": []` is wrong if the note names one.

A checker of claims has no words to check in such a field. Here the field's name and its description
in the schema say what to look for, and the sources are searched for a sentence that gives it.
"""

import asyncio
import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from troth.errors import ModelError, StepError
from troth.measure.absence_words import Cues
from troth.measure.fields import EmptyField, Shape, empty_fields
from troth.models.base import Model, Request
from troth.models.prompts import FENCE_RULE, chat, fence, fill, read_json
from troth.models.schemas import validate
from troth.protocols import Measurement, Measurer, Row, Run, Source
from troth.report import Claim, ClaimVerdict, Evidence, Span, verdict_of
from troth.text.jsontext import json_fields
from troth.text.language import other_language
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

_SURE, _DOUBT = 0.8, 0.4  # chances that a value is given: contradicted, and unsupported
_READ_CLOSELY = 40  # sentences a field that the entailment model reads
_PROMPT_CHARS = 8_000
_CONDITION = re.compile(r"(?i)^(?:whether(?: or not)?|(?:set to )?true (?:if|when)|if)\s+")
_SILENCE_IS_FALSE = re.compile(r"(?i)\b(?:mention|state[sd]|says|ask|request|report|otherwise)")


@dataclass(frozen=True)
class _Sentence:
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
class _Finding:
    chance: float  # that the sources give a value
    giving: _Sentence | None = None
    denying: _Sentence | None = None


@dataclass(frozen=True)
class AbsenceChecker:
    """Runs `checker` on the filled fields, and judges the null, false, empty and omitted ones.

    `reader` is "entailment" for the local model, "words" for no model at all, or a `Model` to ask.
    Words alone miss a value that is given in other words, so they never let silence be accepted.
    """

    checker: Measurer
    reader: Reader = "entailment"

    def describe(self) -> dict[str, Any]:
        reader = self.reader if isinstance(self.reader, str) else self.reader.name
        return {**self.checker.describe(), "absence": {"version": 1, "reader": reader}}

    async def measure(self, row: Row, run: Run) -> Measurement:
        answer, schema = row.answer or "", row.schema or {}
        try:
            empty = list(empty_fields(json.loads(answer), Shape(schema, schema)))
        except (ValueError, RecursionError):
            empty = []
        if not empty or not row.sources:
            return await self.checker.measure(row, run)
        places = {leaf.path: (leaf.start, leaf.end) for leaf in json_fields(answer) or ()}
        filled = _as_nulls(answer, [places[one.path] for one in empty if one.value is False])
        result = await self.checker.measure(replace(row, answer=filled), run)
        if result.verdict == "unchecked" and not result.claims:
            return result

        sentences = [_Sentence(s, one) for s in row.sources for one in read_statements(s.text)]
        foreign = isinstance(self.reader, str) and other_language(row.sources[0].text)
        own = []
        for field in empty:
            start, end = places.get(field.path, (len(answer), len(answer)))
            claim = Claim(
                start=start, end=end, text=answer[start:end], path=field.path, verdict="unchecked"
            )
            if foreign:
                claim.reason = "the local checker reads only English; use --checker llm"
                result = replace(result, reason=claim.reason, code="cannot_judge.language")
            else:
                try:
                    claim = _judged(claim, field, await self._find(field, sentences, run))
                except StepError as error:
                    claim.reason = f"looking for {field.path} failed: {error}"
                    result = replace(result, reason=claim.reason, code=error.code)
            own.append(claim)
        return _joined(result, own)

    async def _find(self, field: EmptyField, sentences: list[_Sentence], run: Run) -> _Finding:
        sentences = _about(field, sentences)
        if not isinstance(self.reader, str):
            return await _asked(self.reader, field, sentences, run)
        read = _by_words if self.reader == "words" else _by_entailment
        return await asyncio.to_thread(read, field, sentences)


def reader_for(checker: Measurer, model: Model) -> Reader:
    """The reader that needs no more than `checker` does."""
    described = checker.describe()
    if described.get("name") in ("llm", "cascade"):
        return model
    return "words" if "fast" in described.values() else "entailment"


def _as_nulls(answer: str, spans: Sequence[tuple[int, int]]) -> str:
    """The checker passes over a null. "null " is as long as "false", so offsets stay."""
    characters = list(answer)
    for start, end in spans:
        characters[start:end] = "null "
    return "".join(characters)


def _about(field: EmptyField, sentences: list[_Sentence]) -> list[_Sentence]:
    """In a list of records, only what is said of this record: aspirin's dose, not warfarin's."""
    wanted = set(word_keys(" ".join(field.about)))
    return [one for one in sentences if wanted <= set(word_keys(one.text))] or sentences


def _by_words(field: EmptyField, sentences: list[_Sentence]) -> _Finding:
    cues = Cues.of(field)
    first = {cues.stance(one.statement): one for one in reversed(sentences)}
    if "affirms" in first:
        return _Finding(0.85, first["affirms"])
    return _Finding(0.1, denying=first["denies"]) if "denies" in first else _Finding(0.35)


def _by_entailment(field: EmptyField, sentences: list[_Sentence]) -> _Finding:
    from troth.models.entailment import load_entailment

    def entailed(hypothesis: str, among: Sequence[_Sentence]) -> list[float]:
        pairs = [(one.text[:1200], hypothesis) for one in among]
        return [float(chance) for chance in load_entailment().predict(pairs)[:, 1]]

    name, described = _hypotheses(field)
    cues = Cues.of(field)
    stances = {id(one): cues.stance(one.statement) for one in sentences}
    if len(sentences) > _READ_CLOSELY:
        sentences = _nearest(f"{name}. {described}", sentences, stances)
    best, denying = _Finding(0.0), None
    both = zip(
        entailed(f"There is {name}.", sentences), entailed(described, sentences), strict=True
    )
    for sentence, chances in zip(sentences, both, strict=True):
        stance = stances[id(sentence)]
        chance = min(chances) if stance == "denies" else sum(chances) / 2
        if stance == "affirms":
            chance = max(chance, (1 + max(chances)) / 2 if max(chances) > 0.5 else _DOUBT + 0.1)
        if chance > best.chance:
            best = _Finding(chance, sentence)
        denying = denying or (sentence if stance == "denies" else None)
    if field.value is False and denying is None:  # "Nobody was hurt" denies an injury
        negative = [one for one in sentences if any(map(is_negation, one.text.split()))]
        denials = zip(negative, entailed(f"There is no {name}.", negative), strict=True)
        denying = next((one for one, chance in denials if chance > _SURE), None)
    return _Finding(min(max(best.chance, 0.05), 0.98), best.giving, denying)


def _hypotheses(field: EmptyField) -> tuple[str, str]:
    """The field's name as words, and a sentence that holds if the field should be filled."""
    name = re.sub(r"^(?:is|has|was) ", "", name_words(field.name))[:80] or "an item"
    about = re.split(r"(?<=\w\w)[.;] |,? (?:or|else) null|,? if any", field.description or name)[0]
    about = about[:200].strip(" .?")
    if field.about:
        name, about = (f"{text} for {field.about[0][:80]}" for text in (name, about))
    if _CONDITION.match(about):
        return name, f"{_CONDITION.sub('', about)}."
    return name, f"The text mentions {about[:1].lower()}{about[1:]}."


def _nearest(query: str, sentences: list[_Sentence], stances: dict[int, Any]) -> list[_Sentence]:
    """Of a long document: the sentences that name the field, then those closest in meaning."""
    from troth.models.embedding import load_embedder

    embed = load_embedder().embed
    order = {"affirms": 2, "denies": 1, None: 0}
    meaning = embed(query)
    ranked = sorted(sentences, key=lambda s: -order[stances[id(s)]] - embed(s.text) @ meaning)
    return ranked[:_READ_CLOSELY]


async def _asked(model: Model, field: EmptyField, sentences: list[_Sentence], run: Run) -> _Finding:
    wanted = f"{field.name!r}" + "".join(f" of {text!r}" for text in field.about)
    wanted += f" ({field.description})" if field.description else ""
    batches: list[list[_Sentence]] = []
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
            return _Finding(0.95, batch[int(reply["sentence"]) - 1])
        denying = denying or batch[int(reply["sentence"]) - 1]
    return _Finding(0.1, denying=denying)


def _judged(claim: Claim, field: EmptyField, found: _Finding) -> Claim:
    name, trust = name_words(field.name) or "this", 1 - found.chance
    verdict: ClaimVerdict = "supported"
    shown, reason = found.denying, None
    if found.chance >= _SURE:
        verdict, shown, reason = "contradicted", found.giving, f"the source gives {name}"
    elif found.chance >= _DOUBT:
        verdict, shown, reason = "unsupported", found.giving, f"the source may give {name}"
    elif found.denying is None:
        reason = f"no mention of {name} was found"
        # "Not stated" is not "no", unless the field asks what the text states.
        if field.value is False and not _SILENCE_IS_FALSE.search(f"{name} {field.description}"):
            verdict, trust, reason = "unsupported", min(trust, 0.5), f"{reason}, for or against"
    marked = verdict != "supported" and claim.end > claim.start
    return claim.model_copy(
        update={
            "verdict": verdict,
            "trust": round(trust, 4),
            "reason": reason,
            "spans": [Span(start=claim.start, end=claim.end)] if marked else [],
            "signals": {"grounding": round(trust, 4)},
            "evidence": [shown.evidence()] if shown else [],
        }
    )


def _joined(result: Measurement, own: list[Claim]) -> Measurement:
    paths = {claim.path for claim in own}
    claims = [*(claim for claim in result.claims if claim.path not in paths), *own]
    claims.sort(key=lambda claim: (claim.start, claim.end))
    verdict = verdict_of(claims)
    trusts = [one for one in (result.trust, *(claim.trust for claim in own)) if one is not None]
    trust = min(trusts) if trusts and verdict != "unchecked" else None
    signals = {**result.signals, "grounding": trust}
    reason = result.reason if result.code else None
    return replace(
        result, verdict=verdict, trust=trust, claims=claims, signals=signals, reason=reason
    )
