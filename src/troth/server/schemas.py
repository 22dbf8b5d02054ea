"""Refuses a client's JSON schema if validating against it could run without end.

A validator runs on the event loop, and no deadline interrupts a regular expression.
"""

from typing import Any

from referencing import Registry
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT202012

from troth import limits
from troth.errors import InputError, LimitError

_MOVING_REFERENCES = ("$id", "$dynamicRef", "$recursiveRef")


def require_bounded(schema: dict[str, Any]) -> None:
    """It looks at every object, whatever its place, since a reference can make a schema of any."""
    root = {name: inner for name, inner in schema.items() if name != "$id"}
    resolver = Registry().resolver_with_root(DRAFT202012.create_resource(root))
    pending: list[Any] = [root]
    seen = 0
    while pending:
        node = pending.pop()
        if not isinstance(node, dict | list):
            continue
        if (seen := seen + len(node)) > limits.SCHEMA_VALUES:
            raise LimitError(
                f"The schema refers to itself, or has more than {limits.SCHEMA_VALUES:,} values "
                "with its references written out. The server does not validate against it."
            )
        pending += node.values() if isinstance(node, dict) else node
        if isinstance(node, dict):
            _require_plain(node)
            if isinstance(reference := node.get("$ref"), str):
                pending.append(_target(reference, resolver))


def _require_plain(node: dict[str, Any]) -> None:
    """A property that is named `pattern` holds a schema and not text, and so may stay."""
    found = [name for name in ("pattern", *_MOVING_REFERENCES) if isinstance(node.get(name), str)]
    if found or "patternProperties" in node:
        name = found[0] if found else "patternProperties"
        raise InputError(f"The server does not run a schema's {name!r}; leave it out.")


def _target(reference: str, resolver: Any) -> Any:
    try:
        if reference == "#" or reference.startswith("#/"):
            return resolver.lookup(reference).contents
    except (Unresolvable, AttributeError, TypeError, ValueError):  # the path may cross anything
        pass
    raise InputError(
        f"The schema refers to {reference[:80]!r}, which is not in it. Write #/$defs/NAME."
    )
