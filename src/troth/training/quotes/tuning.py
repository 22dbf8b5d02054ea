"""Runs the stages of Quote-Tuning in order. Each goes on from where it stopped."""

import hashlib
import shutil
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, Any

from troth import limits
from troth.blocking import wait_for
from troth.errors import InputError, import_extra
from troth.io.layout import Layout
from troth.io.sources import as_sources, with_distinct_ids
from troth.models.fewshot import Prompt, Prompts, with_replacements
from troth.models.hf.model import HFModel
from troth.models.hf.network import load_outline
from troth.models.load import ModelSpec, load_model
from troth.protocols import Budget
from troth.sources.corpus import Corpus
from troth.sources.evidence import PASSAGES, Library
from troth.sources.quotes import QuoteIndex, open_quotes
from troth.training.quotes import prompts as asking
from troth.training.quotes.folder import Folder, digest, working_in
from troth.training.quotes.options import TuningOptions
from troth.training.quotes.pairs import Pair, Scorer, read_pairs, score, write_pairs
from troth.training.quotes.prompts import Questions, Task
from troth.training.quotes.sampling import Shortfall, sample, unsampled

if TYPE_CHECKING:
    from troth.training.checker import Progress

_NO_HURRY = 86_400.0  # seconds: a prompt's samples wait behind many others' in this process


@dataclass(frozen=True)
class Tuned:
    """What a run of `train_quotes` left in its folder. QUIP counts 0 for a very short answer."""

    model: str | None  # as `model=` takes it; None if training did not run
    pairs_file: Path
    prompts: int  # that have samples
    pairs: int
    quip: float  # the mean over all samples
    best_quip: float  # the mean of each prompt's best sample
    losses: Sequence[float] = ()  # one a step
    left_out: int = 0  # prompts that repeat another, or for which no passage was found
    failures: Sequence[str] = ()  # prompts that could not be sampled; the next run tries again


def train_quotes(
    questions: Questions | None = None,
    *,
    output: str | PathLike[str],
    model: ModelSpec,
    index: str | PathLike[str] | None = None,
    sources: Any = None,
    openings: int | None = None,
    closed_book: bool = False,
    passages: int = PASSAGES,
    system: str | None = None,
    prompts: Prompts | None = None,
    sampler: ModelSpec | None = None,
    pairs_only: bool = False,
    options: TuningOptions | None = None,
    max_calls: int | None = None,
    progress: "Progress" = lambda total, label: nullcontext(lambda: None),
) -> Tuned:
    """Teach a model to quote: sample answers, score them, pair them, and train on the pairs.

    Call it again with the same `output` to go on after an interruption, or to add prompts.

    Args:
        questions: A table with a `question` column and optionally `sources`, a .txt file with one
            question a line, or a list of strings or dicts.
        output: The folder for each stage's work and for the model.
        model: The model to tune, as "hf:ORG/NAME" or "hf:FOLDER". With `pairs_only`, any model.
        index: The corpus to quote, from `troth index`.
        sources: Documents that every question may quote, as in `troth.ask`.
        openings: How many openings to cut from the corpus, for the model to continue from memory.
        closed_book: Show no passages with a question, as in the paper. That suits only a corpus
            which the model has memorised.
        passages: How many passages a search puts into a prompt.
        system: Your own instructions. Give the same to `troth.ask` later.
        prompts: Replacements for "draft", "draft-sources" or "continue".
        sampler: What writes the samples, if not `model`: the same model on a faster server.
        pairs_only: Stop when pairs.jsonl is written.
        options: The numbers for each stage.
        max_calls: A cap on model calls. A run that reaches it stops before training.
        progress: Given a total and a label, it gives a context with a function to call per item.
    """
    options, root = options or TuningOptions(), Path(output)
    corpus = None if index is None else Path(index)
    rows = _rows(questions, sources, openings, corpus)
    name = _name(model)
    tokenizer = _tokenizer(name, root, pairs_only)
    wording = _wording(prompts, raw=tokenizer is not None and not tokenizer.chat_template)
    library = None if closed_book else Library(Corpus(corpus) if corpus else None, passages)
    asked = wait_for(asking.question_tasks(rows, library, wording, system))
    unfound = len(rows) - len(asked)
    if corpus and openings:
        asked += asking.opening_tasks(corpus, openings, options.seed, wording["continue"], system)
    tasks = list({task.key: task for task in asked}.values())
    if not tasks:
        raise InputError(f"No question found a passage in {corpus}.")
    scorer = Scorer(
        open_quotes(corpus) if corpus else QuoteIndex(),
        tokenizer,
        digest(corpus and asking.corpus_digest(corpus), tokenizer is not None and name),
    )
    with working_in(root) as folder:
        writer = model if sampler is None else sampler
        shortfall = _sample(folder, tasks, writer, options, Budget(max_calls), progress)
        with progress(len(tasks), "Scoring") as advance:
            scores = score(folder, tasks, scorer, advance)
        write_pairs(folder, tasks, scores, options)
        pairs = read_pairs(folder.pairs)
        quips = [[quip or 0.0 for quip in one.quips] or [0.0] for one in scores.values()] or [[0.0]]
        tuned = Tuned(
            model=None,
            pairs_file=folder.pairs,
            prompts=len(scores),
            pairs=len(pairs),
            quip=fmean(quip for each in quips for quip in each),
            best_quip=fmean(map(max, quips)),
            left_out=unfound + len(asked) - len(tasks),
            failures=shortfall.reasons,
        )
        if shortfall.out_of_calls or (shortfall.reasons and not pairs):
            return tuned
        if not pairs:
            raise InputError(_why_no_pairs(tuned, options))
        if pairs_only:
            return tuned
        losses = _train(folder, name, pairs, options, progress)
        return replace(tuned, model=f"hf:{root}", losses=losses)


def _rows(
    questions: Questions | None, sources: Any, openings: int | None, corpus: Path | None
) -> list[Any]:
    if questions is None and openings is None:
        raise InputError("Give a file of questions, or --openings N to cut prompts from --index.")
    if openings is not None:
        if type(openings) is not int or openings < 1:
            raise InputError(f"--openings must be 1 or more, not {openings!r}.")
        if corpus is None:
            raise InputError("--openings are cut from a corpus: add --index DIR.")
    given = (
        [] if questions is None else asking.read_questions(questions, Layout(required=["question"]))
    )
    limits.require_within(len(given) + (openings or 0), limits.TUNING_PROMPTS, "prompts")
    shared = as_sources(sources)
    rows = [replace(row, sources=with_distinct_ids((*row.sources, *shared))) for row in given]
    for number, row in enumerate(rows, 1):
        if corpus is None and not Library().covers(row):
            raise InputError(
                f"Question {number} has nothing to quote: add --index DIR or --source FILE, "
                "or give each row its sources."
            )
    return rows


def _name(model: ModelSpec) -> str:
    return model if isinstance(model, str) else load_model(model).name


def _tokenizer(name: str, root: Path, pairs_only: bool) -> Any:
    """None for a model that is not here. What would stop training is found before sampling."""
    if not name.startswith("hf:"):
        if pairs_only:
            return None
        raise InputError(
            f"Only a model in this process can be tuned, and {name} is not one. Give --model "
            "hf:ORG/NAME or hf:FOLDER, or add --pairs-only to train elsewhere."
        )
    if Path(name.removeprefix("hf:")).expanduser().resolve() == root.resolve():
        raise InputError(f"{root} is the model to tune; name another folder with -o.")
    if not pairs_only:
        import_extra("trl", "train")
    config, tokenizer = load_outline(name.removeprefix("hf:"))
    if config.is_encoder_decoder and not pairs_only:
        raise InputError(f"{name} is an encoder-decoder, and trl tunes only causal models.")
    return tokenizer


def _wording(prompts: Prompts | None, *, raw: bool) -> dict[str, Prompt]:
    """A model without a chat template continues an opening best if that is all it is given."""
    defaults = dict(asking.PROMPTS)
    if unknown := sorted(set(prompts or ()) - set(defaults)):
        raise InputError(f"There is no prompt {unknown[0]!r}. Prompts: {', '.join(defaults)}.")
    if raw:
        defaults["continue"] = replace(defaults["continue"], instructions="")
    return with_replacements(defaults, prompts)


def _sample(
    folder: Folder,
    tasks: Sequence[Task],
    sampler: ModelSpec,
    options: TuningOptions,
    budget: Budget,
    progress: "Progress",
) -> Shortfall:
    if not (left := unsampled(folder, tasks, _name(sampler), options)):
        return Shortfall()
    if isinstance(sampler, str) and sampler.startswith("hf:"):
        sampler = HFModel(sampler, batch_size=32, timeout=_NO_HURRY)
    with progress(len(left), "Sampling") as advance:
        return wait_for(sample(folder, left, load_model(sampler), options, budget, advance))


def _train(
    folder: Folder, name: str, pairs: Sequence[Pair], options: TuningOptions, progress: "Progress"
) -> list[float]:
    settings = {
        "model": name,
        "pairs": hashlib.sha256(folder.pairs.read_bytes()).hexdigest()[:24],
        **options.of("beta", "sft_weight", "epochs", "learning_rate", "batch_size"),
        **options.of("lora_rank", "seed"),
    }
    finished = folder.noted("model")
    if finished.get("settings") != settings or not (folder.root / "config.json").exists():
        from troth.training.quotes import dpo

        folder.note("model", {})
        if folder.noted("train") != settings:
            shutil.rmtree(folder.checkpoints, ignore_errors=True)
            folder.note("train", settings)
        with progress(dpo.count_steps(len(pairs), options), "Training") as advance:
            losses = dpo.train(folder, name.removeprefix("hf:"), pairs, options, advance)
        folder.note("model", finished := {"settings": settings, "losses": losses})
        shutil.rmtree(folder.checkpoints, ignore_errors=True)
    return finished["losses"]


def _why_no_pairs(tuned: Tuned, options: TuningOptions) -> str:
    remedy = (
        "A model quotes only what it has memorised or is shown, so ask it questions with passages."
        if tuned.best_quip <= options.quip_gap
        else "Raise --length-gap or lower --quip-gap; or in a new folder, raise --samples."
    )
    return (
        f"No two answers to one prompt make a pair (prompts: {tuned.prompts:,}, mean QUIP "
        f"{tuned.quip:.2f}, of each prompt's best {tuned.best_quip:.2f}). {remedy}"
    )
