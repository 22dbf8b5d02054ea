"""The `troth` command. Command modules import the library inside their functions, so that
`--help` answers at once."""

import sys
from importlib import import_module
from typing import Annotated

import typer

from troth.cli.batch_options import with_ray_address
from troth.cli.defaults import default_map
from troth.cli.groups import expanded
from troth.errors import TrothError
from troth.version import __version__

# Each is a module of this package with a function `command`, or a group `app`.
COMMANDS = (
    "check",
    "gate",
    "score",
    "sample",
    "calibrate",
    "route",
    "index",
    "ask",
    "extract",
    "quote",
    "memory",
    "serve",
    "review",
    "download",
    "train",
)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"troth {__version__}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Print the version.")
    ] = False,
) -> None:
    """Make a language model's answers safe to act on.

    Defaults for flags can be kept in troth.toml or TROTH_* variables.
    Exit status: 0 the job ran, 1 a gate failed, 2 bad input or set-up, 3 some rows failed.

    Example: troth check answers.jsonl -o report.html
    """


def build_app() -> typer.Typer:
    app = typer.Typer(
        callback=_root,
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    for name in COMMANDS:
        module = import_module(f"troth.cli.{name}")
        if hasattr(module, "app"):
            app.add_typer(module.app, name=name)
        else:
            app.command(name)(expanded(module.command))
    return app


def main(args: list[str] | None = None) -> None:
    args = with_ray_address(sys.argv[1:] if args is None else args)
    root = typer.main.get_command(build_app())
    try:
        root(args=args, prog_name="troth", default_map=default_map(root, args))
    except TrothError as error:
        from troth.views.safe import safe

        print(safe(f"troth: {error}"), file=sys.stderr)
        raise SystemExit(2) from None
