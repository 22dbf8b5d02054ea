"""The folder in which a job keeps its state: `.NAME.job`, beside the output NAME.

    job.json        the format, hashes of the input and settings, and the outcome once there is one
    reports.jsonl   the reports so far, in order
    earlier.jsonl   the reports of the pass before, while its failures are being redone
    calls.db        the ledger of model calls
    draft/          the output, while it is being made
    lock            held by the run that is writing

Every change is one append, one rename or one transaction, so a kill leaves a state to go on from.
"""

import hashlib
import json
import shutil
from pathlib import Path

from pydantic import ValidationError

from troth.errors import InputError
from troth.io import atomic
from troth.report import Record

FORMAT = 1


class Outcome(Record):
    digest: str  # of the output
    rows: int
    failed: int = 0
    retriable: int = 0
    status: int = 0  # of the command


class Partial(Record):
    """The copy of the reports so far that a stopped run left beside the output."""

    name: str
    size: int


class State(Record):
    format: int = FORMAT
    fingerprint: dict[str, str] | None = None  # None where the input cannot be read again
    outcome: Outcome | None = None
    partial: Partial | None = None


class Folder:
    def __init__(self, output: Path) -> None:
        name = output.name
        if len(name.encode(errors="replace")) > 200:  # a name may have 255 bytes
            name = hashlib.sha256(name.encode(errors="replace")).hexdigest()
        self.path = output.with_name(f".{name}.job")
        self.record = self.path / "job.json"
        self.reports = self.path / "reports.jsonl"
        self.earlier = self.path / "earlier.jsonl"
        self.calls = self.path / "calls.db"
        self.drafts = self.path / "draft"
        self.lock = self.path / "lock"

    def read(self) -> State | None:
        """None where no job has begun."""
        try:
            found = json.loads(self.record.read_bytes())
            if found["format"] <= FORMAT:
                return State.model_validate(found)
        except FileNotFoundError:
            return None
        except (OSError, ValueError, TypeError, KeyError, ValidationError) as error:
            raise InputError(
                f"{self.record} cannot be read as the record of a job. "
                "Leave out --resume and --retry-unchecked to start again."
            ) from error
        raise InputError(f"{self.path} is job format {found['format']}; upgrade Troth to go on.")

    def write(self, state: State) -> None:
        atomic.write_text(self.record, state.model_dump_json(indent=2) + "\n")

    def clear(self, *keep: Path) -> None:
        """The record goes first, so that what a kill leaves of the rest is never resumed."""
        for path in [self.record, *self.path.iterdir()]:
            if path.is_dir():
                shutil.rmtree(path)
            elif path not in (self.lock, *keep):
                path.unlink(missing_ok=True)
