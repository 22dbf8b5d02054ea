"""A trained guide: LoRA adapters and a head on the frozen model.

The adapters go into a twin of the network that shares its weights. So they are never on when the
model proposes tokens, even on another thread, and the weights are in memory once.
"""

import copy
import hashlib
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from peft import LoraConfig, inject_adapter_in_model
from torch import Tensor, nn
from transformers import DynamicCache
from transformers.pytorch_utils import Conv1D

from troth.draft.decoding.guides import Prefix, Scorer, text_of
from troth.draft.decoding.words import FEATURES, KINDS, SourceWords
from troth.errors import SetupError
from troth.models.hf.network import Network
from troth.models.hf.tree import can_cache, open_reader, opening_ids, with_cache
from troth.models.prompts import defused

_WIDTH = 32  # of the head
_ATTENTION = re.compile(r"attn|attention", re.IGNORECASE)


@dataclass(frozen=True)
class Recipe:
    """What a guide's weights mean. It is stored with them."""

    labels: str = "ripa"
    rank: int = 8
    alpha: int = 32
    # The guide reads the sources alone, so that it works under any prompt and any history.
    prompt: str = "Sources:\n{sources}\n\nA reply that keeps to them:\n"


class Head(nn.Module):
    """Log-odds from the network's state and `SourceWords.features`.

    A NADO head is given the state from before a token, with that token's embedding, so one pass
    of the network serves every next token.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        self.state = nn.Linear(width, _WIDTH)
        self.words = nn.Linear(FEATURES, _WIDTH + 1)
        self.out = nn.Linear(_WIDTH, 1, bias=False)
        with torch.no_grad():  # it starts out much like the guide that needs no training
            self.words.weight[0] = 0
            self.words.weight[0, : len(KINDS)] = torch.tensor([*map(math.log, KINDS.values())])
            self.words.bias[0] = 1

    def forward(self, states: Tensor, features: Tensor) -> Tensor:
        words = self.words(features)
        mixed = nn.functional.gelu(self.state(states) + words[..., 1:])
        return words[..., 0] + self.out(mixed)[..., 0]


class TrainedGuide:
    def __init__(self, network: Network, recipe: Recipe) -> None:
        self.network, self.recipe = network, recipe
        self.twin = _with_adapters(network.module, recipe)
        self.looks_ahead = recipe.labels == "nado"
        width = network.module.get_output_embeddings().weight.shape[1]
        embedded = network.module.get_input_embeddings().weight.shape[1] * self.looks_ahead
        self.head = Head(width + embedded).to(self.twin.device)

    def weights(self) -> dict[str, nn.Parameter]:
        """All that is trained."""
        adapters = {name: one for name, one in self.twin.named_parameters() if "lora_" in name}
        return adapters | dict(self.head.named_parameters(prefix="head"))

    def describe(self) -> dict[str, Any]:
        digest = hashlib.sha256()
        for _, weight in sorted(self.weights().items()):
            digest.update(weight.detach().cpu().numpy().tobytes())
        return {"name": self.recipe.labels, "weights": digest.hexdigest()[:12]}

    def open(self, sources: str, question: str) -> Scorer:
        return _Scorer(self, sources)

    def prompt(self, sources: str) -> list[int]:
        text = self.recipe.prompt.replace("{sources}", defused(sources))
        return self.network.tokenizer(text, verbose=False)["input_ids"]

    def states(self, sources: str, replies: Sequence[Prefix]) -> Tensor:
        """The state before each reply and after each of its tokens: (replies, longest + 1, width).

        This is the pass for training, so it keeps gradients.
        """
        twin, prompt, longest = self.twin, self.prompt(sources), max(map(len, replies))

        def rows(lead: Sequence[int]) -> Tensor:
            padded = [[*lead, *one, *[0] * (longest - len(one))] for one in replies]
            return torch.tensor(padded, device=twin.device)

        if not self.network.is_causal:
            with torch.no_grad():
                encoded = twin.get_encoder()(input_ids=rows(prompt)[:1, : len(prompt)])[0]
            found = twin.get_decoder()(
                input_ids=rows(opening_ids(twin)),
                encoder_hidden_states=encoded.expand(len(replies), -1, -1),
                use_cache=False,
            )
        elif len(prompt) > 1 and can_cache(self.network.module):  # read the sources once for all
            body, cache = twin.base_model, DynamicCache(config=twin.config)
            body(input_ids=rows(prompt)[:1, : len(prompt) - 1], **with_cache(body, cache))
            cache.batch_repeat_interleave(len(replies))
            found = body(input_ids=rows(prompt[-1:]), **with_cache(body, cache))
        else:
            found = twin.base_model(input_ids=rows(prompt), use_cache=False)
        return found[0][:, -longest - 1 :].float()

    def odds(self, states: Tensor, prefixes: Sequence[Prefix], words: SourceWords) -> Tensor:
        """The log-odds of each prefix, from its state, or if the guide looks ahead its parent's."""
        device, parts = states.device, [states]
        features = [words.features(*text_of(self.network, prefix)) for prefix in prefixes]
        if self.looks_ahead:
            last = torch.tensor([prefix[-1] for prefix in prefixes], device=device)
            parts.append(self.twin.get_input_embeddings()(last).float())
        scaled = torch.cat([nn.functional.layer_norm(one, one.shape[-1:]) for one in parts], dim=-1)
        return self.head(scaled, torch.tensor(features, device=device))

    def odds_along(self, states: Tensor, reply: Prefix, words: SourceWords) -> Tensor:
        """The log-odds after each token of `reply`, from its row of `states`."""
        first = 0 if self.looks_ahead else 1
        prefixes = [reply[:count] for count in range(1, len(reply) + 1)]
        return self.odds(states[first : first + len(reply)], prefixes, words)


class _Scorer:
    def __init__(self, guide: TrainedGuide, sources: str) -> None:
        self._guide, self._words = guide, SourceWords(sources)
        self._reader = open_reader(guide.twin, guide.prompt(sources), logits=False)
        self._states: dict[Prefix, Tensor] = {}

    @torch.inference_mode()
    def score(self, prefixes: Sequence[Prefix]) -> list[float]:
        nodes = [prefix[:-1] for prefix in prefixes] if self._guide.looks_ahead else prefixes
        if unread := [node for node in dict.fromkeys(nodes) if node not in self._states]:
            self._states.update(zip(unread, self._reader.read(unread), strict=True))
        states = torch.stack([self._states[node] for node in nodes])
        return self._guide.odds(states, prefixes, self._words).double().sigmoid().tolist()

    def keep(self, prefixes: Sequence[Prefix]) -> None:
        self._reader.keep(prefixes)
        chosen, depth = set(prefixes), len(prefixes[0])
        self._states = {node: one for node, one in self._states.items() if node[:depth] in chosen}


def _with_adapters(module: Any, recipe: Recipe) -> Any:
    """A copy of `module` on the same weights, frozen, with adapters in its decoder's attention."""
    shared: dict[int, Any] = {id(one): one for one in module.buffers()}
    shared |= {id(one): nn.Parameter(one.data, requires_grad=False) for one in module.parameters()}
    twin = copy.deepcopy(module, shared)
    decoder = twin.get_decoder() if twin.config.is_encoder_decoder else twin.base_model
    inside = set(decoder.modules())
    targets = {
        name: part
        for name, part in twin.named_modules()
        if part in inside and isinstance(part, nn.Linear | Conv1D) and _ATTENTION.search(name)
    }
    if not targets:
        raise SetupError("This model has no attention layers to train a guide in. Use none.")
    config = LoraConfig(
        r=recipe.rank,
        lora_alpha=recipe.alpha,
        target_modules="|".join(map(re.escape, targets)),
        fan_in_fan_out=any(isinstance(part, Conv1D) for part in targets.values()),
    )
    inject_adapter_in_model(config, twin)
    for name, weight in twin.named_parameters():
        if "lora_" in name:  # half precision is too coarse for small updates
            weight.data = weight.data.float()
    return twin.eval()
