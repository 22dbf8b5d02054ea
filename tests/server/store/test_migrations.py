"""A released database stays under tests/fixtures/, and is never written again."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from tests.support.reviewing import decide, put
from tests.views import examples
from troth.errors import SetupError
from troth.server.store import Filters, Store
from troth.server.store.database import VERSION_TABLE
from troth.server.store.schema import metadata

FIXTURE = Path(__file__).parents[2] / "fixtures" / "store-1.sql"


def test_the_migrations_give_the_tables_that_the_code_expects(store):
    with store.database.reading() as connection:
        context = MigrationContext.configure(connection, opts={"version_table": VERSION_TABLE})
        assert compare_metadata(context, metadata) == []


def test_a_later_release_s_database_is_refused(store, place):
    with store.database.writing() as connection:
        connection.exec_driver_sql(f"UPDATE {VERSION_TABLE} SET version_num = '9999'")
    with pytest.raises(SetupError, match="upgrade Troth"):
        Store(**place)


def test_the_first_release_s_database_opens(tmp_path):
    with closing(sqlite3.connect(tmp_path / "troth.db")) as old:
        old.executescript(FIXTURE.read_text(encoding="utf-8"))
    with Store(tmp_path) as store:
        [corrected] = store.lookup.page(Filters("decided", search="tower"), 0, 9)[0]
        assert corrected.outcome.answer == "🗼 It opened in 1889. It is 330 metres tall."
        assert [one.claim for one in corrected.ruling.claims] == [1]
        assert [event.reviewer for event in store.queue.history(corrected.id)] == ["first"]
        assert [one.outcome.id for one in store.outbox.claim()] == [corrected.id]
        [audit] = store.lookup.audited(0)
        assert audit.blind and audit.label.action == "accept"
        [pipeline] = store.profiles.pipelines()
        made = store.profiles.current(pipeline)
        assert store.profiles.active(made.profile.pipeline).answers.accept and made.study.summary
        assert decide(store, store.queue.next("second", Filters())).report.id == "dose"
        assert store.get(*put(store, examples.supported())).number == 4
