"""The quote index in a corpus's folder."""

import json
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.sources.samples import pdf, write
from troth.errors import InputError, SetupError
from troth.sources.build import build_corpus
from troth.sources.corpus import Corpus
from troth.sources.evidence import Library
from troth.sources.load import as_retriever
from troth.sources.quotes import open_quotes, quotes_behind
from troth.sources.store import Store
from troth.sources.suffixes import stored

FIXTURE = Path(__file__).parents[1] / "fixtures/corpus-1"


def line(number):
    return f"Document number {number} says that gate {number} opens at {number} o'clock."


@pytest.fixture
def docs(tmp_path):
    return write(tmp_path / "docs", {f"{n}.txt": line(n) for n in range(8)})


@pytest.fixture
def folder(docs, tmp_path):
    build_corpus(docs, tmp_path / "corpus", shard_mb=130 / 2**20)  # two documents in each
    return tmp_path / "corpus"


@pytest.fixture
def released(folder):
    """A corpus as the first release wrote it: with a search index, and none for quotes."""
    manifest = json.loads((folder / "corpus.json").read_text())
    del manifest["indexes"]["quotes"]
    (folder / "corpus.json").write_text(json.dumps(manifest))
    shutil.rmtree(folder / "generation-1/quotes")
    return folder


@pytest.fixture
def read_only(monkeypatch, tmp_path):
    monkeypatch.setenv("TROTH_CACHE", str(tmp_path / "cache"))
    return lambda: monkeypatch.setattr(os, "access", lambda *_: False)  # root ignores permissions


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def sources(folder, text):
    return [quote.source for quote in open_quotes(folder).trace(text).quotes]


def test_every_shard_is_searched(folder):
    assert len(list(folder.glob("*/quotes/*.text"))) == 4
    assert sources(folder, f"{line(7)} {line(0)}") == ["docs/7.txt", "docs/0.txt"]


def test_an_update_sorts_only_the_shards_that_changed(docs, folder, monkeypatch):
    reader = open_quotes(folder)
    (docs / "2.txt").unlink()
    write(docs, {"9.txt": line(9)})
    read, real = [], Store.text
    monkeypatch.setattr(Store, "text", lambda *a: read.append(real(*a)) or read[-1])
    build_corpus(docs, folder)
    assert read == [line(3), line(9)]
    assert [sources(folder, line(n)) for n in (0, 2, 9)] == [["docs/0.txt"], [], ["docs/9.txt"]]
    assert reader.trace(line(2)).quotes[0].source_text == line(2)


def test_offsets_hold_deep_in_a_long_document_that_is_not_carried(tmp_path):
    passage = "Le café  du\tport 😀 ouvre\n\n  à neuf heures précises."
    text = "\n " + "Écume  😀 et   sel.\n\n" * 15_000 + passage + " Fin."
    build_corpus(write(tmp_path / "d", {"a.txt": text}), tmp_path / "c")
    answer = "😀😀:  Le café du port 😀 ouvre\nà neuf   heures précises."
    trace = open_quotes(tmp_path / "c").trace(answer)
    (quote,) = trace.quotes
    assert (text[quote.source_start : quote.source_end], quote.start) == (passage, 5)
    assert (quote.end, quote.after, trace.sources) == (len(answer), " Fin.", ())


def test_a_quote_names_its_page_and_rows_with_one_id_are_told_apart(tmp_path):
    rows = f"id,text\nx,{line(1)}\nx,{line(2)}\n"
    build_corpus(
        write(tmp_path / "d", {"a.pdf": pdf(line(3), line(4)), "b.csv": rows}), tmp_path / "c"
    )
    trace = open_quotes(tmp_path / "c").trace(" / ".join(map(line, (4, 1, 2))))
    assert [(q.source, q.page) for q in trace.quotes] == [
        ("d/a.pdf", 2),
        ("d/b.csv, x", None),
        ("d/b.csv, x#2", None),
    ]
    for quote, source in zip(trace.quotes, trace.sources, strict=True):
        assert source.text[quote.source_start : quote.source_end] == quote.source_text


def test_a_released_corpus_is_searched_as_it_is_and_gains_an_index_when_quoted(released):
    before = files(released)
    corpus = Corpus(released)
    assert all(path.read_bytes() == data for path, data in before.items())
    assert corpus.quotes.quip(line(1)) == 1
    assert "quotes" in json.loads((released / "corpus.json").read_text())["indexes"]
    assert corpus.find("gate 5")[0].text == Corpus(released).find("gate 5")[0].text == line(5)


def test_indexing_a_released_corpus_again_adds_the_index(docs, released):
    assert len(build_corpus(docs, released).unchanged) == 8
    assert (released / "generation-2/quotes/0.text").exists()


@pytest.mark.parametrize("writable", [True, False])
def test_the_corpus_of_format_1_gains_an_index(tmp_path, read_only, writable):
    folder = shutil.copytree(FIXTURE, tmp_path / "corpus")
    before = files(folder)
    if not writable:
        read_only()
    passage = Corpus(folder).find("valve")[0].text
    quote = open_quotes(folder).trace(passage, least=5).quotes[0]
    assert (quote.source, quote.page, quote.source_text) == ("manual.pdf", 2, passage)
    assert (files(folder) == before) is not writable


def test_the_index_of_a_read_only_corpus_is_built_once(released, read_only, monkeypatch):
    read_only()
    assert sources(released, line(1)) == ["docs/1.txt"]
    monkeypatch.delattr(stored, "write_shards")
    assert sources(released, line(2)) == ["docs/2.txt"]


def test_with_nowhere_to_write_the_error_names_the_remedy(released, read_only, tmp_path):
    read_only()
    (tmp_path / "cache").write_text("a file")
    with pytest.raises(SetupError, match="TROTH_CACHE"):
        open_quotes(released)


@pytest.mark.parametrize("name", ["1.text", "1.suffixes.npy", "1.anchors.npy"])
@pytest.mark.parametrize("kept", [0, -3])
def test_a_file_that_was_cut_short_is_rebuilt(folder, name, kept):
    path = folder / "generation-1/quotes" / name
    path.write_bytes(path.read_bytes()[:kept])
    assert sources(folder, line(3)) == ["docs/3.txt"]


def test_threads_share_an_index(folder):
    index = open_quotes(folder)
    with ThreadPoolExecutor(4) as pool:
        traces = list(pool.map(index.trace, [line(n % 8) for n in range(40)]))
    assert [one.quotes[0].source for one in traces] == [f"docs/{n % 8}.txt" for n in range(40)]


def test_a_library_leads_to_the_index_of_its_corpus(folder):
    assert quotes_behind(Library(as_retriever([folder, lambda query: []]))).quip(line(1)) == 1
    assert not quotes_behind(Library()) and not quotes_behind(as_retriever(lambda query: []))


def test_a_shard_size_out_of_range_is_refused(docs, tmp_path):
    with pytest.raises(InputError, match="shard"):
        build_corpus(docs, tmp_path / "c", shard_mb=0)
