"""Reads a source as short statements: sentences of prose, fields of JSON, rows of a table."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any

from troth.text.jsontext import Field, embedded_json, string_offsets
from troth.text.lexicon import SHORTHAND
from troth.text.sentences import split_sentences
from troth.text.tables import find_tables
from troth.text.words import name_words

_PROSE_CHARS = 120  # a longer string in JSON or a table is read as sentences
_PROSE = re.compile(rf"^.{{{_PROSE_CHARS + 1}}}|[a-z]{{3}}[\"”]?[.!?]\s+[A-Z]", re.DOTALL)
_ROW_CELLS = 12  # a wider record is read in several statements
_HOURS = re.compile(r"([01]?\d|2[0-4]):([0-5]?\d) ?- ?([01]?\d|2[0-4]):([0-5]?\d)")
_HEADING = re.compile(r"#{1,6} |\*\*[^*]+\*\*:?$|[^.!?]{2,60}:$")
_LABEL = re.compile(r"([A-Z][\w.'’-]*(?: [\w.'’-]+){0,2}): ")
_SHORTHAND = re.compile(rf"\b(?:{'|'.join(SHORTHAND)})\b")
_TRUTHS = {"true": True, "yes": True, "false": False, "no": False, "none": False}
_BLANKS = {"", "null", "n/a", "unknown", "-", "nan"}
_WRAPPERS = {"attributes", "properties", "data", "info", "details", "fields", "results", "metadata"}
_VERBAL = re.compile(r"(?:is|has|can|was|does|allows|accepts|requires|includes|needs) ")


@dataclass(frozen=True, slots=True)
class Statement:
    """`text` is how the stretch from `start` to `end` reads in English."""

    start: int
    end: int
    text: str
    topic: str = ""  # the heading or the field that it stands under
    denied: tuple[str, ...] = ()  # names of its fields that are false
    unknown: tuple[str, ...] = ()  # names of its fields that are null
    is_field: bool = False


def read_statements(text: str) -> list[Statement]:
    statements: list[Statement] = []
    place = 0
    for start, end, fields in embedded_json(text):
        statements += _plain(text, place, start)
        statements += _json(text, fields)
        place = end
    return statements + list(_plain(text, place, len(text)))


def field_name(steps: Sequence[str | int]) -> str:
    """The last two names on a field's path, as words."""
    names = [name_words(step[:80]) for step in steps if isinstance(step, str)][-2:]
    words = list(dict.fromkeys(" ".join(names).split()))
    return " ".join([word for word in words if word not in _WRAPPERS] or words[-1:])


def record_labels(fields: Sequence[Field]) -> dict[tuple[str | int, ...], Field]:
    """For each record in a list, the field that names it: its first short text."""
    labels: dict[tuple[str | int, ...], Field] = {}
    for field in fields:
        parent, value = field.steps[:-1], field.value
        named = isinstance(value, str) and len(value) <= 60 and value[:1].isalpha()
        if named and parent and isinstance(parent[-1], int) and not _PROSE.search(value):
            labels.setdefault(parent, field)
    return labels


def say_truth(name: str, truth: bool) -> str:
    if verb := _VERBAL.match(name):
        return f"it {name}" if truth else f"it {verb[0]}not {name[verb.end() :]}"
    return f"there is {name}" if truth else f"there is no {name}"


def _plain(text: str, start: int, end: int) -> Iterator[Statement]:
    for table in find_tables(text, start, end):
        yield from _prose(text, start, table.start)
        for row in table.rows:
            cells = [
                Field((name,), first, last, text[first:last], first)
                for name, (first, last) in zip(table.header, row, strict=True)
            ]
            yield from _record([cell for cell in cells if len(cell.value) <= _PROSE_CHARS])
            for cell in cells:
                if len(cell.value) > _PROSE_CHARS:
                    topic = f"{cells[0].value[:80]} {field_name(cell.steps)}"
                    yield from _prose(text, cell.start, cell.end, topic)
        start = table.end
    yield from _prose(text, start, end)


def _prose(text: str, start: int, end: int, topic: str = "") -> Iterator[Statement]:
    label, previous = "", start  # a label, such as a speaker's name, holds to the end of its line
    for first, last in split_sentences(text, start, end):
        sentence = " ".join(text[first:last].split())
        sentence = _SHORTHAND.sub(lambda short: f"{SHORTHAND[short[0]]} ({short[0]})", sentence)
        if _HEADING.match(sentence):
            yield Statement(first, last, sentence.strip("#* "))
            topic = sentence.strip("#*: ")[:80]
        else:
            sentence = sentence.lstrip("*•> ").replace("**", "")
            if text.find("\n", previous, first) >= 0:
                label = ""
            yield Statement(first, last, sentence, label or topic)
            if labelled := _LABEL.match(sentence):
                label = labelled[1]
        previous = last


def _json(text: str, fields: Sequence[Field]) -> Iterator[Statement]:
    def is_prose(field: Field) -> bool:
        return isinstance(field.value, str) and bool(_PROSE.search(field.value[: _PROSE_CHARS + 1]))

    labels = record_labels(fields)
    for (parent, prose), group in groupby(fields, lambda f: (f.steps[:-1], is_prose(f))):
        siblings = list(group)
        if prose:
            for field in siblings:
                offsets = string_offsets(text, field)
                name = field_name(field.steps).removesuffix("text").removesuffix("content")
                topic = f"{labels[parent].value if parent in labels else ''} {name}".strip()
                for part in _prose(field.value, 0, len(field.value), topic):
                    yield replace(part, start=offsets[part.start], end=offsets[part.end])
        elif parent and isinstance(parent[-1], int):
            yield from _record(siblings)  # an item of a list: its fields belong together
        else:
            for _, same in groupby(siblings, _merge_key):
                yield from _merged(list(same))


def _merge_key(field: Field) -> object:
    """Neighbours with one value ("Monday", "Tuesday": "9:00-17:00") make one statement."""
    if field.steps and isinstance(field.steps[-1], int):
        return ()
    return (
        field.value
        if isinstance(field.value, str) and _meaning(field.value) == field.value
        else field
    )


def _merged(fields: Sequence[Field]) -> Iterator[Statement]:
    for place in range(0, len(fields), _ROW_CELLS):
        first, *rest = fields[place : place + _ROW_CELLS]
        if rest and isinstance(first.steps[-1], int):
            value = ", ".join(str(field.value) for field in (first, *rest))
            first = replace(first, value=value, end=rest[-1].end)
        elif rest:
            name = " ".join(str(field.steps[-1])[:20] for field in (first, *rest))
            first = replace(first, steps=(*first.steps[:-1], name), end=rest[-1].end)
        yield from _record([first])


def _record(fields: Sequence[Field]) -> Iterator[Statement]:
    for place in range(0, len(fields), _ROW_CELLS):
        part = fields[place : place + _ROW_CELLS]
        said: list[str] = []
        denied, unknown = [], []
        for field in [fields[0], *part] if place else part:  # the first field names the record
            name = field_name(field.steps if not said else field.steps[-1:]) or "value"
            own, value = field_name(field.steps[-1:]) or name, _meaning(field.value)
            if value is None:
                said.append(f"{name} is unknown")
                unknown.append(own)
            elif isinstance(value, bool):
                said.append(say_truth(name, value))
                denied += [] if value else [own]
            else:
                said.append(f"the {name} is {_with_clock_times(str(value))}")
        sentence = ", ".join(said)
        yield Statement(
            part[0].key_start,
            part[-1].end,
            f"{sentence[0].upper()}{sentence[1:]}.",
            denied=tuple(denied),
            unknown=tuple(unknown),
            is_field=True,
        )


def _meaning(value: Any) -> Any:
    """A truth value for "yes", "no" and an empty list; None for a blank."""
    if value in ([], {}):
        return False
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e15:
        return int(value)
    if not isinstance(value, str):
        return value
    plain = value.strip().lower()
    return None if plain in _BLANKS else _TRUTHS.get(plain, value)


def _with_clock_times(value: str) -> str:
    """ "9:0-17:30" as "9 AM to 5:30 PM", which is how answers put it."""
    if not (hours := _HOURS.fullmatch(value)):
        return value
    numbers = [int(number) for number in hours.groups()]
    if 0 < numbers[2] < numbers[0] <= 12 and numbers[2] > 3:
        return value  # "9:00-5:00" is not on the 24-hour clock
    return " to ".join(
        f"{hour % 12 or 12}{f':{minute:02}' if minute else ''} {'PM' if 12 <= hour < 24 else 'AM'}"
        for hour, minute in (numbers[:2], numbers[2:])
    )
