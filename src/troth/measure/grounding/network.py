"""The small learned model: from features to each word's and each claim's odds of being wrong.

It is an ensemble. Every array has the members as its first axis, and `forward` is written with
operations that NumPy and PyTorch share, so checking and training run the same code.
"""

import hashlib
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from troth.errors import SetupError
from troth.io.atomic import replacing, writing
from troth.measure.grounding.inputs import Inputs

FORMAT = 2  # 2 may hold a screen
FILE_NAME = "checker.safetensors"
SHARPNESS = 1.5  # 1 adds the claims' odds; higher leans to the worst, as errors come together
_SCREEN = "screen."


class Batch(NamedTuple):
    words: Any  # (words, features)
    claims: Any  # (claims, features)
    vocabulary: Any  # (words,) 0 for a word that is not in it
    owner: Any  # (words,) each word's claim
    before: Any  # (words,) its neighbours in the claim, or itself at the ends
    after: Any
    word_states: Any
    claim_states: Any


def forward(
    weights: Mapping[str, Any],
    batch: Batch,
    pool: Callable[[Any], tuple[Any, Any]],
    drop: Callable[[Any], Any] = lambda values: values,
) -> tuple[Any, Any]:
    """Log-odds of error: (members, words) and (members, claims).

    `pool` takes (members, words, width) to the mean and the maximum over each claim's words.
    """
    w = weights
    claim = batch.claims @ w["claim"] + w["claim_bias"]
    word = (
        batch.words @ w["word"] + drop(w["vocabulary"][:, batch.vocabulary]) @ w["from_vocabulary"]
    )
    if "word_state" in w:
        claim = claim + drop(_project(batch.claim_states, w["claim_state"])) @ w["from_claim_state"]
        word = word + drop(_project(batch.word_states, w["word_state"])) @ w["from_word_state"]
    word = drop((word + claim[:, batch.owner]).clip(min=0))
    around = pool(word)[0] @ w["mean"] + w["context_bias"]
    word = word @ w["self"] + word[:, batch.before] @ w["left"] + word[:, batch.after] @ w["right"]
    word = (word + around[:, batch.owner]).clip(min=0)
    word_odds = word @ w["word_out"] + w["word_out_bias"]
    mean, most = pool(word)
    summary = mean @ w["summary_mean"] + most @ w["summary_max"] + claim @ w["summary_claim"]
    claim_odds = drop(summary.clip(min=0)) @ w["claim_out"] + w["claim_out_bias"]
    return word_odds[..., 0], (claim_odds + pool(word_odds)[1])[..., 0]


def _project(states: Any, weight: Any) -> Any:
    """`weight` is (width, members, rank), so that the wide product is made once for all members."""
    width, members, rank = weight.shape
    return (states @ weight.reshape(width, -1)).reshape(-1, members, rank).swapaxes(0, 1)


def neighbours(sizes: NDArray[np.int64]) -> tuple[Any, Any, Any]:
    """The `owner`, `before` and `after` of a batch."""
    owner = np.repeat(np.arange(len(sizes)), sizes)
    place, ends = np.arange(len(owner)), np.cumsum(sizes)
    return (
        owner,
        np.maximum(place - 1, (ends - sizes)[owner]),
        np.minimum(place + 1, ends[owner] - 1),
    )


def answer_odds(claim_odds: NDArray[Any], starts: Any = (0,)) -> NDArray[Any]:
    """For each answer, whose claims begin at `starts`, the log-odds that some claim is wrong."""
    return np.logaddexp.reduceat(SHARPNESS * claim_odds, starts) / SHARPNESS


@dataclass(frozen=True)
class Network:
    weights: dict[str, NDArray[np.float32]]
    word_names: list[str]
    claim_names: list[str]
    vocabulary: list[str]
    encoder: str | None = None  # the revision whose states it reads; None for a fast checker
    scale: float = 1.0  # these two calibrate the claims' log-odds
    shift: float = 0.0
    claim_threshold: float = 0.0  # log-odds from which a claim is flagged
    word_threshold: float = 0.0  # and from which a word of a flagged claim is marked
    screen: "Network | None" = None  # a fast network, which says what the encoder need not read

    @cached_property
    def numbers(self) -> dict[str, int]:
        return {key: number for number, key in enumerate(self.vocabulary, 1)}

    @cached_property
    def fingerprint(self) -> str:
        digest = hashlib.sha256(json.dumps(self._settings()).encode())
        for name in sorted(self.weights):
            digest.update(self.weights[name].tobytes())
        digest.update(self.screen.fingerprint.encode() if self.screen else b"")
        return digest.hexdigest()[:16]

    def describe(self) -> dict[str, Any]:
        """What reports record of a checker with these weights."""
        kind = "full" if self.encoder else "fast"
        return {
            "name": "grounding",
            "checker": kind,
            "weights": self.fingerprint,
            "encoder": self.encoder,
        }

    def member(self, fold: int) -> "Network":
        """The one member that was trained without this fold of the sources."""
        weights = {
            name: array.take([fold], axis=int(name in ("word_state", "claim_state")))
            for name, array in self.weights.items()
        }
        return replace(self, weights=weights, screen=self.screen and self.screen.member(fold))

    def batch(self, inputs: Inputs) -> Batch:
        return Batch(
            inputs.words[:, [inputs.word_names.index(name) for name in self.word_names]],
            inputs.claims[:, [inputs.claim_names.index(name) for name in self.claim_names]],
            np.array([self.numbers.get(key, 0) for key in inputs.keys]),
            *neighbours(inputs.sizes),
            inputs.word_states,
            inputs.claim_states,
        )

    def predict(self, inputs: Inputs) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        """Log-odds of error for each word and each claim, averaged over the members."""
        starts = np.cumsum(inputs.sizes) - inputs.sizes
        counts = inputs.sizes[:, None].astype(np.float32)

        def pool(values: NDArray[np.float32]) -> tuple[Any, Any]:
            return np.add.reduceat(values, starts, 1) / counts, np.maximum.reduceat(
                values, starts, 1
            )

        words, claims = forward(self.weights, self.batch(inputs), pool)
        return words.mean(0), self.scale * claims.mean(0) + self.shift

    def save(self, folder: Path) -> None:
        with writing(folder):
            folder.mkdir(parents=True, exist_ok=True)
        weights, settings = dict(self.weights), {"format": FORMAT, **self._settings()}
        if self.screen:
            weights |= {_SCREEN + name: array for name, array in self.screen.weights.items()}
            settings["screen"] = self.screen._settings()
        arrays = {name: np.ascontiguousarray(array, np.float16) for name, array in weights.items()}
        header = {"troth": json.dumps(settings)}
        with replacing(folder / FILE_NAME) as draft:
            draft.write_bytes(save(arrays, header))

    @classmethod
    def load(cls, folder: Path) -> "Network":
        try:
            with safe_open(folder / FILE_NAME, "np") as stored:
                settings = json.loads(stored.metadata()["troth"])
                names = stored.keys()
                weights = {name: stored.get_tensor(name).astype(np.float32) for name in names}
            if (version := settings.pop("format")) > FORMAT:
                raise SetupError(
                    f"{folder} holds checker format {version}; upgrade Troth to use it."
                )
            if "screen" in settings:
                own = [name for name in names if name.startswith(_SCREEN)]
                inner = {name.removeprefix(_SCREEN): weights.pop(name) for name in own}
                settings["screen"] = cls(inner, **settings["screen"])
            return cls(weights, **settings)
        except (OSError, SafetensorError, KeyError, TypeError, ValueError) as error:
            raise SetupError(
                f"{folder} is not a folder that `troth train checker` wrote: {error}"
            ) from error

    def _settings(self) -> dict[str, Any]:
        names = [name for name in self.__dataclass_fields__ if name not in ("weights", "screen")]
        return {name: getattr(self, name) for name in names}
