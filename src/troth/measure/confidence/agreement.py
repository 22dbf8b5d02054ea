"""Whether two answers mean the same. Cheap rules go first, and the entailment model last."""

from collections.abc import Callable, Sequence
from numbers import Real
from statistics import fmean

from troth.errors import InputError
from troth.measure.confidence import records
from troth.measure.confidence.entailing import Entailer
from troth.measure.confidence.reading import Gist, content_keys, gist_of
from troth.measure.confidence.values import Key, quantities_in, same_quantity
from troth.text.jsontext import Field

Compare = Callable[[str, str], float | bool]

_LIKELY = 0.5
_PROSE_WORDS = 6  # a shorter value in a field is a name or a label, and must match as one


def agreement(answer: str, other: str, question: str | None = None) -> float:
    """How far `other` agrees with `answer` in meaning, from 0 to 1.

    Values, labels and sentences give 0 or 1. Sets and JSON give their overlap, and prose the share
    of the answer's sentences that `other` entails. Free text loads the local entailment model, so
    in async code call this in a thread.

    >>> agreement("$18.00", "3 books cost 3 * 6 = 18, so she pays 18 dollars.")
    1.0
    """
    return Comparer(question).agreement(answer, other)


class Comparer:
    """Compares the answers to one question, by Troth's rules or by the user's `compare`."""

    def __init__(self, question: str | None, compare: Compare | None = None) -> None:
        self.entailer = Entailer(question)
        self._question = question
        self._compare = compare
        self._known: dict[tuple[str, str], float] = {}

    def agreement(self, answer: str, other: str) -> float:
        if (answer, other) not in self._known:
            self._known[answer, other] = self._agreement(answer, other)
        return self._known[answer, other]

    def clusters(self, answers: Sequence[str]) -> list[int]:
        """Each answer joins the first cluster whose founder it agrees with, both ways round."""
        founders: list[str] = []
        numbers = []
        for answer in answers:
            same = (n for n, founder in enumerate(founders) if self._mutual(founder, answer))
            numbers.append(next(same, len(founders)))
            if numbers[-1] == len(founders):
                founders.append(answer)
        return numbers

    def is_prose(self, answer: str) -> bool:
        """Several sentences that come down to no one value."""
        gist = gist_of(answer, self._question)
        return not gist.settled and len(self.entailer.statements(gist.text)) > 1

    def same_field(self, mine: str, theirs: str) -> bool:
        """Stricter than for answers: "Acme" and "Acme Holdings" are different values."""
        if min(len(mine.split()), len(theirs.split())) >= _PROSE_WORDS:
            return self._mutual(mine, theirs)
        one, other = gist_of(mine), gist_of(theirs)
        if one.quantity and other.quantity:
            alike = one.firm and other.firm and one.noun == other.noun
            return alike and same_quantity(one.quantity, other.quantity)
        bare = len(one.key) == len(other.key) == 1
        return bare and one.polar is not None and one.polar == other.polar

    def _mutual(self, one: str, other: str) -> bool:
        loose = self._compare is not None or (records.parse(one) is None and self.is_prose(one))
        enough = _LIKELY if loose else 1.0  # a set or a record that differs at all is another one
        return self.agreement(one, other) >= enough and self.agreement(other, one) >= enough

    def _agreement(self, answer: str, other: str) -> float:
        if self._compare is not None:
            return _checked(self._compare(answer, other))
        if answer == other:
            return 1.0
        mine, theirs = records.parse(answer, mostly=True), records.parse(other, mostly=True)
        if mine is not None and (theirs := theirs or records.parse(other)) is not None:
            return records.align(mine, theirs, self.same_field).overlap
        one = gist_of(_unwrapped(mine, answer), self._question)
        return self._of_gists(one, gist_of(_unwrapped(theirs, other), self._question))

    def _of_gists(self, one: Gist, other: Gist) -> float:
        if one.polar is not None and other.polar is not None:
            return float(one.polar == other.polar)
        if one.letter and other.letter and (_is_letter(one) or _is_letter(other)):
            return float(one.letter == other.letter)
        if one.declines or other.declines:
            return float(one.declines == other.declines)
        if one.quantity and other.quantity and (one.firm or other.firm):
            alike = one.noun <= other.noun or other.noun <= one.noun
            return float(alike and same_quantity(one.quantity, other.quantity))
        if "".join(one.key) == "".join(other.key) or (one.items and one.items == other.items):
            return 1.0
        if one.listed or other.listed:
            if shared := _overlap(one.items or {one.key}, other.items or {other.key}):
                return shared
            if one.listed and other.listed:
                return 0.0
        if one.firm or other.firm or len(one.key) == len(other.key) == 1:
            return 0.0
        polar = one.polar is not None or other.polar is not None
        if _is_letter(one) or _is_letter(other) or (polar and not self._question):
            return 0.0
        return self._of_texts(one.text, other.text)

    def _of_texts(self, answer: str, other: str) -> float:
        if self._restates(answer, other) or self._restates(other, answer):
            return 1.0
        mine, theirs = self.entailer.statements(answer), self.entailer.statements(other)
        if not mine or not theirs:
            return 0.0
        if len(mine) > 1 or len(theirs) > 1:
            return fmean(one.entailment >= _LIKELY for one in self.entailer.findings(mine, other))
        if _has_other_quantity(answer, other) and _has_other_quantity(other, answer):
            return 0.0
        both_ways = self.entailer.chances([(theirs[0], mine[0]), (mine[0], theirs[0])])
        follows = [one.entailment >= _LIKELY for one in both_ways]
        if all(follows) or any(one.contradiction >= _LIKELY for one in both_ways):
            return float(all(follows))
        # One way is enough for a fuller form of the same words: "Austen" and "Jane Austen".
        words, more = sorted((set(content_keys(text)) for text in (answer, other)), key=len)
        hedged = ("or" in answer.split()) != ("or" in other.split())
        return float(any(follows) and words <= more and not hedged)

    def _restates(self, short: str, long: str) -> bool:
        """Whether `long` is `short` put in the question's words: "The capital is Paris"."""
        asked = set(content_keys((self._question or "")[-2000:])) - {"not", "no", "never"}
        words, more = content_keys(short), content_keys(long)
        fresh = [word for word in words if word not in asked]
        return (
            bool(fresh)
            and fresh == words != more
            and fresh == [word for word in more if word not in asked]
        )


def _checked(result: object) -> float:
    value = result.item() if hasattr(result, "item") else result
    if not isinstance(value, Real) or not 0 <= float(value) <= 1:
        raise InputError(f"compare must return True, False or a number from 0 to 1: {result!r}.")
    return float(value)


def _unwrapped(node: records.Node | None, text: str) -> str:
    """JSON that holds one value, or one plain list, as the text that would say the same."""
    while isinstance(node, dict) and len(node) == 1:
        (node,) = node.values()
    if isinstance(node, list) and all(isinstance(item, Field) for item in node):
        return "\n".join(f"- {records.spelled(records.value_of(item))}" for item in node)
    return records.spelled(node.value) if isinstance(node, Field) else text


def _is_letter(gist: Gist) -> bool:
    return gist.letter is not None and gist.key == (gist.letter.lower(),)


def _overlap(one: frozenset[Key] | set[Key], other: frozenset[Key] | set[Key]) -> float:
    return 2 * len(one & other) / (len(one) + len(other))


def _has_other_quantity(text: str, other: str) -> bool:
    theirs = quantities_in(other)
    return any(not any(same_quantity(q, one) for one in theirs) for q in quantities_in(text))
