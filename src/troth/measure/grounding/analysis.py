"""Everything that can be said about an answer's claims without a neural model."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from troth.measure.grounding.amounts import Amount, check_amounts
from troth.measure.grounding.comparisons import Comparison, check_comparison
from troth.measure.grounding.conflicts import Conflict, find_conflicts, is_name
from troth.measure.grounding.passages import Passages
from troth.measure.grounding.retrieval import Found, find_evidence, premise_text
from troth.measure.grounding.wording import Wording
from troth.protocols import Row
from troth.text import lexicon
from troth.text.claims import Piece
from troth.text.words import FUNCTION_KEYS, word_keys

_CONTEXT_CHARS = 1000  # of the question and the last turns, for what "it" may refer to


@dataclass(frozen=True)
class Analysis:
    piece: Piece
    claim: Wording  # its statement
    own: range  # the statement's words that are in the answer, and not only in the frame
    found: Found
    amounts: list[Amount]
    conflicts: list[Conflict]
    comparison: Comparison | None
    context: list[str]  # keys of what its "it" or "they" may stand for

    @cached_property
    def uses(self) -> tuple[list[int], list[int]]:
        """For each word: how its best passage uses it, and how all the passages considered do."""
        first: dict[str, int] = {}
        every: dict[str, int] = {}
        wanted = set(self.found.weights)
        for passage in dict.fromkeys([*self.found.evidence, *self.found.pool]):
            for key in wanted & passage.terms:
                use = passage.usage[key]
                first[key] = first.get(key) or use
                every[key] = every.get(key, 0) | use
        keys = self.claim.keys
        return [first.get(key, 0) for key in keys], [every.get(key, 0) for key in keys]

    @cached_property
    def verbatim(self) -> bool:
        """Whether a passage says exactly this, so that there is nothing left to judge."""
        best = self.found.evidence[0] if self.found.evidence else None
        return (
            best is not None
            and best.keys == self.claim.keys
            and _squeezed(best.text) == _squeezed(self.claim.text)
            and self.claim.words[0].lower() not in lexicon.REFERRING
        )

    @property
    def pair(self) -> tuple[str, str]:
        """The premise and the hypothesis for the entailment model."""
        premise = premise_text(self.found.premise)
        for amount in self.amounts:  # the encoder cannot add, so it is told what was worked out
            if amount.derived and amount.quantity.bound in ("", "about"):
                result = self.claim.text[amount.quantity.start : amount.quantity.end]
                premise += f" That comes to {result}."
        if self._only_compares():
            premise += f" So: {self.claim.text}"
        return premise, self.claim.text

    def _only_compares(self) -> bool:
        """Whether the claim is a comparison that holds, and adds no word to it."""
        if not (self.comparison and self.comparison.holds) or any(
            amount.missing or amount.misplaced for amount in self.amounts
        ):
            return False
        known = FUNCTION_KEYS.union(*(passage.terms for passage in self.comparison.passages))
        keys = enumerate(self.claim.keys)
        return all(key in known or place in self.comparison.places for place, key in keys)

    def in_answer(self, start: int, end: int) -> tuple[int, int]:
        """Offsets into the statement as offsets into the answer."""
        shift = self.piece.start - len(self.piece.before)
        return max(start + shift, self.piece.start), min(end + shift, self.piece.end)


def analyse(pieces: Iterable[Piece], row: Row, passages: Passages) -> list[Analysis]:
    analyses = []
    subject = _topic(row)
    for piece in pieces:
        claim = Wording(piece.before + piece.body + piece.after)
        leans = any(word.lower() in lexicon.REFERRING for word in claim.words[:3])
        context = [key for key in subject if key not in claim.keys] if leans else []
        found = find_evidence(claim, passages, context)
        own = claim.within(len(piece.before), len(piece.before) + len(piece.body))
        amounts = list(check_amounts(claim, found, passages, context))
        conflicts = find_conflicts(claim, found, passages)
        comparison = check_comparison(claim, found, passages)
        own = own if piece.body else range(0)
        analyses.append(Analysis(piece, claim, own, found, amounts, conflicts, comparison, context))
        if not leans:
            subject = _names(claim) or subject
    return analyses


def _topic(row: Row) -> list[str]:
    """What the conversation was about when the answer began."""
    question = (row.question or "")[-_CONTEXT_CHARS:]
    keys = [key for key in word_keys(question) if key not in FUNCTION_KEYS]
    if not lexicon.REFERRING.isdisjoint(question.lower().replace("?", " ").split()) or not keys:
        for turn in row.history[-2:]:
            keys += _names(Wording(turn.content[-_CONTEXT_CHARS:]))
    return list(dict.fromkeys(keys))


def _names(wording: Wording) -> list[str]:
    return [key for place, key in enumerate(wording.keys[:12]) if is_name(wording, place)]


def _squeezed(text: str) -> str:
    return "".join(text.lower().split()).rstrip(".!")
