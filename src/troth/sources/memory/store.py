"""The entries of a memory, in SQLite. They are the user's data; every index is built from them.

    memory.db    the entries, and which questions have been tried
    index/       one file for each way to search, which may be deleted at any time

Each write is one transaction, so a kill loses only the write under way. Readers see the last whole
one. The journal is SQLite's plain one, which unlike WAL can be read from a read-only folder.
"""

import secrets
import shutil
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from troth.errors import InputError, SetupError
from troth.io.atomic import writing
from troth.sources.memory.entries import Entry, digest, question_key

FORMAT = 1
FILE = "memory.db"
INDEXES = "index"

_APPLICATION = 0x54726D31  # "Trm1", in the file's header
_WAIT = 60.0  # seconds, for another process's write
_PAGE = 1000
_TABLES = (
    """CREATE TABLE entries (
        number INTEGER PRIMARY KEY AUTOINCREMENT,
        id TEXT NOT NULL UNIQUE,
        key TEXT NOT NULL,
        entry TEXT NOT NULL
    )""",
    "CREATE INDEX entries_by_key ON entries (key)",
    "CREATE TABLE tried (key TEXT NOT NULL, way TEXT NOT NULL, PRIMARY KEY (key, way))",
    "CREATE TABLE state (era TEXT NOT NULL, size INTEGER NOT NULL, contents TEXT NOT NULL)",
    f"PRAGMA application_id = {_APPLICATION}",
    f"PRAGMA user_version = {FORMAT}",
)


class State(NamedTuple):
    """Within one `era` entries are only added, each with a higher number, up to `last`.

    `contents` is the same for any two memories that hold the same entries.
    """

    era: str = ""
    size: int = 0
    contents: str = "0"
    last: int = 0


class Store:
    """Holds no connection, so one object serves any thread or process."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def exists(self) -> bool:
        return (self.folder / FILE).is_file()

    def require(self) -> None:
        if not self.exists():
            raise InputError(
                f"There is no memory in {self.folder}. Make one with `troth memory add` or "
                "`troth memory learn`."
            )

    def state(self) -> State:
        rows = self._rows("SELECT *, (SELECT coalesce(max(number), 0) FROM entries) FROM state")
        return State(*rows[0]) if rows else State()

    def numbered(self, after: int = 0) -> Iterator[tuple[int, Entry]]:
        """Oldest first. It reads by pages, so a slow reader never keeps a writer waiting."""
        sql = f"SELECT number, entry FROM entries WHERE number > ? ORDER BY number LIMIT {_PAGE}"
        while rows := self._rows(sql, after):
            yield from ((number, Entry.model_validate_json(entry)) for number, entry in rows)
            after = rows[-1][0]

    def at(self, numbers: Sequence[int]) -> dict[int, Entry]:
        """Those of them that have not been forgotten."""
        listed = ",".join(map(str, map(int, numbers)))
        rows = self._rows(f"SELECT number, entry FROM entries WHERE number IN ({listed})")
        return {number: Entry.model_validate_json(entry) for number, entry in rows}

    def was_tried(self, question: str, way: str) -> bool:
        sql = "SELECT 1 FROM tried WHERE key = ? AND way = ?"
        return bool(self._rows(sql, question_key(question), way))

    @contextmanager
    def changing(self) -> Iterator["Change"]:
        """One transaction. It makes the memory if there is none."""
        with writing(self.folder):
            foreign = self.folder.exists() and not self.exists()
            if foreign and (
                self.folder.is_file() or set(self._names()) - {FILE, f"{FILE}-journal"}
            ):
                raise InputError(
                    f"{self.folder} holds something other than a memory. Name an empty folder."
                )
            self.folder.mkdir(parents=True, exist_ok=True)
        with self._connected("rwc") as db:
            db.execute("PRAGMA secure_delete = ON")
            db.execute("PRAGMA cache_spill = OFF")  # a spill would shut readers out until the end
            db.execute("BEGIN IMMEDIATE")
            if not self._is_made(db):
                for statement in _TABLES:
                    db.execute(statement)
                db.execute("INSERT INTO state VALUES (?, 0, '0')", (secrets.token_hex(8),))
            change = Change(db)
            yield change
            change.finish()
            db.execute("COMMIT")
        if change.removed:  # an index holds traces of the words of every entry
            shutil.rmtree(self.folder / INDEXES, ignore_errors=True)

    def _names(self) -> Iterator[str]:
        names = (path.name for path in self.folder.iterdir())
        return (name for name in names if name != INDEXES and not name.startswith("."))

    def _rows(self, sql: str, *values: object) -> list[Any]:
        if not self.exists():
            return []
        with self._connected("rw") as db:  # so that it can undo what a killed writer left
            return db.execute(sql, values).fetchall() if self._is_made(db) else []

    def _is_made(self, db: sqlite3.Connection) -> bool:
        application, version, tables = db.execute(
            "SELECT *, (SELECT count(*) FROM sqlite_master) "
            "FROM pragma_application_id, pragma_user_version"
        ).fetchone()
        if tables and application != _APPLICATION:
            raise InputError(f"{self.folder / FILE} is another program's database, not a memory.")
        if version > FORMAT:
            raise InputError(f"{self.folder} is memory format {version}; upgrade Troth to use it.")
        return bool(tables)

    @contextmanager
    def _connected(self, mode: str) -> Iterator[sqlite3.Connection]:
        address = f"{(self.folder / FILE).resolve().as_uri()}?mode={mode}"
        try:
            with closing(sqlite3.connect(address, _WAIT, isolation_level=None, uri=True)) as db:
                yield db
        except sqlite3.DatabaseError as error:
            raise SetupError(f"Cannot use the memory in {self.folder}: {error}.") from error


class Change:
    """What one transaction can do."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self._era, self._size, contents = db.execute("SELECT * FROM state").fetchone()
        self._contents = int(contents, 16)
        self.removed = False

    def get(self, id: str) -> Entry | None:
        row = self._db.execute("SELECT entry FROM entries WHERE id = ?", (id,)).fetchone()
        return row and Entry.model_validate_json(row[0])

    def of_question(self, question: str) -> list[Entry]:
        rows = self._db.execute(
            "SELECT entry FROM entries WHERE key = ?", (question_key(question),)
        )
        return [Entry.model_validate_json(entry) for (entry,) in rows]

    def put(self, entry: Entry) -> None:
        """In place of any entry with its id."""
        self._remove(entry.id)
        text = entry.model_dump_json()
        row = (entry.id, question_key(entry.question), text)
        self._db.execute("INSERT INTO entries (id, key, entry) VALUES (?, ?, ?)", row)
        self._count(text, 1)

    def remove(self, ids: Iterable[str]) -> int:
        return sum(map(self._remove, ids))

    def mark_tried(self, question: str, way: str) -> None:
        self._db.execute("INSERT OR IGNORE INTO tried VALUES (?, ?)", (question_key(question), way))

    def clear_tries(self) -> None:
        self._db.execute("DELETE FROM tried")

    def finish(self) -> None:
        era = secrets.token_hex(8) if self.removed else self._era
        values = (era, self._size, f"{self._contents:x}")
        self._db.execute("UPDATE state SET era = ?, size = ?, contents = ?", values)

    def _remove(self, id: str) -> bool:
        row = self._db.execute("SELECT entry FROM entries WHERE id = ?", (id,)).fetchone()
        if row is not None:
            self._db.execute("DELETE FROM entries WHERE id = ?", (id,))
            self._count(row[0], -1)
            self.removed = True
        return row is not None

    def _count(self, text: str, step: int) -> None:
        self._size += step
        self._contents ^= int(digest(text), 16)
