"""Heteroscedasticity- and cluster-robust errors, from one more pass over the rows.

HC0 to HC3 follow MacKinnon and White (1985), and CR1 is Stata's small-sample form.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial, reduce

import numpy as np
import polars as pl

from recta.design.levels import level_codes
from recta.model.model import Model, Sandwich
from recta.model.residuals import FULL_LEVERAGE, in_pieces, precisions
from recta.passes.dataset import Dataset
from recta.passes.rows import Rows
from recta.solvers.ols import lengths

_LEVERAGE_POWER = {"hc0": 0.0, "hc1": 0.0, "hc2": 0.5, "hc3": 1.0}


def sandwich(model: Model, table: Dataset) -> Sandwich:
    n, df, fit = model.n, model.residual_df, model.least_squares
    if not model.residual_sd > 0:
        return Sandwich(np.zeros((fit.rank, fit.rank)), df, [])
    unsupported = np.zeros(fit.size, bool)
    if cluster := model.options.cluster:
        sums = table.reduce(partial(_cluster_scores, model, cluster))
        assert sums is not None
        count = len(scores := sums.totals)
        correction = count / (count - 1) * (n - 1) / df if count > 1 else 0.0
        meat, df = scores.T @ scores * correction, count - 1
    else:
        found = table.reduce(partial(_row_meat, model))
        assert found is not None
        meat = found.meat * (n / df if model.options.se == "hc1" else 1.0)
        unsupported = found.unsupported
    # A cluster's own mean has residuals that sum to zero. Its "error" would be only rounding.
    unsupported |= (
        lengths(fit.coefficient_root @ Sandwich(meat, df, []).root) < 1e-7 * fit.unit_errors
    )
    return Sandwich(meat, df, np.flatnonzero(unsupported).tolist())


@dataclass(frozen=True)
class _Meat:
    meat: np.ndarray
    unsupported: np.ndarray

    def merge(self, other: _Meat) -> _Meat:
        return _Meat(self.meat + other.meat, self.unsupported | other.unsupported)


def _row_meat(model: Model, batch: Rows) -> _Meat:
    fit, power = model.least_squares, _LEVERAGE_POWER[str(model.options.se)]

    def meat(rows: Rows) -> _Meat:
        whitened = model.whitened(rows.encoded)
        scores = model.line.residuals(rows.encoded) / model.residual_sd
        if rows.weights is not None:
            scores *= np.sqrt(rows.weights * precisions(model, rows))
        unsupported = np.zeros(fit.size, bool)
        if power:
            free = 1 - precisions(model, rows) * np.einsum("ij,ij->i", whitened, whitened)
            exact = free < FULL_LEVERAGE
            scores = np.where(exact, 0.0, scores / np.where(exact, 1.0, free) ** power)
            directions = whitened[exact] / lengths(whitened[exact])[:, None]
            pull = np.abs(directions @ fit.coefficient_root.T)
            unsupported = (pull > 1e-7 * fit.unit_errors).any(axis=0)
        whitened *= scores[:, None]
        return _Meat(whitened.T @ whitened, unsupported)

    return reduce(_Meat.merge, map(meat, in_pieces(batch, fit.size)))


class ClusterScores:
    """Each cluster's summed scores. Merging adds in place: there may be millions of clusters."""

    def __init__(self, names: list[str], scores: np.ndarray) -> None:
        self.places = {name: place for place, name in enumerate(names)}
        self.scores = scores

    @staticmethod
    def of(clusters: pl.Series, scores: np.ndarray) -> ClusterScores:
        codes, names = level_codes(clusters)
        order = np.argsort(codes, kind="stable")
        starts = np.searchsorted(codes[order], np.arange(len(names)))
        return ClusterScores(names, np.add.reduceat(scores[order], starts))

    @property
    def totals(self) -> np.ndarray:
        return self.scores[: len(self.places)]

    def merge(self, other: ClusterScores) -> ClusterScores:
        places = [self.places.setdefault(name, len(self.places)) for name in other.places]
        if len(self.places) > len(self.scores):
            spare = np.zeros((len(self.places), self.scores.shape[1]))
            self.scores = np.concatenate([self.scores, spare])
        self.scores[places] += other.totals
        return self


def _cluster_scores(model: Model, column: str, batch: Rows) -> ClusterScores:
    def summed(rows: Rows) -> ClusterScores:
        scores = model.line.residuals(rows.encoded) / model.residual_sd
        if rows.weights is not None:
            scores *= rows.weights
        return ClusterScores.of(rows.frame[column], model.whitened(rows.encoded) * scores[:, None])

    return reduce(ClusterScores.merge, map(summed, in_pieces(batch, model.layout.width)))
