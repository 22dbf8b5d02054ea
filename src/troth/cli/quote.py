"""`troth quote`: the verbatim quotes of a text, their sources, and QUIP."""

from pathlib import Path
from typing import Annotated

import typer

from troth.cli import options, source_options
from troth.cli.batch_options import BatchFlags
from troth.cli.jobs import run_tables
from troth.cli.running import Delivery, run_one, warn
from troth.errors import InputError


def command(
    text: Annotated[
        str | None, typer.Argument(metavar="TEXT", help="The text to trace.", show_default=False)
    ] = None,
    file: Annotated[
        Path | None,
        typer.Option(
            "--file",
            metavar="FILE",
            help="Trace the `answer` of each row of a table. Give - to read standard input.",
        ),
    ] = None,
    index: Annotated[
        Path | None,
        typer.Option("--index", metavar="DIR", help="Look in this corpus, built by `troth index`."),
    ] = None,
    source: Annotated[
        list[Path] | None,
        typer.Option("--source", metavar="FILE", help="Look in this document. Repeat for more."),
    ] = None,
    sketch: Annotated[
        Path | None,
        typer.Option(
            "--sketch", metavar="FILE", help="Look only in this file from `troth index --sketch`."
        ),
    ] = None,
    output: options.Output = None,
    as_json: options.AsJson = False,
    column: options.Columns = None,
    no_text: options.NoText = False,
    *,
    batch: BatchFlags,
) -> None:
    """Show what a text quotes word for word, and where from.

    QUIP is the share of its 25-character windows that were found. Quoted is not the same as true:
    use `troth check` for that. The rows of a table may also bring their own `sources`.

    \b
    Examples:
      troth quote "You can return an unused item within 30 days." --index corpus
      troth quote --file answers.jsonl --source handbook.pdf -o quotes.html
    """
    import os

    from troth.api.quote import quoting
    from troth.io.values import as_text
    from troth.pipeline import Pipeline
    from troth.protocols import Row

    if (text is None) == (file is None):
        raise InputError("Give either a TEXT to trace, or --file FILE. See --help.")
    if sketch is not None:
        if batch.typed & {"--index", "--source"}:
            raise InputError("--sketch is searched alone; leave out --index and --source.")
        index = source = None
    if text is not None:
        batch.require_unused()
        batch.refuse(["--column"], "goes with --file")
        if not (index or source or sketch):
            raise InputError("Say where to look: --index DIR, --source FILE or --sketch FILE.")
        if os.path.isfile(text):  # noqa: PTH113 (Path.is_file raises on a long text)
            warn(f"warning: {text} is traced as text. For the rows of a table, give --file {text}")
    inputs = [file, *(source or []), sketch, source_options.corpus_record(index)]
    delivery = Delivery(output, as_json, no_text, None, inputs)
    required = ["answer"] if index or sketch else ["answer", "sources"]
    layout = options.build_layout(column, source, required=required)

    def build() -> Pipeline:
        return quoting(index, sketch)

    if file is None:
        run_one(build(), Row(as_text(text), layout.sources), delivery)
    run_tables(build, [file], layout, delivery, batch)
