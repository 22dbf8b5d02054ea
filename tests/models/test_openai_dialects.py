"""Servers that reject or ignore parameters, and the many shapes of a reply."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.asking import CITY, generate, generate_together, texts
from tests.support.mock_openai import Raw, choice, error, mock_openai, prompt_of, token
from troth.errors import ModelError
from troth.models.base import Request
from troth.models.openai.completions import replies_in
from troth.models.prompts import chat
from troth.protocols import Run

__all__ = ["mock_openai"]


def rejecting(name, message, reply="ok", **fields):
    return lambda body: error(400, message, **fields) if name in body else reply


def test_unset_parameters_are_left_out_and_usage_is_counted(mock_openai):
    run = Run()
    assert texts(generate(mock_openai.model(), "Say it now", run)) == ["ok"]
    sent = {"model": "mock", "messages": [{"role": "user", "content": "Say it now"}]}
    assert mock_openai.requests == [sent]
    assert (run.usage.calls, run.usage.prompt_tokens, run.usage.completion_tokens) == (1, 3, 1)


def test_samples_take_one_call_where_n_works(mock_openai):
    mock_openai.reply = ["a", "b", "c"]
    assert texts(generate(mock_openai.model(), n=3)) == ["a", "b", "c"]
    assert len(mock_openai.requests) == 1


@pytest.mark.parametrize("seed", [None, 7])
def test_ignored_n_is_made_up_with_other_seeds(mock_openai, seed):
    mock_openai.reply = lambda body: [f"seed {body.get('seed')}"]
    model, run = mock_openai.model(), Run()
    assert len(set(texts(generate(model, run=run, n=4, seed=seed)))) == 4
    assert run.usage.calls == 4
    generate(model, n=2)
    assert ["n" in body for body in mock_openai.requests] == [True] + [False] * 5


@pytest.mark.parametrize(
    "message",
    [
        "Unsupported parameter: 'n' is not supported with this model.",
        "n: Input should be 1",
        "n_cmpl cannot be greater than the number of slots, please increase -np",
        "Multiple candidates is not enabled for this model",
    ],
)
def test_rejected_n(mock_openai, message):
    mock_openai.reply = rejecting("n", message)
    run = Run()
    assert texts(generate(mock_openai.model(), run=run, n=3)) == ["ok"] * 3
    assert (run.usage.calls, len(mock_openai.requests)) == (3, 4)


def test_greedy_requests_never_send_n(mock_openai):
    assert len(generate(mock_openai.model(), n=2, temperature=0)) == 2
    assert not any("n" in body for body in mock_openai.requests)


def test_a_failed_sample_leaves_the_rest_and_says_so(mock_openai):
    mock_openai.queue = [["first"], error(400, "Something odd")]
    run = Run()
    assert texts(generate(mock_openai.model(), run=run, n=3)) == ["first", "ok"]
    assert "1 of 3 replies are missing" in run.warnings[0]


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("temperature", "Unsupported value: 'temperature' does not support 0.7 with this model."),
        ("seed", 'Invalid JSON payload received. Unknown name "seed": Cannot find field.'),
        ("logprobs", "Logprobs is not enabled for this model"),
    ],
)
def test_a_rejected_parameter_is_dropped_and_remembered(mock_openai, name, message):
    mock_openai.reply = rejecting(name, message)
    model, options = mock_openai.model(), {"temperature": 0.7, "seed": 1, "logprobs": True}
    for run in (Run(), Run()):
        [reply] = generate(model, run=run, **options)
        assert (reply.tokens is None) == (name == "logprobs")
        assert bool(run.warnings) == (name == "temperature")
    assert [name in body for body in mock_openai.requests] == [True, False, False]
    assert set(options) - set(mock_openai.requests[-1]) == {name}


def test_a_reasoning_model_that_rejects_nearly_everything(mock_openai):
    def reply(body):
        for name in ("max_tokens", "temperature", "n", "logprobs"):
            if name in body:
                return error(400, "Unsupported with this model.", param=name)
        if body["messages"][0]["role"] == "system":
            return error(400, "'messages[0].role' does not support 'system' with this model.")
        return "ok"

    mock_openai.reply = reply
    options = {"n": 2, "temperature": 0.5, "max_tokens": 9, "top_logprobs": 5}
    outcomes = generate_together(mock_openai.model(), [Request(chat("Hi", "Rules"), **options)] * 4)
    assert [texts(replies) for replies in outcomes] == [["ok", "ok"]] * 4
    assert mock_openai.requests[-1]["max_completion_tokens"] == 9
    assert mock_openai.requests[-1]["messages"] == [{"role": "user", "content": "Rules\n\nHi"}]


def test_requests_in_flight_all_adapt_to_the_same_rejection(mock_openai):
    model = mock_openai.model()
    generate(model)
    mock_openai.reply, mock_openai.delay = rejecting("seed", "seed is not supported"), 0.05
    outcomes = generate_together(model, [Request(chat("Hi"), seed=1, temperature=1)] * 5)
    assert [texts(replies) for replies in outcomes] == [["ok"]] * 5
    assert all("temperature" in body for body in mock_openai.requests[1:])


def test_a_limit_that_is_too_large_does_not_remove_the_limit(mock_openai):
    mock_openai.queue = [error(400, "max_tokens is too large: 99999", param="max_tokens")]
    model = mock_openai.model()
    with pytest.raises(ModelError, match="too large"):
        generate(model, max_tokens=99999)
    generate(model, max_tokens=5)
    assert mock_openai.requests[-1]["max_tokens"] == 5


def test_a_cap_on_alternatives_keeps_the_log_probabilities(mock_openai):
    too_many = error(400, "Requested sample logprobs of 20, which is greater than max allowed: 5")
    mock_openai.reply = lambda body: too_many if body["top_logprobs"] > 5 else "ok"
    assert generate(mock_openai.model(), logprobs=True, top_logprobs=20)[0].tokens


def test_only_closed_schemas_are_sent_as_strict(mock_openai):
    mock_openai.reply = '{"city": "Paris"}'
    generate(mock_openai.model(), schema=CITY)
    generate(mock_openai.model(), schema={**CITY, "required": []})
    formats = [body["response_format"]["json_schema"] for body in mock_openai.requests]
    assert [one["strict"] for one in formats] == [True, False]


def test_a_rejected_schema_falls_back_to_json_mode_and_then_to_words(mock_openai):
    fenced = 'Sure:\n```json\n{"city": "Paris"}\n```'
    mock_openai.reply = rejecting("response_format", "response_format is unavailable", fenced)
    [reply] = generate(mock_openai.model(), schema=CITY)
    assert (reply.text, reply.problem) == ('{"city": "Paris"}', None)
    kinds = [body.get("response_format", {}).get("type") for body in mock_openai.requests]
    assert kinds == ["json_schema", "json_object", None]
    assert json.dumps(CITY) in prompt_of(mock_openai.requests[-1])


def test_one_bad_schema_does_not_turn_schemas_off(mock_openai):
    mock_openai.queue = [error(400, "Invalid schema for response_format 'reply'")]
    mock_openai.reply = '{"city": "Paris"}'
    model = mock_openai.model()
    generate(model, schema={"type": "object"})
    generate(model, schema=CITY)
    assert mock_openai.requests[-1]["response_format"]["type"] == "json_schema"


def test_an_ignored_schema_is_asked_for_in_words(mock_openai):
    mock_openai.reply = lambda body: '{"city": "Oslo"}' if "schema" in prompt_of(body) else "Oslo."
    model, run = mock_openai.model(), Run()
    for _ in range(2):
        assert generate(model, run=run, schema=CITY)[0].usable_text() == '{"city": "Oslo"}'
    assert run.usage.calls == 3


def test_a_reply_that_never_fits_the_schema_is_marked(mock_openai):
    mock_openai.reply = '{"city": 4}'
    assert generate(mock_openai.model(), schema=CITY)[0].problem == "off_schema"
    assert len(mock_openai.requests) == 2


@pytest.mark.parametrize(
    "sent",
    [
        choice("Paris", reasoning="hm"),
        choice("Paris", reasoning_content="hm"),
        choice("<think>\nhm\n</think>\n\nParis"),
        choice("hm</think>Paris"),
    ],
)
def test_reasoning_is_kept_apart(mock_openai, sent):
    mock_openai.reply = sent
    [reply] = generate(mock_openai.model())
    assert (reply.text, reply.reasoning, reply.problem) == ("Paris", "hm", None)


@pytest.mark.parametrize("spent", [choice(None, "length"), choice("<think>Well", "length")])
def test_thinking_that_uses_up_the_limit_gets_more_room(mock_openai, spent):
    mock_openai.reply = lambda body: spent if body["max_tokens"] < 100 else "Paris"
    model, run = mock_openai.model(), Run()
    assert [generate(model, run=run, max_tokens=5)[0].text for _ in range(2)] == ["Paris"] * 2
    assert run.usage.calls == 3


def test_thinking_can_be_turned_off(mock_openai):
    extra = {"reasoning_effort": "none", "chat_template_kwargs": {"enable_thinking": False}}
    generate(mock_openai.model(extra_body=extra))
    assert extra.items() <= mock_openai.requests[0].items()


@pytest.mark.parametrize(
    ("sent", "problem"),
    [
        (choice(None), "empty"),
        (choice(" \n"), "empty"),
        (choice(None, "tool_calls", tool_calls=[]), "empty"),
        (choice("<think>never ends"), "empty"),
        (Raw(200, {"choices": []}), "empty"),
        (choice(None, refusal="I must decline."), "refused"),
        (choice("I'm sorry, but I can't assist with that."), "refused"),
        (choice("It was", "length"), "cut_off"),
        (choice(None, "content_filter"), "filtered"),
        (error(400, "The response was filtered", code="content_filter"), "filtered"),
        (choice("Paris", None), None),
        (choice("Paris", "something_new"), None),
        (choice([{"type": "thinking"}, {"type": "text", "text": "Paris"}]), None),
        (choice("I can't answer that from the sources."), None),
    ],
)
def test_problems_are_named(mock_openai, sent, problem):
    mock_openai.reply = sent
    assert generate(mock_openai.model())[0].problem == problem


def test_identical_long_samples_are_suspect(mock_openai):
    mock_openai.reply = "word " * 100
    run = Run()
    generate(mock_openai.model(), run=run, n=3, temperature=1)
    assert "ignores temperature" in run.warnings[0]


@pytest.mark.parametrize(
    ("prompt", "read", "held"),
    [
        ("word " * 9000, 4096, True),
        ("elephant " * 3000, 4095, True),
        ("elephant " * 3000, 3300, False),
        ("word " * 9000, 0, False),
    ],
    ids=["fewer tokens than words", "fills the window", "whole", "not counted"],
)
def test_a_silently_cut_prompt_is_never_accepted(mock_openai, prompt, read, held):
    mock_openai.reply = Raw(200, {"choices": [choice("ok")], "usage": {"prompt_tokens": read}})
    run = Run()
    generate(mock_openai.model(), prompt, run)
    assert bool(run.held) == held


def test_tokens_skip_reasoning_and_the_end_mark(mock_openai):
    pieces = ["<think>", "Paris", "</think>", "\n", "Paris", "!", "<|end|>"]
    entries = [token(piece, -place, bytes=None) for place, piece in enumerate(pieces)]
    mock_openai.reply = choice("<think>Paris</think>\nParis!", logprobs=entries)
    [reply] = generate(mock_openai.model(), logprobs=True)
    assert [(t.start, t.end, t.logprob) for t in reply.tokens] == [(0, 5, -4), (5, 6, -5)]


@pytest.mark.parametrize(
    "entries", [None, [], [token("Rome")], [token("Paris", -9999)], [token("Paris", None)], ["?"]]
)
def test_log_probabilities_are_never_invented(mock_openai, entries):
    mock_openai.reply = choice("Paris", logprobs=entries)
    [reply] = generate(mock_openai.model(), logprobs=True)
    assert (reply.text, reply.tokens) == ("Paris", None)


@given(st.text(min_size=1), st.integers(1, 5))
def test_tokens_that_split_characters_cover_them(text, size):
    data = text.encode()
    pieces = [data[i : i + size] for i in range(0, len(data), size)]
    entries = [token("?", bytes=list(piece)) for piece in pieces]
    [reply] = replies_in({"choices": [choice(text, logprobs=entries)]})
    assert (reply.tokens[0].start, reply.tokens[-1].end) == (0, len(text))
    for piece, found in zip(pieces, reply.tokens, strict=True):
        assert piece in text[found.start : found.end].encode()
        assert found.end - found.start <= size
