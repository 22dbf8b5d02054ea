"""Turns an analysis into numbers for the learned model.

Trained weights name the features that they read. Add new names freely, but keep each old one and
its meaning, since users' weights depend on them.
"""

import math
from collections.abc import Sequence
from itertools import pairwise

from troth.measure.grounding.analysis import Analysis
from troth.measure.grounding.passages import AFFIRMED, FALSE_FIELD, NEGATED, NULL_FIELD, Passages
from troth.models.entailment import Reading
from troth.text import lexicon
from troth.text.words import FUNCTION_KEYS, LIGHT_KEYS, is_negation

Columns = dict[str, Sequence[float]]

_CONFLICTS = ("name", "word", "opposite", "roles", "quotation", "hours", "hours_ok", "certainty")
_AMOUNTS = ("amount", "vague", "matched", "missing", "rivalled", "misplaced", "derived")
_FITS = ("match_fit", "rival_fit")
_FORMS = ("item", "heading", "short", "polar", "field")
_DENIED = NEGATED | FALSE_FIELD
_STEM = 5  # words that begin with this many equal letters are probably kin


def word_features(analysis: Analysis, passages: Passages, asked: set[str]) -> Columns:
    """One value for each word of the statement. `asked` holds the question's keys."""
    claim, found = analysis.claim, analysis.found
    keys, words = claim.keys, claim.words
    content = [key not in FUNCTION_KEYS for key in keys]
    settled = {p for amount in analysis.amounts if not amount.missing for p in amount.places}
    if analysis.comparison and analysis.comparison.holds:
        settled.update(analysis.comparison.places)
    best = found.evidence[0].terms | found.evidence[0].implied if found.evidence else set()
    read = best.union(*(passage.terms for passage in found.premise))
    known = [
        key in passages.holding or key in read or place in settled for place, key in enumerate(keys)
    ]
    novel = [
        is_content and not is_known for is_content, is_known in zip(content, known, strict=True)
    ]
    stems = {term[:_STEM] for term in read} if any(novel) else ()
    columns: Columns = {
        "own": [place in analysis.own for place in range(len(keys))],
        "content": content,
        "light": [key in LIGHT_KEYS for key in keys],
        "capital": [place > 0 and word[0].isupper() for place, word in enumerate(words)],
        "digit": [word[0].isdigit() for word in words],
        "length": [min(len(word), 12) / 12 for word in words],
        "negation": list(map(is_negation, words)),
        "hedge": [word in lexicon.HEDGES for word in words],
        "certain": [word in lexicon.CERTAINTIES for word in words],
        "clause_start": [False, *(a != b for a, b in pairwise(claim.clauses))],
        "novel": novel,
        "kin": [new and key[:_STEM] in stems for new, key in zip(novel, keys, strict=True)],
        "in_premise": [key in read or place in settled for place, key in enumerate(keys)],
        "in_best": [key in best for key in keys],
        "in_question": [key in asked for key in keys],
        "rarity": [found.weights.get(key, 0.0) if key in passages.holding else 0.0 for key in keys],
        "with_frame": _with_frame(analysis),
    }
    return columns | _order(analysis) | _polarity(analysis) | _exact(analysis)


def _with_frame(analysis: Analysis) -> list[bool]:
    """Whether each word is in the passage that best fits the question or lead-in alone."""
    keys, found = analysis.claim.keys, analysis.found
    frame = [key for place, key in enumerate(keys) if place not in analysis.own]
    if not frame or not found.pool:
        return [False] * len(keys)
    fits = [
        sum(found.weights.get(key, 0) for key in frame if key in p.terms or key in p.implied)
        for p in found.pool
    ]
    top = [p for p, fit in zip(found.pool, fits, strict=True) if fit == max(fits) > 0]
    return [any(key in passage.terms for passage in top) for key in keys]


def _order(analysis: Analysis) -> Columns:
    """Do neighbouring words stand together in the sources too?"""
    keys, found = analysis.claim.keys, analysis.found
    shared = set().union(*(analysis.claim.pairs & passage.pairs for passage in found.pool))
    joined = [pair in shared for pair in pairwise(keys)]
    holders = {key: 0 for key in keys if key not in FUNCTION_KEYS}  # a bit for each passage
    for bit, passage in enumerate(found.pool):
        for key in holders.keys() & passage.terms:
            holders[key] |= 1 << bit
    left, right = [False] * len(keys), [False] * len(keys)
    for one, other in pairwise(place for place, key in enumerate(keys) if key in holders):
        right[one] = left[other] = bool(holders[keys[one]] & holders[keys[other]])
    return {
        "pair_left": [False, *joined],
        "pair_right": [*joined, False],
        "together_left": left,
        "together_right": right,
    }


def is_flipped(negated: bool, use: int) -> bool:
    """Whether a word is denied on one side and affirmed on the other."""
    return use == AFFIRMED if negated else bool(use & _DENIED) and not use & AFFIRMED


def _polarity(analysis: Analysis) -> Columns:
    first, every = analysis.uses
    negated = analysis.claim.negated
    return {
        "negated": negated,
        "flipped": list(map(is_flipped, negated, first)),
        "flipped_everywhere": list(map(is_flipped, negated, every)),
        "both_negated": [
            no and bool(use & _DENIED) for no, use in zip(negated, every, strict=True)
        ],
        "false_field": [
            not no and bool(use & FALSE_FIELD) for no, use in zip(negated, every, strict=True)
        ],
        "null_field": [bool(use & NULL_FIELD) for use in every],
        "only_null": [use == NULL_FIELD for use in every],
    }


def _exact(analysis: Analysis) -> Columns:
    count = len(analysis.claim.keys)
    columns = {name: [0.0] * count for name in (*_CONFLICTS, *_AMOUNTS, *_FITS)}
    for conflict in analysis.conflicts:
        for place in conflict.places:
            columns[conflict.kind][place] = 1.0
    for amount in analysis.amounts:
        firm = not amount.vague
        values = (
            firm,
            amount.vague,
            amount.match is not None,
            firm and amount.missing,
            firm and amount.missing and amount.rival is not None,
            firm and amount.misplaced,
            amount.derived,
            amount.match_fit,
            firm * amount.rival_fit,
        )
        for name, value in zip((*_AMOUNTS, *_FITS), values, strict=True):
            for place in amount.places:
                columns[name][place] = value
    return dict(columns)


def claim_features(analysis: Analysis, words: Columns) -> dict[str, float]:
    content = [place for place, flag in enumerate(words["content"]) if flag]
    size = len(content) or 1
    evidence = analysis.found.evidence
    return {
        "size": math.log(1 + len(content)) / 3,
        "novel_count": math.log(1 + sum(words["novel"])) / 2,
        "novel_share": sum(words["novel"]) / size,
        "premise_share": sum(words["in_premise"][place] for place in content) / size,
        "best_share": sum(words["in_best"][place] for place in content) / size,
        "pair_share": sum(words["pair_left"]) / len(words["pair_left"]),
        "evidence_count": min(len(evidence), 5) / 3,
        "no_evidence": not evidence,
        "has_negation": any(words["negation"]),
        "best_has_negation": bool(evidence) and any(map(is_negation, evidence[0].words)),
        **{f"form_{form}": analysis.piece.form == form for form in _FORMS},
    }


def reading_features(reading: Reading | None) -> dict[str, float]:
    """All zero for a claim that the encoder did not read."""
    against, entailed, neither = (0.0, 0.0, 0.0) if reading is None else map(float, reading.logits)
    total = math.exp(against) + math.exp(entailed) + math.exp(neither)
    read = reading is not None
    return {
        "read": read,
        "entailed": read * math.exp(entailed) / total,
        "contradicted": read * math.exp(against) / total,
        "entailed_over_neither": (entailed - neither) / 5,
        "entailed_over_against": (entailed - against) / 5,
    }


def answer_features(claims: Sequence[dict[str, float]]) -> None:
    """Add to each claim how far its neighbours stray: inventions come in runs."""
    novelty = [claim["novel_share"] for claim in claims]
    for place, claim in enumerate(claims):
        others = novelty[max(place - 3, 0) : place] + novelty[place + 1 : place + 4]
        claim["nearby_novelty"] = sum(others) / len(others) if others else 0.0
        claim["alone"] = not others
        claim["position"] = min(place, 12) / 12
