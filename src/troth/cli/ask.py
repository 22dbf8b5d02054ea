"""`troth ask`: draft an answer, revise it, measure it and decide."""

import os
from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from troth.cli import decoding_options, memory_options, model_options, options, source_options
from troth.cli.batch_options import BatchFlags
from troth.cli.groups import Group
from troth.cli.jobs import open_tables, run_job
from troth.cli.options import flag
from troth.cli.running import Delivery, run_one
from troth.errors import InputError

if TYPE_CHECKING:
    from troth.io.rows import BrokenRow
    from troth.protocols import Row


_LOOK_AHEAD = 100  # rows that may be unusable before the whole file is taken to be


def command(
    words: Annotated[
        list[str] | None, typer.Argument(metavar="QUESTION", help="What to ask, in quotes.")
    ] = None,
    *,
    file: Annotated[
        Path | None,
        flag("FILE", "Rows with a question, and optionally sources or an answer; - reads stdin."),
    ] = None,
    answer: Annotated[str | None, flag("TEXT", "Revise this answer, in place of a draft.")] = None,
    source: options.SourceFiles = None,
    index: source_options.Index = None,
    rerank: source_options.Rerank = False,
    web: source_options.Web = False,
    searxng: source_options.Searxng = None,
    passages: Annotated[int, flag("N", "Passages that a search gives the model. Default: 5.")] = 5,
    model: model_options.ModelName = None,
    base_url: model_options.BaseUrl = None,
    system: Annotated[str | None, flag("TEXT", "Your own instructions to the model.")] = None,
    draft: Annotated[
        str | None,
        flag(
            "METHOD",
            "How to write the first answer: plain, quote or memory; "
            "for hf: models also kcts, kwd, fudge, nado or cad.",
        ),
    ] = None,
    candidates: Annotated[int | None, flag("N", "For quote: answers to choose among.")] = None,
    decoding: Annotated[dict[str, Any], Group(decoding_options.flags)],
    remembering: Annotated[dict[str, Any], Group(memory_options.flags)],
    revise: Annotated[
        list[str] | None,
        flag(
            "METHODS",
            "cove (Chain-of-Verification), repair, cove,repair or none. "
            "Default: repair where there is evidence, and cove where there is none.",
        ),
    ] = None,
    cove: Annotated[
        str | None, flag("VARIANT", "joint, two-step, factored, or factor-revise (the default).")
    ] = None,
    plan: Annotated[
        str | None, flag("HOW", "For cove: open questions (the default), or template, for lists.")
    ] = None,
    verify_with: Annotated[
        str | None,
        flag("WHAT", "For cove: model, sources or agent. Default: sources, if there are any."),
    ] = None,
    max_questions: Annotated[int | None, flag("N", "For cove. Default: 10.")] = None,
    max_searches: Annotated[
        int | None, flag("N", "The agent's tries for each question. Default: 3.")
    ] = None,
    search_seconds: Annotated[
        float | None, flag("SECONDS", "The agent's time for each question. Default: 120.")
    ] = None,
    protect: Annotated[
        list[str] | None,
        flag("REGEX", "Text that is never edited, and goes to review instead. Repeat for more."),
    ] = None,
    prompt: Annotated[
        list[str] | None, flag("NAME=FILE", "Replace one of the prompts. Repeat for more.")
    ] = None,
    checker: Annotated[str, flag("NAME", "As in `troth check`. Default: full.")] = "full",
    signal: Annotated[
        list[str] | None,
        flag("NAME...", "Confidence signals to measure too, as in `troth score`."),
    ] = None,
    samples: Annotated[int | None, flag("N", "Samples to draw for --signal. Default: 5.")] = None,
    profile: options.ProfileFile = None,
    output: options.Output = None,
    as_json: options.AsJson = False,
    column: options.Columns = None,
    source_roles: options.SourceRoles = None,
    fail_under: options.FailUnder = None,
    no_text: options.NoText = False,
    max_tokens: Annotated[int | None, flag("N", "A cap on the length of each reply.")] = None,
    max_calls: model_options.MaxCalls = None,
    cache: model_options.Cache = None,
    concurrency: model_options.Concurrency = None,
    timeout: model_options.Timeout = None,
    batch: BatchFlags,
) -> None:
    """Answer a question, fix what is wrong in the answer, and check the result.

    \b
    Examples:
      troth ask "How long is the warranty?" --index corpus --model gpt-4o-mini
      troth ask "Name some painters born in Paris" --model gpt-4o-mini --plan template
      troth ask --answer "It opened in 1898." --source tower.txt
      troth ask --file questions.csv --index corpus --model gpt-4o-mini -o answers.html
    """
    from troth.api.ask import Asking
    from troth.io.values import as_text
    from troth.measure.confidence import SIGNALS
    from troth.protocols import Row
    from troth.revise.cove import CoveOptions
    from troth.views.steps import print_answer, print_step

    words, signal = _with_stray_names(words or [], signal, SIGNALS)
    words, revise = _with_stray_names(words, revise, ("cove", "repair"))
    question, source = _question_and_sources(words, source or [])
    if file is not None and (question is not None or answer is not None):
        raise InputError("--file has its questions and answers in columns; give no others with it.")
    if file is None and batch.typed & {"--column", "--source-roles"}:
        raise InputError("--column and --source-roles go with --file.")
    if verify_with in ("sources", "agent") and not (source or index or web or file):
        raise InputError(f"--verify-with {verify_with} needs --source, --index or --web.")
    if verify_with != "agent" and (max_searches, search_seconds) != (None, None):
        raise InputError("--max-searches and --search-seconds go with --verify-with agent.")
    if samples is not None and not signal:
        raise InputError("--samples goes with --signal NAME.")
    given: dict[str, Any] = {
        "variant": cove,
        "plan": plan,
        "verify_with": verify_with,
        "max_questions": max_questions,
        "max_searches": max_searches,
        "search_seconds": search_seconds,
    }
    given = {name: value for name, value in given.items() if value is not None}
    prompt_files = model_options.prompt_files(prompt or ())
    inputs = [file, profile, *source, *prompt_files.values(), source_options.corpus_record(index)]
    delivery = Delivery(output, as_json, no_text, fail_under, inputs)
    layout = options.build_layout(column, source, source_roles, required=())
    named = Asking(
        model=model,
        system=system,
        draft=draft,
        candidates=candidates,
        **decoding,
        **remembering,
        revise=revise or None,
        cove=CoveOptions(**given) if given else None,
        protect=protect or (),
        prompts={name: _read(path) for name, path in prompt_files.items()},
        passages=passages,
        checker=checker,
        signals=signal,
        samples=5 if samples is None else samples,
        profile=profile,
        max_tokens=max_tokens,
    )

    def loaded() -> Asking:
        writer = model_options.build_model(
            model, base_url=base_url, cache=cache, concurrency=concurrency, timeout=timeout
        )
        retriever = source_options.build_retriever(index, rerank, web, searxng)
        return replace(named, model=writer, index=retriever)

    if file is not None:
        tables, delivery = open_tables([file], layout, delivery)
        run_job(
            lambda: loaded().pipeline(),
            lambda: _checked_head(named.usable(tables()), file),
            delivery,
            batch,
            count=tables.count,
        )
    batch.require_unused()
    row = Row(answer and as_text(answer), layout.sources, as_text(question) or None)
    pipeline, live = loaded().pipeline_for(row), None if no_text else print_step
    run_one(pipeline, row, delivery, max_calls=max_calls, on_step=live, show=print_answer)


def _with_stray_names(
    words: list[str], given: list[str] | None, names: Collection[str]
) -> tuple[list[str], list[str] | None]:
    """`--signal verbal hybrid` leaves all but the first name among the arguments."""
    if not given:
        return words, given
    stray = [word for word in words if word.lower().strip(",") in names]
    return [word for word in words if word not in stray], [*given, *stray]


def _question_and_sources(words: list[str], given: list[Path]) -> tuple[str | None, list[Path]]:
    """`--source docs/*.md` leaves all but the first file among the arguments."""
    # Unlike Path.is_file, this does not raise on a question too long to be a file's name.
    files = [word for word in words if given and os.path.isfile(word)]  # noqa: PTH113
    questions = [word for word in words if word not in files]
    if len(questions) > 1:
        raise InputError(
            f"Put the question in quotes; {questions[0]!r} and {questions[1]!r} came apart."
        )
    return next(iter(questions), None), [*given, *map(Path, files)]


def _checked_head(rows: "Iterator[Row | BrokenRow]", file: Path) -> "Iterator[Row | BrokenRow]":
    from troth.io.rows import BrokenRow

    broken: list[BrokenRow] = []
    for row in islice(rows, _LOOK_AHEAD):
        if not isinstance(row, BrokenRow):
            return chain(broken, [row], rows)
        broken.append(row)
    unused = ", ".join(map(repr, list(broken[0].extra)[:50]))
    hint = f" Its other columns: {unused}. Name one with --column question=NAME." if unused else ""
    raise InputError(f"Nothing in {file} can be asked: {broken[0].reason}{hint}")


def _read(path: Path) -> str:
    return options.read_sources([path])[0].text
