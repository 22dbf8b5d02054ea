"""Weighted decoding (FUDGE, KWD, NADO): the token with the largest p(token) * f(prefix + token)."""

from troth.draft.decoding.guides import Prefix, Scorer
from troth.draft.decoding.search import Candidates


def best_token(
    prefix: Prefix, candidates: Candidates, scorer: Scorer, strength: float, batch_size: int
) -> tuple[int, float]:
    """The token and its score.

    No score is above 1, so a token whose probability is below the best product so far cannot win
    and is not scored. Usually one small batch settles it; if not, larger ones cost less a token.
    """
    best, chosen = -1.0, (candidates[0][0], 0.0)
    while batch := [one for one in candidates[:batch_size] if one[1] > best]:
        scores = scorer.score([(*prefix, token) for token, _ in batch])
        for (token, probability), score in zip(batch, scores, strict=True):
            if (product := probability * score**strength) > best:
                best, chosen = product, (token, score)
        candidates, batch_size = candidates[batch_size:], 6 * batch_size
    return chosen
