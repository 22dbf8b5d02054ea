"""Grades each field of a JSON answer against a gold object.

Lists are matched regardless of order, and their items as whole records, so two swapped doses are
both wrong. A key that is absent is the same as one that is null or empty.
"""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy.optimize import linear_sum_assignment

from troth import limits
from troth.decide.grading import words
from troth.errors import ModelError
from troth.io.values import plain
from troth.models.prompts import read_json
from troth.text.pointers import escaped


@dataclass
class Comparison:
    """`same` says, for every path in the answer and each key that it omits, whether it is right."""

    same: dict[str, bool] = field(default_factory=dict)
    shared: int = 0
    values: int = 0  # that are not empty, in the answer and the gold object together

    @property
    def grade(self) -> float:
        """F1 over the values."""
        return 2 * self.shared / self.values if self.values else 1.0

    def is_right(self, path: str) -> bool:
        """A place that the answer does not have is as right as what would hold it."""
        while path not in self.same:
            path = path.rpartition("/")[0]
        return self.same[path]


def compare_fields(answer: str, gold: Any) -> Comparison:
    try:
        value = plain(read_json(answer))
    except ModelError:
        return Comparison({"": False}, values=1)
    found = Comparison()
    _walk(value, plain(gold), "", found)
    return found


def _walk(value: Any, gold: Any, path: str, found: Comparison) -> bool:
    kind = type(gold if _is_empty(value) else value)
    if kind in (dict, list) and not isinstance(gold, kind):
        found.values += _leaves(gold).total()
        same = _walk(value, kind(), path, found) and _is_empty(gold)
    elif kind is dict:
        value = value if isinstance(value, dict) else {}
        steps = {key: escaped(key) for key in {**value, **gold}}
        parts = [_walk(value.get(k), gold.get(k), f"{path}/{s}", found) for k, s in steps.items()]
        same = all(parts)
    elif kind is list:
        value = value if isinstance(value, list) else []
        match = _matched(value, gold)
        parts = [
            _walk(item, gold[match[at]] if at in match else None, f"{path}/{at}", found)
            for at, item in enumerate(value)
        ]
        missed = sum(_leaves(gold[at]).total() for at in set(range(len(gold))) - {*match.values()})
        found.values += missed
        same = all(parts) and not missed
    else:
        given, wanted = _leaves(value), _leaves(gold)
        same = given == wanted
        found.shared += given.total() if same else 0
        found.values += given.total() + wanted.total()
    found.same[path] = same
    return same


def _matched(items: list[Any], gold: list[Any]) -> dict[int, int]:
    """Which gold item each item stands for. A word weighs more than a figure in telling which."""
    limits.require_within(len(items) * len(gold), limits.GOLD_PAIRS, "pairs of list items to match")
    holders: dict[Any, list[int]] = {}
    for column, item in enumerate(gold):
        for leaf in _leaves(item):
            holders.setdefault(leaf, []).append(column)
    likeness = np.zeros((len(items), len(gold)))
    for row, item in enumerate(items):
        for leaf in _leaves(item):
            has_figure = any(word[-1].isdigit() for word in leaf[1])
            likeness[row, holders.get(leaf, [])] += 1 if has_figure else 1.01
    rows, columns = linear_sum_assignment(likeness, maximize=True)
    return dict(zip(rows.tolist(), columns.tolist(), strict=True))


def _leaves(value: Any, place: tuple[str, ...] = ()) -> Counter[tuple[Any, tuple[str, ...]]]:
    found: Counter[tuple[Any, tuple[str, ...]]] = Counter()
    if isinstance(value, dict):
        for key, item in value.items():
            found.update(_leaves(item, (*place, key)))
    elif isinstance(value, list):
        for item in value:
            found.update(_leaves(item, (*place, "*")))
    elif not _is_empty(value):
        found[place, words(value)] = 1
    return found


def _is_empty(value: Any) -> bool:
    return not value.strip() if isinstance(value, str) else value in (None, [], {})
