"""The drafter behind `--draft kcts`, `kwd`, `fudge`, `nado` and `cad`."""

import asyncio
import json
import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

from troth.draft import plain
from troth.draft.decoding.guides import LABELS, GuideSpec, load_guide
from troth.draft.decoding.narrowing import narrowed
from troth.draft.decoding.options import METHODS, DecodingOptions
from troth.errors import ContextOverflowError, InputError, ModelError, StepError
from troth.models.base import Model, Reply, Request
from troth.models.cache import CachedModel
from troth.models.echo import unfenced
from troth.models.fewshot import Prompter, Prompts, with_replacements
from troth.models.hf.model import MAX_TOKENS, HFModel
from troth.models.load import ModelSpec, load_model
from troth.protocols import Message, Row, Run
from troth.report import Source, Span, Step
from troth.sources.evidence import DONT_KNOW, Finder, Library, as_text

if TYPE_CHECKING:
    from troth.draft.decoding.writing import Task, Writer

GROUNDED = 0.5
_NARROWED = (
    "the sources are longer than the model's window, so it saw only the passages closest to the "
    "question"
)
_UNCACHED = "this kind of model cannot share its cache between continuations, so decoding is slow"


class ScoredToken(Span):
    groundedness: float


class Tokens(Step):
    """The guide's score after each token of a draft, with offsets into `text`.

    `turn` is where the score falls below one half and stays there, if it does.
    """

    kind: str = "tokens"
    method: str
    guide: str
    text: str
    tokens: list[ScoredToken]
    turn: int | None = None


class GuidedDraft:
    """A `Drafter` that steers an `hf:` model towards its sources, with its weights frozen.

    `method` is one of `METHODS`. `guide` is a folder from `troth train ripa`, or a function from
    the sources and the reply so far to a probability. Without one, kcts and kwd go by the sources'
    words and quantities. cad is not steered by a guide, which then only scores its tokens.
    """

    def __init__(
        self,
        model: ModelSpec,
        method: str = "kcts",
        *,
        guide: GuideSpec = None,
        options: DecodingOptions | None = None,
        library: Library | None = None,
        system: str | None = None,
        prompts: Prompts | None = None,
        max_tokens: int | None = None,
    ) -> None:
        if method not in METHODS:
            raise InputError(f"{method!r} is no way to decode. Choose from {', '.join(METHODS)}.")
        if not isinstance(options := options or DecodingOptions(), DecodingOptions):
            raise InputError("Give options for decoding as troth.draft.decoding.DecodingOptions.")
        options.require_used_by(method)
        self._model, self._cache = _local(model, method)
        from troth.draft.decoding.writing import Writer

        network = self._model.network
        self._writer = Writer(
            network, method, load_guide(guide, network, self._model.name), options
        )
        self._guide = self._writer.guide.describe()
        _require_match(method, self._guide["name"], self._model.name)
        wording = with_replacements(plain.PROMPTS, prompts)
        self._prompter = Prompter(self._model, wording, max_tokens, system)
        self._library = library or Library()

    def describe(self) -> dict[str, Any]:
        method = self._writer.method
        own = {"name": method, "guide": self._guide, **self._writer.options.describe(method)}
        return own | self._prompter.describe() | self._library.describe()

    async def draft(self, row: Row, run: Run) -> Row:
        method = self._writer.method
        if not row.question or not row.question.strip():
            raise StepError("the row has no question")
        if not self._library.covers(row):
            raise InputError(
                f"{method} keeps to sources, and there are none; add --source or --index"
            )
        if row.schema is not None:
            raise InputError(f"{method} writes prose and cannot follow a schema; use --draft plain")
        finder = Finder(self._library, row, run)
        found = await finder.find(row.question)
        row = replace(row, sources=finder.sources)
        if not found:
            run.record(plain.Draft(text=DONT_KNOW))
            return replace(row, answer=DONT_KNOW)
        shown, task = await asyncio.to_thread(self._fitted, row, found, run)
        messages = self._messages(row, shown)
        reply = await self._reply(task, messages, run)
        if not (text := unfenced(reply.text.strip())):
            raise ModelError("the model's reply was empty")
        if reply.problem == "cut_off":
            run.hold("drafting did not finish: the model's reply was cut off")
        run.record(plain.Draft(text=text, sources=list(dict.fromkeys(one.id for one in shown))))
        if reply.tokens:
            run.record(_scored(reply, method, self._guide["name"]))
        return replace(row, answer=text, messages=messages)

    def _messages(self, row: Row, shown: Sequence[Source]) -> tuple[Message, ...]:
        values = {"sources": as_text(shown), "question": row.question or ""}
        prompter = self._prompter
        return prompter.prompts["draft-sources"].messages(values, prompter.system, row.history)

    def _fitted(
        self, row: Row, found: Sequence[Source], run: Run
    ) -> tuple[Sequence[Source], "Task"]:
        """The sources that the model's window has room for, and the task of writing from them."""
        from troth.draft.decoding.writing import Task

        network, wanted = self._model.network, self._prompter.max_tokens or MAX_TOKENS
        guide_prompt = getattr(self._writer.guide, "prompt", lambda sources: ())
        room = network.window - (min(wanted, network.window // 4) if network.is_causal else 0)

        def size(shown: Sequence[Source]) -> int:
            prompt = network.encode(self._messages(row, shown))
            return max(len(prompt), len(guide_prompt(as_text(shown))))

        if (taken := size(found)) > room:
            found = narrowed(found, row.question or "", lambda shown: size(shown) <= room)
            if not found:
                raise ContextOverflowError(
                    f"the question and earlier turns take {size(()):,} of the {room:,} tokens "
                    f"that {self._model.name} can be given, which leaves no room for the sources"
                )
            run.warn(_NARROWED)
            taken = size(found)
        messages = self._messages(row, found)
        return found, Task(
            network.encode(messages),
            network.encode(self._messages(row, ())) or network.end_ids[:1],
            as_text(found),
            row.question or "",
            min(wanted, network.window - (taken if network.is_causal else 2)),
            may_abstain=DONT_KNOW.rstrip(".") in "".join(turn.content for turn in messages),
        )

    async def _reply(self, task: "Task", messages: tuple[Message, ...], run: Run) -> Reply:
        model: Model = _Call(self._model, self._writer, task, self.describe())
        # One function cannot be told from another by its name.
        if self._cache is not None and not self._guide["name"].startswith("function:"):
            model = CachedModel(model, self._cache.folder)
        return (await model.generate(Request(messages, temperature=0.0), run))[0]


@dataclass(frozen=True)
class _Call:
    """One task as a `Model`, so that the reply cache can keep its result."""

    model: HFModel
    writer: "Writer"
    task: "Task"
    settings: dict[str, Any]

    @property
    def name(self) -> str:
        return self.model.name

    @property
    def identity(self) -> str:
        return json.dumps([self.model.identity, self.settings, asdict(self.task)])

    async def generate(self, request: Request, run: Run) -> list[Reply]:
        from troth.models.hf.tree import can_cache

        reply = await self.model.alone(partial(self.writer.write, self.task), run)
        if not can_cache(self.model.network.module):
            run.warn(_UNCACHED)
        run.usage.prompt_tokens += len(self.task.prompt)
        run.usage.completion_tokens += len(reply.tokens or ())
        return [reply]


def _local(spec: ModelSpec, method: str) -> tuple[HFModel, CachedModel | None]:
    """The model in this process that `spec` names, and the cache around it."""
    remote = isinstance(spec, str) and not spec.startswith("hf:")
    model = None if remote else load_model(spec)
    cache = model if isinstance(model, CachedModel) else None
    if isinstance(model := cache.model if cache else model, HFModel):
        return model, cache
    raise InputError(
        f"--draft {method} steers each token, so it needs a model in this process (--model "
        f"hf:ORG/NAME), which {spec if model is None else model.name} is not. What works with "
        "any model: --draft quote to pick the best of several answers, --revise repair to fix an "
        "answer from its sources, and --revise cove."
    )


def _require_match(method: str, guide: str, model: str) -> None:
    wanted = {"kwd": "ripa", "fudge": "fudge", "nado": "nado"}.get(method)
    trained = guide in LABELS
    if wanted is None or guide == wanted or not (trained or (guide == "words" and method != "kwd")):
        return
    fits = "kwd" if guide in ("ripa", "words") else guide
    has = f"This guide has {guide} labels" if trained else "There is no --guide"
    raise InputError(
        f"{has}, and --draft {method} needs one with {wanted} labels. Use --draft {fits} or kcts, "
        f"or train one: troth train ripa ROWS --model {model} --labels {wanted} -o DIR"
    )


def _scored(reply: Reply, method: str, guide: str) -> Tokens:
    text, lead = reply.text.strip(), len(reply.text) - len(reply.text.lstrip())
    tokens, turn = [], None
    for token in reply.tokens or ():
        start, end = (min(max(at - lead, 0), len(text)) for at in (token.start, token.end))
        score = round(math.exp(token.logprob), 4)
        tokens.append(ScoredToken(start=start, end=end, groundedness=score))
        turn = None if score >= GROUNDED else start if turn is None else turn
    return Tokens(method=method, guide=guide, text=text, tokens=tokens, turn=turn)
