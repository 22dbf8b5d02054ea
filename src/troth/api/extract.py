"""`troth.extract`: one validated object from a document, with evidence for each field."""

import asyncio
import os
from dataclasses import replace
from os import PathLike
from typing import Any

from pydantic import BaseModel

from troth.api.fitted import as_fitted
from troth.blocking import wait_for
from troth.decide.profile import load_decider
from troth.draft.extract import PART_CHARS, PROMPT, Extractor
from troth.draft.extract_agreement import FieldAgreement, HoldFields
from troth.errors import InputError
from troth.io.sources import as_sources
from troth.measure.absence import AbsenceChecker, reader_for
from troth.measure.checkers import CheckerSpec, load_checker
from troth.measure.confidence import Confidence
from troth.models.load import ModelSpec, load_model
from troth.models.schemas import as_schema
from troth.pipeline import Pipeline
from troth.protocols import Budget, Decider, Row, Run
from troth.report import Report
from troth.sources.documents import read_whole


def extract(
    document: Any,
    schema: Any,
    *,
    model: ModelSpec,
    samples: int = 5,
    checker: CheckerSpec = "full",
    profile: str | PathLike[str] | Decider | None = None,
    system: str | None = None,
    prompt: str = PROMPT,
    part_chars: int = PART_CHARS,
    max_calls: int | None = None,
) -> Report:
    """Fill a schema from a document. The report's `answer` is the object, as JSON text.

    Each field is a claim with its `path`, evidence, consistency and route. Null, false and empty
    values are checked too, by the field's name and its description in the schema. If the output
    does not validate, the report is `unchecked`, `answer` is empty and `steps` has the reply.

    Args:
        document: Text, a `pathlib.Path` (text, HTML, PDF or Word), or a list of a document's pages.
        schema: A JSON schema as a dict or a file's path, or a pydantic model.
        model: A name, a function or a `Model`.
        samples: How many further extractions to compare each field with; 0 for none.
        checker: As for `troth.check`.
        profile: A profile from `troth.calibrate`, its file, or a `Decider`.
        system: Your own instructions to the model.
        prompt: Replaces the wording of the request; it has the places {document} and {fields}.
        part_chars: A longer document is read in parts of this size, which are merged.
        max_calls: A cap on model calls.
    """
    pipeline = extracting(schema, model, samples, checker, profile, system, prompt, part_chars)
    return wait_for(pipeline.run(_row(document), Run(budget=Budget(max_calls))))


async def aextract(
    document: Any,
    schema: Any,
    *,
    model: ModelSpec,
    samples: int = 5,
    checker: CheckerSpec = "full",
    profile: str | PathLike[str] | Decider | None = None,
    system: str | None = None,
    prompt: str = PROMPT,
    part_chars: int = PART_CHARS,
    max_calls: int | None = None,
) -> Report:
    """`extract` for async code. Loading and reading happen off the event loop."""
    pipeline = await asyncio.to_thread(
        extracting, schema, model, samples, checker, profile, system, prompt, part_chars
    )
    row = await asyncio.to_thread(_row, document)
    return await pipeline.run(row, Run(budget=Budget(max_calls)))


def extracting(
    schema: Any,
    model: ModelSpec,
    samples: int = 5,
    checker: CheckerSpec = "full",
    profile: str | PathLike[str] | Decider | None = None,
    system: str | None = None,
    prompt: str = PROMPT,
    part_chars: int = PART_CHARS,
) -> Pipeline:
    """The pipeline behind `extract` and `troth extract`."""
    validator = schema if isinstance(schema, type) and issubclass(schema, BaseModel) else None
    schema, writer = as_schema(schema), load_model(model)
    extractor = Extractor(writer, schema, samples, part_chars, system, prompt, validator)
    measurer = load_checker(as_fitted(checker, writer, profile), writer)
    pipeline = Pipeline(
        [
            AbsenceChecker(measurer, reader_for(measurer, writer)),
            FieldAgreement(Confidence(signals=["consistency"])),
        ],
        draft=extractor,
    )
    return replace(pipeline, decide=HoldFields(load_decider(profile, pipeline.describe())))


def _row(document: Any) -> Row:
    if isinstance(document, PathLike):
        whole = read_whole(document)
        return Row(id=whole.file, sources=whole.sources())
    if isinstance(document, str) and os.path.isfile(document):  # noqa: PTH113
        raise InputError(f"A string is the document's text; for the file, pass Path({document!r}).")
    return Row(sources=as_sources(document))
