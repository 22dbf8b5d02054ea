"""Fits a guide, from where an earlier run stopped, and measures it on rows left out."""

import hashlib
import json
import math
import time
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import astuple, dataclass
from pathlib import Path
from random import Random

import numpy as np
import torch

from troth.decide.metrics import auroc
from troth.draft.decoding import storage
from troth.draft.decoding.guides import LABELS
from troth.draft.decoding.trained import Recipe, TrainedGuide
from troth.draft.decoding.words import SourceWords
from troth.errors import InputError, SetupError
from troth.models.hf import HFModel
from troth.training.checker import Progress
from troth.training.ripa.losses import lesson_loss, token_labels
from troth.training.ripa.negatives import Example, fitted, make_examples
from troth.training.ripa.rows import Lesson

CHECKPOINT = "unfinished.safetensors"
FEWEST = 8  # good answers
_ROUND = 16  # lessons whose negatives the model writes at once
_STEP = 2  # lessons in one update
_LEAST_SEEN = 160  # a small file is gone through until this many lessons were seen
_MOST_LEFT_OUT = 48
_SAVE_SECONDS = 20.0
_RATES = {"head.words": 3e-2, "head.out": 1e-2, "head.state": 5e-4, "": 5e-4}


@dataclass(frozen=True)
class Trained:
    used: int
    left_out: int
    skipped: int  # too long for the model
    narrowed: int  # their sources were
    resumed: bool
    auroc: float  # on the prefixes of the rows left out


def train_guide(
    lessons: Sequence[Lesson],
    model: HFModel,
    output: Path,
    *,
    labels: str = "ripa",
    epochs: int | None = None,
    seed: int = 0,
    progress: Progress = lambda total, label: nullcontext(lambda: None),
) -> Trained:
    """Writes the guide into `output`. The same call, after an interruption, goes on from there."""
    if labels not in LABELS:
        raise InputError(f"There are no labels {labels!r}. Choose from {', '.join(LABELS)}.")
    network = model.network
    pairs = [(one, usable) for one in lessons if (usable := fitted(one, network))]
    used, left_out = _split(
        [usable for _, usable in pairs], len(lessons) - len(pairs), Random(seed)
    )
    passes = range(epochs or math.ceil(_LEAST_SEEN / len(used)))
    order = [one for at in passes for one in Random(f"{seed}/{at}").sample(used, len(used))]
    rounds = [order[start : start + _ROUND] for start in range(0, len(order), _ROUND)]
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        guide = TrainedGuide(network, Recipe(labels))
    facts = [storage.fingerprint(network), labels, seed, len(order), list(map(astuple, used))]
    fit = _Fit(guide, output / CHECKPOINT, hashlib.sha256(json.dumps(facts).encode()).hexdigest())
    resumed, pool = fit.resume(), [one for one in used if not one.wrong]
    with progress(len(rounds) - fit.done, "Training") as advance:
        fit.save()  # finds out now, and not at the end, if the folder cannot be written
        for number in range(fit.done, len(rounds)):
            fit.round(rounds[number], pool, Random(f"{seed}:{number}"), 1 - number / len(rounds))
            advance()
    quality = _prefix_auroc(guide, left_out, pool, Random(seed))
    storage.write_guide(output, guide, model.name, rows=len(used))
    (output / CHECKPOINT).unlink()
    cut = sum(one is not usable for one, usable in pairs)
    return Trained(len(used), len(left_out), len(lessons) - len(pairs), cut, resumed, quality)


@torch.no_grad()
def token_scores(
    guide: TrainedGuide, sources: str, examples: Sequence[Example]
) -> list[list[float]]:
    """The guide's probability after each token of each example."""
    words, replies = SourceWords(sources), [example.ids for example in examples]
    rows = zip(guide.states(sources, replies), replies, strict=True)
    return [guide.odds_along(states, ids, words).sigmoid().tolist() for states, ids in rows]


class _Fit:
    """The optimiser, and the checkpoint that holds it and the weights between rounds."""

    def __init__(self, guide: TrainedGuide, path: Path, job: str) -> None:
        self.done = 0
        self._guide, self._path, self._job = guide, path, job
        self._weights = guide.weights()
        self._rates = [
            next(rate for start, rate in _RATES.items() if name.startswith(start))
            for name in self._weights
        ]
        groups = [{"params": [weight]} for weight in self._weights.values()]
        self._optimiser = torch.optim.AdamW(groups, weight_decay=0.0)
        self._saved_at = time.monotonic()

    def round(self, lessons: list[Lesson], pool: list[Lesson], random: Random, pace: float) -> None:
        for group, rate in zip(self._optimiser.param_groups, self._rates, strict=True):
            group["lr"] = rate * pace
        made = list(
            zip(lessons, make_examples(self._guide.network, lessons, pool, random), strict=True)
        )
        for start in range(0, len(made), _STEP):
            for lesson, examples in made[start : start + _STEP]:
                (lesson_loss(self._guide, lesson, examples, random) / _STEP).backward()
            if not torch.nn.utils.clip_grad_norm_(self._weights.values(), 1.0).isfinite():
                raise SetupError("Training overflowed. Use a model in float32 or bfloat16.")
            self._optimiser.step()
            self._optimiser.zero_grad()
        self.done += 1
        if time.monotonic() - self._saved_at >= _SAVE_SECONDS:
            self.save()

    def save(self) -> None:
        moments = {
            f"optimiser/{place}/{name}": value
            for place, state in self._optimiser.state_dict()["state"].items()
            for name, value in state.items()
        }
        header = {"job": self._job, "done": self.done}
        storage.write_tensors(self._path, self._weights | moments, header)
        self._saved_at = time.monotonic()

    def resume(self) -> bool:
        if not self._path.exists():
            return False
        tensors, header = storage.read_tensors(self._path)
        if not header.get("done"):
            return False
        if header.get("job") != self._job:
            raise InputError(
                f"{self._path.parent} holds unfinished training with other rows, options or "
                f"weights. Run that again to finish it, or delete {self._path}."
            )
        storage.set_weights(self._guide, tensors)
        whole = self._optimiser.state_dict()
        for key, value in tensors.items():
            if key.startswith("optimiser/"):
                _, place, name = key.split("/")
                whole["state"].setdefault(int(place), {})[name] = value
        self._optimiser.load_state_dict(whole)
        self.done = header["done"]
        return True


def _split(
    lessons: list[Lesson], skipped: int, random: Random
) -> tuple[list[Lesson], list[Lesson]]:
    """The lessons to learn from, and about a tenth, with sources of their own, to measure on."""
    good = [one for one in lessons if not one.wrong]
    sources = list(dict.fromkeys(one.sources for one in good))
    if len(good) < FEWEST or len(sources) < 3:
        too_long = f" {skipped:,} more are too long for the model." if skipped else ""
        raise InputError(
            f"A guide needs at least {FEWEST} good answers on at least 3 different sources; "
            f"there are {len(good)} on {len(sources)}.{too_long}"
        )
    share = min(len(good) // 10, _MOST_LEFT_OUT) / len(good)
    apart = set(random.sample(sources, max(1, round(share * len(sources)))))
    return (
        [one for one in lessons if one.sources not in apart],
        [one for one in lessons if one.sources in apart],
    )


def _prefix_auroc(
    guide: TrainedGuide, lessons: list[Lesson], pool: list[Lesson], random: Random
) -> float:
    scores, grounded = [], []
    for start in range(0, len(lessons), _ROUND):
        some = lessons[start : start + _ROUND]
        made = make_examples(guide.network, some, pool, random)
        for lesson, examples in zip(some, made, strict=True):
            along = token_scores(guide, lesson.sources, examples)
            for example, row in zip(examples, along, strict=True):
                for place, label in token_labels(example, "ripa", random).items():
                    scores.append(row[place])
                    grounded.append(label)
    return auroc(np.array(scores), np.array(grounded))
