"""Keeps replies on disk, so that a second run costs nothing."""

import asyncio
import hashlib
import json
import os
import weakref
from collections import Counter
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from troth.errors import InputError, SetupError
from troth.io.atomic import write_text
from troth.models.base import Model, Reply, Request, Token
from troth.protocols import Run

FORMAT = 1


class CachedModel:
    """`model`, with each reply kept as a JSON file under `folder`. Prompts are kept only as hashes.

    When one run sends the same sampling request twice it wants two different replies, so each
    repeat has its own entry. Failed, empty and incomplete results are not kept.
    """

    def __init__(self, model: Model, folder: str | os.PathLike[str]) -> None:
        self.model = model
        self.folder = Path(folder).expanduser()
        self._asked: dict[int, Counter[str]] = {}  # by the id of a live run
        if model.name.startswith("function:") and "<" in model.name:
            raise InputError(
                f"A cache cannot tell {model.name} from other functions. "
                'Name it: FunctionModel(function, name="my-model").'
            )
        try:
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise SetupError(
                f"The cache needs a folder, and {folder} cannot be one: {error.strerror}."
            ) from None

    @property
    def name(self) -> str:
        return self.model.name

    @property
    def concurrency(self) -> int | None:
        return getattr(self.model, "concurrency", None)

    async def generate(self, request: Request, run: Run) -> list[Reply]:
        path = self._path(request, run)
        if (kept := _read(path)) is not None:
            replies, warnings = kept
            run.usage.cached_calls += 1
        else:
            inner = replace(run, warnings=[], held=[])  # shares the budget, usage and steps
            try:
                replies = await self.model.generate(request, inner)
            finally:
                run.held += inner.held
            warnings = inner.warnings
            whole = len(replies) == request.n and not inner.held
            if whole and any(reply.problem != "empty" for reply in replies):
                await _write(path, replies, warnings, run)
        for warning in warnings:
            run.warn(warning)
        return replies

    def _path(self, request: Request, run: Run) -> Path:
        identity = getattr(self.model, "identity", self.model.name)
        key = hashlib.sha256(json.dumps([FORMAT, identity, asdict(request)]).encode()).hexdigest()
        repeat = 0
        if request.seed is None and request.temperature != 0:
            if id(run) not in self._asked:
                self._asked[id(run)] = Counter()
                weakref.finalize(run, self._asked.pop, id(run), None)
            repeat = self._asked[id(run)][key]
            self._asked[id(run)][key] += 1
        return self.folder / key[:2] / f"{key}-{repeat}.json"


def _read(path: Path) -> tuple[list[Reply], list[str]] | None:
    """A damaged entry is a miss, and is written again."""
    try:
        entry = json.loads(path.read_bytes())
        if entry["format"] != FORMAT or not entry["replies"]:
            return None
        replies = [
            Reply(kept["text"], kept["problem"], _tokens(kept["tokens"]), kept["reasoning"])
            for kept in entry["replies"]
        ]
        return replies, entry["warnings"]
    except (OSError, ValueError, KeyError, TypeError):
        return None


def _tokens(kept: list[dict[str, Any]] | None) -> tuple[Token, ...] | None:
    if kept is None:
        return None
    return tuple(
        Token(t["start"], t["end"], t["logprob"], tuple(map(tuple, t["alternatives"])))
        for t in kept
    )


async def _write(path: Path, replies: list[Reply], warnings: list[str], run: Run) -> None:
    entry = {"format": FORMAT, "replies": [asdict(r) for r in replies], "warnings": warnings}
    try:
        await asyncio.to_thread(write_text, path, json.dumps(entry) + "\n")
    except SetupError as error:  # the replies are paid for, so a full disk must not lose them
        run.warn(f"a reply could not be cached: {error}")
