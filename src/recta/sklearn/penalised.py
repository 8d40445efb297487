"""Ridge, ElasticNet and Lasso. The columns are penalised in the units in which they come."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from sklearn.utils.validation import check_is_fitted

from recta.core.summary import Summary
from recta.errors import RectaError
from recta.sklearn.base import SummaryEstimator, per_target
from recta.sklearn.inputs import TrainingData
from recta.sklearn.parameters import PENALTIES, RULES, Rule, one_of
from recta.solvers.penalised.penalty import Penalty
from recta.solvers.solution import Solution


class Ridge(SummaryEstimator):
    """Minimise Σ w (y − b₀ − x·b)² + α‖b‖², where `alpha` may have a value for each target.

    The parameters and attributes are scikit-learn's. The answer is the optimum itself, which is
    what every `solver`, `tol` and `max_iter` aims at.
    """

    _rules: ClassVar[Mapping[str, Rule]] = {
        **RULES,
        "alpha": PENALTIES,
        "solver": one_of("auto", "svd", "cholesky", "lsqr", "sparse_cg", "sag", "saga", "lbfgs"),
    }

    def __init__(
        self,
        alpha: Any = 1.0,
        *,
        fit_intercept: bool = True,
        copy_X: bool = True,
        max_iter: int | None = None,
        tol: float = 1e-4,
        solver: str = "auto",
        positive: bool = False,
        random_state: Any = None,
    ) -> None:
        self.alpha = alpha
        self.fit_intercept = fit_intercept
        self.copy_X = copy_X
        self.max_iter = max_iter
        self.tol = tol
        self.solver = solver
        self.positive = positive
        self.random_state = random_state

    def _solve(self, summary: Summary, table: TrainingData) -> None:
        penalty = Penalty(
            "ridge", intercept=self.fit_intercept, standardise=False, positive=self.positive
        )
        self._adopt(ridge_lines(penalty, summary, table.targets, self.alpha), table.flat)
        self.solver_, self.n_iter_ = "cholesky", np.ones(table.targets, int)


def ridge_lines(penalty: Penalty, summary: Summary, targets: int, alpha: Any) -> list[Solution]:
    """Each target's line, for one alpha or one for each target."""
    moments, alphas = penalty.moments(summary, targets), np.ravel(alpha).astype(float)
    if len(alphas) == 1:
        return penalty.solve_each(moments, alphas[0])
    if len(alphas) != targets:
        raise RectaError(
            "The numbers of penalties and of targets differ: {penalties:,} and {targets:,}.",
            penalties=len(alphas),
            targets=targets,
        )
    return [penalty.solve_each(moments.target(t), alphas[t])[0] for t in range(targets)]


class ElasticNet(SummaryEstimator):
    """Minimise Σ w (y − b₀ − x·b)² / 2W + αρ‖b‖₁ + α(1 − ρ)‖b‖²/2, where ρ is `l1_ratio`.

    The parameters and attributes are scikit-learn's. The answer is the optimum itself, whatever
    `tol`, `max_iter`, `selection` and `warm_start` are, so `n_iter_` is 1 and `dual_gap_` is 0.
    """

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        l1_ratio: float = 0.5,
        fit_intercept: bool = True,
        precompute: bool = False,
        max_iter: int = 1000,
        copy_X: bool = True,
        tol: float = 1e-4,
        warm_start: bool = False,
        positive: bool = False,
        random_state: Any = None,
        selection: str = "cyclic",
    ) -> None:
        self.alpha = alpha
        self.l1_ratio = l1_ratio
        self.fit_intercept = fit_intercept
        self.precompute = precompute
        self.max_iter = max_iter
        self.copy_X = copy_X
        self.tol = tol
        self.warm_start = warm_start
        self.positive = positive
        self.random_state = random_state
        self.selection = selection

    def fit(self, X: Any, y: Any, sample_weight: Any = None, check_input: bool = True) -> Self:
        """Fit the model to these rows alone. Checking them costs nothing, so it is always done."""
        return super().fit(X, y, sample_weight)

    @property
    def sparse_coef_(self) -> sparse.csr_matrix:
        check_is_fitted(self)
        return sparse.csr_matrix(self.coef_)

    def _solve(self, summary: Summary, table: TrainingData) -> None:
        penalty = Penalty("elastic-net", self.l1_ratio, self.fit_intercept, False, self.positive)
        lines = penalty.solve_each(penalty.moments(summary, table.targets), float(self.alpha))
        self._adopt(lines, table.flat)
        self.n_iter_ = per_target([1] * table.targets)
        self.dual_gap_ = np.zeros(table.targets).squeeze()[()]


class Lasso(ElasticNet):
    """Minimise Σ w (y − b₀ − x·b)² / 2W + α‖b‖₁: the `ElasticNet` whose `l1_ratio` is 1."""

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        fit_intercept: bool = True,
        precompute: bool = False,
        copy_X: bool = True,
        max_iter: int = 1000,
        tol: float = 1e-4,
        warm_start: bool = False,
        positive: bool = False,
        random_state: Any = None,
        selection: str = "cyclic",
    ) -> None:
        super().__init__(
            alpha,
            l1_ratio=1.0,
            fit_intercept=fit_intercept,
            precompute=precompute,
            copy_X=copy_X,
            max_iter=max_iter,
            tol=tol,
            warm_start=warm_start,
            positive=positive,
            random_state=random_state,
            selection=selection,
        )
