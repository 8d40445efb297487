"""Huber's M-estimate: least squares for small misses, and a bounded pull for large ones."""

from __future__ import annotations

from typing import TYPE_CHECKING, Self

from recta.estimators.base import SUM, Estimate, Estimator, Objective
from recta.messages import Message
from recta.structs import struct

if TYPE_CHECKING:
    from recta.estimators.training import Training
    from recta.passes.dataset import Dataset
    from recta.vcov.base import Scores
    from recta.vcov.covariance import Covariance

#: A fold of more rows than this starts from the whole fit, which saves most of its steps.
_LONG = 20_000


@struct
class HuberEstimator(Estimator):
    name = "huber"
    needs_rows = True
    resists_outliers = True
    robust_errors = ("hc0", "hc1", "hac", "cluster")
    errors_source = Message("Standard errors come from Huber's formula for large samples.")

    def fit(self, training: Training) -> Estimate:
        from recta.design.matrix import shifted
        from recta.solvers.huber import fit_huber

        rows, fit = training.held, training.least_squares
        shift, are_counts = fit.summary.shift, training.layout.design.are_counts
        found = fit_huber(
            shifted(rows.X, shift[:-1]),
            shifted(rows.y, shift[-1]),
            fit,
            precisions=None if are_counts else rows.weights,
            repeats=rows.weights if are_counts else None,
            start=training.start if len(rows.y) > _LONG and fit.estimable.all() else None,
        )
        return Estimate(training.layout, found.solution, fit.estimable, {"scale": found.scale})

    def covariance(
        self, training: Training, estimate: Estimate, dataset: Dataset | None
    ) -> Covariance | None:
        from recta.vcov.huber import huber_covariance

        scale = _usable_scale(training, estimate)
        return huber_covariance(training, estimate.solution, scale) if scale else None

    def scores(self, training: Training, estimate: Estimate) -> Scores | None:
        from recta.vcov.huber import HuberScores

        scale = _usable_scale(training, estimate)
        return HuberScores.at(training, estimate.solution, scale) if scale else None

    def merging(self, estimate: Estimate) -> Self:
        raise self.cannot_merge()

    def title(self, estimate: Estimate) -> Message:
        return Message("Huber's robust regression")

    def objective(self, estimate: Estimate) -> Objective:
        from recta.solvers.huber import K

        explanation = Message(
            "It squares the small misses and takes the large ones by their size: ρ(u) is u²/2 "
            "while |u| is at most k, and k|u| − k²/2 beyond. The scale s is the median size of the "
            "misses over 0.6745."
        )
        ending = Message(
            "Least squares is repeated, with less weight on the large misses each time, until the "
            "line settles. These are its coefficients."
        )
        design, constants = estimate.layout.design, {"k": K, "s": estimate.settled["scale"]}
        has_precisions = design.weights and not design.are_counts
        formula = "Σρ(√p·(y − ŷ)/s)" if has_precisions else f"{SUM}ρ((y − ŷ)/s)"
        return Objective(explanation, (formula,), constants, ending)


def _usable_scale(training: Training, estimate: Estimate) -> float:
    """0 where the residuals say nothing of the errors."""
    return estimate.settled["scale"] if training.n > estimate.solution.df > 0 else 0.0
