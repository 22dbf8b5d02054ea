"""Which entailment models Troth uses, where their files are, and their conversion to ONNX."""

import hashlib
import json
import os
import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from troth.errors import SetupError
from troth.models.hub import Snapshot, cache_dir, fetch

_BUILD = 2  # raise this when the graph changes, so that cached builds are replaced
_EMBEDDINGS = "deberta.embeddings.word_embeddings.weight"


@dataclass(frozen=True)
class Encoder:
    """A published model, pinned."""

    repo: str
    revision: str
    sha256: str  # of its weights, by which a local copy is known
    layers: tuple[int, ...]  # whose states the checker reads


SMALL = Encoder(
    "cross-encoder/nli-deberta-v3-small",
    "fa2804872c3b4bd748f38c0185cc85775361e735",
    "ebc79588dd73ccfb6a3f6078519cfbf512c5305384c5ea1845bc71cd32216e86",
    (4, 5),
)
BASE = Encoder(
    "MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli",
    "6f5cf0a2b59cabb106aca4c287eed12e357e90eb",
    "06d6fd89edd4f97816831626daafbdb0b029cf63bae8edc0bccab1d64e2e7707",
    (7, 9, 11),
)
ENCODERS = {encoder.revision: encoder for encoder in (SMALL, BASE)}
FILES = ("config.json", "tokenizer.json", "model.safetensors")


def converted(encoder: Encoder, int8: bool = True) -> tuple[Path, str]:
    """The folder of the model's ONNX graph, made if need be, and the revision that it holds."""
    own = own_copy(encoder)
    revision = own.revision if own else encoder.revision
    built = _built(revision, int8)
    if not built.exists():
        layers = ENCODERS.get(revision, SMALL).layers
        _build((own or _download(encoder)).folder, built, layers, int8)
    return built, revision


def is_converted(encoder: Encoder) -> bool:
    return _built(encoder.revision, True).exists()


def own_copy(encoder: Encoder) -> Snapshot | None:
    """The folder in `TROTH_ENCODER` that holds this model. An unknown model stands in for SMALL."""
    folders = filter(None, os.environ.get("TROTH_ENCODER", "").split(os.pathsep))
    copies = (_local(Path(folder)) for folder in folders)
    return next((one for one in copies if ENCODERS.get(one.revision, SMALL) == encoder), None)


def _built(revision: str, int8: bool) -> Path:
    return cache_dir() / f"entailment-{revision[:18]}-{'int8' if int8 else 'fp32'}-{_BUILD}"


def _download(encoder: Encoder) -> Snapshot:
    try:
        return fetch(encoder.repo, FILES, encoder.revision)
    except SetupError as error:
        raise SetupError(
            f"{error}\nUse --checker fast, which downloads nothing, or set TROTH_ENCODER to a "
            f"local folder that holds this model's {', '.join(FILES)}."
        ) from error


@cache
def _local(folder: Path) -> Snapshot:
    if missing := [name for name in FILES if not (folder / name).is_file()]:
        raise SetupError(
            f"TROTH_ENCODER is {folder}, which lacks {', '.join(missing)}. "
            "Copy them there, or use --checker fast, which needs no model."
        )
    with (folder / "model.safetensors").open("rb") as weights:
        digest = hashlib.file_digest(weights, "sha256").hexdigest()
    known = {encoder.sha256: encoder.revision for encoder in ENCODERS.values()}
    return Snapshot(folder, known.get(digest, f"sha256-{digest}"))


def _build(source: Path, target: Path, layers: Sequence[int], int8: bool) -> None:
    """Convert beside `target` and rename, so that a killed or a rival build does no harm."""
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=target.parent) as scratch:
            folder = Path(scratch, "build")
            folder.mkdir()
            _convert(source, folder, layers, int8)
            folder.rename(target)
    except OSError as error:
        if not target.exists():
            raise SetupError(
                f"Could not write the converted model to {target.parent}: {error}. "
                "Set TROTH_CACHE to a writable folder, or use --checker fast."
            ) from error


def _convert(source: Path, folder: Path, layers: Sequence[int], int8: bool) -> None:
    from safetensors import safe_open

    from troth.models.deberta import build_graph

    def opened() -> safe_open:  # anew for each read: an open file keeps its pages in memory
        return safe_open(source / "model.safetensors", "np")

    config = json.loads((source / "config.json").read_bytes())
    graph = build_graph(
        lambda name: opened().get_tensor(name).astype(np.float32), config, layers, int8=int8
    )
    (folder / "encoder.onnx").write_bytes(graph.SerializeToString())
    del graph
    rows, width = opened().get_slice(_EMBEDDINGS).get_shape()
    table = np.empty((rows, width), np.float16)
    for start in range(0, rows, 8192):
        end = min(start + 8192, rows)
        table[start:end] = opened().get_slice(_EMBEDDINGS)[start:end]
    np.save(folder / "embeddings.npy", table)
    shutil.copyfile(source / "tokenizer.json", folder / "tokenizer.json")
