"""Writes a file so that a reader sees the old one or the whole new one, never a part."""

import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path

from troth.errors import InputError, SetupError


@contextmanager
def replacing(path: str | PathLike[str]) -> Iterator[Path]:
    """Gives a path to write to, which takes the place of `path` if the block ends normally."""
    target = Path(path).resolve()
    draft = draft_beside(target)
    try:
        with writing(path):
            target.parent.mkdir(parents=True, exist_ok=True)
            yield draft
            publish(draft, target)
    finally:
        if draft.exists():
            draft.unlink()


def write_text(path: str | PathLike[str], text: str) -> None:
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8")


def draft_beside(target: Path) -> Path:
    """An unused name in the same folder, so that moving it into place is one step."""
    return target.with_name(f".{secrets.token_hex(4)}.{target.name[-100:]}")


def publish(draft: Path, target: Path) -> None:
    """Move a finished draft into place. A file that was private stays private."""
    with draft.open("rb+") as written:
        os.fsync(written.fileno())
    if target.exists():
        shutil.copymode(target, draft)
    draft.replace(target)


@contextmanager
def writing(path: str | PathLike[str]) -> Iterator[None]:
    """Turns a full disk or a missing permission into an error that names the file."""
    try:
        yield
    except OSError as error:
        raise SetupError(f"Cannot write {path}: {error.strerror or error}.") from error


def require_apart(output: str | PathLike[str], inputs: Iterable[str | PathLike[str]]) -> None:
    """Refuse an output that is one of the inputs, under any name. "-" is standard input."""
    target = Path(output)
    if not target.exists():
        return
    if not target.is_file():
        raise InputError(f"{output} is not a file; give the output a file's name.")
    for one in inputs:
        try:
            read = os.fstat(0) if str(one) == "-" else Path(one).stat()
        except OSError:
            continue
        if os.path.samestat(read, target.stat()):
            raise InputError(f"{output} is also an input; give the output another name.")
