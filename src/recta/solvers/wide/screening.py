"""The lasso and the elastic net from the rows, on a working set of columns.

The working set holds the active columns and those nearest to entering. Several penalties are solved
on it, and one product with the whole table then shows whether another column should have entered.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from recta.core.factorisations import solve_positive
from recta.core.summary import MAX_COLUMNS
from recta.core.threads import one_blas_thread_from
from recta.solvers.penalised.elastic_net import Rounded, Swept, System, descents, thresholds_of
from recta.solvers.solution import Solution
from recta.solvers.wide.refinement import by_columns, by_rows
from recta.solvers.wide.row_space import RowSpace
from recta.solvers.wide.table import Table

#: The fewest inactive columns in a working set. A table no wider than this is solved whole.
CANDIDATES = 120
#: The most penalties solved on one working set, and the share of the first at which they stop.
STRETCH, FALL = 10, 0.49
#: A path on a table with so many rows for each column, and so few columns, takes them all at once.
TALL, MOST_WHOLE = 2, 400
#: A column is near entering at this share of its threshold.
NEAR = 0.6
#: With fewer, taking all the columns' products costs less than choosing among them.
LEAST_SCREENED_PRODUCTS = 15_000_000


def screened_path(table: Table, l1: np.ndarray, l2: np.ndarray, positive: bool) -> np.ndarray:
    """(penalties, columns): the slopes in float64, for penalties that descend."""
    slopes = np.zeros((len(l1), table.width))
    for line, (columns, part, found) in zip(
        slopes, _walk(table, l1, l2, positive, True), strict=True
    ):
        line[columns] = part.marginals.slopes(found)
    return slopes


def screened_solution(
    table: Table, l1: float, l2: float, positive: bool, degrees: bool
) -> Solution | np.ndarray:
    """The optimum; or, if float64 cannot vouch for it, the columns among which it lies."""
    steps: np.ndarray = np.ones(1)
    if table.is_wide and l1 > 0 and table.width > CANDIDATES:
        # From afar, far more columns seem to belong than the rows can hold.
        units = table.marginals
        reach = np.abs(units.cross.high[:, 0] / units.cost).max() * units.alpha_unit / l1
        steps = 2.0 ** np.arange(int(np.log2(np.clip(reach / 2, 1, 1e6))), -1, -1)
    *_, (columns, part, rough) = _walk(table, l1 * steps, l2 * steps, positive, False)

    active, alpha = np.flatnonzero(rough), l2 * table.marginals.weight
    thresholds = thresholds_of(part.marginals, l1)
    pull = (np.sign(rough) * thresholds)[:, None]
    if len(active) > table.rows and alpha:
        columns, part, rough = columns[active], part.select(active), rough[active]
        found, thresholds = by_rows(RowSpace(part), alpha, pull[active]), thresholds[active]
    else:
        found = by_columns(part, alpha, active, pull)
    if found is not None:
        exact = found.coefficients[:, 0]
        # Beside thresholds this small, a column that nearly repeats others could be overlooked.
        clear = table.is_wide or (thresholds[rough == 0] + alpha > 1e-9).all()
        close = np.abs(exact - rough).max() <= 1e-7 * np.abs(exact).max()
        if clear and close and (np.sign(exact) == np.sign(rough)).all():
            line, slopes = found.solutions(part, degrees)[0], np.zeros(table.width)
            slopes[columns] = line.slopes
            return replace(line, slopes=slopes, origin=table.marginals.origin)
    return columns if len(columns) < MAX_COLUMNS else columns[rough != 0]


def has_few_candidates(table: Table, l1: float) -> bool:
    """Whether so few columns come near entering that even a narrow table is worth screening."""
    if table.is_sparse or table.rows * table.width**2 < LEAST_SCREENED_PRODUCTS:
        return False
    units = table.marginals
    is_near = np.abs(units.cross.high[:, 0]) >= NEAR * thresholds_of(units, l1)
    return bool(np.count_nonzero(is_near) <= table.width / 5)


def _walk(
    table: Table, l1: np.ndarray, l2: np.ndarray, positive: bool, is_path: bool
) -> Iterator[tuple[np.ndarray, Table, np.ndarray]]:
    """For each penalty: a working set, its table, and the optimal coefficients of its columns."""
    units = table.marginals
    coefficients, correlations = np.zeros(table.width), units.cross.high[:, 0]
    rank = table.rows - units.intercept
    if table.width <= CANDIDATES and (is_path or not has_few_candidates(table, l1[-1])):
        with one_blas_thread_from(table.width):
            found = descents(Rounded(table.moments), units, l1, l2, coefficients, positive, rank)
        yield from ((np.arange(table.width), table, line) for line in found)
        return
    columns, at, stuck = np.zeros(0, int), 0, 0
    per_l1 = units.cost / units.alpha_unit
    while at < len(l1):
        end = at + max(int((l1[at : at + STRETCH] >= FALL * l1[at]).sum()), 1)
        nearness = (correlations if positive else np.abs(correlations)) / per_l1
        # A set that has failed at one penalty again and again only grows, so the search ends.
        columns = _working_set(
            nearness, coefficients, l1[end - 1], columns[: len(columns) * (stuck > 3)]
        )
        if is_path and table.rows > TALL * table.width and table.width <= MOST_WHOLE:
            columns = np.arange(table.width)
        part = table.select(columns)
        if part is table:
            end = len(l1)
        start = coefficients[columns]
        system = _system(part, int(np.count_nonzero(start)), l2[end - 1], is_path)
        with one_blas_thread_from(part.width):
            found = descents(system, part.marginals, l1[at:end], l2[at:end], start, positive, rank)
        sound = len(found)
        if part is not table:
            each = table.products((part.target - part.fitted(found.T)) * table.shares).T
            limits = l1[at:end, None] * per_l1 + 2e-14 * (1 + np.abs(found).sum(axis=1))[:, None]
            over = (each if positive else np.abs(each)) > limits
            over[:, columns] = False
            sound = int(np.argmax(np.append(over.any(axis=1), True)))
            last = min(sound, len(found) - 1)
            coefficients, correlations = np.zeros(table.width), each[last]
            coefficients[columns] = found[last]
        for line in found[:sound]:
            yield columns, part, line
        at, stuck = at + sound, 0 if sound else stuck + 1


def _working_set(
    nearness: np.ndarray, coefficients: np.ndarray, l1: float, earlier: np.ndarray
) -> np.ndarray:
    """`nearness` is the l₁ at which each column would enter if the residuals stayed as they are."""
    chosen = coefficients != 0
    count = max(CANDIDATES, int(0.6 * chosen.sum()))
    chosen[earlier] = True
    others = np.flatnonzero(~chosen & (nearness >= min(NEAR * l1, nearness.max())))
    if len(others) > count:
        # Of equal columns the first must come first.
        least = np.partition(nearness[others], -count)[-count]
        chosen[others[nearness[others] > least * (1 + 1e-12)]] = True
        others = others[np.abs(nearness[others] - least) <= 1e-12 * abs(least)][:count]
    chosen[others] = True
    return np.flatnonzero(chosen)


def _system(part: Table, active: int, l2: float, is_path: bool) -> System:
    ridge = l2 * part.marginals.weight
    if active > part.rows and ridge > 1e-8 * (part.marginals.cost**-2.0).sum():
        return _AmongRows(part)
    return Swept(part.moments) if is_path and not l2 else Rounded(part.moments)


class _AmongRows:
    """For more active columns than rows, whose system is smaller in the rows' space (Woodbury)."""

    def __init__(self, table: Table) -> None:
        self._cost = table.marginals.cost
        self._columns = np.ascontiguousarray((table.dense() / self._cost).T)
        self._target = (table.target * np.sqrt(table.shares))[:, 0]
        self._products, self._taken = np.zeros((table.rows,) * 2), np.zeros(table.width, bool)

    def set_ridge(self, ridge: float) -> None:
        self._ridge = ridge

    def solve(self, columns: np.ndarray, pull: np.ndarray) -> np.ndarray:
        taken, pulls = np.zeros(len(self._cost), bool), np.zeros(len(self._cost))
        taken[columns], pulls[columns] = True, pull / self._cost[columns]
        changed = np.flatnonzero(taken != self._taken)
        if len(changed):
            block = self._columns[changed]
            self._products += (block.T * np.where(taken[changed], 1.0, -1.0)) @ block
        self._taken = taken
        right = self._ridge * self._target + pulls @ self._columns
        residuals = solve_positive(self._products.copy(), self._ridge, right)
        assert residuals is not None  # the ridge is far above the products' rounding
        self._pulled = self._columns @ residuals
        return (self._pulled - pulls)[columns] / (self._ridge * self._cost[columns])

    def correlations(self) -> tuple[np.ndarray, float]:
        return self._pulled * self._cost, 1e-14
