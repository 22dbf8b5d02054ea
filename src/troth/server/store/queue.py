"""Hands items to reviewers, and takes their decisions.

A change names the revision that the reviewer saw, and is refused if there has been another since.
"""

import time
from typing import Any

import sqlalchemy as sa

from troth.server.store.database import Database
from troth.server.store.lookup import DOUBTFUL_FIRST, Filters
from troth.server.store.outbox import post
from troth.server.store.records import (
    STATUS,
    ConflictError,
    Event,
    Item,
    Ruling,
    read_ruling,
    storable,
)
from troth.server.store.schema import deliveries, events, items

OPEN_SECONDS = 600  # for this long, an item that one reviewer opened is not handed to another


def fetch(connection: sa.Connection, id: str, *, lock: bool = False) -> Item | None:
    query = sa.select(items).where(items.c.id == storable(id))
    row = connection.execute(query.with_for_update() if lock else query).mappings().first()
    return None if row is None else Item.of(row)


def log(connection: sa.Connection, reviewer: str | None, action: str, **about: Any) -> None:
    line = {"at": time.time(), "reviewer": reviewer, "action": action, "blind": False}
    connection.execute(events.insert().values(line | about))


class Queue:
    def __init__(self, database: Database, undo_seconds: float) -> None:
        self._database, self._undo_seconds = database, undo_seconds

    def sizes(self) -> dict[str, int]:
        """The open items: `doubtful` ones, `audits`, and of both kinds those that are `held`."""
        kinds = (items.c.blind, items.c.held)
        counted = sa.select(*kinds, sa.func.count()).where(items.c.state == "open").group_by(*kinds)
        sizes = {"doubtful": 0, "audits": 0, "held": 0}
        with self._database.reading() as connection:
            for blind, held, count in connection.execute(counted):
                sizes["audits" if blind else "doubtful"] += count
                sizes["held"] += count * held
        return sizes

    def next(self, reviewer: str, filters: Filters, after: str | None = None) -> str | None:
        """Open the most doubtful item that nobody else has open, and give its id.

        With `after`, the items that this reviewer has just passed over come last.
        """
        wanted = sa.select(items.c.id).where(*filters.conditions()).order_by(*DOUBTFUL_FIRST)
        if after is None:
            return self._take(reviewer, wanted)
        wanted = wanted.where(items.c.id != storable(after))
        passed_over = wanted.order_by(None).order_by(items.c.opened)
        return self._take(reviewer, wanted.where(_idle())) or self._take(reviewer, passed_over)

    def next_audit(self, reviewer: str) -> str | None:
        """One that was left unanswered comes back first, since skipping would bias the sample.

        Then the newest: someone may be waiting for it, and to say so would give its route away.
        Imported ones come last and at random, since a file may be sorted by score.
        """
        arrival = sa.case((items.c.batch.is_(None), items.c.number), else_=0)
        order = (items.c.opened.is_(None), arrival.desc(), items.c.id)
        return self._take(reviewer, sa.select(items.c.id).where(items.c.blind).order_by(*order))

    def open(self, id: str, reviewer: str) -> bool:
        """Keep an item from being handed to others. False if it cannot be, or someone else has."""
        return bool(self._take(reviewer, sa.select(items.c.id).where(items.c.id == storable(id))))

    def _take(self, reviewer: str, wanted: sa.Select[str]) -> str | None:
        free = (items.c.state == "open") & (_idle() | (items.c.opened_by == reviewer))
        first = wanted.where(free).limit(1).with_for_update(skip_locked=True)
        with self._database.writing() as connection:
            if (id := connection.scalar(first)) is not None:
                _change(connection, id, opened_by=reviewer, opened=time.time())
        return id

    def decide(self, id: str, revision: int, reviewer: str, ruling: Ruling) -> Item:
        with self._database.writing() as connection:
            item = _current(connection, id, revision)
            if item.state == "decided":
                raise ConflictError(f"{_last_change(item)} Reopen it to decide otherwise.")
            stored, now = ruling.model_dump_json(), time.time()
            blind = {"blind_action": ruling.action, "blind_ruling": stored} if item.blind else {}
            _change(
                connection,
                id,
                state="decided",
                revision=revision + 1,
                action=ruling.action,
                ruling=stored,
                reviewer=reviewer,
                decided=now,
                **blind,
            )
            log(connection, reviewer, ruling.action, item=id, blind=item.blind, ruling=stored)
            if item.notify:
                post(connection, id, revision + 1, now + self._undo_seconds)
            return _current(connection, id, revision + 1)

    def reopen(self, id: str, revision: int, reviewer: str) -> Item:
        """Undo a decision. An audit whose scores have been shown keeps its blind answer."""
        with self._database.writing() as connection:
            item = _current(connection, id, revision)
            if item.state != "decided":
                raise ConflictError("There is no decision to undo.")
            gone = ["action", "ruling", "reviewer", "decided"]
            gone += ["blind_action", "blind_ruling"] if item.blind else []
            _change(
                connection,
                id,
                state="open",
                revision=revision + 1,
                opened_by=reviewer,
                opened=time.time(),
                **dict.fromkeys(gone),
            )
            action = "undo" if reviewer == item.reviewer else "reopen"
            log(connection, reviewer, action, item=id, blind=item.blind)
            if item.notify:
                # An outcome that was never sent needs no retraction, if it was the first.
                unsent = deliveries.delete().where(
                    deliveries.c.item == id, deliveries.c.attempts == 0, deliveries.c.revision == 1
                )
                if not connection.execute(unsent).rowcount:
                    post(connection, id, revision + 1, time.time())
            return _current(connection, id, revision + 1)

    def reveal(self, id: str, revision: int, reviewer: str) -> None:
        """Let an answered audit's scores be shown, which makes its blind answer final."""
        with self._database.writing() as connection:
            item = _current(connection, id, revision)
            if item.state != "decided":
                raise ConflictError("An audit's scores are shown only once it is answered.")
            if item.blind:
                _change(connection, id, blind=False)
                log(connection, reviewer, "reveal", item=id)

    def reveal_answered(self) -> None:
        """Call this before anything that shows the scores of answered audits in bulk."""
        answered = items.update().where(items.c.state == "decided", items.c.blind)
        with self._database.writing() as connection:
            connection.execute(answered.values(blind=False))

    def history(
        self, id: str | None = None, *, before: int | None = None, limit: int | None = None
    ) -> list[Event]:
        """The log, or one item's part of it, from the latest back."""
        query = sa.select(events).order_by(events.c.number.desc()).limit(limit)
        if id is not None:
            query = query.where(events.c.item == id)
        if before is not None:
            query = query.where(events.c.number < before)
        with self._database.reading() as connection:
            rows = connection.execute(query).mappings().all()
        return [Event(**{**row, "ruling": read_ruling(row["ruling"])}) for row in rows]


def _idle() -> sa.ColumnElement[bool]:
    return items.c.opened.is_(None) | (items.c.opened < time.time() - OPEN_SECONDS)


def _change(connection: sa.Connection, id: str, **values: Any) -> None:
    connection.execute(items.update().where(items.c.id == id).values(values))


def _current(connection: sa.Connection, id: str, revision: int) -> Item:
    item = fetch(connection, id, lock=True)
    if item is None:
        raise ConflictError("This item has been deleted.")
    if not item.has_text:
        raise ConflictError("This item's text is no longer kept, so it cannot be reviewed.")
    if item.revision != revision:
        raise ConflictError(f"{_last_change(item)} Your change was not saved.")
    return item


def _last_change(item: Item) -> str:
    if item.ruling is None:
        return "This was decided and reopened after you opened it."
    return f"{item.reviewer} has already {STATUS[item.ruling.action]} this."
