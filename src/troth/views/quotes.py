"""What the terminal and the page say of a report's quotes and citations."""

from dataclasses import dataclass
from typing import Any

from troth.report import Claim, Evidence, Report
from troth.views import wording

CAUTION = "Quoted is not the same as true: QUIP alone never accepts an answer."

# The verdict whose colour each status takes.
_TONES = {
    "exact": "supported",
    "supported": "supported",
    "invented": "contradicted",
    "irrelevant": "unchecked",
    "unchecked": "unchecked",
}


@dataclass(frozen=True)
class ShownQuote:
    """`words` are the answer's. `before`, `found` and `after` are the source's, at `place`."""

    status: str
    tone: str
    words: str
    place: str
    before: str
    found: str
    after: str


def is_trace(report: Report) -> bool:
    """Whether it comes from `troth quote`, and so has QUIP and no trust."""
    return "quip" in report.signals and report.trust is None and not report.claims


def traced_spans(report: Report) -> list[tuple[int, int]]:
    return [(one["start"], one["end"]) for one in _placed(report) if "status" not in one]


def shown_quotes(report: Report) -> list[ShownQuote]:
    return [_shown(report, quote) for quote in _placed(report)]


def shown_citations(report: Report, claim: Claim) -> list[tuple[str, str, str]]:
    """The mark with the source that it names, its status, and the tone of that."""
    shown: list[tuple[str, str, str]] = []
    for one in claim.citations:
        mark = report.answer[one.start : one.end] if wording.has_text(report) else "citation"
        named = f"{mark} → {_label(report, one.source)}" if one.source is not None else mark
        shown.append((named, one.status, _TONES.get(one.status, "unsupported")))
    return shown


def score_text(report: Report) -> str:
    """As in "QUIP 0.73"; a strided sketch has only the share of the text that it matched."""
    name, value = score_of(report)
    return f"{name} {wording.trust_text(value)}" if value is not None else "too short to score"


def score_of(report: Report) -> tuple[str, float | None]:
    if report.signals.get("quip") is None and report.signals.get("covered") is not None:
        return "matched", report.signals["covered"]
    return "QUIP", report.signals.get("quip")


def citations_text(report: Report) -> str | None:
    if "citation_recall" not in report.signals:
        return None
    scores = {name: report.signals.get(f"citation_{name}") for name in ("precision", "recall")}
    return f"citations: {wording.signals_text(scores)}"


def _placed(report: Report) -> list[dict[str, Any]]:
    """A report that was read from a file may hold anything here."""
    return [
        quote
        for quote in report.quotes
        if isinstance(quote.get("start"), int) and isinstance(quote.get("end"), int)
    ]


def _shown(report: Report, quote: dict[str, Any]) -> ShownQuote:
    status = str(quote.get("status", "quoted"))
    words = f"characters {quote['start']} to {quote['end']}"
    if wording.has_text(report):
        words = report.answer[quote["start"] : quote["end"]]
    return ShownQuote(
        status,
        "quoted" if status == "quoted" else _TONES.get(status, "unsupported"),
        words,
        _place(report, quote),
        *(str(quote.get(name) or "") for name in ("before", "source_text", "after")),
    )


def _place(report: Report, quote: dict[str, Any]) -> str:
    if quote.get("links") == 1:
        return "one link in the sketch, which may be chance"
    if "links" in quote:
        return f"a chain of {quote['links']} links in the sketch"
    if quote.get("source") is None:
        return "in no source"
    place = _label(report, quote["source"])
    place += f", page {quote['page']}" if quote.get("page") else ""
    place += f", characters {quote.get('source_start')} to {quote.get('source_end')}"
    if quote.get("status") == "misattributed":
        cited = ", ".join(_label(report, name) for name in quote.get("cited", ()))
        place += f"; the answer cites {cited or 'a source that is not there'}"
    return place


def _label(report: Report, source: Any) -> str:
    return wording.source_label(report, Evidence(source=str(source), start=0, end=0, text=""))
