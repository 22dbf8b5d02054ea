"""Finds the files under the paths that a user names, and the name by which each is cited."""

import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from troth.errors import InputError
from troth.sources.documents import is_document
from troth.sources.generations import is_corpus

Skip = Callable[[str, str], None]  # called with a name and the reason


def find_files(paths: Sequence[str | os.PathLike[str]], skip: Skip) -> dict[str, Path]:
    """Files by name. A name is the path from the folder that holds all of `paths`.

    So it does not depend on the working directory, and says nothing of the machine.
    """
    roots = [Path(os.path.abspath(Path(path).expanduser())) for path in paths]  # noqa: PTH100
    for path, root in zip(paths, roots, strict=True):
        if not root.exists():
            raise InputError(f"{path} does not exist.")
    top = Path(os.path.commonpath([root.parent for root in roots]))

    def name(path: Path) -> str:
        return os.fsencode(path.relative_to(top).as_posix()).decode(errors="backslashreplace")

    found = (
        path for root in roots for path in (_walk(root, name, skip) if root.is_dir() else [root])
    )
    return {name(path): path for path in found}


def _walk(folder: Path, name: Callable[[Path], str], skip: Skip) -> Iterator[Path]:
    if is_corpus(folder):
        skip(name(folder), "it is a corpus")
        return
    try:
        entries = sorted(folder.iterdir())
    except OSError as error:
        skip(name(folder), f"it cannot be listed: {error.strerror}")
        return
    for path in entries:
        if path.name.startswith((".", "~$")):  # Office keeps a lock file beside an open document
            skip(name(path), "it is hidden")
        elif path.is_dir() and path.is_symlink():
            skip(name(path), "it is a link to a folder; name it to have it read")
        elif path.is_dir():
            yield from _walk(path, name, skip)
        elif not path.is_file():
            skip(name(path), "it is not a regular file")
        elif is_document(path):
            yield path
        else:
            skip(name(path), "it is not text, Markdown, HTML, a table, PDF or Word (.docx)")
