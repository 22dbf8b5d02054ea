"""Guided decoding as published: one leaf at a time, and every prefix encoded afresh.

It is the baseline for speed and the oracle for tests, so it shares no search, cache or batching
with the library.
"""

import math
from dataclasses import dataclass, field

import torch

from troth.draft.decoding.trained import TrainedGuide
from troth.draft.decoding.words import SourceWords
from troth.models.hf.tree import opening_ids


@dataclass
class Node:
    prefix: tuple
    prior: float = 1.0
    visits: int = 0
    total: float = 0.0
    value: float | None = None
    children: list = field(default_factory=list)


class Plain:
    def __init__(self, writer, task):
        self.network, self.guide, self.options = writer.network, writer.guide, writer.options
        self.method, self.task = writer.method, task

    @torch.inference_mode()
    def logits(self, prompt, prefix):
        module, tokenizer, ends = self.network.module, self.network.tokenizer, self.network.end_ids

        def row(*ids):
            return torch.tensor([ids], device=module.device)

        if self.network.is_causal:
            found = module(input_ids=row(*prompt, *prefix), use_cache=False, logits_to_keep=1)
        else:
            reply = row(*opening_ids(module), *prefix)
            found = module(input_ids=row(*prompt), decoder_input_ids=reply, use_cache=False)
        logits = found.logits[0, -1, : len(tokenizer)].float()
        logits[[one for one in tokenizer.all_special_ids if one not in ends]] = -math.inf
        if not prefix:
            logits[ends] = -math.inf
        return logits

    @torch.inference_mode()
    def candidates(self, prefix):
        logits, penalty = self.logits(self.task.prompt, prefix), self.options.repetition_penalty
        for token in set(prefix):
            if any(map(str.isalpha, self.network.tokenizer.decode([token]))):
                logits[token] = min(logits[token] / penalty, logits[token] * penalty)
        chances, tokens = logits.softmax(0).topk(min(self.options.top_k, len(logits)))
        return [(t, p) for t, p in zip(tokens.tolist(), chances.tolist(), strict=True) if p > 0]

    @torch.inference_mode()
    def score(self, prefix):
        guide, sources = self.guide, self.task.sources
        if not isinstance(guide, TrainedGuide):
            return guide.open(sources, self.task.question).score([prefix])[0]
        states = guide.states(sources, [prefix])[:, -2 if guide.looks_ahead else -1]
        return float(guide.odds(states, [prefix], SourceWords(sources)).double().sigmoid())

    def finished(self, prefix):
        return len(prefix) >= self.task.max_tokens or (
            prefix and prefix[-1] in self.network.end_ids
        )

    def tokens(self):
        if self.method == "kcts":
            return self.searched()
        return self.weighted() if self.options.beams_for(self.method) == 1 else self.beamed()

    def weighted(self):
        prefix, strength = (), self.options.strength_for(self.method)
        while not self.finished(prefix):
            longer = {(*prefix, token): chance for token, chance in self.candidates(prefix)}
            prefix = max(longer, key=lambda one: longer[one] * self.score(one) ** strength)
        return prefix

    def beamed(self):
        beams, strength = (
            self.options.beams_for(self.method),
            self.options.strength_for(self.method),
        )
        facts, live, done = {(): (1.0, 1.0)}, [()], []  # each prefix's probability and lowest score

        def rank(prefix):
            return math.log(facts[prefix][0]) + strength * math.log(facts[prefix][1])

        while True:
            longer = {(*one, t): facts[one][0] * p for one in live for t, p in self.candidates(one)}
            for one, chance in longer.items():
                facts[one] = chance, min(facts[one[:-1]][1], self.score(one))
            kept = sorted(longer, key=rank, reverse=True)[:beams]
            done += filter(self.finished, kept)
            live = [one for one in kept if one not in done]
            best = max(done + live[:1], key=lambda one: rank(one) / len(one))
            if not live or (len(done) >= beams and best in done):
                return best

    def searched(self, tokens=math.inf):
        root = Node((), visits=1)
        self.expand(root)
        while not self.finished(root.prefix) and len(root.prefix) < tokens:
            for left in range(self.options.simulations, 0, -1):
                visits = sorted([0, *(child.visits for child in root.children)])
                if self.options.early_stop and visits[-1] - visits[-2] > left:
                    break
                self.simulate(root)
            root = max(root.children, key=lambda child: child.visits)
        return root.prefix

    def simulate(self, root):
        path = [root]
        while path[-1].children:
            reach = self.options.exploration * math.sqrt(path[-1].visits)
            ranks = [
                one.total / max(one.visits, 1) + reach * one.prior / (1 + one.visits)
                for one in path[-1].children
            ]
            path.append(path[-1].children[ranks.index(max(ranks))])
        leaf = path[-1]
        if leaf.value is None:
            leaf.value = self.score(leaf.prefix)
            self.expand(leaf)
        for node in path:
            node.visits += 1
            node.total += leaf.value

    def expand(self, node):
        if not self.finished(node.prefix):
            found = self.candidates(node.prefix)
            node.children = [Node((*node.prefix, token), chance) for token, chance in found]
