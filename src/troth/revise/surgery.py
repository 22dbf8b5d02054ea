"""Replaces and removes stretches of an answer, and leaves every other character as it was."""

import json
import re
from bisect import bisect_right
from collections.abc import Mapping

from troth.text.chatter import TURN
from troth.text.jsontext import Field, embedded_json

Place = tuple[int, int]

# What a line may hold and still say nothing: list, quote and table marks, emphasis, citations.
_MARKS = r"(?:[\s|*_]|\[\d+\])*+"
_EMPTY_LEAD = re.compile(rf"[\s>]*+(?:#{{1,6}}|[-+•–]|\(?\d{{1,3}}[.)]|[a-z]\))?{_MARKS}")
_LOOK_BACK = 40  # characters; more than any connective such as ", however,"


class Surgery:
    """Knows where `text` holds JSON, so that what was valid JSON stays valid."""

    def __init__(self, text: str) -> None:
        self.text = text
        self._fields = [field for _, _, fields in embedded_json(text) for field in fields]
        self._starts = [field.start for field in self._fields]

    def words(self, place: Place) -> str:
        """What stands at `place`, without the quotes around a whole JSON string."""
        field = self._field(place)
        if field and place == (field.start, field.end) and isinstance(field.value, str):
            return field.value
        return self.text[slice(*place)]

    def rewritten(self, place: Place, words: str) -> str | None:
        """`words` as they must be written to stand at `place`, or None if they cannot."""
        field = self._field(place)
        if field is None:
            return None if "\n" in words and "\n" not in self.text[slice(*place)] else words
        if isinstance(field.value, str):
            quote = self.text[field.start] if place == (field.start, field.end) else ""
            return quote + self._escaped(field, words) + quote
        bare = words.replace(",", "").rstrip(".")
        truth = isinstance(field.value, bool)
        form = "true|false" if truth else r"-?(?:0|[1-9]\d*)(?:\.\d+)?"
        return bare if re.fullmatch(form, bare) else None

    def corrected(self, place: Place, corrections: Mapping[Place, str]) -> str | None:
        """The text at `place` with `corrections` made inside it, or None if they cannot be."""
        field = self._field(place)
        parts, position = [], place[0]
        for (start, end), words in sorted(corrections.items()):
            if not position <= start <= end <= place[1]:
                return None
            in_string = field is not None and isinstance(field.value, str)
            parts += [
                self.text[position:start],
                self._escaped(field, words) if in_string else words,
            ]
            position = end
        whole = "".join((*parts, self.text[position : place[1]]))
        return self.rewritten(place, whole) if field and not isinstance(field.value, str) else whole

    def replaced(self, changes: Mapping[Place, str]) -> tuple[str, dict[Place, Place]]:
        """The text with `changes` made, and where each of them now stands."""
        parts, moved, position, length = [], {}, 0, 0
        for (start, end), words in sorted(changes.items()):
            parts += [self.text[position:start], words]
            length += start - position
            moved[start, end] = (length, length + len(words))
            position, length = end, length + len(words)
        return "".join((*parts, self.text[position:])), moved

    def edited(self, changes: Mapping[Place, str | None]) -> str:
        """The text with `changes` made. None removes a place, with its separator or list mark."""
        text = self.text
        for place, words in sorted(changes.items(), reverse=True):  # earlier offsets stay true
            field = self._field(place)
            if words is not None:
                text = text[: place[0]] + words + text[place[1] :]
            elif field and place == (field.start, field.end):
                text = _without_member(text[: field.key_start], text[field.end :])
            else:
                text = _without_sentence(text[: place[0]], text[place[1] :])
        return text

    def _field(self, place: Place) -> Field | None:
        at = bisect_right(self._starts, place[0]) - 1
        return self._fields[at] if at >= 0 and place[1] <= self._fields[at].end else None

    def _escaped(self, field: Field | None, words: str) -> str:
        escaped = json.dumps(words, ensure_ascii=False)[1:-1]
        single = field is not None and self.text[field.start] == "'"
        return escaped.replace("'", "\\'") if single else escaped


def _without_member(before: str, after: str) -> str:
    if after.lstrip().startswith(","):
        return before + after.lstrip()[1:].lstrip()
    return before.rstrip().removesuffix(",") + after


def _without_sentence(before: str, after: str) -> str:
    line_start = before.rfind("\n") + 1
    rest, line_break, below = after.partition("\n")
    above, lead = before[:line_start], before[line_start:]
    if _EMPTY_LEAD.fullmatch(lead) and re.fullmatch(_MARKS, rest):
        if not line_break:
            return above.rstrip("\r\n")
        if not above.strip() or re.search(r"\n[ \t\r]*\n\Z", above[-_LOOK_BACK:]):
            below = re.sub(r"\A(?:[ \t\r]*\n)+", "", below)  # one gap between paragraphs is enough
        return above + below
    turns = TURN.finditer(lead, max(0, len(lead) - _LOOK_BACK))
    if turn := next((one for one in turns if not lead[one.end() :].strip()), None):
        # "The sources do not say, but it was 1898." must not end at "but".
        kept = lead[: turn.start()].rstrip(" ,;")
        if kept:
            return above + kept + ("" if kept[-1] in ".!?" else ".") + after
    if re.match(r"[ \t]+[^\s|]", rest):
        return before + after.lstrip(" \t")
    return (before if rest.strip().startswith("|") else before.rstrip(" \t")) + after
