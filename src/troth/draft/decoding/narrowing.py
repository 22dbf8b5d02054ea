"""Narrows sources to what a model can read at once."""

from bisect import bisect_left
from collections.abc import Callable, Sequence

from troth.report import Source
from troth.sources.evidence import ranker
from troth.sources.passages import split_passages

_PIECE_CHARS = 400


def narrowed(
    sources: Sequence[Source], query: str, fits: Callable[[Sequence[Source]], bool]
) -> list[Source]:
    """As many of the passages closest to `query` as fit, in their sources' order; perhaps none."""
    pieces = [
        source.model_copy(update={"text": source.text[start:end]})
        for source in sources
        for start, end in split_passages(source.text, _PIECE_CHARS)
    ]
    places = {(piece.id, piece.text): place for place, piece in enumerate(pieces)}
    ranked = list(dict.fromkeys(places[one.id, one.text] for one in ranker(pieces)(query)))

    def best(count: int) -> list[Source]:
        return [pieces[place] for place in sorted(ranked[:count])]

    counts = range(1, len(ranked) + 1)
    return best(bisect_left(counts, True, key=lambda count: not fits(best(count))))
