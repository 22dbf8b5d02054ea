from hypothesis import given
from hypothesis import strategies as st

from troth.sources.passages import split_passages

TEXTS = st.lists(st.sampled_from(["word", " ", ". ", "\n", "\n\n", "# ", "É", "😀", "。"])).map(
    "".join
)


@given(TEXTS, st.integers(1, 40), st.integers(0, 30))
def test_pieces_fit_and_leave_out_only_white_space(text, size, overlap):
    spans = list(split_passages(text, size, overlap))
    covered = {place for start, end in spans for place in range(start, end)}
    assert all(0 < end - start <= size for start, end in spans)
    assert all(place in covered or letter.isspace() for place, letter in enumerate(text))


@given(TEXTS, st.integers(1, 40))
def test_without_overlap_no_character_is_repeated(text, size):
    pieces = [text[start:end] for start, end in split_passages(text, size)]
    assert "".join("".join(pieces).split()) == "".join(text.split())


def test_a_sentence_end_outranks_a_wrapped_line():
    text = "The pump runs at low speed. It stops when the\ntank is full and the valve closes."
    assert text[slice(*next(split_passages(text, 60)))] == "The pump runs at low speed."


def test_a_heading_stays_with_its_section():
    text = "Returns are free for a month.\n\n## Shipping\n\nParcels take two days to arrive."
    assert [text[a:b][:11] for a, b in split_passages(text, 60)] == ["Returns are", "## Shipping"]
