"""Connecting to a Dask cluster, or starting a local one."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from recta.core.threads import core_count
from recta.errors import RectaError
from recta.passes.dask_engine import DaskEngine

CONNECT_SECONDS = 10


@contextmanager
def connected(scheduler: Any, threads: int | None = None) -> Iterator[DaskEngine]:
    """An engine on `"local"`, an address or a Client; for None, on Dask's present scheduler."""
    try:
        import distributed
    except ImportError:
        raise RectaError(
            "--scheduler needs Dask. Install recta with its `dask` extra: pip install '.[dask]'."
        ) from None
    with ExitStack() as stack:
        client = scheduler
        if scheduler == "local":
            cluster = distributed.LocalCluster(
                n_workers=threads or core_count(),
                threads_per_worker=1,
                host="127.0.0.1",
                dashboard_address=None,
                silence_logs=50,
            )
            scheduler = stack.enter_context(cluster)
        try:
            if not isinstance(client, distributed.Client | None):
                client = distributed.Client(
                    scheduler, timeout=CONNECT_SECONDS, set_as_default=False
                )
                stack.enter_context(client)
                client.wait_for_workers(1, timeout=6 * CONNECT_SECONDS)
        except (OSError, ValueError, distributed.exceptions.WorkerStartTimeoutError):
            raise RectaError(
                "No Dask scheduler with workers answers at {address}. Check the address, or use "
                "--scheduler local.",
                address=str(scheduler),
            ) from None
        try:
            yield DaskEngine(client)
        except (distributed.KilledWorker, distributed.CancelledError, ConnectionError) as error:
            raise RectaError(
                "The Dask cluster lost the work ({cause}). Check its workers' logs and memory.",
                cause=type(error).__name__,
            ) from error
