"""Weighted decoding (FUDGE, KWD, NADO): the reply with the largest p(prefix) * f(prefix).

With one beam it is the published method. That takes whatever token looks harmless, such as "a" or
the first letter of a word, and may then find no grounded way on. More beams keep other ways open.
"""

import math
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from troth.draft.decoding.guides import Prefix, Scorer
from troth.draft.decoding.search import Candidates

_LOOP_TOKENS, _LOOP_RUN = 96, 6


@dataclass(frozen=True)
class Path:
    prefix: Prefix = ()
    scores: tuple[float, ...] = ()  # the guide's, after each token
    likelihood: float = 0.0  # the logarithm of the model's probability
    groundedness: float = 1.0  # what the path is ranked by

    def loops(self) -> bool:
        """Whether it is long, and most of it is runs of tokens that it has had before."""
        runs = {self.prefix[at : at + _LOOP_RUN] for at in range(len(self.prefix))}
        return len(self.prefix) >= max(_LOOP_TOKENS, 2 * len(runs))


@dataclass(frozen=True)
class Weighted:
    scorer: Scorer
    strength: float
    beams: int
    batch_size: int

    def best_path(
        self,
        propose: Callable[[Sequence[Prefix]], list[Candidates]],
        finished: Callable[[Prefix], bool],
        keep: Callable[[Sequence[Prefix]], None],
    ) -> Path:
        """Of the finished paths, the best for its length."""
        live, done = [Path()], list[Path]()
        while True:
            longer = self.extended(live, propose([path.prefix for path in live]))
            done += [path for path in longer if finished(path.prefix)]
            live = [path for path in longer if not finished(path.prefix)]
            if done:  # a loop is likely and says nothing new, so it would win at the limit
                live = [path for path in live if not path.loops()]
            best = max([*done, *live[:1]], key=lambda path: self._rank(path) / len(path.prefix))
            if not live or (len(done) >= self.beams and best is not live[0]):
                return best
            keep([path.prefix for path in live])

    def extended(self, paths: Sequence[Path], candidates: Sequence[Candidates]) -> list[Path]:
        """The best paths that are one token longer, best first.

        With several beams a path ranks by its lowest score, since an error is never undone. No
        score then lifts a path above its parent's, so most candidates lose without being scored.
        """
        waiting = [
            Path(
                (*path.prefix, token),
                path.scores,
                path.likelihood + math.log(chance),
                path.groundedness if self.beams > 1 else 1.0,
            )
            for path, options in zip(paths, candidates, strict=True)
            for token, chance in options
        ]
        waiting.sort(key=self._rank, reverse=True)
        kept, size, least = list[Path](), self.batch_size, -math.inf
        while batch := [path for path in waiting[:size] if self._rank(path) > least]:
            for one, score in zip(batch, self.scorer.score([p.prefix for p in batch]), strict=True):
                lowest = min(one.groundedness, score)
                kept.append(Path(one.prefix, (*one.scores, score), one.likelihood, lowest))
            kept = sorted(kept, key=self._rank, reverse=True)[: self.beams]
            least = self._rank(kept[-1]) if len(kept) == self.beams else -math.inf
            # Usually one small batch settles it; if not, larger ones cost less a token.
            waiting, size = waiting[size:], 3 * size
        return kept

    def _rank(self, path: Path) -> float:
        logarithm = math.log(max(path.groundedness, sys.float_info.min))
        return path.likelihood + self.strength * logarithm
