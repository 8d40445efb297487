"""Quantile regression on a sparse matrix, which orthonormal columns would fill in.

The objective is that of `regression.py`. HiGHS solves its dual (Koenker 2005, section 6.2):
maximise y·d over w (τ − 1) ≤ d ≤ w τ, with Σ d = 0 and |Xᵀd| ≤ αW. The multipliers of those
constraints are the coefficients. Each column and y are divided by their size first.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from recta.errors import RectaError
from recta.solvers.quantile.regression import centre_and_unit
from recta.solvers.solution import Solution


def fit_sparse_quantile(
    X: Any,
    y: np.ndarray,
    weights: np.ndarray | None,
    *,
    quantile: float,
    intercept: bool,
    alpha: float,
) -> tuple[Solution, int]:
    """An optimal vertex, and the number of iterations that found it."""
    from scipy import sparse
    from scipy.optimize import linprog

    rows, width = X.shape
    costs = np.ones(rows) if weights is None else weights / weights.mean()
    centre, unit = centre_and_unit(y, intercept)
    X = sparse.csr_array(X, dtype=float)
    scale = np.ldexp(1.0, -np.frexp(abs(X).max(axis=0).toarray().ravel())[1])
    ones = sparse.csr_array(np.full((rows, 1), float(intercept)))
    design = sparse.hstack([ones, X.multiply(scale)])
    slack = np.append(0.0, alpha * rows * scale)
    result = linprog(
        np.append((centre - y) / unit, np.zeros(width + 1)),
        A_eq=sparse.hstack([design.T, sparse.eye_array(width + 1)]),
        b_eq=np.zeros(width + 1),
        bounds=np.vstack([np.outer(costs, [quantile - 1, quantile]), np.outer(slack, [-1, 1])]),
        method="highs-ipm",
        options={"primal_feasibility_tolerance": 1e-10, "dual_feasibility_tolerance": 1e-10},
    )
    if not result.success:
        raise RectaError(
            "The quantile fit of this sparse matrix failed: {reason}", reason=result.message
        )
    line = 0.0 - unit * result.eqlin.marginals
    slopes = line[1:] * scale
    df = int(np.count_nonzero(slopes)) + intercept
    return Solution.through(np.zeros(width), centre + line[0] * intercept, slopes, df), result.nit
