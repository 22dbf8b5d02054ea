"""Serves SmolLM2 with llama.cpp: a real OpenAI-compatible server for tests and benchmarks.

    scripts/install-llama-cpp.sh
    python scripts/serve_smollm.py --size 360M --port 8080
    troth ask "Who wrote Emma?" --model smollm2-360m --base-url http://127.0.0.1:8080/v1

The first run downloads the weights and converts them to a Q8_0 GGUF file, which is cached.
This process becomes the server, so its id is the one to stop.
"""

import argparse
import json
import os
import shutil
import sys
from pathlib import Path

import gguf
import numpy as np
from filelock import FileLock
from huggingface_hub import hf_hub_download
from platformdirs import user_cache_path
from safetensors import deserialize


def gguf_file(size: str) -> Path:
    path = user_cache_path("troth-dev", ensure_exists=True) / f"smollm2-{size.lower()}-q8_0.gguf"
    with FileLock(path.with_suffix(".lock")):
        if not path.exists():
            draft = path.with_suffix(".part")
            convert(f"HuggingFaceTB/SmolLM2-{size}-Instruct", draft)
            draft.replace(path)
    return path


def convert(repo: str, path: Path) -> None:
    def read(name: str) -> bytes:
        return Path(hf_hub_download(repo, name)).read_bytes()

    config = json.loads(read("config.json"))
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_name(repo)
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_chat_template(json.loads(read("tokenizer_config.json"))["chat_template"])
    add_tokenizer(writer, json.loads(read("tokenizer.json")))
    add_weights(writer, read("model.safetensors"), config)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def add_tokenizer(writer: gguf.GGUFWriter, tokenizer: dict) -> None:
    vocabulary = tokenizer["model"]["vocab"]
    special = {token["content"] for token in tokenizer["added_tokens"]}
    tokens = sorted(vocabulary, key=vocabulary.get)
    kinds = gguf.TokenType
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_add_bos_token(False)
    writer.add_token_list(tokens)
    writer.add_token_types([kinds.CONTROL if t in special else kinds.NORMAL for t in tokens])
    merges = tokenizer["model"]["merges"]
    writer.add_token_merges([m if isinstance(m, str) else " ".join(m) for m in merges])


def add_weights(writer: gguf.GGUFWriter, safetensors: bytes, config: dict) -> None:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    half_head = config["hidden_size"] // config["num_attention_heads"] // 2
    kinds = gguf.GGMLQuantizationType
    for name, tensor in sorted(deserialize(safetensors), key=lambda item: item[0]):
        stored = np.frombuffer(tensor["data"], np.uint8)
        values = gguf.dequantize(stored, kinds[tensor["dtype"]]).reshape(tensor["shape"])
        if "q_proj" in name or "k_proj" in name:
            # llama.cpp rotates neighbouring rows of a head; transformers pairs its two halves.
            halves = values.reshape(-1, 2, half_head, values.shape[1])
            values = halves.swapaxes(1, 2).reshape(values.shape)
        kind = kinds.Q8_0 if values.ndim == 2 else kinds.F32
        target = names.get_name(name, try_suffixes=(".weight",))
        writer.add_tensor(target, gguf.quantize(values, kind), raw_dtype=kind)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog="Other arguments go to llama-server.",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--size", type=str.upper, choices=["135M", "360M"], default="135M")
    parser.add_argument("--port", type=int, default=8080)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--slots", type=int, default=6, help="replies written at once")
    parser.add_argument("--context", type=int, default=4096, help="tokens for each slot")
    args, others = parser.parse_known_args()
    server = shutil.which("llama-server")
    if server is None:
        sys.exit("llama-server is not on PATH. Run scripts/install-llama-cpp.sh.")
    options = {
        "--model": gguf_file(args.size),
        "--alias": f"smollm2-{args.size.lower()}",
        "--host": "127.0.0.1",
        "--port": args.port,
        "--threads": args.threads,
        "--parallel": args.slots,
        "--ctx-size": args.slots * args.context,
        "--cache-ram": 256,
    }
    os.execv(server, [server, *(str(word) for pair in options.items() for word in pair), *others])


if __name__ == "__main__":
    main()
