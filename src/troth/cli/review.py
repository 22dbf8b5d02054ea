"""`troth review`: reports into the review queue, and decisions out of it."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from troth.cli.options import Columns, SourceRoles, build_layout, share
from troth.cli.running import warn
from troth.errors import InputError, import_extra

if TYPE_CHECKING:
    from troth.server.store import Store

app = typer.Typer(
    help="Load reports for review, and take decisions out. `troth serve` shows the pages.\n\n"
    "Example: troth review import reports.jsonl",
    no_args_is_help=True,
)

Data = Annotated[
    Path,
    typer.Option(metavar="DIR", envvar="TROTH_DATA", help="The folder of `troth serve`."),
]
Db = Annotated[
    str | None,
    typer.Option(metavar="URL", envvar="TROTH_DB", help="A PostgreSQL database, in its place."),
]
Table = Annotated[
    Path,
    typer.Option(
        "--output", "-o", metavar="FILE", help="Write here: .jsonl, .json, .csv, .tsv or .parquet."
    ),
]
Batch = Annotated[str | None, typer.Option(metavar="NAME", help="Only this imported batch.")]

_DATA = Path("troth-data")


def _store(data: Path, db: str | None, *, create: bool = False) -> "Store":
    import_extra("sqlalchemy", "server")
    import_extra("alembic", "server")
    from troth.server.store import Store

    return Store(data, db, create=create)


@app.command("import")
def import_(
    files: Annotated[
        list[Path], typer.Argument(metavar="REPORTS...", help="From check, score, ask or extract.")
    ],
    audit: Annotated[
        float,
        typer.Option(
            metavar="SHARE",
            callback=share,
            help="Queue this share as blind audits. Only for a whole run, unseen by reviewers.",
        ),
    ] = 0.0,
    batch: Annotated[
        str | None, typer.Option(metavar="NAME", help="The batch's name.  [default: the file's]")
    ] = None,
    data: Data = _DATA,
    db: Db = None,
) -> None:
    """Queue a batch's doubtful answers for review. Importing twice adds nothing.

    \b
    Example:
      troth review import reports.jsonl --audit 0.1
    """
    from troth.io.tables import file_name
    from troth.views.safe import safe

    with _store(data, db, create=True) as store:
        from troth.server.review.importing import import_reports

        for path in files:
            result = import_reports(store, path, batch or file_name(path.name), audit)
            print(safe(f"{file_name(path)}: {result.summary()}"))
            for warning in result.warnings():
                warn(warning)


@app.command()
def export(
    output: Table,
    claims: Annotated[
        bool, typer.Option("--claims", help="Only labels, for each answer and each claim or field.")
    ] = False,
    batch: Batch = None,
    pipeline: Annotated[
        str | None, typer.Option(metavar="KEY", help="Only this pipeline's answers.")
    ] = None,
    data: Data = _DATA,
    db: Db = None,
) -> None:
    """Write the decisions as a table that `troth calibrate` and `troth train checker` read.

    \b
    Example:
      troth review export -o decisions.csv
    """
    from troth.views.wording import counted

    with _store(data, db) as store:
        from troth.server.review.exporting import export_decisions

        result = export_decisions(store, output, claims=claims, batch=batch, pipeline=pipeline)
    decisions = counted(result.pipelines.total(), "decision")
    print(f"Wrote {decisions} to {output}. Blind audits among them: {result.audits:,}.")
    if len(result.pipelines) > 1:
        keys = ", ".join(f"{key} ({count:,})" for key, count in result.pipelines.most_common())
        warn(f"A profile is for one pipeline. To calibrate, export one with --pipeline: {keys}.")


@app.command()
def apply(
    file: Annotated[
        Path, typer.Argument(metavar="FILE", help="The rows that were checked, or their reports.")
    ],
    output: Table,
    batch: Batch = None,
    column: Columns = None,
    source_roles: SourceRoles = None,
    data: Data = _DATA,
    db: Db = None,
) -> None:
    """Write your records back with the corrections in them, and rejected answers emptied.

    \b
    Examples:
      troth review apply answers.csv -o corrected.csv
      troth review apply extracted.csv -o corrected.csv
    """
    from troth.io.atomic import require_apart

    require_apart(output, [file])
    if str(file) == "-":
        raise InputError("Give the records as a file, since they may be read twice.")
    layout = build_layout(column, roles=source_roles, required=("answer",))
    with _store(data, db) as store:
        from troth.server.review.applying import UNKNOWN, apply_decisions

        counts = apply_decisions(store, file, output, layout, batch)
    said = ", ".join(f"{count:,} {what}" for what, count in sorted(counts.items()))
    print(f"Wrote {output}: {said}.")
    if counts[UNKNOWN]:
        warn("A row is found by its id and its answer. Those not in the store are unchanged.")
