"""Each sentence of an answer against the other samples."""

from collections.abc import Sequence
from statistics import fmean

from troth.measure.confidence.entailing import Entailer
from troth.measure.confidence.formulas import backing
from troth.report import Claim
from troth.text.claims import Piece


def selfcheck(statements: Sequence[str], samples: Sequence[str], entailer: Entailer) -> list[float]:
    """For each statement, how far the samples back it on average. A stable error passes."""
    by_sample = [entailer.findings(statements, sample) for sample in samples]
    return [fmean(backing(*one) for one in found) for found in zip(*by_sample, strict=True)]


def sentence_claims(
    answer: str, pieces: Sequence[Piece], samples: Sequence[str], entailer: Entailer
) -> list[Claim]:
    statements = [piece.statement for piece in pieces if piece.kind == "claim"]
    scores = iter(selfcheck(statements, samples, entailer))
    claims = []
    for piece in pieces:
        score = next(scores) if piece.kind == "claim" else None
        doubted = score is not None and score < 0.5
        claims.append(
            Claim(
                start=piece.start,
                end=piece.end,
                text=answer[piece.start : piece.end],
                path=piece.path,
                verdict="not_a_claim" if score is None else "scored",
                trust=score,
                reason="the other samples mostly do not say this" if doubted else None,
                signals={} if score is None else {"selfcheck": score},
            )
        )
    return claims
