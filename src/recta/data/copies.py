"""Noticing that two files hold the same table in whatever format and order, or one grown longer."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping

import numpy as np
import polars as pl

from recta.data.read_log import ReadLog

#: Fewer rows than this may be alike by chance.
_LEAST_ROWS, _START_ROWS = 3, 5
_MODULUS = 1 << 64


#: From a file's place among them to the `checksum` of all the columns of so many of its rows.
Hasher = Callable[[int, int], int]


def checksum(frames: Iterable[pl.DataFrame], rows: int) -> int:
    """A hash of the first rows that adds up over batches, and so ignores their order."""
    total = 0
    for frame in frames:
        columns = [_comparable(column).alias(str(i)) for i, column in enumerate(frame.head(rows))]
        if columns:
            total += int(pl.DataFrame(columns).hash_rows().to_numpy().sum(dtype=np.uint64))
        if (rows := rows - frame.height) <= 0:
            break
    return total % _MODULUS


def start_checksum(frame: pl.DataFrame) -> int:
    return quick_checksum(frame[:_START_ROWS])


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


def first_copy(logs: Mapping[int, ReadLog], hasher: Hasher) -> tuple[int, int] | None:
    """Two files that are the same, given what a pass saw of each and a way to hash all of one."""
    alike = defaultdict(list)
    for at, log in sorted(logs.items()):
        if log.rows >= _LEAST_ROWS:
            alike[log.rows, log.checksum % _MODULUS].append(at)
    for suspects in (places for places in alike.values() if len(places) > 1):
        seen: dict[int, int] = {}
        for at in suspects:
            if (first := seen.setdefault(hasher(at, logs[at].rows), at)) != at:
                return first, at
    return None


def first_grown(logs: Mapping[int, ReadLog], hasher: Hasher) -> tuple[int, int] | None:
    """A file, and a longer one that starts with its rows."""
    alike = defaultdict(list)
    for at in sorted(logs, key=lambda at: (logs[at].rows, at)):
        if logs[at].rows >= _START_ROWS and logs[at].starts:
            alike[logs[at].starts[0]].append(at)
    for suspects in (places for places in alike.values() if len(places) > 1):
        longest: dict[int, int] = {}
        for at in suspects:
            shorter = longest.get(start := hasher(at, _START_ROWS))
            if (
                shorter is not None
                and len({hasher(n, logs[shorter].rows) for n in (shorter, at)}) == 1
            ):
                return shorter, at
            longest[start] = at
    return None


def _comparable(column: pl.Series) -> pl.Series:
    if column.dtype.is_temporal():
        return column.cast(pl.Datetime("us"))
    return column.cast(pl.Float64) if column.dtype.is_numeric() else column
