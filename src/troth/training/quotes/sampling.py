"""Stage 1: samples several answers to each prompt, and keeps each prompt's as they arrive."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from troth.errors import BudgetError, InputError, StepError
from troth.io.values import whole_characters
from troth.models.base import Model, Request
from troth.models.metered import CONCURRENCY
from troth.protocols import Budget, Message, Run
from troth.report import Record
from troth.training.quotes.folder import Folder, Journal
from troth.training.quotes.options import TuningOptions, flag
from troth.training.quotes.prompts import Task


class Answer(Record):
    text: str
    cut_off: bool = False


class Sampled(Record):
    key: str
    id: str
    prompt: list[Message]
    answers: list[Answer]


@dataclass
class Shortfall:
    """Prompts that got no answers in this run. The next run asks them again."""

    reasons: list[str] = field(default_factory=list)
    out_of_calls: bool = False


def samples_in(folder: Folder) -> Journal[Sampled]:
    return Journal(folder.root / "samples.jsonl", Sampled)


def unsampled(
    folder: Folder, tasks: Sequence[Task], sampler: str, options: TuningOptions
) -> list[Task]:
    """The tasks still to do. Samples cost too much to be replaced because a flag was forgotten."""
    done = {one.key for one in samples_in(folder)}
    settings = {"sampler": sampler, **options.of("samples", "temperature", "max_tokens", "seed")}
    for name, earlier in folder.noted("sample").items():
        if done and settings.get(name, earlier) != earlier:
            raise InputError(
                f"The samples in {folder.root} were drawn with {flag(name)} {earlier}, not "
                f"{settings[name]}. Give that to go on, or name another folder with -o."
            )
    folder.note("sample", settings)
    return [task for task in tasks if task.key not in done]


async def sample(
    folder: Folder,
    tasks: Sequence[Task],
    model: Model,
    options: TuningOptions,
    budget: Budget,
    advance: Callable[[], None],
) -> Shortfall:
    journal, waiting, shortfall = samples_in(folder), iter(tasks), Shortfall()

    async def work() -> None:
        for task in waiting:
            try:
                journal.append(await _answered(task, model, options, budget))
            except StepError as error:
                shortfall.reasons.append(f"{task.id}: {error}")
                shortfall.out_of_calls |= isinstance(error, BudgetError)
            advance()

    # Under a cap, prompts go one at a time, or its last calls would be spread over many.
    lanes = getattr(model, "concurrency", None) or CONCURRENCY
    at_once = lanes if budget.max_calls is None else 1
    workers = [asyncio.create_task(work()) for _ in range(at_once)]
    try:
        await asyncio.gather(*workers)
    finally:
        for worker in workers:
            worker.cancel()
    return shortfall


async def _answered(task: Task, model: Model, options: TuningOptions, budget: Budget) -> Sampled:
    request = Request(
        task.messages,
        n=options.samples,
        temperature=options.temperature,
        max_tokens=options.max_tokens,
        seed=(int(task.key[:8], 16) + options.seed) % 2**31,
        schema=task.schema,
    )
    run = Run(budget=budget)
    replies = await model.generate(request, run)
    if run.held:  # as when the server cut the prompt
        raise StepError(run.held[0])
    if len(replies) < request.n:  # kept, they would never be made up to the full count
        spent = budget.max_calls is not None and budget.spent >= budget.max_calls
        why = (
            run.warnings[0] if run.warnings else f"only {len(replies)} of {request.n} replies came"
        )
        raise (BudgetError if spent else StepError)(why)
    answers = [
        Answer(text=whole_characters(one.text), cut_off=one.problem == "cut_off")
        for one in replies
        if one.text and one.problem in (None, "cut_off")
    ]
    if not answers:
        raise StepError(
            f"no reply was usable ({(replies[0].problem or 'empty').replace('_', ' ')})"
        )
    return Sampled(key=task.key, id=task.id, prompt=list(task.messages), answers=answers)
