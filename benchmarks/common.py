"""What the benchmarks share: reading a data set, intervals by group, and Markdown tables."""

import gzip
import json
from collections.abc import Callable, Hashable, Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from troth.decide import metrics


class Interval(NamedTuple):
    value: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.value:.3f} ({self.low:.3f} to {self.high:.3f})"


def read_set(data: str | Path, name: str, split: str = "dev") -> list[dict[str, Any]]:
    """The rows of DATA/NAME/SPLIT.jsonl.gz."""
    path = Path(data) / name / f"{split}.jsonl.gz"
    if not path.is_file():
        raise SystemExit(f"{path} does not exist; --data names the folder that holds {name}/.")
    with gzip.open(path, "rt", encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def auroc(positive: np.ndarray, scores: np.ndarray) -> float:
    """The library's AUROC, with the labels first as `bootstrap` passes them."""
    return metrics.auroc(scores, positive.astype(float))


def bootstrap(
    statistic: Callable[..., float],
    *columns: Sequence[Any] | np.ndarray,
    groups: Sequence[Hashable] | None = None,
    resamples: int = 1000,
    seed: int = 0,
) -> Interval:
    """`statistic(*columns)` with a 95% percentile interval, from resampling whole groups.

    For example `bootstrap(roc_auc_score, labels, scores, groups=source_ids)`. A resample on which
    the statistic is NaN, such as an AUROC with one class, is left out.
    """
    arrays = [np.asarray(column) for column in columns]
    members: dict[Hashable, list[int]] = {}
    for index, group in enumerate(range(len(arrays[0])) if groups is None else groups):
        members.setdefault(group, []).append(index)
    blocks = [np.array(block) for block in members.values()]
    rng = np.random.default_rng(seed)
    values = []
    for _ in range(resamples):
        rows = np.concatenate(
            [blocks[pick] for pick in rng.integers(len(blocks), size=len(blocks))]
        )
        values.append(statistic(*(array[rows] for array in arrays)))
    low, high = np.nanpercentile(values, [2.5, 97.5])
    return Interval(float(statistic(*arrays)), float(low), float(high))


def print_table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Print a Markdown table. Floats get three decimals, and None a dash."""
    for line in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(_cell(value) for value in line) + " |")
    print(flush=True)


def _cell(value: Any) -> str:
    if value is None:
        return "–"
    return f"{value:.3f}" if isinstance(value, float) else str(value).replace("|", "\\|")
