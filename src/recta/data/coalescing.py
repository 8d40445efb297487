"""Joining small batches, since each batch costs a summary and a merge whatever its size."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import groupby

import numpy as np
import polars as pl

from recta.data.source import Batch

LEAST_ROWS = 20_000
_MOST_CELLS = 20_000_000

#: From indices to a frame of `row` and `file`, where a user would look for them.
Locator = Callable[[np.ndarray], pl.DataFrame]


def coalesced(batches: Iterable[Batch], times: int = 1) -> Iterator[tuple[pl.DataFrame, Locator]]:
    """The same rows, `times` LEAST_ROWS at a time."""
    for group in _grouped(batches, times):
        if len(group) == 1:
            yield group[0].frame, partial(_located, group[0].lines, group[0].file)
            continue
        heights = [batch.frame.height for batch in group]
        lines = [batch.lines(np.arange(n)) for batch, n in zip(group, heights, strict=True)]
        files = pl.Series("file", [batch.file for batch in group], pl.String)
        locator = partial(_located_among, np.concatenate(lines), files, np.cumsum(heights))
        yield _joined([batch.frame for batch in group]), locator


def joined_files(batches: Iterable[Batch]) -> Iterator[tuple[pl.DataFrame, pl.DataFrame | None]]:
    """Each batch's frame and original, but those of short files together if their types agree."""
    for from_files, run in groupby(batches, lambda batch: batch.file is not None):
        if not from_files:
            yield from ((batch.frame, batch.original) for batch in run if batch.frame.height)
            continue
        for group in _grouped(run):
            for _, alike in groupby(group, _dtypes):
                frames, originals = zip(*((one.frame, one.original) for one in alike), strict=True)
                yield _joined([*frames]), None if originals[0] is None else _joined([*originals])


def _dtypes(batch: Batch) -> list[pl.DataType]:
    return batch.frame.dtypes + ([] if batch.original is None else batch.original.dtypes)


def _grouped(batches: Iterable[Batch], times: int = 1) -> Iterator[list[Batch]]:
    waiting: list[Batch] = []
    rows = 0
    for batch in batches:
        waiting.append(batch)
        rows += batch.frame.height
        if rows >= times * LEAST_ROWS or rows * batch.frame.width >= _MOST_CELLS:
            yield waiting
            waiting, rows = [], 0
    if waiting:
        yield waiting


def _joined(frames: list[pl.DataFrame]) -> pl.DataFrame:
    if len(frames) == 1:
        return frames[0]
    if not frames[0].width:
        return pl.DataFrame(height=sum(frame.height for frame in frames))
    return pl.concat(frames, how="vertical_relaxed", rechunk=True)


def _located(
    lines: Callable[[np.ndarray], np.ndarray], file: str | None, indices: np.ndarray
) -> pl.DataFrame:
    rows = pl.Series("row", np.asarray(lines(indices), np.int64))
    return pl.DataFrame([rows, pl.Series("file", [file], pl.String).new_from_index(0, len(rows))])


def _located_among(
    lines: np.ndarray, files: pl.Series, ends: np.ndarray, indices: np.ndarray
) -> pl.DataFrame:
    rows = pl.Series("row", lines[indices].astype(np.int64))
    return pl.DataFrame([rows, files.gather(np.searchsorted(ends, indices, side="right"))])
