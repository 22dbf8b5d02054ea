"""A Data Portrait (Marone and Van Durme, 2023): a Bloom filter over stretches of a corpus.

The file is one line of JSON, then the bits. It is queried alone, and holds no text.

    strided   each document in tiles of 50 characters. Small; finds any copy of 99 or more
    quip      every window of 25 characters. It estimates QUIP, and is larger than the text
"""

import hashlib
import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import cache
from os import PathLike
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from pydantic import Field, ValidationError

from troth import limits
from troth.errors import InputError
from troth.io.atomic import replacing
from troth.report import Record
from troth.sources.suffixes.normal import WIDTH, Normalised, normalise

FORMAT = 1
FORMS = {"strided": (50, 50), "quip": (WIDTH, 1)}  # the width of a tile, and the step to the next
FALSE_POSITIVES = 0.001

_HEADER_BYTES = 4096
_TILES_AT_ONCE = 2**16
_LEAST_BITS = 512


class Header(Record):
    """`false_positives` is the chance that a stretch which the corpus lacks is taken for a tile."""

    troth: Literal["sketch"] = "sketch"
    format: int = FORMAT
    width: int = Field(ge=1, le=1000)
    stride: int = Field(ge=1, le=1000)
    bits: int = Field(ge=8, multiple_of=8)
    hashes: int = Field(ge=1, le=64)
    false_positives: float = Field(gt=0, lt=1)


@dataclass(frozen=True)
class Chain:
    """`links` tiles in a row were found, which cover `start` to `end` of the text."""

    start: int
    end: int
    links: int

    def to_dict(self) -> dict[str, Any]:
        """As `Report.quotes` holds it. A sketch cannot name a source."""
        unknown = dict.fromkeys(("source", "source_start", "source_end"))
        return {"start": self.start, "end": self.end, **unknown, "links": self.links}


@dataclass(frozen=True)
class Matches:
    """`quip` is None unless the sketch has that form. `covered` is the text's share in chains."""

    quip: float | None
    covered: float | None
    chains: list[Chain]


class Sketch:
    """An open sketch file. Threads may share one."""

    def __init__(self, path: str | PathLike[str]) -> None:
        try:
            with Path(path).open("rb") as file:
                line = file.readline(_HEADER_BYTES)
            self.header = _header(line, path)
            size = len(line) + self.header.bits // 8
            if Path(path).stat().st_size != size or line.endswith(b"\r\n"):
                raise InputError(f"{path} is cut short or was changed. Copy it again, as binary.")
            self._bits = np.asarray(np.memmap(path, np.uint8, "r", offset=len(line)))
        except OSError as error:
            raise InputError(f"Cannot read the sketch {path}: {error.strerror}.") from error

    def hits(self, normal: str) -> NDArray[np.bool_]:
        """For each position of a normalised text, whether a tile seems to start there."""
        tiles = _hashes(_codes(normal), self.header.width, 1)
        found = np.ones(len(tiles), bool)
        for byte, bit in _places(tiles, self.header):
            found &= self._bits[byte] & bit != 0
        return found

    def match(self, text: str) -> Matches:
        """Hits one stride apart are chained. A chain ends at the first miss."""
        limits.require_within(len(text), limits.ANSWER_CHARS, "characters in the text to trace")
        normal, width, stride = Normalised(text), self.header.width, self.header.stride
        hits = self.hits(normal.text)
        if not len(hits):
            return Matches(None, None, [])
        starts = set(np.flatnonzero(hits).tolist())
        chains, reached, covered = [], 0, 0
        for start in sorted(at for at in starts if at - stride not in starts):
            links = 1
            while start + links * stride in starts:
                links += 1
            end = start + (links - 1) * stride + width
            if end > reached:
                covered, reached = covered + end - max(start, reached), end
                words = normal.text[start:end]
                visible = end - len(words.lstrip()), start + len(words.rstrip())
                chains += [Chain(*normal.original(*visible), links)] if words.strip() else []
        quip = float(hits.mean()) if (width, stride) == FORMS["quip"] else None
        return Matches(quip, covered / len(normal.text), chains)


def require_options(form: str, false_positives: float) -> None:
    if form not in FORMS:
        raise InputError(f"There is no form of sketch {form!r}; choose {' or '.join(FORMS)}.")
    if not 1e-9 <= false_positives <= 0.1:
        raise InputError(f"The false-positive rate is from 1e-9 to 0.1, not {false_positives:g}.")


def sketch_corpus(
    folder: str | PathLike[str],
    path: str | PathLike[str] | None = None,
    *,
    form: str = "strided",
    false_positives: float = FALSE_POSITIVES,
) -> Path:
    """Write a corpus's sketch, by default to FORM.sketch in its folder, and return the file."""
    from troth.sources.opening import open_documents

    root = Path(folder)
    target = root / f"{form}.sketch" if path is None else Path(path)
    with closing(open_documents(root)) as store:
        write_sketch(
            target,
            lambda: map(store.text, store.numbers()),
            form=form,
            false_positives=false_positives,
        )
    return target


def write_sketch(
    path: Path,
    texts: Callable[[], Iterable[str]],
    *,
    form: str = "strided",
    false_positives: float = FALSE_POSITIVES,
) -> None:
    """`texts` is called twice, to count and to fill. They and the bits need not fit in memory."""
    require_options(form, false_positives)
    width, stride = FORMS[form]
    tiles = sum(max((len(normalise(text)) - width) // stride + 1, 0) for text in texts())
    if not tiles:
        raise InputError(f"No document has {width} characters, so a sketch would find nothing.")
    bits = max(math.ceil(-tiles * math.log(false_positives) / math.log(2) ** 2), _LEAST_BITS)
    header = Header(
        width=width,
        stride=stride,
        bits=bits + -bits % 8,
        hashes=round(-math.log2(false_positives)),
        false_positives=false_positives,
    )
    line = header.model_dump_json().encode() + b"\n"
    with replacing(path) as draft:
        with draft.open("wb") as file:  # written out, so that a full disk is an error and no crash
            file.write(line)
            for done in range(0, header.bits // 8, 2**20):
                file.write(bytes(min(header.bits // 8 - done, 2**20)))
        filled = np.memmap(draft, np.uint8, "r+", offset=len(line))
        for hashes in _batches(texts(), width, stride):
            for byte, bit in _places(hashes, header):
                np.bitwise_or.at(np.asarray(filled), byte, bit)
        filled.flush()
        del filled  # Windows cannot move a file that is mapped


def _header(line: bytes, path: str | PathLike[str]) -> Header:
    try:
        stated = Record.model_validate_json(line).model_dump()
        later = isinstance(stated.get("format"), int) and stated["format"] > FORMAT
        if stated.get("troth") == "sketch" and later:
            raise InputError(
                f"{path} is sketch format {stated['format']}; upgrade Troth to use it."
            )
        return Header.model_validate(stated)
    except ValidationError as error:
        raise InputError(f"{path} is not a sketch; `troth index --sketch` writes one.") from error


def _batches(texts: Iterable[str], width: int, stride: int) -> Iterator[NDArray[np.uint64]]:
    step = _TILES_AT_ONCE * stride
    waiting: list[NDArray[np.uint64]] = []
    count = 0
    for text in map(normalise, texts):
        for start in range(0, len(text) - width + 1, step):
            waiting.append(
                _hashes(_codes(text[start : start + step + width - stride]), width, stride)
            )
            count += len(waiting[-1])
            if count >= _TILES_AT_ONCE:
                yield np.concatenate(waiting)
                waiting, count = [], 0
    if waiting:
        yield np.concatenate(waiting)


def _codes(text: str) -> NDArray[np.uint64]:
    return np.frombuffer(text.encode("utf-32-le"), "<u4").astype(np.uint64)


def _hashes(codes: NDArray[np.uint64], width: int, stride: int) -> NDArray[np.uint64]:
    """A multilinear hash of each tile's code points. It is part of the format."""
    if len(codes) < width:
        return np.empty(0, np.uint64)
    return sliding_window_view(codes, width)[::stride] @ _multipliers(width)


@cache
def _multipliers(width: int) -> NDArray[np.uint64]:
    return np.frombuffer(hashlib.shake_128(b"troth sketch").digest(8 * width), "<u8") | np.uint64(1)


def _places(
    hashes: NDArray[np.uint64], header: Header
) -> Iterator[tuple[NDArray[np.intp], NDArray[np.uint8]]]:
    """The byte and bit for each of the filter's hashes: the SplitMix64 sequence from the tile's."""
    for _ in range(header.hashes):
        mixed = hashes = hashes + np.uint64(0x9E3779B97F4A7C15)
        for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
            mixed = (mixed ^ (mixed >> np.uint64(shift))) * np.uint64(factor)
        place = (mixed % np.uint64(header.bits)).astype(np.intp)
        yield place >> 3, (1 << (place & 7)).astype(np.uint8)
