"""Finds the stretches of an answer that stand in quotation marks, and what speaks for each being
meant as a quotation: marks also go around titles, labels, doubts and code."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from troth.text.jsontext import embedded_json

ANY_MARK = re.compile(
    r"""["“«„「‘\[【]|(?<![^\s(])'|^[ ]{0,3}>|\((?:see|from|cf)\b
        |\b(?:passage|source|doc|context|excerpt|chunk|ref|according[ ]to)""",
    re.VERBOSE | re.MULTILINE | re.IGNORECASE,
)

_CODE = re.compile(
    r"""^[ \t]*(```|~~~)(?s:.*?)(?:^[ \t]*\1|\Z)|`[^`\n]+`|</?[a-z][^<>\n]*=[^<>\n]*>
        |(?<=[=(,])[ ]?"[^"\n]*"(?=[ ]?[;)]\s*$)|(?<==)[ ]?"[^"\n]*"|(?<=\w\()"[^"\n]*"
        |"[\w-]+":[ ]?"[^"\n]*"(?=[ ]*(?:[,}]|$))""",
    re.VERBOSE | re.MULTILINE,
)
_GOES_ON = r"\n(?![ \t\r]*\n)"  # a quotation ends with its paragraph
_QUOTED = re.compile(
    rf"""“(?P<curly>(?:[^“”"\n]|{_GOES_ON}|"[^“”"\n]*+")++)[”"]
        |(?<![\w"\\])"(?P<straight>(?=\S)(?:[^"”“\n\\]|\\.|{_GOES_ON}|“[^“”"\n]*+”)++)["”](?!\w)
        |«(?P<angled>[^«»\n]++)»|„(?P<low>[^„“”\n]++)[“”]|「(?P<corner>[^「」\n]++)」
        |(?<![^\s(])['‘](?P<single>(?=\w)(?:[^'‘’"“\n]|(?<=\w)['’](?=\w))++)['’]
        |^[ ]{{0,3}}>[ ]?(?P<block>[^\s"“>][^\n"“]*+(?:\n[ ]{{0,3}}>[^\n"“]*+)*+)$""",
    re.VERBOSE | re.MULTILINE,
)
_SPEAKS = r"""(?:said|says|saying|stat(?:es|ed|ing)|wr(?:ote|ites|iting)|told|tells|add(?:s|ed|ing)
    |not(?:es|ed|ing)|reads|declar(?:es|ed|ing)|explain(?:s|ed|ing)|remark(?:s|ed|ing)
    |comment(?:s|ed|ing)|claim(?:s|ed|ing)|warn(?:s|ed|ing)|repl(?:ies|ied)|announc(?:es|ed)
    |admit(?:s|ted)|insist(?:s|ed)|argu(?:es|ed)|conclud(?:es|ed)|report(?:s|ed)|promis(?:es|ed)
    |testified|tweeted|recalled|specifies|stipulates|mentions|quot(?:es?|ed)|puts?[ ]it
    |(?<!you[ ])(?<!can[ ])(?<!could[ ])(?<=s[ ])(?:say|state))"""
_DESCRIBES = r"(?:describ(?:es|ed|ing)|call(?:s|ed|ing)[ ](?:it|him|her|them|the|this|that))"
_DOCUMENT = r"""the[ ](?:report|policy|handbook|manual|document|source|passage|article|letter|memo
    |statement|contract|study|minutes|notice)(?=(?:[ ]\w+){0,2}:)"""
_BEFORE = re.compile(
    rf"""(?:\b(?P<speaks>{_SPEAKS})|\b{_DESCRIBES}|\b{_DOCUMENT}
            |\baccording[ ]to|\bin[ ](?:the|\w+)[ ]words)\b
        (?P<between>(?:[ ,]+[\w'’\[\]-]+(?:\.\w+)?){{0,6}}?)[\s,:*_>]*$""",
    re.VERBOSE | re.IGNORECASE,
)
_AFTER = re.compile(
    rf"[,*_]*[ ](?:(?:[\w'’.-]+[ ]){{0,4}}{_SPEAKS}|according[ ]to)\b",
    re.VERBOSE | re.IGNORECASE,
)
# What follows these is a name, an example, or words for the reader to use.
_NAMING = re.compile(
    r"""\b(?:(?:en)?titled|called|named|labell?ed|known[ ]as|such[ ]as|like|e\.g\.|example|instance
        |question|query|prompt|term|title|headline|song|album|book|film|movie|novel|memoir|button
        |option|select|click(?:[ ]on)?|tap|type|enter|search(?:[ ]for)?|repl(?:y|ied)[ ]with|ask
        |(?:by|try|avoid|of|consider)[ ]saying|(?:not|never|n['’]t)[ ](?:say|said|state|mention)
        |means|translates[ ](?:to|as))[\s,:*_(]*$""",
    re.VERBOSE | re.IGNORECASE,
)
_WORD = re.compile(r"[^\W_][\w'’]*")
_LOOK_CHARS = 120


@dataclass(frozen=True)
class Quoted:
    """The words between the marks. It is `attributed` if someone is said to have said them,
    `direct` if as a sentence of their own, and `named` if they look like a name or an example."""

    start: int
    end: int
    attributed: bool
    direct: bool
    named: bool


def prose(answer: str) -> str:
    """The answer with its code and JSON blanked, at the same length."""
    parts, place = [], 0
    for start, end, _ in embedded_json(answer):
        parts += [answer[place:start], " " * (end - start)]
        place = end
    return _CODE.sub(lambda code: " " * len(code[0]), "".join(parts) + answer[place:])


def find_quoted(text: str) -> Iterator[Quoted]:
    for found in _QUOTED.finditer(text):
        start, end = found.span(found.lastgroup or 0)
        words = _WORD.findall(text, start, end)
        if not words:
            continue
        lead = text[max(found.start() - _LOOK_CHARS, 0) : found.start()]
        before = _BEFORE.search(lead)
        speaker = _AFTER.match(text, found.end(), found.end() + _LOOK_CHARS)
        # In `"Hamlet" tells the story`, no comma parts the words from a speaker.
        after = bool(speaker) and (
            text[end - 1] in ",?!" or text.startswith((",", " accord"), found.end())
        )
        attributed = bool(before or after)
        if found["single"] and not attributed:  # an apostrophe may have opened it
            continue
        spoken = after or (before and before["speaks"] and not before["between"])
        direct = bool(spoken) and words[0][0].isupper()
        named = bool(_NAMING.search(lead)) or _is_title(words)
        inner = text[start:end]
        start, end = end - len(inner.lstrip()), start + len(inner.rstrip())
        yield Quoted(start, end, attributed, direct, named)


def _is_title(words: list[str]) -> bool:
    long = [word for word in words[1:] if len(word) > 3 and word[0].isalpha()]
    small = ("with", "from", "into", "over", "upon")
    return bool(long) and all(word[0].isupper() or word in small for word in long)
