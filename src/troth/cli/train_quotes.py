"""`troth train quotes`"""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from troth.cli import model_options, options
from troth.cli.groups import Group
from troth.cli.options import flag
from troth.errors import InputError, import_extra

if TYPE_CHECKING:
    from troth.training.quotes import Tuned

_FAILURES_SHOWN = 5


def _numbers(
    samples: Annotated[int | None, flag("N", "Answers to each prompt. Default: 32.")] = None,
    temperature: Annotated[float | None, flag("T", "For sampling. Default: 0.7.")] = None,
    max_tokens: Annotated[int | None, flag("N", "In each answer. Default: 256.")] = None,
    quip_gap: Annotated[
        float | None, flag("SHARE", "A pair's QUIPs differ by more than this. Default: 0.1.")
    ] = None,
    length_gap: Annotated[
        float | None, flag("SHARE", "A pair's lengths differ by less than this. Default: 0.1.")
    ] = None,
    beta: Annotated[
        float | None, flag("B", "Higher keeps the model closer to its start. Default: 0.1.")
    ] = None,
    sft_weight: Annotated[
        float | None, flag("W", "Also imitate the chosen answers; 0 is DPO alone. Default: 1.")
    ] = None,
    epochs: Annotated[int | None, flag("N", "Passes over the pairs. Default: 1.")] = None,
    learning_rate: Annotated[float | None, flag("RATE", "Default: 5e-5.")] = None,
    batch_size: Annotated[int | None, flag("N", "Pairs in one step. Default: 8.")] = None,
    lora_rank: Annotated[int | None, flag("N", "Default: 16.")] = None,
    seed: Annotated[int | None, flag("N", "For all draws. Default: 0.")] = None,
) -> dict[str, Any]:
    return {name: value for name, value in locals().items() if value is not None}


def command(
    file: Annotated[
        Path | None,
        typer.Argument(
            metavar="[FILE]",
            help="Rows with a question, and optionally sources; or a .txt file, one a line.",
        ),
    ] = None,
    *,
    model: Annotated[str, flag("hf:NAME", "The model to tune: hf:ORG/NAME or hf:FOLDER.")],
    output: Annotated[Path, flag("DIR", "Keep the work and the model here.", "--output", "-o")],
    index: Annotated[Path | None, flag("DIR", "The corpus to quote, from `troth index`.")] = None,
    source: options.SourceFiles = None,
    openings: Annotated[
        int | None, flag("N", "Cut this many openings from the corpus, to continue from memory.")
    ] = None,
    closed_book: Annotated[
        bool, typer.Option("--closed-book", help="Show no passages: the model knows the corpus.")
    ] = False,
    passages: Annotated[int, flag("N", "Passages that a search gives the model. Default: 5.")] = 5,
    system: Annotated[str | None, flag("TEXT", "Your own instructions to the model.")] = None,
    prompt: Annotated[
        list[str] | None, flag("NAME=FILE", "Replace draft, draft-sources or continue.")
    ] = None,
    pairs_only: Annotated[
        bool, typer.Option("--pairs-only", help="Stop at pairs.jsonl. Any --model will then do.")
    ] = False,
    sampler: Annotated[
        str | None, flag("NAME", "Sample from this copy of the model on a server, for speed.")
    ] = None,
    base_url: model_options.BaseUrl = None,
    numbers: Annotated[dict[str, Any], Group(_numbers)],
    column: options.Columns = None,
    max_calls: model_options.MaxCalls = None,
    concurrency: model_options.Concurrency = None,
    timeout: model_options.Timeout = None,
) -> None:
    """Teach a model to quote a corpus word for word, without labels.

    It samples answers, scores how much each quotes, pairs a better with a worse one of like length,
    and trains on the pairs. Run the same command again to go on after an interruption.

    \b
    Examples:
      troth train quotes questions.csv --index corpus --model hf:ORG/NAME -o tuned
      troth train quotes --openings 2000 --index corpus --model hf:ORG/NAME -o tuned
      troth ask "How long is the warranty?" --index corpus --model hf:tuned
    """
    from troth.sources.documents import read_text
    from troth.training.quotes import TuningOptions, train_quotes
    from troth.training.quotes.prompts import read_questions
    from troth.views.progress import progress

    chosen = TuningOptions(**numbers)
    if file is None and (column or source or closed_book):
        raise InputError("--column, --source and --closed-book go with a file of questions.")
    if model.startswith("hf:") and not pairs_only:
        import_extra("trl", "train")  # before a sampler asks for the smaller [local] extra
    layout = options.build_layout(column, source, required=("question",))
    writer: Any = sampler or model
    if not writer.startswith("hf:") or (base_url, concurrency, timeout) != (None, None, None):
        writer = model_options.build_model(
            writer, base_url=base_url, concurrency=concurrency, timeout=timeout
        )
    tuned = train_quotes(
        None if file is None else read_questions(file, layout),
        output=output,
        model=model,
        index=index,
        openings=openings,
        closed_book=closed_book,
        passages=passages,
        system=system,
        prompts={
            name: read_text(path) for name, path in model_options.prompt_files(prompt or ()).items()
        },
        sampler=writer,
        pairs_only=pairs_only,
        options=chosen,
        max_calls=max_calls,
        progress=progress,
    )
    _show(tuned)
    if tuned.failures:
        raise typer.Exit(3)


def _show(tuned: "Tuned") -> None:
    from troth.views.safe import one_line
    from troth.views.wording import counted

    if tuned.prompts:
        print(
            f"Sampled answers to {counted(tuned.prompts, 'prompt')}. Mean QUIP {tuned.quip:.2f}; "
            f"of each prompt's best, {tuned.best_quip:.2f}."
        )
        print(f"{counted(tuned.pairs, 'pair')} in {tuned.pairs_file}.")
    if tuned.model is not None:
        steps = counted(len(tuned.losses), "step")
        print(f"Trained for {steps}. Use it with --model {tuned.model}")
    notes = [one_line(reason, 300) for reason in tuned.failures[:_FAILURES_SHOWN]]
    if tuned.failures:
        notes += [
            f"{counted(len(tuned.failures), 'prompt')} could not be sampled; run again to retry."
        ]
    if tuned.left_out:
        notes += [
            f"Left out {counted(tuned.left_out, 'prompt')}: repeated, or no passage was found."
        ]
    for note in notes:
        print(f"troth: {note}", file=sys.stderr)
