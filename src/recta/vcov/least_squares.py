"""The scores of least squares."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from recta.passes.rows import Rows
from recta.vcov.base import Scores


@dataclass(frozen=True, eq=False)
class SquaresScores(Scores):
    sd: float  #: of the residuals

    def of(self, rows: Rows) -> np.ndarray:
        scores = self.layout.whitened(rows.encoded, self.least_squares)
        scores *= self.standardised(rows)[:, None]
        return scores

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
