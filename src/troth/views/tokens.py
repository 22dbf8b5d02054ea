"""A guided draft in a terminal: each token coloured by its groundedness, and where it turns."""

from collections.abc import Iterator
from typing import Any

from rich.text import Text

from troth.views.safe import one_line, safe

_BARS = "▁▂▃▄▅▆▇█"
_MOST_BARS = 60


def describe(fields: dict[str, Any]) -> tuple[str, list[Text]]:
    text, turn = safe(fields["text"]).replace("\n", " "), fields["turn"]
    scores = [token["groundedness"] for token in fields["tokens"]]
    line, position = Text(), 0
    for token in fields["tokens"]:
        if token["start"] == turn and position <= turn < token["end"]:
            line.append(" ▸" if text[turn].isspace() else "▸", "bold red")
            position = turn + text[turn].isspace()
        line.append(text[position : token["end"]], _colour(token["groundedness"]))
        position = max(position, token["end"])
    bars = Text.assemble(
        *((_BARS[min(int(score * len(_BARS)), 7)], _colour(score)) for score in _lowest(scores))
    )
    ending = "stays grounded" if turn is None else f"turns at “{one_line(text[turn:], 30)}”"
    guide = one_line(fields["guide"], 40)
    bars.append(f"  {ending}; ends at {scores[-1]:.2f} (guide: {guide})", "dim")
    return "tokens", [line, bars]


def _lowest(scores: list[float]) -> Iterator[float]:
    """Each score, or for a long reply the lowest of each stretch."""
    step = -(-len(scores) // _MOST_BARS)
    return (min(scores[start : start + step]) for start in range(0, len(scores), step))


def _colour(score: float) -> str:
    return "green" if score >= 0.75 else "yellow" if score >= 0.5 else "red"
