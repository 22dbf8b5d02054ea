"""Finds and counts items. Nothing here writes."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import sqlalchemy as sa

from troth.server.store.database import Database
from troth.server.store.records import Item, answer_key, storable
from troth.server.store.schema import items

DAY = 86_400
DOUBTFUL_FIRST = (items.c.held.desc(), items.c.rank, items.c.number)

_READ_AT_ONCE = 200

_AUDIT = items.c.audit.in_(("fits", "certifies"))  # spelled out, so that the index serves
_AUDITED = _AUDIT & items.c.blind_action.is_not(None)
_LABELLED = (items.c.state == "decided") | _AUDITED
_SCORED = items.c.verdict.not_in(("unchecked", "abstained"))

_Condition = sa.ColumnElement[bool]


@dataclass(frozen=True)
class Filters:
    """Blind audits match none, since a match would tell of their scores.

    `origin` is how the reports came: `proxy`, `check` and so on, or a batch's name.
    """

    state: Literal["open", "decided", "passed"] = "open"
    route: str = ""
    verdict: str = ""
    origin: str = ""
    search: str = ""

    def conditions(self) -> list[_Condition]:
        found = [items.c.state == self.state, ~items.c.blind]
        for column, wanted in (
            (items.c.route, self.route),
            (items.c.verdict, self.verdict),
            (sa.func.coalesce(items.c.batch, items.c.origin), self.origin),
        ):
            if wanted:
                found.append(column == storable(wanted))
        for word in storable(self.search).casefold().split():
            found.append(items.c.search.contains(word, autoescape=True) | (items.c.id == word))
        return found


class Lookup:
    def __init__(self, database: Database) -> None:
        self._database = database

    def page(self, filters: Filters, offset: int, limit: int) -> tuple[list[Item], int]:
        """Some of the matching items, and how many there are."""
        latest = items.c.decided if filters.state == "decided" else items.c.number
        order = DOUBTFUL_FIRST if filters.state == "open" else (latest.desc(),)
        query = sa.select(items).where(*filters.conditions()).order_by(*order)
        return self._items(query.offset(offset).limit(limit)), self._count(*filters.conditions())

    def origins(self) -> list[str]:
        """The batches and routes that items in review came by."""
        origin = sa.func.coalesce(items.c.batch, items.c.origin)
        query = sa.select(origin).where(items.c.state.in_(("open", "decided"))).distinct()
        with self._database.reading() as connection:
            return sorted(connection.scalars(query))

    def answered_audits(self, limit: int) -> tuple[list[Item], int]:
        answered = (items.c.state == "decided", _AUDIT)
        query = sa.select(items).where(*answered).order_by(items.c.decided.desc()).limit(limit)
        return self._items(query), self._count(*answered)

    def labelled(self, *, pipeline: str | None = None, batch: str | None = None) -> Iterator[Item]:
        """Items with a label, oldest first. Audits come once their scores may be shown."""
        conditions = [_LABELLED, ~items.c.blind]
        if pipeline is not None:
            conditions.append(items.c.pipeline == storable(pipeline))
        if batch is not None:
            conditions.append(items.c.batch == storable(batch))
        return self._streamed(*conditions)

    def audited(self, since: float) -> Iterator[Item]:
        """The audits with a blind answer, oldest first."""
        return self._streamed(_AUDITED, items.c.created >= since)

    def labels(self) -> dict[str, Counter[str]]:
        """Each pipeline's labels, counted by what they do: `certifies`, `fits` or `queue`."""
        kinds = (items.c.pipeline, items.c.audit)
        query = sa.select(*kinds, sa.func.count()).where(_LABELLED).group_by(*kinds)
        found: dict[str, Counter[str]] = {}
        with self._database.reading() as connection:
            for pipeline, audit, count in connection.execute(query):
                found.setdefault(pipeline, Counter())[audit or "queue"] += count
        return found

    def with_answer(self, id: str | None, question: str | None, answer: str) -> list[Item]:
        """Those with this id, or with no id and this question."""
        keys = {answer_key(name, question, answer) for name in (id, None)}
        return self._items(sa.select(items).where(items.c.answer_key.in_(keys)))

    def volume(self, since: float) -> Counter[tuple[int, str]]:
        """Reports by route and by day, which counts from 1970 in UTC."""
        day = sa.func.floor(items.c.created / DAY).label("day")
        query = sa.select(day, items.c.route, sa.func.count()).where(items.c.created >= since)
        with self._database.reading() as connection:
            rows = connection.execute(query.group_by("day", items.c.route))
            return Counter({(int(day), route): count for day, route, count in rows})

    def scored(self, since: float) -> dict[str, int]:
        """How many reports with a score each pipeline made, the busiest first."""
        count = sa.func.count()
        query = sa.select(items.c.pipeline, count).where(items.c.created >= since, _SCORED)
        with self._database.reading() as connection:
            rows = connection.execute(query.group_by(items.c.pipeline).order_by(count.desc()))
            return dict(rows.all())

    def ends(self, pipeline: str, since: float, count: int, *, newest: bool) -> list[Item]:
        """The first or the last of a pipeline's reports with a score."""
        conditions = (items.c.pipeline == storable(pipeline), items.c.created >= since, _SCORED)
        order = items.c.number.desc() if newest else items.c.number
        return self._items(sa.select(items).where(*conditions).order_by(order).limit(count))

    def _count(self, *conditions: _Condition) -> int:
        with self._database.reading() as connection:
            return connection.scalar(sa.select(sa.func.count(items.c.id)).where(*conditions)) or 0

    def _items(self, query: sa.Executable) -> list[Item]:
        with self._database.reading() as connection:
            return [Item.of(row) for row in connection.execute(query).mappings()]

    def _streamed(self, *conditions: _Condition) -> Iterator[Item]:
        """In short reads, so that no transaction stays open while the caller works."""
        with self._database.reading() as connection:
            numbers = sorted(connection.scalars(sa.select(items.c.number).where(*conditions)))
        for at in range(0, len(numbers), _READ_AT_ONCE):
            some = sa.select(items).where(items.c.number.in_(numbers[at : at + _READ_AT_ONCE]))
            yield from self._items(some.where(*conditions).order_by(items.c.number))
