"""Rewrites an answer from decisions on its claims: sentences in prose, and fields in JSON."""

import json
import re
from bisect import bisect_left
from collections.abc import Sequence
from typing import Any

from troth.errors import InputError
from troth.io.values import plain
from troth.measure.confidence.records import parse, value_of
from troth.report import Claim, Report
from troth.server.store import ClaimRuling
from troth.text.jsontext import Field, embedded_json, string_offsets
from troth.text.pointers import unescaped

_Edit = tuple[int, int, str]
_GONE = object()
_LIST_MARK = re.compile(r"\s*(?:[-*+•]|\d+[.)])?\s*")


class Answer:
    """An answer, with the record that it is or holds if its claims are fields."""

    def __init__(self, report: Report) -> None:
        self.text, self._claims = report.answer, report.claims
        has_fields = any(claim.path is not None for claim in report.claims)
        found = list(embedded_json(self.text)) if has_fields else []
        self._fields = {field.path: field for field in found[-1][2]} if found else {}
        self._place = found[-1][:2] if found else None

    @property
    def is_record(self) -> bool:
        """Whether it is one JSON value and nothing else."""
        return self._place == (0, len(self.text))

    def editable(self, claim: Claim) -> str:
        """The claim as a reviewer types it: text without JSON's quotes and escapes."""
        if claim.path is None or self._place is None:
            return claim.text
        field = self._fields.get(claim.path)
        if field is not None and (part := self._part(claim, field)):
            return field.value[slice(*part)]
        return self.typed(claim, None if field is None else field.value)

    def typed(self, claim: Claim, value: Any) -> str:
        """What a reviewer would type to give this field that value."""
        field = self._fields.get(claim.path or "")
        if isinstance(value, str) and field is not None and isinstance(field.value, str):
            return value
        return "" if value is None else json.dumps(value, ensure_ascii=False, default=str)

    def corrected(self, rulings: Sequence[ClaimRuling]) -> str:
        """A rejected sentence or list item is taken out, and a rejected field becomes null."""
        changes = [
            (self._claims[one.claim - 1], one.text or "" if one.action == "correct" else "")
            for one in sorted(rulings, key=lambda one: one.claim)
            if one.action != "accept"
        ]
        fields = [(claim, text) for claim, text in changes if claim.path is not None]
        edits = [(claim.start, claim.end, text) for claim, text in changes if claim.path is None]
        return _edited(self.text, [*edits, *([self._record(fields)] if fields else [])])

    def _part(self, claim: Claim, field: Field) -> tuple[int, int] | None:
        """Where in a text of several sentences the claim stands; None if it is the whole value."""
        if not isinstance(field.value, str) or claim.start >= claim.end:
            return None
        offsets = string_offsets(self.text, field)
        start, end = bisect_left(offsets, claim.start), bisect_left(offsets, claim.end)
        return None if start == 0 and end >= len(field.value) else (start, end)

    def _record(self, changes: Sequence[tuple[Claim, str]]) -> _Edit:
        if self._place is None:
            raise InputError("This answer's JSON cannot be read; correct it as a whole.")
        written = self.text[slice(*self._place)]
        record = before = value_in(written)
        parts: dict[str, list[_Edit]] = {}
        for claim, text in changes:
            path = claim.path or ""
            field = self._fields.get(path)
            if field is not None and (part := self._part(claim, field)):
                parts.setdefault(path, []).append((*part, text))
            elif text.strip() or field is not None:
                record = _with(record, path.split("/")[1:], _value(text, field, path))
        for path, edits in parts.items():
            rest = _edited(self._fields[path].value, edits)
            record = _with(record, path.split("/")[1:], rest or _GONE)
        if _same(record := _pruned(record), before):
            return (*self._place, written)
        start = self._place[0] + min(at for mark in "{[" if (at := written.find(mark)) >= 0)
        end = self._place[0] + max(written.rfind("}"), written.rfind("]")) + 1
        indent = 2 if "\n" in self.text[start:end] else None
        return start, end, json.dumps(record, ensure_ascii=False, indent=indent)


def is_extraction(report: Report) -> bool:
    draft = report.provenance.get("draft")
    return isinstance(draft, dict) and draft.get("name") == "extract"


def value_in(answer: str) -> Any:
    """The record that an answer is or holds, or None."""
    found = parse(answer)
    return None if found is None else value_of(found)


def _same(one: Any, other: Any) -> bool:
    return json.dumps(one) == json.dumps(other)  # to Python, true equals 1


def _value(text: str, field: Field | None, path: str) -> Any:
    """A field keeps its kind, so that a slip does not turn a number into text."""
    old = None if field is None else field.value
    if not text.strip():
        return _GONE
    if isinstance(old, str):
        return text.strip()
    word = text.strip().lower()
    try:
        return plain(json.loads(word if word in ("true", "false", "null") else text))
    except (ValueError, RecursionError):
        if old is None and text.strip()[0] not in "[{":
            return text.strip()
    example = 'a number such as 12.5, true or false, ["a", "list"], or "text in quotes"'
    raise InputError(f"{path} cannot take {text.strip()[:60]!r}. Write {example}.")


def _with(node: Any, steps: Sequence[str], value: Any) -> Any:
    """A copy of `node` with `value` at the place. "-" is the end of a list."""
    if not steps:
        return value
    step = unescaped(steps[0])
    if isinstance(node, list) or (step == "-" and not isinstance(node, dict)):
        items = node if isinstance(node, list) else []
        at = int(step) if step.isdecimal() and len(step) < 10 else len(items)
        inner = _with(items[at] if at < len(items) else None, steps[1:], value)
        return [*items[:at], inner, *items[at + 1 :]]
    named = node if isinstance(node, dict) else {}
    return {**named, step: _with(named.get(step), steps[1:], value)}


def _pruned(node: Any) -> Any:
    if isinstance(node, dict):
        return {name: _pruned(inner) for name, inner in node.items()}
    if isinstance(node, list):
        return [_pruned(item) for item in node if not _is_gone(item)]
    return None if node is _GONE else node


def _is_gone(item: Any) -> bool:
    """A record in a list goes when every value that it had was rejected."""
    if not isinstance(item, dict):
        return item is _GONE
    kept = [inner for inner in item.values() if not _is_gone(inner)]
    return len(kept) < len(item) and all(inner in (None, "", [], {}) for inner in kept)


def _edited(text: str, edits: Sequence[_Edit]) -> str:
    limit = len(text)
    for start, end, new in sorted(edits, reverse=True):
        if end > limit:
            raise InputError("Two of these claims overlap; correct the answer as a whole.")
        limit, before, after = start, text[:start], text[end:]
        text = before + new.strip() + after if new.strip() else _closed_up(before, after)
    return text.strip()


def _closed_up(before: str, after: str) -> str:
    """Joins what stood around a removed sentence, without its bullet or a doubled space."""
    line = before.rpartition("\n")[2]
    rest, newline, below = after.partition("\n")
    if rest.strip():
        return before + after.lstrip(" ")
    if _LIST_MARK.fullmatch(line):
        above = before.removesuffix(line)
        return above + (below.lstrip("\n") if above.endswith("\n\n") else below)
    return before.rstrip(" ") + newline + below
