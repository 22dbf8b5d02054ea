"""Splits an answer into claims, and words each so that it can be judged alone."""

import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from troth.text import chatter, lexicon
from troth.text.jsontext import Field, embedded_json, require_short_paths
from troth.text.questions import frame_answer, is_question, polar_statement
from troth.text.sentences import MAX_CHARS, split_lines, split_sentences, trimmed
from troth.text.statements import field_name, record_labels, say_truth
from troth.text.tables import Table, find_tables
from troth.text.words import WORD

Kind = Literal["claim", "filler", "abstention"]
Form = Literal["sentence", "item", "heading", "short", "polar", "field"]

_SHORT_WORDS = 5
_CONTEXT_CHARS = 300  # a longer question or lead-in is no frame for a short answer
_MARKER = re.compile(
    r"[\s>]*(?:(?P<heading>#{1,6} )|(?P<item>(?:[-*+•–]|\(?\d{1,3}[.)]|[a-z]\)) +))?"
)
_ODD_SPACE = re.compile("[\u00a0\u2000-\u200a\u202f]")
_HOW_TO = re.compile(r"(?i)how (?:to|do|can|should)\b")
_POLAR = re.compile(r"(?i)\s*(?:(yes|yeah|yep|correct|true)|no|nope|false)\b\s*(?:[,.!;:–—-]|$)")
_ECHO = re.compile(
    rf"(?i)\W*(?:(?:{'|'.join(lexicon.PRONOUNS)}) (?:{'|'.join(lexicon.AUXILIARIES)}|ca|wo)"
    r"(?: ?not|n['’]t)?)?\W*"
)


@dataclass(frozen=True)
class Piece:
    """A stretch of the answer. `before + body + after` is what it asserts.

    `body` is the stretch itself with mark-up blanked, so its offsets are the answer's less `start`.
    It is empty where the meaning is all in the frame, as for "No." or `true`.
    """

    start: int
    end: int
    kind: Kind = "claim"
    body: str = ""
    before: str = ""
    after: str = ""
    form: Form = "sentence"
    path: str | None = None

    @property
    def statement(self) -> str:
        return " ".join((self.before + self.body + self.after).split())


def split_claims(answer: str, question: str | None = None) -> list[Piece]:
    """The answer's pieces in order: sentences, list items, table cells and JSON fields."""
    asked = _last_question(question)
    answer = _ODD_SPACE.sub(" ", answer)
    pieces: list[Piece] = []
    place = 0
    objects = list(embedded_json(answer))
    require_short_paths(field for _, _, fields in objects for field in fields)
    for start, end, fields in objects:
        pieces += _text(answer, place, start, asked)
        pieces += _fields(answer, fields, asked)
        place = end
    pieces += _text(answer, place, len(answer), asked)
    if all(piece.kind == "filler" for piece in pieces):  # a label with nothing under it answers
        return [
            _framed(replace(piece, kind="claim"), asked, "") if piece.form == "heading" else piece
            for piece in pieces
        ]
    return pieces


def is_bare_reply(piece: Piece) -> bool:
    """A yes or no that no question gives a meaning to."""
    return bool(_POLAR.fullmatch(piece.body.strip())) and piece.form != "field"


def _last_question(question: str | None) -> str:
    sentences = (
        [question[start:end] for start, end in split_sentences(question)] if question else []
    )
    asked = next(filter(is_question, reversed(sentences)), sentences[-1] if sentences else "")
    return asked if len(asked) <= _CONTEXT_CHARS and WORD.search(asked) else ""


def _text(answer: str, start: int, end: int, asked: str) -> Iterator[Piece]:
    for table in find_tables(answer, start, end):
        yield from _prose(answer, start, table.start, asked)
        yield from _cells(answer, table)
        start = table.end
    yield from _prose(answer, start, end, asked)


def _prose(answer: str, start: int, end: int, asked: str) -> Iterator[Piece]:
    lead_in, answered = "", False
    for first, last in split_lines(answer, start, end):
        marker = _MARKER.match(answer, first, last)
        assert marker is not None
        if re.fullmatch(r"\s*```\w*\s*", answer[first:last]):
            continue
        form: Form = "heading" if marker["heading"] else "item" if marker["item"] else "sentence"
        for span in split_sentences(answer, marker.end(), last):
            for piece in _sentence(answer, *span, form, "" if answered else asked):
                if piece.kind == "claim" and chatter.is_reference(piece.body, lead_in):
                    piece = replace(piece, kind="filler")
                if piece.kind == "claim" and piece.form != "polar":
                    listed = form == "item" and span[0] == marker.end()
                    if listed or not answered:
                        piece = _framed(piece, asked, lead_in if listed else "", listed)
                answered = answered or piece.kind == "claim"
                yield piece
                if form != "item" and (piece.form == "heading" or piece.body.rstrip()[-1:] == ":"):
                    lead_in = " ".join(piece.body.split())


def _sentence(answer: str, start: int, end: int, form: Form, asked: str) -> Iterator[Piece]:
    written = answer[start:end]
    if not WORD.search(written):
        return
    body = chatter.blank_markup(written)
    if written.lower().startswith("did you know"):  # it asserts what follows
        body = body.replace("?", ".")
    if asked and is_question(asked) and (polar := _POLAR.match(body)):
        if _ECHO.fullmatch(body, polar.end()):
            yield Piece(start, end, before=polar_statement(asked, bool(polar[1])), form="polar")
            return
        body = " " * polar.end() + body[polar.end() :]
    # "The documents do not say, but it was 1898" abstains and then claims.
    cuts = [0, *(turn.end() for turn in chatter.TURN.finditer(body)), len(body)]
    clauses = [(a, b, chatter.is_abstention(body[a:b])) for a, b in itertools.pairwise(cuts)]
    if not any(abstains for _, _, abstains in clauses):
        yield _classified(Piece(start, end, body=body, form=form))
        return
    body = chatter.TURN.sub(lambda turn: " " * len(turn[0]), body)
    for first, last, abstains in clauses:
        first, last = trimmed(answer, start + first, start + last)
        piece = Piece(first, last, body=body[first - start : last - start], form=form)
        if last > first:
            yield replace(piece, kind="abstention") if abstains else _classified(piece)


def _classified(piece: Piece) -> Piece:
    said = piece.body.strip()
    words = WORD.findall(said)
    asking = said.rstrip("\"'”’) ").endswith("?") and not re.search(r"[\"“]", said[1:-2])
    if not words or asking or (chatter.is_manners(said) and not chatter.TURN.search(said)):
        return replace(piece, kind="filler")
    subject = chatter.lead_in_subject(said)
    if subject is not None and ":" not in subject and (said[-1] == ":" or _announces(subject)):
        return replace(piece, kind="filler")
    if piece.form == "heading" or said.endswith(":"):
        label = len(words) <= 3 and not any(word[0].isdigit() for word in words)
        return replace(piece, kind="filler" if label else "claim", form="heading")
    return piece


def _announces(subject: str) -> bool:
    return bool(
        re.match(r"(?:\w+ ){1,3}(?:summary|overview|steps|answer|list|details)\b\D*$", subject)
    )


def _framed(piece: Piece, asked: str, lead_in: str, listed: bool = False) -> Piece:
    """A few words with no verb of their own mean what their question or lead-in makes of them."""
    words = [word.lower() for word in WORD.findall(piece.body)]
    verb = any(w in lexicon.AUXILIARIES or w.endswith(("cannot", "n't", "n’t")) for w in words)
    clause = len(words) > 2 and (words[0] in lexicon.PRONOUNS or verb)
    if len(words) > _SHORT_WORDS or clause:
        return piece
    subject = chatter.lead_in_subject(lead_in)
    if lead_in and len(lead_in) <= _CONTEXT_CHARS and not (asked and subject is not None):
        before, after = f"{(subject or lead_in).rstrip(':')}: ", ""
    elif asked and not _restates(words, asked) and not (listed and _HOW_TO.match(asked)):
        before, after = frame_answer(asked)
    else:
        return piece
    body = piece.body.rstrip(" .!").ljust(len(piece.body))
    return replace(piece, before=before.lstrip(), body=body, after=f"{after}.", form="short")


def _restates(words: Sequence[str], asked: str) -> bool:
    repeated = {*words} & {*WORD.findall(asked.lower())} - lexicon.FUNCTION
    return len(words) > 2 and len(repeated) > 1


def _cells(answer: str, table: Table) -> Iterator[Piece]:
    for row in table.rows:
        label = chatter.blank_markup(answer[slice(*row[0])][: 2 * MAX_CHARS])[:80].strip()
        for column, (name, cell) in enumerate(zip(table.header, row, strict=True)):
            before = f"For {label}, the {name} is " if column else f"The {name} is "
            for start, end in split_sentences(answer, *cell):
                body = chatter.blank_markup(answer[start:end])
                if WORD.search(body):
                    yield Piece(start, end, "claim", body, before, ".", "field")


def _fields(answer: str, fields: Sequence[Field], asked: str) -> Iterator[Piece]:
    labels = record_labels(fields)
    for field in fields:
        piece = Piece(field.start, field.end, form="field", path=field.path)
        label = labels.get(field.steps[:-1], field)
        owner = "" if label is field else f"For {label.value}, "
        name = field_name(field.steps[-1:] if owner else field.steps)
        if field.value in (None, "", [], {}):
            yield replace(piece, kind="abstention")
        elif isinstance(field.value, bool):
            yield replace(piece, before=f"{owner}{say_truth(name, field.value)}.", form="polar")
        else:
            body = answer[field.start : field.end]
            if isinstance(field.value, str):
                body = f" {_unescaped_in_place(body[1:-1])} "
            if not WORD.search(body) or (chatter.is_abstention(body) and len(body) < 60):
                yield replace(piece, kind="abstention")
                continue
            before, after = frame_answer(asked) if asked and name in ("", "answer") else ("", "")
            before = before if before or after else f"{owner}the {name or 'value'} is "
            sentences = split_sentences(body)
            if len(sentences) == 1 and len(body.split()) <= 3 * _SHORT_WORDS:
                yield replace(piece, body=body, before=before, after=f"{after}.")
                continue
            for first, last in sentences:  # prose in a field is judged sentence by sentence
                start, end = field.start + first, field.start + last
                yield Piece(start, end, body=body[first:last], path=field.path)


def _unescaped_in_place(written: str) -> str:
    """JSON escapes resolved with the length kept: a word's spare places go to its end."""

    def word(found: re.Match[str]) -> str:
        plain = re.sub(r"\\u([0-9a-fA-F]{4})", lambda code: chr(int(code[1], 16)), found[0])
        return plain.encode(errors="replace").decode().ljust(len(found[0]))

    written = re.sub(r"\\[^u]", lambda found: " " + found[0][1].strip("nrtbf").ljust(1), written)
    return re.sub(r"\S+", word, written) if "\\u" in written else written
