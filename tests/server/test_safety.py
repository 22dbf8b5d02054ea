import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.server.samples import ANA, BEN, CLIENT, ROW, TOKENS, Stuck, bearer
from tests.support.serving import serving, until
from troth import limits
from troth.errors import InputError
from troth.server import access
from troth.server.settings import Settings, secrets_from

JSON = {"Content-Type": "application/json"}
PAGE = {"Accept": "text/html"}


@pytest.fixture(scope="module")
def open_server(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("open"), max_body=500_000) as served:
        yield served


@pytest.fixture(scope="module")
def _locked(tmp_path_factory):
    folder = tmp_path_factory.mktemp("locked")
    with serving(folder, allow_hosts=["Troth.example"], **TOKENS) as served:
        yield served


@pytest.fixture
def locked(_locked):
    _locked.http.cookies.clear()
    return _locked


@pytest.mark.parametrize(
    ("chosen", "told"),
    [
        ({"host": "0.0.0.0"}, "needs tokens"),
        ({"host": "::"}, "needs tokens"),
        ({"host": ""}, "needs tokens"),
        ({"allow_hosts": ["troth.example"]}, "needs tokens"),
        ({"allow_hosts": ["https://troth.example"], **TOKENS}, "takes a name"),
        ({"client_tokens": ["short"]}, "16 or more"),
        ({"client_tokens": [ANA], "reviewer_tokens": {"ana": ANA}}, "given twice"),
        ({"upstream": "http://upstream.example", "upstream_key": CLIENT, **TOKENS}, "never go"),
        ({"upstream": "localhost:8080"}, "must look like"),
        ({"upstream": "http://localhost:8000/v1"}, "own port"),
        ({"on_doubt": "block"}, "need --upstream"),
        ({"on_doubt": "drop"}, "one of annotate"),
        ({"upstream": "http://upstream.example", "by_sentence": True}, "goes with"),
        ({"upstream": "http://upstream.example", "on_doubt": "hold", "no_text": True}, "drop --no"),
        ({"passes": ["tools"]}, "--pass takes"),
        ({"source_roles": ["assistant"]}, "not a source role"),
        ({"webhook": "http://hook.example"}, "TROTH_WEBHOOK_SECRET"),
        ({"webhook": "http://hook.example", "webhook_secret": "not base64, é" * 4}, "in base64"),
        ({"keep_days": 0}, "use --no-text"),
        ({"deadline": float("nan")}, "more than 0"),
    ],
)
def test_unsafe_or_unusable_settings_are_refused(chosen, told):
    with pytest.raises(InputError, match=told):
        Settings(**chosen)


def test_secrets_come_from_the_environment_and_are_not_printed():
    found = secrets_from(
        {"TROTH_CLIENT_TOKENS": f" {CLIENT},\n", "TROTH_REVIEWER_TOKENS": f"ana = {ANA}, ben={BEN}"}
    )
    assert found == {**TOKENS, "upstream_key": None, "webhook_secret": None}
    assert "0123" not in repr(Settings(host="0.0.0.0", **found))
    for wrong in (ANA, BEN, f"ana={ANA},ana={BEN}"):
        with pytest.raises(InputError, match="TROTH_REVIEWER_TOKENS") as refusal:
            secrets_from({"TROTH_REVIEWER_TOKENS": wrong})
        assert "0123" not in str(refusal.value)


def test_every_route_but_these_needs_a_token(locked):
    public = {"/", "/review/", "/healthz", "/openapi.json", "/sign-in", "/sign-out"}
    routes = locked.routes()
    assert ("POST", "/v1/check") in routes and ("DELETE", "/v1/reports/1") in routes
    for method, path in routes:
        if path not in public and "/static/" not in path:
            for headers in ({}, bearer("not-a-token-0123456789")):
                reply = locked.http.request(method, path, headers=headers, json={})
                assert reply.status_code == 401, (method, path)
            if path.startswith("/review"):
                reply = locked.http.request(method, path, headers=bearer(CLIENT), json={})
                assert reply.status_code == 403, (method, path)
    assert locked.http.get("/healthz").status_code == 200
    assert locked.http.get("/openapi.json").json()["security"] == [{"token": []}]


@pytest.mark.parametrize(
    "headers", [bearer(CLIENT), bearer(ANA), {"X-Troth-Token": CLIENT}, {"api-key": CLIENT}]
)
def test_a_token_opens_the_api(locked, headers):
    assert locked.http.post("/v1/check", json=ROW, headers=headers).status_code == 200


def test_a_reviewer_signs_in_and_out(locked):
    sent = locked.http.get("/review?route=reject", headers=PAGE)
    assert sent.headers["location"] == "/sign-in?next=%2Freview%3Froute%3Dreject"
    assert 'value="/review?route=reject"' in locked.http.get(sent.headers["location"]).text
    for token in (CLIENT, "", "é"):
        assert locked.http.post("/sign-in", data={"token": token}).status_code == 401
    signed = locked.http.post("/sign-in", data={"token": ANA, "next": "/review?route=reject"})
    assert signed.headers["location"] == "/review?route=reject"
    assert "HttpOnly" in signed.headers["set-cookie"] and ANA not in signed.headers["set-cookie"]
    path = locked.http.post("/v1/check", json=ROW).headers["location"]
    assert locked.http.delete(path).status_code == 204
    locked.http.post("/sign-out")
    assert locked.http.get("/metrics").status_code == 401


@pytest.mark.parametrize(
    "place", ["//other.example", "/\\other.example", "https://x.example", "/\t/x"]
)
def test_signing_in_never_leads_to_another_site(locked, place):
    signed = locked.http.post("/sign-in", data={"token": ANA, "next": place})
    assert signed.headers["location"] == "/review"


def test_a_session_ends_with_its_time_or_its_token(locked, monkeypatch):
    def status(session):
        headers = {"Cookie": f"{access.COOKIE}={session}"}
        return locked.http.get("/metrics", headers=headers).status_code

    good = access.new_session(BEN)
    later = f"{int(time.time()) + 10**8}.{good.partition('.')[2]}"
    others = [access.new_session("a-withdrawn-token-0123"), access.new_session(CLIENT), later, "x"]
    monkeypatch.setattr(access, "SESSION_SECONDS", -1)
    assert status(good) == 200
    assert {status(session) for session in (*others, access.new_session(BEN))} == {401}


def test_a_reviewer_cannot_look_up_an_audits_score(serve):
    server = serve(audit=1, **TOKENS)
    path = server.http.post("/v1/check", json=ROW, headers=bearer(CLIENT)).headers["location"]
    found = [server.http.get(path, headers=bearer(token)).status_code for token in (CLIENT, ANA)]
    assert found == [200, 403]


@pytest.mark.parametrize(
    ("host", "status"),
    [
        ("localhost:8000", 200),
        ("[::1]:8000", 200),
        ("troth.EXAMPLE", 200),
        ("rebound.example:8000", 400),
        ("localhost.rebound.example", 400),
        ("rebound.example@localhost", 400),
        ("[", 400),
    ],
)
def test_only_its_own_names_are_answered(locked, host, status):
    assert locked.http.get("/healthz", headers={"Host": host}).status_code == status


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "https://other.example"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1"},
        {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Mode": "navigate"},
        {"Sec-Fetch-Site": "same-site"},
    ],
)
def test_other_sites_cannot_post(open_server, headers):
    for path in ("/v1/check", "/sign-out", "/review/import"):
        reply = open_server.http.post(path, json=ROW, headers=headers)
        assert reply.status_code == 403 and "access-control-allow-origin" not in reply.headers


def test_its_own_pages_can_post_and_other_sites_can_only_link(open_server):
    http, elsewhere = open_server.http, {"Sec-Fetch-Site": "cross-site"}
    for own in ({"Origin": open_server.url}, {"Sec-Fetch-Site": "same-origin"}):
        assert http.post("/v1/check", json=ROW, headers=own).status_code == 200
    for mode, into, status in (
        ("navigate", "document", 200),
        ("navigate", "iframe", 403),
        ("no-cors", "image", 403),
    ):
        how = {"Sec-Fetch-Mode": mode, "Sec-Fetch-Dest": into}
        assert http.get("/healthz", headers=elsewhere | how).status_code == status


def test_every_reply_has_a_strict_content_policy_and_text_stays_text(locked):
    for path in ("/healthz", "/metrics", "/nowhere", "/sign-in?next=%22%3E%3Cscript%3E"):
        reply = locked.http.get(path)
        policy = reply.headers["content-security-policy"]
        assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy
        assert "unsafe" not in policy and reply.headers["x-content-type-options"] == "nosniff"
        assert "<script>" not in reply.text


def test_a_large_body_is_refused_before_it_is_sent(open_server):
    with open_server.connection("/v1/check", None, length=500_001) as connection:
        assert b" 413 " in connection.recv(100)
    unannounced = (b" " * 100_000 for _ in range(6))
    reply = open_server.http.post("/v1/check", content=unannounced, headers=JSON)
    assert reply.status_code == 413 and "500,000 bytes" in reply.text


@pytest.mark.parametrize(
    ("body", "headers", "status", "told"),
    [
        ("[" * 400_000, JSON, 422, "nested"),
        ('{"answer": ' + "[" * 102 + "]" * 102 + "}", JSON, 422, "nested"),
        ('{"answer": ' + "9" * 10_000 + "}", JSON, 422, "not JSON"),
        ("{answer}", JSON, 422, "line 1 column 2"),
        (b'{"answer": "\xe9"}', JSON, 422, "not JSON"),
        ("{}", {"Content-Type": "text/plain"}, 415, "Content-Type"),
        ("{}", {**JSON, "Content-Encoding": "gzip"}, 415, "uncompressed"),
    ],
    ids=["endless", "deep", "number", "syntax", "encoding", "type", "compressed"],
)
def test_an_unreadable_body_is_refused(open_server, body, headers, status, told):
    reply = open_server.http.post("/v1/check", content=body, headers=headers)
    assert reply.status_code == status and told in reply.json()["error"]["message"]


def test_a_body_that_stalls_loses_its_place(open_server, monkeypatch):
    monkeypatch.setattr(limits, "REQUEST_SECONDS", 0.05)
    with open_server.connection("/v1/check", None, length=10) as connection:
        assert b" 408 " in connection.recv(100)


def test_overload_is_refused_with_a_time_to_wait_and_then_passes(serve):
    checker = Stuck()
    server = serve(checker=checker, max_requests=2)
    http = server.http
    with ThreadPoolExecutor(2) as pool:
        admitted = [pool.submit(http.post, "/v1/check", json=ROW) for _ in range(2)]
        until(lambda: checker.started == 2)
        refused, health = http.post("/v1/check", json=ROW), http.get("/healthz")
        checker.go.set()
    assert (refused.status_code, refused.headers["retry-after"]) == (429, "1")
    assert [health.status_code, *(one.result().status_code for one in admitted)] == [200] * 3
    until(lambda: server.metric("troth_requests_working") == 0)
    assert http.post("/v1/check", json=ROW).status_code == 200


def test_a_fault_of_the_servers_own_is_logged_without_its_message(serve, monkeypatch, caplog):
    def get(id):
        raise ValueError(ROW["answer"])

    server = serve()
    monkeypatch.setattr(server.store, "get", get)
    reply = server.http.get("/v1/reports/1")
    until(lambda: "ValueError" in caplog.text)
    assert ROW["answer"] not in caplog.text + reply.text
    assert reply.status_code == 500 and "content-security-policy" in reply.headers
