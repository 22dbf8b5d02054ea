"""Runs a job's rows on Ray Data.

The rows are read on the command's machine, by Troth's own readers, and their reports come back to
it in order. So the cluster needs no shared disk, and the output is that of a run without Ray.
"""

import logging
import os
from collections.abc import Generator, Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

from troth.batch import interrupts
from troth.batch.ledger import Account, Kept
from troth.batch.mapper import Mapper, Surroundings, packed, unpacked
from troth.batch.ray_setup import connected
from troth.batch.runner import ONE_THREAD, Plan, chunks
from troth.batch.todo import Todo
from troth.errors import SetupError, TrothError

_CHUNK_ROWS = 256
_CHUNKS_AN_ACTOR = 8  # of the rows so far: chunks start small, so that a short file is shared too
# Without these an actor would send text to its own default server, which the user did not name.
_SERVER_VARIABLES = ("OPENAI_", "AZURE_OPENAI_")


def run_on_ray(
    plan: Plan, todo: Todo, *, address: str, actors: int | None = None
) -> Generator[bytes, None, None]:
    """Each row's report as a line, in order. `actors` defaults to one for each core."""
    if not list(islice(todo, 1)):
        return
    with connected(address) as ray:
        try:
            for batch in _dataset(ray, plan, todo, actors).iter_batches(
                batch_size=None, batch_format="pyarrow", prefetch_batches=0
            ):
                interrupts.check()
                for chunk in unpacked(batch):
                    if isinstance(chunk, TrothError):
                        raise chunk
                    yield from chunk
        except ray.exceptions.RayError as error:
            cause = str(error).strip().splitlines()[-1:]
            raise SetupError(f"Ray stopped the job: {' '.join(cause)}") from error


def _dataset(ray: Any, plan: Plan, todo: Todo, wanted: int | None) -> Any:
    context = ray.data.DataContext.get_current()
    context.execution_options.preserve_order = True
    context.enable_progress_bars = context.print_on_execution_start = False
    context.target_max_block_size = context.target_min_block_size = 1  # a chunk is a block
    logging.getLogger("ray.data").setLevel(logging.CRITICAL)

    resources = ray.cluster_resources()
    gpus = int(resources.get("GPU", 0)) if plan.own_model else 0
    actors = plan.most_workers(wanted or gpus or max(1, int(resources.get("CPU", 1))))
    here = {"ray.io/node-id": ray.get_runtime_context().get_node_id()}
    if plan.account is not None:
        keeper = ray.remote(_Keeper).options(num_cpus=0, label_selector=here, max_restarts=-1)
        plan = replace(plan, account=_RemoteAccount(keeper.remote(plan.account)))
    server = {k: v for k, v in os.environ.items() if k.startswith(_SERVER_VARIABLES)}
    surroundings = Surroundings(str(Path.cwd()), server)
    rows = ray.data.read_datasource(
        _source(ray, todo, actors, surroundings.folder),
        override_num_blocks=1,
        num_cpus=0,
        label_selector=here,
    )
    return rows.map_batches(
        Mapper,
        fn_constructor_args=(plan.share(actors), None, surroundings),
        batch_size=None,
        batch_format="pyarrow",
        compute=ray.data.ActorPoolStrategy(size=actors),
        num_cpus=1,
        num_gpus=1 if gpus else None,
        runtime_env={"env_vars": ONE_THREAD},
    )


def _source(ray: Any, todo: Todo, actors: int, folder: str) -> Any:
    def size(read: int) -> int:
        return min(_CHUNK_ROWS, read // (actors * _CHUNKS_AN_ACTOR))

    def blocks() -> Iterator[Any]:
        os.chdir(folder)
        try:
            for chunk in chunks(todo, size):
                yield packed([chunk])
        except TrothError as error:
            yield packed([error])

    class Rows(ray.data.Datasource):  # type: ignore[misc]
        def estimate_inmemory_data_size(self) -> None:
            return None

        def get_read_tasks(self, *_: Any, **__: Any) -> list[Any]:
            unknown = dict.fromkeys(("num_rows", "size_bytes", "input_files", "exec_stats"))
            return [ray.data.ReadTask(blocks, ray.data.block.BlockMetadata(**unknown))]

    return Rows()


class _Keeper:
    """An actor on the command's machine, through which all others reach the job's ledger."""

    def __init__(self, account: Account) -> None:
        self._account = account

    def do(self, method: str, *args: Any) -> Any:
        try:
            return getattr(self._account, method)(*args)
        except SetupError as error:
            return error


class _RemoteAccount:
    def __init__(self, keeper: Any) -> None:
        self._keeper = keeper

    def spend(self, cap: int | None) -> bool:
        return self._do("spend", cap)

    def kept(self, position: int) -> Kept:
        return self._do("kept", position)

    def keep_call(self, position: int, request: str, place: int, sealed: bytes) -> None:
        self._do("keep_call", position, request, place, sealed)

    def keep_report(self, position: int, line: bytes, failed: bool, hold_calls: bool) -> None:
        self._do("keep_report", position, line, failed, hold_calls)

    def _do(self, method: str, *args: Any) -> Any:
        import ray

        try:
            outcome = ray.get(self._keeper.do.remote(method, *args))
        except ray.exceptions.RayError as error:
            raise SetupError(f"Cannot reach the job's ledger: {error}") from None
        if isinstance(outcome, SetupError):
            raise outcome
        return outcome
