"""The local checker: claims, evidence, exact reasoning, entailment, and a learned verdict."""

import asyncio
import threading
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from troth.errors import InputError, LimitError, SetupError
from troth.measure.grounding.analysis import Analysis, analyse
from troth.measure.grounding.inputs import build_inputs, with_readings
from troth.measure.grounding.network import Network, answer_odds
from troth.measure.grounding.passages import Passages, passages_of
from troth.measure.grounding.shipped import NAMES, at_hand, shipped
from troth.measure.grounding.verdicts import VERBATIM_ODDS, judged_claim, supported_claim, trust_of
from troth.models.encoders import ENCODERS, SMALL
from troth.models.entailment import Entailment, Reading, load_entailment
from troth.protocols import Measurement, Row, Run
from troth.report import Claim, ClaimVerdict, verdict_of
from troth.text.claims import Piece, is_bare_reply, split_claims
from troth.text.language import other_language

_CLAIMS_AT_ONCE = 256  # bounds the encoder's states in memory
_PAIRS_AT_ONCE = 32  # bounds the work that goes on after a check is cancelled

T = TypeVar("T")
Judged = tuple[Claim, float]  # with its log-odds of error


class LocalChecker:
    """Checks an answer against its sources on this machine.

    `name` is "full", "small" (a smaller encoder), "fast" (no neural model, nothing to download),
    or a folder written by `troth train checker`. `encoder` replaces the shared entailment model.
    """

    def __init__(
        self, name: str | PathLike[str] | Network = "full", encoder: Entailment | None = None
    ) -> None:
        self._stands_in = False
        if isinstance(name, Network):
            self.network = name
        elif name in NAMES:
            self.network = shipped(at_hand(str(name)))
            self._stands_in = self.network is not shipped(str(name))
        elif Path(name).is_dir():
            self.network = Network.load(Path(name))
        else:
            raise InputError(
                f"Unknown checker {name!r}: use full, small, fast or a folder of weights."
            )
        self.encoder = None
        if revision := self.network.encoder:
            self.encoder = encoder or load_entailment(ENCODERS.get(revision, SMALL))
        if self.encoder and self.encoder.revision != self.network.encoder:
            raise SetupError(
                f"These weights were trained on encoder revision {self.network.encoder}, but the "
                f"one loaded is {self.encoder.revision}. Check TROTH_ENCODER, or train again."
            )

    def describe(self) -> dict[str, Any]:
        return self.network.describe()

    async def measure(self, row: Row, run: Run) -> Measurement:
        if self._stands_in:
            run.warn("Checked by small, since the full checker's model is not on this machine.")
        ended = threading.Event()
        try:
            return await asyncio.to_thread(self.check, row, ended)
        finally:
            ended.set()

    def check(self, row: Row, ended: threading.Event | None = None) -> Measurement:
        """Blocking. Setting `ended` from another thread cancels the work."""
        try:
            return _Check(self.network, self.encoder, row, ended).measurement()
        except LimitError as error:
            return Measurement("unchecked", reason=str(error), code="failed.too_large")


@dataclass(frozen=True)
class _Check:
    network: Network
    encoder: Entailment | None
    row: Row
    ended: threading.Event | None

    def measurement(self) -> Measurement:
        row, answer = self.row, self.row.answer or ""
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
        judged = self._judge(open_pieces, passages)
        claims.update(zip(open_pieces, (claim for claim, _ in judged), strict=True))

        ordered = [claims[piece] for piece in pieces]
        if verdict_of(ordered) == "unchecked":
            reason = next(claim.reason for claim in ordered if claim.verdict == "unchecked")
            return Measurement("unchecked", None, ordered, {}, reason, "cannot_judge.language")
        trust = trust_of(answer_odds(np.array([odds for _, odds in judged]))[0])
        return Measurement(verdict_of(ordered), trust, ordered, {"grounding": trust})

    def _judge(self, pieces: Sequence[Piece], passages: Passages) -> list[Judged]:
        judged = self._weigh(pieces, passages)
        # What rests on the user's word falls if a tool's result contradicts it.
        tools = [source for source in self.row.sources if source.role == "tool"]
        hearsay = [
            place
            for place, (claim, _) in enumerate(judged)
            if not claim.flagged and any(found.role == "user" for found in claim.evidence)
        ]
        if tools and hearsay:
            again = self._weigh([pieces[place] for place in hearsay], passages_of(tools))
            for place, second in zip(hearsay, again, strict=True):
                if second[0].verdict == "contradicted":
                    judged[place] = second
        return judged

    def _weigh(self, pieces: Sequence[Piece], passages: Passages) -> list[Judged]:
        row = self.row
        analyses = analyse(self._while_wanted(pieces), row, passages)
        doubtful = [analysis for analysis in analyses if not analysis.verbatim]
        scored = (
            result
            for start in range(0, len(doubtful), _CLAIMS_AT_ONCE)
            for result in self._score(doubtful[start : start + _CLAIMS_AT_ONCE], passages)
        )
        return [
            (supported_claim(analysis, row.answer or "", VERBATIM_ODDS), VERBATIM_ODDS)
            if analysis.verbatim
            else next(scored)
            for analysis in analyses
        ]

    def _score(self, analyses: Sequence[Analysis], passages: Passages) -> Iterator[Judged]:
        inputs = build_inputs(analyses, passages, self.row.question)
        if self.encoder:
            screen = self.network.screen
            odds_unread = screen.predict(inputs)[1] if screen else None
            inputs = with_readings(inputs, analyses, self._read, odds_unread)
        word_odds, claim_odds = self.network.predict(inputs)
        by_claim = np.split(word_odds, np.cumsum(inputs.sizes))
        for place, analysis in enumerate(analyses):
            signals = dict(zip(inputs.claim_names, inputs.claims[place].tolist(), strict=True))
            claim, odds = judged_claim(
                analysis,
                self.row.answer or "",
                float(claim_odds[place]),
                by_claim[place].tolist(),
                signals.get("contradicted"),
                self.network,
            )
            claim.signals = {
                "grounding": claim.trust,
                "overlap": round(1 - signals["novel_share"], 4),
            }
            if self.encoder:
                entailed = round(signals["entailed"], 4)
                claim.signals["entailment"] = entailed if signals["read"] else None
            yield claim, odds

    def _read(self, pairs: Sequence[tuple[str, str]]) -> list[Reading]:
        assert self.encoder is not None
        return [
            reading
            for start in self._while_wanted(range(0, len(pairs), _PAIRS_AT_ONCE))
            for reading in self.encoder.read(pairs[start : start + _PAIRS_AT_ONCE])
        ]

    def _while_wanted(self, items: Iterable[T]) -> Iterator[T]:
        for item in items:
            if self.ended is not None and self.ended.is_set():
                raise asyncio.CancelledError
            yield item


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
