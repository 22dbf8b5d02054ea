import time

import numpy as np
import pytest

from tests.decide import simulated
from tests.support.reviewing import ACCEPT, REJECT, opened, put, record
from troth.decide.policy import Policy
from troth.errors import InputError
from troth.server.review import dashboard
from troth.server.review.recalibrating import RISK, recalibrate, risk_of, with_texts
from troth.server.store import ClaimRuling, ConflictError, Ruling
from troth.server.store.records import pipeline_key

KEY = pipeline_key(simulated.PIPELINE)


def reviewed(store, reports, *, audit, by=None, right=None):
    """Stores reports as `by` routes them, and answers them truly, or all as `right`."""
    store.audit = audit
    ids = put(store, *map((by or Policy()).decide, reports))
    for id, report in zip(ids, reports, strict=True):
        said = report.extra["correct"] if right is None else right
        store.queue.decide(id, 0, "first", ACCEPT if said else REJECT)
    return ids


@pytest.fixture
def sqlite(tmp_path):
    with opened(tmp_path) as store:
        yield store


def test_only_blind_audits_that_fitted_nothing_certify(sqlite):
    store = sqlite
    reviewed(store, simulated.answers(150, seed=1), audit=0)
    with pytest.raises(InputError, match=r"at least 36 audits that can certify.* there are 0"):
        recalibrate(store, KEY, "first", 0.1)
    assert store.profiles.attempts(KEY) == []

    reviewed(store, simulated.answers(400), audit=1)
    made = recalibrate(store, KEY, "first", 0.1)
    sides, finding = store.lookup.labels()[KEY], made.study.answers
    assert finding.certifying_rows == sides["certifies"] < 400
    assert finding.fitting_rows == sides["fits"] + 150
    assert made.profile.answers.accept and made.profile.reference["raw_trust"].rows == 400
    fresh = list(map(made.profile.decide, simulated.answers(3000, seed=2)))
    wrong = [not one.extra["correct"] for one in fresh if one.route == "accept"]
    assert len(wrong) > 1000 and np.mean(wrong) <= 0.1

    # Were any certifying audit in the fit, other labels for them would give another scorer.
    with store.database.writing() as connection:
        rejected = REJECT.model_dump_json()
        connection.exec_driver_sql(
            "UPDATE troth_items SET blind_ruling = ? WHERE audit = 'certifies'", (rejected,)
        )
    again = recalibrate(store, KEY, "first", 0.1).profile.answers
    assert again.scorer == made.profile.answers.scorer and again.accept is None


def test_attempts_share_one_risk_and_a_profile_s_audits_never_certify_again(store):
    assert sum(map(risk_of, range(1, 10_000))) < RISK
    reviewed(store, simulated.answers(250), audit=1)
    first = recalibrate(store, KEY, "first", 0.2)
    assert recalibrate(store, KEY, "second", 0.2) == first  # the same test is no new attempt
    second = recalibrate(store, KEY, "first", 0.25)
    confidences = [one.profile.answers.confidence for one in (first, second)]
    assert confidences == pytest.approx([0.975, 1 - 0.05 / 6])
    assert store.profiles.active(simulated.PIPELINE) is None
    with pytest.raises(ConflictError):
        made_from = {"digest": "", "last_item": 0}
        store.profiles.add(first.profile, first.study, reviewer="x", attempt=2, **made_from)

    store.profiles.switch(KEY, first, 0, "first")
    assert store.profiles.active(simulated.PIPELINE | {"version": "9"}) == first.profile
    assert store.profiles.active({"measure": []}) is None
    with pytest.raises(InputError, match="there are 0"):
        recalibrate(store, KEY, "first", 0.3)
    with pytest.raises(ConflictError):
        store.profiles.switch(KEY, second, 0, "second")
    for to in (second, first, None):
        version = store.profiles.version()
        store.profiles.switch(KEY, to, store.profiles.switches(KEY)[0].number, "second")
        assert store.profiles.current(KEY) == to and store.profiles.version() != version
    deeds = [event.action for event in store.queue.history(limit=4)]
    assert deeds == ["restore", "restore", "switch", "switch"]


def test_decisions_that_are_all_alike_fit_nothing(sqlite):
    reviewed(sqlite, simulated.answers(50), audit=1, right=True)
    with pytest.raises(InputError, match="Every decision so far is the same"):
        recalibrate(sqlite, KEY, "first", 0.3)


def test_old_audits_can_be_kept_from_certifying_and_expired_ones_still_count(sqlite):
    reviewed(sqlite, simulated.answers(150), audit=1)
    with sqlite.database.writing() as connection:
        connection.exec_driver_sql("UPDATE troth_items SET created = created - 864000")
    with pytest.raises(InputError, match="there are 0"):
        recalibrate(sqlite, KEY, "first", 0.2, days=5)
    made = recalibrate(sqlite, KEY, "first", 0.2)
    assert "Answer " not in made.stored_study
    assert with_texts(sqlite, made.study).answers.mistakes[0].text.startswith("Answer ")
    sqlite.expire(time.time())
    assert "no longer kept" in with_texts(sqlite, made.study).answers.mistakes[0].text
    later = recalibrate(sqlite, KEY, "first", 0.21).study.answers
    assert later.certifying_rows == made.study.answers.certifying_rows


def test_records_are_certified_field_by_field_and_a_rejected_one_counts_against_all(sqlite):
    sqlite.audit, rng = 1, np.random.default_rng(0)
    wrong_dose = Ruling(action="correct", claims=[ClaimRuling(claim=2, action="reject")])
    for at in range(200):
        trusts = {"/name": 0.9 + rng.random() / 10, "/dose": rng.random()}
        [id] = put(sqlite, record({"name": "Ada", "dose": "1"}, str(at), trusts=trusts))
        ruling = REJECT if at % 40 == 0 else wrong_dose if at % 2 else ACCEPT
        sqlite.queue.decide(id, 0, "first", ruling)
    [key] = sqlite.lookup.labels()
    made = recalibrate(sqlite, key, "first", 0.15)
    assert made.profile.fields["/name"].accept and made.profile.fields["/dose"].accept is None
    name = next(one for one in made.study.fields if one.pattern == "/name")
    assert sum(tally.wrong for tally in name.routes.values()) > 0

    routed = made.profile.decide(record({"name": "Ada", "dose": "1"}, trusts={"/name": 0.99}))
    sqlite.queue.decide(*put(sqlite, routed), 0, "first", wrong_dose)
    latest = dashboard.audited_error(sqlite, 0)[0]
    assert (latest.pattern, latest.bound, latest.rows, latest.wrong) == ("/name", 0.15, 1, 0)


def test_the_dashboard_sees_a_broken_promise_and_drift(sqlite):
    reviewed(sqlite, simulated.answers(250), audit=1)
    made = recalibrate(sqlite, KEY, "first", 0.2)
    [before] = dashboard.drift(sqlite, 0, None)
    assert before.now.rows == 125 and before.shifts == [] and before.profile is None
    sqlite.profiles.switch(KEY, made, 0, "first")
    trusted = [simulated.report(at, 0.99) for at in range(30)]
    reviewed(sqlite, trusted[:10], audit=1, by=made.profile, right=True)
    reviewed(sqlite, trusted[10:20], audit=1, by=made.profile, right=False)
    reviewed(sqlite, trusted[20:], audit=0, by=made.profile, right=False)  # not audits
    promised, unpromised = dashboard.audited_error(sqlite, 0)
    assert (promised.rows, promised.wrong, promised.bound) == (20, 10, 0.2)
    assert promised.interval == pytest.approx((0.272, 0.728), abs=1e-3)  # from published tables
    assert (promised.standing, unpromised.standing) == ("over", "no promise")

    put(sqlite, *(made.profile.decide(simulated.report(at, 0.3)) for at in range(150)))
    [after] = dashboard.drift(sqlite, 0, None)
    assert after.profile == made.profile.name and "trust as measured" in after.shifts[0]
