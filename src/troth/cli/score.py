"""`troth score`: confidence in answers that exist already."""

import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from troth.cli import model_options, options
from troth.cli.batch_options import BatchFlags
from troth.cli.jobs import run_tables
from troth.cli.options import flag
from troth.cli.running import Delivery, run_one
from troth.errors import InputError


def command(
    words: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="FILE",
            help="Rows with an answer, and a question, messages or samples: JSON Lines, JSON, "
            "CSV, TSV, Parquet or Excel; a folder of those; or the input and output files of an "
            "OpenAI batch. Leave it out, or give -, to read standard input.",
        ),
    ] = None,
    answer: Annotated[str | None, flag("TEXT", "Score this one answer, not a file.")] = None,
    question: Annotated[str | None, flag("TEXT", "With --answer: what was asked.")] = None,
    signal: Annotated[
        list[str] | None,
        flag(
            "NAME...",
            "verbal, consistency, hybrid, semantic, selfcheck, logprob or p_true. "
            "Default: consistency and verbal, with selfcheck for prose.",
        ),
    ] = None,
    output: options.Output = None,
    as_json: options.AsJson = False,
    model: model_options.ModelName = None,
    base_url: model_options.BaseUrl = None,
    samples: Annotated[
        int | None, flag("N", "Samples to draw for a row that has none. Default: 5.")
    ] = None,
    temperature: Annotated[float, flag("T", "For drawing samples. Default: 0.7.")] = 0.7,
    max_tokens: Annotated[int | None, flag("N", "A cap on the length of each reply.")] = None,
    schema: Annotated[
        Path | None, flag("FILE", "The JSON schema of the answers, for rows that have none.")
    ] = None,
    source: options.SourceFiles = None,
    checker: Annotated[
        str, flag("NAME", "For rows with sources: as in `troth check`, or none. Default: full.")
    ] = "full",
    source_roles: Annotated[
        str, flag("ROLES", "The turns of a chat log that count as sources. Default: tool.")
    ] = "tool",
    column: options.Columns = None,
    fail_under: options.FailUnder = None,
    no_text: options.NoText = False,
    profile: options.ProfileFile = None,
    max_calls: model_options.MaxCalls = None,
    cache: model_options.Cache = None,
    concurrency: model_options.Concurrency = None,
    timeout: model_options.Timeout = None,
    *,
    batch: BatchFlags,
) -> None:
    """Say how confident each answer is, and each field of a JSON answer.

    Rows that have `samples`, other answers to the same question, need no model.

    \b
    Examples:
      troth score samples.jsonl -o report.html
      troth score answers.csv --model gpt-4o-mini --signal consistency p_true
      troth score records.jsonl --model gpt-4o-mini --schema record.json --cache replies
      troth score --question "Who wrote Emma?" --answer "Jane Austen" --model gpt-4o-mini
    """
    from troth.api.score import scoring
    from troth.io.values import as_text
    from troth.measure.confidence import SIGNALS
    from troth.pipeline import Pipeline
    from troth.protocols import Row

    # `--signal verbal hybrid` leaves all but the first name among the arguments.
    more = [word for word in words or () if signal and word.lower().strip(",") in SIGNALS]
    files = _tables([word for word in words or () if word not in more], answer, question)
    delivery = Delivery(
        output, as_json, no_text, fail_under, [*files, schema, profile, *(source or ())]
    )
    layout = options.build_layout(column, source, source_roles, required=["answer"])
    signals = [*(signal or ()), *more]
    drawing = {"temperature": temperature, "max_tokens": max_tokens, "schema": schema}

    def build() -> Pipeline:
        sampler = model_options.build_model(
            model, base_url=base_url, cache=cache, concurrency=concurrency, timeout=timeout
        )
        return scoring(sampler, signals, samples, checker, profile, **drawing)

    if files:
        run_tables(build, files, layout, delivery, batch)
    batch.require_unused()
    pipeline = build()
    if model is None or not question:
        raise InputError("--answer needs --question TEXT and --model NAME.")
    row = Row(as_text(answer), layout.sources, as_text(question))
    run_one(pipeline, row, delivery, max_calls=max_calls)


def _tables(files: list[str], answer: str | None, question: str | None) -> list[Path]:
    if answer is not None:
        if files:
            raise InputError(f"--answer scores one answer; it takes no FILE, but got {files[0]}.")
        return []
    if question is not None:
        raise InputError("--question goes with --answer; a file has its questions in a column.")
    if len(files) > 1 and not all(map(os.path.exists, files)):
        raise InputError(f"Score one file at a time; {files[1]!r} is a second, or is no signal.")
    if not files and sys.stdin.isatty():
        raise InputError("Give a FILE of answers, or --question TEXT --answer TEXT. See --help.")
    return [Path(name) for name in files or ["-"]]
