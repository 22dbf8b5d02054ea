"""Trains a checker from labelled rows: fits the network, calibrates it and sets its thresholds."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from sklearn.metrics import precision_recall_curve, roc_auc_score

from troth.errors import InputError, import_extra
from troth.measure.grounding.network import Network, answer_odds
from troth.measure.grounding.shipped import at_hand, shipped
from troth.measure.grounding.verdicts import CERTAIN_ODDS
from troth.models.encoders import ENCODERS
from troth.models.entailment import Reading, load_entailment
from troth.training.examples import Example, Labelled, make_example
from troth.training.readings import cached_readings

FEWEST_OF_EACH = 10  # right and wrong answers
EPOCHS = 4
_ADAPTING_PACE = 0.3
_NEAR_BEST = 0.005

Odds = Sequence[tuple[NDArray[np.float32], NDArray[np.float32]]]
Progress = Callable[[int, str], AbstractContextManager[Callable[[], None]]]  # as views.progress


@dataclass(frozen=True)
class Trained:
    network: Network
    used: int  # rows; the rest had no claims, no sources, or only exact copies of their sources
    auroc: float  # each row scored by the member that never saw its sources
    auroc_before: float | None  # of the shipped weights on the same rows, when it started from them


def train_checker(
    rows: Sequence[Labelled],
    *,
    fast: bool,
    cache: Path,
    from_scratch: bool = False,
    epochs: int | None = None,
    seed: int = 0,
    progress: Progress = lambda total, label: nullcontext(lambda: None),
) -> Trained:
    """`cache` keeps the encoder's work, so that a run that was stopped picks up where it was."""
    import_extra("torch", "train")
    from troth.training import fitting

    _require_both_kinds(rows)
    given = shipped("fast" if fast else at_hand("full"))
    encoder = load_entailment(ENCODERS[given.encoder]) if given.encoder else None

    def read(pairs: Sequence[tuple[str, str]]) -> list[Reading]:
        assert encoder is not None
        return cached_readings(encoder, pairs, cache)

    examples = []
    with progress(len(rows), "Reading") as advance:
        for row in rows:
            if example := make_example(row, read if encoder else None, given.screen):
                examples.append(example)
            advance()
    _require_both_kinds([example.labelled for example in examples])

    if from_scratch:
        start = fitting.new_network(examples, encoder.revision if encoder else None, seed)
        start, before = replace(start, screen=given.screen), None
    else:
        start = given
        before = _auroc(examples, [start.predict(example.inputs) for example in examples])
    epochs, pace = epochs or EPOCHS, 1.0 if from_scratch else _ADAPTING_PACE
    with progress(epochs, "Fitting") as advance:
        fitted = fitting.fit(start, examples, epochs=epochs, seed=seed, pace=pace, advance=advance)
    network = calibrated(fitted.network, examples, fitted.held_out)
    return Trained(network, len(examples), _auroc(examples, fitted.held_out), before)


def calibrated(network: Network, examples: Sequence[Example], held_out: Odds) -> Network:
    """Scale the odds to fit the answers' labels, then set each threshold for the best F1."""
    wrong = np.array([example.labelled.wrong for example in examples])
    weights = np.array([example.labelled.weight for example in examples])
    odds, starts, certain = _flat(examples, held_out)

    def final(scale: float, shift: float) -> NDArray[Any]:
        return np.where(
            certain, np.maximum(scale * odds + shift, CERTAIN_ODDS), scale * odds + shift
        )

    def loss(line: NDArray[Any]) -> float:
        answers = answer_odds(final(*line), starts)
        pull = (line[0] - 1) ** 2 + line[1] ** 2 / 4  # keeps a small, clean set from going extreme
        return float(weights @ np.logaddexp(0, np.where(wrong, -answers, answers)) + pull)

    scale, shift = map(float, minimize(loss, [1.0, 0.0], bounds=[(0.1, 3), (-5, 5)]).x)
    claims = final(scale, shift)
    claim_threshold = min(_best_cut(wrong, np.maximum.reduceat(claims, starts), weights), 0.0)

    sizes = np.concatenate([example.inputs.sizes for example in examples])
    words = np.concatenate([words for words, _ in held_out])
    words = np.where(np.repeat(claims >= claim_threshold, sizes), words, -99)
    targets = np.concatenate([example.word_targets for example in examples])
    lengths = np.concatenate([e.word_lengths * e.labelled.weight for e in examples])
    known = ~np.isnan(targets)
    word_threshold = network.word_threshold
    if (targets[known] == 1).any():
        word_threshold = _best_cut(targets[known] == 1, words[known], lengths[known])
    return replace(
        network,
        scale=scale,
        shift=shift,
        claim_threshold=claim_threshold,
        word_threshold=word_threshold,
    )


def _flat(examples: Sequence[Example], odds: Odds) -> tuple[NDArray[Any], ...]:
    """All claims' log-odds, where each answer's begin, and which are certainly wrong."""
    counts = np.array([len(claims) for _, claims in odds])
    certain = np.concatenate([example.certain for example in examples])
    claims = np.concatenate([claims for _, claims in odds]).astype(np.float64)
    return claims, np.cumsum(counts) - counts, certain


def _auroc(examples: Sequence[Example], odds: Odds) -> float:
    claims, starts, certain = _flat(examples, odds)
    answers = answer_odds(np.where(certain, np.maximum(claims, CERTAIN_ODDS), claims), starts)
    return float(roc_auc_score([example.labelled.wrong for example in examples], answers))


def _best_cut(wrong: NDArray[Any], odds: NDArray[Any], weights: NDArray[Any]) -> float:
    """The middle of the cuts whose F1 is near the best, since the very best is mostly chance."""
    precision, recall, cuts = precision_recall_curve(wrong, odds, sample_weight=weights)
    f1 = precision * recall / np.maximum(precision + recall, 1e-9)
    return float(np.median(cuts[f1[:-1] >= f1[:-1].max() - _NEAR_BEST]))


def _require_both_kinds(rows: Sequence[Labelled]) -> None:
    wrong = sum(row.wrong for row in rows)
    if min(wrong, len(rows) - wrong) < FEWEST_OF_EACH:
        raise InputError(
            f"Training needs at least {FEWEST_OF_EACH} right and {FEWEST_OF_EACH} wrong answers "
            "that have sources, and make claims that are not copied from them word for word; "
            f"there are {len(rows) - wrong} and {wrong}."
        )
