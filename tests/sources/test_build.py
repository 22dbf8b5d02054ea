import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.sources.samples import pdf, write
from troth.errors import InputError, SetupError
from troth.sources import documents, keywords
from troth.sources.build import build_corpus
from troth.sources.corpus import Corpus

FILLER = {f"filler/{n}.txt": f"Filler number {n}." for n in range(30)}


@pytest.fixture
def docs(tmp_path):
    files = {"tower.txt": "The tower opened in 1889.", "river.md": "The river floods in May."}
    return write(tmp_path / "docs", files | FILLER)


@pytest.fixture
def folder(docs, tmp_path):
    build_corpus(docs, tmp_path / "corpus")
    return tmp_path / "corpus"


def texts(folder, query):
    return [passage.text for passage in Corpus(folder).find(query)]


def test_a_second_run_reads_only_what_changed(docs, folder, monkeypatch):
    write(docs, {"tower.txt": "The tower opened in 1890.", "new.txt": "A new bridge."})
    (docs / "river.md").unlink()
    read, real = [], documents.read_documents
    monkeypatch.setattr(documents, "read_documents", lambda *a: read.append(a[1]) or real(*a))
    changes = build_corpus(docs, folder)
    assert read == ["docs/new.txt", "docs/tower.txt"]
    assert (changes.added, changes.changed) == (["docs/new.txt"], ["docs/tower.txt"])
    assert changes.removed == ["docs/river.md"]
    assert texts(folder, "tower river") == ["The tower opened in 1890."]


def test_a_change_is_seen_when_size_and_date_are_the_same(docs, folder):
    before = (docs / "tower.txt").stat()
    write(docs, {"tower.txt": "The tower opened in 1898."})
    os.utime(docs / "tower.txt", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert build_corpus(docs, folder).changed == ["docs/tower.txt"]


def test_nothing_is_written_when_nothing_changed(docs, folder):
    write(docs, {"bad.pdf": "not a PDF"})
    assert build_corpus(docs, folder).passages == 32
    assert [path.name for path in folder.glob("generation-*")] == ["generation-1"]


@settings(max_examples=5)
@given(st.lists(st.dictionaries(st.sampled_from("abc"), st.sampled_from("xyz")), max_size=3))
def test_any_history_of_updates_ends_as_the_files_are(states):
    with tempfile.TemporaryDirectory() as work:
        docs, folder = write(Path(work, "docs"), FILLER), Path(work, "corpus")
        for state in states:
            for path in docs.glob("*.txt"):
                path.unlink()
            files = {f"{name}.txt": f"marker {word}" for name, word in state.items()}
            build_corpus(write(docs, files), folder)
            found = Corpus(folder).find("marker", 10)
            assert sorted((Path(s.uri).name, s.text) for s in found) == sorted(files.items())


def test_what_is_skipped_is_named_and_the_rest_is_indexed(docs):
    bad = {"photo.png": b"\x89", ".git/config": "x", "scan.pdf": pdf("Words.", None)}
    write(docs, bad | {"rows.csv": "id,text\n1,\n2,Kept\n", "numbers.csv": "a,b\n1,2\n"})
    (docs / "loop").symlink_to(docs)
    os.mkfifo(docs / "pipe.txt")
    build_corpus(docs, docs / "corpus")
    write(docs, {"scan.pdf": pdf("Other words.", None), "rows.csv": "id,text\n1,\n2,Still kept\n"})
    assert {name for name, _ in build_corpus(docs, docs / "corpus").skipped} == {
        *(f"docs/{n}" for n in ("photo.png", ".git", "numbers.csv", "loop", "pipe.txt", "corpus")),
        "part of docs/scan.pdf",
        "part of docs/rows.csv",
    }
    assert texts(docs / "corpus", "kept") == ["Still kept"]


def test_names_do_not_depend_on_the_working_directory(docs, folder, monkeypatch):
    monkeypatch.chdir(docs)
    assert len(build_corpus(".", folder).unchanged) == 32


def test_a_mistyped_or_empty_path_leaves_the_corpus_alone(folder, tmp_path):
    (tmp_path / "empty").mkdir()
    with pytest.raises(InputError, match="does not exist"):
        build_corpus(tmp_path / "dcos", folder)
    with pytest.raises(InputError, match="nothing to index"):
        build_corpus(tmp_path / "empty", folder)
    assert texts(folder, "tower") == ["The tower opened in 1889."]


def test_a_folder_of_other_files_is_not_written_to(docs):
    before = sorted(docs.iterdir())
    with pytest.raises(InputError, match="other than a corpus"):
        build_corpus(docs, docs)
    assert sorted(docs.iterdir()) == before


def test_two_builds_do_not_run_at_once(docs, folder):
    def rival(*_):
        with pytest.raises(SetupError, match="Another"):
            build_corpus(docs, folder)
        seen.append(texts(folder, "tower"))

    seen = []
    build_corpus([docs / "river.md"], folder, progress=rival)
    assert seen[-1] == ["The tower opened in 1889."]


def test_an_open_reader_keeps_its_generation(docs, folder):
    reader = Corpus(folder)
    build_corpus([docs / "river.md"], folder)
    assert reader.find("tower")[0].text == "The tower opened in 1889."
    assert texts(folder, "tower") == []


@pytest.mark.parametrize("stage", ["Reading", "Indexing"])
def test_a_killed_build_leaves_the_old_corpus_and_the_next_one_recovers(docs, folder, stage):
    write(docs, {"tower.txt": "The tower opened in 1890."})
    script = (
        "import os, sys; from troth.sources.build import build_corpus;"
        "build_corpus(*sys.argv[1:3], progress=lambda s, *_: s == sys.argv[3] and os._exit(9))"
    )
    assert subprocess.run([sys.executable, "-c", script, docs, folder, stage]).returncode == 9
    assert texts(folder, "tower") == ["The tower opened in 1889."]
    build_corpus(docs, folder)
    assert texts(folder, "tower") == ["The tower opened in 1890."]
    assert len(list(folder.glob("generation-*"))) == 1


@pytest.mark.parametrize("trouble", ["deleted", "damaged", "outdated"])
def test_the_search_index_is_rebuilt_from_the_stored_documents(docs, folder, monkeypatch, trouble):
    shutil.rmtree(docs)
    if trouble == "deleted":
        shutil.rmtree(folder / "generation-1/search")
    elif trouble == "damaged":
        (folder / "generation-1/search/meta.json").write_text("{")
    else:
        monkeypatch.setattr(keywords, "VERSION", keywords.VERSION + 1)
    assert texts(folder, "tower") == ["The tower opened in 1889."]
    assert (folder / "generation-2").exists()


def test_a_rebuild_removes_every_trace_of_a_deleted_file(docs, folder):
    (docs / "river.md").unlink()
    build_corpus(docs, folder)
    build_corpus([], folder)
    assert not any(b"flood" in path.read_bytes() for path in folder.rglob("*") if path.is_file())


def test_a_read_only_corpus_is_searched_without_writing_to_it(folder, monkeypatch):
    for lock in list(folder.rglob("*.lock")):
        lock.unlink()
    monkeypatch.setattr(os, "access", lambda *_: False)  # permissions do not bind root
    assert texts(folder, "tower") == ["The tower opened in 1889."]
    assert not list(folder.rglob("*.lock"))


def test_a_later_format_is_refused_and_left_alone(docs, folder):
    manifest = json.loads((folder / "corpus.json").read_text())
    (folder / "corpus.json").write_text(json.dumps(manifest | {"format": 99}))
    for use in (lambda: Corpus(folder), lambda: build_corpus(docs, folder)):
        with pytest.raises(InputError, match="upgrade Troth"):
            use()
    assert (folder / "generation-1/documents.db").exists()


def test_a_corpus_of_format_1_still_opens(tmp_path):
    folder = shutil.copytree(Path(__file__).parents[1] / "fixtures/corpus-1", tmp_path / "corpus")
    assert Corpus(folder).find("valve")[0].id == "manual.pdf, page 2"
