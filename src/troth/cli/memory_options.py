"""The flags that `troth ask` and `troth memory search` share."""

from pathlib import Path
from typing import Annotated, Any

import typer

Examples = Annotated[
    int | None,
    typer.Option("--examples", metavar="N", min=1, help="Examples from the memory. Default: 5."),
]
Retrieval = Annotated[
    str | None,
    typer.Option(
        "--retrieval",
        metavar="NAME",
        help="How the memory is searched: structure (the default), masked, obfuscated (with "
        "--model), embedding, bm25 or random.",
    ),
]


def flags(
    memory: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Show the model examples from this memory.")
    ] = None,
    examples: Examples = None,
    retrieval: Retrieval = None,
) -> dict[str, Any]:
    return {"memory": memory, "examples": examples, "retrieval": retrieval}
