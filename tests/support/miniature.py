"""Tiny language models with random weights, the same on every machine."""

import zlib
from functools import cache

import numpy as np
import torch
import transformers
from tokenizers import Tokenizer, models, pre_tokenizers

from troth.models.hf.network import Network

WORDS = """the a is was in of and not it . tower bridge river museum opened closed stands Paris Rome
Oslo Lima 1889 1925 30 300 metres days high long old stone iron what when where I don't know"""
VOCABULARY = ["<pad>", "</s>", "<unk>", "<s>", *WORDS.split()]

_IDS = {"vocab_size": len(VOCABULARY), "pad_token_id": 0, "eos_token_id": 1, "bos_token_id": 3}
_CAUSAL = {
    "hidden_size": 16,
    "intermediate_size": 32,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "num_key_value_heads": 1,
    "max_position_embeddings": 256,
}
_BART = {"layers": 2, "attention_heads": 2, "ffn_dim": 32}
SHAPES = {
    "llama": _CAUSAL,
    "mistral": _CAUSAL | {"sliding_window": 6},
    "gemma2": _CAUSAL | {"sliding_window": 6, "head_dim": 8},
    "gpt2": {"n_embd": 16, "n_layer": 2, "n_head": 2, "n_positions": 256},
    "bloom": {"hidden_size": 16, "n_layer": 2, "n_head": 2},
    "t5": {"d_model": 16, "d_kv": 8, "d_ff": 32, "num_layers": 2, "num_heads": 2}
    | {"decoder_start_token_id": 0},
    "bart": {"d_model": 16, "max_position_embeddings": 256, "forced_eos_token_id": None}
    | {f"{side}_{name}": size for side in ("encoder", "decoder") for name, size in _BART.items()}
    | {"decoder_start_token_id": 1},
}


@cache
def miniature(kind, seed=0):
    """A `Network` of one of `SHAPES`, which reads and writes `WORDS`."""
    config = transformers.AutoConfig.for_model(kind, **_IDS, **SHAPES[kind])
    auto = "AutoModelForSeq2SeqLM" if config.is_encoder_decoder else "AutoModelForCausalLM"
    module = getattr(transformers, auto).from_config(config).eval()
    if kind == "bart":
        module.generation_config.forced_bos_token_id = 3
    for name, weight in module.named_parameters():
        drawn = np.random.RandomState(zlib.crc32(name.encode()) ^ seed).normal(0, 0.3, weight.shape)
        scales = weight.ndim == 1 and name.endswith("weight")
        weight.data.copy_(torch.tensor(drawn + scales))
    words = Tokenizer(models.WordLevel({word: at for at, word in enumerate(VOCABULARY)}, "<unk>"))
    words.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    named = dict(
        zip(("pad_token", "eos_token", "unk_token", "bos_token"), VOCABULARY, strict=False)
    )
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=words, **named)
    return Network(module, tokenizer, "")


def saved(kind, folder, seed=0):
    """The name under which `--model` finds that network, once it is written into `folder`."""
    network = miniature(kind, seed)
    network.module.save_pretrained(folder)
    network.tokenizer.save_pretrained(folder)
    return f"hf:{folder}"
