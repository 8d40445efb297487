"""RidgeCV: one eigendecomposition for each training set serves every alpha."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.metrics import check_scoring
from sklearn.utils import _safe_indexing, indexable

from recta.core.summary import Summary
from recta.core.threads import one_blas_thread
from recta.errors import RectaError
from recta.sklearn.base import LinearEstimator, each_target
from recta.sklearn.inputs import TrainingData
from recta.sklearn.penalised import Ridge, ridge_lines, ridge_lines_of
from recta.sklearn.splits import Split, Splits, rows_of_splits
from recta.solvers.penalised.moments import Marginals, Moments
from recta.solvers.penalised.penalty import Penalty
from recta.solvers.penalised.ridge import Spectrum
from recta.solvers.solution import residual_norms
from recta.solvers.wide.fitting import Problem

#: The scores that need no rows.
FROM_SUMMARY = (None, "r2", "neg_mean_squared_error", "neg_root_mean_squared_error")


class RidgeCV(LinearEstimator):
    """The `Ridge` whose alpha scores best, leaving out each row in turn or on the splits of `cv`.

    The parameters and attributes are scikit-learn's, and so is the default score: the negative
    mean squared error when `cv` is None, and R² otherwise.
    """

    def __init__(
        self,
        alphas: Any = (0.1, 1.0, 10.0),
        *,
        fit_intercept: bool = True,
        scoring: Any = None,
        cv: Any = None,
        gcv_mode: str | None = None,
        store_cv_results: bool = False,
        alpha_per_target: bool = False,
    ) -> None:
        self.alphas = alphas
        self.fit_intercept = fit_intercept
        self.scoring = scoring
        self.cv = cv
        self.gcv_mode = gcv_mode
        self.store_cv_results = store_cv_results
        self.alpha_per_target = alpha_per_target

    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None) -> Self:
        """Choose alpha, and fit all the rows with it. `groups` goes to the splitter."""
        table = self._table(X, y, sample_weight)
        alphas = np.ravel(self.alphas).astype(float)
        penalty = Penalty("ridge", intercept=self.fit_intercept, standardise=False)
        source: Problem | Summary
        if self.cv is None:
            if groups is not None or not alphas.all():
                raise RectaError("Set `cv` to use `groups` or an alpha of 0.")
            source = table.problem(penalty) if table.is_short else table.summary()
            scores = self._leave_one_out(table, self._left_out(table, source, alphas), alphas)
        elif self.store_cv_results or self.alpha_per_target:
            raise RectaError("`store_cv_results` and `alpha_per_target` need `cv=None`.")
        elif table.is_short and table.X.width > 100:
            source, each = table.problem(penalty), []
            for train, test in rows_of_splits(table, self.cv, X, groups):
                fold = table[train].problem(penalty)
                slopes = fold.ridges.slopes(alphas)
                each.append(self._by_scorer(table, X, test, fold.table.marginals, slopes, alphas))
            scores = np.mean(each, axis=0)
        else:
            splits = Splits(table, self.cv, X, groups)
            source = splits.total
            with one_blas_thread():
                scores = np.mean([self._held_out(table, X, split, alphas) for split in splits], 0)
        best = np.argmax(np.nan_to_num(scores, nan=-np.inf), axis=-1)
        self.alpha_ = alphas[best]
        self.best_score_ = np.fmax.reduce(scores, axis=-1)
        if self.alpha_per_target and not table.flat:
            self.best_score_ = np.atleast_1d(self.best_score_)
        if isinstance(source, Problem):
            self._adopt(ridge_lines_of(source, self.alpha_), table.flat)
        else:
            self._adopt(ridge_lines(penalty, source, table.targets, self.alpha_), table.flat)
        return self

    def _path(
        self, summary: Summary, targets: int, alphas: np.ndarray
    ) -> tuple[Moments, Spectrum, np.ndarray]:
        moments = Moments.of(summary, self.fit_intercept, False, targets)
        spectrum = Spectrum(moments)
        return moments, spectrum, spectrum.slopes(alphas)

    def _held_out(
        self, table: TrainingData, X: Any, split: Split, alphas: np.ndarray
    ) -> np.ndarray:
        """Each alpha's score on one split."""
        moments, _, slopes = self._path(split.train, table.targets, alphas)
        if self.scoring not in FROM_SUMMARY:
            return self._by_scorer(table, X, split.test_rows, moments, slopes, alphas)
        singles = map(moments.target, range(table.targets))
        tests = each_target(split.test, table.targets)
        return np.mean(list(map(self._summary_score, singles, slopes, tests)), axis=0)

    def _by_scorer(
        self,
        table: TrainingData,
        X: Any,
        test_rows: np.ndarray,
        moments: Marginals,
        slopes: np.ndarray,
        alphas: np.ndarray,
    ) -> np.ndarray:
        """A scorer may look at anything, so it gets a whole estimator and the rows as they came."""
        if self.scoring in (None, "r2") and len(test_rows) < 2:
            raise _no_r2()
        singles = [moments.target(target) for target in range(table.targets)]
        model, test = Ridge(fit_intercept=self.fit_intercept), table[test_rows]
        rows = _safe_indexing(indexable(X)[0], test_rows)
        model._columns(rows, reset=True)
        scores = []
        for at, model.alpha in enumerate(alphas):
            lines = [
                one.solution(path[at], np.nan) for one, path in zip(singles, slopes, strict=True)
            ]
            model._adopt(lines, table.flat)
            scores.append(self._scored(model, rows, test, slice(None)))
        return np.array(scores)

    def _summary_score(self, moments: Moments, slopes: np.ndarray, test: Summary) -> np.ndarray:
        errors = residual_norms(test, moments.origin, moments.at_origin(slopes), slopes)
        if self.scoring == "neg_mean_squared_error":
            return -np.square(errors) / test.weight
        if self.scoring == "neg_root_mean_squared_error":
            return -errors / np.sqrt(test.weight)
        if test.count < 2:
            raise _no_r2()
        spread = test.spread()[-1]
        return 1 - np.square(errors / spread) if spread else (errors == 0).astype(float)

    def _left_out(
        self, table: TrainingData, source: Problem | Summary, alphas: np.ndarray
    ) -> Iterator[tuple[slice, np.ndarray]]:
        """Runs of rows, and their residuals (rows, targets, alphas) from the fits without them."""
        counted = slice(None) if table.weights is None else table.weights > 0
        if len(table.y[counted]) < 2:
            raise RectaError("Leaving a row out needs two rows, and there is 1 sample.")
        if isinstance(source, Summary):
            moments, spectrum, slopes = self._path(source, table.targets, alphas)
            weights = np.ones(table.X.rows) if table.weights is None else table.weights
            for rows, shifted in table.X.shifted(moments.origin):
                centred = shifted - moments.offset, table.y[rows] - moments.target_mean
                yield rows, spectrum.left_out(*centred, weights[rows, None], alphas, slopes)
            return
        errors = np.empty((table.X.rows, table.targets, len(alphas)))
        errors[counted] = source.ridges.left_out(alphas)
        if source.table.rows < table.X.rows:
            # A row of no weight is in no fit.
            idle, units = np.flatnonzero(table.weights == 0), source.table.marginals
            slopes, others = source.ridges.slopes(alphas), table[idle]
            for rows, shifted in others.X.shifted(units.origin):
                fitted = np.tensordot(shifted - units.offset, slopes, (1, 2))
                errors[idle[rows]] = (others.y[rows] - units.target_mean)[..., None] - fitted
        yield slice(None), errors

    def _leave_one_out(
        self, table: TrainingData, runs: Iterable[tuple[slice, np.ndarray]], alphas: np.ndarray
    ) -> np.ndarray:
        """Each alpha's score; with `alpha_per_target`, a row of them for each target."""
        weights = np.ones(table.X.rows) if table.weights is None else table.weights
        shape = table.targets, len(alphas)
        keeps = self.store_cv_results or self.scoring is not None
        results, squares = np.empty((table.X.rows if keeps else 0, *shape)), np.zeros(shape)
        for rows, errors in runs:
            y, weight = table.y[rows], weights[rows, None]
            squared = weight[..., None] * np.square(errors)
            squares += squared.sum(axis=0)
            if keeps:
                results[rows] = squared if self.scoring is None else y[..., None] - errors
        if self.store_cv_results:
            self.cv_results_ = results[:, 0] if table.flat else results

        apart = self.alpha_per_target and table.targets > 1
        if self.scoring is None:
            return -(squares if apart else squares.mean(axis=0)) / table.X.rows
        parts: Sequence[int | slice] = range(table.targets) if apart else [slice(None)]
        scores = [
            [
                self._scored(_Given(), column[:, part], table, part)
                for column in results.transpose(2, 0, 1)
            ]
            for part in parts
        ]
        return np.array(scores if apart else scores[0])

    def _scored(
        self, model: BaseEstimator, X: Any, table: TrainingData, targets: int | slice
    ) -> float:
        y = table.y[:, 0 if table.flat else targets]
        options = {} if table.weights is None else {"sample_weight": table.weights}
        return check_scoring(self, self.scoring)(model, X, y, **options)


def _no_r2() -> RectaError:
    return RectaError(
        "R² needs two rows in every test set. Use fewer splits, `cv=None`, "
        "or `scoring='neg_mean_squared_error'`."
    )


class _Given(RegressorMixin, BaseEstimator):
    """Hands a scorer predictions that are already made."""

    def predict(self, X: np.ndarray) -> np.ndarray:
        return X[:, 0] if X.shape[1:] == (1,) else X
