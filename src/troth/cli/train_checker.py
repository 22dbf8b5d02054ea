"""`troth train checker`"""

from pathlib import Path
from typing import Annotated

import typer

from troth.cli.options import Columns, SourceRoles, build_layout
from troth.errors import InputError


def command(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="Labelled answers.")],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="DIR", help="Write the weights here.")
    ],
    label: Annotated[
        str | None,
        typer.Option(
            metavar="COLUMN",
            help="The column that says the answer was right.  [default: hallucinated, inverted]",
        ),
    ] = None,
    invert: Annotated[
        bool, typer.Option("--invert", help="The label says that the answer was wrong.")
    ] = False,
    kind: Annotated[
        str, typer.Option("--checker", metavar="full|fast", help="Which checker to train.")
    ] = "full",
    from_scratch: Annotated[
        bool, typer.Option("--from-scratch", help="Do not start from the shipped weights.")
    ] = False,
    epochs: Annotated[int | None, typer.Option(min=1, help="Passes over the rows.")] = None,
    column: Columns = None,
    source_roles: SourceRoles = None,
) -> None:
    """Fit the checker to your own labels. Use the result with --checker DIR.

    \b
    Example:
      troth train checker labelled.csv --label correct -o my-checker
    """
    from troth.models.hub import cache_dir
    from troth.training.checker import train_checker
    from troth.training.labelled import read_labelled
    from troth.views.progress import progress

    if kind not in ("full", "fast"):
        raise InputError(f"--checker is {kind!r}; only full and fast can be trained.")
    if output.exists() and not output.is_dir():
        raise InputError(f"{output} is a file; -o names a folder for the weights.")
    layout = build_layout(column, roles=source_roles)
    rows = [row for file in files for row in read_labelled(file, label, invert, layout)]
    trained = train_checker(
        rows,
        fast=kind == "fast",
        cache=cache_dir() / "readings",
        from_scratch=from_scratch,
        epochs=epochs,
        progress=progress,
    )
    trained.network.save(output)
    print(f"Trained on {trained.used:,} of {len(rows):,} rows, and wrote {output}.")
    if trained.used < len(rows):
        print("The others have no claims, no sources, or only exact copies of their sources.")
    print(f"AUROC on sources left out of training: {trained.auroc:.3f}")
    if trained.auroc_before is not None:
        print(f"AUROC of the shipped weights on the same rows: {trained.auroc_before:.3f}")
