"""Reading ahead in threads, so that parsing overlaps whatever is done with the rows."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def read_ahead(items: Generator[Item, None, None], depth: int = 2) -> Generator[Item, None, None]:
    """The same items, made in another thread at most `depth` before they are wanted."""
    context = copy_context()
    pool = ThreadPoolExecutor(1, "recta-read")

    def request() -> Future[Item | None]:
        return pool.submit(context.run, lambda: next(items, None))

    try:
        pending = deque(request() for _ in range(depth))
        while (item := pending.popleft().result()) is not None:
            pending.append(request())
            yield item
    finally:
        pool.shutdown(cancel_futures=True)
        items.close()


def map_ahead(
    function: Callable[[Item], Result], items: Iterable[Item], workers: int
) -> Generator[tuple[Item, Result], None, None]:
    """Each item with its result, in order, with `workers` results being made at a time."""
    pool = ThreadPoolExecutor(workers, "recta-parse")
    pending: deque[tuple[Item, Future[Result]]] = deque()
    try:
        for item in items:
            pending.append((item, pool.submit(function, item)))
            if len(pending) > workers:
                oldest, result = pending.popleft()
                yield oldest, result.result()
        for oldest, result in pending:
            yield oldest, result.result()
    finally:
        pool.shutdown(cancel_futures=True)
