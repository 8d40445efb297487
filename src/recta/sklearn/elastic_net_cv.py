"""ElasticNetCV and LassoCV: an exact path on each training set, from its summary or its rows."""

from __future__ import annotations

from collections.abc import Mapping
from functools import lru_cache
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np

from recta.core.threads import one_blas_thread
from recta.errors import RectaError
from recta.sklearn.base import LinearEstimator
from recta.sklearn.inputs import TrainingData
from recta.sklearn.parameters import COUNT, RULES, SHARES, Rule, check_parameters
from recta.sklearn.splits import Splits, rows_of_splits
from recta.solvers.ols import norms
from recta.solvers.penalised.moments import Marginals
from recta.solvers.penalised.penalty import Penalty, largest_alpha
from recta.solvers.solution import Solution


class _PathCV(LinearEstimator):
    """Chooses the penalty with the least mean squared error, averaged over the splits of `cv`."""

    _several_targets = False

    def __init__(
        self,
        *,
        eps: float = 1e-3,
        alphas: Any = 100,
        fit_intercept: bool = True,
        precompute: bool | str = "auto",
        max_iter: int = 1000,
        tol: float = 1e-4,
        copy_X: bool = True,
        cv: Any = None,
        verbose: bool | int = False,
        n_jobs: int | None = None,
        positive: bool = False,
        random_state: Any = None,
        selection: str = "cyclic",
    ) -> None:
        self.eps = eps
        self.alphas = alphas
        self.fit_intercept = fit_intercept
        self.precompute = precompute
        self.max_iter = max_iter
        self.tol = tol
        self.copy_X = copy_X
        self.cv = cv
        self.verbose = verbose
        self.n_jobs = n_jobs
        self.positive = positive
        self.random_state = random_state
        self.selection = selection

    def _choose(self, X: Any, y: Any, weights: Any, groups: Any, l1_ratio: Any) -> float:
        """Set the attributes that both estimators have, and return the best of the ratios."""
        table = self._table(X, y, weights)
        from_rows = table.is_short and table.X.width > (30 if table.is_wide else 100)
        folds = (_RowFolds if from_rows else _SummaryFolds)(table, self.cv, X, groups)
        penalties = [
            Penalty("elastic-net", ratio, self.fit_intercept, False, self.positive)
            for ratio in np.ravel(l1_ratio).tolist()
        ]
        marginals = folds.marginals(penalties[0])
        grids = np.array([self._grid(marginals, penalty.l1_ratio) for penalty in penalties])
        with one_blas_thread():
            errors = np.array(list(map(folds.errors, penalties, grids)))
            overall = norms(errors.reshape(grids.size, -1))
            best, place = np.unravel_index(np.argmin(overall), grids.shape)
            self._adopt([folds.solve(penalties[best], grids[best, place])], flat=True)
        self.alpha_ = grids[best, place]
        self.alphas_ = grids if len(grids) > 1 and isinstance(self.alphas, Integral) else grids[0]
        with np.errstate(over="ignore"):
            self.mse_path_ = np.square(errors).squeeze()
        self.n_iter_, self.dual_gap_ = 1, 0.0
        return penalties[best].l1_ratio

    def _grid(self, marginals: Marginals, l1_ratio: float) -> np.ndarray:
        if not isinstance(self.alphas, Integral):
            return np.sort(np.ravel(self.alphas).astype(float))[::-1]
        check_parameters({"alphas": self.alphas}, {"alphas": COUNT})
        if l1_ratio == 0:
            raise RectaError("With an `l1_ratio` of 0 no alpha is the largest. List the `alphas`.")
        if largest := largest_alpha(marginals, self.positive) / l1_ratio:
            return np.geomspace(largest, largest * self.eps, int(self.alphas))
        return np.full(int(self.alphas), np.finfo(float).resolution)


class LassoCV(_PathCV):
    """The `Lasso` whose alpha has the least mean squared error, averaged over the splits of `cv`.

    The parameters, the grid of alphas and the attributes are scikit-learn's.
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None) -> Self:
        """Choose alpha, and fit all the rows with it. `groups` goes to the splitter."""
        self._choose(X, y, sample_weight, groups, 1.0)
        return self


class ElasticNetCV(_PathCV):
    """The `ElasticNet` with the best alpha, and the best `l1_ratio` if several are given.

    The parameters, the grid of alphas and the attributes are scikit-learn's.
    """

    _rules: ClassVar[Mapping[str, Rule]] = {**RULES, "l1_ratio": SHARES}

    def __init__(
        self,
        *,
        l1_ratio: Any = 0.5,
        eps: float = 1e-3,
        alphas: Any = 100,
        fit_intercept: bool = True,
        precompute: bool | str = "auto",
        max_iter: int = 1000,
        tol: float = 1e-4,
        copy_X: bool = True,
        cv: Any = None,
        verbose: int = 0,
        n_jobs: int | None = None,
        positive: bool = False,
        random_state: Any = None,
        selection: str = "cyclic",
    ) -> None:
        super().__init__(
            eps=eps,
            alphas=alphas,
            fit_intercept=fit_intercept,
            precompute=precompute,
            max_iter=max_iter,
            tol=tol,
            copy_X=copy_X,
            cv=cv,
            verbose=verbose,
            n_jobs=n_jobs,
            positive=positive,
            random_state=random_state,
            selection=selection,
        )
        self.l1_ratio = l1_ratio

    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None) -> Self:
        """Choose the penalty, and fit all the rows with it. `groups` goes to the splitter."""
        self.l1_ratio_ = self._choose(X, y, sample_weight, groups, self.l1_ratio)
        return self


class _SummaryFolds:
    def __init__(self, table: TrainingData, cv: Any, X: Any, groups: Any) -> None:
        self._splits = Splits(table, cv, X, groups)

    def marginals(self, penalty: Penalty) -> Marginals:
        return penalty.moments(self._splits.total)

    def errors(self, penalty: Penalty, alphas: np.ndarray) -> np.ndarray:
        """(alphas, splits): the root mean squared errors."""
        return np.transpose(
            [
                penalty.path(split.train, alphas).residual_norms(split.test)
                / split.test.weight**0.5
                for split in self._splits
            ]
        )

    def solve(self, penalty: Penalty, alpha: float) -> Solution:
        return penalty.solve(self._splits.total, alpha)


class _RowFolds:
    def __init__(self, table: TrainingData, cv: Any, X: Any, groups: Any) -> None:
        self._splits, self._problem = (
            rows_of_splits(table, cv, X, groups),
            lru_cache(1)(table.problem),
        )
        self._threads = table.threads
        self._weights = np.ones(table.X.rows) if table.weights is None else table.weights

    def marginals(self, penalty: Penalty) -> Marginals:
        problem = self._problem(penalty)
        return (
            penalty.moments(problem.table.summary())
            if problem.table.is_extreme
            else problem.table.marginals
        )

    def errors(self, penalty: Penalty, alphas: np.ndarray) -> np.ndarray:
        errors = self._problem(penalty).held_out(self._splits, alphas, self._threads)
        return errors / np.sqrt([self._weights[test].sum() for _, test in self._splits])

    def solve(self, penalty: Penalty, alpha: float) -> Solution:
        return self._problem(penalty).solve_each(alpha, degrees=False)[0]
