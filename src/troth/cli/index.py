"""`troth index`: build a corpus, or bring it up to date."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from troth.cli.running import warn
from troth.cli.source_options import DocumentColumns, document_columns
from troth.errors import InputError

if TYPE_CHECKING:
    from troth.sources.build import Changes


def command(
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="DIR", help="The folder of the corpus.")
    ],
    paths: Annotated[
        list[Path] | None,
        typer.Argument(metavar="PATH", help="Files and folders.", show_default=False),
    ] = None,
    columns: DocumentColumns = None,
    sketch: Annotated[
        bool,
        typer.Option(
            "--sketch",
            help="Also write DIR/strided.sketch, with which others can test whether the corpus "
            "holds a text, without being given the corpus.",
        ),
    ] = False,
    sketch_form: Annotated[
        str | None,
        typer.Option(
            metavar="FORM",
            help="strided (4% of the text's size), or quip (180%), which writes DIR/quip.sketch "
            "and can compute QUIP. Implies --sketch.",
        ),
    ] = None,
    false_positives: Annotated[
        float | None,
        typer.Option(metavar="RATE", help="Of the sketch, for each position.  [default: 0.001]"),
    ] = None,
    shard_mb: Annotated[
        float | None,
        typer.Option(
            metavar="MB",
            help="Text in one shard of the quote index. Building takes five times this in memory."
            "  [default: 256]",
        ),
    ] = None,
) -> None:
    """Build a corpus for search and quoting from files and folders.

    Reads text, Markdown, HTML, tables with a `text` column and, with the [documents] extra, PDF
    and Word. Run it again to take up changes: the corpus then holds exactly what the paths name.
    With no PATH it rebuilds the indexes from the stored documents.

    \b
    Example:
      troth index handbook/ faq.csv -o corpus
      troth check --answer "Returns are free for 60 days." --index corpus
      troth index handbook/ faq.csv -o corpus --sketch
    """
    from rich.console import Console
    from rich.progress import Progress

    from troth.sources.build import build_corpus
    from troth.sources.sketch import FALSE_POSITIVES, require_options, sketch_corpus

    sketch, form = sketch or sketch_form is not None, (sketch_form or "strided").lower()
    if false_positives is not None and not sketch:
        raise InputError("--false-positives goes with --sketch.")
    rate = FALSE_POSITIVES if false_positives is None else false_positives
    require_options(form, rate)
    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task("Finding files", total=None)
        changes = build_corpus(
            paths or [],
            output,
            columns=document_columns(columns),
            progress=lambda stage, done, total: bar.update(
                task, description=stage, completed=done, total=total
            ),
            shard_mb=shard_mb,
        )
    _tell(changes, output)
    written = sketch_corpus(output, form=form, false_positives=rate) if sketch else None
    if written is not None:
        print(f"{written}: {written.stat().st_size:,} bytes, false-positive rate {rate:g}.")
    if changes.added or changes.changed or changes.removed:
        for older in sorted(set(output.glob("*.sketch")) - {written}):
            warn(f"warning: {older} describes the corpus as it was before this update.")


def _tell(changes: "Changes", output: Path) -> None:
    from troth.views.wording import counted

    notes = [f"Skipped {name}: {reason}" for name, reason in changes.skipped]
    for note in [*notes, *(f"Removed {name}" for name in changes.removed)]:
        warn(note)
    print(
        f"{output}: {counted(changes.documents, 'document')}, "
        f"{counted(changes.passages, 'passage')}. "
        f"Files: {len(changes.added):,} added, {len(changes.changed):,} changed, "
        f"{len(changes.removed):,} removed, {len(changes.unchanged):,} unchanged."
    )
