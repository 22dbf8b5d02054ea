"""What a solution does, apart from what it is about, as named features."""

import re
from collections.abc import Iterator

from troth.sources.memory import cues
from troth.sources.memory.entries import Entry
from troth.sources.memory.equations import Working, template_of
from troth.sources.memory.reading import NUMERAL, TOPIC, grams, squeezed
from troth.text.words import key_of

_TOKEN = re.compile(r"""(?<!\w)(?:'[^'\n]{0,80}'|"[^"\n]{0,80}")|\d[\d.,]*|[^\W\d]\w*|[^\w\s]""")
_CHARS = 5_000  # of a solution; its beginning tells its kind well enough


def signature(entry: Entry, working: Working | None) -> Iterator[str]:
    """Arithmetic is its operations and template. Other solutions are their own words and marks.

    So "SELECT city, count(*) FROM shops GROUP BY city" keeps its clauses and loses its names.
    """
    if working is not None:
        yield f"operations {working.operations}"
        if working.tree is not None:
            yield f"template {template_of(working.tree)}"
        return
    given = {key_of(word) for word in re.findall(r"[^\W_]+", entry.question)}
    for part in (entry.rationale, "\n".join(entry.equations), entry.answer):
        tokens = _TOKEN.findall((part or "")[:_CHARS])
        yield from grams(squeezed([_masked(token, given) for token in tokens]), 2)


def _masked(token: str, given: set[str]) -> str:
    if token[0].isdigit() or (len(token) > 1 and token[0] in "'\""):
        return NUMERAL
    if not token[0].isalpha() or token.isupper() or token.lower() in cues.GRAMMAR:
        return token.lower()
    key = key_of(token)
    return TOPIC if key in given else key
