"""A calibration study as one self-contained page, and as a summary for the terminal."""

import json
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from rich.console import Console, RenderableType
from rich.table import Table
from rich.text import Text

from troth.views.html import environment
from troth.views.safe import one_line, safe

if TYPE_CHECKING:
    from troth.decide.study import Cell, Estimate, Finding, Study

METRICS = (
    ("ece", "ECE", "The mean gap between trust and the share that is right. Lower is better."),
    ("flex_ece", "Flex-ECE", "The same gap, with credit for partly right answers."),
    ("brier", "Brier", "The mean squared error of trust. Lower is better."),
    ("auroc", "AUROC", "How often a right answer outranks a wrong one; 0.5 is chance."),
    ("accuracy", "Accuracy", "The share of answers that is fully right."),
)
_CHARTED_FIELDS = 20


def render_study(study: "Study") -> str:
    from troth.views import calibration_charts

    columns, rows = _pivoted(study.table)
    return (
        environment()
        .get_template("calibration.html")
        .render(
            study=study,
            charts=calibration_charts,
            metrics=METRICS,
            columns=columns,
            rows=rows,
            charted=_CHARTED_FIELDS,
            pipeline=json.dumps(study.pipeline, indent=2, ensure_ascii=False),
            percent=_percent,
            one_line=one_line,
        )
    )


def print_study(study: "Study") -> None:
    console = Console(highlight=False)
    for part in _parts(study):
        console.print(part, soft_wrap=isinstance(part, Text))
        console.print()


def _percent(part: float, whole: float = 1) -> str:
    return f"{part / whole * 100:.1f}".removesuffix(".0") + "%" if whole else "–"


def _pivoted(
    cells: Sequence["Cell"],
) -> tuple[list[str], dict[tuple[str, ...], dict[str, "Cell"]]]:
    """The last of the `by` columns runs across; the others and the signal run down."""
    rows: dict[tuple[str, ...], dict[str, Cell]] = {}
    for cell in cells:
        *down, across = list(cell.by.values()) or ["All rows"]
        rows.setdefault((*down, cell.signal), {})[across] = cell
    return sorted({name for row in rows.values() for name in row}), dict(sorted(rows.items()))


def _parts(study: "Study") -> Iterator[RenderableType]:
    yield Text(safe(study.summary), "bold")
    if study.fields:
        rows = [
            (one.pattern or "", _percent(one.max_error), _percent(one.share_accepted), _fate(one))
            for one in study.fields
        ]
        yield _table(("Field", "Bound", "Accepted", ""), rows)
    elif study.answers is not None:
        yield from _finding(study.answers)
    if study.claim_filter is not None:
        yield Text(study.claim_filter.summary, "bold")
    if study.table:
        header = (*study.table[0].by, "Signal", "Rows", "Accuracy", "Flex-ECE", "AUROC")
        yield _table(header, [_cell_row(cell) for cell in study.table])
    yield _table((), [(f"{count:>7,}", what) for what, count in study.counts.items()])


def _fate(finding: "Finding") -> str:
    if finding.accept is None:
        return finding.summary.rpartition(" error: ")[2]
    return f"at trust {finding.accept:g} or more"


def _finding(finding: "Finding") -> Iterator[RenderableType]:
    limits = {
        "accept": "none" if finding.accept is None else f"{finding.accept:g} or more",
        "reject": f"under {finding.reject:g}",
    }
    routes = [
        (name, limits.get(name, ""), f"{tally.rows:,}", f"{tally.wrong:,}")
        for name, tally in finding.routes.items()
    ]
    yield _table(("Route", "Trust", "Certifying rows", "Wrong"), routes)
    if finding.after is not None:
        both = (finding.before, finding.after)
        rows = [
            (title, *(str(getattr(one, name, None) or "–") for one in both))
            for name, title, _ in METRICS
        ]
        yield _table((f"{finding.after.rows:,} held out", "As measured", "Calibrated"), rows)


def _cell_row(cell: "Cell") -> tuple[str, ...]:
    def brief(estimate: "Estimate | None") -> str:
        return f"{estimate.value:.3f}" if estimate else "–"

    found = cell.quality
    error = brief(found.flex_ece) + " best" * cell.best
    figures = (f"{found.rows:,}", brief(found.accuracy), error, brief(found.auroc))
    return (*cell.by.values(), cell.signal, *figures)


def _table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> Table:
    table = Table(box=None, show_header=bool(header), header_style="dim", padding=(0, 0, 0, 2))
    for name in header:
        table.add_column(Text(safe(name)), overflow="fold")
    for row in rows:
        table.add_row(*(Text(safe(cell)) for cell in row))
    return table
