"""The flags of every command that can call a model. Each defaults to None."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from troth.errors import InputError

if TYPE_CHECKING:
    from troth.models.base import Model

ModelName = Annotated[
    str | None,
    typer.Option(
        "--model",
        metavar="NAME",
        help="A model on an OpenAI-compatible server (key in OPENAI_API_KEY), azure:DEPLOYMENT, "
        "or hf:ORG/NAME or hf:FOLDER to run it in this process.",
    ),
]
BaseUrl = Annotated[
    str | None,
    typer.Option(
        "--base-url",
        metavar="URL",
        help="The server, such as http://localhost:8080/v1. Default: OPENAI_BASE_URL, or OpenAI.",
    ),
]
MaxCalls = Annotated[
    int | None,
    typer.Option(
        "--max-calls",
        metavar="N",
        min=0,
        help="Make at most this many model calls in the whole job; rows past it are unchecked.",
    ),
]
Cache = Annotated[
    Path | None,
    typer.Option(
        "--cache", metavar="DIR", help="Keep replies in this folder, so that a second run is free."
    ),
]
Concurrency = Annotated[
    int | None,
    typer.Option("--concurrency", metavar="N", min=1, help="Model calls at once. Default: 8."),
]
Timeout = Annotated[
    float | None,
    typer.Option(
        "--timeout",
        metavar="SECONDS",
        help="How long one model call may take. Default: 120, or 600 for hf: models.",
    ),
]


def build_model(
    model: str | None,
    *,
    base_url: str | None = None,
    cache: Path | None = None,
    concurrency: int | None = None,
    timeout: float | None = None,
) -> "Model | None":
    """The model that the flags name, or None without --model. --max-calls goes in a `Budget`."""
    from troth.models.load import load_model

    if model is not None:
        return load_model(
            model, base_url=base_url, cache=cache, concurrency=concurrency, timeout=timeout
        )
    for flag, value in (("--base-url", base_url), ("--cache", cache), ("--timeout", timeout)):
        if value is not None:
            raise InputError(f"{flag} needs --model NAME.")
    return None


def prompt_files(pairs: Sequence[str]) -> dict[str, Path]:
    """The values of --prompt as {name: file}."""
    files = {}
    for pair in pairs:
        name, _, path = pair.partition("=")
        if not path:
            raise InputError(f"--prompt takes NAME=FILE, as in plan=plan.txt; it got {pair!r}.")
        files[name.strip().lower()] = Path(path)
    return files
