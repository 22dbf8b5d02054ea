"""A Hugging Face model in this process. Calls that wait at the same time share a batch."""

import asyncio
import random
import threading
import time
from collections.abc import Callable
from concurrent.futures import InvalidStateError, ThreadPoolExecutor
from contextlib import suppress
from typing import TYPE_CHECKING, TypeVar

from troth.errors import ContextOverflowError, InputError, ModelError, TrothError
from troth.models.base import Reply, Request
from troth.models.hf.network import Network, load_network
from troth.models.metered import MeteredModel, sample_seed
from troth.models.prompts import with_schema_in_prompt
from troth.models.redaction import redacted
from troth.models.slots import Slots
from troth.protocols import Run

if TYPE_CHECKING:
    from troth.models.hf.decoding import Job

T = TypeVar("T")

_TIMEOUT = 600.0
MAX_TOKENS = 512  # when the request sets no limit
_GATHER_SECONDS = 0.01


class HFModel(MeteredModel):
    """The causal or encoder-decoder model `name`, from the Hugging Face hub or a folder.

    `device` defaults to CUDA where there is one. Up to `batch_size` replies are written at once.
    A causal model is held to a request's schema; an encoder-decoder is only asked to follow it.
    """

    def __init__(
        self,
        name: str,
        *,
        device: str | None = None,
        batch_size: int = 16,
        concurrency: int | None = None,
        timeout: float | None = None,
    ) -> None:
        name = name.removeprefix("hf:")
        super().__init__(f"hf:{name}", concurrency, _TIMEOUT if timeout is None else timeout)
        if batch_size < 1:
            raise InputError(f"batch_size must be 1 or more, not {batch_size}.")
        self._network = load_network(name, device)
        self._batch_size = batch_size
        self._waiting: list[Job] = []
        self._lock = threading.Lock()
        self._worker = ThreadPoolExecutor(1, "troth-hf")
        self._turn = Slots(1)

    @property
    def network(self) -> Network:
        return self._network

    @property
    def identity(self) -> str:
        return f"{self.name}@{self._network.revision}"

    async def alone(self, work: Callable[[threading.Event], T], run: Run) -> T:
        """Runs `work` on the network's thread, as one call. Its time limit starts at its turn.

        `work` should return soon after the event that it is given is set: nobody waits for it then.
        """
        given_up = threading.Event()
        async with self._turn:
            run.spend_call()
            async with self._time_limit(run):
                try:
                    return await asyncio.wrap_future(self._worker.submit(work, given_up))
                except TrothError:
                    raise
                except Exception as error:
                    raise ModelError(f"{self.name} failed: {redacted(str(error))}") from error
                finally:
                    given_up.set()

    async def _call(self, request: Request, run: Run) -> list[Reply]:
        jobs = await asyncio.to_thread(self._jobs, request)
        with self._lock:
            self._waiting += jobs
        self._worker.submit(self._work)
        async with self._time_limit(run):
            written = await asyncio.gather(*(asyncio.wrap_future(job.outcome) for job in jobs))
        run.usage.prompt_tokens += len(jobs[0].prompt)
        run.usage.completion_tokens += sum(count for _, count in written)
        return [reply for reply, _ in written]

    def _jobs(self, request: Request) -> list["Job"]:
        from troth.models.hf.decoding import Job

        network = self._network
        matcher = network.matcher(request.schema)
        asked = with_schema_in_prompt(request) if matcher is None else request
        prompt = network.encode(asked.messages)
        if not prompt:
            raise ModelError("the prompt is empty")
        if len(prompt) >= network.window:
            raise ContextOverflowError(
                f"the prompt has {len(prompt):,} tokens, and {self.name} reads {network.window:,}"
            )
        room = network.window - (len(prompt) if network.is_causal else 1)
        temperature = request.temperature
        seeds = [sample_seed(request, place) for place in range(request.n)]
        return [
            Job(
                prompt,
                min(request.max_tokens or MAX_TOKENS, room),
                network.default_temperature if temperature is None else temperature,
                random.SystemRandom().getrandbits(31) if seed is None else seed,
                request.logprobs or request.top_logprobs > 0,
                request.top_logprobs,
                matcher,
            )
            for seed in seeds
        ]

    def _work(self) -> None:
        while self._waiting:
            time.sleep(_GATHER_SECONDS)
            if batch := self._next_batch():
                self._write(batch)

    def _next_batch(self) -> list["Job"]:
        """The oldest job, and others of a like length, so that little is spent on padding."""
        batch: list[Job] = []
        with self._lock:
            waiting, self._waiting = self._waiting, []
            for job in waiting:
                if not job.outcome.cancelled():
                    (batch if self._fit_together([*batch, job]) else self._waiting).append(job)
        return batch

    def _fit_together(self, jobs: list["Job"]) -> bool:
        lengths = [len(job.prompt) for job in jobs]
        longest = max(lengths) + max(job.max_tokens for job in jobs)
        return (
            len(jobs) <= self._batch_size
            and max(lengths) <= 2 * min(lengths) + 64
            and (longest <= self._network.window or not self._network.is_causal)
        )

    def _write(self, batch: list["Job"]) -> None:
        from troth.models.hf.decoding import write

        try:
            written = write(self._network, batch)
        except Exception as error:
            failure = ModelError(f"{self.name} failed: {redacted(str(error))}")
        else:
            for job, result in zip(batch, written, strict=True):
                with suppress(InvalidStateError):  # it was cancelled
                    job.outcome.set_result(result)
            return
        if len(batch) > 1:  # usually out of memory, which half a batch may not be
            self._write(batch[: len(batch) // 2])
            self._write(batch[len(batch) // 2 :])
            return
        with suppress(InvalidStateError):
            batch[0].outcome.set_exception(failure)
