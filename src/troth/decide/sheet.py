"""Draws rows for a person to label. The sheet shows no score, so that none can sway the label."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from troth.decide.labels import LABEL, SELECTION
from troth.decide.splitting import groups_of, one_of_each, row_lots
from troth.errors import InputError
from troth.io.tables import read_records
from troth.io.values import is_blank
from troth.report import Report

_CELL_CHARS = 32_000  # a spreadsheet's cell holds 32,767


def draw(
    reports: Sequence[Report], count: int, *, group: str | None, worst_first: bool, seed: int
) -> list[int]:
    """Indices of up to `count` reports, one to a group, in an order that is itself random.

    So the top of a sheet is a random sample too, and a longer sheet starts with a shorter one.
    """
    seen: set[str] = set()
    for report in reports:
        if report.id is None or report.id in seen:
            problem = "has no id" if report.id is None else f"has the duplicate id {report.id!r}"
            raise InputError(f"A report {problem}; labels are joined on id, so each needs its own.")
        seen.add(report.id)
    groups = groups_of(reports, group, seed, "sample")
    lots = row_lots(reports, seed, "sample row")
    if worst_first:
        trust = [2.0 if report.trust is None else report.trust for report in reports]
        lots = np.argsort(np.lexsort((lots, np.array(trust))))
    rows = np.flatnonzero(one_of_each(groups, lots, np.ones(len(reports), dtype=bool)))
    return rows[np.argsort((lots if worst_first else groups)[rows])][:count].tolist()


def sheet_rows(report: Report, *, claims: bool, worst_first: bool) -> list[dict[str, Any]]:
    """One row for the answer, or one for each of its claims or fields."""
    sources = "\n\n".join(f"[{source.id}] {source.text}" for source in report.sources)
    context = {
        "question": _fitted(report.question or ""),
        "answer": _fitted(report.answer),
        "sources": _fitted(sources),
        SELECTION: "worst first" if worst_first else "random",
    }
    places: list[dict[str, Any]] = [{}]
    if claims:
        # An answer without claims still gets a row: it may be accepted, so it must be sampled.
        places = [
            {"claim": number, "path": claim.path, "text": _fitted(claim.text)}
            for number, claim in enumerate(report.claims, 1)
            if claim.verdict != "not_a_claim" or claim.path is not None
        ] or [dict.fromkeys(("claim", "path", "text"))]
    return [{"id": report.id, LABEL: None, **place, **context} for place in places]


def _fitted(text: str) -> str:
    if len(text) <= _CELL_CHARS:
        return text
    return f"{text[:_CELL_CHARS]} [… {len(text) - _CELL_CHARS:,} more characters in the report]"


def require_unlabelled(path: Path) -> None:
    """Refuse to write over a sheet that someone has begun to fill in."""
    rows = read_records(path, expect=("id", LABEL)) if path.exists() and path.stat().st_size else ()
    if any(not is_blank(row.get(LABEL)) for row in rows):
        raise InputError(f"{path} already holds labels; give the new sheet another name.")
