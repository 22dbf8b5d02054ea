"""Makes a good answer wrong by one name, number or negation."""

import re
from collections.abc import Callable
from random import Random

from troth.text import lexicon
from troth.text.words import FUNCTION_KEYS, key_of

Edit = tuple[int, int, str]  # start, end, replacement

_NAME = re.compile(r"(?<=[a-z,] )[A-Z][a-z]{2,}(?: [A-Z][a-z]+)*")
_SPELLED = [word for word, value in lexicon.NUMBER_WORDS.items() if 2 <= value <= 12]
_NUMBER = re.compile(rf"(?<![\w.,])\d{{1,9}}|\b(?:{'|'.join(_SPELLED)})\b")
_DENIAL = re.compile(r" (?:not|never)\b(?! only| just)|(?<=\bcan)not\b|(?<!\bca|\bwo)n['’]t\b")
_VERB = re.compile(r"\b(?:is|are|was|were|can|will|must|should)\b(?!['’])")


def swapped(answer: str, sources: str, elsewhere: str, random: Random) -> str | None:
    """The changed answer, or None if it has nothing to change.

    A new name comes from the answer's own `sources`, which is harder to notice, or `elsewhere`.
    """
    ways: list[Callable[[], Edit | None]] = [
        lambda: _name(answer, random.choice([sources, elsewhere]), random),
        lambda: _number(answer, sources, random),
        lambda: _negation(answer, random),
    ]
    for way in random.sample(ways, len(ways)):
        if edit := way():
            start, end, text = edit
            return answer[:start] + text + answer[end:]
    return None


def _name(answer: str, others: str, random: Random) -> Edit | None:
    names = [one for one in _NAME.finditer(answer) if key_of(one[0]) not in FUNCTION_KEYS]
    rivals = [one for one in _NAME.findall(others) if not any(w in answer for w in one.split())]
    return (*random.choice(names).span(), random.choice(rivals)) if names and rivals else None


def _number(answer: str, sources: str, random: Random) -> Edit | None:
    if not (numbers := list(_NUMBER.finditer(answer))):
        return None
    number = random.choice(numbers)
    if number[0] in _SPELLED:
        return *number.span(), random.choice([one for one in _SPELLED if one != number[0]])
    value = int(number[0])
    rivals = [one for one in _NUMBER.findall(sources) if one.isdigit() and one not in answer]
    if rivals and random.random() < 0.3:
        return *number.span(), random.choice(rivals)
    step = random.randint(1, 30 if value > 999 else max(3, value // 2))
    return *number.span(), str(
        value - step if step < value and random.random() < 0.5 else value + step
    )


def _negation(answer: str, random: Random) -> Edit | None:
    if denial := _DENIAL.search(answer):
        return *denial.span(), ""
    if not (verbs := list(_VERB.finditer(answer))):
        return None
    end = random.choice(verbs).end()
    return end, end, " not"
