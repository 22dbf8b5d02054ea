"""Words, and the keys by which two spellings of one word compare equal."""

import re
import threading
import unicodedata
from collections.abc import Sequence
from functools import lru_cache

import Stemmer

from troth.text import lexicon

# Scripts written without spaces, for a character class: Thai, Lao, Burmese, Khmer, kana, Chinese.
UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"

_ACCENTED = r"(?:[\u0300-\u036f]+[^\W_]*)*"  # accents typed as characters of their own
WORD = re.compile(rf"\d+(?:[.,:]\d+)+|[^\W_]+{_ACCENTED}(?:['’][^\W\d_]{{1,2}}\b)?")
_CLAUSE_MARK = re.compile(r"[,;:()\n.–—]")
_NAME_PART = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\d_A-Z]+|\d+")
_stemmers = threading.local()  # a stemmer must not be shared between threads


def plain_case(text: str) -> str:
    """For patterns that ignore case: they take these three for i and s, but `lower` does not."""
    return text if text.isascii() else text.replace("İ", "I").replace("ı", "i").replace("ſ", "s")


def find_words(text: str) -> list[tuple[int, int]]:
    return [match.span() for match in WORD.finditer(text)]


def word_keys(text: str) -> list[str]:
    return [key_of(word) for word in WORD.findall(text)]


@lru_cache(maxsize=100_000)
def key_of(word: str) -> str:
    """Without case, accents or inflection: "Cafés" and "cafe" share a key, as do "two" and "2"."""
    plain = word.casefold().replace("’", "'")
    if not plain.isascii():
        parts = unicodedata.normalize("NFKD", plain)
        plain = "".join(part for part in parts if not unicodedata.combining(part)) or plain
    if plain.endswith("n't"):
        return "not"
    plain = (plain.partition("'")[0] or plain) if plain.endswith(_CLITICS) else plain
    if plain[0].isdigit():
        return plain.replace(",", "")
    if plain in lexicon.NUMBER_WORDS:
        return str(lexicon.NUMBER_WORDS[plain])
    if not hasattr(_stemmers, "english"):
        _stemmers.english = Stemmer.Stemmer("english", 0)
    return _stemmers.english.stemWord(lexicon.BASE_FORMS.get(plain, plain))


_CLITICS = ("'s", "'re", "'ve", "'ll", "'d", "'m")


def keys_of(words: frozenset[str] | Sequence[str]) -> frozenset[str]:
    return frozenset(map(key_of, words))


FUNCTION_KEYS = keys_of(lexicon.FUNCTION)
LIGHT_KEYS = keys_of(lexicon.LIGHT)


def compound_key(first: str, second: str) -> str:
    """The key of two words written as one, as in "checkin"; empty if they could not be."""
    if key_of(first) in FUNCTION_KEYS or not (first + second).isalpha():
        return ""
    joinable = key_of(second) not in FUNCTION_KEYS or second.lower() in ("in", "on")
    return key_of(first + second) if joinable else ""


@lru_cache(maxsize=100_000)
def is_negation(word: str) -> bool:
    lower = word.lower()
    return lower in lexicon.NEGATIONS or lower.endswith(("n't", "n’t"))


def clause_numbers(text: str, spans: Sequence[tuple[int, int]]) -> list[int]:
    """For each word, a number that goes up at punctuation and at words such as "but"."""
    numbers, clause, last = [], 0, 0
    for start, end in spans:
        gap = text[last:start]
        if (gap != " " and _CLAUSE_MARK.search(gap)) or text[start:end] in lexicon.CLAUSE_STARTS:
            clause += 1
        numbers.append(clause)
        last = end
    return numbers


def negated(text: str, spans: Sequence[tuple[int, int]]) -> list[bool]:
    """For each word, whether a negation reaches it.

    One reaches forward to the end of its clause, and through a list ("no pool, gym or sauna").
    "Is not" reaches back to its subject too, so that "parking is not offered" denies parking.
    """
    words = [text[start:end].lower() for start, end in spans]
    flags = [False] * len(words)
    places = [place for place, word in enumerate(words) if is_negation(word)]
    clauses = clause_numbers(text, spans) if places else []
    for place in places:
        if words[place + 1 : place + 2] in (["only"], ["just"]):
            continue
        listing = not {"or", "nor"}.isdisjoint(words[place : place + 14])
        for ahead in range(place + 1, min(place + 14, len(words))):
            word = words[ahead]
            if word in lexicon.CLAUSE_STARTS or (clauses[ahead] != clauses[place] and not listing):
                break
            if word == "and" and not {*words[ahead + 1 : ahead + 3]}.isdisjoint(_NEW_CLAUSE):
                break
            flags[ahead] = True
        if _is_passive(words, place):
            for back in range(place - 1, max(place - 7, -1), -1):
                if clauses[back] != clauses[place] or words[back] in lexicon.CLAUSE_STARTS:
                    break
                flags[back] = True
    return flags


_NEW_CLAUSE = lexicon.AUXILIARIES | lexicon.PRONOUNS | {"the", "offers", "provides"}
_COPULAS = {"is", "are", "was", "were", "be", "isn't", "aren't", "wasn't", "weren't"}


def _is_passive(words: Sequence[str], place: int) -> bool:
    near = [word.replace("’", "'") for word in words[max(place - 1, 0) : place + 2]]
    return words[place] != "no" and not _COPULAS.isdisjoint(near)


def name_words(name: str) -> str:
    """A field's name as words: "giftWrap" and "gift_wrap" both give "gift wrap"."""
    return " ".join(_NAME_PART.findall(name)).lower() or name
