"""Decisions as a table.

Each row is a whole report with its label, which `troth calibrate` reads, and also an answer with
its sources and wrong spans, which `troth train checker` reads.
"""

import math
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import chain
from pathlib import Path
from typing import Any

from troth.decide.labels import LABEL, QUEUED, SELECTION
from troth.errors import InputError
from troth.io.flat import FIRST, flatten
from troth.io.records import column_key
from troth.io.sheets import require_suffix, write_table
from troth.server.review.rulings import claim_grades
from troth.server.store import Item, Store
from troth.server.store.records import STATUS

_FIRST = ("id", LABEL, "review", "corrected_answer", "reviewer", "reviewed_at", "note", SELECTION)
_READ_BY_OTHERS = ("weight", "path", "claim")


@dataclass
class Exported:
    audits: int = 0
    pipelines: Counter[str] = field(default_factory=Counter)


def export_decisions(
    store: Store,
    path: Path,
    *,
    claims: bool = False,
    batch: str | None = None,
    pipeline: str | None = None,
) -> Exported:
    """With `claims`, the table has only labels, for each answer and for each of its claims."""
    require_suffix(path)
    store.queue.reveal_answered()
    found = store.lookup.labelled(batch=batch, pipeline=pipeline)
    if (first := next(found, None)) is None:
        among = " in that batch or pipeline" if batch or pipeline else " yet"
        raise InputError(f"There are no decisions{among}.")
    result = Exported()

    def rows() -> Iterator[dict[str, Any]]:
        for item in chain([first], found):
            result.pipelines[item.pipeline] += 1
            result.audits += item.blind_ruling is not None
            yield from _claim_rows(item) if claims else [_row(item)]

    write_table(path, rows(), () if claims else (*_FIRST, *FIRST))
    return result


def decision_columns(item: Item) -> dict[str, Any]:
    when = item.decided and datetime.fromtimestamp(item.decided, UTC).isoformat(timespec="seconds")
    return {
        "review": STATUS[item.ruling.action] if item.ruling else "pending",
        "reviewer": item.reviewer,
        "reviewed_at": when,
    }


def renamed(own: Mapping[str, Any], taken: Mapping[str, Any]) -> dict[str, Any]:
    """The user's columns, with `input.` before any name that Troth's columns have."""
    keys = set(map(column_key, taken))
    return {("input." if column_key(name) in keys else "") + name: v for name, v in own.items()}


def _selection(item: Item) -> str:
    return QUEUED if item.blind_ruling is None else "random"


def _row(item: Item) -> dict[str, Any]:
    report, label = item.report, item.label
    assert label is not None
    graded = list(zip(report.claims, claim_grades(report, label), strict=True))
    spans = [{"start": c.start, "end": c.end} for c, g in graded if g == 0 and c.start < c.end]
    # Spans teach that all the other words are right.
    known = item.has_text and not any(math.isnan(grade) for _, grade in graded)
    added = {
        LABEL: label.action == "accept",
        "hallucinated": label.action != "accept",
        SELECTION: _selection(item),
        **decision_columns(item),
        "corrected_answer": item.ruling and item.ruling.answer,
        "note": item.ruling and item.ruling.note,
        "spans": spans if known and spans else None,
        "review_id": item.id,
        "batch": item.batch,
        "pipeline": item.pipeline,
    }
    own = renamed(report.extra, added | dict.fromkeys(_READ_BY_OTHERS))
    sources = report.sources if item.has_text else []  # nothing should be trained on hashes
    changed = {"id": report.id or item.id, "extra": added | own, "sources": sources}
    return flatten(report.model_copy(update=changed))


def _claim_rows(item: Item) -> Iterator[dict[str, Any]]:
    report, label = item.report, item.label
    assert label is not None

    def row(right: bool, number: int | None = None) -> dict[str, Any]:
        claim = None if number is None else report.claims[number - 1]
        return {
            "id": report.id or item.id,
            "claim": number,
            LABEL: right,
            "field": claim and claim.path,
            "text": claim.text if claim else report.answer,
            SELECTION: _selection(item),
            **decision_columns(item),
        }

    yield row(label.action == "accept")
    for number, grade in enumerate(claim_grades(report, label), 1):
        # To leave out the claims of a rejected audit would flatter the bound.
        if not math.isnan(grade) or item.blind_ruling is not None:
            yield row(grade == 1, number)
