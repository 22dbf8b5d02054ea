"""A sentence prepared for comparison. What few comparisons need is worked out on first use."""

from bisect import bisect_left, bisect_right
from functools import cached_property

from troth.text import words
from troth.text.quantities import Quantity, find_quantities


class Wording:
    def __init__(self, text: str) -> None:
        self.text = text
        self.words: list[str] = words.WORD.findall(text)
        self.keys = list(map(words.key_of, self.words))
        self.quantities = find_quantities(text)

    @cached_property
    def spans(self) -> list[tuple[int, int]]:
        return words.find_words(self.text)

    @cached_property
    def pairs(self) -> set[tuple[str, str]]:
        return set(zip(self.keys, self.keys[1:], strict=False))

    @cached_property
    def negated(self) -> list[bool]:
        if not any(map(words.is_negation, self.words)):
            return [False] * len(self.words)
        return words.negated(self.text, self.spans)

    @cached_property
    def clauses(self) -> list[int]:
        return words.clause_numbers(self.text, self.spans)

    @cached_property
    def places(self) -> dict[str, list[int]]:
        """Where each key stands."""
        found: dict[str, list[int]] = {}
        for place, key in enumerate(self.keys):
            found.setdefault(key, []).append(place)
        return found

    def within(self, start: int, end: int) -> range:
        """The places of the words that overlap these characters."""
        first = bisect_right(self.spans, start, key=lambda span: span[1])
        return range(first, bisect_left(self.spans, end, key=lambda span: span[0]))

    def written(self, places: range) -> str:
        return self.text[self.spans[places[0]][0] : self.spans[places[-1]][1]]


def value_keys(quantity: Quantity) -> list[str]:
    """Search keys that equal quantities share, however they are spelled."""
    if quantity.kind == "date":
        return [
            key
            for year, month, day in quantity.dates
            for key, part in (
                (f"#{year}", year),
                (f"#month{month}", month),
                (f"#{month}/{day}", day),
            )
            if part
        ]
    if quantity.kind in ("code", "time"):
        return [f"#{quantity.code}" if quantity.code else f"#time{quantity.value % 720:g}"]
    keys = [f"#{quantity.value:.12g}"]
    if (abs(quantity.value) > 10 and not quantity.is_year) or quantity.dimension:
        keys.append(f"#{quantity.dimension}~{quantity.value * quantity.size:.1e}")  # when rounded
    return keys
