"""Sentence embeddings from all-MiniLM-L6-v2, as int8 ONNX."""

from functools import cache, lru_cache

import numpy as np
from numpy.typing import NDArray

from troth.errors import SetupError
from troth.models.hub import fetch
from troth.models.runtime import open_graph

REPO = "Xenova/all-MiniLM-L6-v2"
_GRAPH, _TOKENIZER = "onnx/model_quantized.onnx", "tokenizer.json"
_WINDOW = 256  # tokens; the model was not trained on more


class Embedder:
    """Thread-safe. `embed(text)` gives a unit vector, and remembers recent texts."""

    def __init__(self) -> None:
        from tokenizers import Tokenizer

        try:
            snapshot = fetch(REPO, [_GRAPH, _TOKENIZER])
        except SetupError as error:
            raise SetupError(f"{error} Without --rerank, search needs no model.") from error
        self.name = f"{REPO}@{snapshot.revision}"
        self._tokenizer = Tokenizer.from_file(str(snapshot.folder / _TOKENIZER))
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(_WINDOW)
        self._session = open_graph(snapshot.folder / _GRAPH)
        self.embed = lru_cache(maxsize=8192)(self._embed)

    def _embed(self, text: str) -> NDArray[np.float32]:
        first = self._tokenizer.encode(text)
        # One window a pass: quantisation shares a scale across a batch, which would let a text's
        # vector depend on its neighbours.
        total = np.sum([self._summed(window.ids) for window in (first, *first.overflowing)], axis=0)
        return total / np.linalg.norm(total)

    def _summed(self, tokens: list[int]) -> NDArray[np.float32]:
        ids = np.array([tokens], dtype=np.int64)
        inputs = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
        return self._session.run(None, inputs)[0][0].sum(axis=0)  # (tokens, 384) -> (384,)


@cache
def load_embedder() -> Embedder:
    return Embedder()
