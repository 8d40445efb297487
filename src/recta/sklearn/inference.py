"""The classical inference of LinearRegression, computed when it is first asked for."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from recta.core.pairs import Sliced
from recta.core.summary import Summary
from recta.solvers.ols import LeastSquares
from recta.solvers.penalised.moments import Moments
from recta.structs import struct
from recta.vcov.covariance import Covariance


@struct(eq=False)
class Inference:
    """It keeps the summary and not the fit's factors, which are many times larger."""

    summary: Summary
    intercept: bool
    targets: int
    unconstrained: bool

    @cached_property
    def fit(self) -> LeastSquares:
        return LeastSquares(self.summary, intercept=self.intercept, targets=self.targets)

    @property
    def rank(self) -> int:
        return self.fit.rank

    @property
    def origin(self) -> np.ndarray:
        return self.fit.summary.shift[: self.fit.width]

    @property
    def residual_sd(self) -> np.ndarray:
        df = int(self.summary.count) - self.fit.rank
        return self.fit.residual_norm / (np.sqrt(df) if df > 0 and self.unconstrained else np.nan)

    @property
    def unit_covariance(self) -> Covariance:
        """For a residual SD of 1, since each target has its own."""
        return Covariance.classical(self.fit, 1.0, int(self.summary.count) - self.fit.rank)

    @property
    def errors(self) -> np.ndarray:
        """(targets, 1 + columns), the intercept's first; NaN for what the rows leave open."""
        unit = np.where(self.fit.identified, self.unit_covariance.standard_errors, np.nan)
        return np.outer(self.residual_sd, unit if self.intercept else np.append(np.nan, unit))

    def unit_variances(self, shifted: np.ndarray) -> np.ndarray:
        """Of the line's height at rows less `origin`, for a residual SD of 1."""
        return np.where(self.fit.determines(shifted), self.unit_covariance.of_mean(shifted), np.nan)

    @cached_property
    def singular_values(self) -> np.ndarray:
        moments = Moments.of(self.summary, self.intercept, False, self.targets)
        root = moments.eliminate(np.arange(moments.width), moments.cross).root
        factor = np.ldexp((Sliced(root.T) @ moments.gram).high, moments.exponent)
        values = np.append(np.linalg.svdvals(factor), np.zeros(moments.width))
        return values[: min(int(self.summary.count), moments.width)]


class NoInference:
    """Stands in after a fit of far more columns than rows, which leave every coefficient open."""

    def __init__(self, width: int, targets: int, singular_values: np.ndarray | None) -> None:
        self.origin, self.residual_sd = np.zeros(width), np.full(targets, np.nan)
        self.errors = np.broadcast_to(np.nan, (targets, 1 + width))
        self._singular_values = singular_values

    @property
    def rank(self) -> int:
        raise AttributeError("rank_")

    @property
    def singular_values(self) -> np.ndarray:
        if self._singular_values is None:
            raise AttributeError("singular_")
        return self._singular_values

    def unit_variances(self, shifted: np.ndarray) -> np.ndarray:
        return np.full(len(shifted), np.nan)
