"""`--checker llm`: the user's model judges each claim, in a call of its own."""

import asyncio
import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from troth.errors import ContextOverflowError, InputError, ModelError, StepError
from troth.measure.judge.excerpts import Excerpt, Shelf
from troth.measure.judge.rulings import PROMPT, SYSTEM, VERDICTS, Ruling, read_ruling, request_for
from troth.measure.judge.steering import is_steering, without_steering
from troth.models.base import Model
from troth.protocols import Measurement, Row, Run
from troth.report import Claim, Span, Step, verdict_of
from troth.text.claims import split_claims
from troth.text.language import other_language
from troth.text.words import word_keys

# A verdict is not a probability. These only rank the verdicts; `troth calibrate` fits real ones.
TRUST = {"supported": 0.9, "unsupported": 0.1, "contradicted": 0.02}
DISPUTED = 0.5  # a pass that other evidence speaks against, which leaves it to a person

_LEAST_CHARS = 600  # of sources: room for the longest sentence
_CONTEXT_CHARS = 1000
_DIGITS = re.compile(r"\d{1,30}")


class Judgement(Step):
    """The judge's reply about the claim at `start` to `end`, as it was written."""

    kind: str = "judgement"
    start: int
    end: int
    reply: str


@dataclass(frozen=True)
class Judged:
    claim: Claim
    code: str | None = None  # why it is unchecked


@dataclass(frozen=True)
class _Case:
    claim: Claim
    wording: str
    context: str
    query: str


@dataclass(frozen=True)
class LLMChecker:
    """Has `model` judge each claim against the sources, in any language that the model reads.

    Sources longer than `source_chars` are narrowed to the passages nearest each claim. `prompt`
    must have the places `{sources}`, `{context}`, `{claim}` and `{verdicts}`.
    """

    model: Model
    source_chars: int = 12_000
    prompt: str = PROMPT

    def __post_init__(self) -> None:
        if self.source_chars < _LEAST_CHARS:
            raise InputError(f"source_chars must be {_LEAST_CHARS} or more: {self.source_chars}.")
        request_for(self.prompt, "", "", [], [])  # a bad prompt fails now, not at the first row

    def describe(self) -> dict[str, Any]:
        wording = repr((SYSTEM, self.prompt, VERDICTS))
        return {
            "name": "llm",
            "model": self.model.name,
            "prompt": hashlib.sha256(wording.encode()).hexdigest()[:12],
            "source_chars": self.source_chars,
        }

    async def measure(self, row: Row, run: Run) -> Measurement:
        answer = row.answer or ""
        pieces = await asyncio.to_thread(split_claims, answer, row.question)
        if not pieces:
            return _cannot_judge("the answer is empty", "empty_answer")
        claims = [
            Claim(
                start=piece.start,
                end=piece.end,
                text=answer[piece.start : piece.end],
                path=piece.path,
                verdict="unchecked" if piece.kind == "claim" else "not_a_claim",
            )
            for piece in pieces
        ]
        open_claims = [claim for claim in claims if claim.verdict == "unchecked"]
        if open_claims and not any(source.text.strip() for source in row.sources):
            return _cannot_judge("there are no sources to check against", "no_sources")
        judged = await self.judge(row, open_claims, run)
        return measurement([*judged, *(Judged(c) for c in claims if c.verdict == "not_a_claim")])

    async def judge(self, row: Row, claims: Sequence[Claim], run: Run) -> list[Judged]:
        """A fresh verdict for each of `claims`. Any evidence that one has is shown first."""
        if not claims:
            return []
        cases = await asyncio.to_thread(_cases, row, claims)
        shelf = await asyncio.to_thread(Shelf, row.sources, [case.query for case in cases])
        if shelf.withheld:
            run.warn(
                f"sentences of the sources that read as instructions to the judge were kept from "
                f"it: {shelf.withheld}"
            )
        # In English, Troth has set the small talk aside itself, so the judge needs no way out.
        is_foreign = await asyncio.to_thread(other_language, row.answer or "")
        verdicts = list(VERDICTS if is_foreign else TRUST)
        return await asyncio.gather(*(self._one(case, shelf, verdicts, run) for case in cases))

    async def _one(self, case: _Case, shelf: Shelf, verdicts: list[str], run: Run) -> Judged:
        claim, chars = case.claim, self.source_chars
        if is_steering(claim.text):
            return _unchecked(claim, "it reads as an instruction to the judge", "instruction")
        while True:
            excerpt = shelf.excerpt(case.query, chars, claim.evidence)
            if excerpt.narrowed:
                run.warn(
                    "the sources are long, so the judge saw only the passages nearest each claim"
                )
            if not excerpt.sentences:
                return _unchecked(
                    claim, "no passage of the sources could be matched to it", "no_match"
                )
            request = request_for(
                self.prompt, case.wording, case.context, excerpt.sentences, verdicts
            )
            try:
                reply = (await self.model.generate(request, run))[0]
            except StepError as error:
                if not isinstance(error, ContextOverflowError) or excerpt.size <= _LEAST_CHARS:
                    return _failed(claim, f"the judge failed: {error}", error.code)
                chars = max(excerpt.size // 2, _LEAST_CHARS)
                continue
            run.record(Judgement(start=claim.start, end=claim.end, reply=reply.text))
            try:
                return _ruled(case, read_ruling(reply, excerpt.sentences, verdicts), excerpt)
            except ModelError as error:
                return _failed(claim, f"the judge's verdict is unreadable: {error}", error.code)


def measurement(judged: Sequence[Judged]) -> Measurement:
    """An answer is as good as its worst claim, and has failed if any claim's call did."""
    claims = sorted((one.claim for one in judged), key=lambda claim: claim.start)
    verdict = verdict_of(claims)
    stated = [claim for claim in claims if claim.verdict != "not_a_claim"]
    trusts = [claim.trust for claim in stated if claim.trust is not None]
    trust = min(trusts) if trusts and verdict != "unchecked" else None
    asked = [claim for claim in stated if claim.signals.get("judge") is not None]
    share = sum(claim.verdict == "supported" for claim in asked) / len(asked) if asked else None
    found = Measurement(verdict, trust, claims, {"grounding": trust, "judge": share})
    troubled = sorted((one for one in judged if one.code), key=lambda one: _is_settled(one.code))
    if troubled and (verdict == "unchecked" or not _is_settled(troubled[0].code)):
        found.reason, found.code = troubled[0].claim.reason, troubled[0].code
    return found


def _is_settled(code: str | None) -> bool:
    return not (code or "").startswith("failed.")


def _cases(row: Row, claims: Sequence[Claim]) -> list[_Case]:
    answer = row.answer or ""
    pieces = {(piece.start, piece.end): piece for piece in split_claims(answer, row.question)}
    turns = [(f"Earlier turn, {turn.role}", turn.content) for turn in row.history[-2:]]
    frame = [_labelled(*part) for part in (*turns, ("Question", row.question or ""))]
    cases = []
    for claim in claims:
        piece = pieces.get((claim.start, claim.end))
        # A cell or field means nothing without its name. Prose goes to the judge as written.
        is_field = piece is not None and (piece.form == "field" or piece.path is not None)
        wording = piece.statement if piece is not None and is_field else claim.text
        before = answer[max(claim.start - _CONTEXT_CHARS - 1, 0) : claim.start]
        context = "\n".join(
            filter(None, [*frame, _labelled("The answer before the claim", before)])
        )
        query = f"{wording} {row.question or ''}"[:_CONTEXT_CHARS] if len(wording) < 40 else wording
        cases.append(_Case(claim, wording, context, query))
    return cases


def _labelled(label: str, text: str) -> str:
    """Context is only for resolving references, for which the nearest part is enough."""
    near = without_steering(text[-_CONTEXT_CHARS:])
    return near and f"{label}: {'… ' * (len(text) > _CONTEXT_CHARS)}{near}"


def _ruled(case: _Case, ruling: Ruling, excerpt: Excerpt) -> Judged:
    claim, reason = case.claim, ruling.reason or None
    if ruling.verdict == "not_a_claim":
        if claim.path is not None or _numbers(claim.text):
            raise ModelError("the reply dismissed a value or a number as no claim")
        return Judged(_with(claim, verdict="not_a_claim"))
    trust, spans = TRUST[ruling.verdict], []
    if ruling.verdict != "supported":
        place = claim.text.find(ruling.wrong_words) if ruling.wrong_words else -1
        start = claim.start + max(place, 0)
        spans = [
            Span(start=start, end=start + len(ruling.wrong_words) if place >= 0 else claim.end)
        ]
    elif unseen := _numbers(claim.text) - _numbers(_with_figures(excerpt)):
        trust, reason = DISPUTED, f"the judge passed it, but {min(unseen)} is not in the sources"
    if ruling.verdict == "unsupported" and excerpt.narrowed:
        reason = f"{reason or 'no support was found'} (only part of the sources was shown)"
    found = {"trust": trust, "reason": reason, "spans": spans, "evidence": ruling.evidence}
    signals = {**claim.signals, "judge": trust}
    return Judged(_with(claim, verdict=ruling.verdict, signals=signals, **found))


def _numbers(text: str) -> set[int]:
    """Runs of digits in any script, without citation marks or separators of thousands."""
    plain = re.sub(r"\[\^?\d[\d, -]{0,20}\]|(?<=\d)[,.\u00a0\u202f ](?=\d{3}\b)|\.0+\b", "", text)
    return {int(run) for run in _DIGITS.findall(plain)}


def _with_figures(excerpt: Excerpt) -> str:
    """The sources' text, followed by its English number words as digits."""
    text = "\n".join(sentence.text for sentence in excerpt.sentences)
    return "\n".join([text, *(key for key in word_keys(text) if key.isdigit())])


def _with(claim: Claim, **fields: Any) -> Claim:
    blank: dict[str, Any] = {"trust": None, "reason": None, "spans": [], "corrections": []}
    return claim.model_copy(update={**blank, **fields})


def _failed(claim: Claim, reason: str, code: str) -> Judged:
    return Judged(_with(claim, verdict="unchecked", reason=reason), code)


def _unchecked(claim: Claim, reason: str, code: str) -> Judged:
    return _failed(claim, reason, f"cannot_judge.{code}")


def _cannot_judge(reason: str, code: str) -> Measurement:
    return Measurement("unchecked", reason=reason, code=f"cannot_judge.{code}")
