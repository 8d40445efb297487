"""QuantileRegressor, which needs every row and so has no `partial_fit`."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np

from recta.sklearn.base import LinearEstimator
from recta.sklearn.inputs import TrainingData
from recta.sklearn.parameters import RULES, Rule, one_of
from recta.sklearn.redundancy import warn_of_redundancy
from recta.solvers.ols import LeastSquares
from recta.solvers.quantile.regression import fit_quantile
from recta.solvers.quantile.sparse import fit_sparse_quantile
from recta.solvers.row_limit import check_rows
from recta.solvers.solution import Solution


class QuantileRegressor(LinearEstimator):
    """Minimise Σ w ρ(y − b₀ − x·b) / W + α‖b‖₁, where ρ is the pinball loss of `quantile`.

    The parameters and attributes are scikit-learn's, so `alpha` is 1 unless set: least absolute
    deviations is `alpha=0`. The answer is an optimal vertex, whichever `solver` is named.
    """

    _several_targets = False
    _rules: ClassVar[Mapping[str, Rule]] = {
        **RULES,
        "solver": one_of("highs", "highs-ds", "highs-ipm", "interior-point", "revised simplex"),
    }

    def __init__(
        self,
        *,
        quantile: float = 0.5,
        alpha: float = 1.0,
        fit_intercept: bool = True,
        solver: str = "highs",
        solver_options: None = None,
    ) -> None:
        self.quantile = quantile
        self.alpha = alpha
        self.fit_intercept = fit_intercept
        self.solver = solver
        self.solver_options = solver_options

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model to these rows."""
        table = self._table(X, y, sample_weight)
        table.check_finite()
        table.check_width()
        line, self.n_iter_ = self._sparse(table) if table.X.is_sparse else self._dense(table)
        self._adopt([line], flat=True)
        return self

    def _dense(self, table: TrainingData) -> tuple[Solution, int]:
        check_rows(table.X.rows, table.X.width)
        X, y = table.X.joined(), table.y[:, 0]
        fit = fit_quantile(X, y, table.weights, **self._objective())
        if self.alpha == 0:
            warn_of_redundancy(fit.least_squares, table.X)
        return fit.solution, fit.pivots

    def _sparse(self, table: TrainingData) -> tuple[Solution, int]:
        kept, slopes = np.ones(table.X.width, bool), np.zeros(table.X.width)
        if self.alpha == 0:
            fit = LeastSquares(table.summary(), intercept=self.fit_intercept)
            warn_of_redundancy(fit, table.X)
            kept = fit.estimable[-table.X.width :]
        X, y = table.X.blocks[0][:, kept], table.y[:, 0].astype(float)
        line, iterations = fit_sparse_quantile(X, y, table.weights, **self._objective())
        slopes[kept] = line.slopes
        return replace(line, slopes=slopes, origin=np.zeros(len(kept))), iterations

    def _objective(self) -> dict[str, Any]:
        return {
            "quantile": self.quantile,
            "alpha": self.alpha,
            "intercept": bool(self.fit_intercept),
        }
