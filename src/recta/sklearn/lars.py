"""Lars, with the path that led to its coefficients."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from recta.core.factorisations import Cholesky
from recta.core.summary import Summary
from recta.sklearn.base import SummaryEstimator, per_target
from recta.sklearn.inputs import TrainingData
from recta.sklearn.parameters import RULES, SIZE, Rule
from recta.solvers.penalised.lars import Knots, end_of, knots
from recta.solvers.penalised.moments import Marginals, Moments
from recta.solvers.penalised.penalty import Penalty
from recta.solvers.wide.lars import least_angle
from recta.solvers.wide.relations import Redundancies
from recta.solvers.wide.table import Table


class Lars(SummaryEstimator):
    """Least angle regression (Efron et al. 2004), stopped at `n_nonzero_coefs` columns.

    The parameters and attributes are scikit-learn's. Its path departs from the paper's once a
    coefficient changes sign; this one does not, and ends at least squares.
    """

    _rules: ClassVar[Mapping[str, Rule]] = {**RULES, "eps": SIZE}

    def __init__(
        self,
        *,
        fit_intercept: bool = True,
        verbose: bool = False,
        precompute: bool | str = "auto",
        n_nonzero_coefs: int = 500,
        eps: float = 2.0**-52,
        copy_X: bool = True,
        fit_path: bool = True,
        jitter: None = None,
        random_state: Any = None,
    ) -> None:
        self.fit_intercept = fit_intercept
        self.verbose = verbose
        self.precompute = precompute
        self.n_nonzero_coefs = n_nonzero_coefs
        self.eps = eps
        self.copy_X = copy_X
        self.fit_path = fit_path
        self.jitter = jitter
        self.random_state = random_state

    def _solve(self, summary: Summary, table: TrainingData) -> None:
        moments = Moments.of(summary, self.fit_intercept, False, table.targets)
        paths = []
        for single in map(moments.target, range(table.targets)):
            path = knots(single, lasso=False, steps=self.n_nonzero_coefs)
            if path.alphas[-1] == 0:
                path.slopes[-1] = end_of(path, single)
            paths.append(path)
        self._finish(paths, moments, table)

    def _solve_from_rows(self, table: TrainingData) -> bool:
        if not table.is_short:
            return False
        rows = table.problem(Penalty("lars", intercept=self.fit_intercept, standardise=False)).table
        if rows.is_extreme or not (rows.is_wide or _is_resolved(rows)):
            return False
        self._finish(least_angle(rows, steps=self.n_nonzero_coefs), rows.marginals, table)
        return True

    def _finish(self, paths: list[Knots], units: Marginals, table: TrainingData) -> None:
        lines = [
            units.target(at).solution(path.slopes[-1].copy(), len(path.events) + self.fit_intercept)
            for at, path in enumerate(paths)
        ]
        self._adopt(lines, table.flat and self.fit_path)
        self.n_iter_ = per_target([len(path.events) for path in paths])
        self.alphas_ = per_target([path.alphas[0 if self.fit_path else -1 :] for path in paths])
        if self.fit_path:
            self.active_ = per_target([[column for column, _ in path.events] for path in paths])
            self.coef_path_ = per_target([path.slopes.T for path in paths])
        else:
            self.coef_ = np.atleast_2d(self.coef_)  # as scikit-learn leaves it


def _is_resolved(table: Table) -> bool:
    """Whether float64 resolves the columns, but for exact relations such as those of indicators."""
    gram, noise = table.moments.gram.high, table.marginals.noise.max()
    if Cholesky.if_resolved(gram, 0.0, noise):
        return True
    if (relations := Redundancies.exact(table)) is None:
        return False
    kept = np.delete(np.arange(table.width), relations.redundant)
    return len(kept) > 0 and bool(Cholesky.if_resolved(gram[np.ix_(kept, kept)], 0.0, noise, 1e-6))
