"""Joins a Ray cluster, or starts one that keeps to this machine."""

import logging
import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from unittest.mock import patch

from troth.blocking import cores
from troth.errors import InputError, SetupError, import_extra

LOCAL = "local"
NO_STATISTICS = {"RAY_USAGE_STATS_ENABLED": "0"}
# Ray reads this as it is imported. Despite its name, it keeps Ray on loopback on every system.
LOOPBACK = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}

_STORE_BYTES_A_CORE = 128 * 2**20
_QUIET: dict[str, Any] = {"logging_level": logging.ERROR, "log_to_driver": False}


@contextmanager
def connected(address: str) -> Iterator[Any]:
    """The `ray` module, connected to the cluster at `address`, or to a new one for "local"."""
    if "://" in address:
        raise InputError(
            f"Ray Data cannot run through {address}. Run the command on a machine of the cluster, "
            "or through `ray job submit`, with --ray auto or --ray HOST:PORT."
        )
    variables = NO_STATISTICS | (LOOPBACK if address == LOCAL else {})
    # Ray's core otherwise prints warnings that a user can do nothing about.
    with patch.dict(os.environ, {"RAY_BACKEND_LOG_LEVEL": "fatal", **os.environ, **variables}):
        ray = import_extra("ray", "ray")
        import_extra("ray.data", "ray")
        try:
            _connect(ray, address)
            yield ray
        finally:
            ray.shutdown()


def without_api_server() -> Any:
    """A block in which a new head node starts no API server.

    With the dashboard off, that process only gathers usage statistics. Even with those off too, it
    asks the metadata addresses of three clouds which one it is in, and no setting stops it.
    """
    node = sys.modules["ray._private.node"].Node
    return patch.object(node, "start_api_server", lambda *_, **__: None)


def _connect(ray: Any, address: str) -> None:
    ours = signal.getsignal(signal.SIGTERM)
    try:
        if address == LOCAL:
            with without_api_server():
                ray.init(
                    LOCAL,
                    num_cpus=cores(),
                    object_store_memory=cores() * _STORE_BYTES_A_CORE,
                    include_dashboard=False,
                    **_QUIET,
                )
        else:
            ray.init(address, **_QUIET)
    except (OSError, ValueError, RuntimeError, ray.exceptions.RayError) as error:
        raise SetupError(f"Cannot use Ray at {address}: {error}") from error
    finally:
        if ours is not None and threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, ours)
