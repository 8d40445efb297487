"""Ridge on a large sparse table by iterations, which run until rounding stops them.

Conjugate gradients in the smaller of the table's two spaces take the cheapest steps, but square
the condition number. Where that proves large, LSQR (Paige and Saunders 1982) takes over. Both start
from zero and stay in the span of the rows, so α = 0 gives the least norm.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property

import numpy as np

from recta.core.summary import MAX_COLUMNS
from recta.solvers.wide.refinement import Refined
from recta.solvers.wide.table import Table

MOST_STEPS = 20_000
#: What may be left of the objective's slope along a column, whatever its units.
FLAT = 1e-13
#: Conjugate gradients give up when the curvatures along their steps differ by more than this.
MOST_CONDITION = 20


def steps_of_a_factorisation(table: Table) -> int:
    """The steps that take as long as solving the table directly."""
    side = min(table.rows, table.width)
    if side > MAX_COLUMNS:
        return MOST_STEPS
    # Both are counted in the time that it takes to read one stored value.
    stored, length = table.values.nnz, max(table.rows, table.width)
    direct = side**3 // 100 + 20 * side**2 + 8 * stored**2 // length
    return direct // (2 * stored + 2 * length + 40_000)


def by_iteration(table: Table, alpha: float, steps: int) -> Refined | None:
    """None if it does not converge in so many steps."""
    units, system = table.marginals, _NormalEquations(table, alpha, steps)
    coefficients = np.transpose([system.solve(one) for one in table.target.T]) / units.cost[:, None]
    ridge = alpha * np.square(units.cost[:, None])
    misses = table.target - table.fitted(coefficients)
    slope = table.products(misses * table.shares) - ridge * coefficients
    if (np.abs(slope) > FLAT * (1 + ridge) * (1 + np.linalg.norm(coefficients, axis=0))).any():
        return None
    height = np.ldexp(units.target_mean, -units.target_exponent)
    return Refined(coefficients, height - (table.mean * table.scale) @ coefficients, lambda: np.nan)


class _NormalEquations:
    """The table in the units of the penalty, centred, and times the roots of the weights."""

    def __init__(self, table: Table, alpha: float, steps: int) -> None:
        self._table, self._alpha, self._steps = table, alpha, steps
        self._root, gain = np.sqrt(table.shares[:, 0]), table.scale / table.marginals.cost
        # Products run two or three times as fast along a few long lines as along many short ones.
        values = table.values if table.is_wide else table.values.tocsc()
        if table.weights is not None or ((gain != 1) & ((gain != 0) | (table.mean != 0))).any():
            values = values.multiply(self._root[:, None]).multiply(gain).asformat(values.format)
        self._values, self._transposed, self._means = values, values.T, table.mean * gain

    def solve(self, target: np.ndarray) -> np.ndarray:
        from scipy.sparse.linalg import LinearOperator, lsqr

        target = self._root * target
        found = self._among_rows(target) if self._table.is_wide else self._among_columns(target)
        if found is not None:
            return found
        operator = LinearOperator(self._values.shape, self._forwards, self._backwards, dtype=float)
        return lsqr(operator, target, self._alpha**0.5, 0, 0, conlim=0, iter_lim=self._steps)[0]

    def _forwards(self, vector: np.ndarray) -> np.ndarray:
        product = self._values @ vector
        product -= self._root * (self._means @ vector)
        return product

    def _backwards(self, vector: np.ndarray) -> np.ndarray:
        product = self._transposed @ vector
        product -= self._means * (self._root @ vector)
        return product

    def _among_columns(self, target: np.ndarray) -> np.ndarray | None:
        sums = self._table.marginals.weight * self._means

        def times(vector: np.ndarray) -> np.ndarray:
            return self._transposed @ (self._values @ vector) - sums * (self._means @ vector)

        return self._conjugate_gradients(times, np.copy, self._backwards(target))

    def _among_rows(self, target: np.ndarray) -> np.ndarray | None:
        units = self._table.marginals
        shares = self._root * (units.intercept / units.weight)

        def centred(vector: np.ndarray) -> np.ndarray:
            return vector - self._root * (shares @ vector)

        amounts = self._conjugate_gradients(
            lambda vector: centred(self._values @ (self._transposed @ vector)),
            lambda vector: centred(centred(vector) / self._row_squares),
            centred(target),
        )
        return None if amounts is None else self._backwards(amounts)

    @cached_property
    def _row_squares(self) -> np.ndarray:
        """Roughly the diagonal of the rows' penalised products."""
        values = self._values
        squares = type(values)(
            (np.square(values.data), values.indices, values.indptr), values.shape
        )
        of_means = np.square(self._root) * (self._means @ self._means)
        diagonal = squares @ np.ones(values.shape[1]) + of_means + self._alpha
        return np.where(diagonal > 0, diagonal, 1.0)

    def _conjugate_gradients(
        self,
        times: Callable[[np.ndarray], np.ndarray],
        precondition: Callable[[np.ndarray], np.ndarray],
        rest: np.ndarray,
    ) -> np.ndarray | None:
        """The x at which `times(x) + α·x` is `rest`, or None. `rest` is overwritten."""
        solution, direction = np.zeros(len(rest)), precondition(rest)
        size = first = rest @ direction
        steepest = 0.0
        for _ in range(self._steps):
            if size <= first * 2.0**-104:
                return solution
            product = times(direction) + self._alpha * direction
            # Each curvature lies between the least eigenvalue and the largest.
            curvature = direction @ product / size
            steepest = max(steepest, curvature)
            if not curvature * MOST_CONDITION > steepest:
                break
            solution += direction / curvature
            rest -= product / curvature
            eased, before = precondition(rest), size
            size = rest @ eased
            direction = eased + size / before * direction
        return None
