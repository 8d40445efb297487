"""Least absolute deviations, and any other quantile."""

from __future__ import annotations

from typing import TYPE_CHECKING, Self

from recta.estimators.base import METHOD, SUM, Estimate, Estimator, Objective
from recta.messages import Message
from recta.options import number, option, share
from recta.structs import struct

if TYPE_CHECKING:
    from recta.estimators.training import Training
    from recta.passes.dataset import Dataset
    from recta.vcov.covariance import Covariance
    from recta.vcov.powell import QuantileScores


@struct
class QuantileEstimator(Estimator):
    name = "lad"
    implied_by = "quantile"
    needs_rows = True
    resists_outliers = True
    robust_errors = ("hac", "cluster")
    errors_source = Message("Standard errors come from Powell's formula for quantiles.")

    quantile: float | None = option(
        Message("with lad, fit this quantile (default 0.5)"),
        "Q",
        group=METHOD,
        parse=number,
        check=share,
    )

    @property
    def predicts_quantile(self) -> float:
        return self.quantile or 0.5

    def fit(self, training: Training) -> Estimate:
        from recta.solvers.quantile.regression import fit_quantile

        rows = training.held
        found = fit_quantile(
            rows.X,
            rows.y,
            rows.weights,
            quantile=self.predicts_quantile,
            intercept=training.layout.design.intercept,
            start=training.start,
        )
        return Estimate(training.layout, found.solution, found.estimable)

    def covariance(
        self, training: Training, estimate: Estimate, dataset: Dataset | None
    ) -> Covariance | None:
        scores = self.scores(training, estimate)
        return scores.sandwich() if scores else None

    def scores(self, training: Training, estimate: Estimate) -> QuantileScores | None:
        from recta.vcov.powell import QuantileScores, rows_needed

        df = estimate.solution.df
        if not training.n > df > 0 or training.n < rows_needed(self.predicts_quantile, df):
            return None
        return QuantileScores.at(training, estimate.solution, self.predicts_quantile)

    def merging(self, estimate: Estimate) -> Self:
        raise self.cannot_merge()

    def title(self, estimate: Estimate) -> Message:
        if self.is_off_centre:
            return Message("Quantile regression at {quantile}", quantile=self.quantile)
        return Message("Least absolute deviations")

    def objective(self, estimate: Estimate) -> Objective:
        explanation = Message(
            "It adds up the sizes of the misses instead of their squares: τ times each "
            "miss above the line, and 1 − τ times each one below."
        )
        formula = (f"{SUM}max(τ(y − ŷ), (1 − τ)(ŷ − y))",)
        return Objective(explanation, formula, {"τ": self.predicts_quantile})
