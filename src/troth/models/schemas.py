"""JSON schemas: taking them as users have them, and checking values against them."""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from jsonschema import Draft202012Validator, SchemaError
from jsonschema.validators import validator_for
from pydantic import BaseModel
from referencing import Registry
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT202012

from troth import limits
from troth.errors import InputError, LimitError
from troth.text.pointers import pointer


def as_schema(value: object) -> dict[str, Any]:
    """A checked JSON schema from a dictionary, a pydantic model, JSON text or a file's path."""
    if isinstance(value, type) and issubclass(value, BaseModel):
        value = value.model_json_schema()
    elif isinstance(value, str | os.PathLike):
        value = _read(value)
    if not isinstance(value, Mapping):
        raise InputError(
            "A schema is a JSON object, a pydantic model class or the path of a JSON file; "
            f"got {type(value).__name__}."
        )
    schema = _unwrapped(dict(value))
    try:
        limits.require_within(len(json.dumps(schema)), limits.SCHEMA_CHARS, "characters of schema")
        kind = _validator(schema)
        kind.check_schema(schema)
    except SchemaError as error:
        place = pointer(error.absolute_path) or "its top"
        raise InputError(f"The schema is not valid at {place}: {error.message}.") from None
    except TypeError as error:
        raise InputError(f"The schema is not JSON: {error}.") from None
    except RecursionError:
        raise LimitError("The schema is nested too deeply; flatten it with $defs.") from None
    if schema and not schema.keys() & {*kind.VALIDATORS, "$schema"}:
        raise InputError(
            f"This is not a JSON schema: it has {', '.join(list(schema)[:5])} at its top. "
            'Write {"type": "object", "properties": {"name": {"type": "string"}}}.'
        )
    resolver = Registry().resolver_with_root(DRAFT202012.create_resource(schema))
    for part in _parts(schema):
        if "$ref" in part:
            with _references():
                resolver.lookup(part["$ref"])
    return schema


def validate(value: Any, schema: dict[str, Any]) -> list[str]:
    """Every way in which `value` breaks `schema`, as "/path: what is wrong". Empty if it fits."""
    # With an empty registry, a $ref to an address is an error rather than a download.
    validator = _validator(schema)(schema, registry=Registry())
    try:
        with _references():
            return [
                f"{pointer(error.absolute_path) or '/'}: {error.message}"
                for error in validator.iter_errors(value)
            ]
    except RecursionError:
        return ["/: nested too deeply to check"]


def is_strict(schema: dict[str, Any]) -> bool:
    """Whether OpenAI's strict mode takes it: objects are closed and require every property."""
    return all(
        part.get("additionalProperties") is False
        and set(part.get("required", ())) == set(part.get("properties", ()))
        for part in _parts(schema)
        if "properties" in part or part.get("type") == "object"
    )


def _validator(schema: dict[str, Any]) -> Any:
    if not isinstance(schema.get("$schema"), str):
        return Draft202012Validator
    return validator_for(schema, default=Draft202012Validator)


@contextmanager
def _references() -> Iterator[None]:
    try:
        yield
    except Unresolvable as error:
        raise InputError(
            f"The schema refers to {error.ref}, which is not in it. Put that part under $defs."
        ) from None


def _parts(schema: object) -> Iterator[dict[str, Any]]:
    if not isinstance(schema, dict):
        return
    yield schema
    for keyword, inner in schema.items():
        if keyword in ("properties", "$defs", "definitions") and isinstance(inner, dict):
            inner = list(inner.values())
        elif keyword not in ("items", "prefixItems", "anyOf", "oneOf", "allOf"):
            continue
        for part in inner if isinstance(inner, list) else [inner]:
            yield from _parts(part)


def _read(value: str | os.PathLike[str]) -> Any:
    inline = isinstance(value, str) and value.lstrip().startswith("{")
    name = "The schema" if inline else f"The schema {value}"
    try:
        if inline:
            return json.loads(str(value))
        limits.require_within(Path(value).stat().st_size, limits.SCHEMA_CHARS, "bytes of schema")
        return json.loads(Path(value).read_bytes())
    except OSError as error:
        raise InputError(f"{name} cannot be read: {error.strerror}.") from None
    except (json.JSONDecodeError, UnicodeError, RecursionError) as error:
        raise InputError(f"{name} is not JSON: {error}.") from None


def _unwrapped(schema: dict[str, Any]) -> dict[str, Any]:
    """Users often hold a schema inside OpenAI's `response_format`."""
    for key in ("json_schema", "schema"):
        if isinstance(schema.get(key), dict) and "properties" not in schema:
            schema = schema[key]
    return schema
