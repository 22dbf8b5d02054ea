"""The flags of every command that runs over a file: `batch: BatchFlags`, keyword-only."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

import typer

from troth.cli.groups import Group
from troth.errors import InputError

# These change how a job runs and not what its reports say, so it may be resumed with others.
_FREE = {
    "--output",
    "--json",
    "--file",
    "--resume",
    "--retry-unchecked",
    "--workers",
    "--ray",
    "--base-url",
    "--cache",
    "--beams",  # the pipeline's own description has it
    "--concurrency",
    "--max-calls",
    "--timeout",
}
_ADDRESS = re.compile(r"auto|local|\w+://.+|[\w.\-\[\]:]+:\d+")


@dataclass(frozen=True)
class Batch:
    """How to run a job. `given` is every flag of the command that is not at its own default.

    `typed` are those of them on the command line. The rest come from troth.toml or a variable, and
    are passed over where they have no use.
    """

    resume: bool = False
    retry: bool = False
    workers: int | None = None
    ray: str | None = None
    given: dict[str, Any] = field(default_factory=dict)
    typed: frozenset[str] = frozenset()

    @property
    def settings(self) -> dict[str, Any]:
        return {flag: value for flag, value in self.given.items() if flag not in _FREE}

    def require_unused(self) -> None:
        """For a command that was given one row, and no file."""
        self.refuse(
            ("--resume", "--retry-unchecked", "--workers", "--ray"), "goes with a file of rows"
        )

    def refuse(self, flags: Iterable[str], why: str) -> None:
        """Raises `InputError` if one of `flags` was typed."""
        for flag in flags:
            if flag in self.typed:
                raise InputError(f"{flag} {why}.")


def flags(
    context: typer.Context,
    resume: Annotated[
        bool,
        typer.Option("--resume", help="Finish the job that was writing -o FILE, or start it."),
    ] = False,
    retry_unchecked: Annotated[
        bool,
        typer.Option("--retry-unchecked", help="As --resume, and redo the rows that failed."),
    ] = False,
    workers: Annotated[
        int | None,
        typer.Option(
            metavar="N",
            min=1,
            help="Processes, or Ray actors. Default: one for each core, where that helps.",
        ),
    ] = None,
    ray: Annotated[
        str | None,
        typer.Option(
            metavar="[ADDRESS]",
            help="Run on Ray: the cluster at HOST:PORT or auto, or else a new one on this machine.",
        ),
    ] = None,
) -> Batch:
    given, typed = {}, set()
    for flag in context.command.params:
        name, value = max(flag.opts, key=len), context.params.get(flag.name or "")
        if flag.param_type_name == "option" and value not in (None, flag.default, (), []):
            given[name] = value
            if getattr(context.get_parameter_source(flag.name or ""), "name", "") == "COMMANDLINE":
                typed.add(name)
    return Batch(resume, retry_unchecked, workers, ray, given, frozenset(typed))


BatchFlags = Annotated[Batch, Group(flags)]


def with_ray_address(args: list[str]) -> list[str]:
    """Gives a bare --ray its default, since typer has no flag whose value may be left out."""
    end = args.index("--") if "--" in args else len(args)
    return [
        "--ray=local" if at < end and word == "--ray" and not _is_address(following) else word
        for at, (word, following) in enumerate(zip(args, [*args[1:], ""], strict=False))
    ]


def _is_address(word: str) -> bool:
    return _ADDRESS.fullmatch(word) is not None and not Path(word[:200]).is_file()
