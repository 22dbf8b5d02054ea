"""The ordinary path on real weights: SmolLM2 behind llama.cpp and in process, and Flan-T5."""

import json
import math

import pytest

from tests.support.asking import CITY, generate, generate_together, texts
from tests.support.llama import llama_server
from troth.errors import ContextOverflowError, DeadlineError, ModelError, SetupError
from troth.models.base import Request
from troth.models.hf import HFModel, decoding
from troth.models.load import load_model
from troth.models.prompts import chat
from troth.protocols import Run

__all__ = ["llama_server"]
pytestmark = pytest.mark.slow

SMOL = "hf:HuggingFaceTB/SmolLM2-135M-Instruct"
T5 = "hf:google/flan-t5-small"
FRANCE = "What is the capital of France?"


def test_llama_cpp_and_transformers_agree_on_text_and_probabilities(llama_server):
    options = {"temperature": 0, "max_tokens": 6, "logprobs": True, "top_logprobs": 2}
    runs = Run(), Run()
    [served] = generate(llama_server.model(), FRANCE, runs[0], **options)
    [local] = generate(load_model(SMOL), FRANCE, runs[1], **options)
    assert served.text == local.text == "The capital of France is Paris"
    assert served.problem == local.problem == "cut_off"
    assert runs[0].usage == runs[1].usage
    for one, other in zip(served.tokens, local.tokens, strict=True):
        assert (one.start, one.end) == (other.start, other.end)
        assert math.exp(one.logprob) == pytest.approx(math.exp(other.logprob), abs=0.1)
        assert one.alternatives[0][0] == other.alternatives[0][0] == local.text[one.start : one.end]


@pytest.mark.parametrize(("n", "calls"), [(3, 1), (7, 7)], ids=["in its slots", "past its slots"])
def test_llama_cpp_samples_differ(llama_server, n, calls):
    run = Run()
    options = {"n": n, "temperature": 1.5, "max_tokens": 5, "seed": 1}
    replies = generate(llama_server.model(), "Name a fruit.", run, **options)
    assert (len(replies), run.usage.calls) == (n, calls)
    assert len(set(texts(replies))) > 1


def test_llama_cpp_follows_a_schema_and_reports_overflow(llama_server):
    model = llama_server.model()
    schema = {**CITY, "properties": {"city": {"enum": ["Paris", "Rome"]}}}
    [reply] = generate(model, FRANCE, schema=schema, temperature=0, max_tokens=60)
    assert json.loads(reply.usable_text())["city"] in ("Paris", "Rome")
    with pytest.raises(ContextOverflowError):
        generate(model, "word " * 5000)


def test_a_causal_model_is_held_to_a_schema():
    schema = {**CITY, "properties": {"city": {"enum": ["Paris", "Rome"]}}}
    replies = generate(load_model(SMOL), FRANCE, n=2, temperature=2, schema=schema, logprobs=True)
    for reply in replies:
        assert json.loads(reply.usable_text())["city"] in ("Paris", "Rome")
        assert "".join(reply.text[t.start : t.end] for t in reply.tokens) == reply.text
    assert generate(load_model(T5), schema=schema, max_tokens=4)[0].problem is not None


def test_an_encoder_decoder_answers():
    prompt = "Translate English to German: The house is big."
    [reply] = generate(load_model(T5), prompt, logprobs=True)
    assert reply.usable_text().startswith("Das Haus")
    assert "".join(reply.text[t.start : t.end] for t in reply.tokens) == reply.text


@pytest.mark.parametrize("name", [SMOL, T5])
def test_batching_changes_no_reply(name):
    requests = [
        Request(chat(FRANCE, "Be brief and exact."), temperature=0, max_tokens=3),
        Request(chat("Name a fruit."), n=2, temperature=1, max_tokens=5, seed=4),
    ]
    together = generate_together(load_model(name), requests)
    assert together == generate_together(HFModel(name, batch_size=1), requests)
    assert len(set(texts(together[1]))) == 2


def test_a_batch_that_runs_out_of_memory_is_split(monkeypatch):
    sizes, write = [], decoding.write

    def cramped(network, jobs):
        sizes.append(len(jobs))
        if len(jobs) > 2 or jobs[0].max_tokens > 2:
            raise RuntimeError("out of memory")
        return write(network, jobs)

    monkeypatch.setattr(decoding, "write", cramped)
    assert len(generate(load_model(T5), n=4, max_tokens=2)) == 4
    assert sizes == [4, 2, 2]
    with pytest.raises(ModelError, match="out of memory"):
        generate(load_model(T5), max_tokens=3)


def test_overflow_and_time_out_in_process():
    with pytest.raises(ContextOverflowError, match="8,192"):
        generate(load_model(SMOL), "word " * 9000)
    with pytest.raises(DeadlineError):
        generate(load_model(SMOL, timeout=0.001), "Write a long story.")


def test_a_folder_without_a_chat_template_and_with_a_small_window(tmp_path):
    from transformers import AutoTokenizer, GPT2Config, GPT2LMHeadModel

    tokenizer = AutoTokenizer.from_pretrained(SMOL.removeprefix("hf:"))
    tokenizer.chat_template = None
    tokenizer.save_pretrained(tmp_path)
    size = {"n_positions": 16, "n_embd": 8, "n_layer": 1, "n_head": 1}
    GPT2LMHeadModel(GPT2Config(vocab_size=len(tokenizer), **size)).save_pretrained(tmp_path)
    run, requests = Run(), [Request(chat("a")), Request(chat("a b c d e f"))]
    outcomes = generate_together(load_model(f"hf:{tmp_path}"), requests, run)
    assert [replies[0].problem for replies in outcomes] == ["cut_off"] * 2
    assert run.usage.prompt_tokens + run.usage.completion_tokens == 2 * 16


def test_a_wrong_folder_or_device_is_named(tmp_path):
    with pytest.raises(SetupError, match="names no folder"):
        load_model(f"hf:{tmp_path / 'missing'}")
    with pytest.raises(SetupError, match="could not be loaded"):
        load_model(f"hf:{tmp_path}")
    with pytest.raises(SetupError, match="device"):
        HFModel(T5, device="abacus")
