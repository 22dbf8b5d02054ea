"""`troth gate`: pass or fail a run."""

from pathlib import Path
from typing import Annotated, Any

import typer

from troth.cli.options import share
from troth.errors import InputError


def _limit(what: str) -> Any:
    return typer.Option(
        metavar="SHARE", callback=share, help=f"Fail if more than this share of rows {what}."
    )


def command(
    reports: Annotated[
        Path, typer.Argument(metavar="REPORTS", help="A file of reports, or - for standard input.")
    ],
    max_flagged: Annotated[float | None, _limit("is contradicted or unsupported")] = None,
    max_unchecked: Annotated[float | None, _limit("could not be checked")] = None,
    max_abstained: Annotated[float | None, _limit("gives no answer")] = None,
    baseline: Annotated[
        Path | None,
        typer.Option(
            metavar="REPORTS", help="Fail if significantly worse than this run, on the same ids."
        ),
    ] = None,
) -> None:
    """Pass or fail a run, for CI. Exits 1 if it fails, or has no rows.

    \b
    Examples:
      troth gate reports.jsonl --max-flagged 0.1 --max-unchecked 0.02
      troth gate reports.jsonl --baseline main.jsonl
    """
    from troth.decide.gate import gate
    from troth.io.reports import read_reports
    from troth.views.safe import one_line

    if str(reports) == str(baseline) == "-":
        raise InputError("Only one of the two runs can come from standard input.")
    result = gate(
        read_reports(reports),
        max_flagged=max_flagged,
        max_unchecked=max_unchecked,
        max_abstained=max_abstained,
        baseline=None if baseline is None else read_reports(baseline),
    )
    for finding in result.findings:
        word, colour = ("ok  ", "green") if finding.passed else ("FAIL", "red")
        typer.echo(f"{typer.style(word, fg=colour)}  {one_line(finding.text, 600)}")
    for note in result.notes:
        typer.echo(f"note  {note}")
    typer.echo("The gate passed." if result.passed else "The gate failed.")
    raise typer.Exit(0 if result.passed else 1)
