"""Writes a batch of replies at once, each with its own prompt, temperature, seed and limit."""

from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any

import torch
from rapidfuzz.distance import Prefix
from transformers import DynamicCache

from troth.models.base import Reply, Token
from troth.models.hf.network import Network
from troth.models.hf.tree import can_cache, with_cache

Alternatives = list[tuple[int, float]]


@dataclass
class Job:
    """One reply to write. `outcome` gets it and its count of tokens; cancel that to stop."""

    prompt: list[int]
    max_tokens: int
    temperature: float
    seed: int
    logprobs: bool
    top_logprobs: int
    matcher: Any = None  # from `Network.matcher`
    opening: tuple[int, ...] = ()  # tokens that the reply must begin with
    top_k: int | None = None  # sample only among this many likeliest tokens
    outcome: Future[tuple[Reply, int]] = field(default_factory=Future)


class _Draft:
    def __init__(self, job: Job, end_ids: list[int]) -> None:
        self.job = job
        self.ids: list[int] = []
        self.logprobs: list[tuple[float, Alternatives]] = []
        self.ended = False
        self._end_ids = end_ids
        self._matcher = None if job.matcher is None else job.matcher.deep_copy()
        # A generator of its own keeps a sample from depending on what shares its batch.
        self._random = torch.Generator().manual_seed(job.seed)

    @property
    def done(self) -> bool:
        return self.ended or len(self.ids) >= self.job.max_tokens or self.job.outcome.cancelled()

    def extend(self, logits: torch.Tensor) -> int:
        """Chooses the next token. Its log-probability is from before temperature and schema."""
        allowed = logits
        if self._matcher is not None:
            bias = torch.frombuffer(
                bytearray(self._matcher.compute_logit_bias()), dtype=torch.uint8
            )
            allowed = logits.masked_fill(bias[: len(logits)] == 0, -torch.inf)
        chosen = self._choose(allowed)
        self.ended = chosen in self._end_ids
        if not self.ended:
            self.ids.append(chosen)
        if self._matcher is not None:
            self._matcher.consume_token(chosen)
            self.ended |= self._matcher.is_stopped()
        if self.job.logprobs and chosen not in self._end_ids:
            scores = torch.log_softmax(logits, dim=0)
            values, ids = scores.topk(min(self.job.top_logprobs, len(scores)))
            others = list(zip(ids.tolist(), values.tolist(), strict=True))
            self.logprobs.append((float(scores[chosen]), others))
        return chosen

    def _choose(self, logits: torch.Tensor) -> int:
        job, ids = self.job, None
        if len(self.ids) < len(job.opening):
            return job.opening[len(self.ids)]
        if not job.temperature:
            return int(logits.argmax())
        if job.top_k is not None:
            logits, ids = logits.topk(min(job.top_k, len(logits)))
        weights = torch.softmax(logits / job.temperature, dim=0)
        place = int(torch.multinomial(weights, 1, generator=self._random))
        return place if ids is None else int(ids[place])


def write(network: Network, jobs: list[Job]) -> list[tuple[Reply, int]]:
    drafts = [_Draft(job, network.end_ids) for job in jobs]
    pad = network.tokenizer.pad_token_id or 0
    width = max(len(job.prompt) for job in jobs)
    ids = torch.full((len(jobs), width), pad)
    mask = torch.zeros_like(ids)
    for row, job in enumerate(jobs):
        start = width - len(job.prompt) if network.is_causal else 0
        ids[row, start : start + len(job.prompt)] = torch.tensor(job.prompt)
        mask[row, start : start + len(job.prompt)] = 1

    def choose(_: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:  # (batch, vocabulary)
        """Leaves the greedy search of `generate` one token to take in each row."""
        rows = zip(drafts, scores.float().cpu(), strict=True)
        chosen = [pad if draft.done else draft.extend(logits) for draft, logits in rows]
        only = torch.full_like(scores, -torch.inf)
        only[range(len(drafts)), chosen] = 0
        return only

    def stop(so_far: torch.Tensor, _: torch.Tensor, **__: Any) -> torch.Tensor:
        return torch.tensor([draft.done for draft in drafts], device=so_far.device)

    with torch.inference_mode():
        network.module.generate(
            input_ids=ids.to(network.module.device),
            attention_mask=mask.to(network.module.device),
            max_new_tokens=max(job.max_tokens for job in jobs),
            do_sample=False,
            num_beams=1,
            repetition_penalty=1.0,
            pad_token_id=pad,
            logits_processor=[choose],
            stopping_criteria=[stop],
            **_read_once(network, jobs, ids, mask),
        )
    return [(_reply(draft, network.tokenizer), len(draft.ids)) for draft in drafts]


def _read_once(
    network: Network, jobs: list[Job], ids: torch.Tensor, mask: torch.Tensor
) -> dict[str, Any]:
    """A cache for `generate`, so that the samples of one prompt do not each read it."""
    numbers: dict[tuple[int, ...], int] = {}
    rows = [numbers.setdefault(tuple(job.prompt), len(numbers)) for job in jobs]
    module = network.module
    if len(numbers) == len(jobs) or min(map(len, numbers)) < 2:
        return {}
    if not network.is_causal or not can_cache(module):
        return {}
    first = [rows.index(number) for number in numbers.values()]
    seen, cache = mask[first, :-1].to(module.device), DynamicCache(config=module.config)
    module.base_model(
        input_ids=ids[first, :-1].to(module.device),
        attention_mask=seen,
        position_ids=(seen.cumsum(1) - 1).clamp(min=0),
        **with_cache(module.base_model, cache),
    )
    cache.batch_select_indices(torch.tensor(rows, device=module.device))
    return with_cache(module, cache)


def spelled(tokenizer: Any, ids: Sequence[int]) -> str:
    return tokenizer.decode(ids, skip_special_tokens=True, clean_up_tokenization_spaces=False)


def token_spans(tokenizer: Any, ids: Sequence[int]) -> list[tuple[int, int]]:
    """Where each token stands in the spelled text. Those that share a character all cover it."""
    text = spelled(tokenizer, ids)
    spans, start = [], 0
    for count in range(1, len(ids) + 1):
        so_far = spelled(tokenizer, ids[:count])
        whole = Prefix.similarity(so_far, text)
        end = min(len(text), whole + (whole < len(so_far)))  # it may stop inside a character
        spans.append((start, max(start, end)))
        start = max(start, whole)
    return spans


def _reply(draft: _Draft, tokenizer: Any) -> Reply:
    spans = token_spans(tokenizer, draft.ids) if draft.logprobs else []
    tokens = [
        Token(*span, logprob, tuple((spelled(tokenizer, [one]), value) for one, value in others))
        for span, (logprob, others) in zip(spans, draft.logprobs, strict=True)
    ]
    text = spelled(tokenizer, draft.ids)
    return Reply(text, None if draft.ended else "cut_off", tuple(tokens) or None)
