"""Writes a DeBERTa-v3 classifier as an int8 ONNX graph, straight from its safetensors.

Writing the graph here, and not exporting it, needs no PyTorch and lets it do less work: the
position projections are computed once, and the last layer finishes only the tokens that are read.
It takes one unpadded sequence, so no result can depend on what else is being checked.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

Tensor = Callable[[str], NDArray[np.float32]]
MAX_TOKENS = 4096  # positions are relative, so this only sizes a look-up table
_CLASSES = ("contradiction", "entailment", "neutral")


def build_graph(
    tensor: Tensor, config: Mapping[str, Any], layers: Sequence[int], *, int8: bool = True
) -> onnx.ModelProto:
    """Inputs: `embedded` (tokens, hidden) and `keep` (the positions to read, the first being 0).

    Outputs: `logits` in the order of `_CLASSES`, and `states` (kept tokens, hidden) from `layers`.
    """
    graph = _Encoder(tensor, config, int8)
    hidden = graph.norm("embedded", "deberta.embeddings.LayerNorm")
    states = []
    for number in range(config["num_hidden_layers"]):
        last = number == config["num_hidden_layers"] - 1
        hidden = graph.layer(hidden, f"deberta.encoder.layer.{number}.", last)
        if number in layers:
            states.append(hidden if last else graph.op("Gather", hidden, "keep"))
    first = graph.op("Gather", hidden, [0])
    pooled = graph.op("Gelu", graph.linear(first, "pooler.dense", exact=True))
    places = {name.lower(): int(place) for place, name in config["id2label"].items()}
    order = [places[name] for name in _CLASSES] if set(_CLASSES) <= set(places) else [0, 1, 2]
    logits = graph.op("Gather", graph.linear(pooled, "classifier", exact=True), order, axis=1)
    graph.nodes += [
        helper.make_node("Identity", [logits], ["logits"]),
        helper.make_node("Concat", states, ["states"], axis=1),
    ]
    port = helper.make_tensor_value_info
    width = config["hidden_size"]
    inputs = [
        port("embedded", TensorProto.FLOAT, ["n", width]),
        port("keep", TensorProto.INT64, ["k"]),
    ]
    outputs = [port("logits", TensorProto.FLOAT, None), port("states", TensorProto.FLOAT, None)]
    return helper.make_model(
        helper.make_graph(graph.nodes, "deberta", inputs, outputs, graph.constants),
        opset_imports=[helper.make_opsetid("", 20), helper.make_opsetid("com.microsoft", 1)],
        ir_version=9,
    )


class _Encoder:
    def __init__(self, tensor: Tensor, config: Mapping[str, Any], int8: bool) -> None:
        self.tensor, self.int8 = tensor, int8
        self.heads: int = config["num_attention_heads"]
        self.epsilon: float = config["layer_norm_eps"]
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []

        table = tensor("deberta.encoder.rel_embeddings.weight")
        table = (table - table.mean(1, keepdims=True)) / np.sqrt(
            table.var(1, keepdims=True) + self.epsilon
        )
        name = "deberta.encoder.LayerNorm"
        self.positions = table * tensor(f"{name}.weight") + tensor(f"{name}.bias")

        # For n tokens, the rows of that table for the distances -(n-1) to n, and their mirror.
        buckets = _buckets(
            np.arange(-MAX_TOKENS, MAX_TOKENS + 1),
            config["position_buckets"],
            config["max_position_embeddings"],
        )
        self.n = self.op("Shape", "embedded", end=1)
        self.n_less_one = self.op("Sub", self.n, [1])
        window = [self.op(side, [MAX_TOKENS + 1], self.n) for side in ("Sub", "Add")]
        self.rising = self.op("Slice", buckets, *window)
        self.falling = self.op("Slice", buckets[::-1], *window)
        odd = self.op("Add", self.n, self.n_less_one)
        self.skew_end = self.op("Add", self.n_less_one, self.op("Mul", self.n, odd))
        self.skew_shape = self.op("Concat", [self.heads], self.n, odd, axis=0)

    def op(self, kind: str, *inputs: Any, **attributes: Any) -> str:
        """Add a node. An input is another node's name, or else a constant."""
        names = [item if isinstance(item, str) else self._constant(item) for item in inputs]
        output = f"t{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, names, [output], **attributes))
        return output

    def _constant(self, value: Any) -> str:
        array = np.asarray(value, dtype=np.int64 if isinstance(value, list) else None)
        self.constants.append(numpy_helper.from_array(array, f"c{len(self.constants)}"))
        return self.constants[-1].name

    def norm(self, x: str, name: str) -> str:
        scale, shift = self.tensor(f"{name}.weight"), self.tensor(f"{name}.bias")
        return self.op("LayerNormalization", x, scale, shift, epsilon=self.epsilon)

    def linear(self, x: str, *names: str, exact: bool = False) -> str:
        weight = np.concatenate([self.tensor(f"{name}.weight") for name in names]).T
        bias = np.concatenate([self.tensor(f"{name}.bias") for name in names])
        if exact or not self.int8:
            return self.op("Add", self.op("MatMul", x, weight), bias)
        # Weights get 7 bits: without VNNI the processor adds pairs of products in 16 bits, and
        # 8 would overflow them.
        step = np.abs(weight).max(0) / 64
        levels = np.round(weight / step).astype(np.int8)
        # A few tokens have huge activations. One scale for the whole sequence would round the
        # others away (logits move by 0.8, against 0.1), so each token is brought to [-1, 1] first.
        reach = self.op("ReduceMax", self.op("Abs", x), [1])
        scaled = self.op("Div", x, reach)
        y = self.op("DynamicQuantizeMatMul", scaled, levels, step, domain="com.microsoft")
        return self.op("Add", self.op("Mul", y, reach), bias)

    def layer(self, hidden: str, prefix: str, last: bool) -> str:
        mixed = self._attention(hidden, prefix + "attention.self.")
        if last:
            mixed, hidden = self.op("Gather", mixed, "keep"), self.op("Gather", hidden, "keep")
        hidden = self._added(mixed, hidden, prefix + "attention.output.")
        wide = self.op("Gelu", self.linear(hidden, prefix + "intermediate.dense"))
        return self._added(wide, hidden, prefix + "output.")

    def _added(self, x: str, residual: str, prefix: str) -> str:
        total = self.op("Add", self.linear(x, prefix + "dense"), residual)
        return self.norm(total, prefix + "LayerNorm")

    def _attention(self, hidden: str, prefix: str) -> str:
        op = self.op
        joint = self.linear(hidden, *(f"{prefix}{part}_proj" for part in ("query", "key", "value")))
        joint = op("Transpose", op("Reshape", joint, [0, 3, self.heads, -1]), perm=[1, 2, 0, 3])
        query, key, value = (
            op("Gather", joint, np.int64(part)) for part in range(3)
        )  # heads, n, d
        scores = op("FusedMatMul", query, key, transB=1, domain="com.microsoft")
        to_position = self._by_distance(query, prefix + "key_proj", self.falling)
        from_position = self._by_distance(key, prefix + "query_proj", self.rising)
        scores = op("Add", scores, to_position)
        scores = op("Add", scores, op("Transpose", from_position, perm=[0, 2, 1]))
        scale = np.float32(1 / math.sqrt(3 * self.positions.shape[1] / self.heads))
        mixed = op("MatMul", op("Softmax", op("Mul", scores, scale)), value)
        return op("Reshape", op("Transpose", mixed, perm=[1, 0, 2]), [0, -1])

    def _by_distance(self, content: str, projection: str, rows: str) -> str:
        """Each token against the embedding of its distance to each other token: (heads, n, n)."""
        op = self.op
        table = self.positions @ self.tensor(f"{projection}.weight").T
        table += self.tensor(f"{projection}.bias")
        table = table.reshape(len(table), self.heads, -1).transpose(1, 0, 2)
        near = op("Gather", table, rows, axis=1)
        scores = op("FusedMatMul", content, near, transB=1, domain="com.microsoft")  # heads, n, 2n
        # Read again with rows one shorter, each row slides by one: distances become positions.
        flat = op("Slice", op("Reshape", scores, [0, -1]), self.n_less_one, self.skew_end, [1])
        return op("Slice", op("Reshape", flat, self.skew_shape), [0], self.n, [2])


def _buckets(distance: NDArray[np.int64], count: int, longest: int) -> NDArray[np.int64]:
    """DeBERTa's table row for each distance: exact when near, logarithmic when far."""
    half = count // 2
    size = np.maximum(np.abs(distance), 1)
    far = np.ceil(np.log(size / half) / np.log((longest - 1) / half) * (half - 1)) + half
    bucket = np.where(size <= half, distance, far * np.sign(distance))
    return np.clip(bucket + count, 0, 2 * count - 1).astype(np.int64)
