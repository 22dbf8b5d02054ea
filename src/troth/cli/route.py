"""`troth route`: apply a profile to reports that exist already."""

from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from troth.cli.calibrate import ReportFiles
from troth.cli.options import AsJson, FailUnder, NoText, Output
from troth.cli.running import Delivery, deliver
from troth.errors import InputError

if TYPE_CHECKING:
    from troth.report import Report


def command(
    reports: ReportFiles,
    profile: Annotated[
        Path, typer.Option(metavar="FILE", help="A profile from `troth calibrate`.")
    ],
    output: Output = None,
    filter_claims: Annotated[
        bool,
        typer.Option(
            "--filter-claims", help="Add the column `filtered_answer`: only the claims that pass."
        ),
    ] = False,
    as_json: AsJson = False,
    no_text: NoText = False,
    fail_under: FailUnder = None,
) -> None:
    """Give reports calibrated trust and new routes, without measuring them again.

    \b
    Example:
      troth route reports.jsonl --profile profile.json -o routed.jsonl
    """
    from troth.decide.profile import Profile
    from troth.io.field_columns import rerouted
    from troth.io.reports import read_reports
    from troth.revise.protect import ReviewProtected

    delivery = Delivery(output, as_json, no_text, fail_under, inputs=[*reports, profile])
    decider = Profile.load(profile)

    def routed(report: "Report") -> "Report":
        if filter_claims:
            extra = {**report.extra, "filtered_answer": decider.filter_claims(report)}
            report = report.model_copy(update={"extra": extra})
        return rerouted(ReviewProtected(decider).decide(report))

    found = (report for path in reports for report in read_reports(path))
    if (first := next(found, None)) is None:
        raise InputError("There are no reports to route.")
    deliver(map(routed, chain([first], found)), delivery, decider=decider)
