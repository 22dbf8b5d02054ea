"""Monte-Carlo tree search for each token, with a guide's score in place of rollouts (KCTS).

Choi et al., EMNLP 2023, arXiv:2310.09044. The search is that of one leaf at a time. When it needs
a network, it also asks about the leaves that it expects to need next, and remembers the answers.
So the size of a batch changes the speed and never the reply.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from troth.draft.decoding.guides import Prefix, Scorer
from troth.draft.decoding.options import DecodingOptions

Candidates = list[tuple[int, float]]  # tokens and their probabilities, likeliest first


@dataclass(eq=False, slots=True)
class Node:
    prefix: Prefix
    prior: float = 1.0
    visits: int = 0
    total: float = 0.0
    value: float | None = None  # the guide's score
    candidates: Candidates | None = None
    # Of the candidates never visited the likeliest always wins, so children are made in order.
    children: list["Node"] = field(default_factory=list)

    @property
    def mean(self) -> float:
        return self.total / self.visits if self.visits else 0.0


def puct(child: Node, parent_visits: int, exploration: float) -> float:
    return child.mean + exploration * child.prior * math.sqrt(parent_visits) / (1 + child.visits)


def best_child(node: Node, exploration: float) -> Node:
    children, candidates = node.children, node.candidates or []
    if len(children) < len(candidates) and (not children or children[-1].visits):
        token, prior = candidates[len(children)]
        children.append(Node((*node.prefix, token), prior))
    return max(children, key=lambda child: puct(child, node.visits, exploration))


class Search:
    """Chooses the tokens of one reply, keeping the subtree under each for the next."""

    def __init__(
        self,
        propose: Callable[[Sequence[Prefix]], list[Candidates]],
        scorer: Scorer,
        finished: Callable[[Prefix], bool],
        options: DecodingOptions,
    ) -> None:
        self.root = Node((), visits=1)
        self._propose, self._scorer, self._finished = propose, scorer, finished
        self._options = options

    def next_token(self) -> tuple[int, float]:
        """The most visited child of the root, and its score."""
        for left in range(self._options.simulations, 0, -1):
            if self._options.early_stop and self._lead() > left:
                break
            self._simulate(left)
        self.root = max(self.root.children, key=lambda child: child.visits)
        assert self.root.value is not None
        return self.root.prefix[-1], self.root.value

    def _lead(self) -> int:
        *_, second, first = sorted([0, 0, *(child.visits for child in self.root.children)])
        return first - second

    def _simulate(self, left: int) -> None:
        path = self._descend()
        if self._needs_candidates(path[-1]):
            nodes = self._upcoming(left, self._needs_candidates)
            for node, found in zip(nodes, self._propose([n.prefix for n in nodes]), strict=True):
                node.candidates = found
            path = self._descend()
        if path[-1].value is None:
            nodes = self._upcoming(left, lambda node: node.value is None)
            for node, value in zip(
                nodes, self._scorer.score([n.prefix for n in nodes]), strict=True
            ):
                node.value = value
        _back_up(path, path[-1].value or 0.0)

    def _descend(self) -> list[Node]:
        """From the root to a node that is new, ends the reply, or has no candidates yet."""
        path = [self.root]
        while path[-1].visits and path[-1].candidates:
            path.append(best_child(path[-1], self._options.exploration))
        return path

    def _needs_candidates(self, node: Node) -> bool:
        return bool(node.visits) and node.candidates is None and not self._finished(node.prefix)

    def _upcoming(self, left: int, wanted: Callable[[Node], bool]) -> list[Node]:
        """The `wanted` nodes at which the next simulations would stop, the very next one's first.

        It plays them through, taking a leaf to score as its parent does, and then undoes them.
        """
        size = self._options.batch_size
        found: dict[Node, None] = {}
        before: dict[Node, tuple[int, float]] = {}
        for _ in range(min(left, 3 * size)):
            *above, leaf = path = self._descend()
            if wanted(leaf):
                found[leaf] = None
            if len(found) == size or not above:
                break
            before = {node: (node.visits, node.total) for node in path} | before
            _back_up(path, (above[-1].value or 0.5) if leaf.value is None else leaf.value)
        for node, (visits, total) in before.items():
            node.visits, node.total = visits, total
        return list(found)


def _back_up(path: Sequence[Node], value: float) -> None:
    for node in path:
        node.visits += 1
        node.total += value
