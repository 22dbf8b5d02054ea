"""Fits the checker's network with PyTorch.

Each member of the ensemble leaves out one fold of the sources. So one run gives both the ensemble
and, for every row, a prediction from a member that never saw its sources.
"""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn import functional

from troth.measure.grounding.network import SHARPNESS, Batch, Network, forward, neighbours
from troth.training.examples import FOLDS, Example

_WIDTH = 32
_RANK = 16  # of the projections of the encoder's states
_VOCABULARY_RANK = 4
_SOURCES_FOR_A_WORD = 25  # a rarer word gets no weights of its own
_ROWS_A_STEP = 48
_DROPOUT = 0.2
_WORD_DROPOUT = 0.3
_WORD_LOSS = 2.0
_RATE = 4e-3
_STATE_RATE = 3e-4
_DECAY = 0.05
_STATE_DECAY = 3.0

Odds = NDArray[np.float32]


@dataclass(frozen=True)
class Fitted:
    network: Network  # not yet calibrated
    held_out: list[tuple[Odds, Odds]]  # each example's word and claim log-odds


def new_network(examples: Sequence[Example], encoder: str | None, seed: int) -> Network:
    first = examples[0].inputs
    by_source: dict[int, set[str]] = {}
    for example in examples:
        by_source.setdefault(example.labelled.fold(2**32), set()).update(example.inputs.keys)
    counts = Counter(key for keys in by_source.values() for key in keys)
    vocabulary = sorted(k for k, n in counts.items() if n >= _SOURCES_FOR_A_WORD and k.isalpha())
    square = ("self", "left", "right", "mean", "summary_mean", "summary_max", "summary_claim")
    shapes = {
        "word": (len(first.word_names), _WIDTH),
        "claim": (len(first.claim_names), _WIDTH),
        "from_vocabulary": (_VOCABULARY_RANK, _WIDTH),
        "word_out": (_WIDTH, 1),
        "claim_out": (_WIDTH, 1),
        **dict.fromkeys(square, (_WIDTH, _WIDTH)),
    }
    random = np.random.default_rng(seed)
    weights = {"vocabulary": np.zeros((FOLDS, len(vocabulary) + 1, _VOCABULARY_RANK))}
    if first.word_states is not None:
        for name in ("word_state", "claim_state"):
            weights[name] = np.zeros((first.word_states.shape[1], FOLDS, _RANK))
            shapes[f"from_{name}"] = (_RANK, _WIDTH)
    for name, shape in shapes.items():
        weights[name] = random.normal(0, 0.6 / math.sqrt(shape[0]), (FOLDS, *shape))
    for name, width in (("claim", _WIDTH), ("context", _WIDTH), ("claim_out", 1), ("word_out", 1)):
        weights[f"{name}_bias"] = np.full((FOLDS, 1, width), -2.0 * (name == "word_out"))
    arrays = {name: array.astype(np.float32) for name, array in weights.items()}
    return Network(arrays, list(first.word_names), list(first.claim_names), vocabulary, encoder)


def fit(
    start: Network,
    examples: Sequence[Example],
    *,
    epochs: int,
    seed: int,
    pace: float = 1.0,
    advance: Callable[[], None] = lambda: None,
) -> Fitted:
    """`pace` scales the learning rate; keep it low when `start` is already trained."""
    noise = torch.Generator().manual_seed(seed)
    weights = {
        name: torch.tensor(array, requires_grad=True) for name, array in start.weights.items()
    }
    wide = [weights[name] for name in ("word_state", "claim_state") if name in weights]
    groups: list[dict[str, Any]] = [
        {"params": [w for w in weights.values() if all(w is not other for other in wide)]},
        {"params": wide, "lr": pace * _STATE_RATE, "weight_decay": _STATE_DECAY},
    ]
    optimiser = torch.optim.AdamW(groups, lr=pace * _RATE, weight_decay=_DECAY)
    steps = epochs * math.ceil(len(examples) / _ROWS_A_STEP)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimiser, lambda step: min((step + 1) / (0.05 * steps), (steps - step) / (0.95 * steps), 1)
    )
    batches = [start.batch(example.inputs) for example in examples]
    folds = np.array([example.labelled.fold(FOLDS) for example in examples])

    def drop(values: torch.Tensor) -> torch.Tensor:  # one mask for all members, which is quicker
        return values * (
            (torch.rand(values.shape[1:], generator=noise) > _DROPOUT) / (1 - _DROPOUT)
        )

    for _ in range(epochs):
        for chosen in torch.randperm(len(examples), generator=noise).split(_ROWS_A_STEP):
            rows = chosen.tolist()
            part = [examples[row] for row in rows]
            batch = _joined([batches[row] for row in rows], part)
            kept = torch.rand(len(batch.vocabulary), generator=noise) > _WORD_DROPOUT
            batch = batch._replace(vocabulary=batch.vocabulary * kept)
            odds = forward(weights, batch, _pooler(batch), drop)
            optimiser.zero_grad()
            _loss(*odds, part, folds[rows]).backward()
            optimiser.step()
            schedule.step()
        advance()

    held_out = []
    with torch.no_grad():
        for first in range(0, len(examples), _ROWS_A_STEP):
            step = slice(first, first + _ROWS_A_STEP)
            batch = _joined(batches[step], examples[step])
            words, claims = forward(weights, batch, _pooler(batch))
            by_row = zip(
                words.split([len(example.word_targets) for example in examples[step]], 1),
                claims.split([len(example.claim_targets) for example in examples[step]], 1),
                folds[step],
                strict=True,
            )
            held_out += [(word[fold].numpy(), claim[fold].numpy()) for word, claim, fold in by_row]
    trained = {name: weight.detach().numpy() for name, weight in weights.items()}
    return Fitted(replace(start, weights=trained), held_out)


def _joined(batches: Sequence[Batch], examples: Sequence[Example]) -> Batch:
    def column(name: str) -> torch.Tensor | None:
        parts = [getattr(batch, name) for batch in batches]
        joined = None if parts[0] is None else torch.from_numpy(np.concatenate(parts))
        return joined.float() if joined is not None and joined.is_floating_point() else joined

    sizes = np.concatenate([example.inputs.sizes for example in examples])
    owner, before, after = map(torch.from_numpy, neighbours(sizes))
    joined = {
        name: column(name) for name in Batch._fields if name not in ("owner", "before", "after")
    }
    return Batch(owner=owner, before=before, after=after, **joined)


def _pooler(batch: Batch) -> Callable[[torch.Tensor], tuple[torch.Tensor, torch.Tensor]]:
    counts = torch.bincount(batch.owner)

    def pool(values: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        words = values.transpose(0, 1).contiguous()
        mean, most = (torch.segment_reduce(words, how, lengths=counts) for how in ("mean", "max"))
        return mean.transpose(0, 1), most.transpose(0, 1)

    return pool


def _loss(
    words: torch.Tensor, claims: torch.Tensor, examples: Sequence[Example], folds: NDArray[Any]
) -> torch.Tensor:
    """A row teaches through its answer's label and, if it has spans, its claims and words."""
    weight = torch.tensor([example.labelled.weight for example in examples])
    weight = weight * (torch.arange(FOLDS)[:, None] != torch.from_numpy(folds))  # members, rows
    claim_counts = torch.tensor([len(example.claim_targets) for example in examples])
    word_counts = torch.tensor([len(example.word_targets) for example in examples])
    sums = torch.segment_reduce(
        (SHARPNESS * claims).clamp(-60, 60).exp().T, "sum", lengths=claim_counts
    )
    answers = np.array([example.labelled.wrong for example in examples], np.float32)
    # The words of a right answer with no spans would only teach that no word is ever wrong.
    marked = torch.tensor([example.labelled.spans is not None for example in examples])
    per_claim = (weight * marked / claim_counts.sqrt()).repeat_interleave(claim_counts, 1)
    per_word = (weight * marked / word_counts.sqrt() / 4).repeat_interleave(word_counts, 1)
    return (
        _cross_entropy(sums.T.log() / SHARPNESS, answers, weight)
        + _cross_entropy(claims, np.concatenate([e.claim_targets for e in examples]), per_claim)
        + _WORD_LOSS
        * _cross_entropy(words, np.concatenate([e.word_targets for e in examples]), per_word)
    ) / _ROWS_A_STEP


def _cross_entropy(odds: torch.Tensor, targets: Odds, weight: torch.Tensor) -> torch.Tensor:
    known = torch.from_numpy(~np.isnan(targets))
    wanted = torch.from_numpy(np.nan_to_num(targets)).expand_as(odds)
    return functional.binary_cross_entropy_with_logits(
        odds, wanted, weight * known, reduction="sum"
    )
