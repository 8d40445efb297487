"""Ridge by Cholesky in the columns' space or the rows', corrected by the residuals of the rows.

Both minimise ‖v − u·c‖²/2 + α‖cost·c‖²/2 + pull·c. The last term is the lasso's, once its signs
are known. Each gives None where float64 cannot resolve the system.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from recta.core.factorisations import Cholesky
from recta.solvers.solution import Solution
from recta.solvers.wide.residuals import Residuals
from recta.solvers.wide.row_space import RowSpace
from recta.solvers.wide.table import Table
from recta.structs import struct

#: Up to this many cells, the sharper residuals take too little time to do without.
SHARP_CELLS = 25_000
#: A first solution that is off by more than this is ill conditioned, and needs them at any size.
CLOSE = 1e-12
#: Corrections shrink by a steady ratio, and end when the next would be this share of the solution.
SETTLED = 1e-17
#: One large column can make the rows' products this ill conditioned. They then need several
#: corrections, which are still far quicker than any other way.
LEAST_AMONG_ROWS = 1e-12

#: Gives the trace of the hat matrix without the intercept, for all the targets or for each.
Degrees = Callable[[], float | np.ndarray]


@struct(eq=False)
class Refined:
    coefficients: np.ndarray  #: (columns, targets)
    height: np.ndarray  #: of each scaled line, where the table's `values` are 0
    shrunk_df: Degrees

    def solutions(self, table: Table, degrees: bool) -> list[Solution]:
        units = table.marginals
        slopes = np.ldexp(self.coefficients, units.target_exponent - units.exponent[:, None])
        heights = np.ldexp(self.height, units.target_exponent)
        intercepts = heights - units.origin @ slopes
        dfs = np.full(len(heights), units.intercept + self.shrunk_df() if degrees else np.nan)
        figures = zip(intercepts.tolist(), slopes.T, heights.tolist(), dfs.tolist(), strict=True)
        return [Solution(first, line, units.origin, at, df) for first, line, at, df in figures]


def by_columns(
    table: Table, alpha: float, columns: np.ndarray, pull: np.ndarray | float = 0.0
) -> Refined | None:
    """With coefficients for some columns alone. `pull` has a row for every column."""
    moments, ridge = table.moments, alpha * np.square(table.marginals.cost[:, None])
    gram = moments.gram.high
    if len(columns) < table.width:
        gram = gram.take(columns, 0).take(columns, 1)
    factor = Cholesky.if_resolved(gram, ridge[columns, 0], float(moments.noise.max()))
    if factor is None:
        return None

    def solve(right: np.ndarray) -> np.ndarray:
        coefficients = np.zeros(right.shape)
        coefficients[columns] = factor.solve(right[columns])
        return coefficients

    def shrunk_df() -> float:
        return len(columns) - (alpha and float(ridge[columns, 0] @ factor.inverse_diagonal()))

    return corrected(table, solve, lambda c: ridge * c, pull, shrunk_df)


def corrected(
    table: Table,
    solve: Callable[[np.ndarray], np.ndarray],
    penalty: Callable[[np.ndarray], np.ndarray],
    pull: np.ndarray | float,
    shrunk_df: Degrees,
    sharp: bool = False,
) -> Refined | None:
    """`penalty` multiplies by a matrix P, and `solve` is a rough inverse of uᵀu + P."""

    def correct(
        residuals: Residuals, misses: np.ndarray, coefficients: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        slope = residuals.products(misses * table.shares, penalty(coefficients) + pull)
        return table.average(misses), solve(slope)

    residuals = Residuals(table)
    if sharp or table.rows * table.width <= SHARP_CELLS:
        residuals.sharpen()
    return _refined(table, residuals, solve(table.marginals.cross.high - pull), correct, shrunk_df)


def by_rows(space: RowSpace, alpha: float, pull: np.ndarray | None = None) -> Refined | None:
    """The coefficients are a combination of the rows, which at α = 0 gives them the least norm."""
    table = space.table
    if (factor := space.factor(alpha, LEAST_AMONG_ROWS)) is None:
        return None
    root, ease = np.sqrt(table.shares), table.marginals.cost[:, None] ** -2.0
    less = 0.0 if pull is None else pull / alpha
    goal = table.target if pull is None else table.target + table.fitted(ease * less)
    amounts = root * factor.solve(root * goal)

    def first(residuals: Residuals) -> np.ndarray:
        return ease * residuals.products(amounts, less)

    def correct(
        residuals: Residuals, misses: np.ndarray, coefficients: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        nonlocal amounts
        misses = misses - alpha * amounts / table.shares
        rise = table.average(misses)
        more = root * factor.solve(root * (misses - rise))
        amounts = amounts + more
        return rise, ease * table.products(more)

    def shrunk_df() -> float:
        rank = table.rows - table.marginals.intercept
        return rank - (alpha and alpha * float(space.inverse_diagonal(factor, alpha).sum()))

    residuals = Residuals(table)
    # Corrections mend only what the rows can see, so the first combination must be good as it is.
    if table.rows * table.width <= SHARP_CELLS or pull is not None or factor.least < 1e-4:
        residuals.sharpen()
    return _refined(table, residuals, first(residuals), correct, shrunk_df)


def _refined(
    table: Table,
    residuals: Residuals,
    coefficients: np.ndarray,
    correct: Callable[[Residuals, np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]],
    shrunk_df: Degrees,
) -> Refined | None:
    """`correct` gives the changes in the lines' height at the means, and in their coefficients."""
    means, units = table.mean * table.scale, table.marginals
    height = np.ldexp(units.target_mean, -units.target_exponent) - means @ coefficients
    last = 1.0
    for _ in range(10):
        rise, step = correct(residuals, residuals.of(height, coefficients), coefficients)
        coefficients, height = coefficients + step, height + (rise - means @ step)
        share = (np.abs(step).max(axis=0) / (np.abs(coefficients).max(axis=0) + 1e-300)).max()
        if (
            (share * share <= SETTLED * last or share < 1e-15)
            if residuals.is_sharp
            else share <= CLOSE
        ):
            return Refined(coefficients, height, shrunk_df)
        if not residuals.is_sharp:
            residuals.sharpen()
        last = min(share, 1.0)
    return None
