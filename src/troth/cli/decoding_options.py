"""The flags of `troth ask` for guided decoding."""

from pathlib import Path
from typing import Annotated, Any

import typer


def flags(
    guide: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="For guided decoding: a guide from `troth train ripa`."),
    ] = None,
) -> dict[str, Any]:
    return {"guide": guide}
