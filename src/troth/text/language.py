"""Tells English from other languages, leaning towards English where there is too little to say."""

import re

import pycld2

_LETTERS = re.compile(r"(?<!['’])\b[^\W\d_]+")
_NON_LATIN = re.compile(r"[^\W\d_\x00-\u024f\u1e00-\u1eff]")
# Common in English and rare in other languages, and the reverse. They settle short texts.
_ENGLISH = frozenset(
    """the and with that this from have has had are were which their they you your not but its
    it of to for be by can or at there would should about she his been who""".split()
)
_FOREIGN = frozenset(
    """el la los las es de del que en una por con der das und ist nicht ein eine le les est une
    des du et il di che è é não um uma het een""".split()
)
# A few odd English words are easily taken for a rare language, and seldom for one of these.
_WIDESPREAD = frozenset(
    """German French Spanish Italian Portuguese Dutch Polish Turkish Swedish Finnish Czech Romanian
    Hungarian Indonesian Vietnamese""".split()
)
_ENOUGH_WORDS = 8
_SAMPLE_CHARS = 2000


def other_language(text: str) -> str | None:
    """The name of the language that `text` is clearly in, unless that is English."""
    middle = max(len(text) - _SAMPLE_CHARS, 0) // 2
    words = _LETTERS.findall(text, middle, middle + _SAMPLE_CHARS)
    sample = " ".join(words)
    if not sample.isascii() and 2 * len(_NON_LATIN.findall(sample)) > sum(map(len, words)) > 1:
        return _detected(sample, guess=True) or "another language"
    if len(words) < 3 or 12 * sum(word.lower() in _ENGLISH for word in words) >= len(words):
        return None
    if len(_FOREIGN & {sample.partition(" ")[0].lower(), *words}) > 1 + len(words) // 50:
        return _detected(sample, guess=True) or "another language"
    if sum(map(str.islower, words)) < max(2, 0.4 * len(words)):
        return None  # mostly names
    language = _detected(sample, guess=False)
    return language if len(words) >= _ENOUGH_WORDS or language in _WIDESPREAD else None


def _detected(sample: str, guess: bool) -> str | None:
    name, code = pycld2.detect(sample, isPlainText=True, bestEffort=guess)[2][0][:2]
    return None if code in ("en", "un") else name.title()
