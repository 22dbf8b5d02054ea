"""What a JSON schema says of each place in a value, and which places are empty."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any
from urllib.parse import unquote

from troth.errors import InputError
from troth.models.schemas import validate
from troth.text.pointers import escaped, unescaped

PLACEHOLDER = (
    r"none(?: known| reported| stated| mentioned)?|n/a|nil|null|unknown"
    r"|not (?:stated|given|known|mentioned|provided|specified|available|applicable|found)"
)
_BLANK = re.compile(rf"(?i)(?:{PLACEHOLDER})?\s*")
_HOPS = 20  # references may run in a circle


@dataclass(frozen=True)
class Shape:
    """The part `given` of the schema `root`."""

    given: Any
    root: dict[str, Any]

    @cached_property
    def _chain(self) -> list[dict[str, Any]]:
        """Through references, and through the "this or null" of an optional field."""
        chain = [self.given if isinstance(self.given, dict) else {}]
        for _ in range(_HOPS):
            node = chain[-1]
            choices = node.get("anyOf") or node.get("oneOf") or node.get("allOf") or []
            choices = [
                one for one in choices if isinstance(one, dict) and one.get("type") != "null"
            ]
            if "properties" in node:
                break
            if isinstance(target := self._target(node.get("$ref")), dict):
                chain.append(target)
            elif len(choices) == 1:
                chain.append(choices[0])
            else:
                break
        return chain

    def _target(self, reference: Any) -> Any:
        if not isinstance(reference, str) or not (reference + "/").startswith("#/"):
            return None
        node: Any = self.root
        for step in unquote(reference).split("/")[1:]:
            node = node.get(unescaped(step)) if isinstance(node, dict) else None
        return node

    @property
    def node(self) -> dict[str, Any]:
        return self._chain[-1]

    @property
    def description(self) -> str | None:
        return next((node["description"] for node in self._chain if node.get("description")), None)

    @property
    def types(self) -> list[str]:
        types = self.node.get("type", [])
        return [types] if isinstance(types, str) else types

    @property
    def definitions(self) -> dict[str, Any]:
        """What a part of the schema needs from the root in order to stand alone."""
        keys = ("$schema", "$defs", "definitions")
        return {key: self.root[key] for key in keys if key in self.root}

    @property
    def nullable(self) -> bool:
        if self.node.get("type") and len(self._chain) == 1:
            return "null" in self.types
        try:
            return not validate(None, {**self.definitions, "allOf": [self.given]})
        except InputError:  # it refers to another property, which is not among the definitions
            return "null" in self.types

    @property
    def properties(self) -> dict[str, "Shape"]:
        return {name: self.child(name) for name in self.node.get("properties", {})}

    def child(self, name: str) -> "Shape":
        return Shape(self.node.get("properties", {}).get(name, {}), self.root)

    @property
    def item(self) -> "Shape":
        items = self.node.get("items", {})
        return Shape(items if isinstance(items, dict) else {}, self.root)


@dataclass(frozen=True)
class BareField:
    """A place with no words to check: null, true, false, an empty value, or one left out."""

    path: str
    name: str
    value: Any
    description: str | None = None
    about: tuple[str, ...] = ()  # in a list of records, the texts that tell which record it is in


def is_empty(value: Any) -> bool:
    """Models write "N/A" or "none" for nothing, too. Zero is a value like any other."""
    if isinstance(value, str):
        return _BLANK.fullmatch(value.strip(" \t\n.-")) is not None
    return value is None or value is False or value == [] or value == {}


def bare_fields(
    value: Any, shape: Shape, path: str = "", name: str = "", about: tuple[str, ...] = ()
) -> Iterator[BareField]:
    if isinstance(value, dict) and (value or shape.properties):
        for key in dict.fromkeys([*value, *shape.properties]):
            place = f"{path}/{escaped(key)}"
            yield from bare_fields(value.get(key), shape.child(key), place, key, about)
    elif is_empty(value) or value is True:
        yield BareField(path, name, value, shape.description or shape.item.description, about)
    elif isinstance(value, list):
        if all(map(is_empty, value)):  # ["none"] says what [] says
            shape = Shape({"items": {"description": shape.description}}, shape.root)
        for number, item in enumerate(value):
            values = item.values() if isinstance(item, dict) else ()
            texts = tuple(one for one in values if isinstance(one, str) and not is_empty(one))
            yield from bare_fields(item, shape.item, f"{path}/{number}", name, texts[:1] or about)
