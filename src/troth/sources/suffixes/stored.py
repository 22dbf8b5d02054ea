"""The quote index on disk: for each shard N, the files N.text, N.suffixes.npy and N.anchors.npy.

Only the shard being sorted is held in memory. Searching maps the files, and reads the pages that
its binary searches touch.
"""

import mmap
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from troth.errors import InputError, SetupError
from troth.report import Source
from troth.sources.generations import share
from troth.sources.store import Store
from troth.sources.suffixes.shard import PADDING, Shard, ShardText, Stretch
from troth.sources.suffixes.trace import Origin, QuoteIndex

VERSION = 1  # raise it when the files or the normalisation change
SHARD_MB = 256  # of text; sorting it takes five times as much memory
CARRIED_BYTES = 250_000  # a longer document is named in a report, but not copied into it

_MOST_SHARD_MB = 1024  # positions have 31 bits
_FILES = ("text", "suffixes.npy", "anchors.npy")


def require_shard_size(shard_mb: float) -> None:
    if not 0 < shard_mb <= _MOST_SHARD_MB:
        raise InputError(f"A shard takes over 0 and up to {_MOST_SHARD_MB} MB, not {shard_mb:g}.")


def write_shards(
    folder: Path,
    store: Store,
    *,
    base: tuple[Path, int] | None = None,
    shard_mb: float = SHARD_MB,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> int:
    """Index the store's documents, and return the number of shards.

    `base` is an earlier index and its number of shards. One of them is used again if it is at
    least half full and all its documents remain.
    """
    folder.mkdir()
    size, count = int(shard_mb * 2**20), 0
    waiting = np.fromiter(store.numbers(), np.int64)
    for number, shard in enumerate(_shards(*base) if base else ()):
        held = np.unique(shard.anchors["document"])
        if base and len(shard.suffixes) >= size // 2 and np.isin(held, waiting).all():
            for name in _FILES:
                share(base[0] / f"{number}.{name}", folder / f"{count}.{name}")
            waiting, count = np.setdiff1d(waiting, held), count + 1
    text = ShardText()
    for done, document in enumerate(waiting):
        progress(done, len(waiting))
        body = store.text(int(document))
        if text.text and len(text.text) + len(body.encode()) >= size:
            _write(folder, count, text)
            text, count = ShardText(), count + 1
        text.add(int(document), body)
    if text.text:
        _write(folder, count, text)
    return count + bool(text.text)


def open_shards(folder: Path, count: int, documents: Path) -> QuoteIndex:
    """`OSError`, `EOFError` or `ValueError` if a file is missing or cut short."""
    shards = list(_shards(folder, count))
    originals = _Stored(Store(documents))
    return QuoteIndex(tuple((shard, originals) for shard in shards))


def _write(folder: Path, number: int, text: ShardText) -> None:
    try:
        suffixes, anchors = text.sort()
    except MemoryError:
        raise SetupError(
            f"Sorting {len(text.text) / 2**20:,.0f} MB of text needs five times as much memory. "
            "Give `troth index` a smaller --shard-mb."
        ) from None
    with (folder / f"{number}.text").open("wb") as file:
        file.writelines((text.text, PADDING))
    np.save(folder / f"{number}.suffixes.npy", suffixes)
    np.save(folder / f"{number}.anchors.npy", anchors)


def _shards(folder: Path, count: int) -> Iterator[Shard]:
    for number in range(count):
        text, *arrays = (folder / f"{number}.{name}" for name in _FILES)
        with text.open("rb") as file:
            mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        shard = Shard(mapped, *(np.asarray(np.load(path, mmap_mode="r")) for path in arrays))
        if len(mapped) != len(shard.suffixes) + len(PADDING):
            raise ValueError(f"the files of shard {number} do not fit each other")
        yield shard


class _Stored:
    def __init__(self, store: Store) -> None:
        self._store = store

    def read(self, stretch: Stretch) -> str:
        return self._store.part(stretch.document, stretch.byte, stretch.byte_end)

    def origin(self, document: int) -> Origin:
        found = self._store.document(document, most_bytes=CARRIED_BYTES)
        about = {"id": found.place(), "uri": found.uri(), "title": found.title}
        source = Source.model_validate({**about, "text": found.text}) if found.text else None
        return Origin(found.place(), source, found.pages)
