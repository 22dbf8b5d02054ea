"""Finds what an answer comes down to: its final value, its yes or no, or its list of items."""

import re
from dataclasses import dataclass, replace
from functools import lru_cache

from troth.measure.confidence.stated import split_stated
from troth.measure.confidence.values import Key, key_of, quantities_in, same_quantity
from troth.text import chatter
from troth.text.lexicon import AUXILIARIES
from troth.text.quantities import Quantity
from troth.text.sentences import split_sentences
from troth.text.words import FUNCTION_KEYS, WORD, is_negation, word_keys

_BOXED = re.compile(r"\\(?:boxed|fbox)\s?\{((?:[^{}]|\{[^{}]{0,200}\}){1,500})\}")
_TAGGED = re.compile(r"(?is)<answer>([^<]{1,2000})</answer>")
_MARKER = re.compile(
    r"""(?imx)(?P<said>\b(?:the|my|final|correct)[ ]answer[ ](?:is|would[ ]be|will[ ]be)\b
                       (?![ ]not\b)[ ]?:?)
    |(?:^[ #*]{0,6}|(?<=[.!?][ ]))(?:(?:final[ ])?(?:answer|ans|label|verdict)|(?-i:A(?=:)))
        \*{0,2}[ ]?[:=]
    |^\#{4}(?=[ ]?[-$]?\d[\d,./]{0,30}[ ]?$)"""
)
_LATEX = (
    (re.compile(r"\\[dt]?frac\{(-?\d{1,9})\}\{(\d{1,9})\}"), r"\1/\2"),
    (re.compile(r"\\(?:text|mathrm|textbf|mathbf)\{([^{}]{0,200})\}"), r" \1"),
    (re.compile(r"\$(-?\d[\d,./]{0,30})\$"), r"\1"),
    (re.compile(r"\\(?=[$%])|\\[()\[\],!]|\*\*|`|<<[^<>\n]{1,200}>>|\{(?=,\})|(?<=,)\}"), ""),
)
_REASON = re.compile(r"(?i),? (?:because|since)\b|, (?:as|which)\b")
_POLAR = re.compile(
    r"(?i)\W{0,3}(?:(yes|yeah|yep|true)|no|nope|false)(?:\W{0,3}$|[,!;:\n]|\.\s+\D| ?[–—]| - )"
)
_OPTION = re.compile(r"(?s)(?:[Oo]ption |[Cc]hoice )?\(?([A-J]|[a-j](?=\)))(?:\)|[.:](?!\S)|$)(.*)")
_BULLET = re.compile(r"(?m)^[ \t]*(?:[-*•]|\d{1,3}[.)])[ \t]+(\S.*)")
_SEPARATOR = re.compile(r"\s?[,;]\s(?:and |& )?|\sand\s|\s&\s|\n|;|,(?!\d)")
_SUM = re.compile(r"\d[^=\n]{0,40}=\s?[-$€£]?\d")
_CONCLUDING = re.compile(
    r"(?i)(?:^|[,;] )\W{0,3}(?:and )?(?:so|therefore|thus|hence|in total|altogether|that makes)\b"
)
_REASONING = re.compile(r"(?i)(?:^|, )(?:so|then|therefore|thus|hence|which means)\b")
_ASKS_QUANTITY = re.compile(
    r"(?i)\bhow (?:many|much|long|old|far|tall|high)\b|^\W*when\b|\b(?:calculate|compute)\b"
    r"|\b(?:what|which) (?:is |was )?(?:the )?(?:year|date|time|percent|number|total|sum)"
)
_DECLINES = re.compile(
    r"(?i)\b(?:can(?:no|['’])t|impossible to|not possible to|unable to) "
    r"(?:be )?(?:accurately )?(?:determine|answer|calculate)"
)
_ITEM_WORDS = 8
_BARE_WORDS = 2  # beside the number, as in "18 red apples"


@dataclass(frozen=True)
class Gist:
    """`text` is the final answer where one is marked, and otherwise all of the answer."""

    text: str
    key: Key
    polar: bool | None = None
    letter: str | None = None  # of a multiple-choice option
    quantity: Quantity | None = None
    firm: bool = False  # the quantity is the answer, and not just mentioned in it
    noun: frozenset[str] = frozenset()  # what a bare quantity counts
    items: frozenset[Key] = frozenset()
    listed: bool = False  # the items are surely a list, which "Paris, France" is not
    declines: bool = False

    @property
    def settled(self) -> bool:
        """Whether it comes down to a value, so that the words around that do not matter."""
        return self.firm or self.listed or self.polar is not None or self.letter is not None


@lru_cache(maxsize=256)
def gist_of(answer: str, question: str | None = None) -> Gist:
    text = _final(split_stated(answer)[0])
    if polar := _POLAR.match(text):
        return Gist(text, key_of(text), polar=bool(polar[1]))
    if (option := _OPTION.fullmatch(text)) and "\n" not in text:
        named = option[2].strip()
        return replace(_described(named or option[1], question), letter=option[1].upper())
    return _described(text, question)


def content_keys(text: str) -> list[str]:
    return [key for key in word_keys(text) if key not in FUNCTION_KEYS]


def _final(answer: str) -> str:
    if wrapped := _BOXED.findall(answer) or _TAGGED.findall(answer):
        return _cleaned(wrapped[-1])
    markers = [m for m in _MARKER.finditer(answer) if m[0][-2:] != "A:" or "\nB:" not in answer]
    if not markers or not WORD.search(rest := _cleaned(answer[markers[-1].end() :])):
        return _cleaned(answer)
    sentences = split_sentences(rest)
    first = _REASON.split(rest[slice(*sentences[0])], maxsplit=1)[0]
    whole = markers[-1]["said"] or len(sentences) == 1 or len(first.split()) <= 3
    return _cleaned(first) if whole and len(_BULLET.findall(rest)) < 2 else rest


def _cleaned(text: str) -> str:
    for pattern, plain in _LATEX:
        text = pattern.sub(plain, text)
    return text.strip()


def _described(text: str, question: str | None) -> Gist:
    gist = Gist(text, key_of(text))
    sentences = [text[start:end] for start, end in split_sentences(text)]
    sentences = [one for one in sentences if not chatter.is_manners(one)] or [text]
    found = quantities_in(text) if len(sentences) == 1 else []
    if len(found) == 1:
        around = f"{text[: found[0].start]} {text[found[0].end :]}"
        noun = set(content_keys(around)) - {"about", "approxim", "around", "rough"}
        if len(around.split()) <= _BARE_WORDS + 1 and not _denied(text, found[0]):
            signs = re.findall(r"[<>≤≥^√π/+]", around)
            if len(noun) <= _BARE_WORDS and not signs and not _CONCLUDING.search(text):
                return replace(gist, quantity=found[0], firm=True, noun=frozenset(noun))
            if signs:
                return gist
    if _DECLINES.search(sentences[-1]) or all(map(chatter.is_abstention, sentences)):
        return replace(gist, declines=True)
    worked = bool(_SUM.search(text) or _CONCLUDING.search(sentences[-1]))
    if not worked and (items := _items(text, len(sentences))):
        return replace(gist, items=items[0], listed=items[1])
    asked = bool(question and _ASKS_QUANTITY.search(question[-500:]))
    quantity = _result(sentences, question or "", worked)
    # An essay may well end "Thus, by 1914, ..."; its point is not a number.
    firm = quantity is not None and (
        asked or bool(_SUM.search(text)) or (worked and not quantity.is_year and len(sentences) < 6)
    )
    return replace(gist, quantity=quantity, firm=firm)


def _items(text: str, sentences: int) -> tuple[frozenset[Key], bool] | None:
    """The items, and whether they are surely a list."""
    parts = bullets = _BULLET.findall(text)
    if not bullets:
        body = text.partition(":")[2] if re.match(r"[^\n,:]{1,200}:\s", text) else text
        if sentences > len(text.splitlines()):
            return None
        if not AUXILIARIES.isdisjoint(body.split()):  # clauses, not items
            return None
        parts = [part for part in _SEPARATOR.split(body) if WORD.search(part)]
    longest = max((len(part.split()) for part in parts), default=0)
    if len(parts) < 2 - bool(bullets) or longest > (_ITEM_WORDS if bullets else _ITEM_WORDS // 2):
        return None
    return frozenset(map(key_of, parts)), bool(bullets) or len(parts) > 2 or "," not in text


def _result(sentences: list[str], question: str, worked: bool) -> Quantity | None:
    """The quantity that a solution ends in, or that the sentence nearest the question gives."""
    sentence = sentences[-1]
    if not worked and not any(map(_REASONING.search, sentences)):
        asked = set(content_keys(re.split(r"[.!]\s", question[-200:].strip(" ."))[-1]))
        sentence = max(sentences[::-1], key=lambda s: len(asked.intersection(content_keys(s))))
    sentence = re.sub(r"\([a-z][^()]{0,200}\)", "", sentence)  # an aside
    found = [one for one in quantities_in(sentence) if not _denied(sentence, one)]
    if (equals := sentence.rfind("=")) >= 0:
        return next((one for one in found if one.start > equals), None)
    found = [one for one in found if one.kind == "date"] or found
    working = " ".join(sentences[:-1]).rpartition("=")
    computed = quantities_in(working[2][:40])[:1] if working[1] else []
    given = quantities_in(question[-2000:])
    found = (
        [one for one in found if any(same_quantity(one, other) for other in computed)]
        or [one for one in found if not any(same_quantity(one, other) for other in given)]
        or found
    )
    if not found or re.search(r"\d (?:or|to) \W?\d", sentence):
        return None
    sure = worked or found[-1].kind == "date" or all(same_quantity(found[0], q) for q in found)
    return found[-1] if sure else None


def _denied(sentence: str, quantity: Quantity) -> bool:
    clause = re.split(r"[,;]| but ", sentence[max(0, quantity.start - 80) : quantity.start])[-1]
    return any(map(is_negation, WORD.findall(clause)))
