"""The flags of `troth ask` for guided decoding."""

from pathlib import Path
from typing import Annotated, Any

import typer

from troth.cli.options import flag


def flags(
    guide: Annotated[
        Path | None,
        flag("DIR", "A guide from `troth train ripa`. kcts and kwd also work without one."),
    ] = None,
    simulations: Annotated[
        int | None, flag("N", "For kcts: descents of the tree for each token. Default: 50.")
    ] = None,
    exploration: Annotated[
        float | None, flag("C", "For kcts: lower gives the guide more say. Default: 3.")
    ] = None,
    no_early_stop: Annotated[
        bool,
        typer.Option("--no-early-stop", help="For kcts: search on once a token is certain."),
    ] = False,
    guided_tokens: Annotated[
        int | None, flag("N", "Guide only the first N tokens; the model finishes alone.")
    ] = None,
    top_k: Annotated[
        int | None, flag("N", "Tokens that a guide chooses among. Default: 50.")
    ] = None,
    strength: Annotated[
        float | None,
        flag(
            "X", "How hard to steer. Default: kwd 3 (1 with one beam), fudge 1, nado 0.25, cad 0.5."
        ),
    ] = None,
    beams: Annotated[
        int | None,
        flag("N", "Unfinished replies to keep. Default: 4 for kwd, 1 for fudge and nado."),
    ] = None,
    repetition_penalty: Annotated[
        float | None, flag("X", "For decoding with a guide; 1 is none. Default: 1.2.")
    ] = None,
) -> dict[str, Any]:
    given: dict[str, Any] = {
        "simulations": simulations,
        "exploration": exploration,
        "early_stop": False if no_early_stop else None,
        "guided_tokens": guided_tokens,
        "top_k": top_k,
        "strength": strength,
        "beams": beams,
        "repetition_penalty": repetition_penalty,
    }
    given = {name: value for name, value in given.items() if value is not None}
    if not given:
        return {"guide": guide}
    from troth.draft.decoding import DecodingOptions

    return {"guide": guide, "decoding": DecodingOptions(**given)}
