"""Labelled rows, and the training examples that the checker makes of them."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from troth.measure.grounding.analysis import Analysis, analyse
from troth.measure.grounding.faults import find_faults
from troth.measure.grounding.inputs import Inputs, Reader, build_inputs, with_readings
from troth.measure.grounding.network import Network
from troth.measure.grounding.passages import passages_of
from troth.protocols import Row
from troth.text.claims import split_claims

FOLDS = 5


@dataclass(frozen=True)
class Labelled:
    row: Row
    wrong: bool
    spans: tuple[tuple[int, int], ...] | None = None  # the offending words, where they are known
    weight: float = 1.0

    def fold(self, folds: int) -> int:
        """Rows with the same sources share a fold."""
        texts = "\0".join(sorted(source.text for source in self.row.sources))
        return int.from_bytes(hashlib.sha256(texts.encode(errors="replace")).digest()[:4]) % folds


@dataclass(frozen=True)
class Example:
    """Targets are 1 for wrong, 0 for right and NaN where the labels do not tell."""

    labelled: Labelled
    inputs: Inputs
    word_targets: NDArray[np.float32]
    claim_targets: NDArray[np.float32]
    word_lengths: NDArray[np.float32]  # in characters of the answer
    certain: NDArray[np.bool_]  # claims that exact reasoning flags whatever the model says


def make_example(
    labelled: Labelled, read: Reader | None, screen: Network | None = None
) -> Example | None:
    """None if the learned model would have no say: no claims, no sources, or only exact copies."""
    row = labelled.row
    pieces = [p for p in split_claims(row.answer or "", row.question) if p.kind == "claim"]
    passages = passages_of(row.sources)
    analyses = [one for one in analyse(pieces, row, passages) if not one.verbatim]
    if not analyses or not passages.all:
        return None
    inputs = build_inputs(analyses, passages, row.question)
    if read:  # the screen may have been trained on this row, so its member that was not is asked
        odds = screen.member(labelled.fold(FOLDS)).predict(inputs)[1] if screen else None
        inputs = with_readings(inputs, analyses, read, odds)
    spans = labelled.spans if labelled.wrong else ()
    words = [target for analysis in analyses for target in _word_targets(analysis, spans)]
    claims = [_overlaps(one.piece.start, one.piece.end, spans) for one in analyses]
    lengths = [end - start + 1 for one in analyses for start, end in one.claim.spans]
    return Example(
        labelled,
        inputs,
        np.array(words, np.float32),
        np.array(claims, np.float32),
        np.array(lengths, np.float32),
        np.array([any(fault.certain for fault in find_faults(one)) for one in analyses]),
    )


def _word_targets(analysis: Analysis, spans: Sequence[tuple[int, int]] | None) -> list[float]:
    return [
        _overlaps(*analysis.in_answer(*span), spans) if place in analysis.own else np.nan
        for place, span in enumerate(analysis.claim.spans)
    ]


def _overlaps(start: int, end: int, spans: Sequence[tuple[int, int]] | None) -> float:
    return np.nan if spans is None else any(first < end and start < last for first, last in spans)
