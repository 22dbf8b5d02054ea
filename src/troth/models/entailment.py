"""The local entailment model: does one text follow from another? Needs no PyTorch."""

import hashlib
import json
import os
import shutil
import tempfile
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from troth.errors import SetupError
from troth.limits import require_within
from troth.models.hub import Snapshot, cache_dir, fetch
from troth.models.runtime import open_graph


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
REPO, REVISION = SMALL.repo, SMALL.revision
FILES = ("config.json", "tokenizer.json", "model.safetensors")
WINDOW = 512  # tokens; what the model was trained on
_BUILD = 2  # raise this when the graph changes, so that cached builds are replaced
_EMBEDDINGS = "deberta.embeddings.word_embeddings.weight"
_loading = threading.Lock()


@dataclass(frozen=True)
class Reading:
    """What the encoder made of one premise and hypothesis."""

    logits: NDArray[np.float32]  # contradiction, entailment, neutral
    states: NDArray[np.float16]  # the pair as a whole, then each token of the hypothesis
    ends: NDArray[np.int32]  # where each of those tokens ends in the hypothesis


class Entailment:
    """Safe to share between threads.

    Each pair runs alone on one core, and pairs run side by side. On a CPU that is as quick as
    batching, wastes nothing on padding, and makes a result independent of the other pairs.
    """

    def __init__(self, folder: Path, revision: str) -> None:
        from tokenizers import Tokenizer

        self.revision = revision
        self.build = folder.name
        self._session = open_graph(folder / "encoder.onnx")
        self._embeddings = np.load(folder / "embeddings.npy", mmap_mode="r")
        self._tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self._tokenizer.encode_special_tokens = True  # a typed "[SEP]" is only text

    def count(self, text: str) -> int:
        """The number of tokens in `text`."""
        return len(self._tokenizer.encode(_encodable(text), add_special_tokens=False))

    def predict(self, pairs: Sequence[tuple[str, str]]) -> NDArray[np.float32]:
        """For each (premise, hypothesis): the chances of contradiction, entailment and neither."""
        logits = np.array([reading.logits for reading in self.read(pairs, WINDOW)]).reshape(-1, 3)
        weights = np.exp(logits - logits.max(axis=1, keepdims=True))
        return (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)

    def read(self, pairs: Sequence[tuple[str, str]], limit: int = 4096) -> list[Reading]:
        """As `predict`, with the encoder's states. Accuracy fades past `WINDOW` tokens."""
        return list(
            _workers(os.getpid()).map(lambda pair: self._read(pair[0], pair[1], limit), pairs)
        )

    def _read(self, premise: str, hypothesis: str, limit: int) -> Reading:
        tokens = self._tokenizer.encode(_encodable(premise), _encodable(hypothesis))
        require_within(len(tokens), limit, "tokens in one pair for the entailment model")
        own = [place for place, part in enumerate(tokens.sequence_ids) if part == 1]
        embedded = self._embeddings[tokens.ids].astype(np.float32)
        logits, states = self._session.run(
            None, {"embedded": embedded, "keep": np.array([0, *own], dtype=np.int64)}
        )
        offsets = tokens.offsets
        ends = np.array([offsets[place][1] for place in own], dtype=np.int32)
        return Reading(logits[0], states.astype(np.float16), ends)


def load_entailment(encoder: Encoder = SMALL, *, int8: bool = True) -> Entailment:
    """The shared model. The first call on a machine downloads it (570 MB) and converts it.

    `TROTH_ENCODER` names a folder that holds the model's files, for machines with no network.
    """
    with _loading:
        return _load(encoder, os.environ.get("TROTH_ENCODER"), cache_dir(), int8)


@cache
def _load(encoder: Encoder, own_folder: str | None, cache_folder: Path, int8: bool) -> Entailment:
    snapshot = _local(Path(own_folder)) if own_folder else None
    revision = snapshot.revision if snapshot else encoder.revision
    built = cache_folder / f"entailment-{revision[:18]}-{'int8' if int8 else 'fp32'}-{_BUILD}"
    if not built.exists():
        layers = ENCODERS.get(revision, SMALL).layers
        _build((snapshot or _download(encoder)).folder, built, layers, int8)
    return Entailment(built, revision)


def _download(encoder: Encoder) -> Snapshot:
    try:
        return fetch(encoder.repo, FILES, encoder.revision)
    except SetupError as error:
        raise SetupError(
            f"{error}\nUse --checker fast, which downloads nothing, or set TROTH_ENCODER to a "
            f"local folder that holds this model's {', '.join(FILES)}."
        ) from error


def _local(folder: Path) -> Snapshot:
    if missing := [name for name in FILES if not (folder / name).is_file()]:
        raise SetupError(
            f"TROTH_ENCODER is {folder}, which lacks {', '.join(missing)} of {REPO}. "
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


@cache
def _workers(process: int) -> ThreadPoolExecutor:
    """One pool a process, since threads do not survive a fork. `TROTH_THREADS` sizes it."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    wanted = os.environ.get("TROTH_THREADS") or str(cores or 1)
    if not wanted.isdecimal() or int(wanted) < 1:
        raise SetupError(f"TROTH_THREADS is {wanted!r}; give a whole number, 1 or more.")
    return ThreadPoolExecutor(int(wanted), thread_name_prefix="troth-encoder")


def _encodable(text: str) -> str:
    return text.encode(errors="replace").decode()  # a lone surrogate becomes one "?"
