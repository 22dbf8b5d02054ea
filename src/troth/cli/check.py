"""`troth check`: answers against their sources."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from troth.cli import model_options, options, source_options
from troth.cli.batch_options import BatchFlags
from troth.cli.jobs import run_tables
from troth.cli.running import Delivery, run_one
from troth.errors import InputError


def command(
    files: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="FILE",
            help="Rows with an answer and its sources: JSON Lines, JSON, CSV, TSV, Parquet or "
            "Excel; a folder of those; or the input and output files of an OpenAI batch. "
            "Leave it out, or give -, to read standard input.",
        ),
    ] = None,
    answer: Annotated[
        str | None, typer.Option(metavar="TEXT", help="Check this one answer, not a file.")
    ] = None,
    question: Annotated[
        str | None, typer.Option(metavar="TEXT", help="With --answer: what was asked.")
    ] = None,
    source: options.SourceFiles = None,
    output: options.Output = None,
    as_json: options.AsJson = False,
    checker: Annotated[
        str,
        typer.Option(
            metavar="NAME",
            help="full; small; fast, which needs no download; llm or cascade, with --model; or a "
            "folder from `troth train checker`.",
        ),
    ] = "full",
    column: options.Columns = None,
    source_roles: options.SourceRoles = None,
    fail_under: options.FailUnder = None,
    no_text: options.NoText = False,
    profile: options.ProfileFile = None,
    index: source_options.Index = None,
    rerank: source_options.Rerank = False,
    web: source_options.Web = False,
    searxng: source_options.Searxng = None,
    model: model_options.ModelName = None,
    base_url: model_options.BaseUrl = None,
    max_calls: model_options.MaxCalls = None,
    cache: model_options.Cache = None,
    concurrency: model_options.Concurrency = None,
    timeout: model_options.Timeout = None,
    *,
    batch: BatchFlags,
) -> None:
    """Check answers against their sources, and mark the words that are wrong.

    Files from ragas, deepeval and LangChain, and chat logs, need no flags.

    \b
    Examples:
      troth check answers.jsonl -o report.html
      troth check log.csv --column answer=reply --fail-under 0.5
      troth check million.parquet -o reports.parquet --resume
      troth check --answer "It opened in 1898." --source tower.txt
    """
    from troth.api.check import checking
    from troth.io.values import as_text
    from troth.pipeline import Pipeline
    from troth.protocols import Row

    files, documents = files or [], source or []
    if answer is None:
        files = _tables(files, question)
    elif batch.typed & {"--column", "--source-roles"} or (files and not documents):
        raise InputError("--answer checks one answer against --source FILE; it takes no table.")
    else:
        batch.require_unused()
        documents += files  # `--source docs/*.md` leaves all but the first here
    inputs = [*files, *documents, profile, source_options.corpus_record(index)]
    delivery = Delivery(output, as_json, no_text, fail_under, inputs)
    required = ["answer"] if index or web else ["answer", "sources"]
    layout = options.build_layout(column, documents, source_roles, required=required)

    def build() -> Pipeline:
        retriever = source_options.build_retriever(index, rerank, web, searxng)
        judge = model_options.build_model(
            model, base_url=base_url, cache=cache, concurrency=concurrency, timeout=timeout
        )
        return checking(checker, judge, profile, retriever)

    if answer is not None:
        row = Row(as_text(answer), layout.sources, as_text(question) or None)
        run_one(build(), row, delivery, max_calls=max_calls)
    run_tables(build, files, layout, delivery, batch)


def _tables(files: list[Path], question: str | None) -> list[Path]:
    if question is not None:
        raise InputError("--question goes with --answer; a file has its questions in a column.")
    if not files and sys.stdin.isatty():
        raise InputError("Give a FILE of answers, or --answer TEXT --source FILE. See --help.")
    return files or [Path("-")]
