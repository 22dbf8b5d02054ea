"""`troth memory`: keep solved problems, and see which a question would be shown."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from troth.cli import memory_options, model_options, options
from troth.cli.options import flag
from troth.cli.running import print_line, warn
from troth.errors import InputError, StepError

if TYPE_CHECKING:
    from troth.api.memory import Hit, Memory
    from troth.io.rows import BrokenRow
    from troth.sources.memory.rows import Given

app = typer.Typer(
    no_args_is_help=True,
    rich_markup_mode=None,
    help="Keep solved problems, to show a model as examples.\n\n\b\nExample:\n"
    "  troth memory add solved.csv --memory mem\n"
    '  troth ask "Which city has the most shops?" --draft memory --memory mem --model gpt-4o-mini',
)

_PROBLEMS_SHOWN = 10


Folder = Annotated[Path, typer.Option("--memory", metavar="DIR", help="The folder of the memory.")]
Table = Annotated[
    Path,
    typer.Argument(
        metavar="FILE", help="JSON Lines, JSON, CSV, TSV, Parquet or Excel; - is standard input."
    ),
]
Columns = Annotated[
    list[str] | None,
    flag("FIELD=NAME", "Say which column holds a field, as in question=problem."),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON Lines.")]


@app.command()
def learn(
    file: Table,
    memory: Folder,
    model: model_options.ModelName = None,
    gold: Annotated[
        str | None,
        flag("COLUMN", "The reference answers. Without them, agreement between attempts decides."),
    ] = None,
    grade: Annotated[
        str | None,
        flag("NAME", "numeric, exact, token-f1, set-f1 or meaning. Default: numeric or exact."),
    ] = None,
    samples: Annotated[int, flag("N", "Attempts at each question. Default: 5.")] = 5,
    min_agreement: Annotated[
        float | None,
        flag("SHARE", "Without --gold: the share of attempts that must agree. Default: 0.6."),
    ] = None,
    temperature: Annotated[float, flag("T", "Of the attempts. Default: 0.7.")] = 0.7,
    system: Annotated[str | None, flag("TEXT", "Your own instructions to the model.")] = None,
    column: Columns = None,
    max_tokens: Annotated[int | None, flag("N", "A cap on the length of each reply.")] = None,
    max_calls: model_options.MaxCalls = None,
    base_url: model_options.BaseUrl = None,
    cache: model_options.Cache = None,
    concurrency: model_options.Concurrency = None,
    timeout: model_options.Timeout = None,
) -> None:
    """Try each question, and keep the reasoning that comes out right.

    Run the same command again to go on after a stop, or to repeat the questions that failed.

    \b
    Example:
      troth memory learn problems.csv --gold answer --model gpt-4o-mini --memory mem
    """
    from troth.views.memory import learning_progress
    from troth.views.wording import counted

    writer = model_options.build_model(
        model, base_url=base_url, cache=cache, concurrency=concurrency, timeout=timeout
    )
    if writer is None:
        raise InputError("Learning needs a model: add --model NAME.")
    opened = _open(memory, exists=False)
    with learning_progress() as on_progress:
        result = opened.learn(
            file,
            model=writer,
            gold=gold,
            grade=grade,
            samples=samples,
            min_agreement=min_agreement,
            temperature=temperature,
            columns=options.column_map(column, "question=problem"),
            system=system,
            max_tokens=max_tokens,
            max_calls=max_calls,
            on_progress=on_progress,
        )
    kept = counted(result.kept, "rationale" if gold else "unconfirmed rationale")
    print(
        f"{memory}: {_size(opened)}. Kept {kept}. Questions: {result.solved:,} "
        f"{'solved' if gold else 'agreed on'}, {result.unsolved:,} not, "
        f"{result.skipped:,} tried before."
    )
    for warning in result.warnings:
        warn(f"warning: {warning}")
    _conclude(result.problems)


@app.command()
def add(
    file: Table,
    memory: Folder,
    column: Columns = None,
    replace: Annotated[
        bool, typer.Option("--replace", help="Let a row take the id of a different question.")
    ] = False,
) -> None:
    """Store rows of question with any of answer, rationale and equations.

    A row keeps its id. Adding a file again takes up its changes, and stores nothing twice.

    \b
    Example:
      troth memory add examples/sql-memory.csv --memory mem
    """
    opened = _open(memory, exists=False)
    columns = options.column_map(column, "rationale=working")
    result = opened.add(file, columns=columns, replace=replace)
    print(
        f"{memory}: {_size(opened)}. Rows: {result.added:,} added, {result.replaced:,} replaced, "
        f"{result.unchanged:,} unchanged."
    )
    _conclude(result.problems)


@app.command()
def search(
    memory: Folder,
    question: Annotated[str | None, typer.Argument(metavar="QUESTION", show_default=False)] = None,
    file: Annotated[Path | None, flag("FILE", "A table of questions, not just one.")] = None,
    examples: memory_options.Examples = None,
    retrieval: memory_options.Retrieval = None,
    exclude_same: Annotated[
        bool, typer.Option("--exclude-same", help="Never give the question itself as a hit.")
    ] = False,
    as_json: AsJson = False,
    column: Columns = None,
    model: model_options.ModelName = None,
    max_calls: model_options.MaxCalls = None,
    base_url: model_options.BaseUrl = None,
    cache: model_options.Cache = None,
    concurrency: model_options.Concurrency = None,
    timeout: model_options.Timeout = None,
) -> None:
    """Show the examples that a question would be given, best first.

    \b
    Examples:
      troth memory search "How many flights leave each airport?" --memory mem
      troth memory search --file questions.csv --memory mem --json
    """
    if (question is None) == (file is None) or not (file or (question or "").strip()):
        raise InputError("Give a question or --file FILE, and not both.")
    from contextlib import closing

    from troth.batch.stream import Lanes, in_order
    from troth.io.rows import BrokenRow
    from troth.protocols import Budget, Run
    from troth.sources.memory.rows import read_questions
    from troth.sources.memory.searching import Search

    lister = None
    if (retrieval or "").strip().lower() == "obfuscated":  # else the model is only a default
        lister = model_options.build_model(
            model, base_url=base_url, cache=cache, concurrency=concurrency, timeout=timeout
        )
    way = Search(
        memory, examples=examples, retrieval=retrieval, model=lister, exclude_same=exclude_same
    )
    budget, lanes = Budget(max_calls), getattr(lister, "concurrency", None) or 1

    async def find(given: "Given | BrokenRow") -> "tuple[Given, list[Hit]] | BrokenRow":
        if isinstance(given, BrokenRow):
            return given
        try:
            return given, (await way.find(given.question, Run(budget=budget)))[1]
        except StepError as error:
            return given.broken(error)

    rows = read_questions(file or [{"question": question}], options.column_map(column, "id=key"))
    problems = []
    with closing(in_order(Lanes(find, lanes).submit, rows, 2 * lanes)) as results:
        for found in results:
            if not isinstance(found, BrokenRow):
                _show(*found, as_json=as_json, headed=file is not None)
                continue
            problems.append(found.reason)
            if as_json:
                _print_json({"id": found.id, "hits": [], "error": found.reason})
    _conclude(problems)


@app.command("list")
def list_entries(
    memory: Folder,
    unconfirmed: Annotated[
        bool, typer.Option("--unconfirmed", help="Only those that no reference has confirmed.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """List the entries, oldest first.

    \b
    Example:
      troth memory list --memory mem --unconfirmed
    """
    from troth.views.memory import entry_line

    opened = _open(memory)
    for entry in opened:
        if unconfirmed and entry.confirmed:
            continue
        if as_json:
            _print_json(entry.model_dump())
        else:
            print_line(f"{entry_line(entry.model_dump())}\n".encode())
    warn(f"{memory}: {_size(opened)}.")


@app.command()
def forget(
    memory: Folder,
    ids: Annotated[list[str] | None, typer.Argument(metavar="ID", show_default=False)] = None,
    unconfirmed: Annotated[
        bool, typer.Option("--unconfirmed", help="Every entry that no reference has confirmed.")
    ] = False,
    everything: Annotated[
        bool, typer.Option("--all", help="Every entry, and which questions were tried.")
    ] = False,
) -> None:
    """Erase entries.

    \b
    Example:
      troth memory forget 17 "17#2" --memory mem
    """
    if not (ids or unconfirmed or everything):
        raise InputError(
            "Say what to forget: ids from `troth memory list`, --unconfirmed or --all."
        )
    opened = _open(memory)
    count = opened.forget(ids or (), unconfirmed=unconfirmed, everything=everything)
    print(f"{memory}: {_size(opened)}. Forgot {count:,}.")


@app.command()
def export(
    memory: Folder,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            metavar="FILE",
            help=".jsonl, .json, .csv, .tsv or .parquet. Default: standard output.",
        ),
    ] = None,
) -> None:
    """Write every entry to a table that `troth memory add` reads back.

    \b
    Example:
      troth memory export --memory mem -o memory.csv
    """
    if output is None or str(output) == "-":
        list_entries(memory, as_json=True)
    else:
        warn(f"Wrote {_entries(_open(memory).export(output))} to {output}.")


def _open(folder: Path, *, exists: bool = True) -> "Memory":
    from troth.api.memory import Memory
    from troth.sources.memory.store import Store

    if exists:
        Store(folder.expanduser()).require()
    return Memory(folder)


def _show(given: "Given", hits: "Sequence[Hit]", *, as_json: bool, headed: bool) -> None:
    from troth.views.memory import print_hits

    if as_json:
        found = [hit.model_dump() for hit in hits]
        _print_json({"id": given.row.id, "question": given.question, "hits": found})
    else:
        heading = f"{given.row.id}: {given.question}" if headed else None
        print_hits([(hit.model_dump(), hit.worked()) for hit in hits], heading)


def _print_json(value: Any) -> None:
    print_line(json.dumps(value, ensure_ascii=False).encode() + b"\n")


def _size(memory: "Memory") -> str:
    return _entries(len(memory))


def _entries(count: int) -> str:
    return f"{count:,} {'entry' if count == 1 else 'entries'}"


def _conclude(problems: Sequence[str]) -> None:
    from troth.views.wording import counted

    if not problems:
        return
    shown = problems[:_PROBLEMS_SHOWN]
    first = f"; the first {len(shown)}" if len(shown) < len(problems) else ""
    warn("\n  ".join([f"{counted(len(problems), 'row')} failed{first}:", *shown]))
    raise typer.Exit(3)
