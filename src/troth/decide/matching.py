"""Whether two sets of scores came from the same pipeline."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

# A new release with the same weights, prompts and stages gives the same scores, and so does
# leaving the text out of a report.
_IGNORED = ("version", "text")


def pipeline_of(provenance: Mapping[str, Any]) -> dict[str, Any]:
    """The part of a report's provenance that a profile is tied to."""
    return {name: value for name, value in provenance.items() if name not in _IGNORED}


def difference(first: Mapping[str, Any], second: Mapping[str, Any]) -> str | None:
    """The first few places where two pipelines differ, in words; None when they are the same."""
    one, other = pipeline_of(first), pipeline_of(second)
    if one == other:
        return None
    found = list(_differences(json.loads(json.dumps(one)), json.loads(json.dumps(other)), ""))
    more = f"; and {len(found) - 3} more" if len(found) > 3 else ""
    return "; ".join(found[:3]) + more if found else None


def _differences(one: Any, other: Any, place: str) -> Iterator[str]:
    if isinstance(one, dict) and isinstance(other, dict):
        for name in {**one, **other}:
            yield from _differences(one.get(name), other.get(name), f"{place}.{name}")
    elif isinstance(one, list) and isinstance(other, list) and len(one) == len(other):
        for index, pair in enumerate(zip(one, other, strict=True)):
            yield from _differences(*pair, f"{place}[{index}]")
    elif one != other:
        yield f"{place.lstrip('.')!r} is {_brief(one)} against {_brief(other)}"


def _brief(value: Any) -> str:
    text = json.dumps(value)
    if len(text) > 60 and isinstance(value, list):  # stages, which their names tell apart
        text = json.dumps([one.get("name", one) if isinstance(one, dict) else one for one in value])
    return text if len(text) <= 120 else text[:119] + "…"
