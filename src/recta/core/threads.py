"""Running array work on several cores."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import cache
from threading import RLock
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

# BLAS has one thread count for the whole process, so fits that overlap would restore it wrongly.
_blas_limit = RLock()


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


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """For work with threads of its own, or with products too small to be worth waking others."""
    with _blas_limit, _controller("scipy.linalg" in sys.modules).limit(limits=1, user_api="blas"):
        yield


@cache
def _controller(with_scipy: bool) -> Any:
    """It knows the libraries loaded when it is made, and SciPy brings a BLAS of its own."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()
