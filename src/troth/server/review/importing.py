"""Loads a file of reports into the store."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

from troth.errors import InputError
from troth.io.reports import read_reports
from troth.io.tables import file_name
from troth.report import Report
from troth.server.store import Entry, Store
from troth.views.wording import counted, has_text

_BYTES_AT_ONCE = 2**20  # one transaction; a live server's writes wait for it


@dataclass
class Imported:
    reports: int = 0
    added: int = 0
    doubtful: int = 0
    audits: int = 0
    without_text: int = 0
    without_sources: int = 0

    def summary(self) -> str:
        said = f"Added {self.added:,} of {counted(self.reports, 'report')}"
        if self.added:
            said += f": {self.doubtful:,} to review and {counted(self.audits, 'audit')}"
        again = self.reports - self.added
        return f"{said}." + (f" Already here: {again:,}." if again else "")

    def warnings(self) -> list[str]:
        found = []
        if self.without_text:
            found.append(f"No text is kept of {self.without_text:,}, so they cannot be reviewed.")
        if self.without_sources:
            found.append(
                f"Reviewers will not see the sources of {self.without_sources:,}, since CSV leaves "
                "sources out. Write reports as .jsonl or .parquet to keep them."
            )
        return found


def import_reports(store: Store, path: Path, batch: str, audit: float = 0.0) -> Imported:
    """The whole file is read before any of it is stored, so a bad row adds nothing.

    An import that is cut short is finished by running it again.
    """
    if not 0 <= audit <= 1:
        raise InputError(f"The audit share is {audit!r}; it must be from 0 to 1.")
    result = Imported()
    with TemporaryFile() as spool:
        for report in read_reports(path):
            result.reports += 1
            result.without_text += store.no_text or not has_text(report)
            result.without_sources += not report.sources and any(c.evidence for c in report.claims)
            spool.write(report.to_json().encode() + b"\n")
        if not result.reports:
            raise InputError(f"{file_name(path)} has no reports.")
        for reports in _parts(spool):
            entries = (Entry(report, origin="import", batch=batch) for report in reports)
            for state, blind in store.save_new(entries, audit=audit):
                result.added += 1
                result.audits += blind
                result.doubtful += state == "open" and not blind
    return result


def _parts(spool: IO[bytes]) -> Iterator[list[Report]]:
    spool.seek(0)
    while lines := spool.readlines(_BYTES_AT_ONCE):
        yield [Report.model_validate(json.loads(line)) for line in lines]
