"""What a model misses on held-out rows, in the target's own units."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from recta.design.encoding import Encoder
from recta.design.matrix import shifted
from recta.fitting.validation import CrossValidation
from recta.model.evidence import Evidence
from recta.model.prediction import Predictor
from recta.model.results import OriginalScores
from recta.solvers.ols import norms
from recta.structs import struct


@struct(eq=False)
class Misses:
    """Arrays run over the held-out rows of the sample."""

    places: np.ndarray  #: among the sample's rows
    actual: np.ndarray
    predicted: np.ndarray
    baseline: np.ndarray  #: the mean of the rows that the prediction was trained on
    weights: np.ndarray

    @property
    def scores(self) -> OriginalScores:
        errors = (self.actual - np.array([self.predicted, self.baseline])) * np.sqrt(self.weights)
        return OriginalScores(*(norms(errors) / math.sqrt(self.weights.sum())).tolist())

    def without(self, places: np.ndarray) -> Misses:
        kept = ~np.isin(self.places, places)
        return Misses(*(values[kept] for values in vars(self).values()))

    @property
    def median(self) -> float:
        sizes = np.abs(self.actual - self.predicted)
        if np.ptp(self.weights):
            return float(np.quantile(sizes, 0.5, method="inverted_cdf", weights=self.weights))
        return float(np.median(sizes))


def held_out_misses(
    evidence: Evidence, predictor: Callable[[], Predictor], validation: CrossValidation | None
) -> Misses | None:
    """Of the folds or, without a `validation`, of the test rows."""
    rows, scale, trains = evidence.rows, evidence.model.target_scale, evidence.trains
    assert rows.encoded.target is not None
    centre = shifted(rows.encoded.target, 0.0) - evidence.held_out_residuals
    predicted = (
        predictor().values(rows.frame, centre)["prediction"]
        if scale.is_transformed or evidence.model.options.has_limits
        else centre
    )
    actual = Encoder(rows.frame).evaluate(scale.own).astype(float)
    weights = np.ones(len(rows)) if rows.weights is None else rows.weights
    held_out = evidence.sample.typical & (trains if validation else ~trains)
    if not len(places := np.flatnonzero(held_out & ~np.isnan(centre))) or not len(
        fair := evidence.typical
    ):
        return None
    baseline = np.full(len(rows), np.average(actual[fair], weights=weights[fair]))
    if validation and rows.fold is not None:
        sums, totals = (
            np.bincount(rows.fold[fair], of[fair], int(rows.fold.max()) + 1)
            for of in (actual * weights, weights)
        )
        others = (
            np.cumsum(of) - of if validation.is_forward else of.sum() - of for of in (sums, totals)
        )
        with np.errstate(invalid="ignore", divide="ignore"):
            means = np.divide(*others)[rows.fold]
        baseline = np.where(np.isfinite(means), means, baseline)
    # A prediction that is too large to hold, or has no value, is the worst of misses.
    predicted = np.where(np.isfinite(predicted), predicted, 1e300)
    return Misses(places, actual[places], predicted[places], baseline[places], weights[places])
