"""`troth.BatchMapper`: Troth as one step of your own Ray Data pipeline."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from troth.api.asking import Asking
from troth.api.check import checking
from troth.api.extract import extracting
from troth.api.quote import quoting
from troth.api.score import scoring
from troth.batch.mapper import FIELDS, Columns, Mapper
from troth.batch.runner import Plan
from troth.errors import InputError
from troth.io.layout import Layout
from troth.io.sources import as_sources
from troth.pipeline import Pipeline
from troth.protocols import Row

_COMMANDS = ("check", "score", "ask", "extract", "quote")


class BatchMapper(Mapper):
    """The callable behind `--ray`, for `Dataset.map_batches`. Each actor loads its models once.

    It takes a batch in any of Ray's formats, and returns it as an Arrow table with `troth_verdict`,
    `troth_trust`, `troth_route` and so on. `troth_report` is the whole report, as JSON.

    Args:
        command: "check", "score", "ask", "extract" or "quote".
        columns: The column for a field, where Troth does not know its name: `{"answer": "reply"}`.
            For "extract", the document is the field `sources`, by default in the column `text`.
        sources: Sources for every row, beside the row's own.
        prefix: What the new columns' names start with.
        concurrency: How many rows each actor has in work at once.
        options: The arguments of the command's function that hold for every row, such as
            `checker`, `model`, `profile` and `index`.
    """

    def __init__(
        self,
        command: str = "check",
        *,
        columns: Mapping[str, str] | None = None,
        sources: Any = None,
        prefix: str = "troth_",
        concurrency: int = 8,
        **options: Any,
    ) -> None:
        if command not in _COMMANDS:
            raise InputError(f"There is no command {command!r}. Choose {', '.join(_COMMANDS)}.")
        if "max_calls" in options:
            raise InputError("Actors cannot share max_calls here. The command can, with --ray.")
        layout = partial(Layout, columns or {}, as_sources(sources))
        build: Callable[[], Pipeline]
        if command == "check":
            required = ["answer", "sources"] if options.get("index") is None else ["answer"]
            build, table = partial(checking, **options), Columns(layout(required=required), prefix)
        elif command == "score":
            unset: dict[str, Any] = dict.fromkeys(("model", "signals", "samples", "profile"))
            options.setdefault("checker", "full")
            build = partial(scoring, **(unset | options))
            table = Columns(layout(["tool"], ["answer"]), prefix)
        elif command == "quote":
            build = partial(quoting, **options)
            table = Columns(layout(required=["answer"]), prefix, (*FIELDS, "signals.quip"))
        elif command == "ask":
            asking = Asking(**options)
            build, usable = asking.pipeline, partial(_askable, asking)
            table = Columns(layout(required=()), prefix, ("answer", *FIELDS), usable)
        else:
            build = partial(extracting, **options)
            named = dict(columns or {})
            named["sources"] = named.pop("text", named.get("sources", "text"))
            documents = Layout(named, required=())
            table = Columns(documents, prefix, ("answer", *FIELDS), _document)
        super().__init__(Plan(build, rows_at_once=concurrency), table)


def _askable(asking: Asking, row: Row) -> Row:
    asking.require_usable(row)
    return row


def _document(row: Row) -> Row:
    return Row(id=row.id, sources=row.sources)
