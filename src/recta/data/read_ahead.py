"""Reading ahead in threads, so that parsing overlaps whatever is done with the rows."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context
from threading import Lock
from typing import TypeVar

from recta.core.allocation import keep_freed_memory

Item = TypeVar("Item")
Result = TypeVar("Result")


def read_ahead(items: Generator[Item, None, None], depth: int = 2) -> Generator[Item, None, None]:
    """The same items, made in another thread at most `depth` before they are wanted."""
    context = copy_context()
    pool, busy = ThreadPoolExecutor(1, "recta-read"), Lock()

    def take() -> Item | None:
        with busy:
            return next(items, None)

    def request() -> Future[Item | None]:
        return pool.submit(context.run, take)

    try:
        pending = deque(request() for _ in range(depth))
        while (item := pending.popleft().result()) is not None:
            pending.append(request())
            yield item
    finally:
        pool.shutdown(cancel_futures=True)
        with busy:  # the pool does not wait for a thread whose start Ctrl-C cut into
            items.close()


def map_ahead(
    function: Callable[[Item], Result], items: Iterable[Item], workers: int
) -> Generator[Result, None, None]:
    """The results in order, with `workers` being made at a time. So are any errors raised."""
    if workers == 1:
        yield from map(function, items)
        return
    keep_freed_memory(16 << 20)
    pool = ThreadPoolExecutor(workers, "recta-work")
    pending: deque[Future[Result]] = deque()
    remaining = iter(items)
    try:
        while True:
            try:
                item = next(remaining)
            except StopIteration:
                break
            except Exception:  # an earlier item's fault comes first
                yield from map(Future.result, pending)
                raise
            pending.append(pool.submit(copy_context().run, function, item))
            if len(pending) > workers:
                yield pending.popleft().result()
        yield from map(Future.result, pending)
    finally:
        pool.shutdown(cancel_futures=True)
