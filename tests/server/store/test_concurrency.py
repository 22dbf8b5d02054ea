from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from threading import Barrier, Thread

import httpx2
import pytest

from tests.support.reviewing import ACCEPT, REJECT, decide, opened, put
from tests.support.serving import serve_command, until
from tests.views import examples
from troth.server.store import ConflictError, Entry, Filters


def together(work, each):
    start = Barrier(len(each))

    def one(argument):
        start.wait()
        return work(argument)

    with ThreadPoolExecutor(len(each)) as pool:
        return list(pool.map(one, each))


@pytest.fixture
def servers(place):
    """Four stores, each with its own connections and locks, which all migrate at once."""
    with ExitStack() as stack:
        yield list(map(stack.enter_context, together(lambda _: opened(**place), range(4))))


def test_of_reviewers_who_decide_at_once_exactly_one_is_told_yes(servers):
    ids = put(servers[0], *[examples.contradicted()] * 15)

    def race(number):
        won = []
        for id in ids:
            try:
                servers[number].queue.decide(id, 0, str(number), REJECT if number % 2 else ACCEPT)
                won.append((id, str(number)))
            except ConflictError:
                pass
        return won

    won = sorted(pair for pairs in together(race, range(4)) for pair in pairs)
    assert won == sorted((id, servers[0].get(id).reviewer) for id in ids)
    assert len(servers[0].queue.history()) == len(ids)


def test_servers_share_out_items_deliveries_and_imports(servers):
    ids = put(servers[0], *[examples.contradicted()] * 20, held=True, notify=True)

    def work(store):
        taken = []
        while id := store.queue.next(str(servers.index(store)), Filters()):
            taken.append(decide(store, id).id)
        return taken

    def post(store):
        return [one.outcome.id for some in iter(lambda: store.outbox.claim(2), []) for one in some]

    for job in (work, post):
        assert sorted(id for some in together(job, servers) for id in some) == sorted(ids)
    entries = [Entry(examples.report(id=str(at)), batch="a") for at in range(30)]
    added = together(lambda store: len(store.save_new(entries, audit=0)), servers)
    assert sum(added) == 30


@pytest.mark.slow
def test_every_acknowledged_decision_survives_kill_9(place, tmp_path):
    with opened(**place) as store:
        ids = put(store, *[examples.contradicted()] * 400, held=True, notify=True)
    acknowledged = {}

    def review(server, own):
        for id in own:
            body = {"revision": 0, "action": "correct", "answer": f"Corrected {id}."}
            try:
                reply = server.http.post(f"/review/items/{id}/decision", json=body)
            except httpx2.TransportError:
                return
            if reply.status_code == 200:
                acknowledged[id] = body["answer"]

    [(flag, value)] = place.items()
    with serve_command(tmp_path, "--checker", "fast", f"--{flag}", value) as server:
        server.http.get("/healthz")
        reviewers = [Thread(target=review, args=(server, ids[at::4])) for at in range(4)]
        for reviewer in reviewers:
            reviewer.start()
        until(lambda: len(acknowledged) >= 40)
        server.process.kill()
        for reviewer in reviewers:
            reviewer.join()

    with opened(**place) as store:
        found = store.lookup.page(Filters("decided"), 0, len(ids))[0]
        kept = {item.id: item.outcome.answer for item in found}
        assert acknowledged.items() <= kept.items() and len(kept) < len(ids)
        # A decision that was cut off is there whole or not at all.
        assert sorted(event.item for event in store.queue.history()) == sorted(kept)
        assert store.outbox.counts()["waiting"] == len(kept)
