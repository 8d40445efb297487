"""The scores of an additive model, whose penalties are taken as fixed."""

from __future__ import annotations

import numpy as np

from recta.passes.rows import Rows
from recta.structs import struct
from recta.vcov.base import Scores


@struct(eq=False)
class AdditiveScores(Scores):
    least_squares: None  # type: ignore[assignment]
    #: A root of the inverse of XᵀWX plus the penalties, with one more row for the line's height.
    root: np.ndarray
    sd: float

    def of(self, rows: Rows) -> np.ndarray:
        residuals = self.layout.residuals(rows.encoded, self.solution)
        return self.regressors(rows) * (residuals * rows.precisions / self.sd)[:, None]

    def regressors(self, rows: Rows) -> np.ndarray:
        return self.layout.matrix(rows.encoded, self.origin) @ self.root[1:-1] + self.root[-1]

    @property
    def bread(self) -> np.ndarray:
        return self.sd * self.root

    @property
    def origin(self) -> np.ndarray:
        return self.solution.origin

    @property
    def small_sample(self) -> float:
        return (self.n - 1) / self.df
