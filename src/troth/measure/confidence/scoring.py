"""Turns what was gathered for a row into signals, claims and one trust. No model is called."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import fmean

from troth.measure.confidence import formulas, records
from troth.measure.confidence.agreement import Comparer
from troth.measure.confidence.fields import field_claims
from troth.measure.confidence.gathering import Gap, Gathered
from troth.measure.confidence.sampling import Drawn
from troth.measure.confidence.selfcheck import sentence_claims
from troth.measure.confidence.stated import split_stated
from troth.measure.confidence.whitebox import token_signals
from troth.report import Claim
from troth.text.claims import Piece

_COMPARED = frozenset({"consistency", "hybrid", "semantic"})
_NOT_REWRITTEN = Gap(
    "the model did not write this answer when asked again, so it has no token probabilities",
    "cannot_judge.not_reproduced",
)


@dataclass
class Scores:
    signals: dict[str, float | None]
    gaps: dict[str, Gap]
    claims: list[Claim] = field(default_factory=list)
    agreements: list[float] | None = None
    notes: list[str] = field(default_factory=list)

    @property
    def trust(self) -> float | None:
        """The mean of the signals, but no more than the samples or the weakest claim allow.

        Models overstate their confidence, so a stated 100 must not outvote samples that disagree.
        """
        values = [v for name, v in self.signals.items() if v is not None and name != "logprob_min"]
        caps = [claim.trust for claim in self.claims if claim.trust is not None]
        if self.agreements:
            share = formulas.smoothed(fmean(self.agreements), len(self.agreements))
            voted = self.signals.get("consistency")
            if voted is not None:
                values[values.index(voted)] = share
            caps.append(share)
        return min([fmean(values), *caps]) if values else None


def score_row(
    answer: str,
    pieces: Sequence[Piece],
    wanted: Sequence[str],
    found: Gathered,
    comparer: Comparer,
    *,
    by_field: bool,
) -> Scores:
    scores = Scores(dict.fromkeys(wanted), dict(found.gaps))
    texts = [one.text for one in found.samples]
    own = _own_reply(answer, found.written, comparer, scores) if "logprob" in wanted else None
    if "verbal" in wanted:
        scores.signals["verbal"] = found.stated
    if "p_true" in wanted:
        scores.signals["p_true"] = found.p_true
    if "logprob" in wanted:
        scores.signals |= token_signals(own.tokens or () if own else ())
    if texts and _COMPARED.intersection(wanted):
        scores.agreements = [comparer.agreement(answer, text) for text in texts]
        if "consistency" in wanted:
            scores.signals["consistency"] = fmean(scores.agreements)
        if "hybrid" in wanted:
            scores.signals["hybrid"] = _hybrid(found, scores.agreements, scores.notes)
        if "semantic" in wanted:
            scores.signals["semantic"] = _semantic(own or Drawn(answer), found.samples, comparer)
    if texts and "selfcheck" in wanted:
        said = [split_stated(text)[0] for text in texts]
        scores.claims = sentence_claims(answer, pieces, said, comparer.entailer)
        backed = [claim.trust for claim in scores.claims if claim.trust is not None]
        scores.signals["selfcheck"] = fmean(backed) if backed else None
    record = records.parse(answer, mostly=True) if by_field else None
    if record is not None and (texts or (found.written and "logprob" in wanted)):
        scores.claims = _fields(answer, record, found, comparer, "logprob" in wanted, scores.claims)
    return scores


def _own_reply(
    answer: str, written: Sequence[Drawn], comparer: Comparer, scores: Scores
) -> Drawn | None:
    """A reply with tokens that is the answer, or failing that one that means the same."""
    if exact := [one for one in written if one.text.strip() == answer.strip()]:
        return exact[0]
    for one in written:
        if comparer.agreement(answer, one.text) == 1:
            scores.notes.append("logprob is that of a reply that says the same in other words.")
            return Drawn(answer, tokens=one.tokens)
    if written:
        scores.gaps["logprob"] = _NOT_REWRITTEN
    return None


def _hybrid(found: Gathered, agreements: Sequence[float], notes: list[str]) -> float | None:
    rated = [
        (agrees, one.confidence)
        for agrees, one in zip(agreements, found.samples, strict=True)
        if one.confidence is not None
    ]
    if not rated:
        return None
    agreeing, confidences = zip(*rated, strict=True)
    if found.stated is not None:
        return formulas.hybrid(found.stated, agreeing, confidences)
    notes.append("The answer has no stated confidence, so hybrid weighs the samples' alone.")
    return formulas.weighted_agreement(agreeing, confidences)


def _semantic(answer: Drawn, samples: Sequence[Drawn], comparer: Comparer) -> float:
    answers = [answer, *samples]
    logprobs = [fmean(t.logprob for t in one.tokens) for one in answers if one.tokens]
    clusters = comparer.clusters([one.text for one in answers])
    weights = logprobs if len(logprobs) == len(answers) else None
    return formulas.certainty(formulas.semantic_entropy(clusters, weights), len(answers))


def _fields(
    answer: str,
    record: records.Node,
    found: Gathered,
    comparer: Comparer,
    with_tokens: bool,
    sentences: Sequence[Claim],
) -> list[Claim]:
    def aligned(text: str) -> records.Alignment:
        other = records.parse(text)
        if other is None:
            return records.Alignment()
        return records.align(record, other, comparer.same_field)

    replies = sorted(found.written, key=lambda one: one.text != answer)
    written = [(aligned(one.text), one.tokens or ()) for one in replies] if with_tokens else None
    claims = field_claims(answer, record, [aligned(one.text) for one in found.samples], written)
    backed: dict[str | None, float] = {}
    for sentence in sentences:
        if sentence.trust is not None:
            backed[sentence.path] = min(sentence.trust, backed.get(sentence.path, 1.0))
    for claim in claims:
        if claim.path in backed:
            claim.signals["selfcheck"] = backed[claim.path]
    return claims
