"""What the estimators share: reading their input, holding their lines, and predicting."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from recta.core.summary import Summary
from recta.core.threads import core_count
from recta.errors import RectaError
from recta.sklearn.earlier_rows import EarlierRows
from recta.sklearn.inputs import Columns, TrainingData
from recta.sklearn.parameters import RULES, Rule, check_parameters
from recta.solvers.solution import Solution


class LinearEstimator(RegressorMixin, BaseEstimator):
    """A line for each target, in `coef_` and `intercept_`."""

    _rules: ClassVar[Mapping[str, Rule]] = RULES
    _several_targets: ClassVar[bool] = True
    fit_intercept: bool
    # Coefficients may be assigned without a fit, and times then count in their own unit.
    _x_unit: np.dtype | None = None
    _y_unit: np.dtype | None = None

    def predict(self, X: Any) -> np.ndarray:
        """The line's value at each row of X."""
        check_is_fitted(self)
        return self._predicted(self._columns(X, reset=False))

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "coef_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.target_tags.multi_output = self._several_targets
        return tags

    def _predicted(self, X: Columns) -> np.ndarray:
        slopes = np.asarray(self.coef_)
        origin, at_origin = self._anchor(slopes)
        if X.is_sparse and not origin.any():
            X.check_finite()
            return X.blocks[0] @ slopes.T.astype(float) + at_origin
        is_ready = len(X.blocks) == 1 and X.blocks[0].dtype == float and not origin.any()
        predictions = np.empty((X.rows, *slopes.shape[:-1]))
        for rows, run in [(slice(None), X.blocks[0])] if is_ready else X.shifted(origin, False):
            with np.errstate(invalid="ignore"):
                found = run @ slopes.T
                # BLAS may skip a column whose slope is 0, and a NaN in it too.
                sums = found if slopes.all() else run @ np.ones(X.width)
            if not np.isfinite(sums).all():
                X.check_finite()
            np.add(found, at_origin, out=predictions[rows])
        return predictions

    def _anchor(self, slopes: np.ndarray) -> tuple[np.ndarray, Any]:
        """A point near the data and the lines' values there, which keep a timestamp's digits.

        It holds only while nobody has assigned other coefficients.
        """
        lines = getattr(self, "_lines", [])
        if (
            np.array_equal(np.atleast_2d(slopes), [line.slopes for line in lines])
            and np.array_equal(np.ravel(self.intercept_), [line.intercept for line in lines])
            and lines[0].origin.any()
        ):
            return lines[0].origin, np.array([line.at_origin for line in lines])
        return np.zeros(slopes.shape[-1]), self.intercept_

    def _columns(self, X: Any, reset: bool) -> Columns:
        columns = Columns.of(X, None if reset else self._x_unit)
        if reset:
            self._x_unit = columns.unit
        if not columns.rows:
            raise RectaError("X has no rows: 0 samples, where at least 1 is required.")
        if reset and (type(X) is np.ndarray or sparse.issparse(X)):
            # scikit-learn's search for feature names would be a tenth of a small fit.
            self.__dict__.pop("feature_names_in_", None)
            self.n_features_in_ = columns.width
        else:
            validate_data(self, X, reset=reset, skip_check_array=True)
        return columns

    def _table(self, X: Any, y: Any, weights: Any, reset: bool = True) -> TrainingData:
        check_parameters(vars(self), self._rules)
        if y is None:
            raise RectaError("The fit requires y to be passed, but the target y is None.")
        jobs = getattr(self, "n_jobs", None)
        threads = max(core_count() + 1 + jobs, 1) if jobs and jobs < 0 else jobs
        table = TrainingData.of(
            self._columns(X, reset), y, weights, threads, None if reset else self._y_unit
        )
        if reset:
            self._y_unit = table.unit
        if not self._several_targets and not table.flat:
            table = TrainingData.of(table.X, column_or_1d(table.y, warn=True), weights, threads)
        if reset and table.weights is not None and not table.weights.any():
            raise RectaError("Every sample_weight is zero, so there is no row to fit.")
        return table

    def _adopt(self, lines: Sequence[Solution], flat: bool) -> None:
        """Set the coefficients, in the shapes that scikit-learn's estimators give them."""
        self._lines = lines
        slopes = np.array([line.slopes for line in lines])
        intercepts = np.array([line.intercept for line in lines])
        self.coef_ = slopes[0] if len(lines) == 1 else slopes
        self.intercept_ = (intercepts[0] if flat else intercepts) if self.fit_intercept else 0.0


class SummaryEstimator(LinearEstimator):
    """An estimator that needs only the Summary of its rows, and so can take them in batches."""

    _earlier: EarlierRows
    #: The weight that every row had, or None if they differed.
    _common_weight: float | None = 1.0

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model to these rows alone."""
        table = self._table(X, y, sample_weight)
        self._common_weight = _common_weight(table)
        with table.blas_threads():
            if not self._solve_from_rows(table):
                return self._fit(table, None)
        self._earlier = EarlierRows.of(table)
        return self

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Add rows. The model is then the one that `fit` gives on all the rows so far."""
        earlier = self._earlier.summary() if hasattr(self, "_earlier") else None
        self._fit(table := self._table(X, y, sample_weight, reset=earlier is None), earlier)
        weight = _common_weight(table)
        self._common_weight = weight if earlier is None or weight == self._common_weight else None
        return self

    def _fit(self, table: TrainingData, earlier: Summary | None) -> Self:
        summary = table.summary()
        if earlier is not None:
            if earlier.width != summary.width:
                raise RectaError(
                    "The number of targets was {before:,} and is now {now:,}. It cannot change.",
                    before=earlier.width - table.X.width,
                    now=table.targets,
                )
            summary = earlier.merge(summary)
        self._solve(summary, table)
        self._earlier = EarlierRows(summary)
        return self

    def _solve_from_rows(self, table: TrainingData) -> bool:
        """Set the fitted attributes without a Summary, if that is the quicker way."""
        return False

    def _solve(self, summary: Summary, table: TrainingData) -> None:
        """Set the fitted attributes. The table is the latest batch, for its names and shape."""
        raise NotImplementedError


def _common_weight(table: TrainingData) -> float | None:
    if table.weights is None:
        return 1.0
    largest = float(table.weights.max())
    return largest if ((table.weights == largest) | (table.weights == 0)).all() else None


def each_target(summary: Summary, targets: int) -> list[Summary]:
    """The summary of the predictors with each of its last columns."""
    width = summary.width - targets
    return [summary.select([*range(width), width + target]) for target in range(targets)]


def per_target(values: list[Any]) -> Any:
    """A list with an item for each target, or the item itself if there is one target."""
    return values[0] if len(values) == 1 else values
