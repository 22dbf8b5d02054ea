"""Errors, retries, limits, keys, and the user's own client."""

import asyncio
import logging
import socket
import threading
import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from email.utils import formatdate

import openai
import pytest

from tests.support.asking import generate, generate_together, hellos, texts
from tests.support.mock_openai import MockOpenAI, Raw, error, mock_openai
from troth import errors
from troth.models.load import load_model
from troth.models.openai import OpenAIModel
from troth.protocols import Budget, Run

__all__ = ["mock_openai"]

KEY = "a-key-made-up-for-this-test-0123456789"
NOW = {"retry-after-ms": "0"}


@pytest.fixture(autouse=True)
def _no_settings(monkeypatch):
    for name in ("OPENAI_API_KEY", "OPENAI_BASE_URL", "OPENAI_API_VERSION"):
        monkeypatch.delenv(name, raising=False)
    for name in ("ENDPOINT", "API_KEY", "AD_TOKEN"):
        monkeypatch.delenv(f"AZURE_OPENAI_{name}", raising=False)


@pytest.fixture
def pauses(monkeypatch):
    """The pauses between attempts, which are noted rather than waited out."""
    asked = []

    async def note(seconds):
        asked.append(seconds)

    monkeypatch.setattr("troth.models.openai.model.sleep", note)
    return asked


@pytest.mark.parametrize(
    ("headers", "wait"),
    [({"Retry-After": "3"}, 3), ({"Retry-After": "3", "retry-after-ms": "250"}, 0.25)],
)
def test_retry_after_is_obeyed(mock_openai, pauses, headers, wait):
    mock_openai.queue = [error(429, "Slow down", headers)]
    run = Run()
    assert texts(generate(mock_openai.model(), run=run)) == ["ok"]
    assert (pauses, run.usage.calls) == ([wait], 1)


def test_retry_after_may_be_a_date(mock_openai, pauses):
    date = formatdate(time.time() + 100, usegmt=True)
    mock_openai.queue = [error(429, "Slow down", {"Retry-After": date})]
    generate(mock_openai.model())
    assert 10 < pauses[0] <= 100


@pytest.mark.parametrize(
    "fault",
    [
        error(500, "Oops"),
        error(503, "server busy, please try again"),
        error(408, "Too slow", {"Retry-After": "soon"}),
        error(400, "Odd", {"x-should-retry": "true"}),
        error(200, "Provider returned error", code=502),
        error(200, "Rate limited upstream", code=429),
        Raw(200, {"choices": [{"error": {"message": "Provider died"}, "finish_reason": "error"}]}),
        Raw(200, '{"choices": [{"mess'),
        Raw(502, "<html>Bad gateway</html>"),
        Raw(0),
    ],
)
def test_passing_faults_are_retried_and_lasting_ones_fail_the_row(mock_openai, pauses, fault):
    mock_openai.queue = [fault]
    assert texts(generate(mock_openai.model())) == ["ok"]
    assert len(pauses) == 1
    mock_openai.reply = fault
    with pytest.raises(errors.ModelError):
        generate(mock_openai.model())


@pytest.mark.parametrize(
    ("fault", "kind", "requests"),
    [
        (error(429, "Slow down", NOW), errors.RateLimitError, 7),
        (error(429, "Tomorrow", {"Retry-After": "86400"}), errors.RateLimitError, 1),
        (error(500, "Oops", NOW), errors.ModelError, 3),
        (error(500, "Oops", {"x-should-retry": "false"}), errors.ModelError, 1),
        (Raw(200, {"choices": ["text"]}), errors.ModelError, 1),
    ],
)
def test_retries_are_one_bounded_layer(mock_openai, fault, kind, requests):
    mock_openai.reply = fault
    with pytest.raises(kind):
        generate(mock_openai.model())
    assert len(mock_openai.requests) == requests


@pytest.mark.parametrize(
    "fault",
    [
        error(400, "Too long", code="context_length_exceeded"),
        Raw(400, {"message": "This model's maximum context length is 4096; lower max_tokens."}),
        error(400, "request is too big", type="exceed_context_size_error"),
        error(400, "prompt is too long: 210000 tokens > 200000 maximum"),
        Raw(400, [{"error": {"message": "The input exceeds the maximum number of tokens"}}]),
        Raw(500, {"error": "the input is longer than the context length"}),
    ],
)
def test_context_overflow(mock_openai, fault):
    mock_openai.reply = fault
    with pytest.raises(errors.ContextOverflowError):
        generate(mock_openai.model(), max_tokens=5)
    assert len(mock_openai.requests) == 1


SETUP_FAULTS = [
    (error(401, "Incorrect API key provided"), "refused the key"),
    (Raw(400, [{"error": {"message": "API key not valid."}}]), "refused the key"),
    (error(404, "The model `mock` does not exist"), "has no model 'mock'"),
    (Raw(404, "404 page not found"), "ends in /v1"),
    (Raw(200, "<!doctype html><title>Welcome</title>"), "ends in /v1"),
    (error(429, "You exceeded your quota", code="insufficient_quota"), "no credit"),
    (error(402, "Insufficient credits"), "no credit"),
]


@pytest.mark.parametrize(("fault", "cause"), SETUP_FAULTS)
def test_a_wrong_set_up_is_tried_once_and_named(mock_openai, fault, cause):
    mock_openai.reply = fault
    model = mock_openai.model()
    for outcome in generate_together(model, hellos(8)):
        assert isinstance(outcome, errors.SetupError)
        assert cause in str(outcome)
    assert len(mock_openai.requests) == 1


def test_a_mended_set_up_works_without_a_new_model(mock_openai, monkeypatch):
    monkeypatch.setattr("troth.models.openai.model._REFUSAL_STANDS", 0)
    mock_openai.queue = [error(404, "model not found, try pulling it first"), "mended"]
    model = mock_openai.model()
    with pytest.raises(errors.SetupError):
        generate(model)
    assert texts(generate(model)) == ["mended"]


@pytest.mark.parametrize(("fault", "cause"), SETUP_FAULTS)
def test_the_same_fault_later_fails_only_its_row(mock_openai, fault, cause):
    mock_openai.queue = ["ok", fault]
    model = mock_openai.model()
    generate(model)
    with pytest.raises(errors.ModelError, match=cause):
        generate(model)


def test_an_address_where_nothing_listens(pauses):
    with socket.socket() as held:  # ours, so that nothing else can be behind the port
        held.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{held.getsockname()[1]}/v1"
        with pytest.raises(errors.SetupError, match=f"{url} cannot be reached"):
            generate(OpenAIModel("mock", base_url=url))


def test_a_redirect_is_not_followed(mock_openai):
    with MockOpenAI() as elsewhere:
        mock_openai.reply = Raw(307, "", {"Location": f"{elsewhere.url}/chat/completions"})
        with pytest.raises(errors.SetupError):
            generate(mock_openai.model())
        assert elsewhere.requests == []


@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [
        ("gpt", {}, "Set OPENAI_API_KEY"),
        ("gpt", {"base_url": "localhost:8080"}, "must look like"),
        ("gpt", {"base_url": "http://localhost:port"}, "must look like"),
        ("gpt", {"api_key": "“pasted”"}, "character"),
        ("azure:gpt", {}, "AZURE_OPENAI_ENDPOINT"),
    ],
)
def test_what_is_missing_is_named_before_any_call(name, options, cause):
    with pytest.raises(errors.SetupError, match=cause):
        OpenAIModel(name, **options)


@pytest.mark.parametrize("ending", ["", "/", "/chat/completions"])
def test_the_usual_variables_and_pasted_addresses_work(mock_openai, monkeypatch, ending):
    monkeypatch.setenv("OPENAI_BASE_URL", mock_openai.url + ending)
    monkeypatch.setenv("OPENAI_API_KEY", f"{KEY}\n")
    generate(load_model("llama3:8b"))
    assert mock_openai.paths == ["/v1/chat/completions"]
    assert mock_openai.headers[0]["authorization"] == f"Bearer {KEY}"


@pytest.mark.parametrize("status", [200, 400, 401, 500])
def test_a_key_that_the_server_echoes_is_not_passed_on(mock_openai, caplog, status):
    mock_openai.reply = error(status, f"Bad key {KEY}, or sk-abc1****wxyz\x1b[2J", NOW)
    model = mock_openai.model(api_key=KEY)
    with caplog.at_level(logging.DEBUG), pytest.raises(errors.TrothError) as raised:
        generate(model)
    shown = "".join([*traceback.format_exception(raised.value), caplog.text, repr(model)])
    assert "Bad key" in shown
    assert not any(secret in shown for secret in (KEY, "sk-abc1", "wxyz", "\x1b"))


def test_secrets_in_the_address_stay_out_of_errors_and_caches(mock_openai, tmp_path):
    url = mock_openai.url.replace("//", "//me:open-sesame@") + f"?key={KEY}"
    mock_openai.queue = [f"Your key is {KEY}", error(401, "open-sesame is wrong")]
    model = load_model("mock", base_url=url, cache=tmp_path)
    generate(model)
    with pytest.raises(errors.ModelError) as raised:
        generate(model, "Again")
    [entry] = tmp_path.rglob("*.json")
    shown = f"{raised.value} {entry.read_text()} {model.name}"
    assert KEY not in shown
    assert "open-sesame" not in shown
    assert mock_openai.paths[0] == f"/v1/chat/completions?key={KEY}"


def test_the_concurrency_limit_is_reached_and_kept_across_loops(mock_openai):
    model = mock_openai.model(concurrency=3)
    generate(model)
    together = threading.Barrier(3, timeout=30)
    mock_openai.reply = lambda body: (together.wait(), "ok")[1]
    with ThreadPoolExecutor(2) as threads:
        batches = list(threads.map(lambda _: generate_together(model, hellos(6)), range(2)))
    assert [texts(replies) for batch in batches for replies in batch] == [["ok"]] * 12
    assert mock_openai.most_at_once == 3


def test_a_time_out_fails_the_row_and_frees_its_slot(mock_openai):
    mock_openai.delay = 600
    model = mock_openai.model(timeout=0.05, concurrency=1)
    outcomes = generate_together(model, hellos(2))
    assert all(isinstance(outcome, errors.DeadlineError) for outcome in outcomes)
    assert "--timeout" in str(outcomes[0])


def test_the_runs_deadline_ends_a_call(mock_openai):
    mock_openai.delay = 600
    with pytest.raises(errors.DeadlineError, match="deadline"):
        generate(mock_openai.model(), run=Run(deadline=time.monotonic() + 0.05))


def test_the_cap_on_calls_holds_under_concurrency(mock_openai):
    outcomes = generate_together(mock_openai.model(), hellos(20), Run(Budget(max_calls=5)))
    assert sum(isinstance(outcome, errors.BudgetError) for outcome in outcomes) == 15
    assert len(mock_openai.requests) == 5


@pytest.mark.parametrize("kind", [openai.OpenAI, openai.AsyncOpenAI])
def test_the_users_client_keeps_its_settings_in_any_loop(mock_openai, kind):
    client = kind(base_url=mock_openai.url, api_key=KEY, default_headers={"X-Team": "a"})
    model = OpenAIModel("mock", client=client)
    assert [texts(generate(model)) for _ in range(3)] == [["ok"]] * 3
    assert [headers["x-team"] for headers in mock_openai.headers] == ["a"] * 3
    assert client.max_retries == 2


def test_the_users_own_transport_is_used(mock_openai):
    async def use():
        async with openai.DefaultAsyncHttpxClient(headers={"X-Via": "mine"}) as transport:
            client = openai.AsyncOpenAI(
                base_url=mock_openai.url, api_key=KEY, http_client=transport
            )
            await OpenAIModel("mock", client=client).generate(hellos(1)[0], Run())

    asyncio.run(use())
    assert mock_openai.headers[0]["x-via"] == "mine"


@pytest.mark.parametrize("kind", [openai.AzureOpenAI, openai.AsyncAzureOpenAI, None])
def test_azure(mock_openai, monkeypatch, kind):
    monkeypatch.setenv("AZURE_OPENAI_ENDPOINT", mock_openai.url.removesuffix("/v1"))
    monkeypatch.setenv("AZURE_OPENAI_API_KEY", KEY)
    monkeypatch.setenv("OPENAI_API_VERSION", "2025-01-01")
    generate(OpenAIModel("prod", client=kind()) if kind else load_model("azure:prod"))
    assert mock_openai.paths == ["/openai/deployments/prod/chat/completions?api-version=2025-01-01"]
    assert mock_openai.headers[0]["api-key"] == KEY


def test_an_azure_token_is_sent_and_never_shown(mock_openai):
    jwt = "eyJmade.up.token"
    client = openai.AsyncAzureOpenAI(
        azure_endpoint=mock_openai.url, api_version="v", azure_ad_token_provider=lambda: jwt
    )
    mock_openai.reply = error(401, f"{jwt} has expired")
    with pytest.raises(errors.SetupError, match="expired") as raised:
        generate(OpenAIModel("prod", client=client))
    assert mock_openai.headers[0]["authorization"] == f"Bearer {jwt}"
    assert jwt not in str(raised.value)
