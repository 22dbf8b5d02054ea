"""Stages 2 and 3: scores every sampled answer, then picks one preference pair for each prompt."""

import json
import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from pydantic import Field, ValidationError

from troth.errors import InputError
from troth.io.atomic import replacing
from troth.io.tables import read_records
from troth.protocols import Message
from troth.report import Record
from troth.sources.quotes import QuoteIndex, quotes_of
from troth.training.quotes.folder import Folder, Journal, digest
from troth.training.quotes.options import TuningOptions
from troth.training.quotes.prompts import Task
from troth.training.quotes.sampling import Sampled, samples_in

_TOKEN = re.compile(r"\w+|[^\w\s]")


class Scored(Record):
    key: str
    quips: list[float | None]
    lengths: list[int]


class Pair(Record):
    """A line of pairs.jsonl, in the conversational preference format of trl."""

    prompt: list[Message] = Field(min_length=1)
    chosen: list[Message] = Field(min_length=1)
    rejected: list[Message] = Field(min_length=1)


@dataclass(frozen=True)
class Scorer:
    """Lengths are in the tokenizer's tokens, or without one in words and punctuation marks.

    `identity` changes when the corpus or the tokenizer does.
    """

    index: QuoteIndex
    tokenizer: Any
    identity: str

    def key(self, task: Task, sampled: Sampled) -> str:
        sources = [source.text for source in task.sources]
        return digest(self.identity, sources, [answer.text for answer in sampled.answers])

    def score(self, task: Task, sampled: Sampled) -> Scored:
        index = quotes_of(task.sources) + self.index
        split = _TOKEN.findall if self.tokenizer is None else self.tokenizer.tokenize
        return Scored(
            key=self.key(task, sampled),
            quips=[index.quip(answer.text) for answer in sampled.answers],
            lengths=[len(split(answer.text)) for answer in sampled.answers],
        )


def score(
    folder: Folder, tasks: Sequence[Task], scorer: Scorer, advance: Callable[[], None]
) -> dict[str, Scored]:
    """The scores of each task that has samples, by the task's key."""
    journal = Journal(folder.root / "scores.jsonl", Scored)
    known, scores = {one.key: one for one in journal}, {}
    for task, sampled in _sampled(folder, tasks):
        if (found := known.get(scorer.key(task, sampled))) is None:
            journal.append(found := scorer.score(task, sampled))
        scores[task.key] = found
        advance()
    return scores


def best_pair(
    quips: Sequence[float | None],
    lengths: Sequence[int],
    *,
    quip_gap: float = 0.1,
    length_gap: float = 0.1,
    cut_off: Collection[int] = (),
) -> tuple[int, int] | None:
    """The places of the chosen and the rejected answer: the pair with the highest mean QUIP.

    Their QUIPs differ by more than `quip_gap`, and their lengths by less than `length_gap` of the
    shorter, so that a model learns to quote and not to be brief. An answer that was `cut_off` is
    never preferred to a finished one, which would teach the model to stop in mid-sentence.

    >>> best_pair([0.9, 0.85, 0.7, 0.2], [100, 150, 145, 105])
    (1, 2)
    """
    scored = [(quip, place) for place, quip in enumerate(quips) if quip is not None]
    qualified = (
        (round(high + low, 9), high, -winner, -loser)
        for high, winner in scored
        for low, loser in scored
        if (winner not in cut_off or loser in cut_off)
        and round(high - low, 9) > quip_gap  # rounded, or 0.8 - 0.7 would be more than 0.1
        and abs(lengths[winner] - lengths[loser])
        < round(length_gap * min(lengths[winner], lengths[loser]), 9)
    )
    best = max(qualified, default=None)
    return None if best is None else (-best[2], -best[3])


def write_pairs(
    folder: Folder, tasks: Sequence[Task], scores: Mapping[str, Scored], options: TuningOptions
) -> None:
    """A file made from these same scores and gaps is left alone, with any edits made to it."""
    gaps = options.of("quip_gap", "length_gap")
    settings = {**gaps, "scores": digest({key: one.key for key, one in scores.items()})}
    if folder.pairs.exists() and folder.noted("pair") == settings:
        return
    lines = {}
    for task, sampled in _sampled(folder, tasks):
        scored = scores[task.key]
        cut = {place for place, one in enumerate(sampled.answers) if one.cut_off}
        if pair := best_pair(scored.quips, scored.lengths, **gaps, cut_off=cut):
            line: dict[str, Any] = {"id": task.id, "prompt": list(map(asdict, task.messages))}
            for side, place in zip(("chosen", "rejected"), pair, strict=True):
                line[side] = [{"role": "assistant", "content": sampled.answers[place].text}]
                line[f"quip_{side}"] = scored.quips[place]
            lines[task.key] = json.dumps(line, ensure_ascii=False) + "\n"
    with replacing(folder.pairs) as draft, draft.open("w", encoding="utf-8") as file:
        file.writelines(lines[task.key] for task in tasks if task.key in lines)
    folder.note("pair", settings)


def read_pairs(path: Path) -> list[Pair]:
    pairs = []
    for record in read_records(path) if path.stat().st_size else ():
        try:
            pairs.append(Pair.model_validate(record.values))
        except ValidationError:
            why = record.problem or "it needs prompt, chosen and rejected, each a list of turns"
            raise InputError(f"{path}, {record.place}: {why}.") from None
    return pairs


def _sampled(folder: Folder, tasks: Sequence[Task]) -> Iterator[tuple[Task, Sampled]]:
    by_key = {task.key: task for task in tasks}
    return ((by_key.pop(one.key), one) for one in samples_in(folder) if one.key in by_key)
