"""What benchmarks on a live model share: naming it, a time box, and resuming from a file."""

import argparse
import json
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from troth.models.base import Model
from troth.models.load import load_model


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--model",
        action="append",
        default=[],
        metavar="NAME[=URL]",
        help="a model, and its server if OPENAI_BASE_URL is not that; repeat for more; "
        "with none, the figures come from the rows that --out holds already",
    )
    parser.add_argument("--out", type=Path, required=True, help="a folder; a rerun resumes from it")
    parser.add_argument("--minutes", type=float, default=60, help="shared among the models")


def named_model(spec: str, out: Path) -> Model:
    """One call at a time, so that a local server can reuse the prompt that it has just read."""
    name, _, url = spec.partition("=")
    return load_model(name, base_url=url or None, cache=out / "replies", concurrency=1, timeout=600)


def read_done(path: Path) -> list[dict[str, Any]]:
    """A line that an interrupted run left unfinished has no newline, and is done again."""
    lines = path.read_text("utf-8").split("\n")[:-1] if path.exists() else []
    return [json.loads(line) for line in lines]


def run_for(
    minutes: float,
    model: str,
    rows: Iterable[dict[str, Any]],
    work: Callable[[dict[str, Any]], dict[str, Any]],
    path: Path,
) -> None:
    """Append `work(row)` to `path` for each row that this model has not done, until time is up."""
    done = {one["id"] for one in read_done(path) if one["model"] == model}
    stop = time.monotonic() + 60 * minutes
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a+b") as file:
        file.truncate(path.read_bytes().rfind(b"\n") + 1)
        for row in rows:
            if row["id"] in done:
                continue
            if (started := time.monotonic()) >= stop:
                break
            result = work(row) | {"id": row["id"], "model": model}
            result["seconds"] = round(time.monotonic() - started, 2)
            file.write(json.dumps(result).encode() + b"\n")
            file.flush()
