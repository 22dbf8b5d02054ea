"""The flags of `troth ask` for the rationale memory."""

from pathlib import Path
from typing import Annotated, Any

import typer


def flags(
    memory: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Show the model examples from this memory.")
    ] = None,
) -> dict[str, Any]:
    return {"memory": memory}
