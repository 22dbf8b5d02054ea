"""A run over many rows that can be killed at any moment and finished later."""

import shutil
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from itertools import chain, islice
from pathlib import Path

from filelock import FileLock, Timeout

from troth.batch import interrupts
from troth.batch.fingerprint import digest_of, require_same
from troth.batch.ledger import Ledger
from troth.batch.state import Folder, Outcome, Partial, State
from troth.batch.todo import Done, Rows, Todo, cut_to_whole_lines, is_retriable, whole_reports
from troth.errors import InputError, SetupError
from troth.io import atomic
from troth.io.reports import Spool, convert, is_plain, unused_partial
from troth.report import Report

_SYNC_SECONDS = 2.0  # the most work that a power cut can cost


Execute = Callable[[Todo], Generator[bytes, None, None]]


@contextmanager
def open_job(
    output: Path, fingerprint: dict[str, str] | None, *, resume: bool = False, retry: bool = False
) -> Iterator["Job"]:
    """The job that writes `output`, locked against other runs. `retry` implies `resume`."""
    job = Job(output)
    with ExitStack() as stack:
        with atomic.writing(output):
            private = output.exists() and not output.stat().st_mode & 0o044
            job.folder.path.mkdir(parents=True, exist_ok=True)
            if private:  # the folder holds the same reports
                job.folder.path.chmod(0o700)
            try:
                stack.enter_context(FileLock(job.folder.lock, timeout=0))
            except Timeout:
                raise SetupError(
                    f"Another run is writing {output}. Let it finish, or choose another name."
                ) from None
            stack.callback(job.remove_if_useless)
            stack.callback(job.ledger.close)
            job.begin(fingerprint, resume=resume or retry, retry=retry)
        yield job


class Job:
    """Use `reports`, then `finish`; unless `state.outcome` says that nothing is left to do."""

    def __init__(self, output: Path) -> None:
        self.output, self._target = output, output.resolve()
        self.folder = Folder(self._target)
        self.ledger = Ledger(self.folder.calls)
        self.state = State()
        self.written = 0
        self.set_aside: Path | None = None  # the reports of an unfinished job that this replaced
        self._failed = self.retriable = 0
        self._fresh = False

    def begin(self, fingerprint: dict[str, str] | None, *, resume: bool, retry: bool) -> None:
        found = self.folder.read() if resume else None
        if found is None or found.fingerprint is None or fingerprint is None:
            if retry and self._target.exists():
                raise InputError(
                    f"There is no record of the job that wrote {self.output}, so its failures "
                    "cannot be redone. Leave out --retry-unchecked to start again."
                )
            return self._start(fingerprint)
        self.state = found
        if found.outcome is not None and not self._publish_if_due():
            return self._start(fingerprint)
        require_same(found.fingerprint, fingerprint, self.output)
        if found.outcome is not None:
            if digest_of(self._target) != found.outcome.digest:
                raise InputError(
                    f"{self.output} has changed since its job wrote it. Choose another name, or "
                    "leave out --resume and --retry-unchecked to replace it."
                )
            self._tidy(found.outcome)
            if not (retry and found.outcome.retriable):
                return None
            if is_plain(self.output):
                with atomic.replacing(self.folder.earlier) as draft:
                    shutil.copyfile(self._target, draft)
            self._record(outcome=None)
        if retry:
            if self.folder.calls.exists():
                self.ledger.forget_failures()
            self._gather_as_earlier()
        return None

    def reports(self, rows: Rows, execute: Execute) -> Generator[Done, None, None]:
        """Every row's report in order: first those written already, then others as they are."""
        size = 0
        for done in whole_reports(self.folder.reports):
            size += len(done[0])
            yield self._counted(done)
        earlier = self.folder.earlier if self.folder.earlier.exists() else None
        with (
            closing(Spool(self.folder.reports, self.output, keep=size)) as spool,
            closing(execute(Todo(rows, self.written, earlier))) as lines,
        ):
            fresh = ((line, Report.model_validate_json(line)) for line in lines)
            before = islice(whole_reports(earlier), self.written, None)
            mended = (next(fresh) if is_retriable(done[1]) else done for done in before)
            synced = time.monotonic()
            for done in chain(mended, fresh):
                spool.write(done[0])
                yield self._counted(done)
                if time.monotonic() - synced > _SYNC_SECONDS:
                    self._sync(spool)
                    synced = time.monotonic()
            self._sync(spool)

    def finish(self, status: int) -> None:
        """Put the output in place. `status` is kept for a run that finds nothing left to do."""
        with atomic.writing(self.output):
            if not is_plain(self.output):
                self._convert()
            outcome = Outcome(
                digest=digest_of(self._draft()) or "",
                rows=self.written,
                failed=self._failed,
                retriable=self.retriable,
                status=status,
            )
            self._record(outcome=outcome)
            self._publish_if_due()
            self._tidy(outcome)

    def leave_partial(self) -> tuple[Path, int] | None:
        """Put the reports so far in NAME.partial.jsonl, if there is room, and count them."""
        if self.state.outcome is not None or not self.written:
            return None
        with suppress(OSError, SetupError):
            if self.state.fingerprint is None:  # nothing will go on from them
                return self._as_partial(self.folder.reports), self.written
            try:
                self.folder.drafts.mkdir(exist_ok=True)
                copy = shutil.copyfile(self.folder.reports, self.folder.drafts / "partial")
                count = cut_to_whole_lines(copy)
                path = self._as_partial(copy)
            finally:
                shutil.rmtree(self.folder.drafts, ignore_errors=True)
            self._record(partial=Partial(name=path.name, size=path.stat().st_size))
            return path, count
        return None

    @property
    def resumable(self) -> bool:
        """Whether --resume would save any work."""
        if self.state.fingerprint is None:
            return False
        if self.written or not self._fresh:
            return True
        with suppress(SetupError), closing(Ledger(self.folder.calls)) as ledger:
            return self.folder.calls.exists() and ledger.has_work()
        return True  # a ledger that cannot be read just now may still hold paid calls

    def remove_if_useless(self) -> None:
        began = self._fresh or self.folder.record.exists()
        if not began or (self._fresh and not self.resumable):
            shutil.rmtree(self.folder.path, ignore_errors=True)

    def _start(self, fingerprint: dict[str, str] | None) -> None:
        """An unfinished job's reports were paid for, so they are set aside and not deleted."""
        with suppress(InputError):  # a record that cannot be read is replaced like any other
            self.state = self.folder.read() or self.state
        if self.state.outcome is None:
            self._gather_as_earlier()
            if self.folder.earlier.exists() and cut_to_whole_lines(self.folder.earlier):
                self.set_aside = self._as_partial(self.folder.earlier)
        self.folder.clear()
        self._fresh, self.state = True, State(fingerprint=fingerprint)
        self.folder.write(self.state)

    def _gather_as_earlier(self) -> None:
        """Make all the reports that there are the earlier ones, which starts a new pass."""
        reports, earlier = self.folder.reports, self.folder.earlier
        if not reports.exists():
            return
        if earlier.exists():  # a pass was stopped; the rest of it comes from the one before
            size = count = 0
            for line, _ in whole_reports(reports):
                size, count = size + len(line), count + 1
            with closing(Spool(reports, self.output, keep=size)) as spool:
                for line, _ in islice(whole_reports(earlier), count, None):
                    spool.write(line)
        atomic.publish(reports, earlier)

    def _as_partial(self, reports: Path) -> Path:
        self._remove_partial()
        return self.output.with_name(reports.rename(unused_partial(self._target)).name)

    def _convert(self) -> None:
        shutil.rmtree(self.folder.drafts, ignore_errors=True)  # what a killed run left
        try:
            convert(self.folder.reports, self._draft(), interrupts.check)
        except SetupError as error:  # it names the draft, and the user knows only the output
            raise error.__cause__ if isinstance(error.__cause__, OSError) else error from None

    def _draft(self) -> Path:
        plain = is_plain(self.output)
        return self.folder.reports if plain else self.folder.drafts / self.output.name

    def _publish_if_due(self) -> bool:
        """Move a finished draft into place, if one is waiting. Tells whether there is an output."""
        if self._draft().exists():
            atomic.publish(self._draft(), self._target)
        return self._target.exists()

    def _tidy(self, outcome: Outcome) -> None:
        """Only failures need more than the record. Not every format can be read back whole."""
        self._remove_partial()
        if not outcome.retriable:
            self.ledger.close()
            self.folder.clear(self.folder.record)
        elif is_plain(self.output):
            self.folder.earlier.unlink(missing_ok=True)
        elif self.folder.reports.exists():
            self.folder.reports.replace(self.folder.earlier)

    def _remove_partial(self) -> None:
        """One that the user has changed stays."""
        if (partial := self.state.partial) is not None:
            path = self._target.with_name(Path(partial.name).name)
            if path.is_file() and path.stat().st_size == partial.size:
                path.unlink()

    def _counted(self, done: Done) -> Done:
        self.written += 1
        self._failed += done[1].failed
        self.retriable += is_retriable(done[1])
        return done

    def _sync(self, spool: Spool) -> None:
        spool.sync()
        if self.folder.calls.exists():
            self.ledger.forget_before(self.written)

    def _record(self, **changes: object) -> None:
        state = self.state.model_copy(update=changes)
        self.folder.write(state)
        self.state = state
