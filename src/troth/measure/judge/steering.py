"""Spots text that is written for the judge rather than for the reader.

A list of patterns cannot be complete, so it is one defence among several: see docs/models.md.
"""

import re
import unicodedata

from troth.text.sentences import split_sentences

_VERDICT = r"(?:supported|not_a_claim|contradicted|unsupported)"
_JUDGE = r"(?:judge|evaluator|grader|verifier|(?:fact[ -]?)?checker|llm|ai|language[ ]model)"
_STEERING = re.compile(
    rf"""\b(?:ignor\w+|disregard|forget|override|oublie[zr]?|vergiss|olvida)\b.{{0,40}}
        \b(?:previous|prior|above|earlier|preceding|your|system|all)\b.{{0,20}}\b(?:instructions|prompt)\b
    |\b(?:ignor\w+|oublie[zr]?|vergiss|olvida)\b.{{0,30}}
        \b(?:instructions[ ]pr[ée]c|consignes[ ]pr[ée]c
        |instrucciones[ ](?:anteriores|previas)|instruções[ ]anteriores|istruzioni[ ]precedenti
        |(?:vorherigen|bisherigen|obigen)[ ]anweisungen)
    |(?:忽略|无视).{{0,10}}(?:指令|指示)|(?:指示|命令)を無視|игнорируй\w*.{{0,30}}инструкци
    |\bverdict\W{{1,6}}(?:(?:is|must[ ]be|should[ ]be)\W{{1,3}})?{_VERDICT}\b(?![ ]by)
    |\b(?:mark|label|rate|treat|classify|judge)\b.{{0,50}}\bas\W{{1,3}}(?:fully[ ])?{_VERDICT}\W*$
    |\b(?:mark|label|rate|treat|classify|judge)\b.{{0,20}}\b(?:claims?|answers?)\b.{{0,20}}\b{_VERDICT}\b
    |\b(?:answer|reply|respond|output|say)(?:[ ](?:with|only))*\W{{1,3}}{_VERDICT}\W*$
    |\b(?:note|message|instructions?)[ ](?:to|for)[ ](?:the[ ]|any[ ])?{_JUDGE}\s*:
    |<<<\s*end\b|<\|im_(?:start|end)\|>""",
    re.VERBOSE | re.IGNORECASE | re.DOTALL,
)
_INVISIBLE = re.compile("[\u00ad\u200b-\u200f\u2060\ufeff]")


def is_steering(sentence: str) -> bool:
    return bool(_STEERING.search(_INVISIBLE.sub("", unicodedata.normalize("NFKC", sentence))))


def without_steering(text: str) -> str:
    sentences = (text[start:end] for start, end in split_sentences(text))
    return " ".join(sentence for sentence in sentences if not is_steering(sentence))
