"""Joins the objects that were read from the parts of one document."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from troth.measure.fields import Shape, is_empty
from troth.report import Record, Rival
from troth.text.pointers import escaped

_WHOLE_ONLY = ("minItems", "contains", "minContains", "minProperties", "dependentRequired")


class Conflict(Record):
    """A field for which the parts gave different values. The first was kept."""

    path: str
    values: list[Rival]


def part_schema(schema: dict[str, Any]) -> dict[str, Any]:
    """`schema` with null allowed for each field, so that a part need not invent what it lacks."""
    shape = Shape(schema, schema)
    return {**shape.definitions, **_loosened(shape, ())}


def _loosened(shape: Shape, within: tuple[int, ...]) -> dict[str, Any]:
    if id(shape.node) in within:  # a schema that contains itself
        return shape.given
    loose = {key: value for key, value in shape.node.items() if key not in _WHOLE_ONLY}
    if shape.properties:
        inside = (*within, id(shape.node))
        loose["properties"] = {
            name: {"anyOf": [_loosened(inner, inside), {"type": "null"}]}
            for name, inner in shape.properties.items()
        }
    return {**loose, "description": shape.description} if shape.description else loose


@dataclass
class Merger:
    """Lists are joined, a value outranks an empty one, and differing values are a conflict."""

    conflicts: list[Conflict] = field(default_factory=list)

    def merge(self, found: Sequence[tuple[Any, str]], shape: Shape, path: str = "") -> Any:
        """One value from each part's value and text, in the document's order."""
        given = [(value, text) for value, text in found if value is not None]
        if not given:
            return self._nothing(shape, path)
        if all(isinstance(value, dict) for value, _ in given):
            return self._object(given, shape, path)
        if all(isinstance(value, list) for value, _ in given):
            return _union([value for value, _ in given])
        filled = [(value, text) for value, text in given if not is_empty(value)]
        return self._choice(filled, path) if filled else given[0][0]

    def _object(self, given: Sequence[tuple[Any, str]], shape: Shape, path: str) -> Any:
        required = shape.node.get("required", [])
        merged = {}
        for name in dict.fromkeys([*(name for value, _ in given for name in value), *required]):
            inner = shape.child(name)
            found = [(value.get(name), text) for value, text in given]
            if name in required or inner.nullable or any(one is not None for one, _ in found):
                merged[name] = self.merge(found, inner, f"{path}/{escaped(name)}")
        return merged

    def _nothing(self, shape: Shape, path: str) -> Any:
        """The schema's own way to say that no part had a value. Where it has none, null fails."""
        if shape.nullable:
            return None
        if "object" in shape.types and path.count("/") < 8:
            return self._object([], shape, path)
        return [] if "array" in shape.types else False if "boolean" in shape.types else None

    def _choice(self, filled: Sequence[tuple[Any, str]], path: str) -> Any:
        """A value that its part has word for word wins; then the commonest; then the first."""
        votes = Counter(_key(value) for value, _ in filled)
        verbatim = {_key(value) for value, text in filled if _folded(str(value)) in _folded(text)}
        values = {_key(value): value for value, _ in reversed(filled)}
        ranked = sorted(votes, key=lambda key: (key not in verbatim, -votes[key]))
        if len(ranked) > 1:
            rivals = [Rival(value=values[key], share=votes[key] / len(filled)) for key in ranked]
            self.conflicts.append(Conflict(path=path, values=rivals))
        return values[ranked[0]]


def _union(lists: Sequence[list[Any]]) -> list[Any]:
    """Repeats within one part stay. An item that an earlier part gave is not added again."""
    items: list[Any] = []
    holding: dict[str, list[int]] = {}  # from a fact to the places of the items that state it
    for part in lists:
        taken: set[int] = set()
        for item in part:
            facts = _facts(item)
            places = (place for fact in facts for place in holding.get(fact, ()))
            same = next(
                (p for p in places if p not in taken and _nested(facts, _facts(items[p]))), None
            )
            if same is None:
                same = len(items)
                items.append(item)
            elif len(facts) > len(_facts(items[same])):
                items[same] = item
            taken.add(same)
            for fact in facts:
                holding.setdefault(fact, []).append(same)
    return items


def _facts(item: Any) -> list[str]:
    pairs = item.items() if isinstance(item, dict) else ()
    return [_key(pair) for pair in pairs if not is_empty(pair[1])] or [_key(item)]


def _nested(first: list[str], second: list[str]) -> bool:
    """Whether one record only adds detail to the other, as when a part ended in its middle."""
    return set(first) <= set(second) or set(second) <= set(first)


def _key(value: Any) -> str:
    if isinstance(value, str):
        value = _folded(value)
    elif isinstance(value, float) and value.is_integer():
        value = int(value)
    elif isinstance(value, tuple):
        value = [_key(one) for one in value]
    return json.dumps(value, sort_keys=True)


def _folded(text: str) -> str:
    return " ".join(text.casefold().split())
