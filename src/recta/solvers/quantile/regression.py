"""Quantile regression: minimise Σ w ρ(y − b₀ − x·b) / W + α‖b‖₁, where ρ(r) = r (τ − [r < 0]).

τ = 0.5 gives least absolute deviations (Koenker and Bassett 1978). Least squares first finds the
redundant columns and makes the others orthonormal. An interior-point method then comes close to the
optimum, pivots reach it, and the line through the rows of that vertex is solved in pairs.

Every row must be in memory. Beyond the input, a fit takes about 25 bytes for each cell and 120 for
each row.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial, reduce
from operator import add
from statistics import NormalDist

import numpy as np

from recta.core.pairs import Pair
from recta.core.summarise import exceeds_float64, summarise
from recta.core.threads import one_blas_thread
from recta.errors import RectaError
from recta.solvers.ols import LeastSquares, norms
from recta.solvers.penalised.moments import Moments
from recta.solvers.penalised.ridge import solve_ridge
from recta.solvers.quantile.band import rows_from_band
from recta.solvers.quantile.interior_point import band_size
from recta.solvers.quantile.simplex import optimal_rows
from recta.solvers.solution import Solution

#: The most rows × (columns + 6) that are fitted, which take about 2.5 GB.
MAX_CELLS = 100_000_000


@dataclass(frozen=True, eq=False)
class QuantileFit:
    """Arrays over the coefficients have the intercept first, if there is one."""

    solution: Solution
    least_squares: LeastSquares  #: of the same rows; it explains each redundant column
    estimable: np.ndarray
    standard_errors: np.ndarray | None  #: Powell's kernel sandwich; NaN where there is none
    pivots: int


def most_rows(columns: int) -> int:
    """The longest table with this many predictors that is fitted."""
    return MAX_CELLS // (columns + 6)


def check_size(rows: int, columns: int) -> None:
    if rows > most_rows(columns):
        raise RectaError(
            "A quantile fit holds every row in memory, and takes at most {most:,} rows of this "
            "width. This table has {rows:,}. Fit a sample, or use least squares, which has no "
            "such limit.",
            most=most_rows(columns),
            rows=rows,
        )


def fit_quantile(
    X: np.ndarray | Pair,
    y: np.ndarray | Pair,
    weights: np.ndarray | None = None,
    *,
    quantile: float = 0.5,
    intercept: bool = True,
    alpha: float = 0.0,
    counts: bool = False,
    clusters: np.ndarray | None = None,
    errors: bool = True,
    start: Solution | None = None,
) -> QuantileFit:
    """The optimal line; one of them if there are several. A redundant column gets 0.

    counts: the weights are repeats of rows, which bears on the standard errors alone.
    clusters: a label for each row. Errors may be correlated among rows with the same one.
    errors: whether to estimate standard errors. A penalised fit has none.
    start: a line close to the answer, such as that of all folds together.
    """
    check_size(*X.shape)
    if weights is not None and not weights.all():
        clusters = None if clusters is None else clusters[weights > 0]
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
    if guess is not None and not errors and len(y) > 20 * band_size(len(y), fit.rank):
        with one_blas_thread():
            times, runs = partial(_run_times, X, origin, intercept), list(_runs(*X.shape))
            found = rows_from_band(times, fit.root, runs, target, costs, quantile, guess)
        if found is not None:
            solution = _line_through(X, y, found[0], estimable[int(intercept) :], intercept)
            return QuantileFit(solution, fit, estimable, None, found[1])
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
    if not errors or alpha:
        return QuantileFit(solution, fit, estimable, None, pivots)
    standard_errors = np.full(fit.size, np.nan)
    if len(y) > fit.rank > 0:
        given = weights if counts else costs
        sandwich = _sandwich(z, residuals, given, quantile, counts, clusters)
        standard_errors[estimable] = unit * norms(fit.coefficient_root[estimable] @ sandwich)
    return QuantileFit(solution, fit, estimable, standard_errors, pivots)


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


def _weighted_products(z: np.ndarray, weights: np.ndarray) -> np.ndarray:
    with one_blas_thread():
        return reduce(add, ((z[rows].T * weights[rows]) @ z[rows] for rows in _runs(*z.shape)))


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


def _sandwich(
    z: np.ndarray,
    residuals: np.ndarray,
    weights: np.ndarray,
    quantile: float,
    counts: bool,
    clusters: np.ndarray | None,
) -> np.ndarray:
    """A root of the covariance of the coefficients of z (Powell 1991).

    The density of the errors at the line comes from a normal kernel with the bandwidth of Hall and
    Sheather (1988), as in `summary.rq(se = "ker")` of R's quantreg.
    """
    variances = quantile * (1 - quantile) * (weights if counts else np.square(weights))
    if clusters is None:
        meat = _weighted_products(z, variances)
    else:
        # A row on the line is on neither side of it, so it adds only its own variance.
        off = residuals != 0
        meat = _cluster_meat(z, weights * (quantile - (residuals < 0)) * off, clusters)
        meat += (z[~off].T * variances[~off]) @ z[~off]
    repeats = weights if counts else np.ones(len(z))
    if not counts:
        residuals, weights = residuals * weights, np.square(weights)
    normal, n = NormalDist(), repeats.sum()
    point = normal.inv_cdf(quantile)
    shape = 1.5 * normal.pdf(point) ** 2 / (2 * point**2 + 1)
    share = (normal.inv_cdf(0.975) ** 2 * shape / n) ** (1 / 3)
    while share >= min(quantile, 1 - quantile):
        share /= 2
    bandwidth = normal.inv_cdf(quantile + share) - normal.inv_cdf(quantile - share)
    bandwidth *= _spread(residuals, repeats)
    if bandwidth == 0:
        return np.zeros((z.shape[1], 1))
    distance = np.minimum(np.abs(residuals) / bandwidth, 40.0)
    density = np.exp(-np.square(distance) / 2) / (bandwidth * np.sqrt(2 * np.pi))
    bread = _weighted_products(z, weights * density)
    values, vectors = np.linalg.eigh(meat)
    return np.linalg.solve(bread, vectors * np.sqrt(np.maximum(values, 0.0)))


def _cluster_meat(z: np.ndarray, scores: np.ndarray, clusters: np.ndarray) -> np.ndarray:
    """The products of each cluster's summed scores (Parente and Santos Silva 2016)."""
    codes = np.unique(clusters, return_inverse=True)[1]
    sums = np.array([np.bincount(codes, column * scores) for column in z.T])
    return sums @ sums.T * (sums.shape[1] / max(sums.shape[1] - 1, 1))


def _spread(values: np.ndarray, repeats: np.ndarray) -> float:
    """The lesser of the SD and the interquartile range over 1.34, unless ties make that zero."""
    n = repeats.sum()
    if (repeats == 1).all():
        low, high = np.quantile(values, [0.25, 0.75])
    else:
        order = np.argsort(values)
        ends = repeats[order].cumsum()
        ranks = np.column_stack(
            [ends - repeats[order], ends - np.minimum(repeats[order], 1)]
        ).ravel()
        low, high = np.interp((n - 1) * np.array([0.25, 0.75]), ranks, values[order].repeat(2))
    deviation = summarise([values], repeats).spread()[0] / np.sqrt(max(n - 1, 1))
    return float(min(deviation, (high - low) / 1.34 or np.inf))
