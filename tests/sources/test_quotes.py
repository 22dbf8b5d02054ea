import json
import re
import tempfile
from itertools import pairwise
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.sources.samples import write
from troth.errors import LimitError
from troth.report import Source
from troth.sources.build import build_corpus
from troth.sources.quotes import normalise, open_quotes, quotes_of
from troth.sources.suffixes import shard

TOWER = "The Eiffel Tower was completed in 1889."


def published(text):
    text = re.sub(r"[^\S\r\n]+", " ", re.sub(r"[\r\n]+", "\n", text))
    return re.sub(r"\n ", "\n", text).strip()


def brute_quip(text, documents):
    text, documents = published(text), [published(one) for one in documents]
    found = [any(text[i : i + 25] in one for one in documents) for i in range(len(text) - 24)]
    return sum(found) / len(found) if found else None


def index_of(*texts):
    return quotes_of(Source(id=str(number), text=text) for number, text in enumerate(texts))


def quoted(text, *sources, **options):
    return [text[q.start : q.end] for q in index_of(*sources).trace(text, **options).quotes]


@st.composite
def copies(draw, alphabet):
    """Documents, and a text spliced from stretches of them and noise."""
    texts = st.text(alphabet, min_size=30, max_size=150).filter(str.strip)
    documents = draw(st.lists(texts, min_size=1, max_size=4))
    text = ""
    for _ in range(draw(st.integers(1, 4))):
        whole, start = (
            draw(st.sampled_from(["".join(documents), *documents])),
            draw(st.integers(0, 60)),
        )
        text += whole[start : start + draw(st.integers(20, 90))] + draw(
            st.text(alphabet, max_size=2)
        )
    return documents, text


AWKWARD = st.sampled_from("ab.é\u0301😀😁語\0\x7f  \t\r\n\u00a0\u2028\x1c")
ANY = st.one_of(AWKWARD, AWKWARD, st.characters(exclude_categories=["Cs"]))


def test_the_published_example_of_quip():
    trace = index_of(TOWER).trace("The Eiffel Tower was completed in 1925.")
    assert trace.quip == 11 / 15
    assert [(q.start, q.end, q.source_start, q.source_end) for q in trace.quotes] == [
        (0, 33, 0, 33)
    ]


def test_the_published_example_of_maximal_spans():
    assert quoted("a b c d e z", "a b c x b c d e", least=1) == ["a b c", "b c d e"]


@pytest.mark.parametrize(
    "text", ["", " ", TOWER[:24], f"The    Eiffel\n\n\nTower was com{' ' * 9}"]
)
def test_a_short_text_has_no_quip(text):
    trace = index_of(TOWER).trace(text)
    assert (trace.quip, trace.quotes) == (None, [])


@given(st.text(AWKWARD))
def test_normalising_follows_the_published_steps(text):
    assert normalise(text) == published(text)


@given(copies(ANY))
def test_quip_equals_brute_force_and_offsets_are_exact(case):
    documents, text = case
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(shard, "_BLOCK_CHARS", 7)
        trace = index_of(*documents).trace(text)
    assert trace.quip == brute_quip(text, documents)
    for quote in trace.quotes:
        there = documents[int(quote.source)][quote.source_start : quote.source_end]
        assert there == quote.source_text == there.strip()
        assert published(text[quote.start : quote.end]) == published(there)


@given(copies(st.sampled_from("語言😀😁")))
def test_without_words_the_quotes_are_exactly_the_maximal_matches(case):
    documents, text = case
    expected = []
    for start in range(len(text)):
        end = start
        while end < len(text) and any(text[start : end + 1] in one for one in documents):
            end += 1
        if end - start >= 25 and (not expected or end > expected[-1][1]):
            expected.append((start, end))
    assert [(q.start, q.end) for q in index_of(*documents).trace(text).quotes] == expected


@settings(max_examples=8)
@given(copies(AWKWARD))
def test_shards_on_disk_give_what_memory_gives(case):
    documents, text = case
    rows = "\n".join(json.dumps({"id": str(n), "text": one}) for n, one in enumerate(documents))
    with tempfile.TemporaryDirectory() as work:
        build_corpus(write(Path(work), {"a.jsonl": rows}) / "a.jsonl", f"{work}/c", shard_mb=1e-4)
        trace = open_quotes(f"{work}/c").trace(text)
    assert trace.quip == brute_quip(text, documents)
    for quote in trace.quotes:
        document = documents[int(quote.source.removeprefix("a.jsonl, "))]
        assert document[quote.source_start : quote.source_end] == quote.source_text
        assert published(text[quote.start : quote.end]) == published(quote.source_text)


def test_a_quote_never_spans_two_documents():
    halves = "The first document ends like this,", "and the second one begins like that."
    assert quoted(" ".join(halves), *halves) == list(halves)
    assert (
        index_of("0123456789 abcdefghij", "klmnopqrstuvwxyz").quip("0123456789 abcdefghij klmno")
        == 0
    )


@pytest.mark.parametrize(
    ("text", "source", "expected"),
    [
        (
            "legal to park in front of the gate",
            "illegal to park in front of the gate",
            "to park in front of the gate",
        ),
        (
            "The usual daily dose for adults is 2.5 mg",
            "The usual daily dose for adults is 2.7 mg",
            "The usual daily dose for adults is",
        ),
        (
            "Holders of a weekend ticket can enter",
            "Holders of a weekend ticket can't enter",
            "Holders of a weekend ticket",
        ),
    ],
)
def test_part_of_a_word_or_number_is_not_marked_as_quoted(text, source, expected):
    assert quoted(text, source) == [expected]


def test_a_text_that_repeats_itself_is_covered_by_few_quotes():
    text = "ha " * 60_000
    quotes = index_of("ha " * 10_000).trace(text).quotes
    assert len(quotes) < 200
    assert (quotes[0].start, quotes[-1].end) == (0, len(text) - 1)
    assert all(one.end >= other.start for one, other in pairwise(quotes))


def test_a_text_past_the_limit_is_refused():
    with pytest.raises(LimitError):
        index_of(TOWER).trace("a" * 200_001)
