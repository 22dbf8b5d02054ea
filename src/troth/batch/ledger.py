"""A job's account of its model calls, in one SQLite file that all its workers share.

It holds the count for --max-calls, the finished calls of unfinished rows, and the reports of rows
that finished before their turn to be written. A row is known by its position, from 0.
"""

import sqlite3
import threading
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from troth.errors import SetupError

_WAIT = 600  # seconds for another process's write to end
_TABLES = (
    "spent (one INTEGER PRIMARY KEY, calls INTEGER NOT NULL)",
    "calls (position INTEGER, request TEXT, place INTEGER, sealed BLOB NOT NULL, "
    "PRIMARY KEY (position, request, place))",
    "early (position INTEGER PRIMARY KEY, failed INTEGER NOT NULL, line BLOB NOT NULL)",
)


class Kept(NamedTuple):
    """What earlier runs did for one row: its report, or its calls by request and place."""

    line: bytes | None
    calls: dict[str, dict[int, bytes]]


class Account(Protocol):
    """The part of a ledger that workers use, here or from another machine."""

    def spend(self, cap: int | None) -> bool: ...

    def kept(self, position: int) -> Kept: ...

    def keep_call(self, position: int, request: str, place: int, sealed: bytes) -> None: ...

    def keep_report(self, position: int, line: bytes, failed: bool, hold_calls: bool) -> None: ...


class Ledger:
    """Safe to share between threads. Sent to another process, it opens the same file there."""

    def __init__(self, path: Path) -> None:
        self.path = path.absolute()
        self._lock = threading.Lock()
        self._db: sqlite3.Connection | None = None
        self._closed = False

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.path,)

    def spend(self, cap: int | None) -> bool:
        """Count a call that is about to be made, unless `cap` have been."""
        counting = "UPDATE spent SET calls = calls + 1 WHERE :cap IS NULL OR calls < :cap"
        return self._do(counting, {"cap": cap})[1] == 1

    def spent(self) -> int:
        return self._do("SELECT calls FROM spent")[0][0][0]

    def has_work(self) -> bool:
        return bool(self._do("SELECT 1 FROM calls UNION ALL SELECT 1 FROM early LIMIT 1")[0])

    def kept(self, position: int) -> Kept:
        early, _ = self._do("SELECT line FROM early WHERE position = ?", [position])
        found, _ = self._do(
            "SELECT request, place, sealed FROM calls WHERE position = ?", [position]
        )
        calls: dict[str, dict[int, bytes]] = {}
        for request, place, sealed in found:
            calls.setdefault(request, {})[place] = sealed
        return Kept(early[0][0] if early else None, calls)

    def keep_call(self, position: int, request: str, place: int, sealed: bytes) -> None:
        self._do("REPLACE INTO calls VALUES (?, ?, ?, ?)", [position, request, place, sealed])

    def keep_report(self, position: int, line: bytes, failed: bool, hold_calls: bool) -> None:
        self._do("REPLACE INTO early VALUES (?, ?, ?)", [position, failed, line])
        if not hold_calls:
            self._do("DELETE FROM calls WHERE position = ?", [position])

    def forget_before(self, position: int) -> None:
        """Drop the reports that are now safely written."""
        self._do("DELETE FROM early WHERE position < ?", [position])

    def forget_failures(self) -> None:
        self._do("DELETE FROM early WHERE failed")

    def close(self) -> None:
        with self._lock:
            self._closed = True
            if self._db is not None:
                self._db.close()

    def _do(self, statement: str, values: Any = ()) -> tuple[list[Any], int]:
        """The rows found, and the number changed."""
        with self._lock:
            if self._closed:
                raise SetupError("The job has stopped.")
            try:
                self._db = self._db or self._open()
                cursor = self._db.execute(statement, values)
                return cursor.fetchall(), cursor.rowcount
            except sqlite3.Error as error:
                raise SetupError(f"Cannot write {self.path}: {error}.") from error

    def _open(self) -> sqlite3.Connection:
        db = sqlite3.connect(self.path, _WAIT, isolation_level=None, check_same_thread=False)
        # A commit then survives a kill without waiting for the disk.
        db.execute("PRAGMA journal_mode = WAL")
        db.execute("PRAGMA synchronous = NORMAL")
        for table in _TABLES:
            db.execute(f"CREATE TABLE IF NOT EXISTS {table}")
        db.execute("INSERT OR IGNORE INTO spent VALUES (1, 0)")
        return db


class CountOnly(Ledger):
    """For a run with no output, which cannot be resumed: it keeps the count, and no text."""

    def keep_call(self, position: int, request: str, place: int, sealed: bytes) -> None:
        pass

    def keep_report(self, position: int, line: bytes, failed: bool, hold_calls: bool) -> None:
        pass
