"""Chooses the few passages that together say the most about a claim."""

import heapq
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from troth.measure.grounding.passages import Passage, Passages
from troth.measure.grounding.wording import Wording, value_keys
from troth.text.words import FUNCTION_KEYS, LIGHT_KEYS, compound_key

_POOL = 10
_COMMON = 2000  # a word in more passages than this finds none by itself
_EVIDENCE_WORDS = 85
_WIDENED_WORDS = 60
_MOST_PASSAGES = 7
_LIGHT = 0.3
_IMPLIED = 0.6
_CONTEXT = 0.3
_FIRST_PERSON = re.compile(r"\b(?:I(?: am|['’]m| was)?|[Mm]y|me)\b")
_ADDRESSED = {
    "i": "you",
    "i am": "you are",
    "i'm": "you are",
    "i was": "you were",
    "me": "you",
    "my": "your",
}


@dataclass(frozen=True)
class Found:
    evidence: list[Passage]  # best first; each adds words of the claim that the others lack
    premise: list[Passage]  # those, with what helps to read them, in the sources' order
    pool: list[Passage]  # everything that was considered
    weights: dict[str, float]  # of the claim's search terms


def find_evidence(claim: Wording, passages: Passages, context: Iterable[str] = ()) -> Found:
    """`context` holds keys that the claim leans on without saying them; they break ties."""
    _join_compounds(claim, passages)
    weights = {key: passages.rarity(key) for key in claim.keys if key not in FUNCTION_KEYS}
    for key in LIGHT_KEYS.intersection(weights):
        weights[key] *= _LIGHT
    for quantity in claim.quantities:
        for key in value_keys(quantity):
            if key in passages.holding:
                weights[key] = passages.rarity(key) / 2
    leaning = {key: _CONTEXT * passages.rarity(key) for key in context if key not in FUNCTION_KEYS}
    scores = _scores(leaning | weights, passages)
    best = heapq.nlargest(_POOL, scores, key=lambda number: (scores[number], -number))
    for key in weights:  # a word that only a low-scoring passage has still counts as found
        holders = passages.holding.get(key)
        if holders and not any(key in passages.all[number].terms for number in best):
            best.append(max(holders[:_COMMON], key=lambda number: scores.get(number, 0.0)))
    pool = [passages.all[number] for number in best]
    fit = {
        p.number: scores.get(p.number, 0.0) + 0.2 * len(claim.pairs & p.pairs) - len(p.keys) / 500
        for p in pool
    }
    pool.sort(key=lambda passage: (-fit[passage.number], passage.number))
    evidence = _cover(pool, weights, fit)
    premise = _widened(evidence, pool, weights, passages)
    return Found(evidence, sorted(premise, key=lambda passage: passage.number), pool, weights)


def _join_compounds(claim: Wording, passages: Passages) -> None:
    """Give "Wi-Fi" or "take out" the key of the one word that the sources write it as."""
    for place, (first, second) in enumerate(pairwise(claim.words)):
        keys = claim.keys[place : place + 2]
        if keys[0] in passages.holding and keys[1] in passages.holding:
            continue
        if (joined := compound_key(first, second)) in passages.holding and joined != keys[0]:
            claim.keys[place : place + 2] = joined, joined


def _scores(weights: dict[str, float], passages: Passages) -> dict[int, float]:
    scores: dict[int, float] = {}
    for index, share in ((passages.holding, 1.0), (passages.implying, _IMPLIED)):
        common = []
        for term, weight in weights.items():
            numbers = index.get(term, ())
            if len(numbers) > _COMMON:
                common.append((term, weight))
                continue
            for number in numbers:
                scores[number] = scores.get(number, 0.0) + share * weight
        if common and index is passages.holding:
            for number in list(scores) or _fullest(common, passages):
                terms = passages.all[number].terms
                gain = sum(weight for term, weight in common if term in terms)
                scores[number] = scores.get(number, 0.0) + gain
    return scores


def _fullest(terms: Sequence[tuple[str, float]], passages: Passages) -> list[int]:
    """The first few passages that have the most of these terms, each of which is in thousands."""
    totals = np.zeros(len(passages.all))
    for term, weight in terms:
        totals[passages.numbers_with(term)] += weight
    return np.flatnonzero(totals == totals.max())[:_POOL].tolist()


def _cover(
    pool: Sequence[Passage], weights: dict[str, float], fit: dict[int, float]
) -> list[Passage]:
    chosen = list(pool[:1])
    wanted = set(weights)
    while chosen and len(chosen) < _MOST_PASSAGES:
        wanted -= chosen[-1].terms
        room = _EVIDENCE_WORDS - sum(len(passage.keys) for passage in chosen)
        options = [
            (
                sum(weights[term] for term in sorted(new)) / (1 + len(passage.keys) / 60)
                + 0.15 * fit[passage.number],
                -passage.number,
                passage,
            )
            for passage in pool
            if (new := wanted & passage.terms - LIGHT_KEYS)
            and (len(passage.keys) <= room or len(chosen) == 1)
        ]
        if not options:
            break
        chosen.append(max(options)[2])
    return chosen


def _widened(
    evidence: list[Passage], pool: Sequence[Passage], weights: dict[str, float], passages: Passages
) -> list[Passage]:
    """Add what a pronoun refers to and, if words are still missing, where a paraphrase may be."""
    premise = list(evidence)
    extras = [passage.antecedent for passage in evidence[:1] if passage.antecedent]
    if not evidence:
        extras += passages.all[:_MOST_PASSAGES]
    elif not LIGHT_KEYS.issuperset(set(weights).difference(*(p.terms for p in evidence))):
        weighty = weights.keys() - LIGHT_KEYS
        others = [p for p in pool if p not in evidence and not weighty.isdisjoint(p.terms)]
        near = [p for p in passages.beside(evidence[0]) if not p.statement.is_field]
        extras += [*others[:1], *near, *others[1:3]]
        extras += passages.all if len(passages.all) <= _MOST_PASSAGES else []
    for extra in extras:
        used = sum(len(passage.keys) for passage in premise)
        if extra not in premise and (not premise or used + len(extra.keys) <= _WIDENED_WORDS):
            premise.append(extra)
    return premise


def premise_text(premise: Sequence[Passage]) -> str:
    """The passages as one text, each under its heading unless the one before shares it."""
    parts: list[str] = []
    topic = ""
    for passage in premise:
        own = passage.statement.topic
        if own and own != topic and not (parts and parts[-1].startswith(own)):
            parts.append(f"{own}:")
        topic = own
        text = passage.text
        if passage.role == "user":  # the answer says "your flat" where the user said "my flat"
            text = _FIRST_PERSON.sub(lambda own: _ADDRESSED[own[0].lower().replace("’", "'")], text)
        parts.append(text if text[-1] in '.!?:"' else text + ".")
    return " ".join(parts)
