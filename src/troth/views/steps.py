"""`troth ask` in a terminal: each step as it happens, then what changed, with citations."""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from importlib import import_module
from typing import Any

from rich.console import Console, RenderableType
from rich.table import Table
from rich.text import Text

from troth.report import Claim, Report, Step
from troth.views import wording
from troth.views.safe import one_line, safe
from troth.views.terminal import render_report

_WIDTH = 300  # characters of any one text; the report has the whole
_TOKEN = re.compile(r"\w+(?:[.,:'’]\w+)*|\s+|.", re.DOTALL)
_TONES = {"agrees": "green", "conflicts": "red", "unknown": "yellow"}
# Kinds of step that a module of their own shows, with its `describe(fields)`.
_OWN = {
    "memory": "troth.views.memory",
    "candidates": "troth.views.candidates",
    "tokens": "troth.views.tokens",
}


def print_step(step: Step) -> None:
    """Show one step on standard error."""
    label, lines = describe_step(step)
    if not lines:
        return
    grid = Table.grid(padding=(0, 1))
    grid.add_column(width=11, style="cyan", no_wrap=True)
    grid.add_column(overflow="fold")
    grid.add_row(Text(one_line(label, 11)), Text("\n").join(lines))
    Console(stderr=True).print(grid)


def describe_step(step: Step) -> tuple[str, list[Text]]:
    """A label and some lines. A kind that is not known here shows its fields."""
    fields = step.model_dump()
    if step.kind in _OWN:
        return import_module(_OWN[step.kind]).describe(fields)
    match fields:
        case {"kind": "search", "query": query, "found": found}:
            return "search", [_line(query), _line("; ".join(found) or "nothing found", "dim")]
        case {"kind": "lookup", "query": query, "error": error}:  # every check makes one a claim
            return "search", [_line(query), _line(error, "yellow")] if error else []
        case {"kind": "samples", "texts": texts}:
            return "sample", [_line(text, "dim") for text in texts]
        case {"kind": "draft", "text": text}:
            return "draft", [_line(text)]
        case {"kind": "plan", "questions": questions, "skipped": skipped}:
            left_out = (_line(f"left out, as {why}: {one}", "dim") for one, why in skipped.items())
            return "plan", [*map(_line, questions), *left_out]
        case {"kind": "verification", "question": question, "answer": answer}:
            said = _line(answer) if answer else _line("no answer found", "yellow")
            return "verify", [Text.assemble(_line(question, "dim"), " ", said)]
        case {"kind": "cross_check", "question": question, "verdict": verdict}:
            said = _line(verdict, _TONES.get(verdict, ""))
            return "cross-check", [Text.assemble(_line(question, "dim"), " ", said)]
        case {"kind": "unreadable", "reason": reason}:
            return "search", [_line(f"going on, though {reason}", "yellow")]
        case {"kind": "edit", "action": action, "before": before, "after": after}:
            lines = [_line(f"{before} → {after}" if after else before)]
            return action, lines + ([_line(why, "dim")] if (why := fields.get("reason")) else [])
        case {"kind": "protected", "text": text}:
            return "protected", [_line(f"left for review: {text}", "yellow")]
        case {"kind": "revision", "kept": False, "after": after, "reason": reason}:
            return "not used", [_line(after), _line(reason, "yellow")]
        case {"kind": "revision", "after": after}:
            return "revised", [_line(after)]
    lines = [_line(f"{name}: {one}") for name, one in fields.items() if name != "kind"]
    return step.kind, lines or [Text()]


def print_answer(report: Report) -> None:
    """Show what revising changed, then the checked answer, on standard output."""
    console = Console()
    coloured = console.color_system is not None and not console.no_color
    if report.steps:
        Console(stderr=True).print()
    for part in (*_changes(report, coloured), render_report(report)):
        console.print(part)
    if calls := report.usage.calls + report.usage.cached_calls:
        cached = (
            f", {report.usage.cached_calls} from the cache" if report.usage.cached_calls else ""
        )
        console.print(Text(f"\n{wording.counted(calls, 'model call')}{cached}", "dim"))


def _changes(report: Report, coloured: bool) -> Iterator[RenderableType]:
    kept = (s for s in report.steps if s.kind == "revision" and getattr(s, "kept", False))
    draft = getattr(next(kept, None), "before", report.answer)
    if draft == report.answer:
        return
    runs = list(_diff(draft, report.answer))
    added = [(start, start + len(text)) for sign, text, start in runs if sign == "+" and text]
    cited: dict[tuple[str, str], int] = {}
    marks = {
        claim.end: _cite(report, claim, cited)
        for claim in report.claims
        if claim.verdict == "supported" and any(a < claim.end and claim.start < b for a, b in added)
    }
    line = Text(overflow="fold")
    replaced = {start for start, _ in added}
    for sign, text, start in runs:
        if sign == "-":
            line.append(*_changed(text, sign, coloured))
            line.append(" " if coloured and text and start in replaced else "")
            continue
        position = 0
        for end in [*(end - start for end in marks if start < end <= start + len(text)), None]:
            line.append(*_changed(text[position:end], sign, coloured))
            if end is not None:
                line.append(marks[start + end], "cyan")
                position = end
    yield Text("What changed", "bold")
    yield line
    for (label, text), number in cited.items():
        yield Text(f"  [{number}] {one_line(label)}: “{one_line(text, _WIDTH)}”", "dim")
    yield Text()


def _cite(report: Report, claim: Claim, cited: dict[tuple[str, str], int]) -> str:
    keys = ((wording.source_label(report, one), one.text) for one in claim.evidence)
    return "".join(f" [{cited.setdefault(key, len(cited) + 1)}]" for key in keys)


def _diff(old: str, new: str) -> Iterator[tuple[str, str, int]]:
    """Runs of text marked "-", "+" or " ", each with its offset in `new`."""
    before, after = _TOKEN.findall(old), _TOKEN.findall(new)
    matcher = SequenceMatcher(str.isspace, before, after)
    if matcher.ratio() < 0.5:  # two different texts share only stray words
        yield from (("-", old, 0), ("+", new, 0))
        return
    position = 0
    for tag, a, b, c, d in matcher.get_opcodes():
        text = "".join(after[c:d])
        if tag != "equal":
            yield "-", "".join(before[a:b]), position
        yield " " if tag == "equal" else "+", text, position
        position += len(text)


def _changed(text: str, sign: str, coloured: bool) -> tuple[str, str]:
    """Text and style. Where there is no colour, changes are marked as git marks them."""
    text = safe(text)
    if sign == " " or not text:
        return text, ""
    if coloured:
        return text, "red strike" if sign == "-" else "green underline"
    return (f"[-{text}-]" if sign == "-" else f"{{+{text}+}}"), ""


def _line(text: Any, style: str = "") -> Text:
    return Text(one_line(str(text), _WIDTH), style)
