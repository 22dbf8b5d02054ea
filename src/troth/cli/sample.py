"""`troth sample`: a sheet of rows for a person to label."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer

from troth.cli.calibrate import Group, ReportFiles, Seed
from troth.cli.running import warn
from troth.errors import InputError


def command(
    reports: ReportFiles,
    count: Annotated[
        int, typer.Option("--count", "-n", metavar="N", min=1, help="How many answers to draw.")
    ] = 500,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="Write the sheet here: .csv or .tsv."),
    ] = None,
    claims: Annotated[
        bool, typer.Option("--claims", help="Give each claim or JSON field a row of its own.")
    ] = False,
    group: Group = None,
    worst_first: Annotated[
        bool,
        typer.Option("--worst-first", help="Take the least trusted. These fit but never certify."),
    ] = False,
    seed: Seed = 0,
) -> None:
    """Draw a random sheet of answers to label in a spreadsheet.

    Write yes or no under `correct`, from the top down, and give the sheet to `troth calibrate`.

    \b
    Example:
      troth sample reports.jsonl -n 500 -o sheet.csv
      troth calibrate reports.jsonl --labels sheet.csv -o profile.json
    """
    from troth.decide.sheet import draw, require_unlabelled, sheet_rows
    from troth.io.atomic import require_apart
    from troth.io.reports import read_reports
    from troth.io.sheets import require_suffix, write_table
    from troth.views.wording import counted

    output = None if str(output) == "-" else output
    if output is not None:
        require_apart(output, reports)
        require_suffix(output)
        require_unlabelled(output)
    found = [report for path in reports for report in read_reports(path)]
    if not found:
        raise InputError("There are no reports to draw from.")
    drawn = [
        found[at] for at in draw(found, count, group=group, worst_first=worst_first, seed=seed)
    ]
    rows = (row for one in drawn for row in sheet_rows(one, claims=claims, worst_first=worst_first))
    if output is not None:
        write_table(output, rows)
    else:
        with TemporaryDirectory() as folder:
            write_table(Path(folder, "sheet.csv"), rows)
            typer.echo(Path(folder, "sheet.csv").read_bytes(), nl=False)
    if len(drawn) < count:
        warn(
            f"There are only {counted(len(drawn), 'group' if group else 'report')}, so all are in."
        )
    if not all(report.provenance.get("text", True) for report in drawn):
        warn("These reports were written with --no-text; look each answer up by its id.")
    elif any(not one.sources and any(claim.evidence for claim in one.claims) for one in drawn):
        warn("The sheet lacks sources, which CSV reports leave out; draw from .jsonl or .parquet.")
    warn(
        f"Drew {counted(len(drawn), 'answer')}. Write yes or no under `correct`, from the top "
        f"down, then give {output or 'the sheet'} to `troth calibrate --labels`"
        + (" with the same --group." if group else ".")
    )
