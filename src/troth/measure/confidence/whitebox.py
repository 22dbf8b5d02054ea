"""What token log-probabilities say: how likely the answer's own tokens were, and P(True)."""

import math
import string
from collections.abc import Iterable, Mapping, Sequence
from statistics import fmean
from typing import Any

from troth.measure.confidence.stated import following
from troth.models.base import Reply, Request, Token
from troth.models.prompts import FENCE_RULE, fence, fill
from troth.protocols import Message

P_TRUE_PROMPT = (
    "Do not answer the request above. Here are some attempts at it, and then the answer to judge. "
    + FENCE_RULE
    + "\n\n{samples}\n\n{answer}\n\n"
    "The answer is:\n{options}\n"
    "Reply with one letter, A or B."
)

_SHOWN_SAMPLES = 10
_SPELLINGS = {"true": True, "yes": True, "false": False, "no": False}
_LEAST_MASS = 0.01  # on the two options together; with less, the model was saying something else


def token_signals(tokens: Iterable[Token]) -> dict[str, float | None]:
    """The geometric mean of the tokens' probabilities, and the least of them."""
    logprobs = [min(token.logprob, 0.0) for token in tokens]
    if not logprobs:
        return {"logprob": None, "logprob_min": None}
    return {"logprob": math.exp(fmean(logprobs)), "logprob_min": math.exp(min(logprobs))}


def recorded_tokens(value: Any, answer: str) -> tuple[Token, ...] | None:
    """A `logprobs` column: OpenAI's `choices[].logprobs`, its `content`, or a list of numbers.

    Tokens get offsets only where they spell out `answer`. None if the column is anything else.
    """
    entries = value.get("content") if isinstance(value, Mapping) else value
    if not isinstance(entries, list | tuple) or not entries:
        return None
    entries = [one if isinstance(one, Mapping) else {"logprob": one} for one in entries]
    logprobs = [one.get("logprob") for one in entries]
    if not all(type(one) in (int, float) and -math.inf < one < 1e-6 for one in logprobs):
        return None
    pieces = [str(one.get("token", "")) for one in entries]
    shift = "".join(pieces).find(answer)
    tokens, position = [], -shift
    for piece, logprob in zip(pieces, logprobs, strict=True):
        start, position = position, position + len(piece)
        tokens.append(Token(start, position, logprob) if shift >= 0 else Token(0, 0, logprob))
    return tuple(tokens)


def p_true_requests(
    template: str, prompt: tuple[Message, ...], answer: str, samples: Sequence[str]
) -> list[Request]:
    """Two requests, with "true" as option A and then as B, so that a favourite letter cancels."""
    shown = list(dict.fromkeys(samples))[:_SHOWN_SAMPLES]
    places = {
        "samples": "\n".join(fence("attempt", text) for text in shown),
        "answer": fence("answer", answer),
    }
    return [
        Request(
            following(prompt, fill(template, options=options, **places)),
            temperature=0,
            max_tokens=3,
            logprobs=True,
            top_logprobs=20,
        )
        for options in ("A) true\nB) false", "A) false\nB) true")
    ]


def read_p_true(reply: Reply, true_letter: str) -> float | None:
    """The probability of "true" against "false" alone, over every spelling of either."""
    meanings = {**_SPELLINGS, "a": true_letter == "A", "b": true_letter == "B"}
    tokens = reply.tokens or ()
    written = [t for t in tokens if _bare(reply.text[t.start : t.end]) in meanings]
    for token in (written or tokens)[:1]:
        own = reply.text[token.start : token.end]
        offered = list(token.alternatives)
        if not any(_bare(text) == _bare(own) for text, _ in offered):
            offered.append((own, token.logprob))
        mass = {True: 0.0, False: 0.0}
        for text, logprob in offered:
            if _bare(text) in meanings:
                mass[meanings[_bare(text)]] += math.exp(min(logprob, 0.0))
        if not token.alternatives and written:  # all that the server gave is the chosen token
            chosen = meanings[_bare(own)]
            mass[not chosen] = 1 - mass[chosen]
        if sum(mass.values()) >= _LEAST_MASS:
            return mass[True] / sum(mass.values())
    return None


def _bare(token: str) -> str:
    return token.strip(string.whitespace + string.punctuation + "Ġ▁").casefold()
