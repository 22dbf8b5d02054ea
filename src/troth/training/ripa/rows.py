"""Reads the rows that a guide learns from: a question, sources and an answer."""

from collections.abc import Iterator
from dataclasses import dataclass
from os import PathLike

from troth.decide.labels import read_grade
from troth.errors import InputError
from troth.io.records import Record
from troth.io.rows import BrokenRow, Layout, read_rows
from troth.io.sources import as_sources
from troth.io.values import as_text, is_blank
from troth.protocols import Row
from troth.sources import evidence
from troth.training.labelled import read_spans

_SUMMARISE = "Summarise this."  # stands in for a missing question


@dataclass(frozen=True)
class Lesson:
    """`wrong_from` is where people marked the first error, if the answer is `wrong` and they did."""

    question: str
    sources: str
    answer: str
    wrong: bool = False
    wrong_from: int | None = None


def read_lessons(path: str | PathLike[str], layout: Layout | None = None) -> Iterator[Lesson]:
    """Besides Troth's own columns it knows those of dialogue (`history`, `knowledge`, `response`)
    and of summaries (`article`, and `summary` or `highlights`)."""
    for row in read_rows(path, layout or Layout(required=())):
        if isinstance(row, BrokenRow):
            raise InputError(f"{path}, {row.reason}")
        try:
            yield _lesson(row)
        except ValueError as error:
            raise InputError(f"{path}, row {row.id}: {error}") from None


def _lesson(row: Row) -> Lesson:
    cell = Record(0, row.extra).get
    answer = row.answer or as_text(cell("summary") or cell("highlights"))
    sources = evidence.as_text(row.sources or as_sources(cell("knowledge") or cell("article")))
    for field, text in (("answer", answer), ("sources", sources)):
        if not text.strip():
            others = ", ".join(map(repr, list(row.extra)[:50]))
            hint = f" Name one of {others} with --column {field}=NAME." if others else ""
            raise ValueError(f"it has no {field}.{hint}")
    question = row.question or (row.history[-1].content if row.history else _SUMMARISE)
    label = cell("hallucinated")
    if is_blank(label):
        spans = read_spans(row, True)
        wrong = bool(spans)
    elif 0 <= (grade := read_grade(label)) <= 1:
        wrong = grade > 0
        spans = read_spans(row, True)
        if spans and not wrong:
            raise ValueError("it has offending spans, but its `hallucinated` is false")
    else:
        raise ValueError(f"its hallucinated is {label!r}; use true or false")
    return Lesson(question, sources, answer, wrong, min(spans)[0] if spans else None)
