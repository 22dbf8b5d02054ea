"""Stage 4: DPO (Rafailov et al., 2023) on LoRA weights, by trl. Importing this loads torch."""

import math
import shutil
from collections.abc import Callable, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any
from unittest.mock import patch

import torch
from datasets import Dataset
from huggingface_hub import constants
from jinja2 import TemplateError
from peft import LoraConfig
from transformers import PrinterCallback
from trl import DPOConfig, DPOTrainer

from troth.errors import InputError, SetupError
from troth.io.atomic import writing
from troth.models.hf.network import Network, load_own_network
from troth.models.prompts import as_text, without_system_turns
from troth.models.redaction import redacted
from troth.training.quotes.checkpoints import Checkpoints, latest
from troth.training.quotes.folder import Folder
from troth.training.quotes.options import TuningOptions
from troth.training.quotes.pairs import Pair


def count_steps(pairs: int, options: TuningOptions) -> int:
    return options.epochs * math.ceil(pairs / options.batch_size)


def train(
    folder: Folder,
    base: str,
    pairs: Sequence[Pair],
    options: TuningOptions,
    advance: Callable[[], None],
) -> list[float]:
    """Trains from the last checkpoint and writes the model. Gives each step's loss."""
    network = load_own_network(base, None)
    rows = [_as_row(pair, number, network) for number, pair in enumerate(pairs, 1)]
    resumed = latest(folder.checkpoints)
    with writing(folder.root):
        try:
            trainer = build_trainer(network, _on_disk(rows, folder), options, folder.checkpoints)
            trainer.add_callback(Checkpoints(folder.checkpoints, advance))
            trainer.train(resume_from_checkpoint=resumed and str(resumed))
        except (RuntimeError, ValueError) as error:  # out of memory, or a network that trl refuses
            raise SetupError(
                f"Training failed: {redacted(str(error))} The pairs are kept in {folder.pairs}."
            ) from error
        if not all(one.isfinite().all() for one in trainer.model.parameters() if one.requires_grad):
            raise SetupError("Training diverged, so no model was written. Lower --learning-rate.")
        _publish(trainer.model, network.tokenizer, folder)
    return [entry["loss"] for entry in trainer.state.log_history if "loss" in entry]


def build_trainer(network: Network, rows: Any, options: TuningOptions, scratch: Path) -> Any:
    on_cpu = network.module.device.type == "cpu"
    renamed = hasattr(DPOConfig, "activation_checkpointing")
    recompute = "activation_checkpointing" if renamed else "gradient_checkpointing"
    config = DPOConfig(
        output_dir=str(scratch),
        beta=options.beta,
        # DPO alone lowers both answers' probability, and what they lose goes to short answers.
        loss_type=["sigmoid", "sft"],
        loss_weights=[1.0, options.sft_weight],
        learning_rate=options.learning_rate,
        lr_scheduler_type="linear",
        num_train_epochs=options.epochs,
        per_device_train_batch_size=1,  # no padding, and the least memory
        gradient_accumulation_steps=options.batch_size,
        max_length=None,  # never cut a pair short
        precompute_ref_log_probs=options.epochs > 1,
        seed=options.seed,
        use_cpu=on_cpu,
        bf16=network.module.dtype == torch.bfloat16,
        **{recompute: not on_cpu},
        dataloader_pin_memory=not on_cpu,
        save_strategy="no",
        save_only_model=True,
        logging_steps=1,
        report_to="none",
        disable_tqdm=True,
    )
    lora = LoraConfig(
        r=options.lora_rank,
        lora_alpha=2 * options.lora_rank,
        target_modules="all-linear",
        task_type="CAUSAL_LM",
    )
    # A trainer of trl's reports itself to the Hugging Face Hub as it is made, unless this is set.
    with patch.object(constants, "HF_HUB_DISABLE_TELEMETRY", True):
        trainer = DPOTrainer(
            network.module,
            args=config,
            train_dataset=rows,
            processing_class=network.tokenizer,
            peft_config=lora,
        )
    trainer.remove_callback(PrinterCallback)
    return trainer


def _as_row(pair: Pair, number: int, network: Network) -> dict[str, Any]:
    """The pair in the form that gives the tokens which `Network.encode` gives when answering."""
    prompt, tokenizer = tuple(pair.prompt), network.tokenizer
    answers = {"chosen": pair.chosen, "rejected": pair.rejected}
    texts = {side: "".join(turn.content for turn in turns) for side, turns in answers.items()}
    size = len(network.encode(prompt)) + max(len(tokenizer.tokenize(t)) for t in texts.values())
    if size > network.window:
        raise InputError(
            f"Pair {number} has {size:,} tokens, and the model reads {network.window:,}. "
            "Delete its line from pairs.jsonl, or lower --passages."
        )
    if not tokenizer.chat_template:  # replies lost their leading space when they were sampled
        spaced = {side: " " * (text[:1] not in ",.;:!?)") + text for side, text in texts.items()}
        return {"prompt": as_text(prompt), **spaced}
    try:
        tokenizer.apply_chat_template(list(map(asdict, prompt)), tokenize=False)
    except TemplateError:
        prompt = without_system_turns(prompt)
    return {side: list(map(asdict, turns)) for side, turns in {"prompt": prompt, **answers}.items()}


def _on_disk(rows: list[dict[str, Any]], folder: Folder) -> Any:
    """Beside a stored data set, trl keeps the reference log-probabilities for a resumed run."""
    path = folder.checkpoints / "pairs"
    if not path.exists():
        draft = folder.checkpoints / "draft"
        Dataset.from_list(rows).save_to_disk(str(draft))
        draft.rename(path)
    return Dataset.load_from_disk(str(path))


def _publish(model: Any, tokenizer: Any, folder: Folder) -> None:
    """The folder is a model only while it has config.json, so that goes first and comes last."""
    draft, config = folder.checkpoints / "model", "config.json"
    shutil.rmtree(draft, ignore_errors=True)
    model.save_pretrained(draft / "adapter", save_embedding_layers=False)
    merged = model.merge_and_unload()
    merged.config.use_cache = True  # the trainer turns it off
    merged.save_pretrained(draft)
    tokenizer.save_pretrained(draft)
    for older in (folder.root / config, *folder.root.glob("model*.safetensors*")):
        older.unlink(missing_ok=True)
    for path in sorted(draft.iterdir(), key=lambda path: path.name == config):
        if path.is_dir():
            shutil.rmtree(folder.root / path.name, ignore_errors=True)
        path.replace(folder.root / path.name)
