"""Noticing that two files hold the same table, in whatever format and order of rows."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Mapping

import numpy as np
import polars as pl

from recta.data.read_log import ReadLog

#: Fewer rows than this may be alike by chance.
_LEAST_ROWS = 3
_MODULUS = 1 << 64


def checksum(frame: pl.DataFrame) -> int:
    """A hash of the rows that adds up over batches, and so ignores their order."""
    if not frame.width:
        return 0
    alike = pl.DataFrame([_comparable(column).alias(str(i)) for i, column in enumerate(frame)])
    return int(alike.hash_rows().to_numpy().sum(dtype=np.uint64))


def quick_checksum(frame: pl.DataFrame) -> int:
    """The same of the first and last columns alone, each by itself: cheap enough for every pass."""
    total = 0
    for column in {0: frame.to_series(0), 1: frame.to_series(-1)}.values() if frame.width else ():
        if (values := _comparable(column)).dtype.is_temporal():
            values = values.to_physical().cast(pl.Float64)
        if values.dtype.is_float():  # in NumPy, as a polars query costs more than a small file
            numbers = values.to_numpy()
            bits = (numbers[~np.isnan(numbers)] if values.has_nulls() else numbers).view(np.uint64)
        else:
            bits = values.hash().to_numpy()
        total += int(bits.sum(dtype=np.uint64))
    return total


def first_copy(logs: Mapping[int, ReadLog], whole: Callable[[int], int]) -> tuple[int, int] | None:
    """Two files that are the same, given what a pass saw of each and a way to hash all of one."""
    alike = defaultdict(list)
    for at, log in sorted(logs.items()):
        if log.rows >= _LEAST_ROWS:
            alike[log.rows, log.checksum % _MODULUS].append(at)
    for suspects in (places for places in alike.values() if len(places) > 1):
        seen: dict[int, int] = {}
        for at in suspects:
            if (first := seen.setdefault(whole(at) % _MODULUS, at)) != at:
                return first, at
    return None


def _comparable(column: pl.Series) -> pl.Series:
    if column.dtype.is_temporal():
        return column.cast(pl.Datetime("us"))
    return column.cast(pl.Float64) if column.dtype.is_numeric() else column
