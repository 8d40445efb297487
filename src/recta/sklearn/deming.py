"""DemingRegression, which has no namesake in scikit-learn."""

from __future__ import annotations

from recta.core.summary import Summary
from recta.sklearn.base import SummaryEstimator, each_target
from recta.sklearn.inputs import TrainingData
from recta.sklearn.redundancy import warn_of_redundancy
from recta.solvers.deming import Deming


class DemingRegression(SummaryEstimator):
    """Minimise Σ w (y − b₀ − x·b)² / (δ + ‖b‖²), for predictors that are measured with error.

    With several predictors this is total least squares. Each target is fitted on its own.

    Parameters
    ----------
    variance_ratio : float, default=1.0
        δ, the variance of y's error over that of each x's. 1 gives orthogonal regression, whose
        line depends on the units; a very large ratio gives least squares.
    fit_intercept : bool, default=True
    """

    def __init__(self, variance_ratio: float = 1.0, *, fit_intercept: bool = True) -> None:
        self.variance_ratio = variance_ratio
        self.fit_intercept = fit_intercept

    def _solve(self, summary: Summary, table: TrainingData) -> None:
        fits = [
            Deming(single, self.variance_ratio, intercept=self.fit_intercept)
            for single in each_target(summary, table.targets)
        ]
        warn_of_redundancy(fits[0].least_squares, table.X)
        self._adopt([fit.solution for fit in fits], table.flat)
