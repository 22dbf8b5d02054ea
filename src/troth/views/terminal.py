"""A report in a terminal: the answer with its offending words marked, and the evidence beneath."""

import re
from collections.abc import Iterable, Iterator

from rich.console import Console, ConsoleOptions, Group, RenderableType, RenderResult
from rich.padding import Padding
from rich.text import Text

from troth.report import Claim, Report
from troth.views import quotes, wording
from troth.views.marks import Piece, answer_pieces, claim_pieces
from troth.views.safe import one_line, safe

COLOURS = {
    "contradicted": "red",
    "unsupported": "yellow",
    "unchecked": "magenta",
    "supported": "green",
    "scored": "blue",
    "quoted": "blue",
    "abstained": "cyan",
    "reject": "red",
    "review": "yellow",
    "accept": "green",
}
_EVIDENCE_CHARS = 400


class Marked:
    """Pieces in colour. Where there is none, as in a log, offending words stand in [[brackets]]
    and quotes in <<angles>>."""

    def __init__(self, pieces: Iterable[Piece], *, lead: str = "", flat: bool = False) -> None:
        self.pieces, self.lead, self.flat = list(pieces), lead, flat

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        coloured = console.color_system is not None and not console.no_color
        text = Text.assemble((safe(self.lead), "bold"), overflow="fold")
        for piece in self.pieces:
            words = re.sub(r"\s+", " ", safe(piece.text)) if self.flat else safe(piece.text)
            if piece.tone is None:
                text.append(words)
            elif coloured:
                text.append(words, f"bold underline {COLOURS[piece.tone]}")
            else:
                text.append(f"<<{words}>>" if piece.tone == "quoted" else f"[[{words}]]")
        yield text


def print_report(report: Report) -> None:
    Console().print(render_report(report))


def render_report(report: Report) -> RenderableType:
    parts: list[RenderableType] = [_headline(report)]
    if report.reason:
        parts.append(Text(safe(report.reason)))
    if report.question or report.answer:
        parts.append(Text())
    if report.question:
        parts.append(Text(f"Q: {one_line(report.question, 300)}", "dim"))
    claims = [claim for claim in report.claims if claim.verdict != "not_a_claim"]
    if report.answer:
        parts.append(Marked(answer_pieces(report)))
    for claim in claims:
        repeats_answer = claim.text.strip() == report.answer.strip()
        parts += [Text(), *_claim(report, claim, with_text=not repeats_answer)]
    for quote in quotes.shown_quotes(report):
        parts += [Text(), *_quote(quote)]
    notes = [Text(f"warning: {safe(warning)}", "yellow") for warning in report.warnings]
    if quotes.is_trace(report):
        notes += [Text(quotes.CAUTION, "dim")] * bool(report.quotes)
    elif report.signals.keys() - {"grounding"} and (
        report.verdict == "scored" or report.usage.calls
    ):
        notes.insert(0, Text(safe(f"signals: {wording.signals_text(report.signals)}"), "dim"))
    elif cited := quotes.citations_text(report):
        notes.insert(0, Text(cited, "dim"))
    return Group(*parts, *([Text(), *notes] if notes else []))


def _headline(report: Report) -> Text:
    if quotes.is_trace(report) and report.verdict == "scored":
        count = wording.counted(len(report.quotes), "quote")
        return Text.assemble((quotes.score_text(report), "bold blue"), f"  {count}")
    line = Text.assemble((report.verdict.upper(), f"bold {COLOURS[report.verdict]}"))
    if report.trust is not None:
        line.append(f"  trust {wording.trust_text(report.trust)}")
    line.append("  route ").append(report.route, COLOURS[report.route])
    if report.decision.certified:
        line.append(" (certified)", "dim")
    return line


def _claim(report: Report, claim: Claim, *, with_text: bool) -> Iterator[RenderableType]:
    head = Text.assemble("  ", (claim.verdict, COLOURS[claim.verdict]))
    if claim.trust is not None:
        head.append(f" {wording.trust_text(claim.trust)}", "dim")
    if claim.reason:
        head.append(f"  {one_line(claim.reason, 300)}")
    yield head
    lines: list[RenderableType] = []
    if with_text:
        lead = f"{claim.path}: " if claim.path else ""
        lines.append(Marked(claim_pieces(report, claim), lead=lead, flat=True))
    if claim.rivals:
        lines.append(Text(one_line(f"other samples gave {wording.rivals_text(claim)}", 400)))
    for named, status, tone in quotes.shown_citations(report, claim):
        lines.append(Text.assemble(f"cites {one_line(named)}: ", (status, COLOURS[tone])))
    for evidence in claim.evidence:
        label = one_line(wording.source_label(report, evidence))
        lines.append(Text(f"{label}: “{one_line(evidence.text, _EVIDENCE_CHARS)}”", "dim"))
    yield from (Padding(line, (0, 0, 0, 4), expand=False) for line in lines)


def _quote(quote: quotes.ShownQuote) -> Iterator[RenderableType]:
    name = quote.status if quote.tone == "quoted" else f"{quote.status} quotation"
    yield Text.assemble("  ", (safe(name), COLOURS[quote.tone]), f"  {one_line(quote.place, 300)}")
    lines: list[RenderableType] = []
    if quote.tone != "quoted" or not quote.found:
        lines.append(Text(f"“{one_line(quote.words, _EVIDENCE_CHARS)}”"))
    if quote.found:
        found = Piece(one_line(quote.found, _EVIDENCE_CHARS), "quoted")
        lines.append(Marked([Piece(quote.before), found, Piece(quote.after)], flat=True))
    yield from (Padding(line, (0, 0, 0, 4), expand=False) for line in lines)
