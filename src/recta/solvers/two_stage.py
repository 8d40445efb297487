"""Two-stage least squares from a Summary: least squares on the columns' projections.

The regressors X are the endogenous columns and then the exogenous ones. Z is the exogenous columns
and then the instruments. With P the projection on Z, the estimate makes ‖P(y − Xb)‖ least. The
sums of PX and Py are those of the summary, less those of the residuals of the first stage.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from recta.core.summary import Summary
from recta.solvers.ols import LeastSquares
from recta.solvers.solution import Solution
from recta.structs import struct


@struct(eq=False)
class Equation:
    """A regression on combinations of a summary's columns, as matrices over `[1, x − shift]`."""

    fit: LeastSquares
    solution: Solution
    regressors: np.ndarray  #: gives the columns that `fit` saw, with the ones if it has them
    residual: np.ndarray
    residual_norm: float

    @property
    def estimates(self) -> np.ndarray:
        return np.append(self.solution.intercept, self.solution.slopes)[-self.fit.size :]


class TwoStage:
    """The summary's columns are endogenous, exogenous, instruments, and last the target.

    With nothing endogenous, it is least squares.
    """

    def __init__(self, summary: Summary, endogenous: int, regressors: int, intercept: bool) -> None:
        self.summary = summary if intercept else summary.about(np.zeros(summary.width))
        self.intercept, self.target = intercept, summary.width - 1
        self.endogenous, self.exogenous = range(endogenous), range(endogenous, regressors)
        self.regressors, self.instruments = range(regressors), range(regressors, self.target)
        self._z = [*self.exogenous, *self.instruments]
        self._unit = np.eye(summary.width + 1)

    def least_squares(self, columns: Sequence[int], targets: Sequence[int]) -> LeastSquares:
        summary = self.summary.select([*columns, *targets])
        return LeastSquares(summary, intercept=self.intercept, targets=len(targets))

    @cached_property
    def first_stage(self) -> LeastSquares:
        """Of each endogenous column, and last of the target, on Z."""
        return self.least_squares(self._z, [*self.endogenous, self.target])

    @cached_property
    def excluded(self) -> np.ndarray:
        """Among the coefficients of the first stage, those of instruments that add something."""
        places = np.flatnonzero(self.first_stage.estimable)
        return places[places >= self.intercept + len(self.exogenous)]

    def first_equation(self, at: int) -> Equation:
        fit = self.first_stage
        line = fit.solution(at)
        residual = self._residual(self._z, at, line)
        return Equation(fit, line, self._columns(self._z), residual, float(fit.residual_norm[at]))

    def structural(self, columns: Sequence[int], target: int) -> Equation:
        """The two-stage fit of one column on some others."""
        fit = LeastSquares(self._projected.select([*columns, target]), intercept=self.intercept)
        line, regressors = fit.solution(), self._columns(columns)
        norm = float(fit.residual_norm[0])
        if self.endogenous:
            regressors = regressors - self._errors @ regressors[1 : 1 + len(self.endogenous)]
            norm = line.residual_norm(self.summary.select([*columns, target]))
        return Equation(fit, line, regressors, self._residual(columns, target, line), norm)

    def left_to_instruments(self, equation: Equation) -> tuple[Equation, np.ndarray]:
        """The fit of the target's residuals on Z, and the contrasts of it that should be zero.

        They are the combinations of the instruments' coefficients that the estimate left free.
        The residuals stay those of the structural equation, as in a score test.
        """
        fit, count = self.first_stage, len(self.endogenous)
        estimates = fit.estimates @ np.append(-equation.solution.slopes[:count], 1.0)
        line = replace(fit.solution(), intercept=0.0, slopes=estimates[self.intercept :])
        units = fit.unit_errors[self.excluded]
        used = fit.estimates[self.excluded, :count] / units[:, None]
        free = np.linalg.qr(used, mode="complete")[0][:, count:]
        contrasts = np.zeros((free.shape[1], fit.size))
        contrasts[:, self.excluded] = free.T / units
        residual = equation.residual, equation.residual_norm
        return Equation(fit, line, self._columns(self._z), *residual), contrasts

    def control_function(self) -> Equation:
        """Least squares on X and, last, the residuals of the first stage."""
        count, columns = len(self.endogenous), [*self.regressors, *self.endogenous]
        summary = self.summary.select([*columns, self.target])
        products, added = summary.products.copy(), 1 + len(self.regressors) + np.arange(count)
        sharing = np.concatenate([1 + np.arange(count), added, [summary.width]])
        shared = self.first_stage.residual_products[:count][:, [*range(count), *range(count + 1)]]
        for half in (products.high, products.low):
            half[added] = half[:, added] = 0.0
        products[added[:, None], sharing] = shared
        products[sharing[:, None], added] = shared.T
        shift = summary.shift.copy()
        shift[added - 1] = 0.0
        fit = LeastSquares(
            replace(summary, products=products, shift=shift), intercept=self.intercept
        )
        line, regressors = fit.solution(), np.hstack([self._columns(self.regressors), self._errors])
        residual = self._residual(self.regressors, self.target, line)
        residual -= self._errors @ line.slopes[len(self.regressors) :]
        return Equation(fit, line, regressors, residual, float(fit.residual_norm[0]))

    @cached_property
    def _projected(self) -> Summary:
        if not self.endogenous:
            return self.summary
        products, places = (
            self.summary.products.copy(),
            1 + np.array([*self.endogenous, self.target]),
        )
        products[places[:, None], places] -= self.first_stage.residual_products
        return replace(self.summary, products=products)

    @cached_property
    def _errors(self) -> np.ndarray:
        """The residual of the first stage, for each endogenous column."""
        return np.column_stack([self.first_equation(at).residual for at in self.endogenous])

    def _columns(self, columns: Sequence[int]) -> np.ndarray:
        return self._unit[:, [0] * self.intercept + [1 + at for at in columns]]

    def _residual(self, columns: Sequence[int], target: int, line: Solution) -> np.ndarray:
        residual = self._unit[1 + target].copy()
        residual[0] = self.summary.shift[target] - line.at_origin
        residual[1 + np.array(columns, int)] -= line.slopes[: len(columns)]
        return residual
