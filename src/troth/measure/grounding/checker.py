"""The local checker: claims, evidence, exact reasoning, entailment, and a learned verdict."""

import asyncio
from collections.abc import Iterator, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from troth.errors import InputError, LimitError, SetupError
from troth.measure.grounding.analysis import Analysis, analyse
from troth.measure.grounding.inputs import build_inputs
from troth.measure.grounding.network import Network, answer_odds, shipped
from troth.measure.grounding.passages import Passages, passages_of
from troth.measure.grounding.verdicts import VERBATIM_ODDS, judged_claim, supported_claim, trust_of
from troth.models.entailment import Entailment, load_entailment
from troth.protocols import Measurement, Row, Run
from troth.report import Claim, ClaimVerdict, verdict_of
from troth.text.claims import Piece, is_bare_reply, split_claims
from troth.text.language import other_language

_CLAIMS_AT_ONCE = 256  # bounds the encoder's states in memory

Judged = tuple[Claim, float]  # with its log-odds of error


class LocalChecker:
    """Checks an answer against its sources on this machine.

    `name` is "full", "fast" (no neural model, nothing to download), or a folder written by
    `troth train checker`. `encoder` replaces the shared entailment model.
    """

    def __init__(
        self, name: str | PathLike[str] | Network = "full", encoder: Entailment | None = None
    ) -> None:
        if isinstance(name, Network):
            self.network = name
        elif name in ("full", "fast"):
            self.network = shipped(str(name))
        elif Path(name).is_dir():
            self.network = Network.load(Path(name))
        else:
            raise InputError(f"Unknown checker {name!r}: use full, fast or a folder of weights.")
        self.encoder = (encoder or load_entailment()) if self.network.encoder else None
        if self.encoder and self.encoder.revision != self.network.encoder:
            raise SetupError(
                f"These weights were trained on encoder revision {self.network.encoder}, but the "
                f"one loaded is {self.encoder.revision}. Check TROTH_ENCODER, or train again."
            )

    def describe(self) -> dict[str, Any]:
        return self.network.describe()

    async def measure(self, row: Row, run: Run) -> Measurement:
        return await asyncio.to_thread(self.check, row)

    def check(self, row: Row) -> Measurement:
        try:
            return self._check(row)
        except LimitError as error:
            return Measurement("unchecked", reason=str(error), code="failed.too_large")

    def _check(self, row: Row) -> Measurement:
        answer = row.answer or ""
        pieces = split_claims(answer, row.question)
        if not pieces:
            return _cannot_judge("empty_answer", "the answer is empty or has no words")
        claims = {p: _unjudged(p, answer, "not_a_claim") for p in pieces if p.kind != "claim"}
        if len(claims) == len(pieces):
            return Measurement("abstained", claims=list(claims.values()))
        passages = passages_of(row.sources)
        if not passages.all:
            return _cannot_judge("no_sources", "there are no sources to check against")
        claims |= {p: _unjudged(p, answer, "not_a_claim") for p in filter(is_bare_reply, pieces)}
        if len(claims) == len(pieces):
            return _cannot_judge("no_question", "a bare yes or no needs its question")
        if language := other_language(answer) or _language_of(passages):
            return _cannot_judge("language", _not_english(language))

        for piece in pieces:
            if piece not in claims and (language := other_language(piece.body)):
                claims[piece] = _unjudged(piece, answer, "unchecked", _not_english(language))
        open_pieces = [piece for piece in pieces if piece not in claims]
        judged = self._judge(open_pieces, row, passages)
        claims.update(zip(open_pieces, (claim for claim, _ in judged), strict=True))

        ordered = [claims[piece] for piece in pieces]
        if verdict_of(ordered) == "unchecked":
            reason = next(claim.reason for claim in ordered if claim.verdict == "unchecked")
            return Measurement("unchecked", None, ordered, {}, reason, "cannot_judge.language")
        trust = trust_of(answer_odds(np.array([odds for _, odds in judged])))
        return Measurement(verdict_of(ordered), trust, ordered, {"grounding": trust})

    def _judge(self, pieces: Sequence[Piece], row: Row, passages: Passages) -> list[Judged]:
        analyses = analyse(pieces, row, passages)
        judged = self._weigh(analyses, row, passages)
        # What rests on the user's word falls if a tool's result contradicts it.
        tools = [source for source in row.sources if source.role == "tool"]
        hearsay = [
            place
            for place, (claim, _) in enumerate(judged)
            if not claim.flagged and any(found.role == "user" for found in claim.evidence)
        ]
        if tools and hearsay:
            results = passages_of(tools)
            again = self._weigh(analyse([pieces[p] for p in hearsay], row, results), row, results)
            for place, second in zip(hearsay, again, strict=True):
                if second[0].verdict == "contradicted":
                    judged[place] = second
        return judged

    def _weigh(self, analyses: Sequence[Analysis], row: Row, passages: Passages) -> list[Judged]:
        doubtful = [analysis for analysis in analyses if not analysis.verbatim]
        scored = (
            result
            for start in range(0, len(doubtful), _CLAIMS_AT_ONCE)
            for result in self._score(doubtful[start : start + _CLAIMS_AT_ONCE], row, passages)
        )
        return [
            (supported_claim(analysis, row.answer or "", VERBATIM_ODDS), VERBATIM_ODDS)
            if analysis.verbatim
            else next(scored)
            for analysis in analyses
        ]

    def _score(
        self, analyses: Sequence[Analysis], row: Row, passages: Passages
    ) -> Iterator[Judged]:
        readings = self.encoder.read([one.pair for one in analyses]) if self.encoder else None
        inputs = build_inputs(analyses, passages, row.question, readings)
        word_odds, claim_odds = self.network.predict(inputs)
        by_claim = np.split(word_odds, np.cumsum(inputs.sizes))
        for place, analysis in enumerate(analyses):
            signals = dict(zip(inputs.claim_names, inputs.claims[place].tolist(), strict=True))
            claim, odds = judged_claim(
                analysis,
                row.answer or "",
                float(claim_odds[place]),
                by_claim[place].tolist(),
                signals.get("contradicted"),
                self.network,
            )
            claim.signals = {
                "grounding": claim.trust,
                "overlap": round(1 - signals["novel_share"], 4),
            }
            if readings:
                claim.signals["entailment"] = round(signals["entailed"], 4)
            yield claim, odds


def _language_of(passages: Passages) -> str | None:
    """The language of the sources, if none of them is in English."""
    texts = dict.fromkeys(passage.source[2] for passage in passages.all)
    language = None
    for text in texts:
        if (language := other_language(text)) is None:
            break
    return language


def _not_english(language: str) -> str:
    return (
        f"the local checker reads only English, and this text is in {language}; use --checker llm"
    )


def _cannot_judge(code: str, reason: str) -> Measurement:
    return Measurement("unchecked", reason=reason, code=f"cannot_judge.{code}")


def _unjudged(piece: Piece, answer: str, verdict: ClaimVerdict, reason: str | None = None) -> Claim:
    text = answer[piece.start : piece.end]
    return Claim(
        start=piece.start, end=piece.end, text=text, path=piece.path, verdict=verdict, reason=reason
    )
