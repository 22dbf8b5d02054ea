import sys

import docx
import pytest

from tests.sources.samples import pdf, write
from troth import limits
from troth.errors import InputError, LimitError, SetupError
from troth.sources.documents import Unread, read_documents, read_sources, read_text, read_whole


def saved(folder, name, content):
    return write(folder, {name: content}) / name


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_text_reads_the_same_however_it_was_saved(tmp_path, encoding):
    path = saved(tmp_path, "a.TXT", "Café\r\nopen".encode(encoding))
    assert read_text(path) == "Café\nopen"


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.txt", "Café open".encode("cp1252"), "not UTF-8"),
        ("a.txt", b"binary\0\0\0data", "not text"),
        ("a.md", " \n", "no text"),
        ("a.pdf", "plain words", "not a PDF"),
        ("a.pdf", pdf(None), "OCR"),
        ("a.docx", "plain words", "not a Word file"),
    ],
)
def test_a_file_that_cannot_be_read_is_named_with_the_cause(tmp_path, name, content, cause):
    with pytest.raises(InputError, match=f"{name}.*{cause}"):
        read_text(saved(tmp_path, name, content))


def test_a_file_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "DOCUMENT_BYTES", 5)
    with pytest.raises(LimitError):
        read_text(saved(tmp_path, "a.txt", "too many bytes"))


def test_html_keeps_what_a_reader_sees(tmp_path):
    page = """<meta charset="windows-1252"><title>Café  rules</title><style>p {}</style>
        <nav>Home</nav><h1>Hours</h1><p>We <b>o</b>pen
        at 9 &amp; close at 5.<script>hidden()</script></p><ul><li>Tea<li>Cake</ul>
        <table><tr><th>Item<th>Price<tr><td><p>Tea</p><td>3</table>
        <p>10<sup>2</sup>, 1<sup>st</sup>"""
    document = read_whole(saved(tmp_path, "a.html", page.encode("cp1252")))
    assert document.title == "Café rules"
    assert document.text == (
        "Hours\n\nWe open at 9 & close at 5.\n\nTea\nCake\n\n"
        "| Item | Price |\n| Tea | 3 |\n\n10^2, 1st"
    )


def test_a_markdown_title_is_its_first_heading(tmp_path):
    path = saved(tmp_path, "a.md", "---\ntags: x\n---\n# Returns\n\nFree.")
    assert read_whole(path).title == "Returns"


def test_pdf_pages_keep_their_numbers_past_a_scanned_one(tmp_path):
    path = saved(tmp_path, "a.pdf", pdf("Check the main-\ntenance log.", None, "Third page."))
    assert [(s.id, s.uri, s.text) for s in read_sources(path)] == [
        ("a.pdf, page 1", "a.pdf#page=1", "Check the maintenance log."),
        ("a.pdf, page 3", "a.pdf#page=3", "Third page."),
    ]
    assert read_whole(path).scanned == (2,)


def test_word_gives_headers_tables_and_accepted_changes(tmp_path):
    document = docx.Document()
    document.sections[0].header.paragraphs[0].text = "Ward 4"
    paragraph = document.add_paragraph("The dose is ")
    for change, text in (("w:del", "5 mg"), ("w:ins", "10 mg")):
        mark = docx.oxml.OxmlElement(change)
        mark.append(paragraph.add_run(text)._r)
        paragraph._p.append(mark)
    cells = document.add_table(1, 2).rows[0].cells
    cells[0].text, cells[1].text = "Pulse", "72"
    document.save(tmp_path / "a.docx")
    assert read_text(tmp_path / "a.docx") == "Ward 4\n\nThe dose is 10 mg\n\n| Pulse | 72 |"


def test_a_missing_extra_is_named(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pypdfium2", None)
    with pytest.raises(SetupError, match=r"\[documents\]"):
        read_text(saved(tmp_path, "a.pdf", pdf("Words.")))


@pytest.mark.parametrize(
    "table",
    [
        "id,text\n7,Free returns\n",
        "Exported list\n\nID;Text\r\n7;Free returns\r\n\r\n",
    ],
)
def test_a_table_gives_a_document_a_row(tmp_path, table):
    (found,) = read_documents(saved(tmp_path, "a.csv", table), "a.csv")
    assert (found.place(), found.text) == ("a.csv, 7", "Free returns")


def test_rows_without_text_are_reported_in_place(tmp_path):
    path = saved(tmp_path, "a.jsonl", '{"id": 1}\n{"title": "T", "text": "Words"}\n{broken\n')
    first, second, third = read_documents(path, "a.jsonl")
    assert first == Unread("1", "line 1: it has no text")
    assert (second.id, second.title) == ("T", "T")
    assert third.reason.startswith("line 3")


def test_a_missing_text_column_is_named_and_can_be_mapped(tmp_path):
    path = saved(tmp_path, "a.csv", "key,body\n1,Words\n")
    with pytest.raises(InputError, match=r"'key', 'body'.*--column text=NAME"):
        list(read_documents(path, "a.csv"))
    assert next(read_documents(path, "a.csv", {"text": "body"})).text == "Words"


@pytest.mark.parametrize("level", ["<div>", "<span><div></span>", "<table><tr><td>", "<svg><td>"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_page_nested_past_the_limit_is_refused(tmp_path, level, encoding):
    (tmp_path / "deep.html").write_text(level * 50_000 + "Words.", encoding=encoding)
    with pytest.raises(InputError, match="nested past the limit of 2,000"):
        read_text(tmp_path / "deep.html")


def test_tags_that_are_only_left_open_are_no_nesting(tmp_path):
    (tmp_path / "long.html").write_text("<table>" + "<tr><td><font>Row" * 5_000)
    assert read_text(tmp_path / "long.html").count("Row") == 5_000
