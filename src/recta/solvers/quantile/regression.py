"""Quantile regression: minimise Σ w ρ(y − b₀ − x·b) / W + α‖b‖₁, where ρ(r) = r (τ − [r < 0]).

τ = 0.5 gives least absolute deviations (Koenker and Bassett 1978). Least squares first finds the
redundant columns and makes the others orthonormal. An interior-point method then comes close to the
optimum, pivots reach it, and the line through the rows of that vertex is solved in pairs.

Every row must be in memory. Beyond the input, a fit takes about 25 bytes for each cell and 120 for
each row.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from recta.core.pairs import Pair
from recta.core.summarise import exceeds_float64, summarise
from recta.core.threads import one_blas_thread
from recta.solvers.ols import LeastSquares
from recta.solvers.penalised.moments import Moments
from recta.solvers.penalised.ridge import solve_ridge
from recta.solvers.quantile.band import rows_from_band
from recta.solvers.quantile.interior_point import band_size
from recta.solvers.quantile.simplex import optimal_rows
from recta.solvers.solution import Solution
from recta.structs import struct


@struct(eq=False)
class QuantileFit:
    """Arrays over the coefficients have the intercept first, if there is one."""

    solution: Solution
    least_squares: LeastSquares  #: of the same rows; it explains each redundant column
    estimable: np.ndarray
    pivots: int


def fit_quantile(
    X: np.ndarray | Pair,
    y: np.ndarray | Pair,
    weights: np.ndarray | None = None,
    *,
    quantile: float = 0.5,
    intercept: bool = True,
    alpha: float = 0.0,
    start: Solution | None = None,
) -> QuantileFit:
    """The optimal line; one of them if there are several. A redundant column gets 0.

    start: a line close to the answer, such as that of all folds together.
    """
    if weights is not None and not weights.all():
        X, y, weights = X[weights > 0], y[weights > 0], weights[weights > 0]
    fit = LeastSquares(summarise([X, y], weights), intercept=intercept)
    weights = np.ones(len(y)) if weights is None else np.asarray(weights, float)
    origin = fit.summary.shift[:-1]
    exact = Pair.of(y)
    centre, unit = centre_and_unit(exact.high, intercept)
    target = ((exact.high - centre) + exact.low) / unit

    costs, estimable = weights / weights.mean(), fit.estimable
    guess = None
    if start is not None and not alpha and fit.rank:
        height = start.at_origin - centre + (origin - start.origin) @ start.slopes
        guess = fit.coordinates(np.append(height, start.slopes)[1 - intercept :] / unit)
    if guess is not None and len(y) > 20 * band_size(len(y), fit.rank):
        with one_blas_thread():
            times, runs = partial(_run_times, X, origin, intercept), list(_runs(*X.shape))
            found = rows_from_band(times, fit.root, runs, target, costs, quantile, guess)
        if found is not None:
            solution = _line_through(X, y, found[0], estimable[int(intercept) :], intercept)
            return QuantileFit(solution, fit, estimable, found[1])
    if alpha:
        # ρ(r) + ρ(−r) = |r|, so two more rows for each column carry its penalty.
        penalty = alpha * len(y) * np.eye(fit.size)[int(intercept) :]
        design = np.concatenate([_times(X, origin, intercept, np.eye(fit.size)), penalty, -penalty])
        target = np.concatenate([target, np.zeros(2 * fit.width)])
        costs = np.concatenate([costs, np.ones(2 * fit.width)])
        widened = LeastSquares(summarise([design, target], costs), intercept=False)
        z, estimable = design @ widened.root, widened.estimable
        del design
    else:
        z = _times(X, origin, intercept, fit.root)

    rows, residuals, pivots = np.zeros(0, int), target, 0
    if z.size:
        with one_blas_thread():
            rows, residuals, pivots = optimal_rows(z, target, costs, quantile, guess)

    free = estimable[int(intercept) :]
    if alpha:
        free = free & residuals[len(y) :].reshape(2, -1).all(axis=0)
    solution = _line_through(X, y, rows[rows < len(y)], free, intercept)
    return QuantileFit(solution, fit, estimable, pivots)


def centre_and_unit(y: np.ndarray, intercept: bool) -> tuple[float, float]:
    """A shift and a scale for the target that no outlier moves."""
    sample = y[:: 1 + len(y) // 50_000 | 1]
    if len(np.unique(sample[:1000])) > 500:
        y = sample
    centre = float(np.median(y)) if intercept else 0.0
    distances = np.abs(y[y != centre] - centre)
    return centre, float(np.median(distances)) if len(distances) else 1.0


def _times(
    X: np.ndarray | Pair, origin: np.ndarray, intercept: bool, right: np.ndarray
) -> np.ndarray:
    """`[1, X - origin] @ right`, by columns in memory, as products with long vectors like best."""
    product = np.empty((right.shape[1], len(X)))
    with one_blas_thread():
        for rows in _runs(*X.shape):
            product[:, rows] = _run_times(X, origin, intercept, right, rows).T
    return product.T


def _run_times(
    X: np.ndarray | Pair,
    origin: np.ndarray,
    intercept: bool,
    right: np.ndarray,
    rows: slice | np.ndarray,
) -> np.ndarray:
    block = X[rows]
    if isinstance(block, Pair) or exceeds_float64(block):
        block = Pair.of(block)
        block = (block.high - origin) + block.low
    elif origin.any():
        block = block - origin
    product = right[int(intercept) :].T @ block.T
    if intercept:
        product += right[0][:, None]
    return product.T


def _runs(rows: int, width: int) -> Iterator[slice]:
    """Runs of rows that stay in cache."""
    step = max(40_000 // (width + 1), 256)
    return (slice(at, at + step) for at in range(0, rows, step))


def _line_through(
    X: np.ndarray | Pair, y: np.ndarray | Pair, rows: np.ndarray, free: np.ndarray, intercept: bool
) -> Solution:
    slopes, origin = np.zeros((2, len(free)))
    if not len(rows):
        return Solution(0.0, slopes, origin, 0.0, 0)
    # These few rows must not decide what is redundant, so their values count as exact.
    summary = summarise([Pair.of(X[rows][:, free]), Pair.of(y[rows])], exact=True)
    fit = LeastSquares(summary, intercept=intercept)
    line = fit.solution()
    if fit.rank < fit.size:
        moments = Moments.of(summary, intercept, standardise=False)
        line = solve_ridge(replace(moments, noise=0 * moments.noise), 0.0)[0]
    # Tied data often give coefficients of exactly 0, which the pairs miss by their rounding.
    sizes = summary.spread(centred=False)
    negligible = 1e-26 * sizes[-1]
    slopes[free] = np.where(np.abs(line.slopes) * sizes[:-1] > negligible, line.slopes, 0.0)
    origin[free] = line.origin
    height = line.intercept if abs(line.intercept) > negligible else 0.0
    return Solution(height, slopes, origin, line.at_origin, line.df)
