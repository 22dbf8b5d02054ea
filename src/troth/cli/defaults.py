"""Defaults for flags, from `troth.toml` and `TROTH_*` variables. A typed flag outranks both."""

import os
import tomllib
from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from troth.errors import InputError

FILE_NAME = "troth.toml"

# These mean the same in every command that has them, so they may stand outside a section.
_OF_A_MODEL = ("base-url", "cache", "concurrency", "max-calls", "timeout")
SHARED = ("checker", "db", "data", "index", "memory", "model", "no-text", *_OF_A_MODEL)

Values = dict[str, Any]


def default_map(root: Any, args: Sequence[str]) -> Values:
    """Click's `default_map` for the command of the group `root` that `args` call."""
    names, command = [], root
    for word in args:
        if word not in getattr(command, "commands", ()):
            break
        names.append(word)
        command = command.commands[word]
    rest = list(args[len(names) :])
    if hasattr(command, "commands") or {"-h", "--help"} & set(rest):
        return {}

    flags = _flags(command)
    table = _read_file(root)
    shared = {name: table[name] for name in SHARED if name in table}
    # TROTH_CACHE is where Troth keeps models, and not the cache of replies.
    variables = _variables("TROTH", [name for name in SHARED if name != "cache"])
    shared |= variables
    for name in names:
        table = table.get(f"[{name}]", {})
    own = {name: value for name, value in table.items() if name not in variables}
    own |= _variables("_".join(["TROTH", *names]), list(flags))
    if shared := {name: value for name, value in shared.items() if name in flags}:
        parsed = command.make_context(names[-1], rest, resilient_parsing=True)
        typed = {
            name: parsed.params[flag.name]
            for name, flag in flags.items()
            if getattr(parsed.get_parameter_source(flag.name), "name", "") == "COMMANDLINE"
        }
        own = _useful(shared, shared | own | typed, names) | own
    values: Values = {
        flags[name].name: _as_typed(value, flags[name].multiple) for name, value in own.items()
    }
    for name in reversed(names):
        values = {name: values}
    return values


def _useful(shared: Values, chosen: Values, names: Sequence[str]) -> Values:
    """A command refuses a flag that it would not use, but a shared default is only an offer."""
    unused: set[str] = set()
    if names[0] == "train":
        unused |= {"checker"}  # there it says which kind to train
    if names == ["check"] and chosen.get("checker") not in ("llm", "cascade"):
        unused |= {"model"}
    if "model" in unused or not chosen.get("model"):
        unused |= set(_OF_A_MODEL)
    if str(chosen.get("model")).startswith("hf:"):
        unused |= {"base-url"}
    return {name: value for name, value in shared.items() if name not in unused}


def _flags(command: Any) -> Values:
    options = (one for one in command.params if one.param_type_name == "option")
    return {max(one.opts, key=len).lstrip("-"): one for one in options}


def _variables(prefix: str, names: Sequence[str]) -> Values:
    spelled = {name: f"{prefix}_{name}".upper().replace("-", "_") for name in names}
    return {name: value for name, variable in spelled.items() if (value := os.getenv(variable))}


def _as_typed(value: Any, multiple: bool) -> Any:
    """As text, so that a value is checked just as it would be on the command line."""
    if isinstance(value, list):
        return list(map(str, value))
    return [str(value)] if multiple else str(value)


def _read_file(root: Any) -> Values:
    named = os.getenv("TROTH_CONFIG")
    path = Path(named or FILE_NAME)
    if not named and not path.exists():
        return {}
    try:
        table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError, RecursionError) as error:
        raise InputError(f"Cannot read {path}, which must be TOML in UTF-8: {error}") from None
    return _checked(table, root, str(path))


def _checked(table: Mapping[str, Any], command: Any, path: str, section: str = "") -> Values:
    """The table with keys spelled as flags are, and "[index]" for the section of that name."""
    commands = getattr(command, "commands", {})
    flags = _flags(command) if section else dict.fromkeys(SHARED)
    checked = {}
    for key, value in table.items():
        name = key.lower().replace("_", "-").lstrip("-")
        place = f"{section}.{name}".lstrip(".")
        if isinstance(value, dict) and name in commands:
            value = _checked(value, commands[name], path, place)
        elif isinstance(value, dict) or name not in flags:
            raise InputError(f"{path} has no setting {place!r}. {_hint(name, flags, commands)}")
        elif isinstance(value, list) and not getattr(flags[name], "multiple", False):
            raise InputError(f"In {path}, {place!r} takes one value and not a list.")
        checked[name if not isinstance(value, dict) else f"[{name}]"] = value
    return checked


def _hint(name: str, flags: Values, commands: Values) -> str:
    if homes := [f"[{title}]" for title, command in commands.items() if name in _flags(command)]:
        return f"It belongs under {' or '.join(homes)}."
    close = get_close_matches(name, [*flags, *commands], 1)
    return f"Did you mean {close[0]!r}?" if close else "Settings are named as flags are."
