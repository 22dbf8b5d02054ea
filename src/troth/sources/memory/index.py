"""Keeps one ranker's index in step with the store, in memory and in a file beside the entries."""

import threading
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from scipy import sparse

from troth.errors import SetupError
from troth.io.atomic import replacing
from troth.sources.memory.entries import Entry, Hit, question_key
from troth.sources.memory.rankers import RANKERS
from troth.sources.memory.store import INDEXES, State, Store
from troth.sources.memory.terms import Array, Arrays

_GROWTH = 0.1  # a ranker learns again once the memory has grown by this share
_UNSAVED = 500  # newer entries that each process encodes for itself; more are written to the file
_BATCH = 5000
_SPARSE = ("data", "indices", "indptr", "shape")


@dataclass(frozen=True)
class _Built:
    """`parts` hold the entries in order: those in the file, and then any newer ones."""

    era: str
    fitted: int  # entries that the model was fitted on
    model: Arrays
    parts: tuple[Arrays, ...]

    @property
    def last(self) -> int:
        return int(self.parts[-1]["numbers"][-1])


class Index:
    """Thread-safe. A search sees every entry that was stored before it began."""

    def __init__(self, store: Store, name: str) -> None:
        self._store, self._ranker = store, RANKERS[name]
        self._path = store.folder / INDEXES / f"{name}.npz"
        self._built: _Built | None = None
        self._lock = threading.Lock()

    def search(self, query: str, limit: int, *, asked: str, exclude_same: bool) -> list[Hit]:
        """`asked` is the question itself, where `query` is an altered form of it."""
        if (built := self.current()) is None:
            return []
        prepared = self._ranker.query(built.model, query)
        scores = np.concatenate([self._ranker.scores(prepared, part) for part in built.parts])
        numbers, keys, sure = (
            np.concatenate([part[name] for part in built.parts])
            for name in ("numbers", "keys", "confirmed")
        )
        same = keys == np.uint64(int(question_key(asked), 16))
        if exclude_same:
            scores[same] = -np.inf
        elif self._ranker is RANKERS["structure"] and same.any():
            scores[same] += scores.max() - scores[same].min() + 1  # its own solution fits best
        chosen = []
        for place in _best_of_each(scores, keys, limit):
            # Of one question's rationales, a confirmed one is shown before a closer one.
            confirmed = np.flatnonzero((keys == keys[place]) & sure)
            shown = confirmed[scores[confirmed].argmax()] if len(confirmed) else place
            chosen.append((int(numbers[shown]), round(float(scores[place]), 4)))
        entries = self._store.at([number for number, _ in chosen])
        return [
            Hit.model_validate(entries[number].model_dump() | {"score": score})
            for number, score in chosen
            if number in entries
        ]

    def current(self) -> _Built | None:
        """None for an empty memory."""
        with self._lock:
            state = self._store.state()
            if not _serves(self._built, state):
                self._built = self._load(state) or self._build(state)
            if self._built is not None and self._built.last < state.last:
                self._built = self._extended(self._built)
            return self._built

    def _build(self, state: State) -> _Built | None:
        numbered = list(self._store.numbered())
        if not numbered:
            return None
        model = self._ranker.fit([entry for _, entry in numbered])
        part = _joined(list(self._encoded(model, numbered)))
        return self._saved(_Built(state.era, len(numbered), model, (part,)))

    def _extended(self, built: _Built) -> _Built:
        saved, *newer = built.parts
        newer += self._encoded(built.model, list(self._store.numbered(built.last)))
        if sum(len(part["numbers"]) for part in newer) > _UNSAVED:
            return self._saved(replace(built, parts=(_joined([saved, *newer]),)))
        return replace(built, parts=(saved, _joined(newer))) if newer else built

    def _encoded(self, model: Arrays, numbered: Sequence[tuple[int, Entry]]) -> Iterator[Arrays]:
        for start in range(0, len(numbered), _BATCH):
            numbers, entries = zip(*numbered[start : start + _BATCH], strict=True)
            yield self._ranker.encode(model, entries) | {
                "numbers": np.array(numbers),
                "keys": np.array([int(question_key(e.question), 16) for e in entries], np.uint64),
                "confirmed": np.array([entry.confirmed for entry in entries]),
            }

    def _saved(self, built: _Built) -> _Built:
        about = {"version": self._ranker.version, "era": built.era, "fitted": built.fitted}
        arrays: Arrays = about | _flat("model", built.model) | _flat("part", built.parts[0])
        # A small index is mostly the empty places of its hash tables; a large one must load fast.
        save = np.savez_compressed if len(built.parts[0]["numbers"]) <= _BATCH else np.savez
        # A read-only memory is searched all the same.
        with suppress(SetupError, OSError):
            with replacing(self._path) as draft, draft.open("wb") as file:
                save(file, **arrays)
            if self._store.state().era != built.era:  # something was forgotten meanwhile
                self._path.unlink()
        return built

    def _load(self, state: State) -> _Built | None:
        """A file that is missing, damaged or out of date counts as none."""
        try:
            arrays = _read(self._path)
            if arrays["version"] != self._ranker.version:
                return None
            model, part = _nested("model", arrays), _nested("part", arrays)
            built = _Built(str(arrays["era"]), int(arrays["fitted"]), model, (part,))
            # The entries may be an older copy put back, which then grew another way.
            newest = self._store.at([built.last])[built.last]
            belongs = int(question_key(newest.question), 16) == int(part["keys"][-1])
            return built if belongs and _serves(built, state) else None
        except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile):
            return None


def _serves(built: _Built | None, state: State) -> bool:
    if built is None or built.era != state.era:
        return False
    return not built.model or state.size <= built.fitted * (1 + _GROWTH)


def _best_of_each(scores: Array, keys: Array, limit: int) -> Iterator[int]:
    """The places of the best entries, one for each question. Of equals, the oldest comes first."""
    scores = scores.copy()
    for _ in range(limit):
        place = int(scores.argmax())
        if scores[place] == -np.inf:
            return
        yield place
        scores[keys == keys[place]] = -np.inf


def _joined(parts: Sequence[Arrays]) -> Arrays:
    """Sparse arrays end up by column, as a search reads them."""
    return {
        name: sparse.vstack([part[name].tocsr() for part in parts]).tocsc()
        if sparse.issparse(first)
        else np.concatenate([part[name] for part in parts])
        for name, first in parts[0].items()
    }


def _read(path: Path) -> Arrays:
    with path.open("rb") as file, np.load(file, allow_pickle=False) as stored:
        return dict(stored)


def _flat(group: str, arrays: Arrays) -> Arrays:
    flat: Arrays = {}
    for name, array in arrays.items():
        if sparse.issparse(array):
            flat |= {f"{group}.{name}.{piece}": getattr(array, piece) for piece in _SPARSE}
        else:
            flat[f"{group}.{name}"] = array
    return flat


def _nested(group: str, flat: Arrays) -> Arrays:
    arrays = {}
    for name in {key.split(".")[1] for key in flat if key.startswith(f"{group}.")}:
        if (key := f"{group}.{name}") in flat:
            arrays[name] = flat[key]
        else:
            *pieces, shape = (flat[f"{key}.{piece}"] for piece in _SPARSE)
            arrays[name] = sparse.csc_matrix(tuple(pieces), tuple(shape))
            arrays[name].check_format()
    return arrays
