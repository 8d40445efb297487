"""Least squares of least norm where columns are related exactly, as a category's indicators are.

Such relations have round factors, so float64 can find them and the rows can confirm them. The
slopes of least norm are orthogonal to every relation, so a penalty on their products with the
relations makes the system definite and leaves that solution as it is.
"""

from __future__ import annotations

import numpy as np

from recta.core.factorisations import Cholesky, lapack
from recta.core.threads import one_blas_thread_from
from recta.solvers.ols import REDUNDANT
from recta.solvers.wide.refinement import Refined, corrected
from recta.solvers.wide.residuals import heads
from recta.solvers.wide.table import MAX_DENSE_CELLS, Table
from recta.structs import struct

#: The factors of a relation are multiples of this.
GRAIN = 2.0**-10


@struct(eq=False)
class Redundancies:
    """Each redundant column is a constant plus a combination of the columns before it."""

    redundant: np.ndarray
    factors: np.ndarray  #: (columns, redundant), with −1 for the redundant column itself
    constants: np.ndarray

    @staticmethod
    def exact(table: Table) -> Redundancies | None:
        """None if there is none, or if some are not exact."""
        gram, units = table.moments.gram.high, table.marginals
        lower, redundant = _factor_past_redundancy(gram)
        if not 0 < len(redundant) < min(table.width, MAX_DENSE_CELLS / 10 / table.rows):
            return None
        right, scale = gram.take(redundant, 1), np.where(table.scale > 0, table.scale, 1.0)
        right[redundant] = lower[redundant] = lower[:, redundant] = 0.0
        lower[redundant, redundant] = 1.0
        factors = lapack().dpotrs(lower, right, True)[0] * (scale[:, None] / scale[redundant])
        factors = np.rint(factors / GRAIN) * GRAIN
        factors[redundant, np.arange(len(redundant))] = -1.0
        sums = table.values @ factors
        if (sums != sums[0] * units.intercept).any():
            return None
        constants = -sums[0] - units.origin @ factors
        typical = np.abs(units.origin + table.mean) + 1 / (scale * np.sqrt(units.weight))
        is_real = np.abs(constants) > REDUNDANT * typical @ np.abs(factors)
        return Redundancies(redundant, factors, constants * is_real)

    def of(self, column: int) -> np.ndarray:
        """The constant and the factors that give a redundant column from the others."""
        at = self.redundant.searchsorted(column)
        relation = np.append(self.constants[at], self.factors[:, at])
        relation[1 + column] = 0.0
        return relation

    def least_norm(self, table: Table) -> Refined | None:
        """None if float64 cannot resolve the other columns."""
        cost = table.marginals.cost[:, None]
        factors = np.ldexp(self.factors, -np.frexp(np.abs(self.factors * cost).max(axis=0))[1])
        normals = factors * cost
        gram = table.moments.gram.high + normals @ normals.T
        factor = Cholesky.if_resolved(gram, 0.0, float(table.marginals.noise.max()), 1e-6)
        if factor is None:
            return None

        def penalty(coefficients: np.ndarray) -> np.ndarray:
            # These products cancel, and those of round factors with heads are exact.
            head = heads(slopes := coefficients * cost)
            return normals @ (factors.T @ head + factors.T @ (slopes - head))

        rank = table.width - len(self.redundant)
        return corrected(table, factor.solve, penalty, 0.0, lambda: rank, sharp=True)


def seems_singular(X: np.ndarray, intercept: bool) -> bool:
    """Far quicker than making a Table, and as rough."""
    with np.errstate(all="ignore"):
        values = np.subtract(X, X[0] * intercept, dtype=float)
        return len(_factor_past_redundancy(values.T @ values)[1]) > 0


def _factor_past_redundancy(gram: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A Cholesky factor, and the columns of which next to nothing is left after those before."""
    lifted, squares = gram.copy(), gram.diagonal()
    lifted.flat[:: len(gram) + 1] = squares * (1 + 1e-12) + 1e-300
    with one_blas_thread_from(len(gram)):
        lower, failed = lapack().dpotrf(lifted.T, True, overwrite_a=True)
    is_spent = np.square(lower.diagonal()) < 1e-8 * squares + 2e-300
    return lower, (is_spent & (not failed)).nonzero()[0]
