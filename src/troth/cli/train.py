"""`troth train`"""

from importlib import import_module

import typer

from troth.cli.groups import expanded

app = typer.Typer(
    help="Train a checker, a guide for decoding, or a model that quotes.\n\n"
    "Example: troth train checker rows.csv -o mine",
    no_args_is_help=True,
)
for name in ("checker", "ripa", "quotes"):
    app.command(name)(expanded(import_module(f"troth.cli.train_{name}").command))
