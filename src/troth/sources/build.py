"""Builds a corpus from files, or brings it up to date with them."""

import hashlib
import json
import shutil
import sqlite3
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import TypeVar

from troth.errors import InputError, SetupError
from troth.sources import documents, keywords
from troth.sources.documents import Document, Unread
from troth.sources.files import find_files
from troth.sources.generations import (
    DOCUMENTS,
    FORMAT,
    Built,
    Manifest,
    building,
    publish,
    read_manifest,
)
from troth.sources.store import Store
from troth.sources.suffixes import stored
from troth.sources.suffixes.trace import QuoteIndex

T = TypeVar("T")

SEARCH, QUOTES = "search", "quotes"
# Deleted passages still count in the word statistics, so past this share the index starts afresh.
_STALE_SHARE = 0.1

Progress = Callable[[str, int, int], None]  # the stage, how much is done, and of how much


@dataclass
class Changes:
    """What a build did, in file names. `skipped` pairs a file, or part of one, with the reason."""

    added: list[str] = field(default_factory=list)
    changed: list[str] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)
    unchanged: list[str] = field(default_factory=list)
    skipped: list[tuple[str, str]] = field(default_factory=list)
    documents: int = 0
    passages: int = 0

    def skip(self, name: str, reason: str) -> None:
        self.skipped.append((name, reason))


def build_corpus(
    paths: str | PathLike[str] | Sequence[str | PathLike[str]],
    folder: str | PathLike[str],
    *,
    columns: Mapping[str, str] | None = None,
    progress: Progress | None = None,
    shard_mb: float | None = None,
) -> Changes:
    """Make the corpus in `folder` hold exactly the documents under `paths`.

    Only new and changed files are read. With no paths, the indexes are rebuilt from the stored
    documents. If the build fails or is killed, the corpus stays as it was. `columns` maps `text`,
    `id` or `title` to the tables' own name for it. `shard_mb` is the text in one shard of the
    quote index, 256 at first and then as last given; sorting takes five times that in memory.
    """
    root, changes = Path(folder), Changes()
    paths = [paths] if isinstance(paths, str | PathLike) else paths
    if not paths and read_manifest(root) is None:
        raise InputError(f"Name the files or folders to index: troth index PATH... -o {root}")
    documents.require_columns(columns or {})
    if shard_mb is not None:
        stored.require_shard_size(shard_mb)
    files = _Files(find_files(paths, changes.skip), columns or {}, changes) if paths else None
    with writing(root), building(root) as old:
        new = _update(root, old, files, changes, progress or _silent, shard_mb, afresh=not paths)
    changes.documents, changes.passages = new.documents, new.indexes[SEARCH].size
    return changes


def complete(root: Path, old: Manifest | None) -> None:
    """Build the indexes that a corpus lacks. The caller holds the build lock."""
    _update(root, old, None, Changes(), _silent, None, afresh=False)


def opened(
    root: Path,
    manifest: Manifest | None,
    name: str,
    opener: Callable[[Path, Built | None, Path], T | None],
) -> T | None:
    """The index `name` of a generation; None if it is missing, damaged or outdated."""
    if manifest is None:
        return None
    folder = manifest.folder(root)
    return opener(folder / name, manifest.indexes.get(name), folder / DOCUMENTS)


def opened_search(folder: Path, built: Built | None, _: Path) -> keywords.KeywordIndex | None:
    if built is None or built.version != keywords.VERSION:
        return None
    try:
        return keywords.KeywordIndex(folder)
    except ValueError:  # tantivy's one error type
        return None


def opened_quotes(folder: Path, built: Built | None, documents: Path) -> QuoteIndex | None:
    if built is None or built.version != stored.VERSION:
        return None
    try:
        return stored.open_shards(folder, built.size, documents) or None
    except (OSError, EOFError, ValueError, sqlite3.Error):
        return None


def _update(
    root: Path,
    old: Manifest | None,
    files: "_Files | None",
    changes: Changes,
    progress: Progress,
    shard_mb: float | None,
    *,
    afresh: bool,
) -> Manifest:
    before: dict[str, str] = {}
    if old is not None:
        with closing(Store(old.folder(root) / DOCUMENTS)) as store:
            before = store.digests()
    wanted = before if files is None else files.digests(progress)
    changes.unchanged = [name for name in wanted if wanted[name] == before.get(name)]
    outdated = sorted(before.keys() - set(changes.unchanged))
    search = opened(root, old, SEARCH, opened_search)
    reusable = old if search and not afresh else None
    last_mb = getattr(old.indexes.get(QUOTES) if old else None, "shard_mb", stored.SHARD_MB)
    shard_mb = shard_mb or last_mb
    shards = None
    if old and not afresh and shard_mb == last_mb and opened(root, old, QUOTES, opened_quotes):
        shards = old.folder(root) / QUOTES, old.indexes[QUOTES].size
    if reusable is not None and shards and wanted == before:
        return reusable

    new = Manifest(format=FORMAT, generation=old.generation + 1 if old else 1)
    new.folder(root).mkdir()
    if old is not None:
        shutil.copyfile(old.folder(root) / DOCUMENTS, new.folder(root) / DOCUMENTS)
    with closing(Store(new.folder(root) / DOCUMENTS, write=True)) as store:
        store.remove(outdated)
        kept = store.count()
        if files is not None:
            unread = {name: digest for name, digest in wanted.items() if digest != before.get(name)}
            for name in files.add_to(store, unread, progress):
                (changes.changed if name in before else changes.added).append(name)
        changes.removed = sorted(set(outdated) - set(changes.changed))
        new.documents = store.count()
        new.contents = hashlib.sha256(
            json.dumps(sorted(store.digests().items())).encode()
        ).hexdigest()
        if not new.documents:
            reasons = "".join(f"\n  {name}: {why}" for name, why in changes.skipped[:20])
            raise InputError(f"Found nothing to index, so {root} is left as it was.{reasons}")
        if reusable is not None and shards and not (changes.added or outdated):
            return reusable  # the only new files were ones that cannot be read
        if reusable is not None and _too_stale(reusable, kept):
            reusable = None
        fresh = [*changes.added, *changes.changed, *([] if reusable else changes.unchanged)]
        total = new.documents - (kept if reusable else 0)
        size, deleted = keywords.write_index(
            new.folder(root) / SEARCH,
            _counted(store, sorted(fresh), total, progress),
            base=reusable.folder(root) / SEARCH if reusable else None,
            without=outdated if reusable else (),
        )
        count = stored.write_shards(
            new.folder(root) / QUOTES,
            store,
            base=shards,
            shard_mb=shard_mb,
            progress=lambda done, total: progress("Sorting for quotes", done, total),
        )
    stale = reusable.indexes[SEARCH].stale + deleted if reusable else 0
    new.indexes = {
        SEARCH: Built(version=keywords.VERSION, size=size, stale=stale),
        QUOTES: Built.model_validate(
            {"version": stored.VERSION, "size": count, "shard_mb": shard_mb}
        ),
    }
    publish(root, new)
    return new


def _too_stale(base: Manifest, kept: int) -> bool:
    index = base.indexes[SEARCH]
    return index.stale / index.size + 1 - kept / base.documents > _STALE_SHARE


@dataclass(frozen=True)
class _Files:
    """The files to index, by name. What cannot be read goes to `changes` with the reason."""

    paths: dict[str, Path]
    columns: Mapping[str, str]
    changes: Changes

    def digests(self, progress: Progress) -> dict[str, str]:
        """By content, because copying and unpacking set a file's dates at will."""
        digests = {}
        for done, (name, path) in enumerate(self.paths.items()):
            progress("Comparing", done, len(self.paths))
            try:
                documents.require_size(path)
                with path.open("rb") as file:
                    digest = hashlib.file_digest(file, "sha256")
            except OSError as error:
                self.changes.skip(name, f"it cannot be read: {error.strerror}")
            except InputError as error:
                self.changes.skip(name, str(error))
            else:
                if documents.is_table(path):
                    digest.update(repr(sorted(self.columns.items())).encode())
                digests[name] = f"{documents.VERSION}:{digest.hexdigest()}"
        return digests

    def add_to(self, store: Store, digests: dict[str, str], progress: Progress) -> Iterator[str]:
        """Reads and stores the files of `digests`, giving the name of each that was stored."""
        for done, (name, digest) in enumerate(digests.items()):
            progress("Reading", done, len(digests))
            try:
                store.add(name, digest, self._documents(name))
            except (InputError, SetupError) as error:
                self.changes.skip(name, str(error).removeprefix(f"{self.paths[name]}: "))
            else:
                yield name

    def _documents(self, name: str) -> Iterator[Document]:
        for found in documents.read_documents(self.paths[name], name, self.columns):
            if isinstance(found, Unread):
                self.changes.skip(f"part of {name}", found.reason)
                continue
            for page in found.scanned:
                self.changes.skip(f"part of {name}", f"page {page} is a picture with no text")
            yield found


def _counted(store: Store, files: list[str], total: int, progress: Progress) -> Iterator[Document]:
    for done, document in enumerate(one for file in files for one in store.documents(file)):
        progress("Indexing", done, total)
        yield document


def _silent(stage: str, done: int, total: int) -> None:
    pass


@contextmanager
def writing(root: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, sqlite3.Error) as error:
        raise SetupError(
            f"Could not update the corpus in {root}: {error}. Check that the folder is writable "
            "and has room; if the corpus is damaged, index into a new folder."
        ) from error
