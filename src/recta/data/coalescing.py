"""Joining small batches, since each batch costs a summary and a merge whatever its size."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import partial

import numpy as np
import polars as pl

from recta.data.source import Batch

LEAST_ROWS = 20_000
_MOST_CELLS = 20_000_000


def coalesced(batches: Iterable[Batch], times: int = 1) -> Iterator[Batch]:
    """The same rows, `times` LEAST_ROWS at a time. Batches of different files stay apart."""
    waiting: list[Batch] = []
    rows = 0
    for batch in batches:
        if waiting and batch.file != waiting[0].file:
            yield _joined(waiting)
            waiting, rows = [], 0
        waiting.append(batch)
        rows += batch.frame.height
        if rows >= times * LEAST_ROWS or rows * batch.frame.width >= _MOST_CELLS:
            yield _joined(waiting)
            waiting, rows = [], 0
    if waiting:
        yield _joined(waiting)


def _joined(batches: list[Batch]) -> Batch:
    if len(batches) == 1:
        return batches[0]
    frame = pl.concat((batch.frame for batch in batches), how="vertical_relaxed", rechunk=True)
    lines = np.concatenate([batch.lines(np.arange(batch.frame.height)) for batch in batches])
    return Batch(frame, partial(np.take, lines), batches[0].file)
