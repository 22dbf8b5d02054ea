import json
import random
import shutil
import string
from pathlib import Path

import pytest

import troth
from tests.sources.samples import write
from troth.errors import InputError
from troth.sources.build import build_corpus
from troth.sources.sketch import Sketch, sketch_corpus, write_sketch

FIXTURES = Path(__file__).parents[1] / "fixtures"
# What the sketches in the fixtures were made from.
STORED = (
    "The café by the north gate opens at nine, and its terrace closes when the wind is strong. "
    "Visitors who arrive by boat should show their tickets at the landing stage 😀 before they eat."
)


def noise(seed, size, alphabet=string.ascii_letters + "é語😀"):
    return "".join(random.Random(seed).choices(alphabet, k=size))


def sketch_of(folder, texts, **options):
    write_sketch(folder / "a.sketch", lambda: texts, **options)
    return Sketch(folder / "a.sketch")


def test_every_copy_of_99_characters_is_found_and_the_file_is_small(tmp_path):
    texts = [noise(seed, 50_049) for seed in range(2)]
    sketch = sketch_of(tmp_path, texts)
    for start in (*range(120), *range(49_850, 49_951)):
        assert sketch.match(texts[1][start : start + 99]).chains
    assert (tmp_path / "a.sketch").stat().st_size < 0.04 * 100_000


def test_a_chain_ends_at_the_first_miss_and_keeps_the_given_offsets(tmp_path):
    text = noise(0, 300)
    sketch = sketch_of(tmp_path, [text], false_positives=1e-9)
    found = sketch.match(f"  a \t b{text[:120]}?{text[121:]}")
    assert [(c.start, c.end, c.links) for c in found.chains] == [(7, 107, 2), (157, 307, 3)]
    assert (found.quip, found.covered) == (None, 250 / 303)


@pytest.mark.parametrize(("form", "size"), [("strided", 200_000), ("quip", 5_000)])
def test_the_false_positive_rate_is_as_stated(tmp_path, form, size):
    sketch = sketch_of(tmp_path, [noise(1, size)], form=form, false_positives=0.01)
    assert sketch.hits(noise(2, 100_000)).mean() == pytest.approx(0.01, rel=0.2)


def test_the_stride_one_form_gives_quip(tmp_path):
    sketch = sketch_of(tmp_path, ["The Eiffel  Tower was completed in 1889."], form="quip")
    assert sketch.match("The Eiffel Tower was completed in 1925.").quip == 11 / 15
    assert sketch.match("The Eiffel Tower").quip is None


def test_no_tile_is_lost_between_batches(tmp_path, monkeypatch):
    monkeypatch.setattr("troth.sources.sketch._TILES_AT_ONCE", 3)
    text = noise(3, 1000)
    assert sketch_of(tmp_path, [text], form="quip").match(text).quip == 1
    assert sketch_of(tmp_path, [text]).match(text).chains[0].links == 20


def test_a_sketch_is_handed_over_without_the_corpus_or_its_words(tmp_path):
    build_corpus(write(tmp_path / "docs", {"a.txt": STORED}), tmp_path / "corpus")
    handed = shutil.move(sketch_corpus(tmp_path / "corpus"), tmp_path / "handed")
    shutil.rmtree(tmp_path / "corpus")
    report = troth.quote(STORED, sketch=handed)
    assert [(q["start"], q["source"], q["links"]) for q in report.quotes] == [(0, None, 3)]
    assert not any(word in handed.read_bytes() for word in (b"terrace", b"a.txt"))


def test_sketches_of_format_1_still_open():
    strided, quip = (Sketch(FIXTURES / f"sketch-1-{form}.sketch") for form in ("strided", "quip"))
    assert [chain.links for chain in strided.match(STORED).chains] == [3]
    assert (quip.match(STORED).quip, quip.match(STORED[::-1]).quip) == (1, 0)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda data: data[:-1], "cut short"),
        (lambda data: data.replace(b"\n", b"\r\n"), "as binary"),
        (lambda data: data.replace(b'"format":1', b'"format":2'), "upgrade Troth"),
        (lambda data: data.replace(b'"hashes":10', b'"hashes":0'), "not a sketch"),
        (lambda data: b"", "not a sketch"),
        (lambda data: json.dumps({"format": 1}).encode(), "not a sketch"),
    ],
)
def test_a_damaged_sketch_is_refused(tmp_path, change, message):
    (tmp_path / "a").write_bytes(change((FIXTURES / "sketch-1-strided.sketch").read_bytes()))
    with pytest.raises(InputError, match=message):
        Sketch(tmp_path / "a")


def test_a_sketch_that_could_find_nothing_is_not_written(tmp_path):
    with pytest.raises(InputError, match="50 characters"):
        sketch_of(tmp_path, ["Too short."])
