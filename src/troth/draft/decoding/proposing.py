"""The frozen model's side of guided decoding: which tokens may come next, and how likely."""

import math
import re
import threading
from collections.abc import Sequence
from functools import cache

import torch

from troth.draft.decoding.guides import Prefix
from troth.draft.decoding.options import DecodingOptions
from troth.draft.decoding.search import Candidates
from troth.errors import DeadlineError, ModelError
from troth.models.hf.decoding import spelled
from troth.models.hf.network import Network
from troth.models.hf.tree import open_reader

_FENCE = re.compile(r"\n<<|<<<|>>>")
_PLAUSIBLE = 0.1  # of the likeliest token's probability with the sources


class Proposer:
    """The model at work on one prompt. It stops once `given_up` is set."""

    def __init__(
        self,
        network: Network,
        prompt: Sequence[int],
        options: DecodingOptions,
        given_up: threading.Event,
    ) -> None:
        self._reader = open_reader(network.module, prompt, logits=True)
        self._options, self._given_up, self._ends = options, given_up, network.end_ids
        self._last: tuple[Sequence[Prefix], torch.Tensor] | None = None
        tokenizer = network.tokenizer
        # Tokens that spell nothing would pass any guide that reads text.
        self._known = len(tokenizer)
        self._silent = sorted(set(tokenizer.all_special_ids) - set(self._ends))
        self._spelled = cache(lambda token: spelled(tokenizer, [token]))

    def logits(self, prefixes: Sequence[Prefix]) -> torch.Tensor:
        """(prefixes, vocabulary), with minus infinity for what may not come next."""
        if self._given_up.is_set():
            raise DeadlineError("nobody waits for this reply any more")
        if self._last is None or self._last[0] != prefixes:
            logits = self._reader.read(prefixes)[:, : self._known].clone()
            if logits.sum().isnan():
                raise ModelError("the model's logits overflowed; use it in float32 or bfloat16")
            logits[:, [token for token in self._silent if token < logits.shape[1]]] = -math.inf
            if () in prefixes:
                logits[prefixes.index(()), self._ends] = -math.inf
            self._last = prefixes, logits
        return self._last[1].clone()

    def candidates(self, prefixes: Sequence[Prefix]) -> list[Candidates]:
        logits, penalty = self.logits(prefixes), self._options.repetition_penalty
        for row, prefix in zip(logits, prefixes, strict=True):
            # Digits and punctuation must repeat freely, or 1000 could not be written.
            used = [token for token in set(prefix) if any(map(str.isalpha, self._spelled(token)))]
            row[used] = torch.where(row[used] > 0, row[used] / penalty, row[used] * penalty)
        chances, tokens = logits.softmax(dim=1).topk(min(self._options.top_k, logits.shape[1]))
        rows = zip(prefixes, tokens.tolist(), chances.tolist(), strict=True)
        return [self._usable(prefix, list(zip(*row, strict=True))) for prefix, *row in rows]

    def _usable(self, prefix: Prefix, found: Candidates) -> Candidates:
        """A small model likes to copy the prompt's fences, and a guide sees no harm in marks."""
        last = "".join(["\n", *map(self._spelled, prefix[-2:])])[-2:]
        return [
            (token, chance)
            for token, chance in found
            if chance > 0 and not _FENCE.search(last + self._spelled(token))
        ] or found[:1]

    def likeliest(self, prefix: Prefix) -> int:
        return int(self.logits([prefix]).argmax())

    def keep(self, prefixes: Sequence[Prefix]) -> None:
        self._reader.keep(prefixes)


def contrasted(sourced: torch.Tensor, unsourced: torch.Tensor, alpha: float) -> torch.Tensor:
    """Context-aware decoding's probabilities, from the logits with the sources and without.

    Shi et al., NAACL 2024, arXiv:2305.14739. Tokens that are implausible with the sources are left
    out, since the contrast would blow up those that are merely rarer still without them.
    """
    plausible = sourced >= sourced.max() + math.log(_PLAUSIBLE)
    return ((1 + alpha) * sourced - alpha * unsourced).where(plausible, -math.inf).softmax(dim=-1)
