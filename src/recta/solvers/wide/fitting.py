"""A `Penalty` on arrays: its solution, its path, its grid and its tuning, as from a Summary.

    problem = Problem(Penalty("lasso"), X, y, weights)
    line = problem.solve(problem.tune(folds).alpha)

Least squares of least norm is ridge at α = 0.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from recta.core.summary import MAX_COLUMNS
from recta.core.threads import core_count, on_cores
from recta.solvers.ols import norms
from recta.solvers.penalised.elastic_net import thresholds_of
from recta.solvers.penalised.lars import knots
from recta.solvers.penalised.penalty import Penalty
from recta.solvers.penalised.tuning import Tuning, choose, grid_size
from recta.solvers.solution import Solution
from recta.solvers.wide.lars import least_angle
from recta.solvers.wide.pivoting import pivoted_solutions
from recta.solvers.wide.ridge import Ridges
from recta.solvers.wide.screening import screened_path, screened_solution
from recta.solvers.wide.table import Table, columns_of

#: The positions of the training rows and of the test rows.
Sides = tuple[np.ndarray, np.ndarray]
#: The fewest rows for which the folds are fitted in threads.
THREAD_ROWS = 150
#: Up to this size, a lasso has so few knots that its path is quickest to follow by them.
KNOTS_CELLS, KNOTS_COLUMNS = 80_000, 500


class Problem:
    """X is an array, a Pair or a SciPy sparse matrix. Only `solve_each` takes several targets."""

    def __init__(self, penalty: Penalty, X: Any, y: Any, weights: np.ndarray | None = None) -> None:
        self.penalty, self._weights = penalty, weights
        options = {"intercept": penalty.intercept, "standardise": penalty.standardise}
        self.table = Table.of(X, y, weights, **options)
        self.ridges = Ridges(self.table)

    def solve(self, alpha: float) -> Solution:
        """The optimum at one alpha, with its degrees of freedom."""
        return self.solve_each(alpha)[0]

    def solve_each(self, alpha: float, degrees: bool = True) -> list[Solution]:
        """`solve` for each target. Without `degrees` it is quicker, and `df` may be NaN."""
        penalty, table = self.penalty, self.table
        l1, l2 = penalty.parts(alpha, table.marginals.weight)
        if not (l1 or penalty.positive or penalty.traits.never_drops):
            return self.ridges.solve(
                alpha if penalty.traits.is_on_sums else l2 * table.marginals.weight, degrees
            )
        lines: Sequence[Solution | None] = [None] * table.y.shape[1]
        if not penalty.traits.never_drops:
            lines = pivoted_solutions(table, l1, l2, penalty.positive, degrees)
        return [
            line or self._sparse_solution(table.of_target(at), alpha, degrees)
            for at, line in enumerate(lines)
        ]

    def grid(self, count: int = 100) -> np.ndarray:
        table = self.table
        if table.is_extreme:
            return self.penalty.grid(table.summary(), count)
        return self.penalty.spaced(table.marginals, table.rows, self.ridges.span, count)

    def slopes(self, alphas: np.ndarray) -> np.ndarray:
        """(alphas, columns): the path in float64."""
        penalty, table, alphas = self.penalty, self.table, np.asarray(alphas, float)
        l1, l2 = np.outer(penalty.parts(1.0, table.marginals.weight), alphas)
        if table.is_extreme:
            return penalty.path(table.summary(), alphas).slopes
        if penalty.is_ridge:
            return self.ridges.slopes(l2 * table.marginals.weight)[0]
        if penalty.traits.never_drops:
            return least_angle(table, positive=penalty.positive, down_to=l1.min())[0].at(l1)
        cells = min(table.rows, table.width) * table.width
        if not l2.any() and cells <= KNOTS_CELLS and table.width <= KNOTS_COLUMNS:
            path = knots(table.moments, lasso=True, positive=penalty.positive, down_to=l1.min())
            return path.at(l1)
        order = np.argsort(-alphas, kind="stable")
        slopes = screened_path(table, l1[order], l2[order], penalty.positive)
        return slopes if (np.diff(order) > 0).all() else slopes[np.argsort(order)]

    def held_out(
        self, splits: Sequence[Sides], alphas: np.ndarray, threads: int | None = None
    ) -> np.ndarray:
        """(alphas, splits): √Σ w (y − ŷ)² on the test rows, from the fit of the training rows."""
        # On a small table the time goes to Python, which threads cannot share.
        threads = (threads or core_count()) if self.table.rows >= THREAD_ROWS else 1
        return np.transpose(on_cores(lambda split: self._errors(*split, alphas), splits, threads))

    def _errors(self, train: np.ndarray, test: np.ndarray, alphas: np.ndarray) -> np.ndarray:
        table, (train, test) = self.table, (self._places(train), self._places(test))
        X, y = table.X if table.is_extreme else table.values, self._centred_target
        weights = None if table.weights is None else table.weights[train]
        fold = Problem(self.penalty, X[train], y[train], weights)
        misses = y[test] - fold._predicted(X[test], alphas)
        return norms(misses * np.sqrt(table.shares[test, 0]))

    def _predicted(self, rows: Any, alphas: np.ndarray) -> np.ndarray:
        """(alphas, rows)."""
        table, units = self.table, self.table.marginals
        if self.penalty.is_ridge and not table.is_sparse and rows.shape[0] < len(alphas):
            ridges = self.penalty.parts(1.0, units.weight)[1] * np.asarray(alphas) * units.weight
            if (found := self.ridges.predicted(rows, ridges)) is not None:
                return found
        slopes = self.slopes(alphas)
        used = np.flatnonzero(slopes.any(axis=0))
        slopes, rows = slopes[:, used], columns_of(rows, used)
        height = (units.target_mean[0] - slopes @ units.offset[used])[:, None]
        if table.is_sparse:
            return height + ((rows @ slopes.T).T - (slopes @ units.origin[used])[:, None])
        return height + slopes @ (rows - units.origin[used]).T

    def tune(self, folds: np.ndarray, alphas: np.ndarray | None = None) -> Tuning:
        """As `tune`. `folds` has each row's fold, counting from 0."""
        table, weights = self.table, np.bincount(folds, self._weights)

        def errors(alphas: np.ndarray) -> np.ndarray:
            found = np.zeros((len(alphas), len(weights)))
            if len(used := np.flatnonzero(weights)) > 1:
                splits = [(np.flatnonzero(folds != k), np.flatnonzero(folds == k)) for k in used]
                found[:, used] = self.held_out(splits, alphas)
            return found

        if alphas is not None:
            return choose(errors, alphas, weights, extend=False)
        grid = self.grid(grid_size(self.penalty, table.width + 1))
        return choose(errors, grid, weights, extend=table.rows > table.width + 1)

    @cached_property
    def _centred_target(self) -> np.ndarray:
        return np.ldexp(self.table.target[:, 0], self.table.marginals.target_exponent[0])

    def _places(self, rows: np.ndarray) -> np.ndarray:
        """Where some of the given rows are in the table, which has none of weight 0."""
        if self._weights is None:
            return rows
        counted = self._weights > 0
        return counted.cumsum()[rows[counted[rows]]] - 1

    def _sparse_solution(self, table: Table, alpha: float, degrees: bool) -> Solution:
        penalty, units = self.penalty, table.marginals
        l1, l2 = penalty.parts(alpha, units.weight)
        if table.is_extreme or (penalty.traits.never_drops and not table.is_wide):
            return penalty.solve(table.summary(), alpha)
        if penalty.traits.never_drops:
            (path,) = least_angle(table, positive=penalty.positive, down_to=l1)
            slopes = path.at(np.array([l1]))[0]
            return units.solution(slopes, units.intercept + int(np.count_nonzero(slopes)))
        found = screened_solution(table, l1, l2, penalty.positive, degrees)
        if isinstance(found, Solution):
            return found
        return _in_pairs(penalty, table, alpha, found)


def _in_pairs(penalty: Penalty, table: Table, alpha: float, columns: np.ndarray) -> Solution:
    """From the Summary of some columns, which grow until every other is clearly inactive."""
    units = table.marginals
    thresholds = thresholds_of(units, penalty.parts(alpha, units.weight)[0])
    while True:
        line = penalty.solve(table.summary(columns), alpha)
        slopes, origin = np.zeros((2, table.width))
        slopes[columns], origin[columns] = line.slopes, line.origin
        coefficients = units.coefficients(slopes)[:, None]
        pulls = table.products((table.target - table.fitted(coefficients)) * table.shares)[:, 0]
        rounding = 1e-13 * (1 + np.abs(coefficients).sum())
        doubtful = (pulls if penalty.positive else np.abs(pulls)) > thresholds - rounding
        more = np.union1d(columns, np.flatnonzero(doubtful & (table.scale > 0)))
        if len(more) == len(columns) or len(more) >= MAX_COLUMNS:
            return replace(line, slopes=slopes, origin=origin)
        columns = more
