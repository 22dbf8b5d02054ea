"""BM25 search over passages, on tantivy."""

import os
import shutil
import unicodedata
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory

import tantivy
from tantivy import Filter, Occur, Query

from troth.io.values import whole_characters
from troth.protocols import Source
from troth.sources.documents import Document
from troth.sources.generations import share
from troth.sources.passages import split_passages

VERSION = 1  # raise it when the fields, the analyser or the passages change
PASSAGE_CHARS = 1500
PAIR_WEIGHT = 0.2  # of two query words that stand side by side in the passage too

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}"  # searched by character and by pair
_FUNCTION_WORDS = """
a about an and any are as at be been but by can could did do does for from had has have he her his
how i if in into is it its many much of on or s she so than that the their them there these they
this those to was we were what when where which who whom whose why will with would you your
"""


def _analyzer() -> tantivy.TextAnalyzer:
    words = tantivy.Tokenizer.regex(rf"[{_UNSPACED}]|[\w--[_{_UNSPACED}]]+")
    builder = tantivy.TextAnalyzerBuilder(words).filter(Filter.remove_long(100))
    for step in (Filter.lowercase(), Filter.ascii_fold(), Filter.stemmer("english")):
        builder = builder.filter(step)
    return builder.build()


def _schema() -> tantivy.Schema:
    builder = tantivy.SchemaBuilder()
    builder.add_text_field("words", tokenizer_name="troth")
    builder.add_text_field("file", tokenizer_name="raw", index_option="basic")
    builder.add_bytes_field("passage", stored=True)
    return builder.build()


def passages_of(document: Document) -> Iterator[Source]:
    """The document's passages, each within one page and named after its file and place."""
    for page, offset, text in document.paged():
        spans = list(split_passages(text, PASSAGE_CHARS))
        for number, (start, end) in enumerate(spans, 1):
            place = document.place(page)
            yield Source.model_validate(
                {
                    "id": f"{place}, passage {number}" if len(spans) > 1 else place,
                    "uri": document.uri(page),
                    "text": text[start:end],
                    "title": document.title,
                    "page": page,
                    "offset": offset + start,
                }
            )


def write_index(
    folder: Path, documents: Iterable[Document], *, base: Path | None, without: Collection[str]
) -> tuple[int, int]:
    """Index `documents`, on top of the index in `base` less the files `without`.

    Returns how many passages it holds, and how many of the base's were deleted.
    """
    if base is None:
        folder.mkdir()
    else:
        shutil.copytree(base, folder, copy_function=share, ignore=shutil.ignore_patterns("*.lock"))
    index = tantivy.Index(_schema(), str(folder))
    index.config_reader("manual")
    index.register_tokenizer("troth", _analyzer())
    written = index.searcher().num_docs
    # One thread keeps the order of passages, and so the order of ties, the same from run to run.
    writer = index.writer(num_threads=1)
    for file in without:
        writer.delete_documents_by_term("file", file)
    for document in documents:
        for passage in passages_of(document):
            entry = tantivy.Document()
            entry.add_text("words", _normal(document.title or ""))
            entry.add_text("words", _normal(passage.text))
            entry.add_text("file", document.file)
            entry.add_bytes("passage", passage.model_dump_json().encode())
            writer.add_document(entry)
            written += 1
    writer.commit()
    writer.wait_merging_threads()
    index.reload()
    size = index.searcher().num_docs
    return size, written - size


@contextmanager
def _lockable(folder: Path) -> Iterator[Path]:
    """Tantivy writes a lock file even to read, so a read-only index is opened through links."""
    if os.access(folder, os.W_OK):
        yield folder
        return
    with TemporaryDirectory() as links:
        for path in folder.resolve().glob("*"):
            if path.suffix != ".lock":
                Path(links, path.name).symlink_to(path)
        yield Path(links)


class KeywordIndex:
    """An open index. It keeps its files mapped, so it outlives a later build."""

    def __init__(self, folder: Path) -> None:
        with _lockable(folder) as place:
            index = tantivy.Index.open(str(place))
            index.config_reader("manual")
            self._schema = index.schema
            self._searcher = index.searcher()
        self._analyzer = _analyzer()
        self._function_words = frozenset(self._analyzer.analyze(_FUNCTION_WORDS))

    def search(self, query: str, limit: int) -> list[tuple[float, Source]]:
        """Scores and passages, best first. The query is only words: it has no syntax."""
        words = self._analyzer.analyze(_normal(query))
        wanted = [word for word in words if word not in self._function_words] or words
        telling = dict.fromkeys(wanted)
        clauses = [Query.term_query(self._schema, "words", word, "freq") for word in telling]
        clauses += [
            Query.boost_query(Query.phrase_query(self._schema, "words", [*pair]), PAIR_WEIGHT)
            for pair in dict.fromkeys(pairwise(words))
            if pair[0] in telling and pair[1] in telling
        ]
        limit = min(limit, self._searcher.num_docs)
        if not clauses or limit < 1:
            return []
        either = Query.boolean_query([(Occur.Should, clause) for clause in clauses])
        return [
            (score, Source.model_validate_json(bytes(self._searcher.doc(address)["passage"][0])))
            for score, address in self._searcher.search(either, limit, count=False).hits
        ]


def _normal(text: str) -> str:
    return unicodedata.normalize("NFKC", whole_characters(text))
