"""Lets commands share a group of flags as one parameter.

A group is a function whose parameters are flags. A command asks for its result with
`name: Annotated[Result, Group(function)]`, as a keyword-only parameter.
"""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from typing import Any


@dataclass(frozen=True)
class Group:
    flags: Callable[..., Any]


def expanded(command: Callable[..., Any]) -> Callable[..., Any]:
    """The command as typer should see it, with each group's flags in the group's place."""
    groups: dict[str, tuple[Group, list[str]]] = {}
    flat: list[inspect.Parameter] = []
    for parameter in inspect.signature(command).parameters.values():
        marks = getattr(parameter.annotation, "__metadata__", ())
        group = next((mark for mark in marks if isinstance(mark, Group)), None)
        members = [parameter]
        if group is not None:
            members = list(inspect.signature(group.flags).parameters.values())
            groups[parameter.name] = group, [member.name for member in members]
        flat += [member.replace(kind=member.KEYWORD_ONLY) for member in members]

    @wraps(command)
    def run(**given: Any) -> Any:
        results = {
            name: group.flags(**{flag: given.pop(flag) for flag in flags})
            for name, (group, flags) in groups.items()
        }
        return command(**given, **results)

    run.__signature__ = inspect.Signature(flat)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in flat}
    return run
