"""What a guide is, and the guides that need no weights."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, runtime_checkable

from troth.draft.decoding.words import SourceWords
from troth.errors import InputError, ModelError, import_extra
from troth.models.hf.network import Network

Prefix = tuple[int, ...]
LABELS = ("ripa", "fudge", "nado")


class Scorer(Protocol):
    """A guide at work on one reply."""

    def score(self, prefixes: Sequence[Prefix]) -> list[float]:
        """For each prefix of the reply, the probability that it is grounded."""

    def keep(self, prefixes: Sequence[Prefix]) -> None:
        """Says that only `prefixes`, which are of one length, will be continued."""


@runtime_checkable
class Guide(Protocol):
    def describe(self) -> dict[str, Any]: ...

    def open(self, sources: str, question: str) -> Scorer: ...


GuideSpec = str | os.PathLike[str] | Guide | Callable[[str, str], float] | None


def load_guide(spec: GuideSpec, network: Network, model_name: str) -> Guide:
    """The guide of words for None; or a folder from `troth train ripa`; or a function from the
    sources and the reply so far to a probability."""
    if spec is None:
        return WordGuide(network)
    if isinstance(spec, str | os.PathLike):
        import_extra("peft", "local")
        from troth.draft.decoding.storage import read_guide

        return read_guide(spec, network, model_name)
    if isinstance(spec, Guide):
        return spec
    if callable(spec):
        return _FunctionGuide(network, spec)
    raise InputError(
        "A guide is a folder from `troth train ripa`, or a function from the sources and the "
        f"reply so far to a probability; got {type(spec).__name__}."
    )


def text_of(network: Network, prefix: Prefix) -> tuple[str, bool]:
    """A prefix's words, and whether the reply ends there."""
    from troth.models.hf.decoding import spelled

    ended = bool(prefix) and prefix[-1] in network.end_ids
    return spelled(network.tokenizer, prefix[: len(prefix) - ended]), ended


@dataclass(frozen=True)
class WordGuide:
    network: Network

    def describe(self) -> dict[str, Any]:
        return {"name": "words"}

    def open(self, sources: str, question: str) -> Scorer:
        return _TextScorer(self.network, SourceWords(sources, question).score)


@dataclass(frozen=True)
class _FunctionGuide:
    network: Network
    function: Callable[[str, str], float]

    def describe(self) -> dict[str, Any]:
        name = getattr(self.function, "__qualname__", type(self.function).__name__)
        return {"name": f"function:{name}"}

    def open(self, sources: str, question: str) -> Scorer:
        def judge(text: str, ended: bool) -> float:
            if not 0 <= (value := float(self.function(sources, text))) <= 1:
                raise ModelError(f"the guide gave {value}, which is not from 0 to 1")
            return value

        return _TextScorer(self.network, judge)


@dataclass(frozen=True)
class _TextScorer:
    network: Network
    judge: Callable[[str, bool], float]

    def score(self, prefixes: Sequence[Prefix]) -> list[float]:
        return [self.judge(*text_of(self.network, prefix)) for prefix in prefixes]

    def keep(self, prefixes: Sequence[Prefix]) -> None:
        pass
