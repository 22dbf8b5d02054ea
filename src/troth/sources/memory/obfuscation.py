"""ARM-RAG's obfuscation (Melz, 2023): a query loses its topic before it is embedded."""

import re
from collections.abc import Iterable
from itertools import cycle, product

from troth.models.fewshot import Prompt, Prompter, object_of
from troth.protocols import Run
from troth.text.lexicon import FUNCTION, NUMBER_WORDS

NAME = "memory-obfuscate"
PROMPT = Prompt(
    "{question}",
    "List the names of people in the text, and its common nouns, spelled as they are there.",
    examples=(
        (
            {"question": "Ida puts 12 plums into 3 bowls. How many plums does Omar see in a bowl?"},
            '{"names":["Ida","Omar"],"nouns":["plums","bowls","bowl"]}',
        ),
    ),
)

_WORD = re.compile(r"[^\W\d_]{2,}")
_LIST = {"type": "array", "items": {"type": "string"}, "maxItems": 12}
_SCHEMA = object_of(names=_LIST, nouns=_LIST)
_RARE_NAMES = "Ysolde Thaddeus Oriel Zebulon Perpetua Leofric Ondine Caspian".split()
_NONSENSE = [
    start + end for end, start in product(("orp", "uzzle", "ib"), "bl z fr gl sn v thr pl".split())
]


async def obfuscated(question: str, prompter: Prompter, run: Run) -> str:
    listed = await prompter.json(NAME, {"question": question}, _SCHEMA, run)
    return obfuscate(question, listed["nouns"], listed["names"])


def obfuscate(question: str, nouns: Iterable[str], names: Iterable[str]) -> str:
    """Nouns become nonsense and names become rare ones, the same each time. Numbers stay.

    >>> obfuscate("Tom has 3 pears and eats a pear.", nouns=["pears"], names=["Tom"])
    'Ysolde has 3 blorps and eats a blorp.'
    """
    rare = dict(zip(_words(names), cycle(_RARE_NAMES), strict=False))
    singular = dict.fromkeys(word.removesuffix("s") for word in _words(nouns) if word not in rare)
    nonsense = dict(zip(singular, cycle(_NONSENSE), strict=False))

    def swapped(found: re.Match[str]) -> str:
        word = found[0].lower()
        stem = word.removesuffix("s")
        if word in rare:
            return rare[word]
        return nonsense[stem] + word[len(stem) :] if stem in nonsense else found[0]

    return _WORD.sub(swapped, question)


def _words(phrases: Iterable[str]) -> list[str]:
    """A small model also lists "five" and "the", which are the structure and must stay."""
    words = dict.fromkeys(_WORD.findall(" ".join(phrases).lower()))
    return [word for word in words if word not in FUNCTION and word not in NUMBER_WORDS]
