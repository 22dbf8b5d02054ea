"""Opens an index of a corpus. One that is missing, damaged or outdated is built first.

Where the corpus cannot be written to, that index is built in Troth's cache folder.
"""

import hashlib
import os
import shutil
import sqlite3
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import TypeVar

from filelock import FileLock

from troth.errors import InputError, SetupError
from troth.io.atomic import write_text
from troth.sources import build, keywords
from troth.sources.generations import DOCUMENTS, Built, Manifest, building, read_manifest
from troth.sources.store import Store
from troth.sources.suffixes import stored
from troth.sources.suffixes.trace import QuoteIndex

T = TypeVar("T")
_Open = Callable[[Path, Built | None, Path], T | None]  # the index, its record, the documents
_BUILT = "built.json"


def open_search(root: Path) -> keywords.KeywordIndex:
    def write(folder: Path, store: Store) -> Built:
        documents = (one for file in sorted(store.digests()) for one in store.documents(file))
        size, _ = keywords.write_index(folder, documents, base=None, without=())
        return Built(version=keywords.VERSION, size=size)

    return _open(root, build.SEARCH, build.opened_search, write)


def open_quote_index(root: Path) -> QuoteIndex:
    def write(folder: Path, store: Store) -> Built:
        return Built(version=stored.VERSION, size=stored.write_shards(folder, store))

    return _open(root, build.QUOTES, build.opened_quotes, write)


def open_documents(root: Path) -> Store:
    """The current generation's documents. The caller closes them."""
    return Store(current(root).folder(root) / DOCUMENTS)


def current(root: Path) -> Manifest:
    manifest = read_manifest(root)
    if manifest is None:
        raise InputError(f"{root} is not a corpus. Build one with: troth index PATH... -o {root}")
    return manifest


def _open(root: Path, name: str, opened: _Open[T], write: Callable[[Path, Store], Built]) -> T:
    def attempt() -> T | None:
        return build.opened(root, current(root), name, opened)

    # A build may swap generations between the reading of the manifest and the opening.
    if index := attempt() or attempt():
        return index
    if not os.access(root, os.W_OK):
        return _aside(root, name, opened, write)
    with build.writing(root), building(root, wait=True) as old:
        if (index := attempt()) is None:
            build.complete(root, old)
    if index := index or attempt():
        return index
    raise SetupError(f"The {name} index of {root} cannot be opened. Run `troth index -o {root}`.")


def _aside(root: Path, name: str, opened: _Open[T], write: Callable[[Path, Store], Built]) -> T:
    from troth.models.hub import cache_dir

    documents = current(root).folder(root) / DOCUMENTS
    home = cache_dir() / "corpora" / _digest(os.fsencode(root.resolve()))
    try:
        about = documents.stat()
        state = f"{documents.parent.name} {about.st_size} {about.st_mtime_ns} {about.st_ino}"
        folder = home / f"{name}-{_digest(state.encode())}"

        def attempt() -> T | None:
            record = folder / _BUILT
            built = Built.model_validate_json(record.read_bytes()) if record.exists() else None
            return opened(folder, built, documents)

        home.mkdir(mode=0o700, parents=True, exist_ok=True)  # it holds the corpus's text
        with FileLock(home / "build.lock"):
            if index := attempt():
                return index
            for older in home.glob(f"{name}-*"):
                shutil.rmtree(older, ignore_errors=True)
            with closing(Store(documents)) as store:
                built = write(folder, store)
            write_text(folder / _BUILT, built.model_dump_json())
            if index := attempt():
                return index
            raise OSError("it cannot be opened")
    except (OSError, sqlite3.Error) as error:
        raise SetupError(
            f"{root} is read-only and needs a {name} index, which could not be built in {home}: "
            f"{error}. Set TROTH_CACHE to a writable folder, or run `troth index -o {root}` "
            "where the corpus is writable."
        ) from error


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]
