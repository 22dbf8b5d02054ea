import json

import pytest

from tests.sources.samples import pdf, write


def test_index_says_what_it_did_and_what_it_skipped(cli, tmp_path):
    docs = write(tmp_path / "docs", {"a.txt": "One.", "b.txt": "Two.", "c\x1b.png": "x"})
    ran = cli("index", docs, "-o", tmp_path / "corpus")
    assert (ran.status, "2 documents, 2 passages" in ran.out) == (0, True)
    assert "Skipped docs/c␛.png" in ran.err
    (docs / "b.txt").unlink()
    ran = cli("index", docs, "-o", tmp_path / "corpus")
    assert "1 removed, 1 unchanged" in ran.out
    assert "Removed docs/b.txt" in ran.err


def test_a_table_without_text_is_refused_with_the_remedy(cli, tmp_path):
    command = [
        "index",
        write(tmp_path, {"a.csv": "k,body\n1,Hi\n"}) / "a.csv",
        "-o",
        tmp_path / "c",
    ]
    ran = cli(*command)
    assert (ran.status, "--column text=NAME" in ran.err) == (2, True)
    assert cli(*command, "--column", "text=body").status == 0


def test_check_finds_each_claims_page(cli, tmp_path):
    pages = pdf("The pump weighs 12 kg.", "The warranty lasts 24 months.")
    answer = {"answer": "The pump weighs 12 kg. The warranty lasts 36 months."}
    write(tmp_path, {"manual.pdf": pages, "answers.jsonl": json.dumps(answer)})
    cli("index", tmp_path / "manual.pdf", "-o", tmp_path / "c")
    ran = cli(
        "check", tmp_path / "answers.jsonl", "--index", tmp_path / "c", "--checker=fast", "--json"
    )
    assert [(c["verdict"], c["evidence"][0]["source"]) for c in json.loads(ran.out)["claims"]] == [
        ("supported", "manual.pdf, page 1"),
        ("contradicted", "manual.pdf, page 2"),
    ]


@pytest.mark.parametrize("command", ["check", "ask"])
def test_an_output_never_replaces_the_corpus_being_searched(cli, tmp_path, command):
    (tmp_path / "tower.txt").write_text("The tower opened in 1889.")
    folder = tmp_path / "searched"
    assert cli("index", tmp_path / "tower.txt", "-o", folder).status == 0
    record = folder / "corpus.json"
    before = record.read_bytes()
    ran = cli(
        command, "--answer", "It opened.", "--index", folder, "--checker", "fast", "-o", record
    )
    assert ran.status == 2 and "also an input" in ran.err
    assert record.read_bytes() == before
