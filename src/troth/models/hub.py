"""Finds pretrained files: on this machine if they are there, else from the Hugging Face Hub."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from platformdirs import user_cache_path

from troth.errors import SetupError


@dataclass(frozen=True)
class Snapshot:
    folder: Path
    revision: str


def cache_dir() -> Path:
    """Where Troth keeps what it can rebuild. `TROTH_CACHE` moves it."""
    return Path(os.environ.get("TROTH_CACHE") or user_cache_path("troth"))


def fetch(repo: str, files: Sequence[str], revision: str | None = None) -> Snapshot:
    """Download `files` once. When they are in the Hub's cache, no connection is opened."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    paths = []
    for name in files:
        path = try_to_load_from_cache(repo, name, revision=revision)
        if not isinstance(path, str):
            try:
                path = hf_hub_download(repo, name, revision=revision)
            except Exception as error:  # the client passes on errors of several HTTP libraries
                cause = str(error).partition("\n")[0]
                raise SetupError(f"Could not download {name} of {repo}: {cause}") from error
        paths.append(Path(path))
    folder = paths[0].parents[len(Path(files[0]).parts) - 1]
    return Snapshot(folder, folder.name)
