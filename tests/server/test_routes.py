import json
import re
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import troth
from tests.server.samples import RIGHT, ROW, SOURCE, TURNS, WRONG, Broken, Stuck, strict_profile
from tests.support.serving import serving, until
from troth.errors import ModelError, SetupError
from troth.models.scripted import ScriptedModel
from troth.report import Report
from troth.server import app
from troth.server.store import Ruling
from troth.server.store.records import pipeline_key


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("server")) as served:
        yield served


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.slow)])
def db(request):
    return request.getfixturevalue("postgres") if request.param == "postgres" else None


def test_a_check_gives_the_librarys_report_under_a_new_id(server):
    reply = server.http.post("/v1/check", json={**ROW, "id": 7, "team": "tours"})
    report, expected = Report(**reply.json()), troth.check(WRONG, [SOURCE], checker="fast")
    assert (report.verdict, report.trust) == ("contradicted", expected.trust)
    assert (report.claims, report.provenance) == (expected.claims, expected.provenance)
    assert (report.row_id, report.extra) == ("7", {"team": "tours"})
    assert re.fullmatch("[0-9a-f]{32}", report.id)
    assert reply.headers["location"] == f"/v1/reports/{report.id}"


@pytest.mark.parametrize(
    "row",
    [
        {"response": RIGHT, "retrieved_contexts": [SOURCE], "user_input": "When?"},
        {"Answer": RIGHT, "Sources": {"id": "guide", "text": SOURCE}},
        {"messages": [*TURNS, {"role": "assistant", "content": RIGHT}]},
    ],
)
def test_rows_are_read_as_in_a_file(server, row):
    report = server.http.post("/v1/check", json=row).json()
    assert (report["answer"], report["route"], report["extra"]) == (RIGHT, "accept", {})


def test_score_ask_and_quote(server):
    row = {"question": "What is 3 * 6?", "answer": "18", "samples": ["18", "eighteen", "9", "18"]}
    assert server.http.post("/v1/score", json=row).json()["signals"] == {"consistency": 0.75}
    repaired = server.http.post("/v1/ask", json=ROW).json()
    assert repaired["answer"] == RIGHT
    assert any(step.get("before") == WRONG for step in repaired["steps"])
    quoted = server.http.post("/v1/quote", json={"answer": SOURCE, "sources": SOURCE}).json()
    assert (quoted["signals"]["quip"], len(quoted["quotes"])) == (1.0, 1)
    assert server.store.get(quoted["id"]).state == "passed"


def test_ask_drafts_from_the_index_with_the_operators_model_and_options(serve):
    model = ScriptedModel(WRONG)
    server = serve(model=model, index=lambda query: [SOURCE], asking={"system": "Be brief."})
    report = server.http.post("/v1/ask", json={"question": "When did the tower open?"}).json()
    assert (report["answer"], report["route"]) == (RIGHT, "accept")
    assert "Be brief." in model.prompts[0] and SOURCE in model.prompts[0]
    assert server.http.post("/v1/check", json={"answer": WRONG}).json()["verdict"] == "contradicted"


@pytest.mark.parametrize(
    ("path", "body", "told"),
    [
        ("check", {"text": "x", "sources": "y"}, "no 'answer'. Its fields: 'text', 'sources'"),
        ("check", {"answer": "x"}, "no 'sources'"),
        ("check", [ROW], "one JSON object"),
        ("check", {**ROW, "history": [{"role": "narrator"}]}, "role"),
        ("check", {**ROW, "answer": "x" * 200_001}, "past the limit"),
        ("check", {**ROW, **{str(at): 0 for at in range(10_000)}}, "fields in one row"),
        ("ask", {}, "Give a question"),
        ("ask", {"question": "When?"}, "needs a model"),
    ],
)
def test_an_unusable_row_is_explained(server, path, body, told):
    reply = server.http.post(f"/v1/{path}", json=body)
    assert reply.status_code == 422 and told in reply.json()["error"]["message"]


@pytest.mark.parametrize(
    "body",
    [
        '{"answer": "half \\ud800 and \\u0000 nul", "sources": "x", "\\udc00": NaN}',
        '\ufeff{"answer": "It is 5.", "sources": "It is 5."}',
        '{"answer": "x", "sources": "x", "deep": ' + "[" * 99 + "]" * 99 + "}",
        '{"answer": "x", "sources": "x", "id": ' + "9" * 400 + ', "huge": 1e999}',
        json.dumps({"answer": '{"\\ud800": "\\udc00"}', "sources": "It is 5."}),
    ],
    ids=["characters", "byte-order mark", "deep", "numbers", "escapes"],
)
def test_odd_but_valid_json_is_stored_and_read_back(server, body):
    sent = server.http.post("/v1/check", content=body, headers={"Content-Type": "application/json"})
    assert sent.status_code == 200
    again = server.http.get(sent.headers["location"]).json()
    assert {**again, "review": None} == sent.json()


def test_a_request_cannot_name_a_file_or_an_address_to_open(server, chat, tmp_path):
    (file := tmp_path / "tower.txt").write_text(SOURCE)
    names = ("index", "profile", "checker", "source", "model", "base_url", "upstream", "webhook")
    for place in (str(file), file.as_uri(), chat.url):
        sources = [place, {"uri": place, "text": "Nothing."}]
        row = dict.fromkeys(names, place) | {"answer": RIGHT, "sources": sources}
        for path in ("check", "score", "ask", "quote"):
            for schema in (None, place, {"$ref": place}):
                reply = server.http.post(f"/v1/{path}", json={**row, "schema": schema})
                assert reply.status_code in (200, 422) and "metres" not in reply.text
    assert chat.paths == []


def test_a_report_can_be_fetched_reviewed_and_deleted(serve, db):
    server = serve(db=db)
    report = server.http.post("/v1/check", json=ROW).json()
    path = f"/v1/reports/{report['id']}"
    pending = {"status": "pending", "answer": None, "revision": 0}
    assert server.http.get(path).json() == {**report, "review": pending}
    server.store.queue.decide(report["id"], 0, "ana", Ruling(action="correct", answer=RIGHT))
    assert server.http.get(path).json()["review"]["answer"] == RIGHT
    assert server.http.delete(path).status_code == 204
    assert [server.http.request(way, path).status_code for way in ("GET", "DELETE")] == [404, 404]
    assert server.http.get("/v1/reports/%00").status_code == 404


def test_concurrent_requests_each_get_their_own_report(serve, db):
    server = serve(db=db)
    rows = [{**ROW, "id": at} for at in range(40)]
    with ThreadPoolExecutor(16) as pool:
        sent = list(pool.map(lambda row: server.http.post("/v1/check", json=row).json(), rows))
    assert [server.store.get(one["id"]).report.id for one in sent] == list(map(str, range(40)))


@pytest.mark.parametrize(
    ("error", "code"),
    [
        (ModelError("no reply"), "failed.model"),
        (SetupError("wrong key"), "failed.setup"),
        (TimeoutError(WRONG), "failed.internal"),
    ],
)
def test_nothing_is_accepted_when_the_checker_fails(serve, caplog, error, code):
    server = serve(checker=Broken(error))
    report = server.http.post("/v1/check", json=ROW).json()
    assert (report["verdict"], report["route"], report["code"]) == ("unchecked", "review", code)
    assert server.metric(f'troth_failures_total{{code="{code}"}}') == 1
    assert WRONG not in caplog.text


def test_a_check_ends_at_its_deadline(serve):
    checker = Stuck()
    report = serve(checker=checker, deadline=0.2).http.post("/v1/check", json=ROW).json()
    assert (report["route"], report["code"], report["answer"]) == (
        "review",
        "failed.timeout",
        WRONG,
    )
    assert checker.cancelled.is_set()


def test_a_client_that_leaves_cancels_its_check(serve):
    checker = Stuck()
    server = serve(checker=checker)
    with server.connection("/v1/check", ROW):
        until(lambda: checker.started)
    assert checker.cancelled.wait(60)
    until(lambda: server.metric('troth_requests_total{path="/v1/check",status="499"}'))
    assert server.metric("troth_requests_working") == 0
    assert server.store.queue.sizes()["doubtful"] == 0


def test_a_profile_switched_on_reaches_every_server_and_can_be_taken_back(serve, db, monkeypatch):
    monkeypatch.setattr(app, "POLL_SECONDS", 0.02)
    first, second = serve(db=db), serve(db=db)

    def decided(server, path="check"):
        report = server.http.post(f"/v1/{path}", json={**ROW, "answer": RIGHT}).json()
        return report["decision"]["profile"], report["route"] == "accept"

    provenance = first.http.post("/v1/check", json=ROW).json()["provenance"]
    profile, profiles, key = (
        strict_profile(provenance),
        first.store.profiles,
        pipeline_key(provenance),
    )
    made = profiles.add(profile, profile.study, reviewer="ana", attempt=1, digest="", last_item=0)
    profiles.switch(key, made, 0, "ana")
    until(lambda: decided(first) == decided(second) == (profile.name, False))
    assert decided(serve(db=db)) == (profile.name, False)
    assert decided(second, "ask") == ("default", True)
    profiles.switch(key, None, profiles.switches(key)[0].number, "ana")
    until(lambda: decided(first) == decided(second) == ("default", True))


def test_a_profile_file_must_fit(serve, tmp_path):
    profile = strict_profile(troth.check(RIGHT, SOURCE, checker="fast").provenance)
    profile.save(path := tmp_path / "profile.json")
    report = serve(profile=path).http.post("/v1/check", json=ROW).json()
    assert report["decision"]["profile"] == profile.name
    with pytest.raises(SetupError, match="different pipeline"):
        serve(profile=path, checker=Stuck())


def test_old_text_is_erased(serve, monkeypatch, tmp_path):
    monkeypatch.setattr(app, "EXPIRY_SECONDS", 0.02)
    keeping = serve(keep_days=1)
    path = keeping.http.post("/v1/check", json=ROW).headers["location"]
    time.sleep(0.1)
    assert WRONG in keeping.http.get(path).text
    serve(keep_days=1e-7)
    until(lambda: "tower" not in keeping.http.get(path).text)
    assert keeping.http.get(path).json()["verdict"] == "contradicted"
    until(lambda: not any(b"tower" in one.read_bytes() for one in (tmp_path / "data").iterdir()))


def test_with_no_text_the_caller_gets_it_and_the_disk_does_not(serve, tmp_path):
    server = serve(no_text=True)
    reply = server.http.post("/v1/check", json={**ROW, "note": "a tower"})
    assert reply.json()["answer"] == WRONG
    assert "tower" not in server.http.get(reply.headers["location"]).text
    assert not any(b"tower" in one.read_bytes() for one in (tmp_path / "data").iterdir())


def test_a_lost_database_is_503_and_unhealthy(serve):
    server = serve()
    assert server.http.get("/healthz").json()["status"] == "ok"
    server.break_database()
    replies = [server.http.get("/healthz"), server.http.post("/v1/check", json=ROW)]
    assert [reply.status_code for reply in replies] == [503, 503]
    assert "troth.db" not in replies[1].text and replies[1].headers["retry-after"]
    assert "troth_database_up 0.0" in server.http.get("/metrics").text


def test_metrics_count_reports_and_hold_no_ids(serve):
    server = serve()
    path = server.http.post("/v1/check", json=ROW).headers["location"]
    server.http.get(path), server.http.get("/made-up")
    labels = 'origin="check",route="reject",verdict="contradicted"'
    assert server.metric(f"troth_reports_total{{{labels}}}") == 1
    assert server.metric('troth_review_queue{kind="doubtful"}') == 1
    assert server.metric('troth_requests_total{path="/v1/reports/{id}",status="200"}') == 1
    assert not re.search(f"made-up|{path}", server.http.get("/metrics").text)


def test_the_description_has_every_route_and_its_examples_work(server):
    description = server.http.get("/openapi.json").json()
    names = ("check", "score", "ask", "quote", "reports/{id}")
    assert {*description["paths"]} == {"/healthz", "/metrics", *(f"/v1/{one}" for one in names)}
    for name in names[:4]:
        body = description["paths"][f"/v1/{name}"]["post"]["requestBody"]
        example = body["content"]["application/json"]["example"]
        assert server.http.post(f"/v1/{name}", json=example).json()["verdict"] != "unchecked"
    assert [server.http.get(page).status_code for page in ("/docs", "/redoc")] == [404, 404]


def test_the_proxys_routes_say_what_they_need(server):
    reply = server.http.post("/v1/chat/completions", json={"messages": TURNS})
    assert reply.status_code == 404 and "--upstream" in reply.text


def _doubling(levels):
    parts = {f"d{at}": {"allOf": [{"$ref": f"#/$defs/d{at + 1}"}] * 2} for at in range(levels)}
    return {"$ref": "#/$defs/d0", "$defs": parts | {f"d{levels}": {}}}


@pytest.mark.parametrize(
    ("schema", "told"),
    [
        ({"type": "string", "pattern": "^(a+)+$"}, "'pattern'"),
        ({"json_schema": {"schema": {"propertyNames": {"pattern": "a"}}}}, "'pattern'"),
        ({"$ref": "#/default", "default": {"patternProperties": {"a": {}}}}, "patternProperties"),
        ({"items": {"$dynamicRef": "#node"}}, "$dynamicRef"),
        (_doubling(14), "written out"),
        ({"items": {"$ref": "#"}}, "refers to itself"),
        ({"$ref": "other.json"}, "not in it"),
        ({"$ref": "#/required/x/y", "required": ["a"]}, "not in it"),
    ],
)
def test_a_schema_that_could_run_without_end_is_refused_where_it_would_run(server, schema, told):
    row = {**ROW, "samples": [WRONG], "schema": schema}
    for path in ("score", "ask"):
        reply = server.http.post(f"/v1/{path}", json=row)
        assert reply.status_code == 422 and told in reply.json()["error"]["message"]
    assert server.http.post("/v1/check", json=row).json()["verdict"] == "contradicted"


def test_any_other_schema_is_validated_against(server):
    schema = {"$id": "urn:shirt", "properties": {"pattern": {"$ref": "#/$defs/kind"}}}
    schema["$defs"] = {"kind": {"enum": ["plain"]}}
    for value, route in (("plain", "accept"), ("striped", "review")):
        row = {"answer": {"pattern": value}, "samples": [{"pattern": value}] * 5, "schema": schema}
        assert server.http.post("/v1/score", json=row).json()["route"] == route
