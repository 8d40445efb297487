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
) -> Knots:
    """As `knots`. A path that reaches least squares has that end solved in full."""
    units = table.marginals
    if table.is_extreme:
        moments = Moments.of(table.summary(), units.intercept, table.standardise)
        path = knots(moments, lasso=False, positive=positive, down_to=down_to, steps=steps)
    else:
        active = _BasisAmongRows(table) if table.is_wide else ActiveSet(table.moments)
        path = follow(active, units, False, positive, down_to, steps)
    columns = np.flatnonzero(path.slopes[-1])
    if path.alphas[-1] == 0 and len(columns) and not positive:
        part = table.select(columns)
        if not table.is_extreme and (found := by_columns(part, 0.0, np.arange(len(columns)))):
            path.slopes[-1, columns] = found.solutions(part, False)[0].slopes
        else:
            moments = Moments.of(table.summary(columns), units.intercept, table.standardise)
            path.slopes[-1, columns] = end_of(
                replace(path, slopes=path.slopes[:, columns]), moments
            )
    return path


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
