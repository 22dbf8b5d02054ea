import gzip
import io
import json
import sys

import pandas as pd
import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st

from troth import limits
from troth.errors import InputError, LimitError
from troth.io.tables import read_records

ROWS = [
    {"id": "007", "answer": 'Café, "yes";\nand no', "sources": "a|b"},
    {"id": "8", "answer": "42", "sources": "c"},
]
FRAME = pd.DataFrame(ROWS)
LINES = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in ROWS)
CSV = FRAME.to_csv(index=False)


@pytest.fixture
def read(tmp_path):
    def records(name, content):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return list(read_records(path, expect=["answer", "sources"]))

    return records


SAME_TABLE = {
    "lines.jsonl": LINES,
    "windows.jsonl": ("\ufeff" + LINES + "\n\n").replace("\n", "\r\n"),
    "powershell.jsonl": LINES.encode("utf-16"),
    "packed.jsonl.gz": gzip.compress(LINES.encode()),
    "lines.json": LINES,
    "lines.txt": LINES,
    "array.json": json.dumps(ROWS),
    "array.jsonl": json.dumps(ROWS, indent=2),
    "jq.json": "".join(json.dumps(row, indent=2) for row in ROWS),
    "wrapped.json": json.dumps({"version": 1, "data": ROWS}),
    "columns.json": json.dumps(FRAME.to_dict("list")),
    "pandas.json": FRAME.to_json(),
    "split.json": FRAME.to_json(orient="split"),
    "plain.csv": CSV,
    "LOUD.CSV": CSV,
    "excel.csv": CSV.encode("utf-8-sig"),
    "semicolons.csv": FRAME.to_csv(index=False, sep=";"),
    "hint.csv": "sep=;\n" + FRAME.to_csv(index=False, sep=";"),
    "tabs.tsv": FRAME.to_csv(index=False, sep="\t"),
    "unicode.txt": FRAME.to_csv(index=False, sep="\t").encode("utf-16"),
    "titled.csv": "Answers, March\n,,\n\n" + CSV + ",,\n",
    "packed.csv.gz": gzip.compress(CSV.encode()),
}


@pytest.mark.parametrize("name", SAME_TABLE)
def test_every_way_of_saving_a_table_reads_the_same(read, name):
    assert [record.values for record in read(name, SAME_TABLE[name])] == ROWS


@pytest.mark.parametrize("content", [LINES.encode(), CSV.encode(), gzip.compress(LINES.encode())])
def test_standard_input(monkeypatch, content):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content)))
    assert [record.values for record in read_records("-")] == ROWS


def test_parquet_keeps_lists_and_gives_plain_values(tmp_path):
    import polars as pl

    day = pd.Timestamp("2024-03-01").date()
    path = tmp_path / "rows [1].parquet"
    pl.DataFrame({"sources": [["a", "b"]], "day": [day], "x": [float("nan")]}).write_parquet(path)
    [record] = read_records(path)
    assert record.values == {"sources": ["a", "b"], "day": "2024-03-01", "x": None}


def test_excel_finds_the_sheet_and_the_header(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "rows.xlsx") as book:
        book.add_worksheet("Notes").write_row(0, 0, ["Read me", "first"])
        sheet = book.add_worksheet("Data")
        sheet.write(1, 0, "March answers")
        sheet.write_row(3, 0, list(ROWS[0]))
        sheet.write_row(4, 0, list(ROWS[0].values()))
        sheet.write_row(6, 0, [8, 42, "c"])
    records = list(read_records(tmp_path / "rows.xlsx", expect=["answer"]))
    assert [record.values for record in records] == ROWS
    assert [record.place for record in records] == ["row 5", "row 7"]


def test_a_header_is_found_whatever_its_case_and_spacing(read):
    [record] = read("a.csv", " User Input , ANSWER\nq,a\n")
    assert (record.get("user_input"), record.get("answer")) == ("q", "a")


@pytest.mark.parametrize(
    ("line", "problem"),
    [
        (b'{"answer": "cut', "not valid JSON"),
        (b"[1, 2]", "not a JSON object"),
        (b'{"answer": "caf\xe9"}', "not UTF-8"),
        (b'{"a": ' + b"[" * 200 + b"]" * 200 + b"}", "nested"),
        (b'{"a": ' + b"[" * 100_000, "nested"),
        (b'{"a": ' + b"9" * 5_000 + b"}", "too long"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
@pytest.mark.parametrize("name", ["a.jsonl", "a.json"])
def test_a_broken_line_costs_only_itself(read, name, line, problem):
    first, broken, last = read(name, b'{"a": 1}\n\n' + line + b'\n{"a": 2}\n')
    assert (first.values, last.values) == ({"a": 1}, {"a": 2})
    assert broken.line == 3
    assert problem in broken.problem


def test_broken_csv_rows_have_the_line_they_start_on(read):
    records = read("a.csv", b'answer,sources\n"two\nlines",s\na,b,c\ncaf\xe9,s\nok,s\n"open,s\n')
    assert [(record.line, bool(record.problem)) for record in records] == [
        (2, False),
        (4, True),
        (5, True),
        (6, False),
        (7, True),
    ]


def test_a_stray_quote_does_not_swallow_the_rows_after_it(read):
    records = read("a.csv", 'answer,sources\n"open,s\nb,s\n"c",s\nd,s\n')
    assert [record.get("answer") for record in records] == [None, "b", "c", "d"]
    assert [record.line for record in records] == [2, 3, 4, 5]


def test_unquoted_tsv_may_start_a_cell_with_a_quotation(read):
    [record] = read("a.tsv", 'answer\tsources\n"Hi," she said.\tShe said hi.\n')
    assert record.get("answer") == '"Hi," she said.'


def test_a_cell_of_a_megabyte(read):
    [record] = read("a.csv", f"answer,sources\na,{'word ' * 200_000}\n")
    assert len(record.get("sources")) == 1_000_000


def test_values_that_json_cannot_hold_are_replaced_in_place(read):
    [record] = read("a.jsonl", r'{"answer": "a\ud83d b", "x": NaN, "y": [-Infinity]}')
    assert record.values == {"answer": "a\ufffd b", "x": None, "y": [None]}


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.json", '[\n{"a": 1},\n{"a": }\n]', "line 3"),
        ("a.csv", "answer,answer\na,b\n", "two columns are named 'answer'"),
        ("a.csv", b"r\xe9ponse,sources\na,b\n", "UTF-8"),
        ("a.jsonl.gz", gzip.compress(LINES.encode())[:-12], "Cannot read"),
        ("a.parquet", "answer\na\n", "Parquet"),
        ("a.xlsx", b"PK\x03\x04 and no more", "workbook"),
    ],
    ids=lambda value: value[:12] if isinstance(value, str) else "",
)
def test_an_unreadable_file_is_named_with_the_cause(read, name, content, message):
    with pytest.raises(InputError, match=message) as raised:
        read(name, content)
    assert name in str(raised.value)


def test_a_line_past_the_limit_is_refused(read, monkeypatch):
    monkeypatch.setattr(limits, "LINE_BYTES", 1_000)
    with pytest.raises(LimitError, match="limit of 1,000"):
        read("a.jsonl.gz", gzip.compress(b"x" * 100_000))


@given(
    name=st.sampled_from(["a.csv", "a.json", "a.jsonl", "a"]),
    parts=st.lists(st.sampled_from([*b'{}[]",;:\n\r\t\0\xff\xfe1a']), max_size=40),
)
def test_any_bytes_give_records_or_an_input_error(tmp_path_factory, name, parts):
    path = tmp_path_factory.getbasetemp() / name
    path.write_bytes(bytes(parts))
    try:
        lines = [record.line for record in read_records(path)]
    except InputError as error:
        assert name in str(error)
    else:
        assert lines == sorted(set(lines))
