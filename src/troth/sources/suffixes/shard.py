"""One suffix array over the normalised UTF-8 of some whole documents.

After infini-gram (Liu et al., 2024): the longest match of any string is its common prefix with one
of the two suffixes between which it would sort.
"""

import mmap
import struct
from bisect import bisect_left
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from troth.sources.suffixes.normal import WIDTH, blocks, evened

# UTF-8 uses neither byte, so a match ends with its document, and with the text that is traced.
DOCUMENT_END, QUERY_END = b"\xff", b"\xfe"
PADDING = DOCUMENT_END * 4 * WIDTH  # so that the widest window can be read from any position
SUFFIX = np.dtype("<i4")
# Every block of a document is anchored: where it begins in the shard, the document's number, and
# where it begins in the original text, in characters and in bytes.
ANCHOR = np.dtype([("at", "<u4"), ("document", "<u4"), ("char", "<u4"), ("byte", "<u4")])
_PACK = struct.Struct("<4I").pack
_BLOCK_CHARS = 1024
_FIRST_KEY_BYTES = 256


class Stretch(NamedTuple):
    """Whole blocks of one document. An end of None is the document's."""

    document: int
    at: int
    char: int
    char_end: int | None
    byte: int
    byte_end: int | None


@dataclass(frozen=True, eq=False)
class Shard:
    text: bytes | mmap.mmap
    suffixes: NDArray[np.int32]
    anchors: NDArray[np.void]

    def common(self, keys: NDArray[np.bytes_]) -> NDArray[np.intp]:
        """How many leading bytes of each key occur here. All the binary searches run in step."""
        width, size = keys.itemsize, len(self.suffixes)
        heads = windows(self.text, width)
        low = np.zeros(len(keys), np.intp)
        while size > 1:
            half = size // 2
            low += half * (heads[self.suffixes[low + half]] <= keys)
            size -= half
        nearest = self.suffixes[np.minimum([low, low + 1], len(self.suffixes) - 1)]
        same = heads[nearest].view(np.uint8).reshape(2, -1, width) == keys[:, None].view(np.uint8)
        return np.where(same.all(axis=2), width, same.argmin(axis=2)).max(axis=0)

    def longest(self, query: bytes, start: int, end: int) -> tuple[int, int]:
        """The length and position of the longest prefix of `query[start:end]` that occurs here."""
        size = _FIRST_KEY_BYTES
        while True:  # a key is as short as will do, so that a long text costs no more per quote
            length, at = self._longest(query[start : min(start + size, end)])
            if length < size:
                return length, at
            size *= 4

    def _longest(self, key: bytes) -> tuple[int, int]:
        text, size = self.text, len(key)
        suffixes = self.suffixes.astype(np.int32, copy=False).data
        place = bisect_left(suffixes, key, key=lambda at: text[at : at + size])
        nearest = suffixes[max(place - 1, 0) : place + 1]
        return max((_shared(key, text[at : at + size]), at) for at in nearest)

    def stretch(self, start: int, end: int, margin: int) -> Stretch:
        """The blocks that hold these bytes, and `margin` more on each side within the document."""
        places, documents = self.anchors["at"], self.anchors["document"]

        def block(at: int) -> int:
            return max(bisect_left(places, at + 1) - 1, 0)

        document = documents[block(start)]
        first, last = block(start - margin), block(end + margin)
        while documents[first] != document:
            first += 1
        while documents[last] != document:
            last -= 1
        at, _, char, byte = self.anchors[first].item()
        char_end = byte_end = None
        if last + 1 < len(places) and documents[last + 1] == document:
            _, _, char_end, byte_end = self.anchors[last + 1].item()
        return Stretch(int(document), at, char, char_end, byte, byte_end)


class ShardText:
    """Collects documents until it is sorted."""

    def __init__(self) -> None:
        self.text = bytearray()
        self._anchors = bytearray()

    def add(self, number: int, text: str) -> None:
        byte = None
        for start, end in blocks(text, _BLOCK_CHARS):
            byte = len(text[:start].encode()) if byte is None else byte
            self._anchors += _PACK(len(self.text), number, start, byte)
            self.text += evened(text[start:end]).encode()
            byte += len(text[start:end].encode())
        self.text += DOCUMENT_END

    def sort(self) -> tuple[NDArray[np.int32], NDArray[np.void]]:
        """The suffixes in order, and the anchors. A `Shard` takes them with `text` padded."""
        from pydivsufsort import divsufsort

        suffixes = divsufsort(np.frombuffer(self.text, np.uint8)).astype(SUFFIX, copy=False)
        return suffixes.view(SUFFIX), np.frombuffer(self._anchors, ANCHOR)


def windows(data: bytes | mmap.mmap, width: int) -> NDArray[np.bytes_]:
    """A view in which item i is the `width` bytes from position i."""
    return np.ndarray((len(data) - width + 1,), f"S{width}", data, strides=(1,))


def _shared(one: bytes, other: bytes) -> int:
    size = min(len(one), len(other))
    differing = int.from_bytes(one[:size]) ^ int.from_bytes(other[:size])
    return size - (differing.bit_length() + 7) // 8
