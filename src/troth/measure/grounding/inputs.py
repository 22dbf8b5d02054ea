"""The arrays that the learned model reads for one answer."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from troth.measure.grounding.analysis import Analysis
from troth.measure.grounding.features import answer_features, claim_features, word_features
from troth.measure.grounding.passages import Passages
from troth.models.entailment import Reading
from troth.text.words import word_keys


@dataclass(frozen=True)
class Inputs:
    """The words of all claims stand one after another; `sizes` says how many each claim has."""

    keys: list[str]
    sizes: NDArray[np.int64]
    word_names: tuple[str, ...]
    words: NDArray[np.float32]
    claim_names: tuple[str, ...]
    claims: NDArray[np.float32]
    word_states: NDArray[np.float16] | None
    claim_states: NDArray[np.float16] | None


def build_inputs(
    analyses: Sequence[Analysis],
    passages: Passages,
    question: str | None,
    readings: Sequence[Reading] | None,
) -> Inputs:
    asked = set(word_keys(question or ""))
    words = [word_features(analysis, passages, asked) for analysis in analyses]
    claims = [
        claim_features(analysis, words[place], readings[place] if readings else None)
        for place, analysis in enumerate(analyses)
    ]
    answer_features(claims)
    joined = [[value for one in words for value in one[name]] for name in words[0]]
    return Inputs(
        keys=[key for analysis in analyses for key in analysis.claim.keys],
        sizes=np.array([len(analysis.claim.keys) for analysis in analyses]),
        word_names=tuple(words[0]),
        words=np.array(joined, dtype=np.float32).T,
        claim_names=tuple(claims[0]),
        claims=np.array([list(claim.values()) for claim in claims], dtype=np.float32),
        word_states=np.concatenate(list(map(_by_word, analyses, readings))) if readings else None,
        claim_states=np.stack([reading.states[0] for reading in readings]) if readings else None,
    )


def _by_word(analysis: Analysis, reading: Reading) -> NDArray[np.float16]:
    """The state of each word's first token."""
    starts = [start for start, _ in analysis.claim.spans]
    tokens = np.searchsorted(reading.ends, starts, side="right") + 1
    return reading.states[np.minimum(tokens, len(reading.states) - 1)]
