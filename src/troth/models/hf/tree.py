"""Runs a network on many continuations of one prompt, and reads each token only once.

A prefix is the tokens of a reply so far. Prefixes form a tree, and every node keeps the keys and
values of its last token. A reader belongs to one reply and one thread.
"""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import Any
from weakref import WeakKeyDictionary

import torch
from transformers import DynamicCache, EncoderDecoderCache

Prefix = tuple[int, ...]

_STALE = 48  # dropping nodes copies the cache, so wait until this many can go
_checked: WeakKeyDictionary[Any, bool] = WeakKeyDictionary()


def open_reader(module: Any, prompt: Sequence[int], *, logits: bool) -> "Reader":
    """With `logits` it gives the next token's logits, and otherwise the last hidden state."""
    return (_cached_kind(module) if can_cache(module) else Afresh)(module, prompt, logits)


def can_cache(module: Any) -> bool:
    """Whether the tree's cache gives this network's own results, found by trying it once.

    It does not for recurrent layers, ALiBi, or attention kernels that take no mask.
    """
    if module not in _checked:
        prompt, prefixes = [5, 6, 7], [(8,), (9,), (10,), (8, 11), (10, 12, 13)]
        plain = Afresh(module, prompt, False).read(prefixes)
        try:
            cached = _cached_kind(module)(module, prompt, False).read(prefixes)
        except Exception:  # each architecture refuses in a way of its own
            _checked[module] = False
        else:
            allowed = max(1e-3, 8 * torch.finfo(module.dtype).eps)
            _checked[module] = bool((cached - plain).norm() <= allowed * plain.norm())
    return _checked[module]


def opening_ids(module: Any) -> Prefix:
    """What an encoder-decoder's decoder reads before the first token of a reply."""
    config = module.generation_config
    start = config.decoder_start_token_id
    ids = (config.bos_token_id if start is None else start, config.forced_bos_token_id)
    return tuple(one for one in ids if one is not None)


def with_cache(module: Any, cache: Any) -> dict[str, Any]:
    """The arguments that hand `module` a cache, which transformers has named in two ways."""
    named = "cache" in inspect.signature(module.forward).parameters
    return {"cache" if named else "past_key_values": cache, "use_cache": True}


class Reader(ABC):
    def __init__(self, module: Any, prompt: Sequence[int], logits: bool) -> None:
        self._module, self._logits, self._device = module, logits, module.device
        self._encoded: Any = None
        self._lead = tuple(prompt)
        if module.config.is_encoder_decoder:
            with torch.inference_mode():
                self._encoded = module.get_encoder()(input_ids=self._tensor([prompt]))[0]
            self._lead = opening_ids(module)

    @abstractmethod
    def read(self, prefixes: Sequence[Prefix]) -> torch.Tensor:
        """The network's output after each prefix: (prefixes, vocabulary or width)."""

    @abstractmethod
    def keep(self, prefixes: Sequence[Prefix]) -> None:
        """Says that only `prefixes`, which are of one length, will be continued."""

    def _run(self, ids: Any, mask: Any = None, cache: Any = None, **more: Any) -> torch.Tensor:
        module = self._module
        if self._encoded is None:
            part = module if self._logits else module.base_model
            more |= {"input_ids": ids, "attention_mask": mask}
        elif self._logits:
            part = module
            more |= {"decoder_input_ids": ids, "decoder_attention_mask": mask}
            more["encoder_outputs"] = (self._encoded.expand(len(ids), -1, -1),)
        else:
            part = module.get_decoder()
            more |= {"input_ids": ids, "attention_mask": mask}
            more["encoder_hidden_states"] = self._encoded.expand(len(ids), -1, -1)
        return part(**more, **({"use_cache": False} if cache is None else with_cache(part, cache)))[
            0
        ]

    def _tensor(self, values: Any) -> torch.Tensor:
        return torch.tensor(values, device=self._device)


class Afresh(Reader):
    """For networks whose state is not keys and values. It reads every prefix from its start."""

    @torch.inference_mode()
    def read(self, prefixes: Sequence[Prefix]) -> torch.Tensor:
        rows = [self._run(self._tensor([self._lead + one]))[0, -1].clone() for one in prefixes]
        return torch.stack(rows).float()

    def keep(self, prefixes: Sequence[Prefix]) -> None:
        pass


class _Cached(Reader):
    def __init__(self, module: Any, prompt: Sequence[int], logits: bool) -> None:
        super().__init__(module, prompt, logits)
        self._paths: dict[Prefix, tuple[int, ...]] = {}  # the slots from the root to each node

    @torch.inference_mode()
    def read(self, prefixes: Sequence[Prefix]) -> torch.Tensor:
        wanted = set(prefixes)
        for prefix in prefixes:
            while prefix and (prefix := prefix[:-1]) not in self._paths and prefix not in wanted:
                wanted.add(prefix)
        outputs: dict[Prefix, torch.Tensor] = {}
        for batch in self._batches(sorted(wanted, key=lambda one: (len(one), one))):
            outputs.update(zip(batch, self._extend(batch), strict=True))
        return torch.stack([outputs[prefix] for prefix in prefixes]).float()

    @torch.inference_mode()
    def keep(self, prefixes: Sequence[Prefix]) -> None:
        chosen, depth = set(prefixes), len(prefixes[0])
        paths = {
            node: path
            for node, path in self._paths.items()
            if node[:depth] in chosen or any(one[: len(node)] == node for one in chosen)
        }
        if len(self._paths) - len(paths) >= _STALE:
            slots = sorted({slot for path in paths.values() for slot in path})
            moved = {slot: place for place, slot in enumerate(slots)}
            self._paths = {
                node: tuple(map(moved.__getitem__, path)) for node, path in paths.items()
            }
            self._select(slots)

    def _place(self, prefixes: Sequence[Prefix], first_slot: int) -> list[tuple[int, ...]]:
        for slot, prefix in enumerate(prefixes, first_slot):
            self._paths[prefix] = (*(self._paths[prefix[:-1]] if prefix else ()), slot)
        return [self._paths[prefix] for prefix in prefixes]

    def _last_tokens(self, prefixes: Sequence[Prefix]) -> torch.Tensor:
        return self._tensor([(prefix or self._lead)[-1] for prefix in prefixes])

    def _batches(self, prefixes: list[Prefix]) -> Iterable[list[Prefix]]:
        """`prefixes`, shortest first, in the groups that one pass can take."""
        return [prefixes]

    @abstractmethod
    def _extend(self, prefixes: Sequence[Prefix]) -> torch.Tensor:
        """Reads the last token of each, in one pass."""

    @abstractmethod
    def _select(self, slots: list[int]) -> None:
        """Keeps only these slots."""


class _Packed(_Cached):
    """A causal network reads the whole tree as one sequence, so the prompt is never copied.

    A node's position is its depth, and a mask hides all but the prompt and its ancestors.
    """

    def __init__(self, module: Any, prompt: Sequence[int], logits: bool) -> None:
        super().__init__(module, prompt, logits)
        self._cache = DynamicCache()
        self._shared = len(prompt) - 1  # the prompt's last token is the root
        self._positions: list[int] = []
        if self._shared:
            body = module.base_model
            with torch.inference_mode():
                body(input_ids=self._tensor([prompt[:-1]]), **with_cache(body, self._cache))

    def _extend(self, prefixes: Sequence[Prefix]) -> torch.Tensor:
        paths = self._place(prefixes, len(self._positions))
        positions = [self._shared + len(prefix) for prefix in prefixes]
        self._positions += positions
        seen = torch.zeros(len(paths), self._shared + len(self._positions), dtype=torch.bool)
        seen[:, : self._shared] = True
        rows = [row for row, path in enumerate(paths) for _ in path]
        seen[rows, [self._shared + slot for path in paths for slot in path]] = True
        ids, mask = self._last_tokens(prefixes)[None], self._masks(seen, positions)
        return self._run(ids, mask, self._cache, position_ids=self._tensor([positions]))[0]

    def _masks(self, seen: torch.Tensor, positions: list[int]) -> Any:
        """One mask, or one for each kind of layer where only some look through a window."""
        config, dtype = self._module.config.get_text_config(), self._module.dtype

        def additive(allowed: torch.Tensor) -> torch.Tensor:
            mask = torch.zeros(allowed.shape, dtype=dtype)
            return mask.masked_fill(~allowed, torch.finfo(dtype).min)[None, None].to(self._device)

        if not (window := getattr(config, "sliding_window", None)):
            return additive(seen)
        columns = torch.tensor([*range(self._shared), *self._positions])
        near = additive(seen & (torch.tensor(positions)[:, None] - columns < window))
        if getattr(config, "layer_types", None) is None:
            return near
        return {"full_attention": additive(seen), "sliding_attention": near}

    def _select(self, slots: list[int]) -> None:
        self._positions = [self._positions[slot] for slot in slots]
        kept = self._tensor([*range(self._shared), *(self._shared + slot for slot in slots)])
        for layer in self._cache.layers:
            layer.keys, layer.values = layer.keys[:, :, kept], layer.values[:, :, kept]


class _Rows(_Cached):
    """A decoder reads one node in each row of a batch. All rows share the encoded prompt."""

    def __init__(self, module: Any, prompt: Sequence[int], logits: bool) -> None:
        super().__init__(module, prompt, logits)
        self._cross = DynamicCache()
        self._pool: Any = None  # (slots, layers * 2, heads, width): each node's keys and values
        self._shared: list[Any] = []  # the same for the opening tokens before the root
        self._used = 0
        # Padding on the left moves every position, which only relative ones do not feel.
        self._pads = hasattr(module.config, "relative_attention_num_buckets")
        if len(self._lead) > 1:
            with torch.inference_mode():
                own = self._step(self._tensor([self._lead[:-1]]), None, DynamicCache())[1]
            self._shared = own

    def _batches(self, prefixes: list[Prefix]) -> Iterable[list[Prefix]]:
        while prefixes:
            waiting, depth = set(prefixes), len(prefixes[0])
            batch = [
                one
                for one in prefixes
                if len(one) == depth or (self._pads and one[:-1] not in waiting)
            ]
            yield batch
            prefixes = [one for one in prefixes if one not in batch]

    def _extend(self, prefixes: Sequence[Prefix]) -> torch.Tensor:
        pasts = [path[:-1] for path in self._place(prefixes, self._used)]
        depth, mask = max(map(len, pasts)), None
        parts = [one.expand(len(pasts), -1, -1, -1) for one in self._shared]
        if depth:
            slots = self._tensor([(0,) * (depth - len(past)) + past for past in pasts])
            held = self._pool[slots].permute(
                2, 0, 3, 1, 4
            )  # (layers * 2, rows, heads, depth, width)
            joined = zip(parts, held, strict=True)
            parts = [torch.cat(pair, dim=2) for pair in joined] if parts else list(held)
        if any(len(past) < depth for past in pasts):
            mask = self._tensor([[0] * (depth - len(one)) + [1] * (len(one) + 1) for one in pasts])
        own = DynamicCache()
        for layer in range(len(parts) // 2):
            own.update(parts[2 * layer], parts[2 * layer + 1], layer)
        output, parts = self._step(self._last_tokens(prefixes)[:, None], mask, own)
        self._store(torch.stack([one[:, :, -1] for one in parts], dim=1))
        return output[:, -1]

    def _step(self, ids: torch.Tensor, mask: Any, own: Any) -> tuple[torch.Tensor, list[Any]]:
        for layer in self._cross.layers:
            layer.keys = layer.keys[:1].expand(len(ids), -1, -1, -1)
            layer.values = layer.values[:1].expand(len(ids), -1, -1, -1)
        output = self._run(ids, mask, EncoderDecoderCache(own, self._cross))
        return output, [one for layer in own.layers for one in (layer.keys, layer.values)]

    def _store(self, new: torch.Tensor) -> None:
        end = self._used + len(new)
        if self._pool is None or end > len(self._pool):
            grown = new.new_empty(2 * end, *new.shape[1:])
            if self._pool is not None:
                grown[: self._used] = self._pool[: self._used]
            self._pool = grown
        self._pool[self._used : end], self._used = new, end

    def _select(self, slots: list[int]) -> None:
        self._pool[: len(slots)], self._used = self._pool[slots], len(slots)


def _cached_kind(module: Any) -> type[_Cached]:
    return _Rows if module.config.is_encoder_decoder else _Packed
