"""Errors that allow for any dependence within clusters (Liang and Zeger 1986).

With two or more ways of clustering, the meats of each and of their crossings are added and
subtracted in turn (Cameron, Gelbach and Miller 2011). As in fixest, the way with the fewest
clusters gives the small-sample factor and the degrees of freedom.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial, reduce
from itertools import combinations
from operator import add
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import polars as pl

from recta.core.factorisations import cholesky
from recta.design.labels import compact_labels
from recta.messages import Message, Sentences
from recta.passes.dataset import Dataset
from recta.passes.rows import Rows
from recta.structs import struct
from recta.vcov.base import Scores, Vcov, in_pieces
from recta.vcov.by_group import GroupMeat, GroupScores
from recta.vcov.cluster_totals import (
    ClusterSums,
    ClusterTotals,
    are_scattered,
    cluster_codes,
    crossed,
    members,
    totals_by,
)
from recta.vcov.covariance import Covariance

if TYPE_CHECKING:
    from recta.model.options import FitOptions

#: Past this condition number of the bread, the covariance's small eigenvalues are only rounding.
_WORST_CONDITION = 1e6


@struct
class Cluster(Vcov):
    columns: tuple[str, ...]

    @classmethod
    def of(cls, options: FitOptions) -> Self:
        return cls(options.cluster)

    def covariance(self, scores: Scores, dataset: Dataset) -> Covariance:
        work = partial(self._totals, scores)
        labels, values = scores.summed(
            dataset, work, ClusterTotals.merge, scores.products_width
        ).joined()
        ways = [cluster_codes(column) for column in labels[:, : len(self.columns)]]
        count = min(int(codes.max()) + 1 for codes in ways)
        factor = scores.small_sample * count / max(count - 1, 1)
        if len(ways) == 1 and (
            found := scores.without_meat(ClusterSums(ways[0], labels, values), factor, count)
        ):
            return found
        meats = (
            sign * scores.cluster_meat(ClusterSums(crossed(some), labels, values))
            for sign, some in _crossings(ways)
        )
        meat = (factor * reduce(add, meats) + scores.unseen_meat) * (count > 1)
        lift = (
            _negative_part(meat, scores.bread[:-1], scores.for_products) if len(ways) > 1 else None
        )
        if lift is not None:
            meat += lift @ lift.T
        covariance = scores.covariance("cluster", meat, count - 1, count)
        return replace(covariance, was_indefinite=lift is not None)

    def _labels(self, rows: Rows) -> dict[str, pl.Series]:
        return {str(at): compact_labels(rows.frame[name]) for at, name in enumerate(self.columns)}

    def _totals(self, scores: Scores, rows: Rows) -> ClusterTotals:
        labels = pl.DataFrame(self._labels(rows) | scores.blocks(rows))
        if are_scattered(labels):  # summing this batch alone would hardly shorten it
            return ClusterTotals.of(labels, (scores.compact(rows).T * rows.repeats).T)
        codes = crossed([cluster_codes(column) for column in labels])
        clusters = labels[members(codes)]
        return ClusterTotals.of(clusters, scores.totals(rows, codes, len(clusters)))

    def by_group(self, scores: GroupScores, dataset: Dataset) -> GroupMeat:
        work = partial(self._group_totals, scores)
        found = dataset.reduce(partial(in_pieces, work, ClusterTotals.merge, scores.layout.width))
        assert found is not None
        labels, values = found.joined()
        groups, ways = labels["group"].to_numpy(), list(map(cluster_codes, labels.drop("group")))
        products, counts = np.zeros(scores.fits.roots.shape), np.full(len(scores.n), len(groups))
        for sign, some in _crossings(ways):
            totals = totals_by(codes := crossed([groups, *some]), values)
            owners = np.empty(totals.shape[1], np.intp)
            owners[codes] = groups
            products += sign * scores.products(owners, totals, totals)
            counts = np.minimum(counts, np.bincount(owners))
        products *= scores.per_df((scores.n - 1) * counts / np.maximum(counts - 1, 1))
        if len(ways) > 1:
            for at in np.flatnonzero(np.linalg.eigvalsh(products)[:, 0] < 0).tolist():
                kept = np.flatnonzero(np.isfinite(scores.fits.estimates[at]))
                block = np.array(at), kept[:, None], kept
                lift = _negative_part(products[block], scores.fits.coefficient_roots[block])
                products[block] += 0.0 if lift is None else lift @ lift.T
        return GroupMeat(products, counts - 1)

    def _group_totals(self, scores: GroupScores, rows: Rows) -> ClusterTotals:
        groups = scores.groups(rows)
        whitened, residuals = scores.of(rows, groups)
        labels = pl.DataFrame({"group": groups, **self._labels(rows)})
        return ClusterTotals.of(labels, (whitened * (residuals * rows.repeats)).T)

    def group_description(self) -> Message:
        return Message(
            "Within each group, standard errors are clustered by {columns!r}.",
            columns=list(self.columns),
        )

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


def _crossings(ways: list[np.ndarray]) -> Iterator[tuple[int, tuple[np.ndarray, ...]]]:
    """Each set of the ways, with whether its meat is added or subtracted."""
    sizes = range(1, len(ways) + 1)
    return ((1 if size % 2 else -1, some) for size in sizes for some in combinations(ways, size))


def _negative_part(
    meat: np.ndarray, bread: np.ndarray, for_products: Callable[[np.ndarray], Any] = np.asarray
) -> np.ndarray | None:
    """A root of what the meat needs to raise the covariance's negative eigenvalues to zero."""
    if not (meat.size and np.isfinite(meat).all() and meat.any() and bread.any()):
        return None
    if _has_no_eigenvalue_below(meat, -1e-12):
        return None
    bread = bread / np.abs(bread).max()
    left = for_products(bread)
    if not _has_no_eigenvalue_below(left.T @ bread, _WORST_CONDITION**-2):
        left = for_products(np.eye(len(meat)))
    del bread  # beside a large category, each of these squares is hundreds of megabytes
    values, vectors = np.linalg.eigh(left @ (left @ meat).T)
    is_negative = values < -4 * np.finfo(float).eps * np.abs(values).max()
    # As B M Bᵀ u = λ u, the meat's direction B⁻¹ u is M Bᵀ u / λ, and needs no inverse.
    return meat @ (left.T @ (vectors[:, is_negative] / np.sqrt(-values[is_negative])))


def _has_no_eigenvalue_below(matrix: np.ndarray, share: float) -> bool:
    """That is a share of a bound on the largest."""
    lowered = matrix.copy()
    lowered.flat[:: len(matrix) + 1] -= share * np.linalg.norm(matrix, np.inf)
    return cholesky(lowered) is not None
