"""The scores of a regression on demeaned or projected columns."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from recta.passes.demeaning import WithinColumns
from recta.passes.rows import Rows
from recta.solvers.two_stage import Equation
from recta.structs import struct
from recta.vcov.base import Scores


@struct
class Absorbed:
    """The degrees of freedom that absorbed effects take, as fixest counts them."""

    parameters: int = 0
    #: Without the effects that are nested in the clusters, for which the clusters already pay.
    unnested: int = 0


@struct(eq=False)
class EquationScores(Scores):
    columns: WithinColumns
    equation: Equation
    absorbed: Absorbed

    @property
    def df(self) -> float:
        return self.n - self.least_squares.rank - self.absorbed.parameters

    @property
    def sd(self) -> float:
        return self.equation.residual_norm / self.df**0.5 if self.df > 0 else 0.0

    def of(self, rows: Rows) -> np.ndarray:
        combined = self._combined(rows)
        combined[:-1] *= combined[-1] if rows.weights is None else combined[-1] * rows.precisions
        return combined[:-1].T

    def regressors(self, rows: Rows) -> np.ndarray:
        return self._combined(rows)[:-1].T

    def _combined(self, rows: Rows) -> np.ndarray:
        combined = self._combinations[:, 1:] @ self.columns.of(rows)
        if self._combinations[:, 0].any():
            combined += self._combinations[:, :1]
        return combined

    @cached_property
    def _combinations(self) -> np.ndarray:
        """From `[1, columns]` to the orthonormal regressors, and last the scaled residual."""
        equation, sd = self.equation, self.sd
        residual = equation.residual / sd if sd > 0 else 0 * equation.residual
        return np.vstack([(equation.regressors @ equation.fit.root).T, residual])

    @property
    def bread(self) -> np.ndarray:
        return self.sd * self.unwhitening

    @property
    def small_sample(self) -> float:
        df = self.n - self.least_squares.rank - self.absorbed.unnested
        return (self.n - 1) / df if df > 0 else 0.0
