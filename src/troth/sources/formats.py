"""The text of HTML, PDF and Word files. A table becomes lines of `| cell | cell |`."""

import re
import threading
import zipfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from troth import limits
from troth.errors import InputError, LimitError, import_extra

_UNSEEN = "script, style, template, noscript, svg, nav, iframe, [hidden]"
_BLOCKS = (
    "p, div, section, article, header, footer, aside, main, blockquote, pre, table, ul, ol, dl, "
    "h1, h2, h3, h4, h5, h6, hr, figure, form, details, address"
)
_LINES = "br, li, dt, dd, tr, caption, figcaption, summary, option"
_LINE, _BLOCK = "\ue000", "\ue001"  # private-use marks, which survive the folding of white space
_TAG = re.compile(
    rb"""<!--.*?(?:-->|\Z)|<(script|style|textarea)\b.*?(?:</\1|\Z)
        |<(?P<closes>/?)(?P<name>[a-z][^\s/>]*+)(?:=\s*+"[^"]*+"|=\s*+'[^']*+'|[^>])*+""",
    re.VERBOSE | re.DOTALL,
)
_NEVER_NESTED = frozenset(b"br hr img input link meta col wbr p td th tr option".split())
_SHAPES = frozenset(b"path rect circle line polygon polyline use".split())
_WORD = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"
_WORD_MARKS = {f"{_WORD}tab": " ", f"{_WORD}br": "\n", f"{_WORD}noBreakHyphen": "-"}
_NOT_SHOWN = ("}del", "}moveFrom", "}Fallback", "}pPr")

_pdfium_lock = threading.Lock()  # PDFium is not thread-safe


def read_html(data: bytes) -> tuple[str, str | None]:
    """The text that a reader of the page sees, without its menus, and the page's title."""
    from selectolax.lexbor import LexborHTMLParser

    _require_shallow(data)
    page = LexborHTMLParser(data, encoding=True)
    heading = page.css_first("head > title") or page.css_first("h1")
    title = " ".join(heading.text().split()) if heading else ""
    for node in reversed(page.css(_UNSEEN)):
        node.decompose()
    for node in reversed(page.css("pre")):
        node.replace_with(_BLOCK + node.text().replace("\n", _LINE) + _BLOCK)
    for node in reversed(page.css("td > p:only-child, th > p:only-child")):
        node.unwrap()
    for selector, before, after in (
        ("td:first-child, th:first-child", "| ", ""),
        ("td, th", "", " | "),
        ("sup", "^", ""),  # or 10² would read as 102
        (_LINES, _LINE, ""),
        (_BLOCKS, _BLOCK, _BLOCK),
    ):
        for node in page.css(selector):
            if before:
                node.insert_before(before)
            if after:
                node.insert_after(after)
    text = " ".join(page.body.text().split()) if page.body else ""
    text = re.sub(r"(?<!\d)\^(?=\[)|(?<=\d)\^(?=st|nd|rd|th|\[)", "", text)
    text = re.sub(f" ?[{_LINE}{_BLOCK}][ {_LINE}{_BLOCK}]*", _line_ends, text)
    return text.strip(), title or None


def _require_shallow(data: bytes) -> None:
    """Parsing takes time in the square of the depth, so a page is looked at before it is parsed.

    Counting tags overstates the depth where pages leave them open, so the parser has the last
    word, on the part of the page up to there.
    """
    from selectolax.lexbor import LexborHTMLParser

    if data.count(b"<") <= limits.HTML_DEPTH:
        return
    markup = data.replace(b"\0", b"").lstrip(b"\xff\xfe").lower()  # UTF-16 has the same tags
    unclosed: Counter[bytes] = Counter()
    count, allowed = 0, limits.HTML_DEPTH
    for tag in _TAG.finditer(markup):
        name, drawing = tag["name"], unclosed[b"svg"] or unclosed[b"math"]
        empty = name in _SHAPES and tag[0].endswith(b"/") if drawing else name in _NEVER_NESTED
        if name and not empty:
            step = -bool(unclosed[name]) if tag["closes"] else 1
            unclosed[name] += step
            count += step
        if count > allowed:
            allowed += 2 * limits.HTML_DEPTH
            part = markup[: tag.end() + 1].replace(b"<template", b"<div")  # it hides its content
            node, depth = LexborHTMLParser(part + b"<troth-end>").css_first("troth-end"), 0
            while node is not None and (node := node.parent) is not None:
                depth += 1
            if depth > limits.HTML_DEPTH:
                raise LimitError(
                    f"its elements are nested past the limit of {limits.HTML_DEPTH:,} levels; "
                    "save the page as text"
                )


def _line_ends(marks: re.Match[str]) -> str:
    return "\n\n" if _BLOCK in marks[0] else "\n"


def read_pdf(path: Path) -> list[str | None]:
    """The text of each page, or None for a page that has only pictures, as a scan does."""
    pdfium = import_extra("pypdfium2", "documents")
    with _pdfium_lock:
        try:
            document = pdfium.PdfDocument(path)
            try:
                pages = [_page_text(page, pdfium) for page in document]
            finally:
                document.close()
        except pdfium.PdfiumError as error:
            raise InputError(f"it is not a PDF that can be opened: {error}") from error
    return pages


def _page_text(page: Any, pdfium: Any) -> str | None:
    text = page.get_textpage().get_text_bounded().replace("\r\n", "\n")
    scanned = not text.strip() and any(page.get_objects([pdfium.raw.FPDF_PAGEOBJ_IMAGE]))
    page.close()
    if scanned:
        return None
    # PDFium marks a hyphen that ended a line. Inside a lower-case word it only broke the word.
    text = re.sub("(?<=[a-z])[\x02\ufffe](?=[a-z])", "", text)
    return re.sub("[\x02\ufffe]", "-", text).strip()


def read_word(path: Path) -> str:
    """The page headers, the body with tracked changes accepted, then the notes and footers."""
    docx = import_extra("docx", "documents")
    try:
        with zipfile.ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.infolist())
        limits.require_within(size, limits.DOCUMENT_BYTES, "bytes when unpacked")
        document = docx.Document(str(path))
        roots = [
            *_word_parts(docx, document, ("/header",)),
            document.element.body,
            *_word_parts(docx, document, ("/footnotes", "/endnotes", "/footer")),
        ]
    except InputError:
        raise
    except Exception as error:  # the ZIP, XML and package layers each have their own errors
        raise InputError(f"it is not a Word file that can be opened: {error}") from error
    return "\n\n".join(block for root in roots for block in _word_blocks(root) if block.strip())


def _word_parts(docx: Any, document: Any, kinds: tuple[str, ...]) -> list[Any]:
    links = document.part.rels.values()
    blobs = dict.fromkeys(link.target_part.blob for link in links if link.reltype.endswith(kinds))
    return [docx.oxml.parse_xml(blob) for blob in blobs]


def _word_blocks(element: Any) -> Iterator[str]:
    for child in element:
        if child.tag == f"{_WORD}p":
            yield "".join(_word_text(child))
        elif child.tag == f"{_WORD}tbl":
            yield "\n".join(_word_row(row) for row in child.findall(f"{_WORD}tr"))
        else:
            yield from _word_blocks(child)


def _word_row(row: Any) -> str:
    cells = (cell for cell in row.iter(f"{_WORD}tc") if next(cell.iterancestors(row.tag)) is row)
    texts = (" ".join(" ".join(_word_blocks(cell)).split()) for cell in cells)
    return f"| {' | '.join(texts)} |"


def _word_text(element: Any) -> Iterator[str]:
    for child in element:
        if child.tag == f"{_WORD}t":
            yield child.text or ""
        elif child.tag in _WORD_MARKS:
            yield _WORD_MARKS[child.tag]
        elif not str(child.tag).endswith(_NOT_SHOWN):
            yield "\n" if child.tag == f"{_WORD}p" else ""  # a paragraph of a text box
            yield from _word_text(child)
