"""The jackknife of Deming regression: how the line moves when each row in turn is left out."""

from __future__ import annotations

from functools import cached_property, partial
from operator import add

import numpy as np

from recta.passes.dataset import Dataset
from recta.passes.rows import Rows
from recta.solvers.deming import Deming
from recta.structs import struct
from recta.vcov.base import Scores
from recta.vcov.covariance import Covariance


@struct(eq=False)
class DemingScores(Scores):
    """A cluster's change is taken as the sum of its rows'."""

    sum_to_zero = False

    deming: Deming

    def of(self, rows: Rows) -> np.ndarray:
        assert rows.encoded.target is not None
        weights = np.ones(len(rows)) if rows.weights is None else rows.weights
        matrix = self.layout.exact_matrix(rows.encoded)
        changes = self.deming.changes(
            matrix, rows.encoded.target, weights, counts=rows.design.are_counts
        )
        return changes / self._units

    @property
    def bread(self) -> np.ndarray:
        has_intercept, units = self.least_squares.has_intercept, self._units
        height = np.append(1.0, self.origin) * units if has_intercept else 0 * units
        return np.vstack([np.diag(units * bool(self.least_squares.residual_norm[0])), height])

    @cached_property
    def _units(self) -> np.ndarray:
        fit = self.least_squares
        sd = float(fit.residual_norm[0]) / np.sqrt(self.n) or 1.0
        return np.nan_to_num(sd * fit.unit_errors, nan=1.0)


def jackknife(scores: Scores, dataset: Dataset) -> Covariance:
    """For scores that are each row's exact change."""
    products = scores.summed(dataset, partial(_products, scores), add)
    centred = products[1:, 1:] - np.outer(products[0, 1:], products[0, 1:]) / scores.n
    return scores.covariance("jackknife", centred * (1 - 1 / scores.n), scores.df)


def _products(scores: Scores, rows: Rows) -> np.ndarray:
    values = np.column_stack([np.ones(len(rows)), scores.of(rows)])
    return (values.T * rows.repeats) @ values
