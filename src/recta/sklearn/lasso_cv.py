"""LassoCV: an exact path on the summary of each training set."""

from __future__ import annotations

from numbers import Integral
from typing import Any, Self

import numpy as np

from recta.core.summary import Summary
from recta.core.threads import one_blas_thread
from recta.sklearn.base import LinearEstimator
from recta.sklearn.parameters import COUNT, check_parameters
from recta.sklearn.splits import Splits
from recta.solvers.ols import lengths
from recta.solvers.penalised.penalty import Penalty, largest_alpha


class LassoCV(LinearEstimator):
    """The `Lasso` whose alpha has the least mean squared error, averaged over the splits of `cv`.

    The parameters, the grid of alphas and the attributes are scikit-learn's.
    """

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
        verbose: bool = False,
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

    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None) -> Self:
        """Choose alpha, and fit all the rows with it. `groups` goes to the splitter."""
        splits = Splits(self._table(X, y, sample_weight), self.cv, X, groups)
        penalty = Penalty(
            "lasso", intercept=self.fit_intercept, standardise=False, positive=self.positive
        )
        alphas, errors = self._grid(penalty, splits.total), []
        with one_blas_thread():
            for split in splits:
                path = penalty.path(split.train, alphas)
                errors.append(path.residual_lengths(split.test) / np.sqrt(split.test.weight))
        self.alphas_, self.alpha_ = alphas, alphas[np.argmin(lengths(np.transpose(errors)))]
        with np.errstate(over="ignore"):
            self.mse_path_ = np.square(errors).T.squeeze()
        self.n_iter_, self.dual_gap_ = 1, 0.0
        self._adopt([penalty.solve(splits.total, self.alpha_)], flat=True)
        return self

    def _grid(self, penalty: Penalty, summary: Summary) -> np.ndarray:
        if not isinstance(self.alphas, Integral):
            return np.sort(np.ravel(self.alphas).astype(float))[::-1]
        check_parameters({"alphas": self.alphas}, {"alphas": COUNT})
        if largest := largest_alpha(penalty.moments(summary), self.positive):
            return np.geomspace(largest, largest * self.eps, int(self.alphas))
        return np.full(int(self.alphas), np.finfo(float).resolution)
