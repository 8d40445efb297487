"""Least angle regression from the rows: each step takes one product with the table."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from recta.solvers.penalised.lars import ActiveSet, Knots, end_of, follow, knots
from recta.solvers.penalised.moments import Moments
from recta.solvers.wide.refinement import by_columns
from recta.solvers.wide.table import Table


def least_angle(
    table: Table, *, positive: bool = False, down_to: float = 0.0, steps: int | None = None
) -> list[Knots]:
    """As `knots`, for each target. An end at least squares is solved in full."""
    paths, targets = [], table.target.shape[1]
    ends: dict[bytes, list[int]] = {}  # the targets that end on each set of columns
    for at in range(targets):
        paths.append(path := _path(table, at, positive, down_to, steps))
        if path.alphas[-1] == 0 and path.slopes[-1].any() and not positive:
            ends.setdefault((path.slopes[-1] != 0).tobytes(), []).append(at)
    for places in ends.values():
        columns = np.flatnonzero(paths[places[0]].slopes[-1])
        part = table.select(columns).of_target(places)
        if not table.is_extreme and (found := by_columns(part, 0.0, np.arange(len(columns)))):
            for at, line in zip(places, found.solutions(part, False), strict=True):
                paths[at].slopes[-1, columns] = line.slopes
            continue
        for at in places:
            short = replace(paths[at], slopes=paths[at].slopes[:, columns])
            paths[at].slopes[-1, columns] = end_of(short, _in_pairs(table.of_target(at), columns))
    return paths


def _path(table: Table, at: int, positive: bool, down_to: float, steps: int | None) -> Knots:
    if table.is_wide and not table.is_extreme:
        single = table.of_target(at)
        return follow(_BasisAmongRows(single), single.marginals, False, positive, down_to, steps)
    moments = _in_pairs(table.of_target(at)) if table.is_extreme else table.moments.target(at)
    return knots(moments, lasso=False, positive=positive, down_to=down_to, steps=steps)


def _in_pairs(table: Table, columns: np.ndarray | None = None) -> Moments:
    return Moments.of(table.summary(columns), table.marginals.intercept, table.standardise)


class _BasisAmongRows(ActiveSet):
    """It holds the basis as vectors over the rows. No column can drop out."""

    def __init__(self, table: Table) -> None:
        self._start(table.marginals)
        self._table, self._root = table, np.sqrt(table.shares[:, 0])
        self._values = table.values.tocsc() if table.is_sparse else table.values
        self._rank = min(table.rows - table.marginals.intercept, table.width)
        # Pages of zeros take no memory until they are written to.
        self._vectors = np.zeros((self._rank, table.rows))
        self._combinations = np.zeros((self._rank, self._rank))
        self._order = np.zeros(self._rank, int)

    def _prepare(self, column: int) -> bool:
        table, size = self._table, self._size
        if size == self._rank:
            self._free[:] = False
            return False
        values = self._values[:, [column]]
        values = (values.toarray() if table.is_sparse else values)[:, 0]
        rest = (values - table.mean[column]) * table.scale[column] * self._root
        basis, parts = self._vectors[:size], np.zeros(size)
        for _ in range(2):  # projecting twice makes Gram-Schmidt orthogonal to rounding
            part = basis @ rest
            rest, parts = rest - part @ basis, parts + part
        combination = np.append(-parts @ self._combinations[:size, :size], 1.0)
        self._order[size], order = column, self._order[: size + 1]
        if (square := rest @ rest) <= self._rounding(combination, self._noise[order]):
            return False
        self._vectors[size] = rest / np.sqrt(square)
        self._combinations[size, : size + 1] = combination / np.sqrt(square)
        self._next = np.zeros(2 * self._width)
        self._next[: self._width] = table.products((self._vectors[size] * self._root)[:, None])[
            :, 0
        ]
        self._next[self._width + order] = self._combinations[size, : size + 1]
        return True
