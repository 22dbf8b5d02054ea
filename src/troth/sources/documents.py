"""Reads a file as documents: one for a text, page, PDF or Word file; one a row for a table."""

import io
import json
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import accumulate
from os import PathLike
from pathlib import Path
from typing import Any
from urllib.parse import quote

from troth import limits
from troth.errors import InputError
from troth.io.records import NOT_UTF8, Record, find_column
from troth.io.sheets import TABLE_SUFFIXES
from troth.io.tables import read_records, table_suffix
from troth.io.values import as_text
from troth.report import Source
from troth.sources.formats import read_html, read_pdf, read_word

VERSION = 1  # raise it when a file would be read differently, so that corpora read it again

_MARKDOWN = (".md", ".markdown", ".mdx")
_TEXT = ("", ".txt", ".text", ".rst", ".adoc", ".org", ".tex", ".log", *_MARKDOWN)
_HTML = (".html", ".htm", ".xhtml")
_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
_COLUMNS = {"text": ("text", "page_content", "content"), "id": ("id",), "title": ("title",)}
_PAGE_BREAK = "\n\n"
_HEADING = re.compile(r"\s*(?:---\n(?s:.*?)\n---\n\s*)?# +(.+)")


@dataclass(frozen=True)
class Document:
    """`id` is empty unless it is a row of a table. `pages` has the offset at which each begins."""

    id: str
    text: str
    file: str
    title: str | None = None
    pages: tuple[int, ...] = ()
    scanned: tuple[int, ...] = ()  # the numbers of pages that have a picture and no text
    extra: dict[str, Any] = field(default_factory=dict)  # a row's other columns

    def paged(self) -> Iterator[tuple[int | None, int, str]]:
        """The number, offset and text of each page, or all of the text if there are no pages."""
        if not self.pages:
            yield None, 0, self.text
        for number, start in enumerate(self.pages, 1):
            end = self.pages[number] - len(_PAGE_BREAK) if number < len(self.pages) else None
            yield number, start, self.text[start:end]

    def place(self, page: int | None = None) -> str:
        """How evidence cites it: "manual.pdf, page 3", or "faq.csv, returns"."""
        return ", ".join(filter(None, (self.file, self.id, f"page {page}" if page else "")))

    def uri(self, page: int | None = None) -> str:
        anchor = f"#page={page}" if page else f"#{quote(self.id)}" if self.id else ""
        return self.file + anchor

    def sources(self) -> tuple[Source, ...]:
        """One source a page. A scanned page gives one with no text, so that it can be reported."""
        return tuple(
            Source(id=self.place(page), uri=self.uri(page), text=text)
            for page, _, text in self.paged()
            if text.strip() or page in self.scanned
        )


@dataclass(frozen=True)
class Unread:
    """A row of a table that gave no document."""

    id: str
    reason: str  # starts with the place: "line 7: ..."
    extra: dict[str, Any] = field(default_factory=dict)


def is_table(path: Path) -> bool:
    return str(path) == "-" or table_suffix(path) in (*TABLE_SUFFIXES, *_WORKBOOKS)


def is_document(path: Path) -> bool:
    return is_table(path) or path.suffix.lower() in (*_TEXT, *_HTML, ".pdf", ".docx")


def require_size(path: Path) -> None:
    limits.require_within(path.stat().st_size, limits.DOCUMENT_BYTES, "bytes in one file")


def require_columns(columns: Mapping[str, str]) -> None:
    if unknown := columns.keys() - _COLUMNS.keys():
        raise InputError(f"A document has no field {min(unknown)!r}; choose text, id or title.")


def read_whole(path: str | PathLike[str]) -> Document:
    """One file as one document. A table stays a table."""
    try:
        return _whole(Path(path), Path(path).name)
    except InputError as error:
        raise type(error)(f"Cannot use {path}: {error}") from error


def read_sources(path: str | PathLike[str]) -> tuple[Source, ...]:
    """One file as sources that cite it, one a page."""
    return tuple(source for source in read_whole(path).sources() if source.text.strip())


def read_text(path: str | PathLike[str]) -> str:
    """All the text of one file."""
    return read_whole(path).text


def read_documents(
    path: Path, name: str, columns: Mapping[str, str] | None = None
) -> Iterator[Document | Unread]:
    """The documents of the file that is cited as `name`; `InputError` if it has none to give.

    `columns` maps `text`, `id` or `title` to a table's own name for it.
    """
    if not is_table(path):
        yield _whole(path, name)
        return
    wanted = {**_COLUMNS, **{field: (column,) for field, column in (columns or {}).items()}}
    records = read_records(path, expect=[column for names in wanted.values() for column in names])
    waiting: list[Unread] = []  # until a row shows that the table has the column at all
    seen: dict[str, None] = {}
    has_text = False
    for number, record in enumerate(records, 1):
        found = {field: _column(record, names) for field, names in wanted.items()}
        row = _row(record, found, name, number)
        has_text = has_text or found["text"] is not None
        if has_text:
            yield from (*waiting, row)
            waiting.clear()
        elif isinstance(row, Unread):
            waiting.append(row)
            seen |= dict.fromkeys(record.values)
    if not has_text and seen:
        names = ", ".join(map(repr, list(seen)[:20]))
        raise InputError(
            f"it has no {wanted['text'][0]!r} column, only {names}; "
            "name the right one with --column text=NAME"
        )
    if not has_text:
        raise InputError(waiting[0].reason if waiting else "it has no rows")


def _column(record: Record, names: tuple[str, ...]) -> str | None:
    return next(filter(None, (find_column(record.values, name) for name in names)), None)


def _row(record: Record, found: dict[str, str | None], file: str, number: int) -> Document | Unread:
    values = {field: record.values[name] for field, name in found.items() if name is not None}
    if isinstance(values.get("id"), float) and values["id"].is_integer():  # pandas makes 7.0 of 7
        values["id"] = int(values["id"])
    text, id, title = (as_text(values.get(field)).strip() for field in ("text", "id", "title"))
    used = (found["text"], found["id"])
    extra = {name: value for name, value in record.values.items() if name not in used}
    id = id or title or f"row {number}"
    if not text:
        return Unread(id, f"{record.place}: {record.problem or 'it has no text'}", extra)
    # Offsets point into a JSON or Parquet value as it is. A cell's line ends are its file's.
    text = text.replace("\r\n", "\n") if record.cells else as_text(values["text"])
    return Document(id, text, file, title or None, extra=extra)


def _whole(path: Path, name: str) -> Document:
    suffix, title = path.suffix.lower(), None
    with _reading():
        require_size(path)
        if suffix == ".pdf":
            return _paged(read_pdf(path), name, path.stem)
        if suffix == ".docx":
            text = read_word(path)
        elif suffix in _HTML:
            text, title = read_html(path.read_bytes())
        elif is_table(path) and suffix in (".gz", ".parquet", *_WORKBOOKS):
            text = as_text([_values(record) for record in read_records(path)])
        else:
            data = path.read_bytes()
            text = io.TextIOWrapper(io.BytesIO(data), json.detect_encoding(data)).read()
    if text.count("\0") > 1 + len(text) // 100:  # an export may leave a stray one
        raise InputError("it is not text")
    if not text.strip():
        raise InputError("it has no text")
    if suffix in _MARKDOWN and (heading := _HEADING.match(text)):
        title = heading[1].strip()
    return Document("", text, name, title or path.stem)


def _values(record: Record) -> dict[str, Any]:
    if record.problem is not None:
        raise InputError(f"{record.place}: {record.problem}")
    return record.values


def _paged(pages: list[str | None], name: str, title: str) -> Document:
    if not any(pages):
        raise InputError("it has no text; if it is a scan, run OCR on it first")
    texts = [page or "" for page in pages]
    starts = accumulate((len(text) + len(_PAGE_BREAK) for text in texts[:-1]), initial=0)
    scanned = tuple(number for number, page in enumerate(pages, 1) if page is None)
    return Document("", _PAGE_BREAK.join(texts), name, title, tuple(starts), scanned)


@contextmanager
def _reading() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"it cannot be read: {error.strerror or error}") from error
    except UnicodeError as error:
        raise InputError(NOT_UTF8.partition(" (")[0]) from error
