"""The folder of a corpus. A build writes a new generation, then swaps it in by one rename.

    corpus.json                  the format, and which generation is current
    generation-7/documents.db    the user's data
    generation-7/search/         the search index; each index built from the documents has a folder
    generation-7/quotes/         the quote index

A generation never changes once it is current, so a reader that has it open needs no lock.
"""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout
from pydantic import ValidationError

from troth.errors import InputError, SetupError
from troth.report import Record

FORMAT = 1
MANIFEST = "corpus.json"
DOCUMENTS = "documents.db"
_LOCK = "corpus.lock"
_PREFIX = "generation-"


class Built(Record):
    """One index built from the documents. Another `version` than this release's is rebuilt."""

    version: int
    size: int = 0
    stale: int = 0  # entries deleted since it was last built from nothing


class Manifest(Record):
    format: int
    generation: int
    documents: int = 0
    contents: str | None = None  # a hash, so that corpora of other text never have the same record
    indexes: dict[str, Built] = {}  # noqa: RUF012

    def folder(self, root: Path) -> Path:
        return root / f"{_PREFIX}{self.generation}"


def is_corpus(root: Path) -> bool:
    """Whether a build has at least begun here."""
    return (root / _LOCK).exists() or ((root / MANIFEST).is_file() and any(_generations(root)))


def read_manifest(root: Path) -> Manifest | None:
    """None where no build has finished."""
    try:
        manifest = Manifest.model_validate_json((root / MANIFEST).read_bytes())
    except (FileNotFoundError, NotADirectoryError):
        return None
    except (OSError, ValidationError) as error:
        raise InputError(
            f"{root / MANIFEST} cannot be read as the record of a corpus. If it is one, restore "
            "that file, or run `troth index` on all the documents with a new folder as -o."
        ) from error
    if manifest.format > FORMAT:
        raise InputError(f"{root} is corpus format {manifest.format}; upgrade Troth to use it.")
    return manifest


@contextmanager
def building(root: Path, *, wait: bool = False) -> Iterator[Manifest | None]:
    """Hold the build lock and give the current manifest. Other generations are cleared away."""
    if root.exists() and not (root.is_dir() and (is_corpus(root) or not any(root.iterdir()))):
        raise InputError(f"{root} holds something other than a corpus. Name a new or empty folder.")
    root.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(root / _LOCK, timeout=-1 if wait else 0).acquire()
    except Timeout:
        raise SetupError(f"Another `troth index` is writing to {root}. Let it finish.") from None
    with lock:
        _clear(root)  # what a killed build left
        try:
            yield read_manifest(root)
        finally:
            _clear(root)


def publish(root: Path, manifest: Manifest) -> None:
    """Make a written generation current, once all of it is on disk."""
    draft = manifest.folder(root) / MANIFEST
    draft.write_text(manifest.model_dump_json(indent=2) + "\n", encoding="utf-8")
    for path in manifest.folder(root).rglob("*"):
        if path.is_file():
            with path.open("rb+") as file:
                os.fsync(file.fileno())
    draft.replace(root / MANIFEST)


def share(source: str | Path, target: str | Path) -> None:
    """Let two generations have one file, which neither may rewrite in place."""
    try:
        os.link(source, target)
    except OSError:  # a file system without hard links
        shutil.copyfile(source, target)


def _generations(root: Path) -> Iterator[Path]:
    return root.glob(f"{_PREFIX}[0-9]*")


def _clear(root: Path) -> None:
    current = read_manifest(root)
    for folder in list(_generations(root)):
        if current is None or folder != current.folder(root):
            # Windows refuses while a reader has the files open; the next build tries again.
            shutil.rmtree(folder, ignore_errors=True)
