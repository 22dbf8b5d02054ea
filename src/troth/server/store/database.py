"""Connects, migrates, and gives out transactions. All that differs between databases is here."""

import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from filelock import FileLock
from sqlalchemy.dialects import postgresql, sqlite

from troth.errors import InputError, SetupError, import_extra
from troth.io.atomic import writing

FILE = "troth.db"
VERSION_TABLE = "troth_version"

_BUSY_SECONDS = 30
_LOCK = int.from_bytes(b"troth")


class Database:
    def __init__(self, url: sa.URL) -> None:
        self.name = url.database if url.drivername == "sqlite" else url.set(query={})
        self._sqlite = url.drivername == "sqlite"
        # SQLite polls for its write lock, so one process's threads take turns here instead.
        self._turn: AbstractContextManager[Any] = nullcontext()
        options: dict[str, Any] = {"hide_parameters": True, "max_overflow": 15}
        if self._sqlite:
            self._turn = threading.Lock()
            waiting = {"timeout": _BUSY_SECONDS, "isolation_level": None}
            self.engine = sa.create_engine(url, connect_args=waiting, **options)
            sa.event.listen(self.engine, "connect", _prepare_sqlite)
        else:
            import_extra("psycopg", "server")
            waiting = {} if "connect_timeout" in url.query else {"connect_timeout": 10}
            self.engine = sa.create_engine(url, connect_args=waiting, pool_pre_ping=True, **options)

    @contextmanager
    def reading(self) -> Iterator[sa.Connection]:
        with self._explained(), self.engine.connect() as connection:
            yield connection

    @contextmanager
    def writing(self, *, alone: bool = False) -> Iterator[sa.Connection]:
        """A transaction. Those that are `alone` take turns, across all servers."""
        with self._explained(), self._turn, self.engine.begin() as connection:
            if self._sqlite:  # a read that later became a write could not wait for the lock
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            elif alone:
                connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_LOCK)))
            yield connection

    def insert(self, table: sa.Table) -> postgresql.Insert | sqlite.Insert:
        """An insert that leaves out the rows that a unique column already has."""
        if self._sqlite:
            return sqlite.insert(table).on_conflict_do_nothing()
        return postgresql.insert(table).on_conflict_do_nothing()

    def forget(self) -> None:
        """Leave no removed text in SQLite's log. PostgreSQL's goes with its own vacuuming."""
        if self._sqlite:
            with self._turn, self.reading() as connection:
                connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")

    def migrate(self) -> None:
        """Bring the tables up to date in one transaction, while other servers wait."""
        from alembic import command
        from alembic.config import Config
        from alembic.util import CommandError

        config = Config()
        folder = str(Path(__file__).with_name("migrations"))
        config.set_main_option("script_location", folder.replace("%", "%%"))
        # Turning a new SQLite file's log on does not wait for others, as a transaction does.
        lock = FileLock(f"{self.name}.lock") if self._sqlite else nullcontext()
        with lock, self.writing(alone=True) as connection:
            config.attributes["connection"] = connection
            try:
                command.upgrade(config, "head")
            except CommandError as error:
                raise SetupError(
                    f"A later release wrote the database {self.name} ({error}); upgrade Troth."
                ) from error

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (sa.exc.DBAPIError, sa.exc.TimeoutError) as error:
            cause = str(getattr(error, "orig", error)).partition("\n")[0]
            raise SetupError(f"Cannot use the database {self.name}: {cause}") from error


def locate(data: str | Path | None, db: str | None, *, create: bool) -> sa.URL:
    """The database that `--db` names, or else the file under `--data`."""
    if db is None:
        if data is None:
            raise InputError("Name the store with --data DIR or --db URL.")
        return _file(Path(data) / FILE, create)
    advice = "--db takes a URL such as postgresql://user:password@host/name."
    try:
        url = sa.make_url(db)
    except (sa.exc.ArgumentError, ValueError):
        raise InputError(advice) from None
    if url.drivername.partition("+")[0] in ("postgresql", "postgres"):
        return url.set(drivername="postgresql+psycopg")
    if url.get_backend_name() == "sqlite" and url.database not in (None, "", ":memory:"):
        return _file(Path(url.database or ""), create)
    raise InputError(f"{advice} For SQLite, use --data DIR.")


def _file(path: Path, create: bool) -> sa.URL:
    if not path.exists():
        if not create:
            raise InputError(f"There is no store at {path}. Name it with --data DIR or --db URL.")
        with writing(path):
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            path.touch(mode=0o600)
    return sa.URL.create("sqlite", database=str(path.resolve()))


def _prepare_sqlite(connection: Any, _: object) -> None:
    for setting in ("journal_mode=WAL", "synchronous=FULL", "secure_delete=ON"):
        connection.execute(f"PRAGMA {setting}").fetchall()
