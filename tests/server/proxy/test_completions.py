"""The proxy, as the official client sees it."""

import asyncio
import json

import openai
import pytest
from pydantic import BaseModel

import troth
from tests.server.samples import (
    ANA,
    CLIENT,
    INVENTED,
    RIGHT,
    SOURCE,
    TOKENS,
    TURNS,
    WRONG,
    Broken,
    Stuck,
    bearer,
    strict_profile,
)
from tests.support.mock_openai import Raw, choice, error, token
from tests.support.serving import Events, until
from troth.server.settings import BLOCK_MESSAGE, HOLD_MESSAGE
from troth.server.store import Ruling

CALL = {"id": "1", "type": "function", "function": {"name": "find", "arguments": '{"year": 1}'}}
QUESTION = TURNS[1:]


@pytest.fixture
def proxy(serve, chat):
    return lambda on_doubt="annotate", **more: serve(upstream=chat.url, on_doubt=on_doubt, **more)


@pytest.fixture
def ask(chat):
    def answered(server, reply, messages=TURNS, **more):
        chat.reply = reply
        return server.openai.chat.completions.create(model="mock", messages=messages, **more)

    return answered


def said(completion):
    return completion.choices[0].message.content, completion.troth["action"]


@pytest.mark.parametrize(
    ("policy", "content", "action", "route", "finish"),
    [
        ("annotate", WRONG, "passed", "reject", "stop"),
        ("repair", RIGHT, "repaired", "accept", "stop"),
        ("block", BLOCK_MESSAGE, "blocked", "reject", "content_filter"),
        ("hold", HOLD_MESSAGE, "held", "reject", "content_filter"),
    ],
)
def test_each_policy(proxy, ask, policy, content, action, route, finish):
    server = proxy(policy)
    good = ask(server, RIGHT)
    assert said(good) == (RIGHT, "passed") and good.troth["route"] == "accept"
    leaky = choice(WRONG, logprobs=[token(WRONG)], reasoning_content=WRONG, novel=WRONG)
    bad = ask(server, leaky)
    assert said(bad) == (content, action) and bad.choices[0].finish_reason == finish
    assert (bad.troth["route"], bad.troth["kind"]) == (route, "answer")
    assert server.store.get(bad.troth["id"]).report.trust == bad.troth["trust"]
    seen = bad.to_json() + server.http.get(f"/v1/reports/{bad.troth['id']}").text
    assert "330 metres" not in seen and ("1898" in seen) == (policy == "annotate")


def test_the_whole_report_is_for_reviewers_unless_the_operator_asks(proxy, chat, ask):
    shown = ask(proxy("block", full_report=True), WRONG).troth
    assert (shown["report"]["answer"], shown["report"]["id"]) == (WRONG, shown["id"])
    server = proxy("block", **TOKENS)
    path = f"/v1/reports/{shown['id']}"
    assert "answer" not in server.http.get(path, headers=bearer(CLIENT)).json()
    assert server.http.get(path, headers=bearer(ANA)).json()["answer"] == WRONG


def test_every_choice_is_checked(proxy, ask):
    completion = ask(proxy("block"), [RIGHT, WRONG, "Hello!"], n=3)
    assert [one.message.content for one in completion.choices] == [RIGHT, BLOCK_MESSAGE, "Hello!"]
    assert len({one.troth["id"] for one in completion.choices}) == 3
    assert completion.troth == completion.choices[1].troth


def test_sources_are_system_and_tool_turns_and_the_users_only_on_request(proxy, ask):
    server, claimed = proxy("block"), {"role": "user", "content": INVENTED}
    calling = {"role": "assistant", "content": None, "tool_calls": [CALL]}
    result = {"role": "tool", "tool_call_id": "1", "content": [{"type": "text", "text": INVENTED}]}
    earlier = {"role": "assistant", "content": INVENTED}
    assert said(ask(server, INVENTED, [*TURNS, calling, result]))[1] == "passed"
    assert said(ask(server, INVENTED, [TURNS[0], claimed]))[1] == "blocked"
    assert said(ask(server, INVENTED, [*TURNS, earlier, *QUESTION]))[1] == "blocked"
    assert (
        said(ask(server, WRONG, [*TURNS, {"role": "assistant", "content": RIGHT}]))[1] == "blocked"
    )
    trusting = proxy("block", source_roles=["system", "user"])
    assert said(ask(trusting, INVENTED, [TURNS[0], claimed]))[1] == "passed"


def test_sources_come_from_the_index(proxy, ask):
    server = proxy("repair", index=lambda query: [SOURCE])
    assert said(ask(server, WRONG, QUESTION)) == (RIGHT, "repaired")


@pytest.mark.parametrize(
    ("kind", "reply", "messages"),
    [
        ("tool_call", choice(None, "tool_calls", tool_calls=[CALL]), TURNS),
        ("small_talk", choice("Hello! How can I help?"), TURNS),
        ("no_sources", choice(INVENTED), QUESTION),
    ],
)
def test_what_cannot_be_checked_passes_marked_unless_the_operator_objects(
    proxy, ask, kind, reply, messages
):
    server = proxy("hold")
    passed = ask(server, reply, messages)
    assert passed.choices[0].message.to_dict() == reply["message"]
    assert (passed.troth["kind"], passed.troth["action"]) == (kind, "passed")
    assert (passed.troth["route"] == "accept") == (kind == "small_talk")
    assert server.store.queue.sizes()["doubtful"] == 0
    refused = ask(proxy("block", passes=[]), reply, messages)
    assert said(refused) == (BLOCK_MESSAGE, "blocked") and refused.troth["route"] == "review"
    assert not refused.choices[0].message.tool_calls


def test_wrong_words_beside_a_tool_call_are_dropped_and_the_call_goes_on(proxy, ask):
    completion = ask(proxy("hold"), choice(WRONG, "tool_calls", tool_calls=[CALL]))
    assert said(completion) == (None, "blocked")
    only = completion.choices[0]
    assert (only.message.tool_calls[0].to_dict(), only.finish_reason) == (CALL, "tool_calls")


def test_every_form_of_content_is_checked(proxy, ask):
    server = proxy("block")
    spoken = choice(None, audio={"id": "1", "data": "", "expires_at": 1, "transcript": WRONG})
    both = {**spoken, "message": {**spoken["message"], "content": RIGHT}}
    parts = choice([{"type": "text", "text": WRONG}])
    for reply in (parts, spoken, both, f"<think>Hm.</think>{WRONG}"):
        assert "1898" not in ask(server, reply).to_json()
    assert said(ask(server, f"<think>{WRONG}</think>\n{RIGHT}")) == (RIGHT, "passed")
    assert said(ask(server, f"{WRONG}</think>")) == (None, "passed")
    assert said(ask(server, f"{RIGHT}\n")) == (f"{RIGHT}\n", "passed")
    refusal = ask(server, choice(None, refusal="No."))
    assert (refusal.choices[0].message.refusal, refusal.troth["kind"]) == ("No.", "empty")


def test_a_repair_keeps_the_first_report_and_blocks_what_it_cannot_mend(proxy, ask):
    server = proxy("repair", audit=1)
    mended = ask(server, f"{WRONG} {INVENTED}")
    assert said(mended) == (RIGHT, "repaired")
    first, second = (server.store.get(mended.troth[key]) for key in ("original", "id"))
    assert first.report.verdict == "contradicted" and first.audit and not second.audit
    assert said(ask(server, INVENTED)) == (BLOCK_MESSAGE, "blocked")


def test_a_repair_must_pass_the_profile_that_its_original_failed(proxy, ask, tmp_path):
    profile = strict_profile(troth.check(RIGHT, SOURCE, checker="fast").provenance)
    profile.save(tmp_path / "profile.json")
    server = proxy("repair", profile=tmp_path / "profile.json")
    assert [said(ask(server, reply))[1] for reply in (RIGHT, WRONG)] == ["blocked", "blocked"]


def test_structured_output_is_repaired_in_place_or_raises_in_the_client(proxy, chat):
    class Tower(BaseModel):
        opened: int

    def parsed(server):
        parse = server.openai.chat.completions.parse
        return parse(model="mock", messages=TURNS, response_format=Tower).choices[0].message.parsed

    chat.reply = '{"opened": 1898}'
    assert parsed(proxy("repair")) == Tower(opened=1889)
    with pytest.raises(openai.ContentFilterFinishReasonError):
        parsed(proxy("block"))


def test_no_repair_is_made_under_a_schema_that_the_server_does_not_run(proxy, ask):
    schema = {"properties": {"opened": {"pattern": "^(1+)+$"}}}
    form = {"response_format": {"type": "json_schema", "json_schema": {"schema": schema}}}
    server = proxy("repair")
    actions = [said(ask(server, f'{{"opened": "{year}"}}', **form))[1] for year in (1889, 1898)]
    assert actions == ["passed", "blocked"]


def test_a_held_answer_can_be_polled_for(proxy, ask):
    server = proxy("hold", hold_message="One moment.")
    held = ask(server, WRONG)
    assert said(held) == ("One moment.", "held")
    path = f"/v1/reports/{held.troth['id']}"
    assert server.http.get(path).json()["review"]["status"] == "pending"
    server.store.queue.decide(held.troth["id"], 0, "ana", Ruling(action="correct", answer=RIGHT))
    review = {"status": "corrected", "answer": RIGHT, "revision": 1}
    assert server.http.get(path).json()["review"] == review


@pytest.mark.parametrize("policy", ["repair", "block", "hold"])
def test_nothing_goes_by_when_the_checker_fails(proxy, ask, policy):
    for checker in (Broken(MemoryError()), Stuck()):
        completion = ask(proxy(policy, checker=checker, deadline=0.1), RIGHT)
        assert RIGHT not in completion.to_json() and completion.troth["code"].startswith("failed.")


def test_a_chat_or_an_answer_that_cannot_be_read_is_blocked(proxy, ask):
    server = proxy("block")
    odd = ask(server, RIGHT, [{"role": "narrator", "content": SOURCE}])
    for completion in (odd, ask(server, RIGHT * 10_000)):
        assert (said(completion)[1], completion.troth["code"]) == ("blocked", "failed.row")


def test_the_chatbot_outlives_the_database_but_holds_nothing(proxy, ask):
    server = proxy("hold")
    server.break_database()
    good, bad = ask(server, RIGHT), ask(server, WRONG)
    assert [said(good), said(bad)] == [(RIGHT, "passed"), (BLOCK_MESSAGE, "blocked")]
    assert good.troth["id"] is None


def test_unknown_fields_and_headers_pass_both_ways(proxy, chat):
    reply = {
        "choices": [{**choice(RIGHT, novel=[1]), "index": 0, "odd": None}],
        "timings": {"n": 1},
    }
    chat.reply = Raw(200, reply, {"X-Request-Id": "r1", "Set-Cookie": "seat=1"})
    body = json.dumps({"model": "m", "messages": TURNS, "top_k": 1.0, "é": {}}, indent=3).encode()
    headers = {"Content-Type": "application/json", "X-Tenant": "tours", **bearer("own-key")}
    http = proxy("block").http
    for _ in range(2):
        got = http.post("/v1/chat/completions?api-version=1", content=body, headers=headers)
    returned = got.json()
    del returned["troth"], returned["choices"][0]["troth"]
    assert returned == reply and got.headers["x-request-id"] == "r1"
    assert (chat.bodies[1], chat.paths[1]) == (body, "/v1/chat/completions?api-version=1")
    sent = chat.headers[1]
    assert (sent["authorization"], sent["x-tenant"]) == ("Bearer own-key", "tours")
    assert "cookie" not in sent and "set-cookie" not in got.headers


@pytest.mark.parametrize("stream", [False, True])
def test_the_upstreams_errors_pass_intact(proxy, chat, ask, stream):
    server = proxy("block")
    limited = error(429, "Slow down.", {"Retry-After": "7"}, code="rate_limit_exceeded")
    with pytest.raises(openai.RateLimitError) as raised:
        ask(server, limited, stream=stream)
    response = raised.value.response
    assert (response.json(), response.headers["retry-after"]) == (limited.body, "7")
    for raw in (Raw(503, "<h1>Away</h1>"), Raw(200, '{"error": {"message": "It broke."}}')):
        chat.reply = raw
        got = server.http.post("/v1/chat/completions", json={"messages": TURNS, "stream": stream})
        assert (got.status_code, got.text) == (raw.status, raw.body)
    assert len(chat.requests) == 3


def test_a_reply_that_is_no_completion_is_a_bad_gateway(proxy, chat):
    http = proxy("block").http
    shapes = [{"text": WRONG}, {"choices": [{"text": WRONG}]}, {"choices": [WRONG]}, WRONG, "[]"]
    shapes.append({"choices": [{"delta": {"content": WRONG}}]})
    moved = Raw(307, "", {"Location": f"{chat.url}/elsewhere"})
    for chat.reply in (Raw(0), moved, *(Raw(200, shape) for shape in shapes)):
        got = http.post("/v1/chat/completions", json={"messages": TURNS})
        assert got.status_code == 502 and WRONG not in got.text and chat.url not in got.text
    assert set(chat.paths) == {"/v1/chat/completions"}
    assert http.post("/v1/chat/completions", json={"n": 129}).status_code == 422


def test_tokens_never_go_upstream(proxy, chat):
    def sent_with(server, key, **options):
        server.openai_with(key, **options).chat.completions.create(model="m", messages=TURNS)
        assert "0123456789" not in json.dumps([chat.headers, chat.paths])
        return chat.headers[-1].get("authorization")

    keyless, keyed = proxy(**TOKENS), proxy(upstream_key="the-operators-own-key", **TOKENS)
    assert sent_with(keyless, CLIENT, default_query={"key": ANA}) is None
    assert sent_with(keyless, ANA, default_headers={"X-Copy": f"of {CLIENT}"}) is None
    assert sent_with(keyless, "own", default_headers={"X-Troth-Token": CLIENT}) == "Bearer own"
    assert sent_with(keyed, CLIENT) == "Bearer the-operators-own-key"
    with pytest.raises(openai.AuthenticationError, match="Troth token"):
        sent_with(keyed, "own")
    chat.reply = error(401, "Wrong key: the-operators-own-key")
    with pytest.raises(openai.AuthenticationError, match=r"Wrong key: \[hidden\]"):
        sent_with(keyed, CLIENT)
    quoting = {"error": {"message": "Wrong key: the-operators-own-key"}}
    for chat.reply in (Raw(200, quoting), Events(body=[quoting])):
        got = keyed.http.post("/v1/chat/completions", json={}, headers=bearer(CLIENT))
        assert "Wrong key: [hidden]" in got.text


def test_models_and_the_async_client(proxy, chat):
    server = proxy("repair")
    assert [model.id for model in server.openai.models.list()] == ["mock"]
    assert server.openai.models.retrieve("org/name:1b").id == "mock"
    assert server.http.get("/v1/models/%2e%2e%2ffiles").status_code == 404
    assert chat.paths == ["/v1/models", "/v1/models/org%2Fname:1b"]

    async def answered():
        async with openai.AsyncOpenAI(base_url=f"{server.url}/v1", api_key="none") as client:
            return await client.chat.completions.create(model="mock", messages=TURNS)

    chat.reply = WRONG
    assert said(asyncio.run(answered())) == (RIGHT, "repaired")


def test_a_client_that_leaves_ends_the_wait_for_the_upstream(proxy, chat):
    server, chat.delay = proxy(), 600
    with server.connection("/v1/chat/completions", {"model": "mock", "messages": TURNS}):
        until(lambda: chat.requests)
    until(lambda: server.metric("troth_requests_working") == 0)
