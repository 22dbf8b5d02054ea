"""Outcomes that wait to be posted. Each is written in its decision's transaction, so none is lost.

A server that dies while posting leaves its lease to run out, so an outcome may be posted twice.
"""

import time

import sqlalchemy as sa

from troth.server.store.database import Database
from troth.server.store.records import Delivery, Item, storable
from troth.server.store.schema import deliveries, items


def post(connection: sa.Connection, id: str, revision: int, due: float) -> None:
    """A later outcome takes the place of one that has not got through yet."""
    connection.execute(deliveries.delete().where(deliveries.c.item == id))
    connection.execute(deliveries.insert().values(item=id, revision=revision, due=due, attempts=0))


class Outbox:
    def __init__(self, database: Database) -> None:
        self._database = database

    def claim(self, limit: int = 20, lease: float = 60.0) -> list[Delivery]:
        """Those that are due. No other server gets them for `lease` seconds."""
        due = sa.select(deliveries).where(deliveries.c.due <= time.time())
        due = due.order_by(deliveries.c.due).limit(limit)
        with self._database.reading() as connection:
            if connection.execute(due).first() is None:
                return []
        claimed = []
        with self._database.writing() as connection:
            for row in connection.execute(due.with_for_update(skip_locked=True)).all():
                leased = {"due": time.time() + lease, "attempts": row.attempts + 1}
                connection.execute(_changing(row.number).values(leased))
                stored = connection.execute(sa.select(items).where(items.c.id == row.item))
                if outcome := Item.of(stored.mappings().one()).outcome:
                    claimed.append(Delivery(row.number, row.attempts + 1, outcome))
        return claimed

    def done(self, delivery: Delivery) -> None:
        with self._database.writing() as connection:
            connection.execute(deliveries.delete().where(deliveries.c.number == delivery.number))

    def retry(self, delivery: Delivery, at: float, problem: str) -> None:
        self._failed(delivery, at, problem)

    def give_up(self, delivery: Delivery, problem: str) -> None:
        self._failed(delivery, None, problem)

    def counts(self) -> dict[str, int]:
        """How many are `waiting`, and how many have `failed` for good."""
        both = sa.select(sa.func.count(deliveries.c.due), sa.func.count(deliveries.c.number))
        with self._database.reading() as connection:
            waiting, total = connection.execute(both).one()
        return {"waiting": waiting, "failed": total - waiting}

    def _failed(self, delivery: Delivery, due: float | None, problem: str) -> None:
        with self._database.writing() as connection:
            failure = {"due": due, "problem": storable(problem)}
            connection.execute(_changing(delivery.number).values(failure))


def _changing(number: int) -> sa.Update:
    return deliveries.update().where(deliveries.c.number == number)
