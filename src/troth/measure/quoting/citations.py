"""Judges an answer's citations, with the precision and recall of ALCE (Gao et al., 2023).

Recall is the share of claims that their cited sources, taken together, support. A citation counts
for precision if its claim is recalled, and its source either suffices alone or is needed.
"""

import re
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from troth import limits
from troth.errors import StepError
from troth.measure.quoting.references import Mark, Part
from troth.protocols import Measurement, Measurer, Row, Run
from troth.report import Citation, CitationStatus, Claim
from troth.text.chatter import blank_markup
from troth.text.words import FUNCTION_KEYS, word_keys

_CLEAR_FALL = 0.3  # in trust, between all the sources and the cited ones
_BORROWED = 0.3  # the share of a claim's words that it must owe to other sources
_NUMBER_OR_NAME = re.compile(r"\d[\d.,]*|(?<=[a-z,] )[A-Z]\w+")
_NOT_CHECKED = "a citation was not checked"

Cited = frozenset[Part]


@dataclass(frozen=True)
class Judged:
    """One claim's citations. `recalled` is None where that could not be judged."""

    citations: list[Citation]
    recalled: bool | None


def marks_by_claim(
    answer: str, claims: Sequence[Claim], marks: Iterable[Mark]
) -> dict[int, list[Mark]]:
    """A mark belongs to the claim that it stands in, or follows on the same line."""
    starts = [claim.start for claim in claims]
    found: dict[int, list[Mark]] = {}
    for mark in marks:
        place = bisect_right(starts, mark.start) - 1
        opening = place > 0 and not _has_words(answer[starts[place] : mark.start])
        if opening and answer[mark.start] in "[(【":  # as in "It opened. [1] It closed."
            place -= "\n" not in answer[claims[place - 1].end : mark.start]
        beside = place >= 0 and "\n" not in answer[claims[place].end : mark.start]
        if beside and claims[place].verdict != "not_a_claim" and claims[place].path is None:
            found.setdefault(place, []).append(mark)
    return found


def scores(claims: Sequence[Claim], judged: dict[int, Judged]) -> dict[str, float | None]:
    statuses = [one.status for claim in judged.values() for one in claim.citations]
    recalled = [
        judged[place].recalled if place in judged else False
        for place, claim in enumerate(claims)
        if claim.verdict != "not_a_claim"
    ]
    precise = [None if status == "unchecked" else status == "supported" for status in statuses]
    return {"citation_precision": _share(precise), "citation_recall": _share(recalled)}


class CitationJudge:
    """Asks `checker` again, with only the cited sources, where its evidence does not tell.

    `failure` is the reason and code of such a check that broke.
    """

    def __init__(self, checker: Measurer, row: Row, claims: Sequence[Claim], run: Run) -> None:
        self._checker, self._row, self._claims, self._run = checker, row, claims, run
        self._known: dict[tuple[int, Cited], bool | None] = {}
        self._checks = 0
        self.failure: tuple[str, str] | None = None
        self._sources = {source.id: source for source in row.sources}
        self._keys: dict[Part, set[str]] = {}

    async def judge(self, marks: dict[int, list[Mark]]) -> dict[int, Judged]:
        each = {
            place: list(dict.fromkeys(frozenset(one.parts) for one in own if one.parts))
            for place, own in marks.items()
        }
        whole = {place: frozenset().union(*own) for place, own in each.items()}
        await self._learn(whole.items())
        several = {p: own for p, own in each.items() if self._known[p, whole[p]]}
        alone = [(place, one) for place, own in several.items() for one in own]
        await self._learn(alone)
        await self._learn((p, whole[p] - one) for p, one in alone if not self._known[p, one])
        return {
            place: Judged(
                [self._citation(place, mark, whole[place]) for mark in own],
                self._known[place, whole[place]],
            )
            for place, own in marks.items()
        }

    def _citation(self, place: int, mark: Mark, whole: Cited) -> Citation:
        own, recalled = frozenset(mark.parts), self._known[place, whole]
        status: CitationStatus
        if not own:
            status = "invented"
        elif recalled is None:
            status = "unchecked"
        elif not recalled:
            status = "unsupported" if self._claims[place].flagged else "misattributed"
        elif self._known[place, own] or self._known[place, whole - own] is False:
            status = "supported"
        else:
            unknown = None in (self._known[place, own], self._known[place, whole - own])
            status = "unchecked" if unknown else "irrelevant"
        source = mark.parts[0].source if mark.parts else None
        return Citation(start=mark.start, end=mark.end, source=source, status=status)

    async def _learn(self, asked: Iterable[tuple[int, Cited]]) -> None:
        open_places: dict[Cited, list[int]] = {}
        for place, cited in list(asked):
            claim = self._claims[place]
            if (place, cited) in self._known:
                continue
            if claim.verdict == "unchecked":
                self._known[place, cited] = None
            elif claim.flagged or not cited:
                self._known[place, cited] = False
            elif _rests_on(claim, cited):
                self._known[place, cited] = True
            else:
                open_places.setdefault(cited, []).append(place)
        for cited, places in open_places.items():
            again = await self._check(places, cited)
            for place in places:
                self._known[place, cited] = self._still_holds(self._claims[place], cited, again)

    def _still_holds(self, claim: Claim, cited: Cited, again: Sequence[Claim]) -> bool | None:
        """With less to read, a checker doubts more. That alone says nothing of the citation."""
        same = [one for one in again if one.start < claim.end and claim.start < one.end]
        same = [one for one in same if one.verdict != "not_a_claim"]
        if not same or any(one.verdict == "unchecked" for one in same):
            return None
        least = (claim.trust or 1) - _CLEAR_FALL
        fallen = {one.verdict for one in same if one.flagged and (one.trust or 0) <= least}
        return not ("contradicted" in fallen or (fallen and self._borrows(claim, cited)))

    def _borrows(self, claim: Claim, cited: Cited) -> bool:
        """Whether a number, a name or many of its words are in its evidence and not in `cited`."""
        for part in cited - self._keys.keys():
            self._keys[part] = set(word_keys(self._text(part)))
        said = blank_markup(claim.text)
        words = set(word_keys(said)) - FUNCTION_KEYS
        shown = {key for one in claim.evidence for key in word_keys(one.text)} or words
        borrowed = (words & shown).difference(*(self._keys[part] for part in cited))
        exact = word_keys(" ".join(_NUMBER_OR_NAME.findall(said.strip())))
        return len(borrowed) >= _BORROWED * len(words) or not borrowed.isdisjoint(exact)

    def _text(self, part: Part) -> str:
        return self._sources[part.source].text[part.start : part.end]

    async def _check(self, places: Sequence[int], cited: Cited) -> list[Claim]:
        """The other claims are blanked, so that offsets, lead-ins and lists stay."""
        self._checks += 1
        if self._checks > limits.CITED_SETS:
            if self._checks == limits.CITED_SETS + 1:
                self._run.hold(f"{_NOT_CHECKED}: the limit is {limits.CITED_SETS} sets of sources")
            return []
        answer = list(self._row.answer or "")
        for place, claim in enumerate(self._claims):
            if place not in places and claim.verdict != "not_a_claim":
                answer[claim.start : claim.end] = " " * (claim.end - claim.start)
        sources = tuple(
            self._sources[part.source].model_copy(
                update={"id": str(number), "text": self._text(part)}
            )
            for number, part in enumerate(sorted(cited, key=lambda one: (one.source, one.start)))
        )
        row = replace(self._row, answer="".join(answer), sources=sources)
        aside = replace(self._run, steps=[], warnings=[], held=[], on_step=None)
        try:
            found = await self._checker.measure(row, aside)
        except StepError as error:
            found = Measurement("unchecked", reason=str(error), code=error.code)
        if found.code is not None and found.code.startswith("failed."):
            self.failure = self.failure or (f"{_NOT_CHECKED}: {found.reason}", found.code)
        return found.claims


def _rests_on(claim: Claim, cited: Cited) -> bool:
    return bool(claim.evidence) and all(
        any(p.source == one.source and p.start < one.end and one.start < p.end for p in cited)
        for one in claim.evidence
    )


def _has_words(text: str) -> bool:
    return any(character.isalpha() for character in text)


def _share(judged: Sequence[bool | None]) -> float | None:
    """None if any is unknown, since a share of only some would pass for the whole."""
    return None if not judged or None in judged else round(judged.count(True) / len(judged), 4)
