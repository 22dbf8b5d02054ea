import asyncio
import threading

import openai
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.server.samples import INVENTED, RIGHT, TURNS, WRONG, Stuck
from tests.support.serving import (
    DONE,
    NAMING,
    OPENING,
    STOP,
    Events,
    chunk,
    until,
    words,
)
from troth.server.proxy import streaming
from troth.server.proxy.sentences import Sentences
from troth.server.settings import BLOCK_MESSAGE, HOLD_MESSAGE

TALL, PRICE = "It is 330 metres tall.", "Tickets cost 29 euros."
USAGE = {**NAMING, "choices": [], "usage": {"prompt_tokens": 1, "completion_tokens": 2}}
BODY = {"model": "mock", "messages": TURNS, "stream": True}


@pytest.fixture
def proxy(serve, chat):
    return lambda on_doubt="annotate", **more: serve(upstream=chat.url, on_doubt=on_doubt, **more)


@pytest.fixture
def stream(chat):
    def opened(server, reply):
        chat.reply = Events(body=reply) if isinstance(reply, list) else reply
        return server.openai.chat.completions.create(**BODY)

    return opened


def text_of(chunks, index=0):
    choices = (one for chunk in chunks for one in chunk.choices if one.index == index)
    return "".join(one.delta.content or "" for one in choices if one.delta)


def read_until(chunks, text):
    seen = []
    while text_of(seen) != text:
        seen.append(next(chunks))
    return seen


def test_annotate_passes_tokens_on_at_once_and_ends_with_the_result(proxy, stream):
    rest = threading.Event()
    chunks = stream(
        proxy(), [OPENING, *words("The tower"), rest, *words(" opened in 1898."), STOP, DONE]
    )
    seen = read_until(chunks, "The tower")
    rest.set()
    *others, last = [*seen, *chunks]
    assert text_of(others) == WRONG and not any(one.choices[0].finish_reason for one in others)
    assert (last.id, last.choices[0].finish_reason) == ("chatcmpl-1", "stop")
    assert (last.troth["route"], last.troth["action"]) == ("reject", "passed")


@pytest.mark.parametrize(
    ("policy", "content", "finish"),
    [
        ("repair", RIGHT, "stop"),
        ("block", BLOCK_MESSAGE, "content_filter"),
        ("hold", HOLD_MESSAGE, "content_filter"),
    ],
)
def test_the_other_policies_let_out_nothing_unchecked(proxy, stream, policy, content, finish):
    server = proxy(policy)
    thinking, ending = chunk({"reasoning": WRONG}), chunk({"content": "."}, "stop", echo=WRONG)
    chunks = list(stream(server, [OPENING, thinking, *words(WRONG[:-1]), ending, USAGE, DONE]))
    assert text_of(chunks) == content and "1898" not in "".join(one.to_json() for one in chunks)
    assert chunks[0].choices[0].delta.role == "assistant"
    assert chunks[-2].choices[0].finish_reason == finish
    assert chunks[-1].usage.completion_tokens == 2 and chunks[-1].troth == chunks[-2].troth
    assert text_of(stream(server, RIGHT)) == RIGHT


@pytest.mark.parametrize("policy", ["annotate", "block"])
def test_an_accepted_stream_arrives_as_it_was_sent(proxy, stream, policy):
    sent = [
        {"id": "", "choices": [], "prompt_filter_results": []},
        OPENING,
        {**NAMING, "choices": [{"index": 0, "content_filter_results": {}}]},
        chunk({"content": f"{RIGHT}\u2028", "novel": 1}, logprobs={"content": []}),
        {**STOP, "timings": {"n": 1}},
        USAGE,
    ]
    got = [one.to_dict() for one in stream(proxy(policy), [": hello\n\n", *sent, DONE])]
    del got[-1]["troth"], got[-2]["troth"], got[-2]["choices"][0]["troth"]
    assert got == sent


def test_an_end_that_carries_words_and_usage_gives_each_once(proxy, stream):
    ending = {**chunk({"content": RIGHT}, "length"), "usage": USAGE["usage"]}
    chunks = list(stream(proxy(), [ending]))
    assert text_of(chunks) == RIGHT and [bool(one.usage) for one in chunks] == [False, True]
    assert [one.choices[0].finish_reason for one in chunks] == [None, "length"]


def test_interleaved_choices_are_ruled_on_apart(proxy, stream):
    pairs = zip(words(RIGHT), words(WRONG, index=1), strict=True)
    both = [{**NAMING, "choices": one["choices"] + other["choices"]} for one, other in pairs]
    chunks = list(stream(proxy("block"), [*both, chunk({}, "stop", 1), STOP, DONE]))
    assert [text_of(chunks, 0), text_of(chunks, 1)] == [RIGHT, BLOCK_MESSAGE]
    assert [one.choices[0].troth["action"] for one in chunks[-2:]] == ["passed", "blocked"]
    assert chunks[-1].troth["action"] == "blocked"


@pytest.mark.parametrize(("text", "content"), [("", ""), (WRONG, ""), (RIGHT, RIGHT)])
def test_the_clients_helper_rebuilds_a_tool_call(proxy, chat, text, content):
    start = {
        "index": 0,
        "id": "1",
        "type": "function",
        "function": {"name": "find", "arguments": "{"},
    }
    calls = [
        chunk({"tool_calls": [one]})
        for one in (start, {"index": 0, "function": {"arguments": "}"}})
    ]
    chat.reply = Events(body=[OPENING, *words(text), *calls, chunk({}, "tool_calls"), DONE])
    server = proxy("block")
    with server.openai.chat.completions.stream(model="mock", messages=TURNS) as chunks:
        result = [event.chunk for event in chunks if event.type == "chunk"][-1].troth
        only = chunks.get_final_completion().choices[0]
    assert (only.message.content, only.finish_reason) == (content, "tool_calls")
    assert only.message.tool_calls[0].function.arguments == "{}"
    stored = server.store.get(result["id"]).report.answer
    assert stored == (text or '[{"name": "find", "arguments": "{}"}]')


def test_an_upstream_that_stays_on_after_its_end_is_not_waited_for(proxy, stream):
    sent = [OPENING, *words(RIGHT), DONE, threading.Event()]
    assert text_of(stream(proxy("block"), sent)) == RIGHT


@pytest.mark.parametrize(
    ("ending", "told"),
    [
        ([], "broke off"),
        ([{"error": {"message": "The GPU fell over."}}], "fell over"),
        (['event: error\ndata: {"message": "Too long."}\n\n'], "Too long"),
        (["data: words\n\n", STOP, DONE], "not a chat completion"),
    ],
)
def test_a_stream_that_fails_raises_in_the_client_and_releases_nothing(proxy, stream, ending, told):
    with pytest.raises(openai.APIError, match=told):
        next(stream(proxy("block"), [OPENING, *words(RIGHT), *ending]))


@pytest.mark.parametrize(
    "odd", [{"content": WRONG}, {"choices": [{"message": {"content": WRONG}, "index": 0}]}]
)
def test_words_outside_a_delta_do_not_go_by(proxy, chat, odd):
    chat.reply = Events(body=[odd, DONE])
    got = proxy("block").http.post("/v1/chat/completions", json=BODY).text
    assert "troth_bad_gateway" in got and WRONG not in got


def test_a_buffered_stream_is_kept_alive(proxy, chat, monkeypatch):
    monkeypatch.setattr(streaming, "_QUIET_SECONDS", -1)
    chat.reply = RIGHT
    assert proxy("block").http.post("/v1/chat/completions", json=BODY).text.startswith(": waiting")


@pytest.mark.parametrize("policy", ["annotate", "block"])
def test_a_client_that_leaves_hangs_up_on_the_upstream(proxy, chat, policy):
    server = proxy(policy)
    chat.reply = Events(body=[OPENING, threading.Event()])
    with server.connection("/v1/chat/completions", BODY) as connection:
        assert b" 200 " in connection.recv(100)
    assert chat.reply.hung_up.wait(60)
    until(lambda: server.metric("troth_requests_working") == 0)


def test_a_client_that_leaves_cancels_the_last_check(proxy, chat):
    checker, chat.reply = Stuck(), RIGHT
    with proxy(checker=checker).connection("/v1/chat/completions", BODY):
        until(lambda: checker.started)
    assert checker.cancelled.wait(60)


def test_a_sentence_goes_out_before_the_answer_ends(proxy, stream):
    rest = threading.Event()
    sent = [OPENING, *words(f"{RIGHT} It"), rest, *words(f"{TALL[2:]} {PRICE}"), STOP, DONE]
    chunks = stream(proxy("block", by_sentence=True), sent)
    seen = read_until(chunks, RIGHT)
    rest.set()
    seen += chunks
    assert text_of(seen) == f"{RIGHT} {TALL} {PRICE}"
    assert [one.choices[0].delta.role for one in seen].count("assistant") == 1
    result = seen[-1].troth
    assert (result["action"], result["released"]) == ("passed", len(f"{RIGHT} {TALL}"))


@pytest.mark.parametrize(
    ("policy", "content"),
    [
        ("repair", f"{TALL} {RIGHT} {PRICE}"),
        ("block", f"{TALL}\n\n{BLOCK_MESSAGE}"),
        ("hold", f"{TALL}\n\n{HOLD_MESSAGE}"),
    ],
)
def test_release_stops_at_the_first_doubtful_sentence(proxy, stream, policy, content):
    server = proxy(policy, by_sentence=True)
    chunks = list(stream(server, f"{TALL} {WRONG} {PRICE}"))
    assert text_of(chunks) == content
    first = server.store.get(chunks[-1].troth.get("original") or chunks[-1].troth["id"])
    assert first.report.answer == f"{TALL} {WRONG} {PRICE}"
    assert INVENTED not in text_of(stream(server, f"{INVENTED} {TALL} {PRICE}"))


def released(parts, refuse="\0"):
    checked = []

    async def allows(text):
        checked.append(text)
        return refuse not in text

    async def feed():
        sentences = Sentences(allows)
        return "".join([await sentences.add(part) for part in parts])

    return asyncio.run(feed()), checked


@pytest.mark.parametrize(
    ("text", "early"),
    [
        ("It costs 3.5 euros. Dr. Lee says so. Go.", "It costs 3.5 euros. Dr. Lee says so."),
        ("It is old. You can visit:\n- the top. Or\n- the base", "It is old."),
        ("It is old.\n1. Go up.\n2. Come down.\nDone. Yes.", "It is old."),
        ('{"a": "It is old. It is tall. It is iron."}', ""),
        ("<think>It is old. It is tall.</think> It is. So.", ""),
        ("It is old.\n| a | b |\n| - | - |\n| 1 | 2 |\n", "It is old."),
    ],
)
def test_only_whole_sentences_of_prose_go_early(text, early):
    assert released(text)[0] == released([text])[0] == early


@given(st.lists(st.sampled_from(["It", " is", " 3", ".", " ", "\n", " Bad", "!", ":", "-", "é"])))
def test_what_goes_early_is_a_start_of_the_text_that_passed(parts):
    early, checked = released(parts, refuse="Bad")
    assert "".join(parts).startswith(early) and "Bad" not in early
    assert all(any(word in text for text in checked) for word in early.split())
