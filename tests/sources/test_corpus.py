import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.sources.samples import pdf, write
from troth.errors import InputError
from troth.sources.build import build_corpus
from troth.sources.corpus import Corpus

LONG = "".join(f"Section {n} describes part p{n}x of the engine. " * 12 + "\n\n" for n in range(9))
FILES = {
    "manual.pdf": pdf("Unpack the pump.", "Close the valve before cleaning."),
    "faq.csv": "id,title,text\nr1,Refunds,They take five days.\n",
    "long.txt": LONG,
    "band.txt": "The Who",
    "cafe.txt": "Le Cafe\u0301 a une ﬁlature.",
    "tokyo.txt": "東京タワーは1958年に完成した。",
    "pets/a.txt": "A dog is allowed in the rooms for a small nightly charge.",
    "pets/b.txt": "Bring the signed form. Bring the receipt to the hotel.",
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    work = tmp_path_factory.mktemp("corpus")
    build_corpus(write(work / "docs", FILES), work / "corpus")
    return work / "corpus"


@pytest.fixture(scope="module")
def corpus(folder):
    return Corpus(folder)


@pytest.mark.parametrize(
    ("query", "place"),
    [
        ("When are valves closed?", "docs/manual.pdf, page 2"),
        ("refund", "docs/faq.csv, r1"),
        ("the who", "docs/band.txt"),
        ("CAFÉ", "docs/cafe.txt"),
        ("filature", "docs/cafe.txt"),
        ("東京", "docs/tokyo.txt"),
        ('valve AND -(file:"x"^', "docs/manual.pdf, page 2"),
    ],
)
def test_the_best_hit_cites_its_place(corpus, query, place):
    assert corpus.find(query)[0].id == place


def test_a_passage_knows_where_it_stands_in_its_document(corpus):
    (hit,) = corpus.find("p7x")
    assert hit.id.startswith("docs/long.txt, passage ")
    assert hit.offset > 0
    assert LONG[hit.offset : hit.offset + len(hit.text)] == hit.text


def test_no_match_is_an_empty_list(corpus):
    assert corpus.find("zeppelin") == corpus.find("") == corpus.find("valve", 0) == []


@given(query=st.text(st.characters()), limit=st.integers(0, 10**12))
def test_any_text_is_a_query(corpus, query, limit):
    assert len(corpus.find(query + "\ud800 engine", limit)) >= min(limit, 1)


def test_a_folder_that_is_no_corpus_says_how_to_build_one(tmp_path):
    with pytest.raises(InputError, match="troth index"):
        Corpus(tmp_path / "missing")


@pytest.mark.slow
def test_reranking_prefers_meaning_to_shared_words(folder, corpus):
    query = "Is it allowed to bring my puppy or cat?"
    assert corpus.find(query)[0].id == "docs/pets/b.txt"
    assert Corpus(folder, rerank=True).find(query)[0].id == "docs/pets/a.txt"
