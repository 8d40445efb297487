"""Sums by cluster, for millions of clusters: their labels stay in columns, never in a dict."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from recta.data.source import unnamed
from recta.design.levels import compressed
from recta.structs import struct

#: Rows wait to be added to their clusters until they hold this many numbers.
_WAITING_CELLS = 2_000_000
_GLANCE = 4_000


@struct
class ClusterTotals:
    """Runs of rows, each with its labels and its (columns, rows) values. A label may recur."""

    runs: tuple[tuple[pl.DataFrame, np.ndarray], ...]

    @staticmethod
    def of(labels: pl.DataFrame, values: np.ndarray) -> ClusterTotals:
        """`values` is (rows, columns). A cluster is a combination of the labels."""
        values = values.T
        # A panel's rows mostly come cluster by cluster, and then need not wait.
        is_start = pl.any_horizontal(pl.all().ne_missing(pl.all().shift()))
        starts = labels.select(is_start.arg_true()).to_series().to_numpy()
        if 2 * len(starts) < len(labels):
            labels, values = labels[starts], np.add.reduceat(values, starts, axis=1)
        return ClusterTotals(((labels, values),))

    def merge(self, other: ClusterTotals) -> ClusterTotals:
        both = ClusterTotals(self.runs + other.runs)
        first, *waiting = (values.size for _, values in both.runs)
        # Waiting for as many rows as there are clusters keeps the whole cost linear.
        return (
            ClusterTotals((both.summed(),)) if sum(waiting) > max(first, _WAITING_CELLS) else both
        )

    def joined(self) -> tuple[pl.DataFrame, np.ndarray]:
        labels, values = zip(*self.runs, strict=True)
        return pl.concat(labels, how="vertical_relaxed"), np.concatenate(values, axis=1)

    def summed(self) -> tuple[pl.DataFrame, np.ndarray]:
        """With each cluster once."""
        labels, values = self.joined()
        codes = crossed([cluster_codes(column) for column in labels])
        return labels[members(codes)], totals_by(codes, values)


class ClusterSums(NamedTuple):
    """Partial sums of scores, (columns, sums), each with its cluster's code and its labels."""

    clusters: np.ndarray
    labels: pl.DataFrame
    values: np.ndarray


def members(codes: np.ndarray) -> np.ndarray:
    """A row of each cluster."""
    member = np.empty(codes.max() + 1, np.intp)
    member[codes] = np.arange(len(codes))
    return member


def are_scattered(labels: pl.DataFrame) -> bool:
    """Whether many rows start with hardly a label that comes twice."""
    return len(labels) > _GLANCE and labels.head(_GLANCE).n_unique() > 0.9 * _GLANCE


def cluster_codes(labels: pl.Series) -> np.ndarray:
    """Each row's cluster as a number from 0, with none skipped. No label is missing."""
    labels = unnamed(labels)
    if labels.dtype == pl.String:
        if are_scattered(labels.to_frame()):  # sorting hashes is then five times as quick
            codes = np.unique(labels.hash(0).to_numpy(), return_inverse=True)[1]
            check = labels.hash(1).to_numpy()  # two labels that share one hash differ in another
            if (check[members(codes)][codes] == check).all():
                return codes
        distinct = labels.unique(maintain_order=True)
        return labels.cast(pl.Enum(distinct)).to_physical().to_numpy().astype(np.intp)
    values = labels.to_physical().to_numpy()
    if isinstance(labels.dtype, pl.Categorical):  # its numbers depend on what else has been read
        return _in_order_of_appearance(compressed(values)[1])
    if values.dtype.kind in "iuf" and float(values.max()) - float(values.min()) < 4 * len(values):
        steps = values - values.min() if values.itemsize == 8 else values - float(values.min())
        if ((whole := steps.astype(np.intp, copy=False)) == steps).all():
            return compressed(whole)[1]
    return np.unique(values, return_inverse=True)[1]


def _in_order_of_appearance(codes: np.ndarray) -> np.ndarray:
    firsts = len(codes) - 1 - members(codes[::-1])
    return compressed(firsts)[1].take(codes)


def crossed(groupings: Sequence[np.ndarray]) -> np.ndarray:
    """The codes of the combinations of some groupings' codes."""
    codes, *others = groupings
    for inner in others:
        codes = cluster_codes(pl.Series(codes * (int(inner.max()) + 1) + inner))
    return codes


def totals_by(codes: np.ndarray, values: np.ndarray) -> np.ndarray:
    """From (columns, rows) to (columns, clusters)."""
    totals = np.empty((len(values), codes.max() + 1))
    for total, column in zip(totals, values, strict=True):
        total[:] = np.bincount(codes, column)
    return totals
