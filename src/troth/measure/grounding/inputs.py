"""The arrays that the learned model reads for one answer."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from troth.measure.grounding.analysis import Analysis
from troth.measure.grounding.features import (
    answer_features,
    claim_features,
    reading_features,
    word_features,
)
from troth.measure.grounding.passages import Passages
from troth.measure.grounding.screening import worth_reading
from troth.models.entailment import Reading
from troth.text.words import word_keys

Reader = Callable[[Sequence[tuple[str, str]]], list[Reading]]


@dataclass(frozen=True)
class Inputs:
    """The words of all claims stand one after another; `sizes` says how many each claim has."""

    keys: list[str]
    sizes: NDArray[np.int64]
    word_names: tuple[str, ...]
    words: NDArray[np.float32]
    claim_names: tuple[str, ...]
    claims: NDArray[np.float32]
    word_states: NDArray[np.float16] | None = None
    claim_states: NDArray[np.float16] | None = None


def build_inputs(analyses: Sequence[Analysis], passages: Passages, question: str | None) -> Inputs:
    """What can be known without the encoder."""
    asked = set(word_keys(question or ""))
    words = [word_features(analysis, passages, asked) for analysis in analyses]
    claims = list(map(claim_features, analyses, words))
    answer_features(claims)
    joined = [[value for one in words for value in one[name]] for name in words[0]]
    return Inputs(
        keys=[key for analysis in analyses for key in analysis.claim.keys],
        sizes=np.array([len(analysis.claim.keys) for analysis in analyses]),
        word_names=tuple(words[0]),
        words=np.array(joined, dtype=np.float32).T,
        claim_names=tuple(claims[0]),
        claims=_table(claims),
    )


def with_readings(
    inputs: Inputs, analyses: Sequence[Analysis], read: Reader, odds: NDArray[np.float32] | None
) -> Inputs:
    """Add what the encoder makes of the claims that `odds` leave in doubt, or of all of them."""
    pairs = [analysis.pair for analysis in analyses]
    wanted = [True] * len(pairs) if odds is None else worth_reading(odds, pairs).tolist()
    places = [place for place in range(len(pairs)) if wanted[place]]
    readings = dict(zip(places, read([pairs[place] for place in places]), strict=True))
    width = readings[places[0]].states.shape[1]
    word_states = np.zeros((len(inputs.keys), width), np.float16)
    claim_states = np.zeros((len(pairs), width), np.float16)
    ends = np.cumsum(inputs.sizes)
    for place, reading in readings.items():
        words = slice(ends[place] - inputs.sizes[place], ends[place])
        word_states[words] = _by_word(analyses[place], reading)
        claim_states[place] = reading.states[0]
    features = [reading_features(readings.get(place)) for place in range(len(pairs))]
    return replace(
        inputs,
        claim_names=(*inputs.claim_names, *features[0]),
        claims=np.hstack([inputs.claims, _table(features)]),
        word_states=word_states,
        claim_states=claim_states,
    )


def _table(claims: Sequence[dict[str, float]]) -> NDArray[np.float32]:
    return np.array([list(claim.values()) for claim in claims], dtype=np.float32)


def _by_word(analysis: Analysis, reading: Reading) -> NDArray[np.float16]:
    """The state of each word's first token."""
    starts = [start for start, _ in analysis.claim.spans]
    tokens = np.searchsorted(reading.ends, starts, side="right") + 1
    return reading.states[np.minimum(tokens, len(reading.states) - 1)]
