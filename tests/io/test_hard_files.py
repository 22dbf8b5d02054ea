"""Files as they are really saved give the clean file's rows, or a message with the cause."""

import bz2
import datetime
import io
import json
import lzma
import zipfile

import pytest
import xlsxwriter
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from troth.errors import InputError
from troth.io.rows import BrokenRow, read_rows
from troth.io.sheets import write_table

CSV = 'id,answer,sources\n007,42,"The café\n```\n\nis 42"\n'
ROW = ("007", "42", "The café\n```\n\nis 42")
LINE = json.dumps({"id": "007", "answer": 42, "sources": [ROW[2]]})


@pytest.fixture
def read(tmp_path):
    def rows(name, content):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return [
            row.reason
            if isinstance(row, BrokenRow)
            else (row.id, row.answer, *(source.text for source in row.sources))
            for row in read_rows(path)
        ]

    return rows


def workbook(fill):
    out = io.BytesIO()
    with xlsxwriter.Workbook(out) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["id", "answer", "sources"])
        fill(book, sheet)
    return out.getvalue()


def zipped(text):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w") as archive:
        archive.writestr("rows.csv", text)
    return out.getvalue()


SAME = {
    "marked.csv": CSV.encode("utf-8-sig"),
    "unicode.txt": CSV.replace(",", "\t").encode("utf-16"),
    "unmarked.csv": CSV.encode("utf-16-be"),
    "declared.csv": "sep=;\r\n" + CSV.replace(",", ";"),
    "titled.csv": "Résumé\n,,\n".encode("cp1252") + CSV.encode() + b",,\n\n",
    "header.csv": CSV.replace("id,answer", " ID ,\u200bＡnswer\u00a0"),
    "joined-by-copy.csv": CSV + "\x1a",
    "padded.csv": CSV + "\0" * 50,
    "fenced.csv": f"\n```csv\n{CSV}```\n\n",
    "fenced.jsonl": f"```json\n{LINE}\n```",
    "fenced.json": f"```json\n[\n{LINE}\n]\n```\n",
    "ruled.txt": CSV.replace(",", "|").replace("sources\n", "sources\n---|:-:|---\n"),
}


@pytest.mark.parametrize("name", SAME)
def test_a_file_reads_as_the_clean_one(read, name):
    assert read(name, SAME[name]) == [ROW]


@pytest.mark.parametrize("first", ["id", '"id"'])
def test_joined_files_each_bring_a_header_and_a_mark(read, first):
    assert read("all.csv", ("\ufeff" + CSV.replace("id", first)) * 2) == [ROW, ROW]


def test_a_row_in_a_windows_encoding_is_named_and_the_others_are_read(read):
    broken, good = read("a.csv", (CSV + "8,a,b\n").encode("cp1252"))
    assert broken.startswith("line 2: it is not UTF-8") and good == ("8", "a", "b")


def test_lines_keep_their_numbers_under_blank_lines_and_a_fence(read):
    assert read("a.jsonl", f"\n\n```\n{LINE}\n\nnot json\n```")[1].startswith("line 6:")


def test_a_megabyte_is_a_source_but_no_answer(read):
    cell = "word " * 210_000
    whole, refused = read("a.csv", f"answer,sources\na,{cell}\n{cell},b\n")
    assert whole == ("1", "a", cell) and "past the limit of 200,000" in refused


def test_a_workbooks_numbers_and_dates_read_as_typed_despite_far_formatting(read):
    def fill(book, sheet):
        sheet.write_row(1, 0, ["007", 18])
        sheet.write(1, 2, datetime.date(2024, 3, 1), book.add_format({"num_format": "d mmm yy"}))
        sheet.write_blank(1_048_575, 16_383, None, book.add_format({"bold": True}))

    assert read("a.xlsx", workbook(fill)) == [("007", "18", "2024-03-01")]


OTHER = {
    "bzip2": bz2.compress(CSV.encode()),
    "xz": lzma.compress(CSV.encode()),
    "zip archive": zipped(CSV),
    "PDF": b"%PDF-1.4\n%\xe2\xe3\n",
    "web page": b"<HTML><table><tr><td>answer</td></tr></table>",
    "Git LFS": b"version https://git-lfs.github.com/spec/v1\n",
}


@pytest.mark.parametrize("cause", OTHER)
def test_another_format_is_named(read, cause):
    with pytest.raises(InputError, match=cause):
        read("rows.csv", OTHER[cause])


def test_a_columns_name_cannot_split_into_a_formula(tmp_path):
    write_table(tmp_path / "a.csv", [{"x;=1+1": "=2+2"}])
    assert (tmp_path / "a.csv").read_text("utf-8-sig").split() == ['"x;=1+1"', '"\'=2+2"']


WHOLE = [CSV.encode(), CSV.encode("utf-16"), f"{LINE}\n{LINE}".encode(), f"[{LINE}]".encode()]


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.sampled_from(WHOLE), st.integers(0, 90), st.integers(0, 9), st.binary(max_size=4))
def test_a_damaged_file_gives_rows_or_an_input_error(read, whole, at, lost, noise):
    try:
        rows = read("rows", whole[:at] + noise + whole[at + lost :])
    except InputError as error:
        assert "rows" in str(error)
    else:
        assert json.dumps(rows, ensure_ascii=False).encode() != b"[]"
