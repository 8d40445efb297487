"""Running array work on several cores."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from functools import cache
from threading import Lock
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

# BLAS has one thread count for the whole process, so fits that overlap would restore it wrongly.
_blas_limit = Lock()


def core_count() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def in_threads(work: Callable[[Item], Result], items: Sequence[Item], blas: bool) -> list[Result]:
    """`work` on each item at once, with one BLAS thread for each if it calls BLAS."""
    if len(items) == 1:
        return [work(items[0])]
    from concurrent.futures import ThreadPoolExecutor

    with (
        _blas_limit if blas else nullcontext(),
        _controller().limit(limits=1, user_api="blas") if blas else nullcontext(),
        ThreadPoolExecutor(len(items) - 1) as pool,
    ):
        others = [pool.submit(work, item) for item in items[1:]]
        return [work(items[0]), *(other.result() for other in others)]


@cache
def _controller() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()
