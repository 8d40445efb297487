"""Errors that allow for any dependence within clusters (Liang and Zeger 1986).

With two or more ways of clustering, the meats of each and of their crossings are added and
subtracted in turn (Cameron, Gelbach and Miller 2011). As in fixest, the way with the fewest
clusters gives the small-sample factor and the degrees of freedom.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations
from typing import TYPE_CHECKING, Self

import numpy as np

from recta.messages import Message, Sentences
from recta.passes.dataset import Dataset
from recta.passes.rows import Rows
from recta.vcov.base import Scores, Vcov
from recta.vcov.cluster_totals import ClusterTotals, cluster_codes, crossed, totals_by
from recta.vcov.covariance import Covariance

if TYPE_CHECKING:
    from recta.model.options import FitOptions

#: Past this condition number of the bread, the covariance's small eigenvalues are only rounding.
_WORST_CONDITION = 1e6


@dataclass(frozen=True)
class Cluster(Vcov):
    columns: tuple[str, ...]

    @classmethod
    def of(cls, options: FitOptions) -> Self:
        return cls(options.cluster)

    def covariance(self, scores: Scores, dataset: Dataset) -> Covariance:
        found = scores.summed(dataset, partial(self._totals, scores), ClusterTotals.merge)
        labels, values = found.joined()
        ways = [cluster_codes(column) for column in labels]
        count = min(int(codes.max()) + 1 for codes in ways)
        meat = np.zeros((len(values), len(values)))
        for size in range(1, len(ways) + 1):
            for some in combinations(ways, size):
                totals = totals_by(crossed(some), values)
                if not scores.sum_to_zero:
                    totals -= totals.mean(axis=1, keepdims=True)
                meat -= (-1) ** size * (totals @ totals.T)
        meat *= scores.small_sample * count / max(count - 1, 1)
        meat = (meat + scores.unseen_meat) * (count > 1)
        lift = _negative_part(meat, scores.bread[:-1]) if len(ways) > 1 else None
        covariance = scores.covariance(
            "cluster", meat if lift is None else meat + lift, count - 1, count
        )
        return replace(covariance, was_indefinite=lift is not None)

    def _totals(self, scores: Scores, rows: Rows) -> ClusterTotals:
        values = scores.of(rows)
        if rows.design.are_counts:
            values *= np.reshape(rows.repeats, (-1, 1))
        return ClusterTotals.of(rows.frame[list(self.columns)], values)

    def description(self, covariance: Covariance) -> Message:
        if len(self.columns) == 1:
            return Message(
                "Standard errors are robust to the {n:,} clusters of {column!r}.",
                n=covariance.clusters,
                column=self.columns[0],
            )
        ways = Message(
            "Standard errors are clustered by {columns!r}. Tests go by the one with the fewest "
            "clusters, {n:,}.",
            columns=list(self.columns),
            n=covariance.clusters,
        )
        lifted = Message("The covariance had negative eigenvalues, which were set to zero.")
        return Sentences([ways, lifted]) if covariance.was_indefinite else ways


def _negative_part(meat: np.ndarray, bread: np.ndarray) -> np.ndarray | None:
    """What to add to the meat to raise the covariance's negative eigenvalues to zero, if any."""
    if not (meat.size and np.isfinite(meat).all() and bread.any()):
        return None
    values, vectors = np.linalg.eigh(meat)
    if values[0] >= -1e-12 * np.abs(values).max():
        return None
    _, sizes, axes = np.linalg.svd(bread / np.abs(bread).max(), full_matrices=False)
    if len(sizes) == len(meat) and sizes[-1] * _WORST_CONDITION > sizes[0]:
        scaled = sizes[:, None] * axes
        values, vectors = np.linalg.eigh(scaled @ meat @ scaled.T)
        vectors = (axes.T / sizes) @ vectors
    return (vectors * np.maximum(-values, 0.0)) @ vectors.T
