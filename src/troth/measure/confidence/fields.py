"""A claim for each field of a JSON answer, and for each field that it leaves out."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean
from typing import Any

from troth.measure.confidence.formulas import smoothed
from troth.measure.confidence.records import (
    Alignment,
    Node,
    Steps,
    leaves,
    signature,
    spelled,
    value_of,
)
from troth.measure.confidence.values import key_of
from troth.measure.confidence.whitebox import token_signals
from troth.models.base import Token
from troth.report import Claim, Rival
from troth.text.jsontext import Field

Written = tuple[Alignment, Sequence[Token]]  # a reply lined up with the answer, and its tokens


def field_claims(
    text: str, answer: Node, samples: Sequence[Alignment], written: Sequence[Written] | None
) -> list[Claim]:
    """A field's token probability comes from the first of `written` that gave the same value."""
    claims = []
    for leaf in leaves(answer):
        signals: dict[str, float | None] = {}
        trusts, reason = [], None
        agreeing = sum(leaf.steps in one.agreed for one in samples)
        rivals = _tally([one.rivals[leaf.steps] for one in samples if leaf.steps in one.rivals])
        if samples:
            signals["consistency"] = agreeing / len(samples)
            trusts.append(smoothed(agreeing / len(samples), len(samples)))
            if agreeing < len(samples):
                reason = f"{agreeing} of {len(samples)} samples agree"
        if written is not None:
            signals |= token_signals(_tokens_of(leaf, written))
            trusts += [one for one in [signals["logprob"]] if one is not None]
        claims.append(
            Claim(
                start=leaf.start,
                end=leaf.end,
                text=text[leaf.start : leaf.end],
                path=leaf.path,
                verdict="scored",
                trust=min(trusts[0], fmean(trusts)) if trusts else None,
                reason=reason,
                signals=signals,
                rivals=[Rival(value=value, share=n / len(samples)) for value, n in rivals],
            )
        )
    return claims + _omissions(answer, samples)


def _omissions(answer: Node, samples: Sequence[Alignment]) -> list[Claim]:
    """Each has no text, and stands where its object or list ends."""
    given: dict[Steps, list[Any]] = defaultdict(list)
    fillers: dict[Steps, int] = defaultdict(int)
    for sample in samples:
        distinct = {(steps, signature(node)): node for steps, node in sample.omitted}
        for (steps, _), node in distinct.items():
            given[steps].append(value_of(node))
        for steps in {steps for steps, _ in distinct}:
            fillers[steps] += 1
    ends = {leaf.steps[:n]: leaf.end for leaf in leaves(answer) for n in range(len(leaf.steps))}
    claims = []
    for steps, values in given.items():
        rivals = _tally(values)
        # Samples that each add a different stray item do not show that the list lacks one.
        filling = min(rivals[0][1], len(samples)) if steps[-1] == "-" else fillers[steps]
        share, end = 1 - filling / len(samples), ends.get(steps[:-1], 0)
        claims.append(
            Claim(
                start=end,
                end=end,
                text="",
                path=Field(steps, end, end, None, end).path,
                verdict="scored",
                trust=smoothed(share, len(samples)),
                reason=f"omitted here, but {filling} of {len(samples)} samples give it",
                signals={"consistency": share},
                rivals=[Rival(value=value, share=n / len(samples)) for value, n in rivals],
            )
        )
    return claims


def _tally(values: Sequence[Any]) -> list[tuple[Any, int]]:
    """Distinct values in their first spelling, with counts, commonest first."""
    groups: dict[object, list[Any]] = defaultdict(list)
    for value in values:
        ordered = sorted(value.items()) if isinstance(value, dict) else value
        groups[key_of(spelled(ordered))].append(value)
    return sorted(((same[0], len(same)) for same in groups.values()), key=lambda one: -one[1])


def _tokens_of(leaf: Field, written: Sequence[Written]) -> Sequence[Token]:
    for alignment, tokens in written:
        if (twin := alignment.agreed.get(leaf.steps)) is not None:
            quotes = int(isinstance(twin.value, str) and twin.value != "")
            first = bisect_right(tokens, twin.start + quotes, key=lambda token: token.end)
            return tokens[first : bisect_left(tokens, twin.end - quotes, key=lambda t: t.start)]
    return ()
