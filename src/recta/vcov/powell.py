"""The scores of quantile regression, and Powell's (1991) sandwich.

The density of the errors at the line comes from a normal kernel with the bandwidth of Hall and
Sheather (1988), as in `summary.rq(se = "ker")` of R's quantreg. Clusters follow Parente and Santos
Silva (2016).

In a tail that kernel reaches into the crowded middle, and makes the errors too small. There the
density comes from the rows between two quantiles of the residuals instead (Siddiqui 1960).
"""

from __future__ import annotations

import math
from statistics import NormalDist
from typing import TYPE_CHECKING

import numpy as np

from recta.core.summarise import summarise
from recta.passes.rows import Rows
from recta.solvers.solution import Solution
from recta.structs import struct
from recta.vcov.base import Scores
from recta.vcov.covariance import Covariance

if TYPE_CHECKING:
    from recta.estimators.training import Training

#: A quantile is in a tail if less than this share of the rows lies beyond it.
TAIL = 0.15
#: The rows that must lie beyond it for standard errors: in all, and for each coefficient.
_LEAST_BEYOND, _BEYOND_EACH = 10, 4


def rows_needed(quantile: float, coefficients: float) -> int:
    """With fewer, no interval for a coefficient of this quantile could be trusted."""
    if (tail := min(quantile, 1 - quantile)) >= TAIL:
        return 0
    return math.ceil(max(_LEAST_BEYOND, _BEYOND_EACH * coefficients) / tail - 1e-6)


@struct(eq=False)
class QuantileScores(Scores):
    sum_to_zero = False

    quantile: float
    rounding: float  #: a row whose residual is no larger than this is on the line
    typical_weight: float
    inverse_density: np.ndarray  #: of the errors at the line, on the orthonormal columns
    independent_meat: np.ndarray  #: the variance of the scores if the rows are independent
    on_line_meat: np.ndarray
    density_df: float  #: few rows leave the density in doubt, as they would a variance

    @staticmethod
    def at(training: Training, solution: Solution, quantile: float) -> QuantileScores:
        fit, held = training.least_squares, training.held
        z, residuals = held.whitened(fit), held.residuals(solution)
        # The line passes through as many rows as it has coefficients, or more if they tie.
        sizes = np.abs(residuals)
        nearest = max(round(solution.df) - 1, 0)
        rounding = max(4 * np.partition(sizes, nearest)[nearest], 1e-13 * np.median(sizes))
        residuals[sizes <= rounding] = 0.0
        repeats, precisions = held.repeats_and_precisions(training.layout.design.are_counts)
        typical = float(precisions.mean())
        z *= np.sqrt(typical)
        precisions = precisions / typical
        variances, on_line = quantile * (1 - quantile) * repeats * precisions**2, residuals == 0
        density_df = math.inf
        if min(quantile, 1 - quantile) >= TAIL:
            density = _kernel_density(residuals * precisions, repeats, quantile)
        elif (density := _window_density(residuals * precisions, repeats, quantile)) is not None:
            density_df = max(round(repeats[density > 0].sum()), 1)
        inverse = np.zeros((fit.rank, fit.rank))
        if density is not None:
            inverse = np.linalg.pinv(
                (z.T * (repeats * precisions**2 * density)) @ z, hermitian=True
            )
        return QuantileScores(
            *(training.layout, solution, fit, training.n, quantile, rounding, typical),
            inverse * np.sqrt(typical),
            (z.T * variances) @ z,
            (z[on_line].T * variances[on_line]) @ z[on_line],
            density_df,
        )

    def of(self, rows: Rows) -> np.ndarray:
        residuals = self.layout.residuals(rows.encoded, self.solution)
        sides = np.where(np.abs(residuals) > self.rounding, self.quantile - (residuals < 0), 0.0)
        scores = self.regressors(rows)
        return scores * (sides * rows.precisions / np.sqrt(self.typical_weight))[:, None]

    @property
    def bread(self) -> np.ndarray:
        return self.unwhitening @ self.inverse_density

    @property
    def unseen_meat(self) -> np.ndarray:
        """A row on the line is on neither side of it, so it adds only its own variance."""
        return self.on_line_meat

    def sandwich(self) -> Covariance:
        return self.covariance("powell", self.independent_meat, min(self.df, self.density_df))


def _half_window(quantile: float, n: float) -> float:
    """Hall and Sheather's, as a share of the rows."""
    normal = NormalDist()
    point = normal.inv_cdf(quantile)
    shape = 1.5 * normal.pdf(point) ** 2 / (2 * point**2 + 1)
    share = (normal.inv_cdf(0.975) ** 2 * shape / n) ** (1 / 3)
    while share >= min(quantile, 1 - quantile):
        share /= 2
    return share


def _window_density(
    residuals: np.ndarray, repeats: np.ndarray, quantile: float
) -> np.ndarray | None:
    """Each row's part of the density at zero. The rows on the line were put there by the fit."""
    share, off = _half_window(quantile, repeats.sum()), repeats * (residuals != 0)
    if off.any():
        ends = [quantile - share, quantile + share]
        low, high = np.quantile(residuals, ends, method="inverted_cdf", weights=off)
        if low < 0 < high and off.sum() > 0.9 * repeats.sum():
            inside = (low <= residuals) & (residuals <= high) & (off > 0)
            return inside * (repeats.sum() / off.sum() / (high - low))
    return _kernel_density(residuals, repeats, quantile)  # many rows tie on the line


def _kernel_density(
    residuals: np.ndarray, repeats: np.ndarray, quantile: float
) -> np.ndarray | None:
    """Each row's part of the density at zero. None if the residuals have no spread."""
    normal, share = NormalDist(), _half_window(quantile, repeats.sum())
    bandwidth = normal.inv_cdf(quantile + share) - normal.inv_cdf(quantile - share)
    bandwidth *= _spread(residuals, repeats)
    if bandwidth == 0:
        return None
    distance = np.minimum(np.abs(residuals) / bandwidth, 40.0)
    return np.exp(-np.square(distance) / 2) / (bandwidth * np.sqrt(2 * np.pi))


def _spread(values: np.ndarray, repeats: np.ndarray) -> float:
    """The lesser of the SD and the interquartile range over 1.34, unless ties make that zero."""
    order = np.argsort(values)
    ends, n = repeats[order].cumsum(), repeats.sum()
    ranks = np.column_stack([ends - repeats[order], ends - np.minimum(repeats[order], 1)]).ravel()
    low, high = np.interp((n - 1) * np.array([0.25, 0.75]), ranks, values[order].repeat(2))
    deviation = summarise([values], repeats).spread()[0] / np.sqrt(max(n - 1, 1))
    return float(min(deviation, (high - low) / 1.34 or np.inf))
