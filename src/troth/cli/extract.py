"""`troth extract`: one validated object for each document."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from troth.cli import model_options as models
from troth.cli import options
from troth.cli.batch_options import BatchFlags
from troth.cli.jobs import run_job
from troth.cli.running import Delivery, warn
from troth.cli.source_options import DocumentColumns, document_columns
from troth.errors import InputError


def command(
    paths: Annotated[
        list[Path],
        typer.Argument(metavar="PATH", help="Documents, folders, or tables with a text column."),
    ],
    schema: Annotated[
        Path, typer.Option("--schema", metavar="FILE", help="A JSON schema with descriptions.")
    ],
    model: models.ModelName = None,
    output: options.Output = None,
    as_json: options.AsJson = False,
    samples: Annotated[
        int,
        typer.Option(metavar="N", min=0, help="Further extractions to compare each field with."),
    ] = 5,
    checker: Annotated[
        str,
        typer.Option(metavar="NAME", help="full, small, fast, llm, cascade, or a folder."),
    ] = "full",
    system: Annotated[
        str | None, typer.Option(metavar="TEXT", help="Your own instructions to the model.")
    ] = None,
    part_chars: Annotated[
        int, typer.Option(metavar="N", help="Read a longer document in parts of this size.")
    ] = 12_000,
    columns: DocumentColumns = None,
    profile: options.ProfileFile = None,
    no_text: options.NoText = False,
    fail_under: options.FailUnder = None,
    base_url: models.BaseUrl = None,
    max_calls: models.MaxCalls = None,
    cache: models.Cache = None,
    concurrency: models.Concurrency = None,
    timeout: models.Timeout = None,
    *,
    batch: BatchFlags,
) -> None:
    """Fill a schema from each document, with evidence, trust and a route for each field.

    Null, false and empty values are checked too. A table (-o .csv, .tsv or .parquet) has a value,
    a trust and a route column for each field.

    \b
    Example:
      troth extract notes/ --schema note.schema.json --model gpt-4o-mini -o notes.csv
    """
    from troth.api.extract import extracting
    from troth.batch.extraction import document_rows, with_field_columns
    from troth.io.reports import is_partial
    from troth.io.tables import table_suffix
    from troth.models.schemas import as_schema
    from troth.pipeline import Pipeline
    from troth.sources.documents import is_table, require_columns
    from troth.sources.files import find_files
    from troth.views.terminal import print_report

    if model is None:
        raise InputError("Extraction needs a model: add --model NAME.")
    mapped, wanted = document_columns(columns), as_schema(schema)
    require_columns(mapped)
    if [str(path) for path in paths] == ["-"]:
        files = {"-": paths[0]}
    else:
        found = find_files(paths, lambda name, why: warn(f"Skipped {name}: {why}"))
        files = {
            name: path
            for name, path in found.items()
            if not path.samefile(schema) and not (output and is_partial(path, output))
        }
    if not files:
        raise InputError(f"Found no documents in {', '.join(map(str, paths))}.")
    delivery = Delivery(output, as_json, no_text, fail_under, [schema, profile, *files.values()])

    def build() -> Pipeline:
        writer = models.build_model(
            model, base_url=base_url, cache=cache, concurrency=concurrency, timeout=timeout
        )
        assert writer is not None
        return extracting(wanted, writer, samples, checker, profile, system, part_chars=part_chars)

    total = None if any(map(is_table, files.values())) else len(files)
    tabular = output is not None and table_suffix(output) in (".csv", ".tsv", ".parquet")
    run_job(
        build,
        partial(document_rows, files, mapped),
        delivery,
        replace(batch, given=batch.given | {"the documents' names": " ".join(files)}),
        count=lambda: total,
        finish=partial(with_field_columns, schema=wanted) if tabular else None,
        show=print_report if total == 1 else None,
    )
