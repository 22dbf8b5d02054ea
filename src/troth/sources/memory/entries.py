"""One solved problem, and how it reads as an example."""

import hashlib
import re
import unicodedata

from troth.report import Record

_ENDS_IN_ANSWER = re.compile(r"(?im)\banswer\**(?: is\b|\s?:)|\\boxed\{|^#### ")
_TOKEN = re.compile(r"\d+(?:\.\d+)?|\w+|[^\w\s.,;:!?'\"‘’“”]")


class Entry(Record):
    """`confirmed` is False where samples agreed on the answer and no reference was known.

    `model` names the writer of a rationale that was learned.
    """

    id: str
    question: str
    answer: str | None = None
    rationale: str | None = None
    equations: list[str] = []  # noqa: RUF012
    confirmed: bool = True
    model: str | None = None

    def worked(self) -> str:
        """The reply to imitate: the reasoning, or else the equations, and then the answer."""
        steps = self.rationale or "\n".join(map(_tidy, self.equations))
        if not steps or self.answer is None:
            return steps or self.answer or ""
        return steps if _ENDS_IN_ANSWER.search(steps) else f"{steps}\nAnswer: {self.answer}"


class Hit(Entry):
    """An entry that a search found. Scores order the hits of one search, and mean no more."""

    score: float


def question_key(question: str) -> str:
    """Equal for two spellings of one question: case, spacing and punctuation do not count."""
    words = _TOKEN.findall(unicodedata.normalize("NFKC", question).casefold())
    return digest(*words or [question.strip()])


def digest(*texts: str) -> str:
    return hashlib.sha256("\0".join(texts).encode(errors="replace")).hexdigest()[:16]


def _tidy(equation: str) -> str:
    """From "( ( 7 - 2 ) * 4 )=20" to "(7 - 2) * 4 = 20"."""
    left, equals, right = equation.replace("( ", "(").replace(" )", ")").partition("=")
    left, depth = left.strip(), 0
    for place, mark in enumerate(left):
        depth += (mark == "(") - (mark == ")")
        if depth == 0:
            left = left[1:-1] if 0 < place == len(left) - 1 else left
            break
    return f"{left} = {right.strip()}" if equals else left
