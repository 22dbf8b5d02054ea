"""Lists Troth's public surface, and writes docs/reference.md from it.

    python scripts/surface.py          # rewrite the reference
    python scripts/surface.py --pin    # also add what is new to tests/public.txt

A Python name is public if `troth` exports it, if a page of the docs imports it, or if it
is in the `__all__` of one of `MODULES`.
"""

import argparse
import inspect
import re
import tempfile
from importlib import import_module
from pathlib import Path

import typer

import troth
from troth.cli.app import build_app

ROOT = Path(__file__).parents[1]
REFERENCE = ROOT / "docs" / "reference.md"
PINNED = ROOT / "tests" / "public.txt"
MODULES = ("troth.integrations.frames", "troth.integrations.langchain", "troth.testing")


def commands(command=None, name="troth"):
    """Every command and group, by its full name."""
    command = command or typer.main.get_command(build_app())
    yield name, command
    for word, inner in getattr(command, "commands", {}).items():
        yield from commands(inner, f"{name} {word}")


def flags(command):
    return [flag for flag in command.params if flag.param_type_name == "option"]


def python_names():
    names = {f"troth.{name}" for name in troth.__all__}
    for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]:
        imports = re.findall(r"^from (troth\S*) import (.+)", page.read_text("utf-8"), re.MULTILINE)
        names |= {f"{module}.{name}" for module, many in imports for name in many.split(", ")}
    for module in MODULES:
        names |= {f"{module}.{name}" for name in import_module(module).__all__}
    return sorted(names)


def find(name):
    module, _, attribute = name.rpartition(".")
    return getattr(import_module(module), attribute)


def methods(thing):
    found = inspect.getmembers(thing, inspect.isfunction) if inspect.isclass(thing) else ()
    return [(n, f) for n, f in found if n[0] != "_" and f.__module__.startswith("troth")]


def parameters(thing):
    """Each as a caller depends on it: its place if it has one, and whether it must be given."""
    if not callable(thing) or (inspect.isclass(thing) and issubclass(thing, Exception)):
        return
    if hasattr(thing, "model_rebuild"):
        thing.model_rebuild()  # until its first use, such a class shows no fields
    for place, one in enumerate(inspect.signature(thing).parameters.values()):
        if one.kind not in (one.VAR_POSITIONAL, one.VAR_KEYWORD):
            where = "" if one.kind == one.KEYWORD_ONLY else f"{place}: "
            yield f"{where}{one.name}{'' if one.default is one.empty else '='}"


def routes():
    from troth.server.app import create_app
    from troth.server.settings import Settings

    with tempfile.TemporaryDirectory() as data:
        settings = Settings(checker="fast", data=Path(data), upstream="http://127.0.0.1:9/v1")
        paths = create_app(settings).openapi()["paths"]
    return {
        f"{method.upper()} {path}": about.get("description") or about["summary"]
        for path, methods in paths.items()
        for method, about in methods.items()
    }


def surface():
    """One line for each thing that a user's program can depend on."""
    lines = set(routes())
    for name, command in commands():
        lines |= {name, *(f"{name} {opt}" for flag in flags(command) for opt in flag.opts)}
    things = {name: find(name) for name in python_names()}
    for name in filter(lambda name: name.count(".") == 1, python_names()):
        things |= {f"{name}.{method}": function for method, function in methods(find(name))}
    for name, thing in things.items():
        lines |= {name, *(f"{name}({one})" for one in parameters(thing))}
    return lines


def first_line(text):
    return " ".join((text or "").strip().split("\n\n")[0].split()).replace("|", "\\|")


def flag_table(described):
    rows = (f"| `{usage}` | {text} |" for usage, text in described)
    return ["| Flag | Does |", "|---|---|", *rows, ""]


def described(flag):
    value = "" if flag.is_flag else f" {flag.metavar or 'VALUE'}"
    return (", ".join(flag.opts) + value).replace("|", "\\|"), first_line(flag.help)


def reference():
    leaves = {name: one for name, one in commands() if not hasattr(one, "commands")}
    every = [described(flag) for command in leaves.values() for flag in flags(command)]
    shared = sorted({one for one in every if every.count(one) > 1})
    lines = [
        "# Reference",
        "",
        "`scripts/surface.py` writes this page. `troth COMMAND --help` adds examples, and",
        "`help(troth.check)` explains each argument. Flags can have [defaults](settings.md).",
        "",
        "## Commands",
        "",
    ]
    for name, command in leaves.items():
        given = (
            one.metavar or one.name.upper() for one in command.params if one not in flags(command)
        )
        own = [one for one in map(described, flags(command)) if one not in shared]
        common = [f"`{flag.opts[0]}`" for flag in flags(command) if described(flag) in shared]
        lines += [f"### `{' '.join([name, *given])}`", "", first_line(command.help), ""]
        lines += flag_table(own) if own else []
        lines += [f"[Shared flags](#shared-flags): {', '.join(common)}.", ""] if common else []
    lines += ["### Shared flags", "", *flag_table(shared)]
    lines += ["## Python", "", "| Name | Is |", "|---|---|"]
    for name in python_names():
        if callable(thing := find(name)):
            lines.append(f"| `{name}` | {first_line(thing.__doc__)} |")
    lines += ["", "## HTTP", "", "| Route | Does |", "|---|---|"]
    lines += [f"| `{route}` | {first_line(text)} |" for route, text in routes().items()]
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pin", action="store_true")
    if parser.parse_args().pin:
        pinned = set(PINNED.read_text("utf-8").splitlines())
        PINNED.write_text("".join(f"{line}\n" for line in sorted(pinned | surface())), "utf-8")
    REFERENCE.write_text(reference(), "utf-8")
