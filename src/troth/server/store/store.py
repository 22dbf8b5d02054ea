"""Saves, finds, expires and deletes reports."""

import random
import secrets
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Self

import sqlalchemy as sa

from troth.decide.splitting import FITTING_SHARE
from troth.errors import InputError
from troth.io.field_columns import without_text
from troth.report import Report
from troth.server.store.database import Database, locate
from troth.server.store.lookup import Lookup
from troth.server.store.outbox import Outbox, post
from troth.server.store.profiles import Profiles
from troth.server.store.queue import Queue, fetch, log
from troth.server.store.records import (
    Entry,
    Item,
    Ruling,
    answer_key,
    digest,
    folded,
    pipeline_key,
    storable,
)
from troth.server.store.schema import deliveries, events, items
from troth.views import wording

_EXPIRING_AT_ONCE = 200


class Store:
    """`audit` is the share of reports drawn as audits. With `no_text`, nothing can be reviewed.

    A webhook waits `undo_seconds` after a decision, so that a slip that is undone is never posted.
    """

    def __init__(
        self,
        data: str | Path | None = None,
        db: str | None = None,
        *,
        audit: float = 0.0,
        no_text: bool = False,
        undo_seconds: float = 5.0,
        create: bool = True,
    ) -> None:
        if not 0 <= audit <= 1:
            raise InputError(f"The audit share is {audit!r}; it must be from 0 to 1.")
        self.audit, self.no_text = audit, no_text
        self.lots: random.Random = random.SystemRandom()
        self.database = Database(locate(data, db, create=create))
        try:
            self.database.migrate()
        except BaseException:
            self.close()
            raise
        self.queue = Queue(self.database, undo_seconds)
        self.lookup = Lookup(self.database)
        self.outbox = Outbox(self.database)
        self.profiles = Profiles(self.database)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        self.database.engine.dispose()

    def ping(self) -> None:
        """Raises `SetupError` when the database cannot be used, as every other method does."""
        with self.database.reading() as connection:
            connection.execute(sa.select(items.c.number).limit(1)).all()

    def save(self, entries: Iterable[Entry]) -> list[str]:
        """Store all or none, and give each one's id, which cannot be guessed."""
        rows = [self._row(entry, self.audit) for entry in entries]
        if rows:
            with self.database.writing() as connection:
                connection.execute(items.insert(), rows)
        return [row["id"] for row in rows]

    def save_new(self, entries: Iterable[Entry], *, audit: float) -> list[tuple[str, bool]]:
        """Store those of a batch that are not here yet. Gives each one's state and blindness."""
        rows = [self._row(entry, audit) for entry in entries]
        if not rows:
            return []
        adding = self.database.insert(items).returning(items.c.state, items.c.blind)
        # Two imports of the same reports, in different orders, would wait for each other.
        with self.database.writing(alone=True) as connection:
            return [(state, blind) for state, blind in connection.execute(adding, rows)]

    def get(self, id: str) -> Item | None:
        with self.database.reading() as connection:
            return fetch(connection, id)

    def delete(self, id: str, by: str | None = None) -> bool:
        """Remove a report and all its text. The log keeps who decided what, and when."""
        id = storable(id)
        with self.database.writing() as connection:
            if not connection.execute(items.delete().where(items.c.id == id)).rowcount:
                return False
            connection.execute(deliveries.delete().where(deliveries.c.item == id))
            connection.execute(events.update().where(events.c.item == id).values(ruling=None))
            log(connection, by, "delete", item=id)
        self.database.forget()
        return True

    def expire(self, before: float) -> int:
        """Remove the text of reports stored before this time. Scores and labels stay."""
        old = sa.select(items).where(items.c.has_text, items.c.created < before)
        old = old.limit(_EXPIRING_AT_ONCE).with_for_update(skip_locked=True)
        count = 0
        while True:
            with self.database.writing() as connection:
                found = [Item.of(row) for row in connection.execute(old).mappings().all()]
                for item in found:
                    _expire(connection, item)
            count += len(found)
            if len(found) < _EXPIRING_AT_ONCE:
                break
        if count:
            self.database.forget()
        return count

    def _row(self, entry: Entry, share: float) -> dict[str, Any]:
        report = entry.report
        has_text = wording.has_text(report) and not self.no_text
        reviewable = has_text and (entry.review or entry.held)
        audit = None
        if reviewable and self.lots.random() < share:
            audit = "fits" if self.lots.random() < FITTING_SHARE else "certifies"
        queued = reviewable and (report.route != "accept" or entry.held or audit is not None)
        kept = without_text(report) if self.no_text and wording.has_text(report) else report
        route, trust = wording.concern(report)
        pipeline = pipeline_key(report.provenance)
        key = answer_key(report.id, report.question, report.answer)
        words = "\n".join(filter(None, (report.id, report.question, report.answer)))
        return {
            "id": secrets.token_hex(16),
            "created": time.time(),
            "origin": entry.origin,
            "batch": entry.batch and storable(entry.batch),
            "fingerprint": None if entry.batch is None else _fingerprint(report, key, pipeline),
            "answer_key": key if has_text else "",
            "pipeline": pipeline,
            "profile": storable(report.decision.profile),
            "route": report.route,
            "verdict": report.verdict,
            "rank": 3 * route + trust,
            "state": "open" if queued else "passed",
            "audit": audit,
            "blind": audit is not None,
            "held": entry.held,
            "notify": entry.notify,
            "has_text": has_text,
            "revision": 0,
            "search": storable(words.casefold()) if has_text else None,
            "report": kept.to_json(),
        }


def _fingerprint(report: Report, key: str, pipeline: str) -> str:
    """The same after measuring or routing again, which change times and routes."""
    texts = [report.question, *(source.text for source in report.sources)]
    return digest(key, [*map(folded, texts)], pipeline)


def _expire(connection: sa.Connection, item: Item) -> None:
    def bare(ruling: Ruling | None) -> str | None:
        return None if ruling is None else ruling.without_text().model_dump_json()

    unanswered = item.state == "open"
    connection.execute(
        items.update()
        .where(items.c.id == item.id)
        .values(
            report=without_text(item.report).to_json(),
            search=None,
            answer_key="",
            has_text=False,
            ruling=bare(item.ruling),
            blind_ruling=bare(item.blind_ruling),
            state="passed" if unanswered else item.state,
            revision=item.revision + unanswered,
        )
    )
    if item.revision:
        connection.execute(events.update().where(events.c.item == item.id).values(ruling=None))
    if unanswered and item.notify:
        post(connection, item.id, item.revision + 1, time.time())
