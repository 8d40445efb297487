"""Tests of instruments: their strength, whether they agree, and whether they were needed.

Each has its textbook form, as fixest prints it, and under a robust covariance a robust one too.
"""

from __future__ import annotations

import math

import numpy as np

from recta.core.distributions import f_tail
from recta.estimators.stages import Stages
from recta.inference.wald import wald_norm
from recta.model.instrument_tests import FirstStage, InstrumentTest, InstrumentTests
from recta.model.results import defined
from recta.passes.dataset import Dataset
from recta.solvers.two_stage import Equation
from recta.vcov.base import Vcov

#: An F test on so many degrees of freedom is a χ² test to every digit that is kept.
_ENDLESS = 1e15


def instrument_tests(stages: Stages, vcov: Vcov | None, dataset: Dataset) -> InstrumentTests:
    tester = _Tester(stages, vcov, dataset)
    return InstrumentTests(
        list(map(tester.first_stage, stages.system.endogenous)),
        tester.overidentification(),
        tester.endogeneity(),
    )


class _Tester:
    def __init__(self, stages: Stages, vcov: Vcov | None, dataset: Dataset) -> None:
        self._stages, self._system, self._vcov, self._dataset = stages, stages.system, vcov, dataset

    def first_stage(self, at: int) -> FirstStage:
        system = self._system
        equation = system.first_equation(at)
        test = self._f_test(equation, np.eye(equation.fit.size)[system.excluded])
        return FirstStage(
            self._stages.layout.columns[at].name,
            *(test.statistic, test.df, test.p_value, test.robust_statistic, test.robust_p_value),
            conditional_f_statistic=defined(self._conditional_f(at)),
        )

    def overidentification(self) -> InstrumentTest | None:
        """Sargan's χ², and the score test that is Hansen's J (Wooldridge 1995)."""
        system, equation = self._system, self._stages.equation
        if not (df := len(system.excluded) - len(system.endogenous)):
            return None
        sargan = robust = math.nan
        if equation.residual_norm:
            sargan = self._stages.n * (equation.fit.residual_norm[0] / equation.residual_norm) ** 2
        if self._vcov:
            robust = df * self._wald(*system.left_to_instruments(equation), self._vcov)[0]
        p_values = (defined(f_tail(value / df, df, _ENDLESS)) for value in (sargan, robust))
        return InstrumentTest(defined(sargan), df, next(p_values), defined(robust), next(p_values))

    def endogeneity(self) -> InstrumentTest:
        """The F of Wu and Hausman: whether the first stage's residuals add to least squares."""
        equation = self._system.control_function()
        added = np.arange(equation.fit.size)[-len(self._system.endogenous) :]
        return self._f_test(
            equation, np.eye(equation.fit.size)[added[equation.fit.estimable[added]]]
        )

    def _conditional_f(self, at: int) -> float:
        """The strength that is left for one column once the instruments have served the others.

        It is the F of Sanderson and Windmeijer (2016).
        """
        system = self._system
        if len(system.endogenous) == 1:
            return math.nan
        equation = system.structural([j for j in system.regressors if j != at], at)
        explained = (equation.fit.residual_norm[0] / equation.residual_norm) ** 2
        df = self._stages.scores(system.first_equation(at)).df
        spare = len(system.excluded) - len(system.endogenous) + 1
        return explained / (1 - explained) * df / spare if explained < 1 else math.nan

    def _f_test(self, equation: Equation, contrasts: np.ndarray) -> InstrumentTest:
        count = len(contrasts)

        def figures(vcov: Vcov | None) -> tuple[float | None, float | None]:
            f, df = self._wald(equation, contrasts, vcov)
            return defined(f), defined(f_tail(f, count, df))

        f, p_value = figures(None)
        robust = figures(self._vcov) if self._vcov else (None, None)
        return InstrumentTest(f, count, p_value, *robust)

    def _wald(
        self, equation: Equation, contrasts: np.ndarray, vcov: Vcov | None
    ) -> tuple[float, float]:
        """The F of some contrasts, and the degrees of freedom of its denominator."""
        if not (count := len(contrasts)):
            return math.nan, 0
        covariance = self._stages.covariance(equation, vcov, self._dataset)
        values, root = contrasts @ equation.estimates, contrasts @ covariance.root
        return wald_norm(values, root, count, 1e-7 if vcov else 0.0) ** 2 / count, covariance.df
