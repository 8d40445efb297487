"""Ridge on a large sparse table by LSQR (Paige and Saunders 1982), run until rounding stops it.

It starts from zero and stays in the span of the rows, so α = 0 gives the least norm.
"""

from __future__ import annotations

import numpy as np

from recta.core.summary import MAX_COLUMNS
from recta.solvers.wide.refinement import Refined
from recta.solvers.wide.table import Table

MOST_STEPS = 20_000
#: What may be left of the objective's slope along a column, whatever its units.
FLAT = 1e-13


def steps_of_a_factorisation(table: Table) -> int:
    """The steps that take as long as solving the table directly."""
    side = min(table.rows, table.width)
    if side > MAX_COLUMNS:
        return MOST_STEPS
    # Both are counted in the time that it takes to read one stored value.
    step = 2 * table.values.nnz + 10 * (table.rows + table.width) + 50_000
    return (side**3 // 100 + 20 * side**2) // step


def by_iteration(table: Table, alpha: float, steps: int) -> Refined | None:
    """None if it does not converge in so many steps."""
    from scipy.sparse.linalg import LinearOperator, lsqr

    units = table.marginals
    root, gain = np.sqrt(table.shares[:, 0]), table.scale / units.cost
    # Products run two or three times as fast along a few long lines as along many short ones.
    values = table.values if table.is_wide else table.values.tocsc()
    if table.weights is not None or ((gain != 1) & ((gain != 0) | (table.mean != 0))).any():
        values = values.multiply(root[:, None]).multiply(gain).asformat(values.format)
    transposed, means = values.T, table.mean * gain

    def forwards(vector: np.ndarray) -> np.ndarray:
        product = values @ vector
        product -= root * (means @ vector)
        return product

    def backwards(vector: np.ndarray) -> np.ndarray:
        product = transposed @ vector
        product -= means * (root @ vector)
        return product

    operator = LinearOperator(values.shape, forwards, backwards, dtype=float)
    coefficients = np.empty((table.width, table.target.shape[1]))
    for place, target in enumerate(table.target.T):
        found, *_ = lsqr(operator, root * target, alpha**0.5, 0, 0, conlim=0, iter_lim=steps)
        coefficients[:, place] = found / units.cost
    ridge = alpha * np.square(units.cost[:, None])
    misses = table.target - table.fitted(coefficients)
    slope = table.products(misses * table.shares) - ridge * coefficients
    if (np.abs(slope) > FLAT * (1 + ridge) * (1 + np.linalg.norm(coefficients, axis=0))).any():
        return None
    height = np.ldexp(units.target_mean, -units.target_exponent)
    return Refined(coefficients, height - (table.mean * table.scale) @ coefficients, lambda: np.nan)
