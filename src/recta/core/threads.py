"""Running array work on several cores."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache
from threading import Lock
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

# BLAS has one thread count for the whole process: the first to come sets it, the last restores it.
_guard = Lock()
_limits: list[Any] = []


def core_count() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def in_threads(work: Callable[[Item], Result], items: Sequence[Item], blas: bool) -> list[Result]:
    """`work` on each item at once, with one BLAS thread for each if it calls BLAS."""
    if len(items) == 1:
        return [work(items[0])]
    from concurrent.futures import ThreadPoolExecutor

    with one_blas_thread() if blas else nullcontext(), ThreadPoolExecutor(len(items) - 1) as pool:
        others = [pool.submit(work, item) for item in items[1:]]
        return [work(items[0]), *(other.result() for other in others)]


def on_cores(work: Callable[[Item], Result], items: Sequence[Item], threads: int) -> list[Result]:
    """`work` on each item, some at a time, with one BLAS thread for each."""
    from concurrent.futures import ThreadPoolExecutor

    with one_blas_thread(), ThreadPoolExecutor(threads) as pool:
        return list((pool.map if threads > 1 else map)(work, items))


def one_blas_thread_from(side: int) -> AbstractContextManager[None]:
    """`one_blas_thread`, unless the matrices are so small that BLAS would use only one anyway."""
    return one_blas_thread() if side > 90 else nullcontext()


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """For work with threads of its own, or with products too small to be worth waking others.

    On a busy machine, BLAS threads that wait for each other slow a small Cholesky fiftyfold.
    """
    if os.environ.get("OPENBLAS_NUM_THREADS") == os.environ.get("MKL_NUM_THREADS") == "1":
        yield
        return
    libraries = _libraries("scipy.linalg" in sys.modules)
    with _guard:
        _limits.append([(one, count) for one in libraries if (count := one.num_threads) != 1])
        for library, _ in _limits[-1]:
            library.set_num_threads(1)
    try:
        yield
    finally:
        with _guard:
            for library, count in _limits.pop():
                library.set_num_threads(count)


@cache
def _libraries(with_scipy: bool) -> Any:
    """Those that are loaded by now. SciPy brings a BLAS of its own."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas").lib_controllers
