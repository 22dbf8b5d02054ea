"""Drafts one JSON object from a document. A long document is read in parts, which are merged."""

import asyncio
import hashlib
import json
from collections.abc import Awaitable, Iterable
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from troth import limits
from troth.draft.extract_merge import Conflict, Merger, part_schema
from troth.errors import ContextOverflowError, InputError, ModelError, StepError
from troth.measure.fields import Shape
from troth.models.base import Model, Reply, Request
from troth.models.prompts import FENCE_RULE, chat, fence, fill, read_json
from troth.models.schemas import validate
from troth.protocols import Row, Run, Sample
from troth.report import Step
from troth.sources.passages import split_passages

T = TypeVar("T")

PROMPT = """\
{document}

Fill in these fields from the document above, as JSON:
{fields}

Use only what the document says, in its own words where you can. Where it gives no value, \
write null or an empty list; never guess."""

PART_CHARS = 12_000
PARTS_DIFFER = "parts of the document gave different values for"
_OVERLAP = 300  # so that a fact at the edge of a part is whole in one of the two
_SMALLEST_PART = 400
_TEMPERATURE = 0.7  # of the samples


class InvalidOutputError(ModelError):
    """What the model wrote does not fit the schema."""

    code = "failed.schema"


class PartStep(Step):
    """What the model wrote for the stretch of the document from `start` to `end`."""

    kind: str = "extract_part"
    start: int
    end: int
    reply: str


class MergeStep(Step):
    kind: str = "extract_merge"
    parts: int
    conflicts: list[Conflict]


@dataclass(frozen=True)
class _Part:
    text: str
    request: Request
    value: Any


@dataclass(frozen=True)
class Extractor:
    """A `Drafter`. It also draws `samples` further extractions, for the fields' consistency.

    `prompt` has the places {document} and {fields}. `validator` is a pydantic model whose own
    validators must pass too. A part that overflows the model's window is cut smaller.
    """

    model: Model
    schema: dict[str, Any]
    samples: int = 5
    part_chars: int = PART_CHARS
    system: str | None = None
    prompt: str = PROMPT
    validator: type[BaseModel] | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        if not 0 <= self.samples <= limits.SAMPLES:
            raise InputError(f"samples is {self.samples}; choose from 0 to {limits.SAMPLES:,}.")
        if self.part_chars < _SMALLEST_PART:
            raise InputError(f"A part has at least {_SMALLEST_PART} characters.")
        fill(self.prompt, document="", fields="")

    def describe(self) -> dict[str, Any]:
        wording = json.dumps([self.prompt, self.system, self.schema], sort_keys=True)
        return {
            "name": "extract",
            "model": self.model.name,
            "prompt": hashlib.sha256(wording.encode()).hexdigest()[:12],
            "samples": self.samples,
            "part_chars": self.part_chars,
        }

    async def draft(self, row: Row, run: Run) -> Row:
        document = "\n\n".join(source.text for source in row.sources)
        if not document.strip():
            raise _NoDocumentError("the document has no text")
        for source in row.sources:
            if not source.text.strip():
                run.hold(f"{source.id} is a picture with no text, and was not read")
        parts = await self._read(document, 0, self.part_chars, run, whole=True)
        merger = Merger()
        value = self._joined([part.value for part in parts], parts, merger)
        if len(parts) > 1:
            run.record(MergeStep(parts=len(parts), conflicts=merger.conflicts))
        answer = self._valid(value)
        for conflict in merger.conflicts:
            run.hold(f"{PARTS_DIFFER} {conflict.path or '/'}")
        samples = await self._samples(parts, run) if self.samples else ()
        sources = tuple(source for source in row.sources if source.text.strip())
        return replace(row, answer=answer, sources=sources, schema=self.schema, samples=samples)

    async def _read(self, text: str, offset: int, size: int, run: Run, whole: bool) -> list[_Part]:
        spans = list(split_passages(text, size, _OVERLAP))
        whole = whole and len(spans) == 1
        read = await _all(self._part(text[a:b], offset + a, run, whole) for a, b in spans)
        return [part for parts in read for part in parts]

    async def _part(self, text: str, offset: int, run: Run, whole: bool) -> list[_Part]:
        name = "document" if whole else "part of the document"
        fields = "\n".join(_outline(Shape(self.schema, self.schema))) or "(see the schema)"
        system = f"{self.system}\n\n{FENCE_RULE}" if self.system else FENCE_RULE
        request = Request(
            chat(fill(self.prompt, document=fence(name, text), fields=fields), system),
            schema=self.schema if whole else part_schema(self.schema),
        )
        try:
            reply = (await self.model.generate(replace(request, temperature=0), run))[0]
        except ContextOverflowError:
            if len(text) // 2 < _SMALLEST_PART:
                raise
            return await self._read(text, offset, len(text) // 2, run, whole=False)
        run.record(PartStep(start=offset, end=offset + len(text), reply=reply.text))
        return [_Part(text, request, _parsed(reply))]

    def _joined(self, values: list[Any], parts: list[_Part], merger: Merger) -> Any:
        if len(parts) == 1:
            return values[0]
        found = [(value, part.text) for value, part in zip(values, parts, strict=True)]
        return merger.merge(found, Shape(self.schema, self.schema))

    def _valid(self, value: Any) -> str:
        if problems := validate(value, self.schema):
            more = f", and {len(problems) - 3} more" if len(problems) > 3 else ""
            raise InvalidOutputError(
                f"the output does not fit the schema ({'; '.join(problems[:3])}{more})"
            )
        try:
            answer = json.dumps(value, ensure_ascii=False, allow_nan=False)
            answer.encode()  # an escape in the reply may have left half a character
            if self.validator is not None:
                self.validator.model_validate_json(answer)
            limits.require_within(len(answer), limits.ANSWER_CHARS, "characters of output")
        except ValidationError as error:
            first = error.errors()[0]
            place = "/" + "/".join(map(str, first["loc"]))
            raise InvalidOutputError(
                f"the output is not valid ({place}: {first['msg']})"
            ) from error
        except ValueError as error:
            raise InvalidOutputError(f"the output cannot be used: {error}") from error
        return answer

    async def _samples(self, parts: list[_Part], run: Run) -> tuple[Sample, ...]:
        """The nth sample of the document is the merger of the nth sample of each part."""
        requests = [
            replace(part.request, n=self.samples, temperature=_TEMPERATURE) for part in parts
        ]
        try:
            replies = await _all(self.model.generate(request, run) for request in requests)
        except StepError as error:
            run.hold(f"consistency was not measured, because sampling failed: {error}")
            return ()
        samples = []
        for draw in zip(*replies, strict=False):
            try:
                value = self._joined([_parsed(reply) for reply in draw], parts, Merger())
                samples.append(Sample(self._valid(value)))
            except ModelError:
                continue
        if not samples:
            run.hold("consistency was not measured, because no sample fitted the schema")
        elif len(samples) < self.samples:
            run.warn(f"Consistency rests on {len(samples)} usable samples of {self.samples}.")
        return tuple(samples)


class _NoDocumentError(StepError):
    code = "cannot_judge.no_sources"


def _parsed(reply: Reply) -> Any:
    text = reply.text if reply.problem == "off_schema" else reply.usable_text()
    try:
        return read_json(text)
    except ModelError as error:
        raise InvalidOutputError(str(error)) from error


def _outline(shape: Shape, within: tuple[int, ...] = ()) -> Iterable[str]:
    """A server that enforces a schema may not show it to the model, so the prompt does."""
    if id(shape.node) in within:
        return
    for name, inner in (shape.properties or shape.item.properties).items():
        about = inner.description or inner.item.description
        yield f"{'  ' * len(within)}- {name}" + (f": {about}" if about else "")
        yield from _outline(inner, (*within, id(shape.node)))


async def _all(work: Iterable[Awaitable[T]]) -> list[T]:
    """Like `gather`, but the first failure stops the rest, which would be paid for and not used."""
    tasks = [asyncio.ensure_future(one) for one in work]
    try:
        return await asyncio.gather(*tasks)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
