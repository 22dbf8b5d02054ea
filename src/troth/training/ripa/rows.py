"""Reads the rows that a guide learns from: a question, sources and an answer."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from os import PathLike

from troth.decide.labels import read_grade
from troth.errors import InputError
from troth.io.records import Record, find_column
from troth.io.rows import BrokenRow, Layout, rows_in
from troth.io.sources import as_sources
from troth.io.tables import file_name, read_records
from troth.io.values import as_text, is_blank
from troth.protocols import Row
from troth.sources import evidence
from troth.training.labelled import read_spans

_SUMMARISE = "Summarise this."  # stands in for a missing question
_ALSO = {"sources": ("knowledge", "article"), "answer": ("summary", "highlights")}


@dataclass(frozen=True)
class Lesson:
    """`wrong_from` is where the first error of a `wrong` answer was marked, if it was."""

    question: str
    sources: str
    answer: str
    wrong: bool = False
    wrong_from: int | None = None


def read_lessons(path: str | PathLike[str], layout: Layout | None = None) -> Iterator[Lesson]:
    """Besides Troth's own columns it knows those of dialogue (`history`, `knowledge`, `response`)
    and of summaries (`article`, and `summary` or `highlights`)."""
    layout = layout or Layout(required=())
    records = read_records(path, expect=[*layout.expected(), *_ALSO["sources"], *_ALSO["answer"]])
    for row in rows_in(records, layout, file_name(path)):
        if isinstance(row, BrokenRow):
            raise InputError(f"{path}, {row.reason}")
        try:
            yield _lesson(row)
        except ValueError as error:
            raise InputError(f"{path}, row {row.id}: {error}") from None


def _lesson(row: Row) -> Lesson:
    cell = Record(0, row.extra).get
    also = {field: next(filter(None, map(cell, names)), None) for field, names in _ALSO.items()}
    answer = row.answer or as_text(also["answer"])
    sources = evidence.as_text(row.sources or as_sources(also["sources"]))
    for field, text in (("answer", answer), ("sources", sources)):
        if not text.strip():
            if empty := next((one for one in _ALSO[field] if find_column(row.extra, one)), None):
                raise ValueError(f"its {empty} is empty; fill it in or take the row out")
            others = ", ".join(map(repr, list(row.extra)[:50]))
            hint = f" Name one of {others} with --column {field}=NAME." if others else ""
            raise ValueError(f"it has no {field}.{hint}")
    question = row.question or (row.history[-1].content if row.history else _SUMMARISE)
    spans, wrong = read_spans(replace(row, answer=answer), True), _labelled_wrong(row)
    if spans and wrong is False:
        raise ValueError("it has offending spans, but is labelled right")
    turn = min(spans)[0] if spans else None
    return Lesson(question, sources, answer.rstrip(), bool(wrong or spans), turn)


def _labelled_wrong(row: Row) -> bool | None:
    """None for a row without a label, whose answer is taken to be good."""
    cell = Record(0, row.extra).get
    for column in ("hallucinated", "correct"):
        if not is_blank(label := cell(column)):
            if not 0 <= (grade := read_grade(label)) <= 1:
                raise ValueError(f"its {column} is {label!r}; use true or false")
            return grade > 0 if column == "hallucinated" else grade < 1
    if not is_blank(cell("label")):
        raise ValueError("its label could mean either; rename it to `correct` or `hallucinated`")
    return None
