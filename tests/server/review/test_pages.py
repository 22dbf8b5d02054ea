"""The pages as the server sends them. `test_browser.py` works them in Chromium."""

import pytest
from selectolax.lexbor import LexborHTMLParser

from tests.support.reviewing import REJECT, decide, put
from tests.views import examples
from troth import limits

pytestmark = pytest.mark.slow

LISTS = ("", "/audits", "/log", "/dashboard", "/calibration", "/playground", "/files")


def test_every_page_draws_on_both_databases_and_keeps_users_text_as_text(serve, place):
    server = serve(**place)
    assert all(server.http.get(f"/review{path}").status_code == 200 for path in LISTS)
    ids = put(server.store, *examples.every_kind(), examples.contradicted().without_text())
    [other] = put(server.store, examples.hostile(), batch=examples.HOSTILE)
    texts = {"answer": f"</textarea>{examples.HOSTILE}", "note": examples.HOSTILE}
    decision = {"revision": 0, "action": "correct", **texts}
    assert server.http.post(f"/review/items/{other}/decision", json=decision).is_success
    paths = [*LISTS, "?state=decided", "?state=passed", "?search=%22%3E%3Cimg+src%3E", "?page=9"]
    for path in [*paths, *(f"/items/{id}" for id in [*ids, other])]:
        reply = server.http.get(f"/review{path}")
        page = LexborHTMLParser(reply.text)
        assert reply.status_code == 200, path
        assert not page.css("img, style, [style], [onerror], script:not([src])"), path
    assert examples.HOSTILE in page.css_first(".answer").text()


def test_an_audit_s_page_is_the_same_whatever_troth_thought(serve):
    server = serve(audit=1)
    doubted = examples.contradicted()
    doubted.warnings, doubted.steps = ["a warning"], examples.scored().steps
    claims = [
        one.model_copy(update={"verdict": "not_a_claim", "trust": 1, "spans": [], "evidence": []})
        for one in examples.contradicted().claims
    ]
    trusted = examples.supported().model_copy(
        update={"claims": claims, "answer": doubted.answer, "question": doubted.question}
    )
    omitted = {"start": 0, "end": 0, "text": "", "rivals": examples.scored().claims[1].rivals}
    doubted.claims.append(doubted.claims[0].model_copy(update=omitted))
    ids = [*put(server.store, doubted, held=True, origin="proxy"), *put(server.store, trusted)]
    with server.store.database.writing() as connection:
        connection.exec_driver_sql("UPDATE troth_items SET created = 0")
    first, second = (server.http.get(f"/review/items/{id}").text.replace(id, "") for id in ids)
    assert first == second and examples.TOWER in first

    decide(server.store, ids[0], REJECT)
    for path in ("?state=decided", "/audits", "/log", f"/items/{ids[0]}"):
        main = LexborHTMLParser(server.http.get(f"/review{path}").text).css_first("main")
        assert not main.css("mark, .trust, .contradicted"), path
    server.http.post(f"/review/items/{ids[0]}/reveal", json={"revision": 1})
    assert "the source says 1889" in server.http.get(f"/review/items/{ids[0]}").text


def test_bad_requests_are_refused_with_a_reason(serve):
    server = serve(max_body=2000)
    [id] = put(server.store, examples.contradicted())
    accept = {"revision": 0, "action": "accept"}
    for path, body, status in [
        (f"/items/{id}/decision", accept | {"revision": 10**30}, 409),
        (f"/items/{id}/decision", accept | {"action": "maybe"}, 422),
        (f"/items/{id}/undo", {"revision": 0}, 409),
        ("/items/%00/decision", accept, 404),
        ("/calibration", {"pipeline": "\0", "percent": 5}, 422),
        ("/calibration", {"pipeline": "a", "percent": "nan"}, 422),
        ("/calibration/switch", {"pipeline": "a", "follows": 0}, 422),
        ("/calibration/switch", {"pipeline": "a", "follows": 0, "number": 1}, 404),
        ("/playground", {"answer": " "}, 422),
        ("/import?name=../a.jsonl", {"answer": "no report"}, 422),
        ("/import?name=a.jsonl&audit=nan", {"verdict": "scored"}, 422),
    ]:
        reply = server.http.post(f"/review{path}", json=body)
        assert reply.status_code == status, (path, reply.text)
        assert "upload" not in reply.json()["error"]["message"]
    for path in ("/items/none", "/calibration/7"):
        assert server.http.get(f"/review{path}").status_code == 404

    large = examples.report(answer="word " * 1000).to_json()  # over --max-body, and let in
    assert server.http.post("/review/import?name=a.jsonl", content=large).json()["added"] == 1
    with server.connection("/review/import?name=a", None, limits.UPLOAD_BYTES + 1) as connection:
        assert b" 413 " in connection.recv(100)


def test_unreadable_bodies_get_no_server_error(serve):
    server = serve()
    [id] = put(server.store, examples.contradicted())
    paths = [f"/items/{id}/{deed}" for deed in ("decision", "undo", "reveal")]
    for path in (*paths, "/calibration", "/calibration/switch", "/playground", "/import?name=a.gz"):
        for body in (b"[" * 100_000, b"\xff", b'{"revision": NaN, "pipeline": "\\ud800"}'):
            sent = {"content": body, "headers": {"Content-Type": "application/json"}}
            assert server.http.post(f"/review{path}", **sent).is_client_error, (path, body[:20])


def test_an_import_with_odd_parts_can_still_be_reviewed(serve):
    server, report = serve(), examples.contradicted().model_dump()
    odd = {
        "steps": [{"kind": "tokens", "tokens": [1]}],
        "decision": {"fields": {"": 3}},
        "claims": [{**claim, "route": "accept"} for claim in report["claims"]],
    }
    assert server.http.post("/review/import?name=a.jsonl&audit=1", json=report | odd).is_success
    id = server.store.queue.next_audit("local")
    decide(server.store, id, REJECT)
    server.store.queue.reveal_answered()
    assert "cannot be shown" in server.http.get(f"/review/items/{id}").text
    assert "100% wrong" in server.http.get("/review/dashboard").text
