"""Deming regression, which allows for error in the predictors."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Self

from recta.errors import RectaError
from recta.estimators.base import METHOD, SQUARES, Estimate, Estimator, Objective
from recta.messages import Message
from recta.options import number, option, within
from recta.structs import struct

if TYPE_CHECKING:
    from recta.estimators.training import Training
    from recta.passes.dataset import Dataset
    from recta.solvers.deming import Deming
    from recta.vcov.base import Scores
    from recta.vcov.covariance import Covariance


@struct
class DemingEstimator(Estimator):
    name = "deming"
    robust_errors = ("hac", "cluster")
    errors_source = Message("Standard errors come from the jackknife.")

    variance_ratio: float | None = option(
        Message("with deming, the variance of y's error over that of x's (default 1)"),
        "D",
        group=METHOD,
        parse=number,
        check=within(1e-300, 1e300),
        must_match=True,
    )

    @property
    def ratio(self) -> float:
        return self.variance_ratio or 1.0

    def fit(self, training: Training) -> Estimate:
        if categories := list(training.layout.categories):
            raise RectaError(
                "Deming regression takes predictors measured with error, and {column!r} is a "
                "category. Leave it out, or fit each level apart.",
                column=categories[0].label,
            )
        fit = self._solved(training)
        return Estimate(training.layout, fit.solution, fit.least_squares.estimable)

    def covariance(
        self, training: Training, estimate: Estimate, dataset: Dataset | None
    ) -> Covariance | None:
        from recta.vcov.jackknife import jackknife

        return jackknife(self.scores(training, estimate), dataset) if dataset else None

    def scores(self, training: Training, estimate: Estimate) -> Scores:
        from recta.vcov.jackknife import DemingScores

        fit = self._solved(training)
        return DemingScores(training.layout, estimate.solution, fit.least_squares, training.n, fit)

    def _solved(self, training: Training) -> Deming:
        from recta.solvers.deming import Deming

        return Deming(training.summary, self.ratio, intercept=training.layout.design.intercept)

    def merging(self, estimate: Estimate) -> Self:
        return self

    def title(self, estimate: Estimate) -> Message:
        return Message("Deming regression, variance ratio {ratio}", ratio=self.ratio)

    def objective(self, estimate: Estimate) -> Objective:
        explanation = Message(
            "It allows for error in the predictors too, so it measures each miss on a "
            "slant. δ is the variance ratio, and the sum below the bar is over the slopes."
        )
        return Objective(explanation, ((SQUARES, "(δ + Σwⱼ²)"),), {"δ": self.ratio})

    def notes(self, estimate: Estimate) -> Mapping[str, Mapping[str, Any]]:
        return {} if self.variance_ratio else {"deming_units": {}}
