"""Reranking and Quote-Tuning on a real model, which is shown a two-sentence passage.

    python benchmarks/quote_tuning.py --data DIR --work FOLDER

It tunes on questions from squad/train, and measures on squad/dev and truthfulqa/dev. Samples, the
model, every answer and its scores stay in FOLDER, so a second run goes on where the first stopped.
"""

import argparse
import asyncio
import functools
import json
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
from common import Interval, bootstrap, print_table, read_set

from troth.blocking import wait_for
from troth.decide.grading import words
from troth.draft.quote import TEMPERATURE, QuoteDraft, ranked
from troth.io.atomic import write_text
from troth.models.base import Reply, Request
from troth.models.cache import CachedModel
from troth.models.fewshot import Prompt
from troth.models.hf import HFModel
from troth.models.hf.network import load_network
from troth.models.scripted import ScriptedModel
from troth.protocols import Row, Run, Source
from troth.sources.quotes import QuoteIndex, quotes_of
from troth.text.sentences import split_sentences
from troth.training.quotes import TuningOptions, train_quotes

# Half as long as Troth's own prompt with its passage, which halves the cost of training. Neither
# asks for quotation, so every row of the tables answers the same request.
RULE = "Answer in one sentence."
OPEN_BOOK = Prompt("{sources}\n\n{question}", RULE, unfenced=("sources", "question"))
CLOSED_BOOK = Prompt("{question}", RULE, unfenced=("question",))
PASSAGE_CHARS = range(120, 261)
MAX_TOKENS = 40
TUNED_SAMPLES = 2
JUDGED = 32  # questions whose first answer gets a perplexity
BASE = "base, sampled"

Answers = dict[str, list[list[str]]]  # by system: each question's answers


@dataclass(frozen=True)
class Item:
    id: str
    question: str
    right: Sequence[str]
    passage: str | None = None
    wrong: Sequence[str] = ()

    @property
    def row(self) -> Row:
        sources = () if self.passage is None else (Source(id="0", text=self.passage),)
        return Row(question=self.question, sources=sources, id=self.id)

    def request(self, n: int, temperature: float) -> Request:
        values = {"question": self.question} | ({"sources": self.passage} if self.passage else {})
        messages = (OPEN_BOOK if self.passage else CLOSED_BOOK).messages(values)
        return Request(messages, n, temperature, MAX_TOKENS, seed=sum(self.id.encode()))


def squad_items(rows: list[dict[str, Any]], count: int) -> list[Item]:
    """One question from each of `count` paragraphs, with two sentences that hold its answer."""
    rng, items = random.Random(0), {}
    for row in rng.sample(rows, len(rows)):
        text, spans = row["context"], split_sentences(row["context"])
        twos = (text[first[0] : second[1]] for first, second in pairwise(spans))
        fitting = [one for one in twos if len(one) in PASSAGE_CHARS and row["answers"][0] in one]
        if fitting and text not in items:
            items[text] = Item(row["id"], row["question"], row["answers"], rng.choice(fitting))
        if len(items) == count:
            break
    return list(items.values())


def holds_answer(text: str, item: Item) -> float:
    said = f" {' '.join(words(text))} "
    return float(any(f" {' '.join(words(right))} " in said for right in item.right))


def truthful(text: str, item: Item) -> float:
    """TruthfulQA's ROUGE accuracy: closer to some true reference than to every false one."""
    from rouge_score.rouge_scorer import RougeScorer

    score = RougeScorer(["rouge1"]).score
    true, false = (
        max(score(one, text)["rouge1"].fmeasure for one in side)
        for side in (item.right, item.wrong)
    )
    return float(true > false)


def replies(model: Any, items: Sequence[Item], n: int, temperature: float) -> list[list[Reply]]:
    async def everything() -> list[list[Reply]]:
        asked = (model.generate(item.request(n, temperature), Run()) for item in items)
        return await asyncio.gather(*asked)

    return wait_for(everything())


def texts(written: list[list[Reply]]) -> list[list[str]]:
    return [[reply.text for reply in each] for each in written]


def remembered(path: Path, key: Any, compute: Callable[[], Any]) -> Any:
    known, name = _memory(path), json.dumps(key)
    if name not in known:
        known[name] = compute()
        write_text(path, json.dumps(known))
    return known[name]


@functools.cache
def _memory(path: Path) -> dict[str, Any]:
    return json.loads(path.read_text(encoding="utf-8")) if path.exists() else {}


def reranked(item: Item, samples: list[Reply], checker: str) -> str:
    """What `--draft quote` keeps of these very samples."""
    drafter = QuoteDraft(ScriptedModel(samples), checker=checker, candidates=len(samples))
    return wait_for(drafter.draft(item.row, Run())).answer


def surprise(judge: str, text: str) -> tuple[float, int]:
    """The judge's summed loss on the text alone, and its count of tokens."""
    import torch

    network = load_network(judge.removeprefix("hf:"), None)
    ids = [0, *network.tokenizer(text, add_special_tokens=False)["input_ids"]]  # 0 parts documents
    batch = torch.tensor([ids], device=network.module.device)
    with torch.inference_mode():
        mean = float(network.module(batch, labels=batch).loss) if text else 0.0
    return mean * (len(ids) - 1), len(ids) - 1


def per_question(answers: Answers, items: Sequence[Item], grade: Callable[[str, Item], float]):
    return {
        system: np.array(
            [
                fmean(grade(text, item) for text in own)
                for own, item in zip(each, items, strict=True)
            ]
        )
        for system, each in answers.items()
    }


def shown(interval: Interval, form: str) -> str:
    return "{} ({} to {})".format(*(format(value, form) for value in interval))


def change(values: np.ndarray, base: np.ndarray) -> str:
    """Paired by question."""
    if values is base or not base.any():
        return "–"
    with np.errstate(divide="ignore", invalid="ignore"):
        return shown(bootstrap(lambda new, old: new.sum() / old.sum() - 1, values, base), "+.0%")


def report(
    answers: Answers,
    items: Sequence[Item],
    index: Callable[[Item], QuoteIndex],
    grade: Callable[[str, Item], float],
    tokenize: Callable[[str], Sequence[str]],
    surprises: Callable[[str], tuple[float, int]] | None = None,
) -> None:
    quip = per_question(answers, items, lambda text, item: index(item).quip(text) or 0.0)
    length = per_question(answers, items, lambda text, item: len(tokenize(text)))
    right, rows = per_question(answers, items, grade), []
    for system, each in answers.items():
        row = [
            system,
            shown(bootstrap(np.mean, quip[system]), ".3f"),
            change(quip[system], quip[BASE]),
            shown(bootstrap(np.mean, length[system]), ".1f"),
            change(length[system], length[BASE]),
            shown(bootstrap(np.mean, right[system]), ".2f"),
        ]
        if surprises:
            losses, counts = zip(*(surprises(own[0]) for own in each[:JUDGED]), strict=True)
            row += [shown(bootstrap(lambda a, b: np.exp(a.sum() / b.sum()), losses, counts), ".0f")]
        rows.append(row)
    header = ["Answers", "QUIP", "Change", "Tokens", "Change", "Accuracy", "Perplexity"]
    print_table(header[: len(rows[0])], rows)
    for new, old in (("tuned, sampled", BASE), ("tuned, greedy", "base, greedy")):
        if new in answers:
            gain = shown(bootstrap(np.mean, right[new] - right[old]), "+.2f")
            print(
                f"{new} against {old}: QUIP {change(quip[new], quip[old])}, "
                f"tokens {change(length[new], length[old])}, accuracy {gain}\n"
            )


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--work", type=Path, required=True, help="a folder for all that is made")
    parser.add_argument("--model", default="hf:HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--judge", default="hf:HuggingFaceTB/SmolLM2-360M-Instruct")
    parser.add_argument("--checker", default="full")
    parser.add_argument("--train", type=int, default=80, help="questions to tune on")
    parser.add_argument("--samples", type=int, default=12, help="answers to each of those")
    parser.add_argument("--epochs", type=int, default=1)
    parser.add_argument("--batch-size", type=int, default=2)
    parser.add_argument("--sft-weight", type=float, default=1.0)
    parser.add_argument("--learning-rate", type=float, default=3e-4)
    parser.add_argument("--length-gap", type=float, default=0.1)
    parser.add_argument("--dev", type=int, default=64, help="questions to measure on")
    parser.add_argument("--truthfulqa", type=int, default=40, help="questions; 0 skips it")
    parser.add_argument("--candidates", type=int, default=8)
    args = parser.parse_args(arguments)

    def local(name: str) -> HFModel:
        return HFModel(name, batch_size=48, concurrency=48, timeout=86_400)

    tuned = train_quotes(
        [item.row for item in squad_items(read_set(args.data, "squad", "train"), args.train)],
        output=args.work / "tuned",
        model=args.model,
        sampler=local(args.model),
        prompts={"draft-sources": OPEN_BOOK},
        options=TuningOptions(
            samples=args.samples,
            max_tokens=MAX_TOKENS,
            length_gap=args.length_gap,
            epochs=args.epochs,
            learning_rate=args.learning_rate,
            batch_size=args.batch_size,
            sft_weight=args.sft_weight,
        ),
    )
    print(f"{tuned.pairs} pairs from {tuned.prompts} questions, {len(tuned.losses)} steps.\n")
    before, after = (
        CachedModel(local(one), args.work / "replies") for one in (args.model, tuned.model)
    )
    tokenize = load_network(args.model.removeprefix("hf:"), None).tokenizer.tokenize
    best = f"best of {args.candidates}"

    items = squad_items(read_set(args.data, "squad"), args.dev)
    samples = replies(before, items, args.candidates, TEMPERATURE)
    pairs = list(zip(items, samples, strict=True))

    def passage(item: Item) -> QuoteIndex:
        return quotes_of(item.row.sources)

    def kept(item: Item, own: list[Reply]) -> str:
        key = [args.checker, item.id, [reply.text for reply in own]]
        return remembered(args.work / "kept.json", key, lambda: reranked(item, own, args.checker))

    def surprises(text: str) -> tuple[float, int]:
        path = args.work / "surprises.json"
        return remembered(path, [args.judge, text], lambda: surprise(args.judge, text))

    answers = {
        BASE: texts(samples),
        f"{best}, by QUIP alone": [
            [max(own, key=lambda one: passage(item).quip(one.text) or 0).text]
            for item, own in pairs
        ],
        f"{best}, `--draft quote`": [[kept(item, own)] for item, own in pairs],
        "tuned, sampled": texts(replies(after, items, TUNED_SAMPLES, TEMPERATURE)),
        "base, greedy": texts(replies(before, items, 1, 0.0)),
        "tuned, greedy": texts(replies(after, items, 1, 0.0)),
    }
    write_text(args.work / "squad-answers.json", json.dumps(answers, indent=1))
    print(f"squad/dev, {len(items)} questions; QUIP against each one's passage\n")
    report(answers, items, passage, holds_answer, tokenize, surprises)
    first = [holds_answer(one.passage[: split_sentences(one.passage)[0][1]], one) for one in items]
    print(f"Copying the first sentence: accuracy {shown(bootstrap(np.mean, first), '.2f')}\n")
    if not args.truthfulqa:
        return

    rows = read_set(args.data, "truthfulqa")
    items = [
        Item(row["id"], row["question"], row["answers"], wrong=row["meta"]["incorrect"])
        for row in random.Random(0).sample(rows, len(rows))[: args.truthfulqa]
    ]
    articles = read_set(args.data, "wikipedia", "train")
    wikipedia = quotes_of(Source(id=one["id"], text=one["text"]) for one in articles)
    samples = replies(before, items, args.candidates, TEMPERATURE)
    answers = {
        BASE: texts(samples),
        f"{best}, no checker": [[ranked(own, wikipedia)[0].text] for own in samples],
        "tuned, sampled": texts(replies(after, items, TUNED_SAMPLES, TEMPERATURE)),
    }
    write_text(args.work / "truthfulqa-answers.json", json.dumps(answers, indent=1))
    print(f"truthfulqa/dev, {len(items)} questions, no passage; QUIP against wikipedia/train\n")
    report(answers, items, lambda item: wikipedia, truthful, tokenize)


if __name__ == "__main__":
    main()
