"""Checks the empty fields of a JSON answer: `"allergies": []` is wrong if the note names one.

A checker of claims has no words to check in such a field. Here the field's name and its description
in the schema say what to look for, and the sources are searched for a sentence that gives it.
"""

import asyncio
import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from troth.errors import StepError
from troth.measure.absence_readers import (
    DOUBT,
    SURE,
    Finding,
    Reader,
    Sentence,
    find_value,
    read_sentences,
)
from troth.measure.fields import BareField, Shape, bare_fields
from troth.models.base import Model
from troth.protocols import Measurement, Measurer, Row, Run
from troth.report import Claim, ClaimVerdict, Span, verdict_of
from troth.text.jsontext import json_fields
from troth.text.language import other_language
from troth.text.words import name_words

_SILENCE_IS_FALSE = re.compile(r"(?i)\b(?:mention|state[sd]|says|ask|request|report|otherwise)")


@dataclass(frozen=True)
class AbsenceChecker:
    """Runs `checker` on the filled fields, and judges the yes-or-no, empty and omitted ones.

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
            empty = list(bare_fields(json.loads(answer), Shape(schema, schema)))
        except (ValueError, RecursionError):
            empty = []
        if not empty or not row.sources:
            return await self.checker.measure(row, run)
        places = {leaf.path: (leaf.start, leaf.end) for leaf in json_fields(answer) or ()}
        filled = _as_nulls(
            answer, [places[one.path] for one in empty if isinstance(one.value, bool)]
        )
        result = await self.checker.measure(replace(row, answer=filled), run)
        if result.verdict == "unchecked" and not result.claims:
            return result

        sentences = await asyncio.to_thread(list, read_sentences(row.sources))
        foreign = isinstance(self.reader, str) and other_language(
            max((source.text for source in row.sources), key=len)
        )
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
                    claim = _judged(
                        claim, field, await find_value(self.reader, field, sentences, run)
                    )
                except StepError as error:
                    claim.reason = f"looking for {field.path} failed: {error}"
                    result = replace(result, reason=claim.reason, code=error.code)
            own.append(claim)
        return _joined(result, own)


def reader_for(checker: Measurer, model: Model) -> Reader:
    """The reader that needs no more than `checker` does."""
    described = checker.describe()
    if described.get("name") in ("llm", "cascade"):
        return model
    return "words" if "fast" in described.values() else "entailment"


def _as_nulls(answer: str, spans: Sequence[tuple[int, int]]) -> str:
    """The checker passes over a null. It is padded to the old length, so offsets stay."""
    characters = list(answer)
    for start, end in spans:
        characters[start:end] = "null".ljust(end - start)
    return "".join(characters)


def _judged(claim: Claim, field: BareField, found: Finding) -> Claim:
    name, trust = name_words(field.name) or "this", 1 - found.chance
    verdict: ClaimVerdict = "supported"
    shown, reason = found.denying, None
    if field.value is True:
        verdict, trust, shown, reason = _of_true(name, found)
    elif found.chance >= SURE:
        verdict, shown, reason = "contradicted", found.giving, f"the source gives {name}"
    elif found.chance >= DOUBT:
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


def _of_true(name: str, found: Finding) -> tuple[ClaimVerdict, float, Sentence | None, str | None]:
    if found.chance >= SURE:
        return "supported", found.chance, found.giving, None
    if found.chance < DOUBT and found.denying is not None:
        return "contradicted", min(found.chance, 0.1), found.denying, f"the source denies {name}"
    shown = found.giving if found.chance >= DOUBT else None
    return "unsupported", min(max(found.chance, 0.25), 0.6), shown, f"no clear sign of {name}"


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
