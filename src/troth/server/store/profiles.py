"""Every recalibration, and which profile is switched on for each pipeline."""

import time
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import sqlalchemy as sa

from troth.decide.profile import Profile
from troth.decide.study import Study
from troth.server.store.database import Database
from troth.server.store.queue import log
from troth.server.store.records import ConflictError, pipeline_key
from troth.server.store.schema import calibrations, items, switches


@dataclass(frozen=True)
class Calibration:
    """The pipeline's `attempt`th recalibration, certified on audits up to `last_item`."""

    number: int
    at: float
    reviewer: str
    pipeline: str
    attempt: int
    digest: str
    last_item: int
    stored_profile: str
    stored_study: str

    @cached_property
    def profile(self) -> Profile:
        return Profile.model_validate_json(self.stored_profile)

    @cached_property
    def study(self) -> Study:
        return Study.model_validate_json(self.stored_study)


@dataclass(frozen=True)
class Switch:
    """With no `calibration`, a server routes as it was started: by `--profile`, or by default."""

    number: int
    at: float
    reviewer: str
    pipeline: str
    follows: int
    calibration: int | None


class Profiles:
    def __init__(self, database: Database) -> None:
        self._database = database

    def version(self) -> int:
        """Changes whenever any profile is switched on or off. It is cheap enough to poll."""
        with self._database.reading() as connection:
            return connection.scalar(sa.select(sa.func.count()).select_from(switches)) or 0

    def active(self, provenance: Mapping[str, Any]) -> Profile | None:
        """The profile that is switched on for the pipeline that describes itself so."""
        found = self.current(pipeline_key(provenance))
        return found.profile if found else None

    def current(self, pipeline: str) -> Calibration | None:
        latest = next(iter(self.switches(pipeline)), None)
        return self.get(latest.calibration) if latest and latest.calibration else None

    def switches(self, pipeline: str) -> list[Switch]:
        """From the latest back."""
        query = sa.select(switches).where(switches.c.pipeline == pipeline)
        with self._database.reading() as connection:
            rows = connection.execute(query.order_by(switches.c.number.desc()))
            return [Switch(*row) for row in rows]

    def pipelines(self) -> list[str]:
        """Those that have been recalibrated."""
        with self._database.reading() as connection:
            return sorted(connection.scalars(sa.select(calibrations.c.pipeline).distinct()))

    def get(self, number: int) -> Calibration | None:
        return next(iter(self._found(calibrations.c.number == number)), None)

    def attempts(self, pipeline: str) -> list[Calibration]:
        """From the latest back."""
        return self._found(calibrations.c.pipeline == pipeline)

    def add(
        self,
        profile: Profile,
        study: Study,
        *,
        reviewer: str,
        attempt: int,
        digest: str,
        last_item: int,
    ) -> Calibration:
        """Each attempt has its own share of the risk, so its number is given out only once."""
        adding = self._database.insert(calibrations).values(
            at=time.time(),
            reviewer=reviewer,
            pipeline=pipeline_key(profile.pipeline),
            attempt=attempt,
            digest=digest,
            last_item=last_item,
            profile=profile.model_dump_json(),
            study=study.to_json(),
        )
        with self._database.writing() as connection:
            row = connection.execute(adding.returning(*calibrations.c)).first()
            if row is None:
                raise ConflictError("Someone else has just recalibrated. Reload to see the result.")
            log(connection, reviewer, "recalibrate", profile=profile.name)
        return Calibration(*row)

    def switch(self, pipeline: str, to: Calibration | None, follows: int, reviewer: str) -> None:
        """`follows` is the number of the latest switch that the reviewer knew of, or 0.

        The audits that certified a profile decide, through it, what is reviewed from now on. Those
        reviews fit the next profile, so these audits cannot test it, and move to the fitting side.
        """
        earlier = self.switches(pipeline)
        number = to.number if to else None
        adding = self._database.insert(switches).values(
            at=time.time(),
            reviewer=reviewer,
            pipeline=pipeline,
            follows=follows,
            calibration=number,
        )
        with self._database.writing() as connection:
            latest = earlier[0].number if earlier else 0
            if follows != latest or not connection.scalar(adding.returning(switches.c.number)):
                raise ConflictError("Someone else has just switched profiles. Reload to see how.")
            if to is not None:
                used = (items.c.audit == "certifies") & (items.c.number <= to.last_item)
                spending = items.update().where(used, items.c.pipeline == pipeline)
                connection.execute(spending.values(audit="fits"))
            again = to is None or any(one.calibration == number for one in earlier)
            name = to.profile.name if to else None
            log(connection, reviewer, "restore" if again else "switch", profile=name)

    def _found(self, condition: sa.ColumnElement[bool]) -> list[Calibration]:
        query = sa.select(calibrations).where(condition).order_by(calibrations.c.number.desc())
        with self._database.reading() as connection:
            return [Calibration(*row) for row in connection.execute(query)]
