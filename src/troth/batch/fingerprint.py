"""Hashes of what a job's reports depend on, so that a resumed job is the same job."""

import hashlib
import json
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from troth.errors import InputError

_PIPELINE = "the weights, the prompts or the release of Troth"


def fingerprint(
    files: Iterable[Path], flags: Mapping[str, Any], described: dict[str, Any]
) -> dict[str, str] | None:
    """A hash for each file, for each flag and for the pipeline, under a name fit for a message.

    None if a file is a pipe, which cannot be read twice.
    """
    files = list(dict.fromkeys(files))
    if any(map(is_stream, files)):
        return None
    together = hashlib.sha256()
    for path in files:
        together.update(f"{digest_of(path)}\n".encode())
    return {
        "the input": together.hexdigest(),
        **{flag: _hashed(_placeless(value)) for flag, value in flags.items()},
        _PIPELINE: _hashed(described),
    }


def require_same(before: Mapping[str, str], now: Mapping[str, str], output: Path) -> None:
    changed = [name for name in {**before, **now} if before.get(name) != now.get(name)]
    if len(changed) > 1 and _PIPELINE in changed:
        changed.remove(_PIPELINE)  # it follows from the others
    if changed:
        raise InputError(
            f"Cannot go on with {output}: since that job began, {' and '.join(changed)} changed. "
            "Undo that, or leave out --resume and --retry-unchecked to start again."
        )


def is_stream(path: Path) -> bool:
    return str(path) == "-" or (path.exists() and not path.is_file() and not path.is_dir())


def digest_of(path: Path) -> str | None:
    """None for a file that cannot be read."""
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return None


def _placeless(value: Any) -> Any:
    """A job may be resumed from another folder, so a path counts only by its last part."""
    if isinstance(value, list | tuple):
        return [_placeless(one) for one in value]
    if isinstance(value, str | Path) and os.path.exists(value):  # noqa: PTH110 (may be long text)
        return Path(os.path.abspath(value)).name  # noqa: PTH100
    return value


def _hashed(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()
