"""The local entailment model: does one text follow from another? Needs no PyTorch."""

import os
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from troth.blocking import cores
from troth.limits import require_within
from troth.models.encoders import SMALL, Encoder, converted
from troth.models.runtime import open_graph

WINDOW = 512  # tokens; what the model was trained on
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
    """The shared model. The first call on a machine downloads and converts it."""
    with _loading:
        return _opened(*converted(encoder, int8))


_opened = cache(Entailment)


@cache
def _workers(process: int) -> ThreadPoolExecutor:
    """One pool a process, since threads do not survive a fork."""
    return ThreadPoolExecutor(cores(), thread_name_prefix="troth-encoder")


def _encodable(text: str) -> str:
    return text.encode(errors="replace").decode()  # a lone surrogate becomes one "?"
