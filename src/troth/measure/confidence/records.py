"""Lines up one JSON value with another, field by field."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any

from troth.measure.confidence.values import Key, key_of
from troth.text.jsontext import Field, embedded_json
from troth.text.words import name_words

Node = Field | dict[str, "Node"] | list["Node"]
Steps = tuple[str | int, ...]

_NAMING = ("id", "name", "title")
_MOST_PAIRS = 250_000  # past this, items that differ are paired by name alone


@dataclass
class Alignment:
    """What one sample says of each of the answer's fields, which are named by their steps."""

    agreed: dict[Steps, Field | None] = field(default_factory=dict)  # the sample's own field
    rivals: dict[Steps, Any] = field(default_factory=dict)
    omitted: list[tuple[Steps, Node]] = field(default_factory=list)  # "-" ends a list item's steps
    overlap: float = 0.0  # F1 over the filled fields


def parse(text: str, *, mostly: bool = False) -> Node | None:
    """The last JSON value in `text`. With `mostly`, only if it is the greater part of the text."""
    found = list(embedded_json(text))
    if not found or (mostly and 2 * (found[-1][1] - found[-1][0]) < len(text)):
        return None
    return _tree(found[-1][2], 0)


def leaves(node: Node) -> Iterator[Field]:
    if isinstance(node, Field):
        yield node
    else:
        for inner in node.values() if isinstance(node, dict) else node:
            yield from leaves(inner)


def value_of(node: Node) -> Any:
    if isinstance(node, dict):
        return {name: value_of(inner) for name, inner in node.items()}
    return [value_of(inner) for inner in node] if isinstance(node, list) else node.value


def spelled(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value)


def signature(node: Node) -> Key:
    """Equal for values that differ only in spelling, order, or which empty fields they write."""
    if isinstance(node, Field):
        return key_of(spelled(node.value)) if _filled(node) else ()
    if isinstance(node, list):
        return tuple(sorted(repr(signature(inner)) for inner in node if _filled(inner)))
    return tuple(sorted(repr((k, signature(v))) for k, v in node.items() if _filled(v)))


def align(answer: Node, sample: Node, same: Callable[[str, str], bool]) -> Alignment:
    """`same` judges two scalars that are spelled differently."""
    found = Alignment()
    _walk(answer, sample, (), same, found)
    shared = sum(other is not None and _filled(other) for other in found.agreed.values())
    total = sum(_filled(leaf) for side in (answer, sample) for leaf in leaves(side))
    found.overlap = min(1.0, 2 * shared / total) if total else 1.0
    return found


def _tree(fields: Sequence[Field], depth: int) -> Node:
    if len(fields[-1].steps) == depth:
        return fields[-1]
    inner = {
        step: _tree(list(group), depth + 1)
        for step, group in groupby(
            (one for one in fields if len(one.steps) > depth), key=lambda one: one.steps[depth]
        )
    }
    if isinstance(fields[-1].steps[depth], int):
        return list(inner.values())
    return {str(name): node for name, node in inner.items()}


def _filled(node: Node | None) -> bool:
    return node is not None and any(one.value not in (None, "", [], {}) for one in leaves(node))


def _walk(
    mine: Node, theirs: Node | None, at: Steps, same: Callable[[str, str], bool], found: Alignment
) -> None:
    if isinstance(mine, dict) and isinstance(theirs, dict):
        for name, inner in mine.items():
            _walk(inner, theirs.get(name), (*at, name), same, found)
        found.omitted += [((*at, k), v) for k, v in theirs.items() if k not in mine and _filled(v)]
    elif isinstance(mine, list) and isinstance(theirs, list):
        _walk_lists(mine, theirs, at, same, found)
    elif theirs is None or not _filled(theirs):
        for leaf in leaves(mine):
            if not _filled(leaf):
                found.agreed[leaf.steps] = theirs if isinstance(theirs, Field) else None
    elif isinstance(mine, Field):
        if (
            isinstance(theirs, Field)
            and _filled(mine)
            and (
                mine.value is theirs.value
                or signature(mine) == signature(theirs)
                or same(spelled(mine.value), spelled(theirs.value))
            )
        ):
            found.agreed[mine.steps] = theirs
        else:
            found.rivals[mine.steps] = value_of(theirs)


def _walk_lists(
    mine: list[Node],
    theirs: list[Node],
    at: Steps,
    same: Callable[[str, str], bool],
    found: Alignment,
) -> None:
    """Pairs equal items, then items of one name, then the rest, which only supply rivals."""
    label = _naming_field(mine)
    left, right = dict(enumerate(mine)), dict(enumerate(theirs))

    def name(node: Node) -> Key | None:
        return (
            signature(node[label]) if label and isinstance(node, dict) and label in node else None
        )

    for key in (signature, name):
        waiting: dict[Key | None, list[int]] = defaultdict(list)
        for place in reversed(right):
            waiting[key(right[place])].append(place)
        waiting.pop(None, None)
        for place in list(left):
            if twins := waiting.get(key(left[place])):
                _walk(left.pop(place), right.pop(twins.pop()), (*at, place), same, found)
    for place, other in _nearest(left, right):
        item, paired = left[place], Alignment()
        _walk(item, right[other], (*at, place), same, paired)
        found.rivals |= paired.rivals
        named = item.get(label) if isinstance(item, dict) and label else None
        # The dose of another drug says nothing of this one's.
        if not isinstance(named, Field) or named.steps in paired.agreed:
            found.agreed |= paired.agreed
            found.omitted += paired.omitted
        del right[other]
    found.omitted += [((*at, "-"), item) for item in right.values() if _filled(item)]


def _naming_field(items: list[Node]) -> str | None:
    """The field that tells a list's records apart: an id or a name, or else the first in words."""
    records = [item for item in items if isinstance(item, dict)]
    choices: list[tuple[bool, bool, int, str]] = []
    for name in records[0] if records else ():
        values = [record.get(name) for record in records]
        texts = [one.value for one in values if isinstance(one, Field) and _filled(one)]
        if len(texts) == len(records) == len({spelled(text) for text in texts}):
            worded = all(isinstance(t, str) and re.match(r"[^\W\d]", t) for t in texts)
            naming = name_words(name).rpartition(" ")[2] in _NAMING
            if worded or naming:  # a numeric id is often just the item's place in the list
                choices.append((not worded, not naming, len(choices), name))
    return min(choices)[-1] if choices else None


def _nearest(left: dict[int, Node], right: dict[int, Node]) -> list[tuple[int, int]]:
    """Pairs items greedily by the number of fields they share."""
    if not left or not right or len(left) * len(right) > _MOST_PAIRS:
        return []

    def facts(node: Node) -> set[tuple[object, Key]]:
        return {(isinstance(node, dict) and one.steps[-1], signature(one)) for one in leaves(node)}

    mine, theirs = ({at: facts(node) for at, node in side.items()} for side in (left, right))
    pairs = []
    for _, place, other in sorted((-len(mine[a] & theirs[b]), a, b) for a in left for b in right):
        if place in mine and other in theirs:
            del mine[place], theirs[other]
            pairs.append((place, other))
    return pairs
