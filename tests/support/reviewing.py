"""Stores, reports and decisions for the tests of review."""

import json
import random

import pytest
from sqlalchemy import event

from troth.decide.policy import Policy
from troth.report import Claim, Report, Rival, Source
from troth.server.store import Entry, Ruling, Store
from troth.text.jsontext import json_fields

ACCEPT, REJECT = Ruling(action="accept"), Ruling(action="reject")
EXTRACTING = {"draft": {"name": "extract"}, "revise": [], "measure": [{"name": "toy"}]}


@pytest.fixture(params=["sqlite", pytest.param("postgresql", marks=pytest.mark.slow)])
def place(request, tmp_path):
    """The arguments that name an empty store, once for each kind of database."""
    if request.param == "sqlite":
        return {"data": tmp_path / "data"}
    return {"db": request.getfixturevalue("postgres")}


@pytest.fixture
def store(place):
    with opened(**place) as found:
        yield found


def opened(*place, **options):
    """A store whose draws are seeded, and which waits neither for the disk nor for an undo."""
    found = Store(*place, **{"undo_seconds": 0, **options})
    found.lots = random.Random(0)
    if found.database.engine.name == "sqlite":
        hurry = "PRAGMA synchronous=OFF"
        event.listen(found.database.engine, "checkout", lambda one, *_: one.execute(hurry))
    return found


def put(store, *reports, **how):
    return store.save([Entry(report, **how) for report in reports])


def decide(store, id, ruling=ACCEPT, reviewer="first"):
    return store.queue.decide(id, store.get(id).revision, reviewer, ruling)


def record(value, id="visit", absent=(), rivals=None, trusts=None):
    """A report of an extraction, with a claim for each field and for each path in `absent`."""
    answer = value if isinstance(value, str) else json.dumps(value)
    places = [(one.path, one.start, one.end) for one in json_fields(answer)]
    claims = [
        Claim(
            start=start,
            end=end,
            text=answer[start:end],
            path=path,
            verdict="scored",
            trust=(trusts or {}).get(path, 0.5),
            rivals=[Rival(value=one, share=0.4) for one in (rivals or {}).get(path, ())],
        )
        for path, start, end in [*places, *((path, len(answer), len(answer)) for path in absent)]
    ]
    trust = min(claim.trust for claim in claims)
    sources = [Source(id="0", text=f"The notes of {id}.")]
    about = {"id": id, "answer": answer, "sources": sources, "provenance": EXTRACTING}
    return Policy().decide(Report(verdict="scored", trust=trust, claims=claims, **about))
