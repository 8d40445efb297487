"""Connecting to a Dask cluster, or starting a local one."""

from __future__ import annotations

import multiprocessing
import pkgutil
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import recta
from recta.core.threads import core_count
from recta.data.disk import first_line
from recta.errors import RectaError
from recta.passes.dask_engine import DaskEngine

CONNECT_SECONDS = 10
_LOOPBACK = "127.0.0.1"


@contextmanager
def connected(scheduler: Any, threads: int | None = None) -> Iterator[DaskEngine]:
    """An engine on `"local"`, an address or a Client; for None, on Dask's present scheduler."""
    try:
        import distributed
    except ImportError:
        raise RectaError(
            '--scheduler needs Dask. Install recta with its `dask` extra: pip install ".[dask]".'
        ) from None
    with ExitStack() as stack:
        client = scheduler
        if scheduler is None:
            check_present_cluster()
        elif scheduler == "local":
            client = _client(stack.enter_context(_local_cluster(threads or core_count())), stack)
        else:
            if not isinstance(scheduler, distributed.Client):
                client = _client(scheduler, stack)
            _check_versions(client)
        try:
            yield DaskEngine(client)
        except (distributed.KilledWorker, distributed.CancelledError, ConnectionError) as error:
            raise RectaError(
                "The Dask cluster lost the work ({cause}). Check its workers' logs and memory.",
                cause=type(error).__name__,
            ) from error


def check_present_cluster() -> None:
    """If Dask's collections are computed on a cluster, it must be able to run this recta."""
    client = None
    if distributed := sys.modules.get("distributed"):
        with suppress(ValueError):  # there is none
            client = distributed.default_client()
    if client is not None:
        _check_versions(client)


def _client(address: Any, stack: ExitStack) -> Any:
    import distributed

    try:
        client = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        stack.enter_context(client).wait_for_workers(1, timeout=6 * CONNECT_SECONDS)
    except (OSError, ValueError, distributed.exceptions.WorkerStartTimeoutError):
        raise RectaError(
            "No Dask scheduler with workers answers at {address}. Check the address, or use "
            "--scheduler local.",
            address=str(address),
        ) from None
    return client


def _local_cluster(workers: int) -> Any:
    import dask
    import distributed

    if getattr(multiprocessing.current_process(), "_inheriting", False):
        # This is a new process, running the script that started it. That one explains.
        raise SystemExit(1)
    settings = {
        "distributed.scheduler.http.routes": [],
        "distributed.worker.multiprocessing-method": "spawn",  # polars hangs after a fork
    }
    try:
        with dask.config.set(settings):
            return distributed.LocalCluster(
                n_workers=workers,
                threads_per_worker=1,
                host=_LOOPBACK,
                # With no dashboard it still listens for HTTP, on port 8787 unless given another.
                scheduler_kwargs={"dashboard": False, "dashboard_address": f"{_LOOPBACK}:0"},
                dashboard_address=None,
                silence_logs=50,
            )
    except RuntimeError as error:
        if _is_run_by_a_script():
            raise RectaError(
                "The local Dask workers could not start. Each one first runs your script again, so "
                'the code that calls recta must be under `if __name__ == "__main__":`.'
            ) from None
        raise RectaError(
            "The local Dask workers could not start: {cause}",
            cause=first_line(error.__cause__ or error),
        ) from error


def _is_run_by_a_script() -> bool:
    """As opposed to a notebook, or to the `recta` command, which has its guard."""
    return hasattr(sys.modules["__main__"], "__file__") and "recta.cli" not in sys.modules


def _check_versions(client: Any) -> None:
    """The question is put with the standard library alone, since recta may be what is missing."""
    question = pkgutil.resolve_name, "recta:__version__"
    try:
        found = {client.scheduler.address: client.run_on_scheduler(*question)}
    except (ImportError, AttributeError) as error:
        found = {client.scheduler.address: error}
    found |= client.run(*question, on_error="return")
    for address, version in found.items():
        if isinstance(version, ImportError | AttributeError):
            raise RectaError(
                "The Dask process at {address} cannot import recta. Install recta {version} on "
                "the scheduler and on every worker, and restart them.",
                address=address,
                version=recta.__version__,
            )
        if isinstance(version, str) and version != recta.__version__:
            raise RectaError(
                "The Dask process at {address} has recta {theirs}, and this is {version}. Install "
                "one version here, on the scheduler and on every worker, and restart them.",
                address=address,
                theirs=version,
                version=recta.__version__,
            )
