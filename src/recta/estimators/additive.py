"""Least squares with a penalty for each smooth or shrunk term: an additive model."""

from __future__ import annotations

from typing import TYPE_CHECKING, Self

from recta.errors import RectaError
from recta.estimators.base import SQUARES, Estimate, Estimator, Objective
from recta.messages import Message
from recta.structs import struct

if TYPE_CHECKING:
    from recta.estimators.training import Training
    from recta.passes.dataset import Dataset
    from recta.vcov.base import Scores
    from recta.vcov.covariance import Covariance


@struct
class AdditiveEstimator(Estimator):
    name = "additive"
    is_penalised = True
    penalises_terms = True
    robust_errors = ("hc0", "hc1", "cluster", "hac")
    errors_source = Message("Standard errors are Bayesian, and so allow for the penalties.")

    def fit(self, training: Training) -> Estimate:
        from recta.estimators.additive_fit import AdditiveFit

        if not training.layout.design.intercept:
            raise RectaError("A model with s(), season() or shrink() needs its intercept.")
        fit = AdditiveFit(training)
        return Estimate(training.layout, fit.solution, fit.estimable, fit.settled)

    def covariance(
        self, training: Training, estimate: Estimate, dataset: Dataset | None
    ) -> Covariance | None:
        from recta.estimators.additive_fit import AdditiveFit

        return AdditiveFit(training, estimate.solution).covariance()

    def scores(self, training: Training, estimate: Estimate) -> Scores | None:
        from recta.estimators.additive_fit import AdditiveFit

        return AdditiveFit(training, estimate.solution).scores()

    def merging(self, estimate: Estimate) -> Self:
        return self

    def title(self, estimate: Estimate) -> Message:
        return Message("Additive model")

    def objective(self, estimate: Estimate) -> Objective:
        explanation = Message(
            "To the squared misses it adds a penalty for each curve, on how much it climbs and "
            "bends, and for each shrunk category, on how far its levels are from their average. "
            "The weight λ of each penalty is the one that makes the rows most likely (REML)."
        )
        return Objective(explanation, (f"{SQUARES} + Σλⱼ wᵀSⱼw",))
