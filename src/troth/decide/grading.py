"""Grades an answer against a reference, from 0 to 1. Only 1 counts as right for a bound."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection
from typing import Any

from troth.errors import InputError
from troth.io.values import as_text, parse_cell

Grader = Callable[[str, Any], float]

_NUMBER = r"(?:(?<![\w)])-)?(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+|(?<!\w)(?=\.\d))(?:\.\d+)?"
_LETTER = r"[^\W\d_]|[\u0300-\u036f\u0900-\u0963\u0970-\u0eff]"  # with accents and vowel signs
_TOKEN = re.compile(rf"({_NUMBER})|(?:{_LETTER})+[+#]*|[<>≤≥]|(?<=\d)/(?=\d)")
_BOXED = re.compile(r"\\boxed\{([^{}]*)\}")
_ITEM_BREAK = re.compile(r"[;\n]|,(?!\d)|(?<!\d),")
_BULLET = re.compile(r"^\s*(?:[-*•]|\d+[.)])\s+", re.MULTILINE)


def words(value: Any) -> tuple[str, ...]:
    """Without case, punctuation or a leading article; `$1,200.50` and `1200.5` are one word."""
    text = _plain(value)
    found = [_digits(m[1]) if m[1] else m[0] for m in _TOKEN.finditer(text)] or text.split()
    return tuple(found[1:] if len(found) > 1 and found[0] in ("a", "an", "the") else found)


def exact(answer: str, gold: Any) -> float:
    """1 when the words are the same. A list of references means that any one will do."""
    return float(any(words(answer) == words(one) for one in _choices(gold)))


def token_f1(answer: str, gold: Any) -> float:
    """Overlap of words with the closest reference."""
    return max(_f1(words(answer), words(one)) for one in _choices(gold))


def set_f1(answer: str, gold: Any) -> float:
    """Overlap of items, given as a JSON list or between commas, semicolons or line breaks."""
    return _f1(_items(answer), _items(gold))


def numeric(answer: str, gold: Any) -> float:
    """One minus the relative difference, for the answer's boxed number or else its last."""
    wanted = [_last_number(one) for one in _choices(gold)]
    if None in wanted:
        raise InputError(f"the reference {as_text(gold)[:40]!r} is not a number")
    given = _last_number(answer)
    return 0.0 if given is None else max(_closeness(given, one or 0.0) for one in wanted)


GRADERS: dict[str, Grader] = {
    "exact": exact,
    "token-f1": token_f1,
    "set-f1": set_f1,
    "numeric": numeric,
}


def is_number(value: Any) -> bool:
    return re.fullmatch(rf"[$€£]?{_NUMBER}%?", _plain(value).strip()) is not None


def _plain(value: Any) -> str:
    text = f"{value:.15f}" if isinstance(value, float) and abs(value) < 1e-4 else as_text(value)
    text = unicodedata.normalize("NFKC", text).casefold().replace("−", "-")
    return re.sub(r"-[$€£]", "-", text)


def _digits(number: str) -> str:
    number = number.replace(",", "")
    number = number.rstrip("0").rstrip(".") if "." in number else number
    return re.sub(r"^(-?)\.", r"\g<1>0.", number) or "0"


def _choices(gold: Any) -> list[Any]:
    gold = parse_cell(gold) if isinstance(gold, str) else gold
    return gold or [""] if isinstance(gold, list) else [gold]


def _items(value: Any) -> set[tuple[str, ...]]:
    value = parse_cell(value) if isinstance(value, str) else value
    if not isinstance(value, list):
        value = _ITEM_BREAK.split(_BULLET.sub("", as_text(value)))
    return {words(re.sub(r"(?i)^\s*and\s", "", as_text(item))) for item in value} - {()}


def _f1(given: Collection[Any], wanted: Collection[Any]) -> float:
    shared = (Counter(given) & Counter(wanted)).total()
    return 2 * shared / (len(given) + len(wanted)) if given or wanted else 1.0


def _last_number(value: Any) -> float | None:
    text = _plain(value)
    numbers = re.findall(_NUMBER, (_BOXED.findall(text) or [text])[-1])
    return float(numbers[-1].replace(",", "")) if numbers else None


def _closeness(given: float, wanted: float) -> float:
    if given == wanted:
        return 1.0
    return max(0.0, 1 - abs(given - wanted) / max(abs(given), abs(wanted)))
