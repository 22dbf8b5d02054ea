"""Judges what an answer puts in quotation marks: exact, altered, misattributed or invented."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from rapidfuzz.distance import Levenshtein

from troth.measure.quoting.marks import Quoted
from troth.measure.quoting.matching import Match, Quotation, Words, words_of
from troth.measure.quoting.references import Mark, Part
from troth.protocols import Row
from troth.report import Claim, Evidence, Source
from troth.text.context import context
from troth.text.language import other_language
from troth.text.words import FUNCTION_KEYS, key_of

Status = Literal["exact", "altered", "misattributed", "invented"]

_LEAST_WORDS = 4  # fewer are as likely a doubt or a term, unless they are direct speech
_LEAST_UNATTRIBUTED = 6
_ALIKE, _ALIKE_UNATTRIBUTED = 0.5, 0.7  # the share of words in place that makes it a misquotation
_CLAUSE_WORDS = 5
_BESIDE = re.compile(r"""[\s"'”’»“」.,;:*_–—-]{0,6}""")
# A change to these only fits the quotation into its sentence.
_SLIGHT = frozenset(("a", "an", "the", "and", "that"))


@dataclass(frozen=True)
class Finding:
    """`evidence` is the source's own wording. A `slight` alteration leaves the sense as it was."""

    start: int
    end: int
    status: Status
    evidence: Evidence | None = None
    around: tuple[str, str] = ("", "")
    cited: tuple[str, ...] = ()
    slight: bool = False

    @property
    def is_fault(self) -> bool:
        return self.status != "exact" and not self.slight

    def to_dict(self) -> dict[str, Any]:
        """As `Report.quotes` holds it."""
        found = self.evidence
        return {
            "start": self.start,
            "end": self.end,
            "status": self.status,
            "source": found and found.source,
            "source_start": found and found.start,
            "source_end": found and found.end,
            "source_text": found and found.text,
            **({"before": self.around[0], "after": self.around[1]} if found else {}),
            **({"cited": list(self.cited)} if self.cited else {}),
        }


def judge_quotations(
    row: Row, quoted: Sequence[Quoted], claims: Sequence[Claim], cited: Mapping[int, Sequence[Mark]]
) -> list[Finding]:
    """`cited` has the citation marks of each claim, by its place in `claims`."""
    judge, findings = _Judge(row), []
    for one in quoted:
        places = [place for place, claim in enumerate(claims) if overlap(claim, one)]
        if places and all(claims[place].verdict == "not_a_claim" for place in places):
            continue
        near = [mark for place in places for mark in cited.get(place, ())]
        beside = _beside(row.answer or "", one.end, near)
        if finding := judge.judge(one, beside or near, beside=bool(beside)):
            findings.append(finding)
    return findings


def overlap(one: Any, other: Any) -> bool:
    return bool(one.start < other.end and other.start < one.end)


class _Judge:
    """Judges the quotations of one row."""

    def __init__(self, row: Row) -> None:
        self._row = row
        self._sources = {source.id: source for source in row.sources}
        self._words: dict[Part, Words] = {}

    def judge(self, quoted: Quoted, marks: Sequence[Mark], *, beside: bool) -> Finding | None:
        """None where the marks do not seem to claim a quotation.

        `marks` are the citations that go with it, which may stand right `beside` it.
        """
        text = (self._row.answer or "")[quoted.start : quoted.end]
        quotation = Quotation(text)
        size, claimed = len(quotation.words), quoted.attributed or beside
        if size < (2 if quoted.direct else 3) or (quoted.named and not claimed):
            return None
        cited = list(dict.fromkeys(part for mark in marks for part in mark.parts))
        parts = [*cited, *(Part(one.id, 0, len(one.text)) for one in self._row.sources)]
        names = tuple(dict.fromkeys(part.source for part in cited))
        for part in parts:
            if match := quotation.exactly_in(self._words_of(part)):
                astray = marks and part not in cited and claimed and not quoted.named
                status: Status = "misattributed" if astray else "exact"
                return self._finding(quoted, status, part, match, names)
        least = _LEAST_WORDS - quoted.direct if claimed else _LEAST_UNATTRIBUTED
        if quoted.named or size < least or self._is_asked(quotation):
            return None
        near = [(part, quotation.closest_in(self._words_of(part))) for part in parts]
        part, match = max(near, key=lambda one: one[1].likeness if one[1] else 0)
        if match and match.likeness >= (_ALIKE if claimed else _ALIKE_UNATTRIBUTED):
            theirs = self._words_of(part).keys[match.first : match.last]
            shared = {key_of(word) for word in {*theirs} & {*quotation.words.keys}}
            if shared - FUNCTION_KEYS or match.likeness > _ALIKE:
                slight = _is_slight(quotation, theirs)
                return self._finding(quoted, "altered", part, match, names, slight)
        if not claimed or _is_translated(text, self._row.sources):
            return None
        return Finding(quoted.start, quoted.end, "invented", cited=names)

    def _finding(
        self,
        quoted: Quoted,
        status: Status,
        part: Part,
        match: Match,
        cited: tuple[str, ...],
        slight: bool = False,
    ) -> Finding:
        source = self._sources[part.source]
        start, end = (part.start + at for at in self._words_of(part).span(match.first, match.last))
        closing = (self._row.answer or "")[quoted.end - 1]
        end += closing in ".!?" and source.text[end : end + 1] == closing
        evidence = Evidence(
            source=source.id, start=start, end=end, text=source.text[start:end], role=source.role
        )
        around = context(source.text, start, end)
        return Finding(quoted.start, quoted.end, status, evidence, around, cited, slight)

    def _words_of(self, part: Part) -> Words:
        if part not in self._words:
            self._words[part] = words_of(self._sources[part.source].text[part.start : part.end])
        return self._words[part]

    def _is_asked(self, quotation: Quotation) -> bool:
        """Whether it repeats the question, or an earlier turn."""
        turns = (self._row.question, *(one.content for one in self._row.history))
        found = (quotation.closest_in(words_of(turn)) for turn in turns if turn)
        return any(match and match.likeness >= 0.9 for match in found)


def _beside(text: str, end: int, marks: Sequence[Mark]) -> list[Mark]:
    """The marks that follow a quotation with no word between."""
    found = []
    for mark in marks:
        if mark.end >= end and _BESIDE.fullmatch(text[end : mark.start]):
            found.append(mark)
            end = mark.end
    return found


def _is_slight(quotation: Quotation, theirs: list[str]) -> bool:
    ours = quotation.words.keys
    for _, start, end, first, last in Levenshtein.opcodes(ours, theirs).as_list():
        if start == end and last - first >= _CLAUSE_WORDS:  # it lacks an ellipsis
            continue
        said, true = (
            [key_of(word) for word in words if word not in _SLIGHT]
            for words in (ours[start:end], theirs[first:last])
        )
        if "".join(said) != "".join(true):
            return False
    return True


def _is_translated(text: str, sources: Sequence[Source]) -> bool:
    language = other_language(text)
    return all(other_language(source.text) != language for source in sources)
