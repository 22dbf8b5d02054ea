"""QUIP (Weller et al., 2024) and a text's maximal quotes, as in OLMoTrace (Liu et al., 2025)."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from troth import limits
from troth.errors import InputError
from troth.report import Source
from troth.sources.suffixes.normal import WIDTH, Normalised, normalise
from troth.sources.suffixes.shard import PADDING, QUERY_END, Shard, Stretch, windows
from troth.text.context import CONTEXT_CHARS, context
from troth.text.words import UNSPACED

_MOST_OVERLAP = 10  # past this many times the text's length, quotes are listed end to end
_LETTER = rf"(?:[^\W_{UNSPACED}]|[\u0300-\u036f\u0900-\u0963])"
_IN_WORD = re.compile(
    rf"(?<={_LETTER})(?={_LETTER})|(?<=\d)(?=[.,]\d)|(?<=\d[.,])(?=\d)|(?<=n)(?=['’]t)|(?<=n['’])t"
)


@dataclass(frozen=True)
class Quote:
    """`start` to `end` of the traced text is `source_start` to `source_end` of `source`.

    `source_text` is that stretch as the source has it, between `before` and `after`.
    """

    start: int
    end: int
    source: str
    source_start: int
    source_end: int
    source_text: str
    before: str
    after: str
    page: int | None = None

    def to_dict(self) -> dict[str, Any]:
        """As `Report.quotes` holds it."""
        return {name: value for name, value in asdict(self).items() if value is not None}


@dataclass(frozen=True)
class Trace:
    """`quip` is None for a text under 25 characters. `sources` are the quoted documents, but for
    any that is too long to carry."""

    quip: float | None
    quotes: list[Quote] = field(default_factory=list)
    sources: tuple[Source, ...] = ()


class Origin(NamedTuple):
    """A document. `source` holds its text, unless that is too long to carry."""

    id: str
    source: Source | None
    pages: Sequence[int] = ()


class Originals(Protocol):
    """The documents of some shards as they were given, by number."""

    def read(self, stretch: Stretch) -> str: ...

    def origin(self, document: int) -> Origin: ...


class _Match(NamedTuple):
    start: int  # in characters of the normalised text
    end: int
    part: int
    at: int  # in bytes of that part's shard


@dataclass(frozen=True)
class QuoteIndex:
    """Finds what a text has word for word from some documents. Threads may share one.

    `one + other` searches both, and names a document of `one` where they tie.
    """

    parts: tuple[tuple[Shard, Originals], ...] = ()

    def __add__(self, other: "QuoteIndex") -> "QuoteIndex":
        return QuoteIndex(self.parts + other.parts)

    def __bool__(self) -> bool:
        return bool(self.parts)

    def quip(self, text: str) -> float | None:
        """The share of the text's 25-character windows that some document has, from 0 to 1."""
        return _share(self._found(_Query(normalise(_within_limit(text))), WIDTH))

    def trace(self, text: str, *, least: int = WIDTH) -> Trace:
        """QUIP, and each quote that no longer one contains, in the text's order.

        A quote is whole words from one document, at least `least` characters. Quotes may overlap.
        """
        if not 1 <= least <= WIDTH:
            raise InputError(f"least is {least}; it must be from 1 to {WIDTH}.")
        normal = Normalised(_within_limit(text))
        query = _Query(normal.text)
        found = self._found(query, WIDTH)
        seeds = found if least == WIDTH else self._found(query, least)
        cited = _Cited()
        quotes = [
            quote
            for match in self._matches(query, np.asarray(seeds.any(axis=0)), least)
            if (quote := self._quote(normal, match, least, cited))
        ]
        quotes = _outermost(quotes)
        return Trace(_share(found), quotes, cited.sources({quote.source for quote in quotes}))

    def _found(self, query: "_Query", width: int) -> NDArray[np.bool_]:
        """[part, window]: whether the part has the `width` characters from that position."""
        starts, sizes = query.edges[:-width], query.edges[width:] - query.edges[:-width]
        found = np.zeros((len(self.parts), len(starts)), bool)
        if len(starts):
            keys = windows(query.data + QUERY_END * len(PADDING), int(sizes.max()))[starts]
            for place, (shard, _) in enumerate(self.parts):
                found[place] = shard.common(keys) >= sizes
        return found

    def _matches(self, query: "_Query", found: NDArray[np.bool_], width: int) -> Iterator[_Match]:
        """The maximal matches. Each lies within a run of windows that were found."""
        room = _MOST_OVERLAP * len(query.edges) + 10_000
        runs = np.flatnonzero(np.diff(found, prepend=False, append=False)).reshape(-1, 2).tolist()
        for start, stop in runs:
            stop += width - 1
            while True:
                match = self._longest(query, start, stop)
                yield match
                if match.end >= stop:
                    break
                room -= match.end - match.start
                last = match.end + 1 - width  # the window that reaches one character further
                start = self._next_start(query, match, last) if room > 0 else last

    def _next_start(self, query: "_Query", match: _Match, last: int) -> int:
        """The first place from which a match goes beyond this one."""

        def reaches(start: int) -> bool:
            return self._longest(query, start, match.end + 1).end > match.end

        return bisect_left(range(last), True, match.start + 1, key=reaches)

    def _longest(self, query: "_Query", start: int, stop: int) -> _Match:
        first, last = int(query.edges[start]), int(query.edges[stop])
        found = [shard.longest(query.data, first, last) for shard, _ in self.parts]
        part = max(range(len(found)), key=lambda place: found[place][0])
        length, at = found[part]
        return _Match(start, int(query.edges.searchsorted(first + length, "right")) - 1, part, at)

    def _quote(self, text: Normalised, match: _Match, least: int, cited: "_Cited") -> Quote | None:
        shard, originals = self.parts[match.part]
        size = len(text.text[match.start : match.end].encode())
        stretch = shard.stretch(match.at, match.at + size, 4 * CONTEXT_CHARS)
        source = Normalised(originals.read(stretch))
        shift = len(shard.text[stretch.at : match.at].decode()) - match.start
        start, end = _whole_words(text.text, source.text, shift, match.start, match.end)
        if end - start < least:
            return None
        first, last = source.original(start + shift, end + shift)
        origin = cited.origin(originals, stretch.document)
        return Quote(
            *text.original(start, end),
            origin.id,
            stretch.char + first,
            stretch.char + last,
            source.given[first:last],
            *context(source.given, first, last),
            page=bisect_right(origin.pages, stretch.char + first) or None,
        )


class _Query:
    """A normalised text as UTF-8. `edges` has each character's first byte, and the end."""

    def __init__(self, text: str) -> None:
        self.data = text.encode()
        leading = np.frombuffer(self.data + b" ", np.uint8) & 0xC0 != 0x80
        self.edges = np.flatnonzero(leading)


class _Cited:
    """The documents that one trace names. Two that share an id are told apart."""

    def __init__(self) -> None:
        self._origins: dict[tuple[int, int], Origin] = {}
        self._ids: set[str] = set()

    def origin(self, originals: Originals, document: int) -> Origin:
        key = id(originals), document
        if key not in self._origins:
            origin = originals.origin(document)
            name, repeat = origin.id, 1
            while name in self._ids:
                name = f"{origin.id}#{(repeat := repeat + 1)}"
            self._ids.add(name)
            self._origins[key] = origin._replace(id=name)
        return self._origins[key]

    def sources(self, ids: set[str]) -> tuple[Source, ...]:
        return tuple(
            origin.source.model_copy(update={"id": origin.id})
            for origin in self._origins.values()
            if origin.source is not None and origin.id in ids
        )


def _whole_words(text: str, source: str, shift: int, start: int, end: int) -> tuple[int, int]:
    """The span less any part of a word at its ends, so that "in 1925" does not quote "in 1"."""

    def splits(at: int) -> bool:
        return bool(_IN_WORD.match(text, at) or _IN_WORD.match(source, at + shift))

    # A run of letters as long as a whole window is a quote in itself, and stays.
    first = next((at for at in range(start, min(start + WIDTH, end)) if not splits(at)), start)
    last = next((at for at in range(end, max(end - WIDTH, first), -1) if not splits(at)), end)
    kept = text[first:last]
    return last - len(kept.lstrip()), first + len(kept.rstrip())


def _outermost(quotes: list[Quote]) -> list[Quote]:
    kept: list[Quote] = []
    for quote in sorted(quotes, key=lambda one: (one.start, -one.end)):
        if not kept or quote.end > kept[-1].end:
            kept.append(quote)
    return kept


def _share(found: NDArray[np.bool_]) -> float | None:
    return float(found.any(axis=0).mean()) if found.shape[1] else None


def _within_limit(text: str) -> str:
    limits.require_within(len(text), limits.ANSWER_CHARS, "characters in the text to trace")
    return text
