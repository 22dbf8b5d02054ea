"""The methods of guided decoding, and their options."""

import math
from dataclasses import asdict, dataclass, fields
from typing import Any

from troth import limits
from troth.errors import InputError

_WEIGHTED = ("top_k", "strength", "beams", "repetition_penalty", "guided_tokens", "batch_size")
_SEARCHING = ("simulations", "exploration", "early_stop")
# Each method, and the options that it reads.
_USES = {
    "kcts": (*_SEARCHING, "top_k", "repetition_penalty", "guided_tokens", "batch_size"),
    "kwd": _WEIGHTED,
    "fudge": _WEIGHTED,
    "nado": _WEIGHTED,
    "cad": ("strength", "guided_tokens"),
}
METHODS = tuple(_USES)
_STRENGTHS = {"nado": 0.25, "cad": 0.5}
_KWD_BEAMS, _KWD_STRENGTH = 4, 3.0


@dataclass(frozen=True, kw_only=True)
class DecodingOptions:
    """The defaults are the published ones, except that kwd keeps several beams.

    Args:
        simulations: For kcts, the most descents of the tree for each token.
        exploration: For kcts, the constant of PUCT. Lower gives the guide more say.
        early_stop: For kcts, stop searching for a token once its choice cannot change.
        top_k: How many of the model's likeliest tokens are candidates.
        strength: The power of the guide's score in weighted decoding (1; but 3 for kwd with
            several beams, and 0.25 for nado), or the alpha of cad (0.5).
        beams: How many unfinished replies weighted decoding keeps (1, or 4 for kwd).
        repetition_penalty: Against pieces of words that the reply already has; 1 is none.
        guided_tokens: Guide only this many first tokens, and let the model finish alone.
        batch_size: Prefixes that one pass of a network reads. It changes speed and not the reply.
    """

    simulations: int = 50
    exploration: float = 3.0
    early_stop: bool = True
    top_k: int = 50
    strength: float | None = None
    beams: int | None = None
    repetition_penalty: float = 1.2
    guided_tokens: int | None = None
    batch_size: int = 8

    def __post_init__(self) -> None:
        for name in ("simulations", "top_k", "beams", "guided_tokens", "batch_size"):
            value = getattr(self, name)
            if value is None and name in ("beams", "guided_tokens"):
                continue
            most = limits.BEAMS if name == "beams" else limits.SEARCH_WIDTH
            if not isinstance(value, int) or not 1 <= value <= most:
                raise InputError(
                    f"{name} must be a whole number from 1 to {most:,}, not {value!r}."
                )
        for name, least in (("exploration", 0), ("strength", 0), ("repetition_penalty", 1)):
            value = getattr(self, name)
            if value is None and name == "strength":
                continue
            if not isinstance(value, int | float) or not least <= value < math.inf:
                raise InputError(f"{name} must be a number, {least} or more, not {value!r}.")

    def require_used_by(self, method: str) -> None:
        for field in fields(self):
            if field.name not in _USES[method] and getattr(self, field.name) != field.default:
                users = [name for name, used in _USES.items() if field.name in used]
                raise InputError(
                    f"The option {field.name} goes with --draft {' or '.join(users)}, "
                    f"and {method} has no use for it."
                )

    def beams_for(self, method: str) -> int:
        return self.beams or (_KWD_BEAMS if method == "kwd" else 1)

    def strength_for(self, method: str) -> float:
        if self.strength is not None:
            return self.strength
        wide = method == "kwd" and self.beams_for(method) > 1
        return _KWD_STRENGTH if wide else _STRENGTHS.get(method, 1.0)

    def describe(self, method: str) -> dict[str, Any]:
        beams = self.beams_for(method)
        values = asdict(self) | {"strength": self.strength_for(method), "beams": beams}
        # Stored profiles name no beams where there is one.
        unsaid = ("batch_size", "beams") if beams == 1 else ("batch_size",)
        return {name: values[name] for name in _USES[method] if name not in unsaid}
