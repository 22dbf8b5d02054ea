"""`troth train ripa`"""

import math
from pathlib import Path
from typing import Annotated

import typer

from troth.cli.options import Columns, SourceRoles, build_layout
from troth.errors import InputError, import_extra


def command(
    files: Annotated[
        list[Path],
        typer.Argument(metavar="FILE...", help="Rows of question, sources and a good answer."),
    ],
    model: Annotated[
        str, typer.Option(metavar="hf:NAME", help="The model to guide: hf:ORG/NAME or hf:FOLDER.")
    ],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="DIR", help="Write the guide here.")
    ],
    labels: Annotated[
        str,
        typer.Option(
            metavar="ripa|fudge|nado",
            help="ripa marks tokens from the first error on. The others are for comparison.",
        ),
    ] = "ripa",
    epochs: Annotated[
        int | None,
        typer.Option(min=1, metavar="N", help="Passes over the rows. Default: 1, or more if few."),
    ] = None,
    seed: Annotated[int, typer.Option(min=0, max=2**32, metavar="N", help="For all draws.")] = 0,
    column: Columns = None,
    source_roles: SourceRoles = None,
) -> None:
    """Train a guide that keeps a local model to its sources. Use it with --draft kwd --guide DIR.

    It makes its own wrong answers. If it is stopped, the same command goes on from there.

    \b
    Example:
      troth train ripa examples/grounded.jsonl --model hf:google/flan-t5-small -o guide
    """
    from troth.draft.decoding.guides import LABELS
    from troth.models.hf import HFModel
    from troth.training.ripa.rows import read_lessons
    from troth.views.progress import progress
    from troth.views.wording import counted

    if (labels := labels.lower()) not in LABELS:
        raise InputError(f"--labels is {labels!r}. Choose from {', '.join(LABELS)}.")
    if not model.startswith("hf:"):
        raise InputError(
            "A guide is trained on a model's own weights, so --model is hf:ORG/NAME or hf:FOLDER."
        )
    if output.exists() and not output.is_dir():
        raise InputError(f"{output} is a file; -o names a folder for the guide.")
    layout = build_layout(column, roles=source_roles, required=())
    lessons = [lesson for file in files for lesson in read_lessons(file, layout)]
    import_extra("peft", "local")
    from troth.training.ripa.trainer import train_guide

    trained = train_guide(
        lessons, HFModel(model), output, labels=labels, epochs=epochs, seed=seed, progress=progress
    )
    resumed = ", going on from an earlier run" if trained.resumed else ""
    print(f"Trained on {trained.used:,} of {len(lessons):,} rows{resumed}, and wrote {output}.")
    if trained.skipped:
        print(f"Skipped as too long for the model: {counted(trained.skipped, 'row')}.")
    if trained.narrowed:
        print(f"Sources narrowed to the model's window: {counted(trained.narrowed, 'row')}.")
    if not math.isnan(trained.auroc):
        rows = counted(trained.left_out, "row")
        print(f"AUROC on prefixes made from {rows} left out of training: {trained.auroc:.3f}")
