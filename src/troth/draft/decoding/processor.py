"""Weighted decoding as a logits processor, for code that calls `generate` itself."""

import math
from typing import TYPE_CHECKING, Any

from troth.draft.decoding.guides import GuideSpec, Prefix, Scorer, load_guide
from troth.draft.decoding.options import DecodingOptions
from troth.errors import InputError
from troth.io.sources import as_sources
from troth.models.hf.network import Network
from troth.sources.evidence import as_text

if TYPE_CHECKING:
    from torch import Tensor


class GuideProcessor:
    """Adds `strength` times the logarithm of the guide's score to the `top_k` likeliest tokens,
    and rules out the rest. It works with greedy search, sampling and beams.

    `model` and `tokenizer` are transformers' own, and `guide` is as for `GuidedDraft`. Every row of
    the batch is held to the same `sources`. One processor serves one `generate` call at a time.
    """

    def __init__(
        self,
        model: Any,
        tokenizer: Any,
        sources: Any,
        *,
        guide: GuideSpec = None,
        question: str = "",
        top_k: int = 50,
        strength: float | None = None,
    ) -> None:
        options = DecodingOptions(top_k=top_k, strength=strength)
        self._sources, self._question = as_text(as_sources(sources)), question
        if not self._sources.strip():
            raise InputError("A guide keeps a reply to its sources, and none were given.")
        self._network = Network(model, tokenizer, "")
        self._guide = load_guide(guide, self._network, f"hf:{model.name_or_path}")
        size = len(getattr(self._guide, "prompt", lambda sources: ())(self._sources))
        if size >= self._network.window:
            raise InputError(
                f"The sources have {size:,} tokens, and the guide reads {self._network.window:,}. "
                "Give it only the passages that are in the prompt."
            )
        self._top_k, self._strength = top_k, options.strength_for(self._guide.describe()["name"])
        self._scorer: Scorer | None = None
        self._start = 0  # where the reply begins in a row
        self._before: set[Prefix] = set()  # the rows of the last step

    def __call__(self, input_ids: "Tensor", scores: "Tensor") -> "Tensor":
        from troth.models.hf.tree import opening_ids

        rows = [tuple(row) for row in input_ids.tolist()]
        network, ends = self._network, set(self._network.end_ids)
        if self._scorer is None or any(row[:-1] not in self._before for row in rows):
            self._scorer = self._guide.open(self._sources, self._question)
            self._start = len(rows[0] if network.is_causal else opening_ids(network.module))
        self._before = set(rows)
        replies = [row[self._start :] for row in rows]
        self._scorer.keep(replies)
        weighted = scores.clone()
        silent = set(network.tokenizer.all_special_ids) - ends
        for place, reply in enumerate(replies):
            if len(rows[place]) < self._start or not ends.isdisjoint(reply):
                continue
            likeliest = scores[place].topk(min(self._top_k, scores.shape[1])).indices.tolist()
            # Tokens that spell nothing would pass any guide that reads text.
            tokens = [one for one in likeliest if one not in silent] or likeliest
            found = self._scorer.score([(*reply, token) for token in tokens])
            logs = [self._strength * math.log(max(score, 1e-30)) for score in found]
            weighted[place] = -math.inf
            weighted[place, tokens] = scores[place, tokens] + scores.new_tensor(logs)
        return weighted
