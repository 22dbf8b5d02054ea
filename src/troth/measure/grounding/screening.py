"""Chooses which of an answer's claims the encoder reads. It takes nearly all of a check's time."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

_DOUBT = -2.2  # log-odds of error from which a claim is always read: about one in ten
_FEWEST = 2  # the most doubtful claims are read however sure the screen is
_FREE_CHARS = 900  # and so are further ones, while the answer's pairs stay this short in all


def worth_reading(odds: NDArray[np.float32], pairs: Sequence[tuple[str, str]]) -> NDArray[np.bool_]:
    """`odds` are the claims' log-odds of error, as judged without the encoder."""
    order = np.argsort(-odds, kind="stable")
    spent = np.cumsum([sum(map(len, pairs[place])) for place in order])
    wanted = odds > _DOUBT
    wanted[order[:_FEWEST]] = True
    wanted[order[spent <= _FREE_CHARS]] = True
    return wanted
