import asyncio
import json

import pytest

import troth
from tests.sources.samples import write
from troth.decide.policy import Policy
from troth.errors import InputError
from troth.report import Report
from troth.views.notebook import render_fragment

TOWER = "The Eiffel Tower was completed in 1889."
FALSE = "The Eiffel Tower was completed in 1925."
RIVER = (
    "The river floods the lower meadows in May, and the footpath by the mill stays closed until "
    "the water has gone down again, which can take three weeks."
)


@pytest.fixture
def corpus(cli, tmp_path):
    docs = write(tmp_path / "docs", {"tower.txt": f"Paris.\n\n{TOWER}", "river.txt": RIVER})
    assert cli("index", docs, "-o", tmp_path / "corpus").status == 0
    return tmp_path / "corpus"


def test_a_quote_is_scored_and_placed_and_never_accepted(cli, corpus):
    report = json.loads(cli("quote", FALSE, "--index", corpus, "--json").out)
    (quote,) = report["quotes"]
    assert (report["signals"], report["trust"]) == ({"quip": 11 / 15}, None)
    assert (quote["source"], quote["source_start"], quote["source_end"]) == (
        "docs/tower.txt",
        8,
        41,
    )
    assert report["sources"][0]["text"][8:41] == FALSE[quote["start"] : quote["end"]]
    assert troth.quote(TOWER, index=corpus).route == "review"


def test_a_default_index_gives_way_to_a_sketch(cli, corpus, monkeypatch):
    cli("index", "-o", corpus, "--sketch")
    monkeypatch.setenv("TROTH_INDEX", str(corpus))
    ran = cli("quote", RIVER, "--sketch", corpus / "strided.sketch", "--json")
    assert json.loads(ran.out)["quotes"][0]["links"] == 2


def test_no_threshold_accepts_an_answer_for_its_quip():
    report = troth.quote(TOWER, TOWER).without_text().model_copy(update={"trust": 1.0})
    assert Policy().decide(report).route == "review"


def test_the_terminal_marks_each_quote_and_shows_it_in_its_source(cli, corpus):
    ran = cli("quote", f"\x1b[2J {FALSE}", "--source", corpus.parent / "docs/tower.txt")
    assert "QUIP 0.55  1 quote" in ran.out and "\x1b" not in ran.out
    assert "<<The Eiffel Tower was completed in>> 1925." in ran.out
    assert "Paris. <<The Eiffel Tower was completed in>> 1889." in ran.out


def test_a_file_gives_a_report_for_each_row_and_a_page(cli, corpus, tmp_path):
    own = "<script>alert(1)</script> stands in this row's own source."
    rows = [{"answer": TOWER}, {"answer": "Yes."}, {"answer": own, "sources": [own]}]
    table = write(tmp_path, {"a.jsonl": "\n".join(map(json.dumps, rows))}) / "a.jsonl"
    ran = cli("quote", "--file", table, "--index", corpus, "--json", "-o", tmp_path / "q.html")
    assert [json.loads(line)["signals"]["quip"] for line in ran.out.splitlines()] == [1, None, 1]
    assert "Mean QUIP 1.00 over 2 answers" in ran.err
    page = (tmp_path / "q.html").read_text()
    assert f'<mark class="quoted" title="quoted">{TOWER}</mark>' in page
    assert f"Paris.\n\n<span>{TOWER}</span>" in page and "<script>alert" not in page


def test_no_text_keeps_only_offsets(cli, corpus):
    for flags in (["--json"], []):
        ran = cli("quote", FALSE, "--index", corpus, "--no-text", *flags)
        assert "docs/tower.txt" in ran.out
        assert not any(word in ran.out for word in ("Eiffel", "Paris", "1889"))


def test_a_sketch_is_written_and_queried_alone(cli, corpus):
    assert "strided.sketch" in cli("index", "-o", corpus, "--sketch").out
    cli("index", "-o", corpus, "--sketch-form", "quip")
    assert "chain of 2 links" in cli("quote", RIVER, "--sketch", corpus / "strided.sketch").out
    assert "QUIP 0.73" in cli("quote", FALSE, "--sketch", corpus / "quip.sketch").out
    ran = cli("index", corpus.parent / "docs/river.txt", "-o", corpus, "--sketch")
    assert "quip.sketch describes the corpus as it was" in ran.err


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["quote", TOWER], "--index DIR"),
        (["quote", "--index", "c"], "either a TEXT"),
        (["quote", TOWER, "--index", "nowhere"], "not a corpus"),
        (["quote", TOWER, "--sketch", "nowhere"], "Cannot read"),
        (["quote", TOWER, "--sketch", "s", "--index", "c"], "alone"),
        (["index", "-o", "c", "--sketch-form", "dense"], "strided or quip"),
        (["index", "-o", "c", "--sketch", "--false-positives", "5"], "from 1e-9"),
        (["index", "-o", "c", "--false-positives", "0.01"], "goes with --sketch"),
    ],
)
def test_a_mistake_is_named(cli, args, message):
    ran = cli(*args)
    assert (ran.status, message in ran.err) == (2, True)


def test_the_function_takes_sources_and_says_when_it_has_none():
    assert asyncio.run(troth.aquote(FALSE, [RIVER, TOWER])).quotes[0]["source"] == "1"
    assert troth.quote(FALSE).code == "cannot_judge.no_sources"
    with pytest.raises(InputError, match="troth index"):
        troth.quote(FALSE, index=lambda query: [TOWER])


def test_the_audit_is_shown_in_the_terminal_and_the_page(cli, tmp_path):
    answer = 'The guide says "The Eiffel Tower was finished in 1889" [1].'
    source = write(tmp_path, {"tower.txt": TOWER}) / "tower.txt"
    command = ("check", "--answer", answer, "--source", source, "--checker", "fast")
    out = cli(*command).out
    assert "altered quotation  tower.txt" in out and "citations: precision" in out
    page = render_fragment(Report.model_validate_json(cli(*command, "--json").out))
    assert ">altered<" in page and "Cites [1] → tower.txt" in page
