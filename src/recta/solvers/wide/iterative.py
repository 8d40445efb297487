"""Ridge on a large sparse table by iterations, which run until rounding stops them.

Conjugate gradients in the smaller of the table's two spaces take the cheapest steps, but square
the condition number. Where that proves large, LSQR (Paige and Saunders 1982) takes over. Both start
from zero and stay in the span of the rows, so α = 0 gives the least norm.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import NamedTuple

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
    if not _is_optimal(table, table.target, alpha, coefficients):
        return None
    height = np.ldexp(units.target_mean, -units.target_exponent)
    return Refined(coefficients, height - (table.mean * table.scale) @ coefficients, lambda: np.nan)


def path_by_iteration(table: Table, alphas: np.ndarray, steps: int) -> np.ndarray | None:
    """(targets, alphas, columns): the coefficients, for the steps that the least alpha takes."""
    system, paths = _NormalEquations(table, float(alphas.min()), steps), []
    for target in table.target.T:
        if (path := system.path(target, alphas)) is None:
            return None
        paths.append(path / table.marginals.cost)
        if not _is_optimal(table, target[:, None], alphas, paths[-1].T):
            return None
    return np.array(paths)


def _is_optimal(
    table: Table, target: np.ndarray, alpha: np.ndarray | float, coefficients: np.ndarray
) -> bool:
    ridge = alpha * np.square(table.marginals.cost[:, None])
    misses = target - table.fitted(coefficients)
    slope = table.products(misses * table.shares) - ridge * coefficients
    size = np.linalg.norm(coefficients, axis=0)
    return bool((np.abs(slope) <= FLAT * (1 + ridge) * (1 + size)).all())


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

        is_wide = self._table.is_wide
        found, steepest = np.zeros(self._values.shape[not is_wide]), 0.0
        for step in self._descent(target, self._eased if is_wide else np.copy):
            if step is None:
                return self._backwards(found) if is_wide else found
            if step.curvature * MOST_CONDITION <= (steepest := max(steepest, step.curvature)):
                break
            found += step.direction / step.curvature
        operator = LinearOperator(self._values.shape, self._forwards, self._backwards, dtype=float)
        goal = self._root * target
        return lsqr(operator, goal, self._alpha**0.5, 0, 0, conlim=0, iter_lim=self._steps)[0]

    def path(self, target: np.ndarray, alphas: np.ndarray) -> np.ndarray | None:
        """A row for each alpha. Their residuals are multiples of one (Jegerlehner 1996)."""
        is_wide, shifts = self._table.is_wide, alphas[:, None] - self._alpha
        found, directions = np.zeros((2, len(alphas), self._values.shape[not is_wide]))
        multiple = ratio = np.ones_like(shifts)
        last = 0.0
        for step in self._descent(target, self._centred if is_wide else np.copy):
            if step is None:
                return np.array(list(map(self._backwards, found))) if is_wide else found
            directions = multiple * step.eased + step.kept * np.square(ratio) * directions
            ratio = step.curvature / (step.curvature + shifts + step.kept * last * (1 - ratio))
            found += ratio / step.curvature * directions
            multiple, last = multiple * ratio, step.curvature
        return None

    def _forwards(self, vector: np.ndarray) -> np.ndarray:
        product = self._values @ vector
        product -= self._root * (self._means @ vector)
        return product

    def _backwards(self, vector: np.ndarray) -> np.ndarray:
        product = self._transposed @ vector
        product -= self._means * (self._root @ vector)
        return product

    def _among_columns(self, vector: np.ndarray) -> np.ndarray:
        of_means = self._table.marginals.weight * (self._means @ vector) * self._means
        return self._transposed @ (self._values @ vector) - of_means

    def _among_rows(self, vector: np.ndarray) -> np.ndarray:
        return self._centred(self._values @ (self._transposed @ vector))

    def _centred(self, vector: np.ndarray) -> np.ndarray:
        units = self._table.marginals
        return vector - self._root * (self._root @ vector * (units.intercept / units.weight))

    def _eased(self, vector: np.ndarray) -> np.ndarray:
        """The preconditioner of the rows' products."""
        return self._centred(self._centred(vector) / self._row_squares)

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

    def _descent(
        self, target: np.ndarray, precondition: Callable[[np.ndarray], np.ndarray]
    ) -> Iterator[_Stride | None]:
        """The steps of conjugate gradients, and then None if they have converged."""
        is_wide, target = self._table.is_wide, self._root * target
        times = self._among_rows if is_wide else self._among_columns
        rest = self._centred(target) if is_wide else self._backwards(target)
        eased = direction = precondition(rest)
        size = first = rest @ direction
        kept = 0.0
        for _ in range(self._steps):
            if size <= first * 2.0**-104:
                yield None
                return
            product = times(direction) + self._alpha * direction
            if not (curvature := direction @ product / size) > 0:
                return
            yield _Stride(eased, kept, direction, curvature)
            rest -= product / curvature
            eased, before = precondition(rest), size
            size = rest @ eased
            kept = size / before
            direction = eased + kept * direction


class _Stride(NamedTuple):
    """The solution moves by `direction / curvature`."""

    eased: np.ndarray  #: the residual, preconditioned
    kept: float  #: the share of the last direction that is added to it
    direction: np.ndarray
    curvature: float  #: between the least eigenvalue and the largest
