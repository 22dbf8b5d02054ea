"""Builds a corpus from files, or brings it up to date with them."""

import hashlib
import shutil
import sqlite3
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path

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

SEARCH = "search"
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
) -> Changes:
    """Make the corpus in `folder` hold exactly the documents under `paths`.

    Only new and changed files are read. With no paths, the search index is rebuilt from the stored
    documents. If the build fails or is killed, the corpus stays as it was. `columns` maps `text`,
    `id` or `title` to the tables' own name for it.
    """
    root, changes = Path(folder), Changes()
    paths = [paths] if isinstance(paths, str | PathLike) else paths
    if not paths and read_manifest(root) is None:
        raise InputError(f"Name the files or folders to index: troth index PATH... -o {root}")
    documents.require_columns(columns or {})
    files = _Files(find_files(paths, changes.skip), columns or {}, changes) if paths else None
    with _writing(root), building(root) as old:
        new = _update(root, old, files, changes, progress or _silent)
    changes.documents, changes.passages = new.documents, new.indexes[SEARCH].size
    return changes


def open_search(root: Path) -> keywords.KeywordIndex:
    """The current search index. One that is missing, damaged or outdated is rebuilt first."""
    manifest = read_manifest(root)
    if manifest is None:
        raise InputError(f"{root} is not a corpus. Build one with: troth index PATH... -o {root}")
    # A build may swap generations between the reading of the manifest and the opening.
    if index := _opened(root, manifest) or _opened(root, read_manifest(root)):
        return index
    with _writing(root), building(root, wait=True) as old:
        return _opened(root, old) or keywords.KeywordIndex(
            _update(root, old, None, Changes(), _silent).folder(root) / SEARCH
        )


def _opened(root: Path, manifest: Manifest | None) -> keywords.KeywordIndex | None:
    built = manifest.indexes.get(SEARCH) if manifest else None
    if manifest is None or built is None or built.version != keywords.VERSION:
        return None
    try:
        return keywords.KeywordIndex(manifest.folder(root) / SEARCH)
    except ValueError:  # tantivy's one error type
        return None


def _update(
    root: Path,
    old: Manifest | None,
    files: "_Files | None",
    changes: Changes,
    progress: Progress,
) -> Manifest:
    before: dict[str, str] = {}
    if old is not None:
        with closing(Store(old.folder(root) / DOCUMENTS)) as store:
            before = store.digests()
    wanted = before if files is None else files.digests(progress)
    changes.unchanged = [name for name in wanted if wanted[name] == before.get(name)]
    outdated = sorted(before.keys() - set(changes.unchanged))
    reusable = old if files is not None and _opened(root, old) else None
    if reusable is not None and wanted == before:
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
        if not new.documents:
            reasons = "".join(f"\n  {name}: {why}" for name, why in changes.skipped[:20])
            raise InputError(f"Found nothing to index, so {root} is left as it was.{reasons}")
        if reusable is not None and not (changes.added or outdated):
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
    stale = reusable.indexes[SEARCH].stale + deleted if reusable else 0
    new.indexes = {SEARCH: Built(version=keywords.VERSION, size=size, stale=stale)}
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
def _writing(root: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, sqlite3.Error) as error:
        raise SetupError(
            f"Could not update the corpus in {root}: {error}. Check that the folder is writable "
            "and has room; if the corpus is damaged, index into a new folder."
        ) from error
