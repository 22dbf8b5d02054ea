"""Against programs that were written without Troth in mind."""

import subprocess
import sys
from pathlib import Path

import openai
import pytest

from tests.server.samples import CLIENT, SOURCE, TOKENS, WRONG
from troth.server.settings import BLOCK_MESSAGE

pytestmark = pytest.mark.slow


def test_schemathesis_finds_no_server_error_and_no_undescribed_reply(serve, chat, tmp_path):
    chat.reply = WRONG
    server = serve(upstream=chat.url, on_doubt="repair", **TOKENS)
    checks = "not_a_server_error,status_code_conformance,response_schema_conformance,ignored_auth"
    command = [Path(sys.executable).with_name("schemathesis"), "run", f"{server.url}/openapi.json"]
    command += ["--checks", checks, "--header", f"Authorization: Bearer {CLIENT}"]
    command += ["--max-examples", "15", "--generation-deterministic", "--request-timeout", "120"]
    command += ["--phases", "examples,fuzzing", "--suppress-health-check", "all"]
    ran = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stdout[-6000:]
    server.http.headers["X-Troth-Token"] = CLIENT
    for name in ("check", "score", "ask", "quote", "chat/completions"):
        assert server.metric(f'troth_requests_total{{path="/v1/{name}",status="200"}}')


def test_the_proxy_in_front_of_llama_cpp(serve, llama_server):
    def turns(question):
        return [{"role": "system", "content": SOURCE}, {"role": "user", "content": question}]

    asking = {"model": llama_server.name, "max_tokens": 16, "temperature": 0}
    asking["messages"] = turns("When did the tower open?")
    annotating = serve(upstream=llama_server.url).openai
    assert [model.id for model in annotating.models.list()] == [llama_server.name]
    whole = annotating.chat.completions.create(**asking, n=2, logprobs=True)
    assert whole.timings and all(one.logprobs.content for one in whole.choices)
    assert len({one.troth["id"] for one in whole.choices}) == 2 and whole.troth["trust"] is not None
    counted = {"stream": True, "stream_options": {"include_usage": True}}
    *chunks, last = annotating.chat.completions.create(**asking, **counted)
    assert "1889" in "".join(chunk.choices[0].delta.content or "" for chunk in chunks)
    assert last.usage.completion_tokens and last.troth["action"] == "passed"
    with pytest.raises(openai.BadRequestError, match="context size"):
        annotating.chat.completions.create(**asking | {"messages": turns("Why? " * 5000)})

    # llama.cpp's own grammar field passes through, and makes the model say a false thing.
    forced = {"extra_body": {"grammar": f'root ::= "It is 330 metres tall. {WRONG}"'}}
    asking["max_tokens"] = 60
    for policy, sent in (
        ("block", f"\n\n{BLOCK_MESSAGE}"),
        ("repair", " The tower opened in 1889."),
    ):
        client = serve(upstream=llama_server.url, on_doubt=policy, by_sentence=True).openai
        chunks = client.chat.completions.create(**asking, **forced, stream=True)
        said = [chunk.choices[0].delta.content for chunk in chunks]
        assert said == ["It is 330 metres tall.", sent, None]
