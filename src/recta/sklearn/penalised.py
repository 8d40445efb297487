"""Ridge, ElasticNet and Lasso. The columns are penalised in the units in which they come."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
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
from recta.solvers.wide.fitting import Problem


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
        self._finish(ridge_lines(self._penalty, summary, table.targets, self.alpha), table)

    def _solve_from_rows(self, table: TrainingData) -> bool:
        # Without a penalty, only a Summary finds every digit of a coefficient that is exactly 0.
        if not (table.is_short and (np.any(self.alpha) or table.is_wide or table.is_slow_in_pairs)):
            return False
        self._finish(ridge_lines_of(table.problem(self._penalty), self.alpha), table)
        return True

    @property
    def _penalty(self) -> Penalty:
        return Penalty(
            "ridge", intercept=self.fit_intercept, standardise=False, positive=self.positive
        )

    def _finish(self, lines: list[Solution], table: TrainingData) -> None:
        self._adopt(lines, table.flat)
        self.solver_ = "cholesky"
        self.n_iter_ = np.ones(table.targets, int)


def ridge_lines(penalty: Penalty, summary: Summary, targets: int, alpha: Any) -> list[Solution]:
    """Each target's line, for one alpha or one for each target."""
    return _by_alpha(partial(penalty.solve_each, penalty.moments(summary, targets)), targets, alpha)


def ridge_lines_of(problem: Problem, alpha: Any) -> list[Solution]:
    """The same, from the rows."""
    return _by_alpha(partial(problem.solve_each, degrees=False), problem.table.y.shape[1], alpha)


def _by_alpha(solve: Callable[[float], list[Solution]], targets: int, alpha: Any) -> list[Solution]:
    alphas = np.ravel(alpha).astype(float).tolist()
    if len(alphas) == 1:
        return solve(alphas[0])
    if len(alphas) != targets:
        raise RectaError(
            "The numbers of penalties and of targets differ: {penalties:,} and {targets:,}.",
            penalties=len(alphas),
            targets=targets,
        )
    lines: dict[int, Solution] = {}
    for one in set(alphas):
        lines |= {at: line for at, line in enumerate(solve(one)) if alphas[at] == one}
    return [lines[at] for at in range(targets)]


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
        moments = self._penalty.moments(summary, table.targets)
        self._finish(self._penalty.solve_each(moments, float(self.alpha)), table)

    def _solve_from_rows(self, table: TrainingData) -> bool:
        if not (table.is_short and (self.alpha or table.is_wide)):
            return False
        problem = table.problem(self._penalty)
        self._finish(problem.solve_each(float(self.alpha), degrees=False), table)
        return True

    @property
    def _penalty(self) -> Penalty:
        return Penalty("elastic-net", self.l1_ratio, self.fit_intercept, False, self.positive)

    def _finish(self, lines: list[Solution], table: TrainingData) -> None:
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
