"""Flags that several commands share. Annotate a parameter with one: `output: Output = None`."""

import os
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from troth.errors import InputError

if TYPE_CHECKING:
    from troth.io.layout import Layout
    from troth.report import Source


def flag(metavar: str, text: str, *names: str, **more: Any) -> Any:
    """An option whose help states its default in words."""
    return typer.Option(*names, metavar=metavar, help=text, show_default=False, **more)


def share(value: float | None) -> float | None:
    """A flag's callback for a number from 0 to 1. A range alone would let NaN through."""
    if value is not None and not 0 <= value <= 1:
        raise typer.BadParameter(f"{value:g} is not from 0 to 1; write 5% as 0.05.")
    return value


Output = Annotated[
    Path | None,
    typer.Option(
        "--output",
        "-o",
        metavar="FILE",
        help="Write reports here: .jsonl, .json, .csv, .tsv, .parquet or .html.",
    ),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print reports as JSON Lines.")]
Columns = Annotated[
    list[str] | None,
    typer.Option(
        "--column",
        metavar="FIELD=NAME",
        help="Say which column holds a field, as in answer=reply. Repeat for more.",
    ),
]
SourceFiles = Annotated[
    list[Path] | None,
    typer.Option(
        "--source",
        metavar="FILE",
        help="A document that every answer may rest on. Repeat for more.",
    ),
]
SourceRoles = Annotated[
    str | None,
    typer.Option(
        "--source-roles",
        metavar="ROLES",
        help="The turns of a chat log that count as sources.  [default: system,tool,user]",
    ),
]
NoText = Annotated[
    bool, typer.Option("--no-text", help="Keep offsets and scores, with a hash for each text.")
]
FailUnder = Annotated[
    float | None,
    typer.Option(
        "--fail-under",
        metavar="TRUST",
        callback=share,
        help="Exit 1 if any answer has less trust than this, or is unchecked.",
    ),
]
ProfileFile = Annotated[
    Path | None,
    typer.Option("--profile", metavar="FILE", help="Route by a profile from `troth calibrate`."),
]


def column_map(pairs: Sequence[str] | None, example: str) -> dict[str, str]:
    """The values of --column as {field: column}. `example` is shown if one is malformed."""
    mapped = {}
    for pair in pairs or ():
        field, _, name = pair.partition("=")
        if not name.strip():
            raise InputError(f"--column takes FIELD=NAME, as in {example}; it got {pair!r}.")
        mapped[field.strip().lower()] = name.strip()
    return mapped


def build_layout(
    columns: Sequence[str] | None = None,
    sources: Sequence[Path] | None = None,
    roles: str | None = None,
    *,
    required: Collection[str] = ("answer", "sources"),
) -> "Layout":
    """How to read rows, from --column, --source and --source-roles."""
    from troth.io.chat import SOURCE_ROLES
    from troth.io.layout import Layout

    mapped = column_map(columns, "answer=reply")
    chosen = SOURCE_ROLES if roles is None else roles.lower().replace(",", " ").split()
    return Layout(mapped, read_sources(sources), chosen, required)


def read_sources(paths: Sequence[Path] | None) -> "tuple[Source, ...]":
    """The files given to --source, each under its own name."""
    if not paths:
        return ()
    from troth.io.sources import with_distinct_ids
    from troth.sources import documents

    for path in paths:
        if not os.path.exists(path):  # noqa: PTH110 (Path.exists raises on a long pasted text)
            raise InputError(f"--source takes a file, and there is none named {str(path)[:80]!r}.")
        if path.is_dir():
            raise InputError(f"{path} is a folder; give its files, or search it with --index.")
    return with_distinct_ids(one for path in paths for one in documents.read_sources(path))
