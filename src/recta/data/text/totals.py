"""Rows of totals and statistics: those labelled so that also add up. Neither is enough alone."""

from __future__ import annotations

from collections.abc import Callable, Mapping

import numpy as np
import polars as pl

from recta.data.infer.cells import (
    FURTHER_LABEL,
    STATISTIC_LABELS,
    SUM_LABEL,
    SUMMARY_LABEL,
    cleaned,
)
from recta.data.infer.conversion import parse
from recta.data.infer.numbers import quickly_castable
from recta.data.source import ColumnFormat
from recta.data.text.grid import Grid
from recta.structs import struct

#: Published totals are rounded apart from their parts.
_TOLERANCE = 0.005
MOST_AT_THE_END = 12


@struct
class Sums:
    """For each number column, what its statistics are made of."""

    count: np.ndarray
    total: np.ndarray
    squares: np.ndarray
    least: np.ndarray
    greatest: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray) -> Sums:
        present = np.isfinite(values)
        with np.errstate(over="ignore"):
            return cls(
                present.sum(axis=0),
                values.sum(axis=0, where=present),
                np.square(values).sum(axis=0, where=present),
                values.min(axis=0, where=present, initial=np.inf),
                values.max(axis=0, where=present, initial=-np.inf),
            )

    def __add__(self, other: Sums) -> Sums:
        return Sums(
            self.count + other.count,
            self.total + other.total,
            self.squares + other.squares,
            np.minimum(self.least, other.least),
            np.maximum(self.greatest, other.greatest),
        )

    def is_total(self, row: np.ndarray) -> bool:
        """One sum is enough, since a totals row often has means or ratios in other columns."""
        return bool((close(row, self.total) & (self.total != 0)).any())

    def is_statistic(self, name: str, row: np.ndarray, above: np.ndarray) -> bool:
        """Whether most of the row's numbers are that statistic. A median is of the rows `above`."""
        with np.errstate(all="ignore"):
            spread = self.squares - self.total**2 / self.count
            variances = np.array([spread / self.count, spread / (self.count - 1)])
            expected = {
                "mean": self.total / self.count,
                "median": np.ma.median(np.ma.masked_invalid(above), axis=0).filled(np.nan),
                "count": self.count,
                "least": self.least,
                "greatest": self.greatest,
                "range": self.greatest - self.least,
                "variance": variances,
                "sd": np.sqrt(variances),
            }[name]
            shown = [np.round(expected, decimals) == row for decimals in range(5)]
            agrees = np.asarray(np.vstack([close(row, expected), *shown]).any(axis=0))
        present = np.isfinite(row) & (self.count > 2)
        return bool(agrees[present].sum() > present.sum() / 2)


def close(values: np.ndarray, expected: np.ndarray) -> np.ndarray:
    return np.abs(values - expected) <= _TOLERANCE * np.abs(expected)


def labelled(cells: pl.DataFrame, label: str = SUM_LABEL) -> np.ndarray:
    # Stacked, because polars would compile the pattern again for each column.
    stacked = pl.concat(cells.get_columns(), rechunk=True)
    found = (stacked.cast(pl.Float64, strict=False).is_null() & stacked.is_not_null()).to_numpy(
        writable=True
    )
    found[found] = stacked.filter(found).str.strip_chars().str.contains(label).to_numpy()
    return np.asarray(found.reshape(cells.shape[::-1]).any(axis=0))


def summary_rows(grid: Grid, *, last: bool) -> np.ndarray:
    """The rows labelled as sums, and the run of rows with any such label that ends the table."""
    rows = labelled(grid.cells).copy()
    rows[_closing_run(grid, last)] = True
    return rows


def _closing_run(grid: Grid, last: bool) -> range:
    if not last:
        return range(0)
    tail, lines = grid.cells.tail(MOST_AT_THE_END), grid.lines[-MOST_AT_THE_END:]
    known = labelled(tail, SUMMARY_LABEL)
    run = np.logical_and.accumulate((known | labelled(tail, FURTHER_LABEL))[::-1])[::-1]
    # A block under the last blank line is one run, whatever its later rows are called.
    block = np.flatnonzero(np.diff(lines) > 1)[-1:] + 1
    run[block] = True
    starts = np.flatnonzero(run & known)
    return range(len(grid.lines) - len(lines) + min(starts, default=len(lines)), len(grid.lines))


def values_of(cells: pl.DataFrame, numbers: Mapping[int, ColumnFormat]) -> np.ndarray:
    """The number columns at these positions as a matrix, with NaN for what is not a number."""
    matrix = np.empty((cells.height, len(numbers)))
    for i, (position, form) in enumerate(numbers.items()):
        column = cells.to_series(position)
        values = quickly_castable(column, form.decimal).cast(pl.Float64, strict=False)
        matrix[:, i] = values.to_numpy()
        if len(rest := (values.is_null() & column.is_not_null()).arg_true()):
            tidy = column.gather(rest).to_frame().select(cleaned(pl.first())).to_series()
            matrix[rest.to_numpy(), i] = parse(tidy, form).cast(pl.Float64).to_numpy()
    return matrix


def find_totals(
    grid: Grid,
    numbers: Mapping[int, ColumnFormat],
    unlabelled: Callable[[], Sums],
    *,
    first: bool,
    last: bool,
) -> tuple[list[int], list[int]]:
    """The rows at the table's ends that are totals, and those that only claim to be.

    `unlabelled` sums the whole table's other rows, which may take another read.
    """
    run = _closing_run(grid, last)
    ends = {*run, 0} if first and labelled(grid.cells.head(1)).any() else set(run)
    sums = {row: labelled(grid.cells[row])[0] for row in ends}
    totals: list[int] = []
    kept = Sums.of(np.empty((0, len(numbers))))
    for row in sorted(ends):
        values, others = values_of(grid.cells[row], numbers), unlabelled() + kept
        if row - 1 in totals and row - 1 in run:
            totals.append(row)  # once the summaries have begun, the label is enough
        elif sums[row]:
            if others.is_total(values[0]) and others.count.max() > 1:
                totals.append(row)
        elif _is_statistic(grid, row, numbers, others):
            totals.append(row)
        else:
            kept += Sums.of(values)  # somebody called Max
    return sorted(totals), sorted(row for row in ends - set(totals) if sums[row])


def _is_statistic(grid: Grid, row: int, numbers: Mapping[int, ColumnFormat], others: Sums) -> bool:
    values = values_of(grid.cells[: row + 1], numbers)
    return any(
        # A label that other rows have too is a level, as in baja, media, alta.
        labelled(grid.cells[row], label)[0]
        and labelled(grid.cells, label).sum() == 1
        and others.is_statistic(name, values[row], values[:row])
        for name, label in STATISTIC_LABELS.items()
    )
