"""Many reports as one self-contained page that can be sorted, filtered and searched."""

import hashlib
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from troth.report import Report, Source
from troth.views.detail import template
from troth.views.summary import Summary

_ROWS_SHOWN = 200  # at first, and with each press of "Show more"


class _Shown(NamedTuple):
    """A text that many rows share is in the page once, where it is `first` met."""

    source: Source
    number: int
    first: bool


def render_page(reports: Callable[[], Iterable[Report]], *, title: str) -> Iterator[str]:
    """The page, in parts. `reports` is called twice, so that they need not fit in memory."""
    summary, first = Summary(), None
    for report in reports():
        summary.add(report)
        first = first or report
    return template("page.html").generate(
        title=title, summary=summary, first=first, rows=_rows(reports()), shown=_ROWS_SHOWN
    )


def _rows(reports: Iterable[Report]) -> Iterator[tuple[Report, list[_Shown]]]:
    numbers: dict[bytes, int] = {}
    for report in reports:
        sources = []
        for source in report.sources:
            digest = hashlib.sha256(source.text.encode()).digest()
            first = digest not in numbers
            sources.append(_Shown(source, numbers.setdefault(digest, len(numbers)), first))
        yield report, sources
