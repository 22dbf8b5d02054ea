"""Cuts an answer into stretches, so that a view can mark the offending words."""

from collections.abc import Iterable
from dataclasses import dataclass

from troth.report import Claim, Report, Span
from troth.views.quotes import traced_spans
from troth.views.wording import has_text


@dataclass(frozen=True)
class Piece:
    """`tone` is the verdict that the text is marked with, `review`, `reject`, `quoted` or None."""

    text: str
    tone: str | None = None


def answer_pieces(report: Report) -> list[Piece]:
    return _with_quotes(report, _pieces(report, report.claims, 0, len(report.answer)), 0)


def claim_pieces(report: Report, claim: Claim) -> list[Piece]:
    if report.answer[claim.start : claim.end] != claim.text:  # hashed, or a field that is absent
        return [Piece(claim.text)]
    return _pieces(report, [claim], claim.start, claim.end)


def excerpt(report: Report, width: int = 160) -> list[Piece]:
    """About `width` characters of the answer on one line, from its least trusted marked claim."""
    marked = [claim for claim in report.claims if tone_of(claim) and has_text(report)]
    start = 0
    if marked and len(report.answer) > width:
        worst = min(marked, key=lambda c: (c.verdict != report.verdict, c.trust or 0))
        first = min((span.start for span in worst.spans), default=worst.start)
        start = worst.start
        if first - start > width // 2:
            start = report.answer.find(" ", first - width // 2, first) + 1 or first
    end = min(start + width, len(report.answer))
    if end < len(report.answer):
        end = max(report.answer.rfind(" ", start, end), end - 20)
    pieces = _with_quotes(report, _pieces(report, report.claims, start, end), start)
    return [Piece("…")] * (start > 0) + pieces + [Piece("…")] * (end < len(report.answer))


def tone_of(claim: Claim) -> str | None:
    """A claim that was only scored has no offending words, so its route marks it."""
    if claim.verdict == "scored":
        return claim.route if claim.route != "accept" else None
    return claim.verdict if claim.flagged else None


def _pieces(report: Report, claims: Iterable[Claim], start: int, end: int) -> list[Piece]:
    marks = sorted(
        (span.start, span.end, tone)
        for claim in claims
        if (tone := tone_of(claim)) and has_text(report)
        for span in claim.spans or [Span(start=claim.start, end=claim.end)]
    )
    return _cut(report.answer, marks, start, end)


def _with_quotes(report: Report, pieces: list[Piece], at: int) -> list[Piece]:
    """Quotes are marked in what is still plain, so that they never hide an offending word."""
    quotes = sorted((start, end, "quoted") for start, end in traced_spans(report))
    if not quotes or not has_text(report):
        return pieces
    marked = []
    for piece in pieces:
        marked += [piece] if piece.tone else _cut(report.answer, quotes, at, at + len(piece.text))
        at += len(piece.text)
    return marked


def _cut(text: str, marks: Iterable[tuple[int, int, str]], start: int, end: int) -> list[Piece]:
    pieces, at = [], start
    for mark_start, mark_end, tone in marks:
        first, last = max(mark_start, at), min(mark_end, end)
        if first < last:
            pieces += [Piece(text[at:first]), Piece(text[first:last], tone)]
            at = last
    return [piece for piece in (*pieces, Piece(text[at:end])) if piece.text]
