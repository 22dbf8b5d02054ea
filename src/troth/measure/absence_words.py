"""Whether a sentence names an empty field, and if so whether it gives a value or denies one."""

import re
from dataclasses import dataclass
from typing import Literal

from troth.measure.fields import PLACEHOLDER, BareField
from troth.text.statements import Statement
from troth.text.words import (
    FUNCTION_KEYS,
    find_words,
    key_of,
    keys_of,
    name_words,
    negated,
    word_keys,
)

Stance = Literal["affirms", "denies"]

# Words that describe a field's form or owner. They would match sentences on any subject.
_FORM_WORDS = """
all list name number value type kind field item text note document record report mention state
given known current currently present true false null none empty leave no not flag status detail
info patient customer person user client
"""
_GENERAL = FUNCTION_KEYS | keys_of(_FORM_WORDS.split())
# Values that are told by their look, where the text seldom names the field.
_LOOKS = {
    key_of("email"): re.compile(r"(?<![\w.+-])[\w.+-]+@[\w-]+\.\w"),
    key_of("phone"): re.compile(r"(?<![\w.-])(?!\d{4}-\d\d-\d\d)\+?\(?\d(?:[ ()-]{0,2}\d){6,14}\b"),
    key_of("url"): re.compile(r"https?://|\bwww\."),
    key_of("website"): re.compile(r"https?://|\bwww\."),
}
_DENIED_AFTER = re.compile(
    rf"(?i)[\w ]{{0,20}}?(?:[:=|–—-]|\bis|\bare)[\s*•-]*(?:(?:{PLACEHOLDER}|no|never|denie[sd]|"
    r"negative|unremarkable|non-?contributory|absent|free|false|nk\w\w?)\b)"
)
_DENIED_BEFORE = re.compile(r"(?i)\b(?:negative for|free of|absence of)\b[\w ,]{0,40}$")
_EXCEPTION = re.compile(r"(?i)\b(?:except|other than|apart from|aside from|besides)\b")


@dataclass(frozen=True)
class Cues:
    """The words by which a text would name the field."""

    name: frozenset[str]
    description: frozenset[str]

    @classmethod
    def of(cls, field: BareField) -> "Cues":
        name = frozenset(word_keys(name_words(field.name))) - _GENERAL
        return cls(name, frozenset(word_keys(field.description or "")) - _GENERAL)

    def stance(self, statement: Statement) -> Stance | None:
        """None when the sentence does not name the field. A heading counts for what is under it."""
        text = statement.text
        if any(_LOOKS[key].search(text) for key in self.name & _LOOKS.keys()):
            return "affirms"
        if not self._places(text) and statement.topic:
            text = f"{statement.topic}: {text}"
        spans, places = find_words(text), self._places(text)
        if not places or len(spans) == len(places) or text.endswith((":", "?")):
            return None  # a bare label says nothing either way
        reached = negated(text, spans)
        denied = [
            reached[place]
            or _DENIED_AFTER.match(text, spans[place][1])
            or _DENIED_BEFORE.search(text, max(spans[place][0] - 60, 0), spans[place][0])
            for place in places
        ]
        return "denies" if all(denied) and not _EXCEPTION.search(text) else "affirms"

    def _places(self, text: str) -> list[int]:
        """Which words of `text` are cues, if there are enough of them to mean the field."""
        keys = word_keys(text)
        for cues in (self.name, self.description):
            hits = {cue: [n for n, key in enumerate(keys) if _akin(cue, key)] for cue in cues}
            found = sum(map(bool, hits.values()))
            if found and found >= min(len(cues), max(2, len(cues) // 2)):
                return sorted({place for places in hits.values() for place in places})
        return []


def _akin(first: str, second: str) -> bool:
    """A stemmer keeps "allergies" from "allergic", and "smoker" from "smokes"."""
    shared = max(5, len(first) - 2, len(second) - 2)
    return first[:shared] == second[:shared]
