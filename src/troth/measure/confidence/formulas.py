"""The arithmetic of the signals, as plain functions.

An agreement is a number from 0 to 1, so that an overlapping set earns partial credit. With
agreements of exactly 0 or 1 each formula is the published one.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean


def hybrid(stated: float, agreements: Sequence[float], confidences: Sequence[float]) -> float:
    """Stated confidence and agreement together (Xiong et al., arXiv:2306.13063).

    A sample that agrees counts as the mean of its confidence and the answer's. One that disagrees
    counts as its own doubt, so hesitant disagreement raises the score.
    """
    return fmean(
        agrees * (stated + own) / 2 + (1 - agrees) * (1 - own)
        for agrees, own in zip(agreements, confidences, strict=True)
    )


def weighted_agreement(agreements: Sequence[float], confidences: Sequence[float]) -> float:
    """The share of all stated confidence that backs the answer: Avg-Conf in the same paper."""
    total = sum(confidences)
    if total == 0:
        return 0.0
    return sum(agrees * own for agrees, own in zip(agreements, confidences, strict=True)) / total


def semantic_entropy(clusters: Sequence[int], logprobs: Sequence[float] | None = None) -> float:
    """Entropy in nats over meanings (Farquhar et al., Nature 630, 2024). High is bad.

    `clusters` numbers each answer's meaning. With `logprobs`, each answer's mean token
    log-probability, likelier answers weigh more.
    """
    logprobs = logprobs or [0.0] * len(clusters)
    top = max(logprobs)
    mass: dict[int, float] = defaultdict(float)
    for cluster, logprob in zip(clusters, logprobs, strict=True):
        mass[cluster] += math.exp(logprob - top)
    total = sum(mass.values())
    return -sum(part / total * math.log(part / total) for part in mass.values() if part > 0)


def certainty(entropy: float, answers: int) -> float:
    """Turns an entropy round: 1 when the `answers` all mean the same, 0 when no two do."""
    return min(1.0, max(0.0, 1 - entropy / math.log(answers)))


def smoothed(share: float, samples: int) -> float:
    """A share of a few samples as a probability (Jeffreys's estimate): five of five is 0.92."""
    return (share * samples + 0.5) / (samples + 1)


def backing(contradiction: float, entailment: float, shared_words: float) -> float:
    """How far one sample backs one sentence.

    Half is SelfCheckGPT's measure (Manakul et al., arXiv:2303.08896): entailment against
    contradiction alone. That is noise where the sample is silent on the matter, so the other half
    credits the remaining probability by the share of the sentence's words that the sample has.
    """
    decided = entailment + contradiction
    published = entailment / decided if decided else 0.5
    return (published + entailment + (1 - decided) * shared_words) / 2
