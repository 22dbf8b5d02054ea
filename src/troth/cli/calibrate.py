"""`troth calibrate`: from labelled reports to a profile and a report."""

from pathlib import Path
from typing import Annotated, Any

import typer

from troth.cli.options import share
from troth.cli.running import print_line, warn
from troth.errors import InputError

ReportFiles = Annotated[
    list[Path], typer.Argument(metavar="REPORTS...", help="Reports from check, score or ask.")
]
Group = Annotated[
    str | None,
    typer.Option(
        metavar="COLUMN",
        help="Rows with equal values here are related. Also takes `sources` or `question`.",
    ),
]
Seed = Annotated[int, typer.Option(metavar="N", help="Seeds the random draw.")]


def _option(metavar: str, text: str, *names: str, **more: Any) -> Any:
    return typer.Option(*names, metavar=metavar, help=text, **more)


def command(
    reports: ReportFiles,
    output: Annotated[
        Path | None, _option("PROFILE", "Write the profile here, as JSON.", "--output", "-o")
    ] = None,
    html: Annotated[Path | None, _option("PAGE", "Write the report here, as one page.")] = None,
    label: Annotated[
        str | None,
        _option(
            "COLUMN", "Says whether the answer was right: yes, no or 0 to 1.  [default: correct]"
        ),
    ] = None,
    labels: Annotated[
        list[Path] | None, _option("FILE", "Read that column from here, by id. Repeat for more.")
    ] = None,
    invert: Annotated[
        bool, typer.Option("--invert", help="The column marks errors, as `hallucinated` does.")
    ] = False,
    gold: Annotated[
        str | None, _option("COLUMN", "Grade answers against these references.")
    ] = None,
    grade: Annotated[
        str | None, _option("HOW", "With --gold: exact, token-f1, set-f1, numeric or fields.")
    ] = None,
    max_error: Annotated[
        float, _option("SHARE", "The most of what is accepted that may be wrong.", callback=share)
    ] = 0.05,
    confidence: Annotated[
        float, _option("SHARE", "How sure that bound must be.", callback=share)
    ] = 0.95,
    field_error: Annotated[
        list[str] | None,
        _option("PATTERN=SHARE", "One JSON field's own bound, as in '/meds/*/dose=0.01'."),
    ] = None,
    reject: Annotated[
        float, _option("TRUST", "Reject calibrated trust under this.", callback=share)
    ] = 0.2,
    abstained: Annotated[
        str, _option("ROUTE", "For answers that assert nothing: accept or review.")
    ] = "accept",
    group: Group = None,
    not_random: Annotated[
        bool, typer.Option("--not-random", help="The rows were hand-picked: fit, never certify.")
    ] = False,
    signal: Annotated[
        list[str] | None, _option("NAME", "Use only this signal. Repeat for more.")
    ] = None,
    by: Annotated[
        list[str] | None,
        _option("COLUMN", "Tabulate each signal's error by this. Repeat for more."),
    ] = None,
    seed: Seed = 0,
    as_json: Annotated[bool, typer.Option("--json", help="Print the figures as JSON.")] = False,
) -> None:
    """Fit trust to your labels, and certify how much can be accepted unseen.

    With --by and no -o it only compares signals, and the reports may come from several models.

    \b
    Examples:
      troth calibrate reports.jsonl --labels sheet.csv -o profile.json --html report.html
      troth calibrate reports.jsonl --label hallucinated --invert --max-error 0.1 -o profile.json
      troth calibrate a.jsonl b.jsonl --gold gold --by model --by task --html table.html
    """
    from troth.api.calibrate import calibrate, compare_signals
    from troth.io.atomic import require_apart, write_text
    from troth.views.calibration import print_study

    for path in filter(None, (output, html)):
        require_apart(path, [*reports, *(labels or ())])
    if output and html and output.resolve() == html.resolve():
        raise InputError("-o and --html name the same file; give each its own.")
    if output and (str(output) == "-" or output.suffix.lower() in (".html", ".htm")):
        raise InputError(
            "-o takes the profile's file, such as profile.json; see --html and --json."
        )
    shared: dict[str, Any] = {"label": label, "invert": invert, "gold": gold, "grade": grade}
    shared |= {"group": group, "signals": signal, "by": by or (), "seed": seed}
    if by and output is None:
        study = compare_signals(reports, labels or None, **shared)
    else:
        shared["abstained"] = abstained.lower()
        profile = calibrate(
            reports,
            labels or None,
            max_error=max_error,
            confidence=confidence,
            field_errors=dict(map(_field_bound, field_error or ())),
            reject=reject,
            random=not not_random,
            **shared,
        )
        assert profile.study is not None
        study = profile.study
        if output is not None:
            profile.save(output)
    if html is not None:
        write_text(html, study.to_html())
    if as_json:
        print_line(study.to_json().encode())
    else:
        print_study(study)
    for note in study.notes:
        warn(note)
    for what, written in (("profile", output), ("report", html)):
        if written is not None:
            warn(f"Wrote the {what} to {written}.")
    if output is None and not by:
        warn("To keep the profile, add -o profile.json.")


def _field_bound(pair: str) -> tuple[str, float]:
    pattern, _, bound = pair.rpartition("=")
    try:
        return pattern.strip(), float(bound)
    except ValueError:
        raise InputError(
            f"--field-error takes PATTERN=SHARE, as in '/meds/*/dose=0.01'; it got {pair!r}."
        ) from None
