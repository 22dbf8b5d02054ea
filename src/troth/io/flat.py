"""A report as one row of a table, and back."""

import json
from typing import Any

from troth.io.records import Record, column_key
from troth.io.sheets import unguarded
from troth.io.values import is_blank
from troth.report import Report

_DERIVED = ("flagged_text", "flagged_reasons")
FIRST = ("id", "verdict", "trust", "route", *_DERIVED, "reason", "question", "answer")
_NESTED = (
    "signals",
    "claims",
    "sources",
    "warnings",
    "quotes",
    "steps",
    "decision",
    "provenance",
    "usage",
)
_FIELDS = {column_key(name): name for name in (*FIRST, *_NESTED, "code", "format", "unknown")}
_SIGNAL, _EXTRA = "signals.", "extra."


def flatten(report: Report, *, sources: bool = True) -> dict[str, Any]:
    """What people read comes first, then signals and the user's own columns, then the rest."""
    whole = report.model_dump(mode="json", serialize_as_any=True)
    whole |= flagged_columns(report)
    row = {name: whole[name] for name in FIRST}
    row |= {_SIGNAL + name: value for name, value in whole["signals"].items()}
    row |= {_EXTRA * _is_taken(name) + name: value for name, value in whole["extra"].items()}
    row |= {name: whole[name] for name in ("code", *_NESTED, "format")}
    if not sources:
        del row["sources"]
    if report.model_extra:
        row["unknown"] = {name: whole[name] for name in report.model_extra}
    return row


def flagged_columns(report: Report) -> dict[str, str]:
    """The offending words, and what is wrong with them, each as one cell."""
    flagged = [claim for claim in report.claims if claim.flagged]
    words = [
        text
        for claim in flagged
        for text in [report.answer[span.start : span.end] for span in claim.spans] or [claim.text]
    ]
    return {
        "flagged_text": " | ".join(words) if report.provenance.get("text", True) else "",
        "flagged_reasons": " | ".join(claim.reason for claim in flagged if claim.reason),
    }


def unflatten(record: Record) -> dict[str, Any]:
    """A report's fields. Columns that it does not have, such as a label added later, are extra."""
    fields: dict[str, Any] = {"extra": {}}
    signals = {}
    for column, value in record.values.items():
        if record.cells:
            column, value = unguarded(column), unguarded(value)
        name = _FIELDS.get(column_key(column))
        if column.startswith(_SIGNAL):
            if not is_blank(value):
                signals[column.removeprefix(_SIGNAL)] = _number(value)
        elif name is None:
            if value not in (None, ""):
                fields["extra"][column.removeprefix(_EXTRA)] = value
        elif is_blank(value) or name in _DERIVED:
            continue
        elif name in (*_NESTED, "unknown"):
            fields[name] = _nested(column, value)
        elif name in ("verdict", "route"):
            fields[name] = str(value).strip().lower()
        else:
            fields[name] = _number(value) if name == "trust" else value
    fields["signals"] = fields.get("signals", {}) | signals
    return fields.pop("unknown", {}) | fields


def _is_taken(name: str) -> bool:
    taken = column_key(name) in (*_FIELDS, "extra")
    return taken or name.startswith((_SIGNAL, _EXTRA))


def _number(value: Any) -> Any:
    """Trust and signals are never in the thousands, so a comma is a decimal one."""
    return value.strip().replace(",", ".") if isinstance(value, str) else value


def _nested(column: str, value: Any) -> Any:
    try:
        found = json.loads(value) if isinstance(value, str) else value
    except (ValueError, RecursionError):
        found = None
    if not isinstance(found, dict if column_key(column) in ("signals", "unknown") else dict | list):
        raise ValueError(f"its {column!r} is not the JSON that Troth wrote")
    return found
