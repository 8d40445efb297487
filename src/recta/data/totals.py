"""Totals rows: those that are labelled as such and that add up. Neither is enough alone."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import polars as pl

from recta.data.cells import MEAN_LABEL, SUM_LABEL, cleaned
from recta.data.converting import parse
from recta.data.grid import Grid
from recta.data.source import ColumnFormat

#: Published totals are rounded apart from their parts.
_TOLERANCE = 0.005
_MOST_AT_THE_END = 3


@dataclass(frozen=True)
class Sums:
    """For each number column, the sum of its values and how many there are."""

    total: np.ndarray
    count: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray) -> Sums:
        present = np.isfinite(values)
        return cls(np.where(present, values, 0).sum(axis=0), present.sum(axis=0))

    def __add__(self, other: Sums) -> Sums:
        return Sums(self.total + other.total, self.count + other.count)

    def is_total(self, row: np.ndarray) -> bool:
        """One sum is enough, since a totals row often has means or ratios in other columns."""
        return bool((_close(row, self.total) & (self.total != 0)).any())

    def is_mean(self, row: np.ndarray) -> bool:
        present = np.isfinite(row) & (self.count > 2)
        return bool(
            present.any() and _close(row, self.total / np.maximum(self.count, 1))[present].all()
        )


def _close(values: np.ndarray, expected: np.ndarray) -> np.ndarray:
    return np.abs(values - expected) <= _TOLERANCE * np.abs(expected)


def labelled(grid: Grid, label: str = SUM_LABEL) -> np.ndarray:
    # Stacked, because polars would compile the pattern again for each column.
    cells = pl.concat(grid.cells.get_columns(), rechunk=True)
    found = cells.str.strip_chars().str.contains(label).fill_null(False).to_numpy()
    return np.asarray(found.reshape(grid.cells.shape[::-1]).any(axis=0))


def summary_rows(grid: Grid, *, last: bool) -> np.ndarray:
    """The rows labelled as sums and, at the table's end, as means."""
    at_the_end = np.arange(len(grid.lines))[::-1] < _MOST_AT_THE_END * last
    return labelled(grid) | (labelled(grid, MEAN_LABEL) & at_the_end)


def values_of(cells: pl.DataFrame, numbers: Mapping[int, ColumnFormat]) -> np.ndarray:
    """The number columns at these positions as a matrix, with NaN for what is not a number."""
    matrix = np.empty((cells.height, len(numbers)))
    for i, (position, form) in enumerate(numbers.items()):
        column = cells.select(cleaned(pl.nth(position))).to_series()
        matrix[:, i] = parse(column, form).cast(pl.Float64).to_numpy()
    return matrix


def find_totals(
    grid: Grid,
    numbers: Mapping[int, ColumnFormat],
    unlabelled: Callable[[], Sums],
    *,
    first: bool,
    last: bool,
) -> tuple[list[int], list[int]]:
    """The rows that are totals, and those at the table's ends that only claim to be.

    `unlabelled` sums the whole table's other rows, which may take another read.
    """
    height = len(grid.lines)
    sums, summaries = labelled(grid), summary_rows(grid, last=last)
    ends = {0} if first and height and sums[0] else set()
    for row in range(height - 1, max(-1, height - 1 - _MOST_AT_THE_END * last), -1):
        if not summaries[row]:
            break
        ends.add(row)
    totals = []
    for row in sorted(ends):
        (values,) = values_of(grid.cells[row], numbers)
        others = unlabelled()
        adds_up = others.is_total(values) if sums[row] else others.is_mean(values)
        if adds_up and others.count.max() > 1:
            totals.append(row)
    if first and last:
        totals += _subtotals(
            grid, [i for i in np.flatnonzero(sums).tolist() if i not in totals], numbers
        )
    return sorted(totals), sorted(row for row in ends - set(totals) if sums[row])


def _subtotals(grid: Grid, rows: list[int], numbers: Mapping[int, ColumnFormat]) -> list[int]:
    """The labelled rows, if each one adds up the block above it. Otherwise Total is a level."""
    if len(rows) < 2:
        return []
    values = values_of(grid.cells, numbers)
    blocks = pairwise([-1, *rows])
    add_up = all(Sums.of(values[above + 1 : row]).is_total(values[row]) for above, row in blocks)
    return rows if add_up else []
