"""The candidates of `troth ask --draft quote`, one line each."""

from typing import Any

from rich.text import Text

from troth.views.safe import one_line

_WIDTH = 120  # characters of each; the report has the whole
_TONES = {"supported": "green", "unsupported": "yellow", "contradicted": "red", "failed": "yellow"}


def describe(fields: dict[str, Any]) -> tuple[str, list[Text]]:
    lines = []
    for place, one in enumerate(fields["candidates"]):
        chosen = place == fields["chosen"]
        quip = "too short" if one["quip"] is None else f"QUIP {one['quip']:.2f}"
        state = one["verdict"] or ("cut off" if one["cut_off"] else "")
        lines.append(
            Text.assemble(
                ("kept " if chosen else "     ", "bold"),
                f"{quip} ",
                (f"{one_line(state)} " if state else "", _TONES.get(state, "")),
                (one_line(one["text"], _WIDTH), "" if chosen else "dim"),
            )
        )
    return "candidates", lines
