"""Writes one reply, token by token, by any of the methods."""

import math
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from troth.draft.decoding.guides import Guide, Prefix, Scorer, text_of
from troth.draft.decoding.options import DecodingOptions
from troth.draft.decoding.proposing import Proposer, contrasted
from troth.draft.decoding.search import Search
from troth.draft.decoding.weighted import Weighted
from troth.models.base import Reply, Token
from troth.models.hf.decoding import token_spans
from troth.models.hf.network import Network
from troth.sources.evidence import DONT_KNOW

_TINY = 1e-30


@dataclass(frozen=True)
class Task:
    prompt: list[int]
    unsourced: list[int]  # the prompt without the sources, for cad
    sources: str
    question: str
    max_tokens: int
    may_abstain: bool = False


@dataclass(frozen=True)
class Writer:
    network: Network
    method: str
    guide: Guide
    options: DecodingOptions

    def write(self, task: Task, given_up: threading.Event) -> Reply:
        """The reply. Each token's `logprob` is the logarithm of the guide's score up to there."""
        model = Proposer(self.network, task.prompt, self.options, given_up)
        if task.may_abstain and self._abstains(model, task):
            return Reply(DONT_KNOW)
        ids, scores = self.tokens(task, model, given_up)
        text, ended = text_of(self.network, ids)
        if ended and len(ids) > 1:  # only the end shows that the last word was not finished
            ids, scores = ids[:-1], [*scores[:-2], min(scores[-2:])]
        spans = token_spans(self.network.tokenizer, ids)
        tokens = [
            Token(*span, math.log(max(score, _TINY)))
            for span, score in zip(spans, scores, strict=True)
        ]
        return Reply(text, None if ended else "cut_off", tuple(tokens))

    def tokens(
        self, task: Task, model: Proposer, given_up: threading.Event
    ) -> tuple[Prefix, list[float]]:
        """The reply's tokens, with its end if it came to one, and the guide's score after each."""
        ends = frozenset(self.network.end_ids)

        def finished(prefix: Prefix) -> bool:
            return len(prefix) >= task.max_tokens or not ends.isdisjoint(prefix[-1:])

        def unguided(prefix: Prefix) -> bool:
            return finished(prefix) or len(prefix) == self.options.guided_tokens

        scorer = self.guide.open(task.sources, task.question)
        prefix, scores = self._guided(task, model, scorer, unguided, finished, given_up)
        while not finished(prefix):
            prefix += (model.likeliest(prefix),)
            model.keep([prefix])
        unscored = [prefix[: count + 1] for count in range(len(scores), len(prefix))]
        return prefix, scores + (scorer.score(unscored) if unscored else [])

    def _guided(
        self,
        task: Task,
        model: Proposer,
        scorer: Scorer,
        enough: Callable[[Prefix], bool],
        finished: Callable[[Prefix], bool],
        given_up: threading.Event,
    ) -> tuple[Prefix, list[float]]:
        """The tokens that the method chooses, and their scores if it took any."""

        def keep(prefixes: Sequence[Prefix]) -> None:
            model.keep(prefixes)
            scorer.keep(prefixes)

        options, strength = self.options, self.options.strength_for(self.method)
        prefix, scores = Prefix(), list[float]()
        if self.method == "kcts":
            search = Search(model.candidates, scorer, finished, options)
            while not enough(prefix):
                token, score = search.next_token()
                keep([prefix := (*prefix, token)])
                scores.append(score)
        elif self.method == "cad":
            blind = Proposer(self.network, task.unsourced, options, given_up)
            while not enough(prefix):
                chances = contrasted(model.logits([prefix]), blind.logits([prefix]), strength)
                prefix += (int(chances.argmax()),)
        else:
            weighted = Weighted(
                scorer, strength, options.beams_for(self.method), options.batch_size
            )
            path = weighted.best_path(model.candidates, enough, keep)
            prefix, scores = path.prefix, list(path.scores)
        return prefix, scores

    def _abstains(self, model: Proposer, task: Task) -> bool:
        """Whether the model alone would say that it does not know.

        A guide would steer it from that to words of the sources which do not answer the question.
        """
        wanted, prefix = DONT_KNOW.rstrip("."), Prefix()
        while len(prefix) < min(len(wanted), task.max_tokens):
            prefix += (model.likeliest(prefix),)
            text, ended = text_of(self.network, prefix)
            if text.strip().startswith(wanted):
                return True
            if ended or not wanted.startswith(text.strip()):
                break
        return False
