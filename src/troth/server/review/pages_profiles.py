"""The dashboard, recalibration, and switching profiles."""

import time
from collections import Counter
from typing import Annotated, Any

from fastapi import APIRouter, Body, HTTPException, Path, Query
from fastapi.responses import Response
from starlette.concurrency import run_in_threadpool

from troth.decide.profile import Profile
from troth.server.access import Reviewer
from troth.server.review import dashboard
from troth.server.review.pages import Site, refusing_conflicts
from troth.server.review.recalibrating import recalibrate, risk_of, with_texts
from troth.server.store.lookup import DAY
from troth.server.store.profiles import Calibration
from troth.server.store.records import pipeline_key, storable

Number = Annotated[int, Path(ge=1, le=2**62)]


def add_routes(router: APIRouter, site: Site) -> None:
    store, profiles = site.store, site.store.profiles
    path = site.service.settings.profile
    started_with = None if path is None else Profile.load(path)

    def existing(number: int) -> Calibration:
        if (found := profiles.get(number)) is None:
            raise HTTPException(404, "There is no such calibration.")
        return found

    def standing(pipeline: str) -> dict[str, Any]:
        """What routes a pipeline now, and what has before."""
        switches, attempts = profiles.switches(pipeline), profiles.attempts(pipeline)
        own = started_with and pipeline_key(started_with.pipeline) == pipeline
        active = switches[0].calibration if switches else None
        return {
            "key": pipeline,
            "attempts": attempts,
            "current": next((one for one in attempts if one.number == active), None),
            "switch": switches[0] if switches else None,
            "follows": switches[0].number if switches else 0,
            "used": {one.calibration for one in switches},
            "started_with": started_with if own else None,
            "confidence": 1 - risk_of(len(attempts) + 1),
        }

    @router.get("/dashboard")
    def overview(reviewer: Reviewer, days: Annotated[int, Query(ge=1, le=366)] = 30) -> Response:
        first_day = int(time.time() // DAY) - days + 1
        volume = dashboard.volume(store, first_day, days)
        return site.page(
            "dashboard.html",
            reviewer,
            days=days,
            volume=volume,
            totals=sum(volume.values(), Counter[str]()),
            audited=dashboard.audited_error(store, first_day * DAY),
            drifts=list(dashboard.drift(store, first_day * DAY, started_with)),
            outbox=store.outbox.counts(),
        )

    @router.get("/calibration")
    def calibration(reviewer: Reviewer) -> Response:
        described = (site.service.pipelines[name].describe() for name in ("check", "score", "ask"))
        serving = {pipeline_key(one): one for one in described}
        labels = {next(iter(serving)): Counter[str]()} | store.lookup.labels()
        pipelines = []
        for key in dict.fromkeys([*labels, *profiles.pipelines()]):
            newest = store.lookup.ends(key, 0, 1, newest=True)
            name = dashboard.pipeline_name(newest[0].report.provenance) if newest else key
            if key in serving:
                name = dashboard.pipeline_name(serving[key])
            own = {"name": name, "labels": labels.get(key, Counter()), "serving": key in serving}
            pipelines.append(standing(key) | own)
        return site.page("calibrations.html", reviewer, pipelines=pipelines)

    @router.post("/calibration")
    def fit(
        reviewer: Reviewer,
        pipeline: Annotated[str, Body()],
        percent: Annotated[float, Body()] = 5,
        days: Annotated[float | None, Body(gt=0)] = None,
    ) -> dict[str, str]:
        with refusing_conflicts():
            made = recalibrate(store, storable(pipeline), reviewer, percent / 100, days)
        return {"location": f"/review/calibration/{made.number}"}

    @router.post("/calibration/switch")
    async def switch(
        reviewer: Reviewer,
        pipeline: Annotated[str, Body()],
        follows: Annotated[int, Body(ge=0, le=2**62)],
        number: Annotated[int | None, Body(ge=1, le=2**62)] = None,
    ) -> dict[str, str]:
        def change() -> None:
            to = None if number is None else existing(number)
            if pipeline not in ([to.pipeline] if to else profiles.pipelines()):
                raise HTTPException(422, "That pipeline has no such profile.")
            with refusing_conflicts():
                profiles.switch(pipeline, to, follows, reviewer)

        await run_in_threadpool(change)
        await site.service.refresh()
        return {"location": "/review/calibration"}

    @router.get("/calibration/{number}")
    def report(reviewer: Reviewer, number: Number) -> Response:
        if (found := profiles.get(number)) is None:
            return site.missing(reviewer, "calibration")
        study, pipeline = with_texts(store, found.study), standing(found.pipeline)
        return site.page("study.html", reviewer, made=found, study=study, pipeline=pipeline)

    @router.get("/calibration/{number}/profile.json")
    def download(reviewer: Reviewer, number: Number) -> Response:
        profile = existing(number).profile
        saving = {"Content-Disposition": f'attachment; filename="{profile.name}.json"'}
        return Response(profile.model_dump_json(indent=1), 200, saving, "application/json")
