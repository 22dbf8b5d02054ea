"""Finds an answer's citation marks, and the source that each one names."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePosixPath

from troth.report import Source

_KIND = r"(?:passage|source|doc(?:ument)?|context|excerpt|chunk|ref(?:erence)?)s?"
_NUMBER = rf"(?:{_KIND}:?[ _-]?)*\#?\^?\d{{1,3}}"
_NUMBERS = rf"{_NUMBER}(?:[ ]?(?:,[ ]?(?:and[ ])?|;|&|and|[-–])[ ]?{_NUMBER}){{0,19}}"
_MARK = re.compile(
    rf"""\[(?P<bare>{_NUMBERS})\]|【(?P<tagged>\d{{1,3}})(?:†[^】\n]{{0,80}})?】
        |\((?:(?:see|from|cf\.?)[ ])?(?P<worded>(?={_KIND}){_NUMBERS})
            (?:,[ ]steps?[^()\n]{{1,12}})?\)
        |\[[^\[\]\n]{{1,200}}\]\((?P<link>[^()\s]{{1,500}})\)
        |\[(?P<named>[^\[\]\n]{{1,200}})\]
        |\((?:see|sources?:)[ ](?P<aside>[^()\n]{{1,200}})\)
        |\b(?:according[ ]to|in|from|per)[ ](?P<spoken>(?={_KIND}){_NUMBERS})\b
        |\b(?P<subject>{_KIND}[ ]\d{{1,3}})(?=:|[ ](?:also[ ])?(?:say|state|note|mention|read)s\b)
        |\baccording[ ]to[ ](?:the[ ])?(?P<cited>(?:[^\s,:"“\[(【]+[ ]?){{1,8}}+)(?=[,:])""",
    re.VERBOSE | re.IGNORECASE,
)
_RANGE = re.compile(r"(\d+)(?: ?[-–] ?(\d+))?")
# A text that holds several numbered passages, as a prompt does.
_LABEL = re.compile(rf"(?im)^[ \t#*]*(?:\[(?:{_KIND} ?)?(\d{{1,3}})\]|{_KIND} \[?(\d{{1,3}})\]?:)")
_VALUE = re.compile(
    r"(?i)(?:[=+*/]|\b(?:is|are|be|of|to|as|and|or|returns?|gives?|list|array|range|interval"
    r"|vector|index|shape|in|between|press|option))\s*$"
)
_CITING = re.compile(r"(?i)(?:according to|(?:[a-z]ed|shown|seen|given|found) in|\w\] and) $")
_IDENTIFIER = re.compile(r"(?:\b[a-z]\w{0,2}|\w*_\w*|\w\.\w+|argv|args|array|list|items|data)$")
_SOURCE_WORD = re.compile(rf"(?i)^{_KIND}: ?")
_FILE = re.compile(
    r"(?i)(?P<file>[\w./ -]+\.(?:pdf|docx?|md|txt|html?|csv))(?:,? p(?:age|\.)? ?\d+)?"
)
_PAGE = re.compile(r"(?i),? p(?:age|\.)? ?(\d+)$")
_MOST_IN_RANGE = 20


@dataclass(frozen=True)
class Part:
    """A source, or the numbered passage of it from `start` to `end`."""

    source: str
    start: int
    end: int


_Numbered = dict[int, tuple[Part, ...]]


@dataclass(frozen=True)
class Mark:
    """One citation; "[1, 2]" is two. `parts` is empty where it names a source that is not there."""

    start: int
    end: int
    parts: tuple[Part, ...]


class References:
    """What the marks of one answer may name. `numbered` are the sources that its writer saw."""

    def __init__(self, sources: Sequence[Source], numbered: Sequence[Source]) -> None:
        self._sources, self._numbered = sources, numbered

    def marks(self, text: str) -> Iterator[Mark]:
        found = [one for one in _MARK.finditer(text) if not self._is_something_else(one, text)]
        zero = any(one["bare"] == "0" or (one["worded"] or "").endswith(" 0") for one in found)
        for one in found:
            kind = one.lastgroup or ""
            if named := self._by_name(one[kind]):
                yield Mark(*one.span(), named)
            elif kind in ("link", "named", "aside", "cited"):
                yield from self._listed(one, kind)
            elif by_number := self._by_number(zero):
                for number in _numbers(one[kind]):
                    # "In document 4" may be about a document, and "[250]" a quantity.
                    if number in by_number or (kind not in ("spoken", "subject") and number < 100):
                        yield Mark(*one.span(), by_number.get(number, ()))

    def _listed(self, found: re.Match[str], kind: str) -> Iterator[Mark]:
        """Several names in one mark; or the name of a file, where the sources are other files."""
        named = [self._by_name(name) for name in re.split(r"[;,]| and ", found[kind])]
        if all(named):
            yield from (Mark(*found.span(), parts) for parts in named)
        elif kind != "link" and (file := _FILE.fullmatch(_SOURCE_WORD.sub("", found[kind]))):
            files = self._numbered and all(_FILE.match(one.id) for one in self._numbered)
            if files and not any(file["file"] in one.text for one in self._sources):
                yield Mark(*found.span(), ())

    def _is_something_else(self, found: re.Match[str], text: str) -> bool:
        """An entry of a list of references, a value, an index, or a source's own footnote."""
        if not found["bare"] or not found["bare"][0].isdigit():
            return False
        before = text[max(found.start() - 40, 0) : found.start()]
        if not before.rpartition("\n")[2].strip(" -*\t") or text[found.end() :][:2] in (" =", "()"):
            return True
        if (_VALUE.search(before) and not _CITING.search(before)) or _IDENTIFIER.search(before):
            return True
        if 0 in _numbers(found["bare"]) and (found["bare"] != "0" or before[-1].isalpha()):
            return True
        return found[0] in self._footnotes

    @cached_property
    def _footnotes(self) -> set[str]:
        plain = (one.text for one in self._sources if "[" in one.text and one.role is None)
        inline = re.compile(r"\[\d[\d, –-]{0,80}\]")
        return {mark for text in plain for mark in inline.findall(_LABEL.sub("", text))}

    def _by_name(self, name: str) -> tuple[Part, ...]:
        name = _SOURCE_WORD.sub("", name.strip()).casefold()
        name = _PAGE.sub(r", page \1", name)
        return () if name.isdigit() else tuple(self._names.get(name, ()))

    @cached_property
    def _names(self) -> dict[str, list[Part]]:
        names: dict[str, list[Part]] = {}
        for source in self._sources:
            place = (source.uri or "").partition("#")[0]
            known = [source.id, source.uri, place, getattr(source, "title", None)]
            known += [PurePosixPath(place).name, source.id.rpartition("/")[2]]
            for name in {str(name).casefold() for name in known if name}:
                names.setdefault(name, []).append(_whole(source))
        return names

    def _by_number(self, zero: bool) -> _Numbered:
        """By the passages' own labels; else by id; else by position from 1, or from a cited 0."""
        ids, by_position = self._numbering
        return {number + (by_position and not zero): parts for number, parts in ids.items()}

    @cached_property
    def _numbering(self) -> tuple[_Numbered, bool]:
        """And whether the numbers are positions from 0."""
        labelled: _Numbered = {}
        for source in self._numbered:
            for number, part in _labelled(source):
                labelled[number] = (*labelled.get(number, ()), part)
        if len(labelled) > 1:
            return labelled, False
        sources = [source for source in self._numbered if source.role is None]
        if len(sources) == 1 and "\n" in sources[0].text.strip():
            return {}, False  # it may be several passages that were joined
        if sources and all(source.id.isdecimal() and len(source.id) < 4 for source in sources):
            ids: _Numbered = {int(source.id): (_whole(source),) for source in sources}
            return ids, 0 in ids
        documents: dict[str, list[Part]] = {}
        for source in sources:
            name = re.sub(r", page \d+$", "", source.id)
            documents.setdefault(name, []).append(_whole(source))
        return dict(enumerate(map(tuple, documents.values()))), True


def _labelled(source: Source) -> Iterator[tuple[int, Part]]:
    labels = list(_LABEL.finditer(source.text))
    ends = [label.start() for label in labels[1:]] + [len(source.text)]
    for label, end in zip(labels, ends, strict=False):
        yield int(label[1] or label[2]), Part(source.id, label.end(), end)


def _numbers(written: str) -> list[int]:
    numbers: list[int] = []
    for low, high in _RANGE.findall(written):
        span = range(int(low), int(high or low) + 1)
        numbers += span if len(span) <= _MOST_IN_RANGE else ()
    return list(dict.fromkeys(numbers))


def _whole(source: Source) -> Part:
    return Part(source.id, 0, len(source.text))
