import time

import pytest
import sqlalchemy as sa

from tests.support.reviewing import ACCEPT, REJECT, decide, opened, put
from tests.views import examples
from troth.errors import InputError, SetupError
from troth.server.store import ConflictError, Entry, Filters, Ruling, Store
from troth.server.store.schema import metadata

CORRECTED = Ruling(action="correct", answer="It opened in 1889, secretly.", note="a secret note")


def everything(store):
    """All that the database holds, as text."""
    with store.database.reading() as connection:
        tables = metadata.tables.values()
        rows = [tuple(row) for table in tables for row in connection.execute(sa.select(table))]
    return repr(rows)


def test_reports_come_back_whole_and_only_doubtful_ones_are_queued(store):
    reports = [*examples.every_kind(), examples.report(id="a\0b", answer="nul \0")]
    ids = put(store, *reports)
    assert [store.get(id).report.to_json() for id in ids] == [one.to_json() for one in reports]
    assert len({id[:8] for id in ids}) == len(ids) and all(len(id) == 32 for id in ids)
    assert store.get("nothing\0") is None
    queued = [item.report.id for item in store.lookup.page(Filters(), 0, 50)[0]]
    assert queued == ["007", examples.HOSTILE, "dose", "bare", "a\0b"]
    [unqueued] = put(store, examples.unchecked(), review=False)
    assert store.get(unqueued).state == "passed" and store.get(unqueued).outcome is None


def test_filters_and_search(store):
    put(store, *examples.every_kind())
    [id] = put(store, examples.report(id="sale", answer="Straße: 50% off"), origin="proxy")

    def found(**filters):
        return [item.report.id for item in store.lookup.page(Filters(**filters), 0, 50)[0]]

    assert found(search="TOWER 1898") == found(route="reject") == ["007"]
    assert found(search="%") == found(search="STRASSE") == found(search=id) == ["sale"]
    assert found(origin="proxy") == ["sale"] and found(verdict="scored") == ["dose"]
    assert found(state="passed") == ["silent", "began"] and found(search="\0") == []
    assert sum(store.lookup.volume(0).values()) == 7
    assert {day for day, _ in store.lookup.volume(0)} <= {time.time() // 86400 - n for n in (0, 1)}


def test_a_stale_decision_is_refused_and_all_is_logged(store):
    [id] = put(store, examples.contradicted())
    store.queue.decide(id, 0, "first", REJECT)
    for revision in (0, 1):
        with pytest.raises(ConflictError, match="first has already rejected"):
            store.queue.decide(id, revision, "second", ACCEPT)
    store.queue.reopen(id, 1, "first")
    with pytest.raises(ConflictError, match="reopened"):
        store.queue.decide(id, 0, "second", ACCEPT)
    store.queue.decide(id, 2, "second", CORRECTED)
    with pytest.raises(ConflictError):  # an undo that comes late must not take back another's
        store.queue.reopen(id, 1, "first")
    log = [(event.reviewer, event.action) for event in reversed(store.queue.history(id))]
    assert log == [("first", "reject"), ("first", "undo"), ("second", "correct")]
    outcome = store.get(id).outcome
    assert (outcome.status, outcome.answer, outcome.revision) == ("corrected", CORRECTED.answer, 3)


def test_reviewers_are_handed_different_items_and_held_ones_first(store):
    worst, middling = put(store, examples.contradicted(), examples.scored())
    [held] = put(store, examples.unchecked(), held=True)
    assert store.queue.next("first", Filters()) == held
    assert store.queue.next("second", Filters()) == worst
    assert not store.queue.open(worst, "first")
    assert store.queue.next("first", Filters(), after=held) == middling
    assert store.queue.next("first", Filters(), after=middling) == held
    assert store.queue.next("third", Filters()) is None


def test_audits_are_drawn_whatever_the_route_and_stay_out_of_every_list(store):
    store.audit = 0.3
    ids = put(store, *[examples.supported(), examples.contradicted()] * 300)
    with store.database.reading() as connection:
        drawn = connection.execute(sa.text("SELECT route, audit FROM troth_items")).all()
    for route in ("accept", "reject"):
        assert 65 < sum(one == route and audit is not None for one, audit in drawn) < 115
    audits = [audit for _, audit in drawn if audit]
    assert 0.5 < audits.count("certifies") / len(audits) < 0.7
    listed = [store.lookup.page(Filters(state), 0, 1)[1] for state in ("open", "passed")]
    assert sum(listed) == len(ids) - len(audits) == len(ids) - store.queue.sizes()["audits"]
    first = store.queue.next_audit("first")
    put(store, *[examples.supported()] * 20)
    assert store.queue.next_audit("first") == first  # it cannot be passed over


def test_audits_of_a_sorted_file_do_not_come_in_its_order(store):
    store.save_new([Entry(examples.report(id=str(at)), batch="a") for at in range(20)], audit=1)
    order = [decide(store, store.queue.next_audit("first")).number for _ in range(20)]
    assert order not in (sorted(order), sorted(order, reverse=True))


def test_sight_of_the_score_can_make_an_audit_wrong_but_never_right(store):
    store.audit = 1
    [id] = put(store, examples.supported())
    with pytest.raises(ConflictError):
        store.queue.reveal(id, 0, "first")
    decide(store, id, ACCEPT)
    assert store.queue.reopen(id, 1, "first").label is None  # still blind, so truly undone
    decide(store, id, REJECT)
    store.queue.reveal(id, 3, "first")
    store.queue.reopen(id, 3, "first")
    assert decide(store, id, ACCEPT).label.action == "reject"

    [id] = put(store, examples.supported())
    decide(store, id, ACCEPT)
    store.queue.reveal_answered()
    store.queue.reopen(id, 1, "first")
    assert decide(store, id, REJECT).label.action == "reject"


def test_the_outbox_leases_retries_and_follows_undo(store):
    [id] = put(store, examples.contradicted(), held=True, notify=True)
    decide(store, id, ACCEPT)
    store.queue.reopen(id, 1, "first")
    assert store.outbox.claim() == []  # undone before it was sent
    decide(store, id, CORRECTED)
    [first] = store.outbox.claim()
    assert first.outcome.answer == CORRECTED.answer and store.outbox.claim() == []
    store.outbox.retry(first, 0, "503")
    [second] = store.outbox.claim(lease=0)
    assert (second.number, second.attempts) == (first.number, 2)
    store.queue.reopen(id, 3, "first")
    store.outbox.done(second)
    [retraction] = store.outbox.claim()
    assert (retraction.outcome.status, retraction.outcome.revision) == ("pending", 4)
    store.outbox.give_up(retraction, "404")
    assert store.outbox.counts() == {"waiting": 0, "failed": 1}


def test_a_webhook_waits_for_an_undo(tmp_path):
    with opened(tmp_path, undo_seconds=600) as store:
        decide(store, *put(store, examples.contradicted(), held=True, notify=True))
        assert store.outbox.claim() == [] and store.outbox.counts()["waiting"] == 1


@pytest.mark.parametrize("how", ["expire", "delete"])
def test_removed_text_is_nowhere(store, place, how):
    store.audit = 1
    decided, waiting = put(store, *[examples.contradicted()] * 2, held=True, notify=True)
    decide(store, decided, CORRECTED)
    assert "secret" in everything(store) and store.expire(time.time() - 60) == 0
    if how == "expire":
        assert store.expire(time.time() + 1) == 2
        assert store.get(decided).label.action == "correct" and store.get(decided).report.trust
        assert [one.outcome.status for one in store.outbox.claim()] == ["expired"] * 2
        with pytest.raises(ConflictError, match="no longer kept"):
            decide(store, waiting)
    else:
        assert store.delete(decided) and store.delete(waiting) and not store.delete(waiting)
        assert store.get(decided) is None and store.outbox.claim() == []
    on_disk = [path.read_bytes() for path in place["data"].iterdir()] if "data" in place else []
    for word in ("secret", "tower", "1898"):
        assert word not in everything(store) and not any(word.encode() in one for one in on_disk)
    assert store.queue.history(decided)[-1].reviewer == "first"
    assert store.queue.sizes() == {"doubtful": 0, "audits": 0, "held": 0}


def test_no_text_is_ever_written(place):
    with opened(**place, no_text=True, audit=1) as store:
        [id] = put(store, examples.contradicted())
        assert "tower" not in everything(store).lower()
        assert store.get(id).state == "passed" and store.get(id).report.trust == 0.03


def test_a_batch_is_stored_once(store):
    entries = [Entry(report, batch="a") for report in examples.every_kind()]
    assert len(store.save_new(entries * 2, audit=0)) == len(entries)
    assert store.save_new(entries, audit=1) == []


def test_what_cannot_be_opened_says_why(tmp_path):
    for url in ("mysql://host/name", "nonsense", "sqlite://"):
        with pytest.raises(InputError, match="postgresql://"):
            Store(db=url)
    with pytest.raises(InputError, match="There is no store"):
        Store(tmp_path / "typo", create=False)
    (tmp_path / "troth.db").write_text("not a database " * 100)
    with pytest.raises(SetupError, match="not a database"):
        Store(tmp_path)


@pytest.mark.slow
def test_a_password_is_in_no_message(postgres_server):
    with pytest.raises(SetupError, match="does not exist") as refusal:
        Store(db=postgres_server.replace("troth@", "troth:hunter2@") + "/absent")
    assert "hunter2" not in str(refusal.value)
