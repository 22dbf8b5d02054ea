"""A memory's entries in a terminal: the hits of a search, the list, and a draft's step."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any

from rich.console import Console
from rich.table import Table
from rich.text import Text

from troth.views.progress import progress
from troth.views.safe import one_line, safe

Fields = Mapping[str, Any]


def describe(fields: dict[str, Any]) -> tuple[str, list[Text]]:
    """The step of kind "memory", for `views.steps`."""
    lines = [Text(one_line(fields["query"], 300), "dim")] if fields.get("query") else []
    for example in fields.get("examples", ()):
        lines.append(Text.assemble(_label(example), " ", one_line(example["question"], 200)))
    if left_out := fields.get("left_out"):
        lines.append(Text(one_line(f"no room for {', '.join(left_out)}", 300), "yellow"))
    return "memory", lines or [Text("no examples", "yellow")]


def print_hits(hits: Iterable[tuple[Fields, str]], heading: str | None = None) -> None:
    """Each hit's fields come with the solution that a model would be shown."""
    grid = Table.grid(padding=(0, 2))
    grid.add_column(justify="right", style="dim", no_wrap=True)
    grid.add_column(overflow="fold")
    for hit, worked in hits:
        lines = [_label(hit), Text(safe(hit["question"])), Text(safe(worked), "green"), Text()]
        grid.add_row(f"{hit['score']:.2f}", Text("\n").join(lines))
    console = Console()
    if heading is not None:
        console.print(Text(safe(heading), "bold"))
    console.print(grid if grid.row_count else Text("Nothing found.\n", "yellow"))


def entry_line(entry: Fields) -> str:
    """Plain text, so that a long list is quick and can be searched with grep."""
    answer = f"  → {one_line(entry['answer'], 40)}" if entry["answer"] else ""
    mark = "" if entry["confirmed"] else "  (unconfirmed)"
    return f"{one_line(entry['id'], 200)}  {one_line(entry['question'])}{answer}{mark}"


@contextmanager
def learning_progress() -> Iterator[Callable[[int, int], None]]:
    """A bar that appears with the first question done, when the total is known."""
    with ExitStack() as stack:
        bar: list[Callable[[], None]] = []

        def advance(done: int, total: int) -> None:
            if not bar:
                bar.append(stack.enter_context(progress(total, "Questions")))
            bar[0]()

        yield advance


def _label(entry: Fields) -> Text:
    mark = "" if entry.get("confirmed", True) else " (unconfirmed)"
    return Text.assemble((one_line(entry["id"]), "cyan"), (mark, "yellow"))
