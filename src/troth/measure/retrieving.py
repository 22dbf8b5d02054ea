"""Checks an answer against passages that are retrieved for each of its claims."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from troth.errors import InputError, SearchError
from troth.protocols import Measurement, Measurer, Retriever, Row, Run, Source
from troth.report import Claim, Step, verdict_of
from troth.sources.load import attempt, describe_retriever, joined
from troth.text import lexicon
from troth.text.claims import Piece, split_claims
from troth.text.words import WORD

_AT_ONCE = 4
_CONTEXT_CHARS = 300
_NOTHING_FOUND = 0.1  # trust in a claim that shares no word with anything searched


class LookupStep(Step):
    """The search for the claim from `start` to `end`: the ids that it found, or why it failed."""

    kind: str = "lookup"
    start: int
    end: int
    query: str
    found: list[str]
    error: str | None = None


@dataclass(frozen=True)
class RetrievingChecker:
    """Adds the best `passages` for each claim to the row's own sources, then runs `checker`.

    A claim whose search failed is `unchecked`, unless another claim's passages settle it.
    """

    checker: Measurer
    retriever: Retriever
    passages: int = 3

    def __post_init__(self) -> None:
        if self.passages < 1:
            raise InputError(f"passages is {self.passages}; it must be at least 1.")

    def describe(self) -> dict[str, Any]:
        search = {**describe_retriever(self.retriever), "passages": self.passages}
        return {**self.checker.describe(), "retriever": search}

    async def measure(self, row: Row, run: Run) -> Measurement:
        pieces = [p for p in split_claims(row.answer or "", row.question) if p.kind == "claim"]
        queries = _queries(pieces, row.question)
        results = await self._search(queries, run)
        found = (one for hits in results if not isinstance(hits, SearchError) for one in hits)
        sources = joined(row.sources, found)
        ids = {source.text: source.id for source in sources}
        failures: list[tuple[Piece, SearchError]] = []
        for piece, query, hits in zip(pieces, queries, results, strict=True):
            step = LookupStep(start=piece.start, end=piece.end, query=query, found=[])
            if isinstance(hits, SearchError):
                failures.append((piece, hits))
                step.error = str(hits)
            else:
                step.found = [ids[hit.text] for hit in hits]
            run.record(step)
        if sources:
            result = await self.checker.measure(replace(row, sources=sources), run)
        elif pieces or (row.answer or "").strip():
            result = _without_evidence(row.answer or "", pieces)
        else:
            result = await self.checker.measure(row, run)
        result = replace(result, sources=joined(sources, result.sources))
        return _with_failures(result, failures) if failures else result

    async def _search(self, queries: list[str], run: Run) -> list[Sequence[Source] | SearchError]:
        slots = asyncio.Semaphore(_AT_ONCE)

        async def search(query: str) -> Sequence[Source] | SearchError:
            async with slots:
                return await attempt(self.retriever, query, self.passages, run)

        distinct = list(dict.fromkeys(queries))
        results = dict(zip(distinct, await asyncio.gather(*map(search, distinct)), strict=True))
        return [results[query] for query in queries]


def _queries(pieces: Sequence[Piece], question: str | None) -> list[str]:
    """A claim such as "It opened in 1898" borrows the last text that named a subject."""
    queries, subject = [], question or ""
    for piece in pieces:
        words = [word.lower() for word in WORD.findall(piece.statement)]
        if len(words) > 3 and lexicon.REFERRING.isdisjoint(words[:3]):
            subject = piece.statement
            queries.append(subject)
        else:
            queries.append(f"{piece.statement} {subject[-_CONTEXT_CHARS:]}".strip())
    return queries


def _without_evidence(answer: str, pieces: Sequence[Piece]) -> Measurement:
    claims = [
        Claim(
            start=piece.start,
            end=piece.end,
            text=answer[piece.start : piece.end],
            path=piece.path,
            verdict="unsupported",
            trust=_NOTHING_FOUND,
            reason="the search found nothing on this",
        )
        for piece in pieces
    ]
    trust = _NOTHING_FOUND if claims else None
    return Measurement(verdict_of(claims), trust, claims, {"grounding": trust})


def _with_failures(result: Measurement, failures: list[tuple[Piece, SearchError]]) -> Measurement:
    def judged(claim: Claim) -> Claim:
        errors = (e for piece, e in failures if piece.start < claim.end and claim.start < piece.end)
        if claim.verdict != "unsupported" or (error := next(errors, None)) is None:
            return claim
        reason = f"the search failed: {error}"
        unknown: dict[str, Any] = {
            "trust": None,
            "spans": [],
            "evidence": [],
            "corrections": [],
            "signals": {},
        }
        return claim.model_copy(update={"verdict": "unchecked", "reason": reason, **unknown})

    claims = [judged(claim) for claim in result.claims]
    verdict = verdict_of(claims) if claims else "unchecked"
    if verdict == "unchecked":
        result = replace(result, trust=None, signals=dict.fromkeys(result.signals))
    reason = f"the search failed: {failures[0][1]}"
    return replace(result, verdict=verdict, claims=claims, reason=reason, code=SearchError.code)
