"""Keeps the encoder's readings on disk, so that training resumes and refits in minutes."""

import hashlib
import json
import sqlite3
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from safetensors.numpy import load, save

from troth.models.entailment import Entailment, Reading

_CHUNK = 64


def cached_readings(
    encoder: Entailment,
    pairs: Sequence[tuple[str, str]],
    folder: Path,
) -> list[Reading]:
    folder.mkdir(parents=True, exist_ok=True)
    readings: list[Reading] = []
    with closing(sqlite3.connect(folder / f"{encoder.build}.sqlite", timeout=600)) as store:
        store.execute("CREATE TABLE IF NOT EXISTS readings (pair BLOB PRIMARY KEY, reading BLOB)")
        for start in range(0, len(pairs), _CHUNK):
            chunk = pairs[start : start + _CHUNK]
            keys = {pair: hashlib.sha256(json.dumps(pair).encode()).digest() for pair in chunk}
            found = {}
            for pair, key in keys.items():
                for (stored,) in store.execute(
                    "SELECT reading FROM readings WHERE pair = ?", [key]
                ):
                    found[pair] = Reading(**load(stored))
            new = [pair for pair in keys if pair not in found]
            found.update(zip(new, encoder.read(new), strict=True))
            with store:
                store.executemany(
                    "INSERT OR IGNORE INTO readings VALUES (?, ?)",
                    [(keys[pair], save(vars(found[pair]))) for pair in new],
                )
            readings += [found[pair] for pair in chunk]
    return readings
