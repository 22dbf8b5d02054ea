"""JSON Pointers (RFC 6901), which name the fields of a structured answer."""

from collections.abc import Iterable


def escaped(step: str | int) -> str:
    """A key or an index as one step of a pointer."""
    return str(step).replace("~", "~0").replace("/", "~1")


def unescaped(step: str) -> str:
    """The key that `escaped` was given."""
    return step.replace("~1", "/").replace("~0", "~")


def pointer(steps: Iterable[str | int]) -> str:
    return "".join(f"/{escaped(step)}" for step in steps)
