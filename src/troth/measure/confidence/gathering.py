"""Gets what the signals need for one row: from the row where it has it, or else from the model."""

import asyncio
from collections.abc import Collection, Coroutine
from dataclasses import dataclass, field, replace
from typing import Any

from troth.errors import StepError
from troth.measure.confidence import records
from troth.measure.confidence.options import Options
from troth.measure.confidence.sampling import Drawn, prompt_of, recorded_replies, usable
from troth.measure.confidence.stated import ask_confidence, read_recorded, split_stated
from troth.measure.confidence.whitebox import p_true_requests, read_p_true, recorded_tokens
from troth.models.base import Request
from troth.protocols import Row, Run

SAMPLED = frozenset({"consistency", "hybrid", "semantic", "selfcheck", "p_true"})
NO_LOGPROBS = "the model gave no log-probabilities"


@dataclass(frozen=True)
class Gap:
    """Why a signal has no value for this row."""

    reason: str
    code: str


@dataclass
class Gathered:
    samples: list[Drawn] = field(default_factory=list)
    stated: float | None = None
    written: list[Drawn] = field(default_factory=list)  # replies that came with their tokens
    p_true: float | None = None
    gaps: dict[str, Gap] = field(default_factory=dict)
    errors: list[StepError] = field(default_factory=list)


class Gatherer:
    """Serves one row. What the row itself records is in `found` from the start."""

    def __init__(self, options: Options, row: Row, run: Run) -> None:
        self._options, self._row, self._run = options, row, run
        self._answer = row.answer or ""
        self._prompt = prompt_of(row) if options.model else ()
        self.model = options.model if self._prompt else None
        self.found = Gathered(stated=split_stated(self._answer)[1])
        self._ratings: dict[object, float | None] = {}
        columns = {str(k).strip().lower(): v for k, v in row.extra.items() if v not in (None, "")}
        if "confidence" in columns:
            self.found.stated = read_recorded(columns["confidence"])
            if self.found.stated is None:
                run.warn("The row's `confidence` is not a share or a percentage; it was not used.")
        if "logprobs" in columns:
            if tokens := recorded_tokens(columns["logprobs"], self._answer):
                self.found.written.append(Drawn(self._answer, tokens=tokens))
            else:
                run.warn("The row's `logprobs` are not log-probabilities; they were not used.")

    async def gather(self, signals: Collection[str]) -> Gathered:
        wants_tokens = "logprob" in signals and not self.found.written
        await self._together(
            self._sample(wants_tokens) if SAMPLED.intersection(signals) else None,
            self._state() if "verbal" in signals or "hybrid" in signals else None,
            self._rewrite() if wants_tokens else None,
        )
        self.found.written += [one for one in self.found.samples if one.tokens]
        if self.found.samples and not self.found.errors:
            await self._together(
                self._rate_samples() if "hybrid" in signals else None,
                self._ask_p_true() if "p_true" in signals else None,
            )
        return self.found

    async def _together(self, *jobs: Coroutine[Any, Any, None] | None) -> None:
        """A step that fails does not waste what the others have paid for."""
        for outcome in await asyncio.gather(*filter(None, jobs), return_exceptions=True):
            if isinstance(outcome, StepError):
                self.found.errors.append(outcome)
            elif isinstance(outcome, BaseException):
                raise outcome

    def _request(self, **options: Any) -> Request:
        limit, schema = self._options.max_tokens, self._row.schema
        return Request(self._prompt, max_tokens=limit, schema=schema, **options)

    def _lack(self, signals: Collection[str], column: str) -> None:
        if self._options.model is None:
            gap = Gap(f"the row has no `{column}` and no model was named", "cannot_judge.no_model")
        else:
            gap = Gap("the row has no question or messages to ask", "cannot_judge.no_question")
        self.found.gaps |= dict.fromkeys(signals, gap)

    async def _sample(self, logprobs: bool) -> None:
        replies, wanted = recorded_replies(self._row), len(self._row.samples)
        if not replies:
            if self.model is None:
                return self._lack(SAMPLED, "samples")
            wanted, heat = self._options.samples, self._options.temperature
            request = self._request(n=wanted, temperature=heat, logprobs=logprobs)
            replies = [(reply, None) for reply in await self.model.generate(request, self._run)]
        structured = records.parse(self._answer, mostly=True) is not None
        self.found.samples = usable(replies, structured and not self._options.compare, self._run)
        if 2 * len(self.found.samples) < wanted:
            self._run.hold(f"Only {len(self.found.samples)} of {wanted} samples could be used.")

    async def _state(self) -> None:
        if self.found.stated is not None:
            return
        if self.model is None:
            return self._lack(["verbal"], "confidence")
        await self._rate(self._answer)
        self.found.stated = self._ratings[_wording(self._answer)]
        if self.found.stated is None:
            self.found.gaps["verbal"] = Gap("the model stated no confidence", "failed.model")

    async def _rate(self, text: str) -> None:
        assert self.model is not None
        template, limit = self._options.verbal_prompt, self._options.max_tokens
        self._ratings[_wording(text)] = await ask_confidence(
            self.model, template, self._prompt, text, limit, self._run
        )

    async def _rate_samples(self) -> None:
        """Samples are drawn from the untouched prompt, so each distinct one is rated afterwards."""
        samples = self.found.samples
        unrated = {_wording(one.text): one.text for one in samples if one.confidence is None}
        if self.model is not None:
            new = [text for wording, text in unrated.items() if wording not in self._ratings]
            await self._together(*map(self._rate, new))
        self.found.samples = samples = [
            replace(one, confidence=self._ratings.get(_wording(one.text)))
            if one.confidence is None
            else one
            for one in samples
        ]
        rated = sum(one.confidence is not None for one in samples)
        if not rated:
            code = "failed.model" if self.model else "cannot_judge.no_model"
            self.found.gaps["hybrid"] = Gap("no sample has a stated confidence", code)
        elif rated < len(samples):
            self._run.warn(f"hybrid rests on the {rated} samples that have a stated confidence.")

    async def _rewrite(self) -> None:
        """Chat servers score only what they write, so have the model write its answer again."""
        if self.model is None:
            return self._lack(["logprob"], "logprobs")
        request = self._request(temperature=0, logprobs=True)
        reply = (await self.model.generate(request, self._run))[0]
        if reply.problem is not None:
            why = f"the model's reply was {reply.problem.replace('_', ' ')}"
            self.found.gaps["logprob"] = Gap(why, "failed.model")
        elif reply.tokens:
            self.found.written.append(Drawn(reply.text, tokens=reply.tokens))
        else:
            self.found.gaps["logprob"] = Gap(NO_LOGPROBS, "cannot_judge.no_logprobs")

    async def _ask_p_true(self) -> None:
        if (model := self.model) is None:
            return self._lack(["p_true"], "samples")
        texts = [one.text for one in self.found.samples]
        requests = p_true_requests(self._options.p_true_prompt, self._prompt, self._answer, texts)
        chances = []
        for request, letter in zip(requests, "AB", strict=True):
            reply = (await model.generate(request, self._run))[0]
            if (chance := read_p_true(reply, letter)) is None:
                gap = Gap("the model chose neither true nor false", "failed.model")
                if reply.tokens is None and reply.problem in (None, "cut_off"):
                    gap = Gap(NO_LOGPROBS, "cannot_judge.no_logprobs")
                self.found.gaps["p_true"] = gap
                return
            chances.append(chance)
        self.found.p_true = sum(chances) / len(chances)


def _wording(text: str) -> object:
    """JSON that differs only in layout or order needs one rating."""
    record = records.parse(text, mostly=True)
    return text if record is None else records.signature(record)
