"""A guide's folder: one safetensors file, whose header names the format and the base model."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import asdict
from os import PathLike
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save

from troth.draft.decoding.guides import LABELS
from troth.draft.decoding.trained import Recipe, TrainedGuide
from troth.errors import InputError
from troth.io.atomic import replacing
from troth.models.hf.network import Network

FORMAT = 1
FILE = "guide.safetensors"
_MOST_RANK = 1024
_SAMPLED = 256  # values from each of the model's tensors


def write_guide(folder: Path, guide: TrainedGuide, model_name: str, **notes: Any) -> None:
    base = {"name": model_name, "revision": guide.network.revision}
    base["fingerprint"] = fingerprint(guide.network)
    header = {"format": FORMAT, "model": base, "recipe": asdict(guide.recipe), **notes}
    write_tensors(folder / FILE, guide.weights(), header)


def read_guide(folder: str | PathLike[str], network: Network, model_name: str) -> TrainedGuide:
    path = Path(folder).expanduser()
    path = path if path.is_file() else path / FILE
    if not path.is_file():
        raise InputError(
            f"There is no guide in {folder}. Train one, or finish training it, with: "
            f"troth train ripa ROWS --model {model_name} -o {folder}"
        )
    tensors, header = read_tensors(path)
    try:
        if header["format"] > FORMAT:
            raise InputError(f"{path} is guide format {header['format']}; upgrade Troth to use it.")
        _require_same_model(header["model"], network, model_name, folder)
        recipe = Recipe(**header["recipe"])
        if recipe.labels not in LABELS or not 0 < recipe.rank <= _MOST_RANK:
            raise KeyError("recipe")
        guide = TrainedGuide(network, recipe)
        set_weights(guide, tensors)
    except (KeyError, TypeError, RuntimeError):
        raise InputError(f"{path} is damaged, or is not a guide. Train it again.") from None
    return guide


def set_weights(guide: TrainedGuide, tensors: Mapping[str, torch.Tensor]) -> None:
    with torch.no_grad():
        for name, weight in guide.weights().items():
            if tensors[name].shape != weight.shape or not tensors[name].isfinite().all():
                raise KeyError(name)
            weight.copy_(tensors[name])


def fingerprint(network: Network) -> str:
    """Tells one set of weights from another, under whatever name, folder or device."""
    digests = set()
    for weight in network.module.parameters():
        flat = weight.detach().flatten()
        sample = flat[:: len(flat) // _SAMPLED + 1].float().cpu()
        digests.add(hashlib.sha256(sample.numpy().tobytes()).digest())
    return hashlib.sha256(b"".join(sorted(digests))).hexdigest()[:16]


def write_tensors(path: Path, tensors: Mapping[str, torch.Tensor], header: dict[str, Any]) -> None:
    plain = {name: one.detach().cpu().contiguous() for name, one in tensors.items()}
    with replacing(path) as draft:
        draft.write_bytes(save(plain, {"troth": json.dumps(header)}))


def read_tensors(path: Path) -> tuple[dict[str, torch.Tensor], dict[str, Any]]:
    try:
        with safe_open(path, "pt") as stored:
            names = stored.keys()
            header = dict(json.loads(stored.metadata()["troth"]))
            return {name: stored.get_tensor(name) for name in names}, header
    except (SafetensorError, OSError, KeyError, TypeError, ValueError):
        raise InputError(f"{path} is damaged, or is not a guide. Train it again.") from None


def _require_same_model(base: dict[str, str], network: Network, name: str, folder: object) -> None:
    same_release = bool(network.revision) and base["revision"] == network.revision
    if same_release or base["fingerprint"] == fingerprint(network):
        return
    other = f"other weights of {name}" if base["name"] == name else f"{base['name']}, not {name}"
    raise InputError(
        f"The guide in {folder} was trained on {other}. Use that model, or train a guide for "
        f"this one: troth train ripa ROWS --model {name} -o DIR"
    )
