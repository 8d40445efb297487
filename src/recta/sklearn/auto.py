"""AutoRegressor: `recta.auto` as a scikit-learn estimator."""

from __future__ import annotations

import warnings
from typing import Any, Self

import numpy as np
import polars as pl
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_array, check_is_fitted, column_or_1d, validate_data

from recta.errors import RectaError, RectaWarning
from recta.messages import say


class AutoRegressor(RegressorMixin, BaseEstimator):
    """A readable additive model whose scale, curves and pairs are found from the rows.

    X may be an array or a data frame, with text, dates and missing values.

    Parameters
    ----------
    folds : int, default=0
        The folds on which the search is scored. With 0 it runs once, which is enough for a model
        that scikit-learn will cross-validate itself.
    random_state : int, default=0
        For the folds, and the sample of a long table.

    Attributes
    ----------
    fit_ : recta.Fit
        The model, with its report, its exports and its intervals.
    formula_ : str
    """

    def __init__(self, *, folds: int = 0, random_state: int | None = 0) -> None:
        self.folds = folds
        self.random_state = random_state

    def fit(self, X: Any, y: Any, weights: Any = None) -> Self:
        """`weights` are precisions. A `sample_weight` would stand for repeats of a row."""
        from recta.api.calls import auto

        if y is None:
            raise RectaError("AutoRegressor requires y to be passed, but the target y is None.")
        X, y = self._table(X, reset=True), check_array(column_or_1d(y, warn=True), ensure_2d=False)
        if len(y) == 1:
            raise RectaError("A search cannot be made on 1 sample.")
        self.fit_ = auto(X, y, weights=weights, folds=self.folds, seed=self.random_state)
        self.formula_ = self.fit_.formula
        if leaks := [one.column for one in self.fit_.fitted.left_out if one.reason == "leak"]:
            said = say("Left out, for seeming to give the target away: {columns}.", columns=leaks)
            warnings.warn(said, RectaWarning, stacklevel=2)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """In the target's own units. `fit_.predict` gives the intervals and notes too."""
        check_is_fitted(self)
        return self.fit_.predict(self._table(X, reset=False))["prediction"].to_numpy(writable=True)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _table(self, X: Any, reset: bool) -> Any:
        """A frame whose columns have names stays as it is. Anything else must be numbers."""
        if all(isinstance(name, str) for name in getattr(X, "columns", [None])):
            return validate_data(self, X, reset=reset, skip_check_array=True)
        X = validate_data(self, X, reset=reset, dtype=float, ensure_all_finite="allow-nan")
        return pl.from_numpy(X, [f"x{j + 1}" for j in range(X.shape[1])], orient="row")
