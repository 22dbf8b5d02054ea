"""The three ways to label the tokens of a reply, and what a guide loses on them."""

from collections.abc import Sequence
from random import Random

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy

from troth.draft.decoding.trained import TrainedGuide
from troth.draft.decoding.words import SourceWords
from troth.models.hf.tree import open_reader
from troth.training.ripa.negatives import Example, asking
from troth.training.ripa.rows import Lesson

_TRUNCATIONS = 4  # of each reply, for FUDGE; one pass gives them all
_CHECKED, _RIVALS = 4, 10  # NADO's consistency is held at so many places, over so many next tokens
_CONSISTENCY = 0.5


def token_labels(example: Example, labels: str, random: Random) -> dict[int, float]:
    """The label of each token that has one, by its place."""
    places = range(len(example.ids))
    if labels == "fudge":
        chosen = random.sample(places, min(_TRUNCATIONS, len(places)))
        return dict.fromkeys(sorted(chosen), float(example.good))
    if labels == "nado" or example.good:
        return dict.fromkeys(places, float(example.good))
    if example.turn is None:  # it has gone wrong by its end, and nobody said where
        return {places[-1]: 0.0}
    return {place: float(place < example.turn) for place in places}


def lesson_loss(
    guide: TrainedGuide, lesson: Lesson, examples: Sequence[Example], random: Random
) -> Tensor:
    states = guide.states(lesson.sources, [example.ids for example in examples])
    words, losses = SourceWords(lesson.sources), []
    # A good answer counts as much as all that were made from it.
    weights = [max(len(examples) - 1, 1) if example.good else 1 for example in examples]
    along = [
        guide.odds_along(*pair, words)
        for pair in zip(states, (e.ids for e in examples), strict=True)
    ]
    for example, odds, weight in zip(examples, along, weights, strict=True):
        labelled = token_labels(example, guide.recipe.labels, random)
        wanted = odds.new_tensor(list(labelled.values()))
        losses.append(weight * cross_entropy(odds[list(labelled)], wanted))
    loss = torch.stack(losses).sum() / sum(weights)
    if guide.looks_ahead:
        which = random.randrange(len(examples))
        gap = _inconsistency(guide, lesson, examples[which], states[which], along[which], random)
        loss = loss + _CONSISTENCY * gap
    return loss


def _inconsistency(
    guide: TrainedGuide,
    lesson: Lesson,
    example: Example,
    states: Tensor,
    odds: Tensor,
    random: Random,
) -> Tensor:
    """How far R(prefix) is from the mean of R(prefix + token) under the frozen model."""
    network, ids = guide.network, example.ids
    lengths = random.sample(range(1, len(ids)), min(_CHECKED, len(ids) - 1))
    model = open_reader(
        network.module, asking(network, lesson.sources, lesson.question), logits=True
    )
    logits, tokens = model.read([ids[:length] for length in lengths]).clone().topk(_RIVALS)
    pairs = zip(lengths, tokens.tolist(), strict=True)
    children = [(*ids[:length], token) for length, row in pairs for token in row]
    parents = states[lengths].repeat_interleave(_RIVALS, dim=0)
    ahead = guide.odds(parents, children, SourceWords(lesson.sources)).view(tokens.shape).sigmoid()
    expected = (logits.softmax(dim=1) * ahead).sum(dim=1)
    return (expected - odds[[length - 1 for length in lengths]].sigmoid()).square().mean()
