"""What a run over a file came to: counts by verdict and route, and the worst rows."""

from bisect import insort
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from rich.console import Console, Group, RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from troth.report import Report
from troth.views import quotes, wording
from troth.views.marks import excerpt
from troth.views.safe import one_line
from troth.views.terminal import COLOURS, Marked

_WORST = 5
_NOTES = 5
_DISTINCT_NOTES = 1_000
_MEANS = {
    "quip": "QUIP",
    "covered": "share matched",
    "citation_precision": "citation precision",
    "citation_recall": "citation recall",
}


@dataclass
class Summary:
    """Running counts, in constant memory."""

    fail_under: float | None = None
    rows: int = 0
    verdicts: Counter[str] = field(default_factory=Counter)
    routes: Counter[str] = field(default_factory=Counter)
    failed: int = 0
    first_failure: str | None = None
    under: int = 0  # answers below `fail_under`, or unchecked
    worst: list[Report] = field(default_factory=list)
    notes: Counter[str] = field(default_factory=Counter)
    traced: int = 0  # rows from `troth quote`
    quotations: Counter[str] = field(default_factory=Counter)  # by status
    totals: dict[str, tuple[float, int]] = field(default_factory=dict)  # a score's sum and count

    @property
    def is_trace(self) -> bool:
        return self.traced > 0 and self.traced + self.verdicts["unchecked"] >= self.rows

    def quoting(self) -> list[str]:
        """A line for each mean score of quoting and citing, and one for audited quotations."""
        lines = [
            f"Mean {name} {total / count:.2f} over {wording.counted(count, 'answer')}"
            for name, (total, count) in self.totals.items()
        ]
        counts = ", ".join(f"{count:,} {name}" for name, count in self.quotations.most_common())
        return [*lines, f"Quotations: {counts}"] if counts else lines

    def add(self, report: Report) -> None:
        self.rows += 1
        self.verdicts[report.verdict] += 1
        self.routes[report.route] += 1
        self._add_quoting(report)
        if report.failed:
            self.failed += 1
            self.first_failure = self.first_failure or one_line(report.reason or "", 300)
        if self.fail_under is not None and report.verdict != "abstained":
            unjudged = report.verdict == "unchecked" or report.trust is None
            self.under += unjudged or (report.trust or 0) < self.fail_under
        if report.route != "accept" and report.trust is not None:
            insort(self.worst, report, key=wording.concern)
            del self.worst[_WORST:]
        notes = [f"warning: {warning}" for warning in report.warnings]
        if report.verdict == "unchecked":
            notes.append(f"unchecked: {report.reason or 'some claims could not be judged'}")
        for note in (one_line(note, 300) for note in notes):
            if note in self.notes or len(self.notes) < _DISTINCT_NOTES:
                self.notes[note] += 1

    def _add_quoting(self, report: Report) -> None:
        self.traced += quotes.is_trace(report)
        statuses = (one_line(str(one["status"]), 20) for one in report.quotes if "status" in one)
        self.quotations.update(statuses)
        for signal, name in _MEANS.items():
            if (value := report.signals.get(signal)) is not None:
                total, count = self.totals.get(name, (0.0, 0))
                self.totals[name] = total + value, count + 1


def print_summary(summary: Summary, *, stderr: bool = False) -> None:
    Console(stderr=stderr).print(render_summary(summary))


def render_summary(summary: Summary) -> RenderableType:
    counts = Table.grid(padding=(0, 6))
    counts.add_row(
        _counts(wording.VERDICTS, summary.verdicts, summary.rows),
        _counts(wording.ROUTES, summary.routes, summary.rows),
    )
    parts: list[RenderableType] = [Text(wording.counted(summary.rows, "answer"), "bold")]
    if not summary.is_trace:
        parts.append(Padding(counts, (0, 0, 0, 2), expand=False))
    parts += (Text(f"  {line}") for line in summary.quoting())
    if summary.worst:
        parts += [Text(), Text("Least trusted", "bold"), *map(_worst_row, summary.worst)]
    if summary.notes:
        parts.append(Text())
    for note, count in summary.notes.most_common(_NOTES):
        parts.append(Text.assemble(note, (f" ({wording.counted(count, 'row')})", "dim")))
    if len(summary.notes) > _NOTES:
        parts.append(Text("The reports hold further reasons and warnings.", "dim"))
    return Group(*parts)


def _counts(names: Sequence[str], counts: Counter[str], total: int) -> Table:
    table = Table.grid(padding=(0, 2))
    for justify in ("left", "right", "right"):
        table.add_column(justify=justify)
    for name in filter(counts.get, names):
        share = Text(wording.percent(counts[name], total), "dim")
        table.add_row(Text(name, COLOURS[name]), f"{counts[name]:,}", share)
    return table


def _worst_row(report: Report) -> RenderableType:
    head = Text.assemble(
        f"  {wording.trust_text(report.trust)}  ",
        (report.verdict, COLOURS[report.verdict]),
        (f"  id {one_line(report.id, 60)}" if report.id else "", "dim"),
    )
    lines: list[RenderableType] = []
    if wording.has_text(report):
        lines.append(Marked(excerpt(report), flat=True))
    if reason := wording.main_reason(report):
        lines.append(Text(one_line(reason, 200), "dim"))
    return Group(head, *(Padding(line, (0, 0, 0, 8), expand=False) for line in lines))
