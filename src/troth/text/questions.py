"""Recognises questions, and joins a question to its short answer as one statement.

The statements need not be good grammar: they only have to put the right words in the right roles.
"""

import re

from troth.text import lexicon

_AUX = "|".join(sorted(lexicon.AUXILIARIES))
_ASKING = re.compile(
    rf"""(?ix)^\W*(?:(?:what|which|who|whom|whose|when|where|why|how(?:[ ]\w+)?)[ ](?:{_AUX})\b
        |(?:{_AUX})(?:n['’]t)?[ ](?:i|you|it|we|they|he|she|there|this|that|the|my)\b
        |(?:please[ ])?(?:confirm|tell[ ]me|check[ ](?:if|whether))\b|i[ ]wonder\b)
        |,[ ](?:right|correct|yes|no|isn['’]t[ ]it)\W*$"""
)
_POLAR = re.compile(rf"(?i)({_AUX})(?:n['’]t)? (.+)")
_OPEN = re.compile(
    rf"""(?ix)(?P<lead>.*?)\b(?P<wh>what|which|whom|whose|who|when|where|why|how)\b(?:['’]s)?
        (?P<noun>(?:[ ](?!(?:{_AUX})\b)\S+){{0,4}}?)[ ](?P<aux>{_AUX})[ ](?P<rest>.+)"""
)
_WH = re.compile(r"(?i)\b(?:how (?:many|much)|what|which|whom|whose|who|when|where|why|how)\b")
_PREDICATE = re.compile(r"(?:\w+(?:ed|ing|ble|ful|ive)|a|an|the|open|free|safe|be|get|use|have)$")
_LINKS = {"when": "in", "where": "in", "why": "because of"}
_DO = {"do", "does", "did"}
_SPEAKER = {"i": "you", "my": "your", "me": "you", "am": "are"}


def is_question(sentence: str) -> bool:
    """Also when it was typed without a question mark."""
    return sentence.rstrip("\"'”’)*_ ").endswith(("?", "？")) or bool(_ASKING.search(sentence))


def polar_statement(question: str, yes: bool) -> str:
    """ "Can I pay by card?" and no give "you can not pay by card"."""
    asked = _plain(question)
    if not (match := _POLAR.match(asked)):
        asked = re.sub(r", \w+(?:['’]t \w+)?$", "", asked)
        return asked if yes else f"it is not true that {asked}"
    verb, words = match[1].lower(), match[2].split()
    if words[0].lower() in lexicon.PRONOUNS - {"this", "that", "these", "those"}:
        subject = 1
    else:
        first = 2 if words[0].lower() in lexicon.FUNCTION else 1
        places = range(first, len(words))
        found = (place for place in places if _PREDICATE.match(words[place]))
        subject = next(found, min(first, len(words)) if verb in _DO else max(len(words) - 1, 1))
    middle = ([] if yes and verb in _DO else [verb]) + ([] if yes else ["not"])
    return " ".join(words[:subject] + middle + words[subject:])


def frame_answer(question: str) -> tuple[str, str]:
    """What goes before and after a short answer: "Who wrote it?" gives ("", " wrote it")."""
    asked = _plain(question)
    if match := _OPEN.fullmatch(asked):
        wh, aux, rest = match["wh"].lower(), match["aux"].lower(), match["rest"]
        noun = re.sub(r"(?i)^(?:many|much)\b", "", match["noun"].strip()).strip()
        lead = match["lead"].strip()
        counted = wh == "how" and noun != match["noun"].strip()
        before, after = ("", f" {noun}") if counted else ("" if wh == "how" else f"{noun} ", "")
        if lead.lower() in lexicon.PREPOSITIONS:
            lead, before = "", f"{lead.lower()} {before}"
        if aux in _DO or wh in _LINKS:
            return f"{lead} {rest} {_LINKS.get(wh, '')} {before}", after
        if re.match(r"\w+(?:ed|en)\b|be |been ", rest):  # the answer is the subject
            return f"{lead} {before}", f"{after} {aux} {rest}"
        return f"{lead} {rest} {aux} {before}", after
    if wh_word := _WH.search(asked):
        return asked[: wh_word.start()], asked[wh_word.end() :]
    return f"{asked}: ", ""


def _plain(question: str) -> str:
    words = question.strip().rstrip("?.! ").split()
    return " ".join(_SPEAKER.get(word.lower(), word) for word in words)
