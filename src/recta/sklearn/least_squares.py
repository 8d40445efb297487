"""LinearRegression, and the inference that its namesake lacks."""

from __future__ import annotations

from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from recta.core.distributions import t_critical
from recta.core.summary import Summary
from recta.core.t_tests import t_tests
from recta.errors import RectaError
from recta.sklearn.base import SummaryEstimator
from recta.sklearn.earlier_rows import EarlierRows
from recta.sklearn.inference import Inference, NoInference
from recta.sklearn.inputs import TrainingData
from recta.sklearn.parameters import check_parameters
from recta.sklearn.redundancy import warn_of_redundancy, warn_of_relations
from recta.solvers.ols import LeastSquares
from recta.solvers.penalised.penalty import Penalty
from recta.solvers.solution import Solution
from recta.solvers.wide.relations import seems_singular


class LinearRegression(SummaryEstimator):
    """Least squares: minimise Σ w (y − b₀ − x·b)².

    The parameters, `coef_`, `intercept_`, `rank_` and `singular_` are scikit-learn's. With
    redundant columns, or more columns than rows, the slopes are those of least norm. `n_jobs` is a
    number of threads; None uses every core.

    Standard errors and intervals are classical, take `sample_weight` as precisions, and are
    computed when first asked for. They are NaN where there is none: for what redundant columns
    leave open, without residual degrees of freedom, and with `positive=True`.

    Attributes
    ----------
    std_errors_, p_values_ : shaped like `coef_`
    intercept_std_error_, residual_sd_ : one for each target
    residual_df_ : int
    """

    _lazy: Inference | NoInference | None

    def __init__(
        self,
        *,
        fit_intercept: bool = True,
        copy_X: bool = True,
        tol: float = 1e-6,
        n_jobs: int | None = None,
        positive: bool = False,
    ) -> None:
        self.fit_intercept = fit_intercept
        self.copy_X = copy_X
        self.tol = tol
        self.n_jobs = n_jobs
        self.positive = positive

    def _solve(self, summary: Summary, table: TrainingData) -> None:
        intercept = bool(self.fit_intercept)
        fit = LeastSquares(summary, intercept=intercept, targets=table.targets)
        if self.positive:
            lines = self._penalty.solve_each(self._penalty.moments(summary, table.targets), 0.0)
        else:
            lines = fit.least_norm_solutions()
            if summary.count >= fit.size:
                warn_of_redundancy(fit, table.X, shared=True)
        self._finish(lines, table, int(summary.count), fit.rank)

    def _solve_from_rows(self, table: TrainingData) -> bool:
        is_quicker = table.is_wide or self.positive or table.is_slow_in_pairs
        if not (table.is_short and (is_quicker or self._seems_singular(table))):
            return False
        problem = table.problem(self._penalty)
        rows, counts_rank = problem.table, not (self.positive or table.X.is_sparse)
        lines: list[Solution] | None
        if self.positive or table.is_wide:
            lines = problem.solve_each(0.0, degrees=counts_rank)
        elif is_quicker and rows.scale.all():
            lines = problem.ridges.refined(0.0, counts_rank)
        else:
            lines = problem.ridges.related()
        if lines is None:
            return False
        if relations := problem.ridges.relations:
            warn_of_relations(relations.redundant, relations.of, table.X, shared=True)
        self._finish(lines, table, rows.rows, round(lines[0].df) if counts_rank else None)
        if not EarlierRows.are_kept(table):
            singular = problem.ridges.singular_values() if counts_rank else None
            self._lazy = NoInference(table.X.width, table.targets, singular)
        return True

    def _seems_singular(self, table: TrainingData) -> bool:
        """A Summary is slow to solve then. Only a table that may hold indicators is examined."""
        if not table.X.is_sparse and all(block[0].all() for block in table.X.blocks):
            return False
        return seems_singular(np.hstack(table.X.dense(slice(None))), self.fit_intercept)

    @property
    def _penalty(self) -> Penalty:
        intercept = bool(self.fit_intercept)
        return Penalty("ridge", intercept=intercept, standardise=False, positive=self.positive)

    def _finish(
        self, lines: list[Solution], table: TrainingData, rows: int, rank: int | None
    ) -> None:
        """`rank` counts the intercept, and is None if the solver did not need to find it."""
        self._adopt(lines, table.flat)
        if not table.flat:
            self.coef_ = np.atleast_2d(self.coef_)
        self._flat, self._rows, self._rank = table.flat, rows, rank
        self._options = bool(self.fit_intercept), table.targets, not self.positive
        self._lazy = None

    @property
    def rank_(self) -> int:
        check_is_fitted(self)
        return (self._inference.rank if self._rank is None else self._rank) - self._options[0]

    @property
    def residual_df_(self) -> int:
        return -self.rank_ - self._options[0] + self._rows

    @property
    def singular_(self) -> np.ndarray:
        return self._inference.singular_values

    @property
    def residual_sd_(self) -> Any:
        return self._shaped(self._inference.residual_sd)

    @property
    def std_errors_(self) -> np.ndarray:
        return self._shaped(self._inference.errors[:, 1:])

    @property
    def intercept_std_error_(self) -> Any:
        return self._shaped(self._inference.errors[:, 0])

    @property
    def p_values_(self) -> np.ndarray:
        return t_tests(self.coef_, self.std_errors_, self.residual_df_, 0.95)["p_value"]

    def conf_int(self, level: float = 0.95) -> np.ndarray:
        """The lower and upper confidence bounds of `coef_`, along a new last axis."""
        return self._interval(self.std_errors_, self.coef_, level)

    def intercept_conf_int(self, level: float = 0.95) -> np.ndarray:
        """The lower and upper confidence bounds of `intercept_`, along a new last axis."""
        return self._interval(self.intercept_std_error_, self.intercept_, level)

    def predict_interval(
        self, X: Any, level: float = 0.95, *, mean: bool = False, sample_weight: Any = None
    ) -> np.ndarray:
        """Lower and upper bounds for a new y at each row, or for y's mean there.

        After a fit with unequal weights, a new y's bounds need its `sample_weight`.
        """
        inference, columns = self._inference, self._columns(X, reset=False)
        variances = np.empty(columns.rows)
        for rows, shifted in columns.shifted(inference.origin):
            variances[rows] = inference.unit_variances(shifted)
        if not mean:
            variances += self._own_variances(sample_weight, columns.rows)
        errors = np.multiply.outer(np.sqrt(variances), self.residual_sd_)
        return self._interval(errors, self._predicted(columns), level)

    def _own_variances(self, sample_weight: Any, rows: int) -> np.ndarray:
        """Of new rows, over that of a row of weight 1."""
        given = self._common_weight if sample_weight is None else sample_weight
        if given is None:
            raise RectaError(
                "The training rows had unequal weights, so the interval for a new row depends on "
                "its own. Give sample_weight."
            )
        weights = np.asarray(given, float)
        if weights.shape not in ((), (rows,)) or not (weights > 0).all():
            raise RectaError("sample_weight must be one number above zero, or one for each row.")
        return 1 / weights

    @property
    def _inference(self) -> Inference | NoInference:
        check_is_fitted(self)
        if self._lazy is None:
            self._lazy = Inference(self._earlier.summary(), *self._options)
        return self._lazy

    def _interval(self, errors: Any, centre: Any, level: float) -> np.ndarray:
        check_parameters({"level": level})
        margin = t_critical(level, self.residual_df_) * errors
        return np.stack([centre - margin, centre + margin], axis=-1)

    def _shaped(self, values: np.ndarray) -> Any:
        return values[0] if self._flat else values
