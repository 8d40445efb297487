"""Errors that allow for any dependence within clusters (Liang and Zeger 1986)."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Self

import numpy as np
import polars as pl

from recta.design.levels import level_codes
from recta.messages import Message
from recta.passes.dataset import Dataset
from recta.passes.rows import Rows
from recta.vcov.base import Scores, Vcov
from recta.vcov.covariance import Covariance

if TYPE_CHECKING:
    from recta.model.options import FitOptions


@dataclass(frozen=True)
class Cluster(Vcov):
    column: str

    @classmethod
    def of(cls, options: FitOptions) -> Self:
        return cls(str(options.cluster))

    def covariance(self, scores: Scores, dataset: Dataset) -> Covariance:
        totals = scores.summed(dataset, partial(self._totals, scores), ClusterTotals.merge).totals
        count = len(totals)
        totals = totals - totals.mean(axis=0)
        meat = totals.T @ totals * scores.small_sample * count / max(count - 1, 1)
        meat += scores.unseen_meat * (count > 1)
        return scores.covariance("cluster", meat, count - 1, count)

    def _totals(self, scores: Scores, rows: Rows) -> ClusterTotals:
        values = scores.of(rows)
        values *= np.reshape(rows.repeats, (-1, 1))
        return ClusterTotals.of(rows.frame[self.column], values)

    def description(self, covariance: Covariance) -> Message:
        return Message(
            "Standard errors are robust to the {n:,} clusters of {column!r}.",
            n=covariance.clusters,
            column=self.column,
        )


class ClusterTotals:
    """Each cluster's summed scores. Merging adds in place: there may be millions of clusters."""

    def __init__(self, names: list[str], scores: np.ndarray) -> None:
        self.places = {name: place for place, name in enumerate(names)}
        self.scores = scores

    @staticmethod
    def of(clusters: pl.Series, scores: np.ndarray) -> ClusterTotals:
        codes, names = level_codes(clusters)
        order = np.argsort(codes, kind="stable")
        starts = np.searchsorted(codes[order], np.arange(len(names)))
        return ClusterTotals(names, np.add.reduceat(scores[order], starts))

    @property
    def totals(self) -> np.ndarray:
        return self.scores[: len(self.places)]

    def merge(self, other: ClusterTotals) -> ClusterTotals:
        places = [self.places.setdefault(name, len(self.places)) for name in other.places]
        if len(self.places) > len(self.scores):
            spare = np.zeros((len(self.places), self.scores.shape[1]))
            self.scores = np.concatenate([self.scores, spare])
        self.scores[places] += other.totals
        return self
