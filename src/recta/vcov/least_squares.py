"""The scores of least squares."""

from __future__ import annotations

import numpy as np

from recta.passes.rows import Rows
from recta.structs import struct
from recta.vcov.base import Scores


@struct(eq=False)
class SquaresScores(Scores):
    sd: float  #: of the residuals

    def of(self, rows: Rows) -> np.ndarray:
        scores = self.regressors(rows)
        scores *= self.standardised(rows)[:, None]
        return scores

    def products(
        self, rows: Rows, factors: np.ndarray | float, cases: np.ndarray | None = None
    ) -> np.ndarray:
        scores = self.regressors(rows) if cases is None else cases
        scores *= (self.standardised(rows) * factors)[:, None]
        return scores.T @ scores

    def totals(self, rows: Rows, groups: np.ndarray, count: int) -> np.ndarray:
        """Whitening is linear, so it can wait until the rows are summed."""
        fit, factors = self.least_squares, self.standardised(rows) * rows.repeats
        sums = self.layout.matrix(rows.encoded, self.origin).totals(factors, groups, count)
        if fit.has_intercept:
            sums = np.column_stack([np.bincount(groups, factors, count), sums])
        return sums @ fit.root

    def standardised(self, rows: Rows) -> np.ndarray:
        residuals = self.layout.residuals(rows.encoded, self.solution)
        return residuals * (rows.precisions / self.sd if self.sd > 0 else 0.0)

    @property
    def bread(self) -> np.ndarray:
        return self.sd * self.unwhitening

    @property
    def small_sample(self) -> float:
        """Stata's, which makes the clustered errors CR1."""
        return (self.n - 1) / self.df if self.df else 0.0
