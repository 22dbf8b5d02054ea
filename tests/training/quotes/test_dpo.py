"""Training through trl, on miniature networks and once on a real one."""

import json
from contextlib import contextmanager

import pytest
import torch
from datasets import Dataset
from huggingface_hub import constants
from huggingface_hub.utils import _telemetry
from safetensors.torch import load_file
from transformers import AutoTokenizer

import troth
from tests.support.miniature import saved
from troth.errors import InputError, SetupError
from troth.models.hf.network import load_network, load_own_network
from troth.models.prompts import chat
from troth.models.scripted import ScriptedModel
from troth.training.quotes import TuningOptions, checkpoints, train_quotes
from troth.training.quotes.dpo import build_trainer

QUOTED = "the tower opened in 1889 and stands in Paris"
LOOSE = "a bridge closed in 1925 and is not old"
QUESTIONS = [f"what {word}" for word in ("tower", "bridge", "river", "museum", "stone")]
TURNS = "{% for m in messages %}<s> {{ m.content }} </s> {% endfor %}"
NO_SYSTEM = "{% if messages[0].role == 'system' %}{{ raise_exception('no') }}{% endif %}"
OPEN = "{% if add_generation_prompt %}<s>{% endif %}"


@pytest.fixture
def base(tmp_path):
    return saved("llama", tmp_path / "base")


def tune(model, output, progress=None, **numbers):
    numbers = {"samples": 2, "epochs": 2, "batch_size": 2, "learning_rate": 0.01} | numbers
    return train_quotes(
        QUESTIONS,
        output=output,
        model=model,
        sampler=ScriptedModel([LOOSE, QUOTED] * 5),
        sources=QUOTED,
        closed_book=True,
        system="the",
        options=TuningOptions(**numbers),
        **({"progress": progress} if progress else {}),
    )


def logprob(network, prompt, answer):
    ids = [*prompt, *network.tokenizer(answer)["input_ids"], network.tokenizer.eos_token_id]
    with torch.no_grad():
        scores = network.module(torch.tensor([ids])).logits[0].log_softmax(-1)
    return sum(float(scores[at - 1, ids[at]]) for at in range(len(prompt), len(ids)))


def preference(model):
    network = load_network(model.removeprefix("hf:"), None)
    prompt = network.encode(chat("what iron", "the"))
    return logprob(network, prompt, QUOTED) - logprob(network, prompt, LOOSE)


@pytest.mark.parametrize("sft_weight", [0, 0.5])
def test_the_loss_is_that_of_the_worked_example(base, tmp_path, sft_weight):
    network = load_own_network(base.removeprefix("hf:"), None)
    prompt = network.tokenizer("what")["input_ids"]
    own = [logprob(network, prompt, answer) for answer in (QUOTED, LOOSE)]
    rows = Dataset.from_list([{"prompt": "what", "chosen": f" {QUOTED}", "rejected": f" {LOOSE}"}])
    options = TuningOptions(epochs=2, sft_weight=sft_weight)
    trainer = build_trainer(network, rows, options, tmp_path / "scratch")
    imitation = sft_weight * -own[0] / (len(QUOTED.split()) + 1)
    batch = trainer.data_collator([trainer.train_dataset[0]])

    def loss():
        return trainer.compute_loss(trainer.model, batch).item() - imitation

    assert loss() == pytest.approx(0.6931, abs=1e-4)
    # The chosen answer is 2 above its reference (-10, -12), and the rejected 1 below (-15, -14).
    batch["ref_chosen_logps"], batch["ref_rejected_logps"] = torch.tensor(
        [[own[0] - 2], [own[1] + 1]]
    )
    assert loss() == pytest.approx(0.5544, abs=1e-4)


@pytest.mark.parametrize("template", [None, TURNS + OPEN, NO_SYSTEM + TURNS + OPEN])
def test_the_folder_loads_as_a_model_that_prefers_the_quote(base, tmp_path, template):
    tokenizer = AutoTokenizer.from_pretrained(tmp_path / "base")
    tokenizer.chat_template = template
    tokenizer.save_pretrained(tmp_path / "base")
    shared = load_network(base.removeprefix("hf:"), None)
    tuned = tune(base, tmp_path / "out", epochs=1 if template else 2)
    assert tuned.losses[-1] < tuned.losses[0]
    assert preference(tuned.model) > preference(base) + 3
    assert not any("lora" in name for name, _ in shared.module.named_parameters())
    assert (tmp_path / "out" / "adapter" / "adapter_model.safetensors").is_file()
    assert not (tmp_path / "out" / "checkpoints").exists()


def test_an_interrupted_run_ends_with_the_weights_of_an_unbroken_one(base, tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoints, "SECONDS", 0)
    whole, out, steps = tune(base, tmp_path / "whole"), tmp_path / "out", []

    @contextmanager
    def interrupting(total, label):
        def advance():
            steps.append(label)
            if steps.count("Training") == 5:
                raise KeyboardInterrupt

        yield advance

    with pytest.raises(KeyboardInterrupt):
        tune(base, out, interrupting)
    assert checkpoints.latest(out / "checkpoints").name == "checkpoint-4"
    assert not [path for path in out.rglob("*") if path.suffix in (".pt", ".pth", ".bin", ".pkl")]
    with pytest.raises(SetupError, match="holds no model yet"):
        load_network(str(out), None)

    taken, step = [], torch.optim.AdamW.step
    monkeypatch.setattr(torch.optim.AdamW, "step", lambda *a, **k: taken.append(step(*a, **k)))
    monkeypatch.setattr("trl.DPOTrainer.compute_ref_log_probs", None)  # they were kept too
    assert tune(base, out).losses == pytest.approx(whole.losses)
    assert len(taken) == 2
    weights = (load_file(one / "model.safetensors") for one in (out, tmp_path / "whole"))
    torch.testing.assert_close(*weights)


def test_a_finished_run_is_not_trained_again_until_a_setting_changes(base, tmp_path):
    def revision(**numbers):
        tune(base, tmp_path / "out", epochs=1, **numbers)
        return load_network(str(tmp_path / "out"), None).revision

    assert revision() == revision() != revision(beta=0.5)


def test_trl_sends_no_telemetry(base, tmp_path, monkeypatch):
    sent = []
    monkeypatch.delenv("CI", raising=False)
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", False)
    monkeypatch.setattr(_telemetry, "_start_telemetry_thread", lambda: None)
    monkeypatch.setattr(_telemetry._TELEMETRY_QUEUE, "put", sent.append)
    tune(base, tmp_path / "out", epochs=1)
    assert sent == []
    _telemetry.send_telemetry("the trap works")
    assert len(sent) == 1


def test_what_cannot_be_trained_is_refused_before_sampling(base, tmp_path):
    with pytest.raises(InputError, match="encoder-decoder"):
        tune(saved("t5", tmp_path / "t5"), tmp_path / "out")
    with pytest.raises(InputError, match="is the model to tune"):
        tune(base, tmp_path / "base")
    with pytest.raises(SetupError, match="names no folder"):
        tune("hf:./missing", tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_pair_past_the_window_is_refused_and_not_cut(base, tmp_path):
    given = {"sampler": ScriptedModel([LOOSE, QUOTED]), "options": TuningOptions(samples=2)}
    with pytest.raises(InputError, match=r"Pair 1 has .* tokens, and the model reads 256"):
        train_quotes(["what " * 250], output=tmp_path / "out", model=base, sources=QUOTED, **given)


@pytest.mark.slow
def test_the_command_tunes_a_real_model_that_ask_then_loads(cli, tmp_path):
    source = "The Eiffel Tower was completed in 1889 for the World's Fair in Paris."
    row = {"question": "When was the Eiffel Tower completed?", "sources": source}
    (tmp_path / "q.jsonl").write_text(json.dumps(row))
    (tmp_path / "prompt.txt").write_text("{sources}\n{question}")
    flags = (
        "--samples 6 --max-tokens 24 --length-gap 3 --quip-gap 0 --epochs 2 --learning-rate 1e-4"
    )
    ran = cli(
        *("train", "quotes", tmp_path / "q.jsonl", "-o", tmp_path / "out", *flags.split()),
        *("--model", "hf:HuggingFaceTB/SmolLM2-135M-Instruct"),
        *("--prompt", f"draft-sources={tmp_path / 'prompt.txt'}"),
    )
    assert ran.status == 0 and "Trained for 2 steps" in ran.out, ran.err
    record = json.loads((tmp_path / "out" / "tuning.json").read_text())
    first, second = record["stages"]["model"]["losses"]
    assert second < first
    options = {"sources": source, "max_tokens": 16, "checker": "fast", "revise": "none"}
    assert "1889" in troth.ask(row["question"], model=f"hf:{tmp_path / 'out'}", **options).answer
