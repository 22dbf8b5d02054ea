"""The trainer's folder: the work of each stage, and in the end the tuned model.

tuning.json     the format, and the settings behind what each stage wrote
samples.jsonl   one line a prompt, with its sampled answers
scores.jsonl    one line a prompt, with each answer's QUIP and length
pairs.jsonl     the preference pairs
checkpoints/    only while training is unfinished
adapter/        the LoRA weights alone
config.json, model.safetensors, ...   the model with the adapter merged in
"""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Generic, TypeVar

from filelock import FileLock, Timeout
from pydantic import Field, ValidationError

from troth.errors import InputError, SetupError
from troth.io.atomic import write_text, writing
from troth.models.hf.network import TUNING_RECORD
from troth.report import Record

FORMAT = 1
_LOCK = "tuning.lock"

R = TypeVar("R", bound=Record)


class _Manifest(Record):
    format: int
    stages: dict[str, dict[str, Any]] = Field(default_factory=dict)


class Folder:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.pairs = root / "pairs.jsonl"
        self.checkpoints = root / "checkpoints"
        self._record = root / TUNING_RECORD
        self._manifest = _read(self._record) if self._record.exists() else _Manifest(format=FORMAT)

    def noted(self, stage: str) -> dict[str, Any]:
        return self._manifest.stages.get(stage, {})

    def note(self, stage: str, facts: dict[str, Any]) -> None:
        if facts != self.noted(stage):
            self._manifest.stages[stage] = facts
            write_text(self._record, self._manifest.model_dump_json(indent=2) + "\n")


@contextmanager
def working_in(root: Path) -> Iterator[Folder]:
    """Holds the folder's lock. It must be new, empty, or one that the trainer began."""
    with writing(root):
        begun = (root / TUNING_RECORD).exists() or (root / _LOCK).exists()
        if root.exists() and not begun and (not root.is_dir() or any(root.iterdir())):
            raise InputError(f"{root} holds something else. Name a new or empty folder with -o.")
        root.mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock(root / _LOCK, timeout=0).acquire()
        except Timeout:
            raise SetupError(f"Another `troth train quotes` is working in {root}.") from None
    with lock:
        yield Folder(root)


class Journal(Generic[R]):
    """A file that gains one line for each piece of finished work."""

    def __init__(self, path: Path, kind: type[R]) -> None:
        self._path, self._kind = path, kind
        self._mended = False

    def __iter__(self) -> Iterator[R]:
        for number, line in enumerate(self._whole_lines(), 1):
            try:
                if line.strip():
                    yield self._kind.model_validate_json(line)
            except ValidationError:
                raise InputError(
                    f"Line {number} of {self._path} is damaged. Delete it, and it is made again."
                ) from None

    def append(self, record: R) -> None:
        with writing(self._path), self._path.open("ab") as file:
            if not self._mended:  # a run that was killed may have left half a line
                file.truncate(sum(map(len, self._whole_lines())))
                self._mended = True
            file.write(record.model_dump_json().encode() + b"\n")

    def _whole_lines(self) -> Iterator[bytes]:
        if self._path.exists():
            with self._path.open("rb") as file:
                yield from (line for line in file if line.endswith(b"\n"))


def digest(*values: Any) -> str:
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:24]


def _read(path: Path) -> _Manifest:
    try:
        manifest = _Manifest.model_validate_json(path.read_bytes())
    except (OSError, ValidationError):
        raise InputError(f"{path} cannot be read as the record of `troth train quotes`.") from None
    if manifest.format > FORMAT:
        raise InputError(f"{path} is format {manifest.format}; upgrade Troth to go on with it.")
    return manifest
