"""The measurer that gives an answer its confidence signals."""

import asyncio
import json
from collections.abc import Iterable
from dataclasses import replace
from functools import lru_cache
from typing import Any

from troth.measure.confidence import records
from troth.measure.confidence.agreement import Compare, Comparer
from troth.measure.confidence.gathering import Gatherer
from troth.measure.confidence.options import SIGNALS, Options, signal_names
from troth.measure.confidence.sampling import Samples, fingerprint
from troth.measure.confidence.scoring import Scores, score_row
from troth.measure.confidence.stated import VERBAL_PROMPT, split_stated
from troth.measure.confidence.whitebox import P_TRUE_PROMPT
from troth.models.encoders import SMALL
from troth.models.load import ModelSpec, load_model
from troth.models.schemas import as_schema, validate
from troth.protocols import Measurement, Row, Run
from troth.text.claims import Piece, split_claims
from troth.text.words import WORD

# Raise this when a change to the rules of agreement moves scores: profiles are tied to it.
_RULES = 1


class Confidence:
    """A `Measurer` that says how likely an answer is right, without looking at sources.

    `signals` names any of `SIGNALS`. By default they are `consistency`, `verbal`, `selfcheck` for
    prose, and whatever else the row's own records make free. A row that has no samples gets
    `samples` of them from `model`, at `temperature`, under its own schema or else `schema`.
    `compare(answer, sample)` replaces the rules of agreement, and per-field scores go with them.

    Every signal misleads on an error that the model makes every time.
    """

    def __init__(
        self,
        model: ModelSpec | None = None,
        signals: str | Iterable[str] | None = None,
        samples: int = 5,
        *,
        temperature: float = 0.7,
        max_tokens: int | None = None,
        schema: object = None,
        compare: Compare | None = None,
        verbal_prompt: str = VERBAL_PROMPT,
        p_true_prompt: str = P_TRUE_PROMPT,
    ) -> None:
        self._schema = None if schema is None else as_schema(schema)
        self._options = Options(
            None if model is None else load_model(model),
            signal_names(signals),
            samples,
            temperature,
            max_tokens,
            compare,
            verbal_prompt,
            p_true_prompt,
        )

    def describe(self) -> dict[str, Any]:
        options, compare = self._options, self._options.compare
        own = getattr(compare, "__qualname__", type(compare).__name__)
        described = {
            "name": "confidence",
            "signals": list(options.signals) if options.signals else "default",
            "agreement": f"rules-{_RULES}" if compare is None else own,
            "entailment": SMALL.revision[:12],
        }
        if options.model is None:
            return described
        return described | {
            "model": options.model.name,
            "samples": options.samples,
            "temperature": options.temperature,
            "max_tokens": options.max_tokens,
            "prompts": fingerprint(options.verbal_prompt, options.p_true_prompt),
        }

    async def measure(self, row: Row, run: Run) -> Measurement:
        answer = row.answer or ""
        if not answer.strip():
            code = "cannot_judge.empty_answer"
            return Measurement("unchecked", reason="the answer is empty", code=code)
        pieces = await asyncio.to_thread(split_claims, split_stated(answer)[0], row.question)
        if _abstains(answer, pieces):
            return Measurement("abstained")
        row = replace(row, schema=_checked(json.dumps(row.schema)) if row.schema else self._schema)
        _hold_if_off_schema(answer, row.schema, run)
        comparer = Comparer(row.question, self._options.compare)
        gatherer = Gatherer(self._options, row, run)
        wanted = self._options.signals or await asyncio.to_thread(
            self._affordable, row, gatherer, comparer
        )
        found = await gatherer.gather(wanted)
        by_field = self._options.compare is None
        scores = await asyncio.to_thread(
            score_row, answer, pieces, wanted, found, comparer, by_field=by_field
        )
        if found.samples:
            stated = [one.confidence for one in found.samples]
            run.record(
                Samples(
                    texts=[one.text for one in found.samples],
                    agreements=scores.agreements,
                    confidences=stated if any(one is not None for one in stated) else None,
                )
            )
        if found.errors:
            error = found.errors[0]
            reason = f"scoring failed: {error}"
            return Measurement("unchecked", None, [], scores.signals, reason, error.code)
        return _concluded(scores, run)

    def _affordable(self, row: Row, gatherer: Gatherer, comparer: Comparer) -> tuple[str, ...]:
        answer, found = row.answer or "", gatherer.found
        sampled = bool(row.samples or gatherer.model)
        chosen = {
            "consistency": True,
            "verbal": gatherer.model is not None or found.stated is not None,
            "hybrid": bool(row.samples) and all(s.confidence is not None for s in row.samples),
            "logprob": bool(found.written),
            "selfcheck": sampled
            and self._options.compare is None
            and records.parse(answer, mostly=True) is None
            and comparer.is_prose(answer),
        }
        return tuple(name for name in SIGNALS if chosen.get(name))


def _concluded(scores: Scores, run: Run) -> Measurement:
    gaps = {
        name: gap
        for name, gap in scores.gaps.items()
        if name in scores.signals and scores.signals[name] is None
    }
    trust = scores.trust
    if trust is None and gaps:
        first = next(iter(gaps.values()))
        return Measurement(
            "unchecked", None, scores.claims, scores.signals, first.reason, first.code
        )
    for note in (*scores.notes, *(f"No {name}: {gap.reason}." for name, gap in gaps.items())):
        run.warn(note)
    return Measurement("scored", trust, scores.claims, scores.signals)


def _abstains(answer: str, pieces: list[Piece]) -> bool:
    """An empty field or a label such as "unknown" is a choice that samples can dispute."""
    kinds = {piece.kind for piece in pieces}
    return (
        "abstention" in kinds
        and "claim" not in kinds
        and len(WORD.findall(answer)) > 2
        and records.parse(answer, mostly=True) is None
    )


@lru_cache(maxsize=16)
def _checked(schema: str) -> dict[str, Any]:
    """The rows of a file mostly share one schema, and checking one is slow."""
    return as_schema(json.loads(schema))


def _hold_if_off_schema(answer: str, schema: dict[str, Any] | None, run: Run) -> None:
    if schema is None:
        return
    record = records.parse(answer)
    if record is None:
        try:
            value = json.loads(answer)
        except (ValueError, RecursionError):
            value = answer
    else:
        value = records.value_of(record)
    if broken := validate(value, schema):
        run.hold(f"The answer breaks its schema at {broken[0]}")
