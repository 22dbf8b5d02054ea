"""The flags that name documents and places to search."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from troth.cli.options import column_map
from troth.errors import InputError

if TYPE_CHECKING:
    from troth.protocols import Retriever

Index = Annotated[
    Path | None,
    typer.Option("--index", metavar="DIR", help="Search this corpus, built by `troth index`."),
]
Rerank = Annotated[
    bool,
    typer.Option("--rerank", help="With --index: reorder the hits by meaning (a 23 MB model)."),
]
Web = Annotated[
    bool,
    typer.Option("--web", help="Search the web. This sends your text to search engines."),
]
Searxng = Annotated[
    str | None,
    typer.Option("--searxng", metavar="URL", help="With --web: use this SearXNG server, not ddgs."),
]
DocumentColumns = Annotated[
    list[str] | None,
    typer.Option(
        "--column",
        metavar="FIELD=NAME",
        help="Say which column of a table holds text, id or title, as in text=body.",
    ),
]


def document_columns(pairs: list[str] | None) -> dict[str, str]:
    return column_map(pairs, "text=body")


def corpus_record(index: Path | None) -> Path | None:
    """The one file of a corpus that has a report's suffix, so that no output may replace it."""
    if index is None:
        return None
    from troth.sources.generations import MANIFEST

    return index / MANIFEST


def build_retriever(
    index: Path | None = None, rerank: bool = False, web: bool = False, searxng: str | None = None
) -> "Retriever | None":
    """The places that the flags name, or None if they name none."""
    if rerank and index is None:
        raise InputError("--rerank reorders the hits of a corpus; add --index DIR.")
    if searxng is not None and not web:
        raise InputError("--searxng names the server for --web; add --web.")
    places: list[Retriever] = []
    if index is not None:
        from troth.sources.corpus import Corpus

        places.append(Corpus(index, rerank=rerank))
    if web:
        from troth.sources.web import WebSearch

        places.append(WebSearch(searxng))
    if not places:
        return None
    from troth.sources.load import as_retriever

    return as_retriever(places)
