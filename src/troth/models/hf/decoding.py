"""Writes a batch of replies at once, each with its own prompt, temperature, seed and limit."""

from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any

import torch
from rapidfuzz.distance import Prefix

from troth.models.base import Reply, Token
from troth.models.hf.network import Network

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
        if self.job.temperature:
            weights = torch.softmax(allowed / self.job.temperature, dim=0)
            chosen = int(torch.multinomial(weights, 1, generator=self._random))
        else:
            chosen = int(allowed.argmax())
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
        )
    return [(_reply(draft, network.tokenizer), len(draft.ids)) for draft in drafts]


def _reply(draft: _Draft, tokenizer: Any) -> Reply:
    def spelled(ids: list[int]) -> str:
        return tokenizer.decode(ids, skip_special_tokens=True, clean_up_tokenization_spaces=False)

    text = spelled(draft.ids)
    tokens, start = [], 0
    for count, (logprob, others) in enumerate(draft.logprobs, 1):
        so_far = spelled(draft.ids[:count])
        whole = Prefix.similarity(so_far, text)
        end = min(len(text), whole + (whole < len(so_far)))  # it may stop inside a character
        alternatives = tuple((spelled([other]), value) for other, value in others)
        tokens.append(Token(start, max(start, end), logprob, alternatives))
        start = max(start, whole)
    return Reply(text, None if draft.ended else "cut_off", tuple(tokens) or None)
