"""The methods that a formula chooses with `|`: absorbed effects, and two-stage least squares."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Self

from recta.errors import RectaError
from recta.estimators.base import SQUARES, Estimate, Estimator, Objective
from recta.messages import Message
from recta.structs import struct

if TYPE_CHECKING:
    from recta.design.design import Design
    from recta.estimators.stages import Stages
    from recta.passes.dataset import Dataset
    from recta.vcov.base import Scores
    from recta.vcov.covariance import Covariance


@struct
class WithinEstimator(Estimator):
    """It trains on Stages. No row has a leverage that the sums could tell, so HC2 and HC3 lack."""

    name = "ols"
    robust_errors = ("hc0", "hc1", "cluster", "hac")

    @property
    def is_plain(self) -> bool:
        return True

    def fit(self, training: Stages) -> Estimate:  # type: ignore[override]
        equation, layout = training.equation, training.model_layout
        line = replace(equation.solution, df=equation.fit.rank + training.absorbed.parameters)
        if (effects := training.effects()) is not None:
            origin = training.columns.origin
            line = replace(line, origin=origin[: layout.width], at_origin=float(origin[-1]))
        return Estimate(layout, line, equation.fit.estimable, effects=effects)

    def covariance(
        self,
        training: Stages,  # type: ignore[override]
        estimate: Estimate,
        dataset: Dataset | None,
    ) -> Covariance:
        return training.covariance(training.equation, None, dataset)

    def scores(self, training: Stages, estimate: Estimate) -> Scores:  # type: ignore[override]
        return training.scores(training.equation)

    def merging(self, estimate: Estimate) -> Self:
        raise self.cannot_merge()

    def title(self, estimate: Estimate) -> Message:
        return Message("Least squares with absorbed effects")

    def objective(self, estimate: Estimate) -> Objective:
        explanation = Message("Least squares makes J least, on the columns that the stages give.")
        return Objective(explanation, (SQUARES,))

    def cannot_merge(self) -> RectaError:
        return RectaError(
            "A model with absorbed effects or instruments keeps no sums, so it cannot be updated "
            "or merged. Fit all the rows together instead."
        )


@struct
class TwoStageEstimator(WithinEstimator):
    name = "2sls"

    def title(self, estimate: Estimate) -> Message:
        if estimate.effects:
            return Message("Two-stage least squares with absorbed effects")
        return Message("Two-stage least squares")


def estimator_for(design: Design) -> WithinEstimator:
    return TwoStageEstimator() if design.endogenous else WithinEstimator()
