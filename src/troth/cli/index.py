"""`troth index`: build a corpus, or bring it up to date."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from troth.cli.running import warn
from troth.cli.source_options import DocumentColumns, document_columns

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
) -> None:
    """Build a searchable corpus from files and folders.

    Reads text, Markdown, HTML, tables with a `text` column and, with the [documents] extra, PDF
    and Word. Run it again to take up changes: the corpus then holds exactly what the paths name.
    With no PATH it rebuilds the search index from the stored documents.

    \b
    Example:
      troth index handbook/ faq.csv -o corpus
      troth check --answer "Returns are free for 60 days." --index corpus
    """
    from rich.console import Console
    from rich.progress import Progress

    from troth.sources.build import build_corpus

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
        )
    _tell(changes, output)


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
