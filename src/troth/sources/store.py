"""The documents of a corpus, in SQLite. They are the user's data; all else is built from them."""

import json
import sqlite3
import threading
from collections.abc import Iterable, Iterator
from pathlib import Path

from troth.sources.documents import Document

_TABLES = """
CREATE TABLE IF NOT EXISTS files (name TEXT PRIMARY KEY, digest TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS documents (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    file TEXT NOT NULL,
    id TEXT NOT NULL,
    title TEXT,
    pages TEXT NOT NULL,
    text TEXT NOT NULL
);
CREATE INDEX IF NOT EXISTS documents_by_file ON documents (file);
"""


class Store:
    """A finished generation's store is only read, so it needs no journal and no locks."""

    def __init__(self, path: Path, *, write: bool = False) -> None:
        mode = "mode=rwc" if write else "mode=ro&immutable=1"
        self._db = sqlite3.connect(
            f"{path.resolve().as_uri()}?{mode}", uri=True, check_same_thread=False
        )
        self._turn = threading.Lock()  # for `part` and `document`, which tracing threads share
        if write:
            self._db.executescript("PRAGMA secure_delete = ON; PRAGMA synchronous = OFF;" + _TABLES)

    def close(self) -> None:
        self._db.close()

    def digests(self) -> dict[str, str]:
        return dict(self._db.execute("SELECT name, digest FROM files"))

    def count(self) -> int:
        return self._db.execute("SELECT count(*) FROM documents").fetchone()[0]

    def numbers(self) -> Iterator[int]:
        """Each document's number, in order. A number is never given out twice."""
        return (row[0] for row in self._db.execute("SELECT number FROM documents ORDER BY 1"))

    def text(self, number: int) -> str:
        return self.part(number, 0, None)

    def part(self, number: int, start: int, end: int | None) -> str:
        """A document's text between two offsets in bytes, without loading the rest."""
        with self._turn, self._db.blobopen("documents", "text", number, readonly=True) as text:
            text.seek(start)
            return text.read(-1 if end is None else end - start).decode()

    def document(self, number: int, *, most_bytes: int) -> Document:
        """The document, with no text if it has more than `most_bytes`."""
        with self._turn, self._db.blobopen("documents", "text", number, readonly=True) as blob:
            text = blob.read().decode() if len(blob) <= most_bytes else ""
            file, id, title, pages = self._db.execute(
                "SELECT file, id, title, pages FROM documents WHERE number = ?", (number,)
            ).fetchone()
        return Document(id, text, file, title, tuple(json.loads(pages)))

    def add(self, file: str, digest: str, documents: Iterable[Document]) -> None:
        """Store all of a file's documents or, if reading them raises, none."""
        with self._db:
            self._db.execute("INSERT INTO files VALUES (?, ?)", (file, digest))
            self._db.executemany(
                "INSERT INTO documents (file, id, title, pages, text) VALUES (?, ?, ?, ?, ?)",
                ((file, one.id, one.title, json.dumps(one.pages), one.text) for one in documents),
            )

    def remove(self, files: Iterable[str]) -> None:
        with self._db:
            for file in files:
                self._db.execute("DELETE FROM files WHERE name = ?", (file,))
                self._db.execute("DELETE FROM documents WHERE file = ?", (file,))

    def documents(self, file: str) -> Iterator[Document]:
        rows = self._db.execute(
            "SELECT id, title, pages, text FROM documents WHERE file = ? ORDER BY number", (file,)
        )
        for id, title, pages, text in rows:
            yield Document(id, text, file, title, tuple(json.loads(pages)))
