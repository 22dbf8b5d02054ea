"""Splits text into sentences, by offsets.

Written here because a general splitter breaks what answers are full of: a citation mark after
the full stop belongs to the sentence before it, and a list's "2." ends nothing.
"""

import re
from collections.abc import Iterator

MAX_CHARS = 500  # a longer sentence is cut, at a pause if it has one

_ABBREVIATION = re.compile(
    r"""(?:^|[\s(\["'“])(?:
        (?i:mr|mrs|ms|dr|prof|sr|jr|st|mt|ft|gen|gov|sen|rep|rev|lt|col|sgt|capt|hon|pres|messrs
           |vs?|cf|fig|figs|eq|approx|ca|dept|est|vol|pp|e\.g|i\.e|viz|incl|excl)
        |[A-Z]|(?:[A-Za-z]\.)+[A-Za-z](?<![ap]\.m)
    )$""",
    re.VERBOSE,
)
# These end a sentence only when a capital follows.
_MAYBE_ABBREVIATION = re.compile(
    r"""(?i)\b(?:etc|inc|ltd|co|corp|bros|no|nos|al|ave|blvd|rd|oz|lbs?|tsp|tbsp|min|max|hrs?|sec
        |art|ext|tel|[ap]\.m|jan|feb|mar|apr|jun|jul|aug|sept?|oct|nov|dec|mon|tues?|wed|thurs?
        |fri|sat|sun)$""",
    re.VERBOSE,
)
_OPENER = re.compile(r"(?:The|It|This|That|He|She|They|We|In|However|But|There|These|You) ")
_END = re.compile(
    r"""([.!?…]{1,8})["'”’)*_]{0,4}(?:[ ]?\[\^?\d[\d, -]{0,20}\]){0,10}
        (?:(?=\s|$)|(?<=[a-z]{2}[.!?])(?=[A-Z][a-z]+[ ]))|[。！？।؟۔]""",
    re.VERBOSE,
)
_NEXT = re.compile(r"\s*(\S?)")
_LINE = re.compile(r"[^\r\n]+")
_WRAPPED = re.compile(r"\r?\n[ \t]*[a-z]")
_PAUSES = (re.compile(r";\s"), re.compile(r"[,:]\s"), re.compile(r"\s"))


def split_sentences(text: str, start: int = 0, end: int | None = None) -> list[tuple[int, int]]:
    """The sentences of `text[start:end]` as offsets into `text`, without the space around them."""
    return [
        part
        for line in split_lines(text, start, len(text) if end is None else end)
        for sentence in _sentences(text, *line)
        for part in _short(text, *sentence)
    ]


def split_lines(text: str, start: int, end: int) -> Iterator[tuple[int, int]]:
    """Lines, with those joined that were only wrapped in the middle of a sentence."""
    begun = None
    for line in _LINE.finditer(text, start, end):
        begun = line.start() if begun is None else begun
        last = line[0].rstrip()[-1:]
        unfinished = len(line[0]) > 40 and (last.isalnum() or last in ",-")
        if not (unfinished and _WRAPPED.match(text, line.end(), end)):
            yield begun, line.end()
            begun = None


def trimmed(text: str, start: int, end: int) -> tuple[int, int]:
    part = text[start:end]
    start += len(part) - len(part.lstrip())
    return start, start + len(part.strip())


def _sentences(text: str, start: int, end: int) -> Iterator[tuple[int, int]]:
    for stop in _END.finditer(text, start, end):
        if _ends_here(text, start, stop):
            yield start, stop.end()
            start = stop.end()
    yield start, end


def _ends_here(text: str, start: int, stop: re.Match[str]) -> bool:
    ahead = _NEXT.match(text, stop.end())
    assert ahead is not None
    following = ahead[1]
    if stop[1] != ".":
        quoted = stop[0][-1] in "\"'”’)" or stop[0][0] in ".…"
        return not (quoted and following.islower())
    before = text[max(start, stop.start() - 12) : stop.start()]
    if stop.start() - start < 12 and before.strip(" *(").isdigit():
        return len(before.strip(" *(")) > 2  # a list's number
    if _ABBREVIATION.search(before):
        return bool(_OPENER.match(text, ahead.start(1)))
    return following.isupper() or not _MAYBE_ABBREVIATION.search(before)


def _short(text: str, start: int, end: int) -> Iterator[tuple[int, int]]:
    start, end = trimmed(text, start, end)
    while end - start > MAX_CHARS:
        limit = start + min(MAX_CHARS, (end - start) * 2 // 3)
        pauses = (
            [found.end() for found in pause.finditer(text, start + MAX_CHARS // 4, limit)]
            for pause in _PAUSES
        )
        cut = next((found[-1] for found in pauses if found), limit)
        if text[start:cut].strip():
            yield trimmed(text, start, cut)
        start = cut
    if end > start:
        yield trimmed(text, start, end)
