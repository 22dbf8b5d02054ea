"""Turns whatever a caller has as sources into `Source` objects."""

from collections import Counter
from collections.abc import Iterable, Mapping
from os import PathLike
from typing import Any

from troth import limits
from troth.errors import InputError
from troth.io.values import as_text, is_blank, plain
from troth.report import Source

_TEXT = ("page_content", "pageContent", "text", "content")
_ID = ("id", "doc_id", "document_id", "chunk_id")
_URI = ("uri", "url", "source", "link")
_ABOUT_A_TEXT = {*_TEXT, *_ID, *_URI, "role", "title", "metadata", "meta", "score", "type", "page"}


def as_sources(value: Any) -> tuple[Source, ...]:
    """One source or a list of them: text, a `Source`, a document, or any JSON value.

    A document is an object with `text` or `page_content`, as LangChain's and LlamaIndex's are. Any
    other object is data, and its JSON is the text. A source with no id takes its position, from 0.
    Empty ones are left out, and a repeated id gains `#2`, `#3` and so on.
    """
    found: list[Source] = []
    for position, item in enumerate(_items(value)):
        limits.require_within(position + 1, limits.SOURCES, "or more sources in one row")
        source = _source(item, str(position))
        if source.text.strip():
            found.append(source)
    return with_distinct_ids(found)


def with_distinct_ids(sources: Iterable[Source]) -> tuple[Source, ...]:
    """Evidence names its source by id, so no two may share one."""
    by_id: dict[str, Source] = {}
    repeats: Counter[str] = Counter()
    for source in sources:
        name = source.id
        while name in by_id:
            repeats[source.id] += 1
            name = f"{source.id}#{repeats[source.id] + 1}"
        by_id[name] = source if name == source.id else source.model_copy(update={"id": name})
    return tuple(by_id.values())


def _items(value: Any) -> Iterable[Any]:
    if hasattr(value, "columns"):
        raise InputError("sources is a data frame; pass one column of it, or a list of its rows.")
    single = isinstance(value, str | bytes | Mapping) or hasattr(value, "model_dump")
    return [value] if single or not isinstance(value, Iterable) else value


def _source(item: Any, position: str) -> Source:
    if isinstance(item, Source):
        return item.model_copy(update={"text": as_text(item.text)})
    if isinstance(item, PathLike):
        raise InputError(f"A source is text, and {item} is a path; pass its read_text().")
    if isinstance(item, tuple) and len(item) == 2 and hasattr(item[0], "page_content"):
        item = item[0]  # a vector store's (document, score)
    fields = _fields(item)
    text = _first(fields, _TEXT)
    if not isinstance(text, str) or not _is_document(fields):
        return Source(id=position, text=as_text(item))
    about = fields.get("metadata")
    fields = {**about, **_present(fields)} if isinstance(about, dict) else fields
    title = {"title": as_text(fields["title"])} if fields.get("title") else {}
    return Source(
        id=as_text(_first(fields, _ID)) or position,
        role=as_text(fields.get("role")) or None,
        uri=as_text(_first(fields, _URI)) or None,
        text=text,
        **title,
    )


def _fields(item: Any) -> dict[str, Any]:
    if isinstance(item, Mapping):
        serialised = "lc" in item and isinstance(item.get("kwargs"), Mapping)  # LangChain's dumpd
        return plain(item["kwargs"] if serialised else item)
    if any(isinstance(getattr(item, name, None), str) for name in _TEXT):
        if hasattr(item, "model_dump") and not hasattr(item, "metadata"):
            return plain(item)
        return plain({name: getattr(item, name) for name in _ABOUT_A_TEXT if hasattr(item, name)})
    _require_data(item)
    return {}


def _require_data(item: Any) -> None:
    data = isinstance(item, str | bytes | int | float | list | tuple | None)
    if not data and not hasattr(item, "model_dump") and not hasattr(item, "tolist"):
        raise InputError(
            f"A source cannot be a {type(item).__name__}. "
            "Pass text, a dict, or an object with `text` or `page_content`."
        )


def _is_document(fields: Mapping[str, Any]) -> bool:
    """A record such as {"text": "Great!", "stars": 5} is data: its other fields are facts too."""
    named = any(name in fields for name in (*_ID, "page_content", "pageContent", "metadata"))
    return named or fields.keys() <= _ABOUT_A_TEXT


def _present(fields: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if not is_blank(value)}


def _first(fields: Mapping[str, Any], names: Iterable[str]) -> Any:
    return next((fields[name] for name in names if fields.get(name) is not None), None)
