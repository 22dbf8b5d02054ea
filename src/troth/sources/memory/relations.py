"""What a question says of each quantity, of each pair, and of the whole, as named features."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations, product

from troth.sources.memory import cues
from troth.sources.memory.reading import NUMERAL, TOPIC, Reading, grams, squeezed
from troth.text.lexicon import AUXILIARIES

_TELLING = ("had", "has", "have", "were", "are", "than", "only", "of", "for", "into", "among")


@dataclass(frozen=True)
class _Quantity:
    place: int
    value: float
    clause: range
    unit: str  # what it counts
    subject: str  # the first topic word of its clause
    topics: frozenset[str]
    cues: tuple[str, ...]


class Relations:
    def __init__(self, reading: Reading) -> None:
        self._words, self._masked, self._asked = reading.words, reading.masked, reading.asked
        asked = self._topics(reading.asked)
        counted = self._words[self._asked.start :][1:2] == ["many"]
        self._unit = asked[0] if asked and counted else "$" * ("much" in self._at(self._asked))
        verb = next((at for at in self._asked if self._words[at] in AUXILIARIES), None)
        doers = self._topics(range(verb, self._asked.stop)) if verb else []
        self._subject = doers[0] if doers else ""
        self._wanted = frozenset(asked)
        self._asks = self._cues(self._asked) or ("plain",)
        self._quantities: list[_Quantity] = []
        for place, value in reading.quantities:
            self._quantities.append(self._quantity(place, value))
        # A word of the question that only some clauses have points at those clauses.
        common = self._wanted.intersection(*(q.topics for q in self._quantities))
        self._named = [len(q.topics & self._wanted - common) for q in self._quantities]

    def of_whole(self) -> Iterator[str]:
        count = len(self._quantities)
        story = {m for at, m in enumerate(self._masked) if at not in self._asked and _is_cue(m)}
        yield from ("always", f"count {count}")
        yield from (f"count {count} asks {cue}" for cue in self._asks)
        yield from (f"story {cue}" for cue in story)
        yield from (f"story {cue} asks {ask}" for cue, ask in product(story, self._asks))
        yield from grams(squeezed(self._masked[self._asked.start : self._asked.stop]), 3, "asks ")
        yield from (f"asked {word}" for word in self._at(self._asked))

    def of_quantity(self, index: int) -> Iterator[str]:
        one, count = self._quantities[index], len(self._quantities)
        named, most = self._named[index], max(self._named)
        standing = [
            f"unit {self._unit_match(one)}",
            f"named {min(named, 2)} best {named == most} any {most > 0}",
            f"subject {one.subject == self._subject if self._subject else None}",
        ]
        yield from ("always", f"at {index} of {count}", f"in question {one.place in self._asked}")
        yield from (f"is one {one.value == 1}", f"spelled {self._words[one.place] != NUMERAL}")
        yield f"largest {one.value == max(q.value for q in self._quantities)}"
        yield from standing
        yield from (f"{how} of {min(count, 4)}" for how in standing)
        yield from (f"{how} asks {ask}" for how, ask in product(standing, self._asks))
        yield from (f"{how} cue {cue}" for how, cue in product(standing, one.cues))
        yield from (f"cue {cue}" for cue in one.cues)
        yield from (f"cue {cue} asks {ask}" for cue, ask in product(one.cues, self._asks))
        yield from (f"word {self._words[at]}" for at in one.clause if self._masked[at] != TOPIC)
        before = squeezed(self._masked[max(one.place - 6, 0) : one.place])[::-1]
        after = squeezed(self._masked[one.place + 1 : one.place + 7])
        for size in (1, 2, 3):
            yield from (f"before {before[:size]}", f"after {after[:size]}")
        yield f"around {before[:1]} {after[:2]}"
        verbs = {self._words[at] for at in one.clause if self._masked[at] in cues.ACTIONS}
        if verbs:
            yield f"verb asked {not verbs.isdisjoint(self._at(self._asked))}"

    def of_pair(self, first: int, second: int) -> Iterator[str]:
        one, other = self._quantities[first], self._quantities[second]
        between = self._masked[one.place + 1 : other.place]
        links = [
            f"same unit {one.unit == other.unit}",
            f"units {self._unit_match(one)} {self._unit_match(other)}",
            f"crossed {one.unit in other.topics} {other.unit in one.topics}",
            f"same subject {one.subject == other.subject}",
            f"named {_order(self._named[first], self._named[second])}",
        ]
        yield from ("always", f"larger {_order(one.value, other.value)}", *links)
        yield f"divides {_divides(one.value, other.value)} {_divides(other.value, one.value)}"
        yield f"one sentence {'.' not in between}"
        yield f"between {squeezed(between) if len(between) < 7 else 'far'}"
        yield from (f"{link} asks {ask}" for link, ask in product(links, self._asks))
        yield from (f"asks {ask}" for ask in self._asks)
        for mine, theirs in product(one.cues or ("none",), other.cues or ("none",)):
            yield f"cues {mine} {theirs}"
            yield from (f"cues {mine} {theirs} asks {ask}" for ask in self._asks)
        for side, quantity in enumerate((one, other)):
            yield from (f"{link} {side} {cue}" for link, cue in product(links, quantity.cues))

    def of_all(self) -> Iterator[str]:
        """Everything together, for a model that does not tell the quantities apart."""
        yield from self.of_whole()
        for index, one in enumerate(self._quantities):
            yield from (f"{index} {cue}" for cue in one.cues)
            yield f"{index} unit {self._unit_match(one)}"
        for (a, one), (b, other) in combinations(enumerate(self._quantities[:4]), 2):
            yield f"{a} {b} same unit {one.unit == other.unit}"
            yield f"{a} {b} {_divides(one.value, other.value) or _divides(other.value, one.value)}"

    def _quantity(self, place: int, value: float) -> _Quantity:
        clause = self._clause(place)
        following = self._topics(range(place + 1, min(place + 3, clause.stop)))
        earlier = self._quantities[-1] if self._quantities else None
        unit = following[0] if following else earlier.unit if earlier else ""
        if "$" in self._words[max(place - 1, 0) : place] or unit in ("dollar", "cent"):
            unit = "$"
        found = self._cues(clause, place)
        leading = self._topics(range(clause.start, place))
        subject = leading[0] if leading else earlier.subject if earlier else ""
        topics = {*self._topics(clause), subject, unit}
        opening = self._masked[clause.start : place]
        if earlier and earlier.clause.stop >= clause.start and set(opening) <= {",", "and", "$"}:
            found = tuple(dict.fromkeys((*found, *earlier.cues, "listed")))  # "ate 3 figs and 4"
        return _Quantity(place, value, clause, unit, subject, frozenset(topics), found)

    def _clause(self, place: int) -> range:
        def opens(at: int) -> bool:
            return self._words[at] in cues.CLAUSE_STARTS

        first, last = max(place - _REACH, 0), min(place + _REACH, len(self._words))
        start = next((at for at in range(place - 1, first, -1) if opens(at)), first)
        return range(start, next((at for at in range(place + 1, last) if opens(at)), last))

    def _cues(self, places: range, number: int | None = None) -> tuple[str, ...]:
        found = []
        for at in places[: 2 * _REACH]:
            mask = self._masked[at]
            if not _is_cue(mask) and mask not in _TELLING:
                continue
            if number is None:
                found.append(mask)
                continue
            following = self._topics(range(at + 1, min(at + 4, places.stop)))[:1]
            if mask in ("MORE", "LESS") and "than" in self._at(places):
                # "5 more than Ann" adds or takes away, by whether Ann is the one asked about.
                other = self._topics(range(self._words.index("than", places.start), places.stop))
                mask += f" than asked {other[:1] == [self._subject]}"
            elif mask == "EACH" and following:
                found.append(f"EACH asked {following[0] == self._unit}")
            elif mask == "LOSE" and self._subject in self._topics(range(at, places.stop))[:1]:
                mask = "GAIN"  # "gave Ann 5", where Ann is asked about
            found.append(mask)
        return tuple(dict.fromkeys(found))

    def _unit_match(self, one: _Quantity) -> str:
        if not self._unit:
            return "unasked"
        return "same" if one.unit == self._unit else "near" if self._unit in one.topics else "other"

    def _at(self, places: range) -> list[str]:
        return self._words[places.start : places.stop]

    def _topics(self, places: range) -> list[str]:
        return [self._words[at] for at in places if self._masked[at] == TOPIC]


_REACH = 20  # words on either side of a quantity that may be in its clause


def _is_cue(mask: str) -> bool:
    return mask.isupper() and mask != NUMERAL


def _order(one: float, other: float) -> int:
    return (one > other) - (one < other)


def _divides(whole: float, part: float) -> bool:
    return part > 1 and whole > part and whole % part == 0
