"""The Vcov, which turns an estimator's scores into a Covariance, and those Scores."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial, reduce
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeVar

import numpy as np
import polars as pl

from recta.core.factorisations import semidefinite_root
from recta.design.encoding import Encoded
from recta.design.layout import Layout
from recta.messages import Message
from recta.passes.dataset import Dataset
from recta.passes.rows import Rows
from recta.solvers.ols import LeastSquares, norms
from recta.solvers.solution import Solution
from recta.structs import struct
from recta.vcov.cluster_totals import ClusterSums, totals_by
from recta.vcov.covariance import Covariance

if TYPE_CHECKING:
    from recta.model.options import FitOptions
    from recta.vcov.by_group import GroupMeat, GroupScores

T = TypeVar("T")


@struct(eq=False)
class Scores(ABC):
    """An estimator's estimating equations: to first order, its error is bread · Σ scores.

    The scores' products should add up to about the identity, so that summing them loses no digits.
    Taking them on the columns that least squares has made orthonormal does that.
    """

    #: False if they only tend to, so that clusters' totals are taken about their mean.
    sum_to_zero: ClassVar[bool] = True

    layout: Layout
    solution: Solution
    least_squares: LeastSquares
    n: int  #: the rows, or with counts the repeats

    @abstractmethod
    def of(self, rows: Rows) -> np.ndarray:
        """Each row's score or, with counts, that of one of its repeats."""

    def regressors(self, rows: Rows) -> np.ndarray:
        """The orthonormal columns, before the rows' weights."""
        return self.layout.whitened(rows.encoded, self.least_squares)

    @property
    @abstractmethod
    def bread(self) -> np.ndarray:
        """From scores to changes in the coefficients, and then in the line's height at `origin`."""

    def for_products(self, bread: np.ndarray) -> Any:
        """Some rows of the bread, in the form in which they multiply quickest."""
        return bread

    @property
    def origin(self) -> np.ndarray:
        return self.least_squares.summary.shift[:-1]

    @property
    def unwhitening(self) -> np.ndarray:
        """The same from changes in the coefficients of the orthonormal columns."""
        fit = self.least_squares
        return np.vstack(
            [fit.coefficient_root, fit.root[:1] if fit.has_intercept else np.zeros(fit.rank)]
        )

    @property
    def df(self) -> float:
        return self.n - self.solution.df

    @property
    def small_sample(self) -> float:
        """What the clustered meat is multiplied by, besides G/(G − 1)."""
        return 1.0

    @property
    def unseen_meat(self) -> np.ndarray | float:
        """The variance of scores that the fit itself has set to zero."""
        return 0.0

    @property
    def products_width(self) -> int:
        """How many numbers `products` holds for each row."""
        return self.layout.width

    def products(
        self, rows: Rows, factors: np.ndarray | float, cases: np.ndarray | None = None
    ) -> np.ndarray:
        """The meat of independent rows, with each one's score times its factor.

        `cases` are the rows' case coordinates, if they are at hand and may be overwritten.
        """
        scores = self.of(rows)
        scores *= np.reshape(factors, (-1, 1))
        return scores.T @ scores

    @property
    def is_blocked(self) -> bool:
        """Whether a row's `compact` scores are few, and its `blocks` say where they belong."""
        return False

    def blocks(self, rows: Rows) -> dict[str, np.ndarray]:
        """Labels that rows must share before their `compact` scores may be added up."""
        return {}

    def compact(self, rows: Rows) -> np.ndarray:
        """`of`, without the coordinates that are zero throughout a block."""
        return self.of(rows)

    def totals(self, rows: Rows, groups: np.ndarray, count: int) -> np.ndarray:
        """(groups, scores): the sums of each group's compact scores, with their repeats."""
        return totals_by(groups, self.compact(rows).T * rows.repeats).T

    def cluster_meat(self, sums: ClusterSums) -> np.ndarray:
        totals = totals_by(sums.clusters, sums.values)
        if not self.sum_to_zero:
            totals -= totals.mean(axis=1, keepdims=True)
        return totals @ totals.T

    def window_squares(self, compact: np.ndarray, blocks: pl.DataFrame, lags: int) -> np.ndarray:
        """Newey-West's, of a whole series in order, if it `is_blocked`."""
        raise NotImplementedError

    def without_meat(self, sums: ClusterSums, factor: float, count: int) -> Covariance | None:
        """The covariance for one way of clustering, if there is a shorter road than its meat."""
        return None

    def pulled_by(self, rows: Encoded) -> np.ndarray:
        """Which coefficients would move with the targets of some rows."""
        fit = self.least_squares
        whitened = self.layout.whitened(rows, fit)
        pull = np.abs(whitened / norms(whitened)[:, None] @ fit.coefficient_root.T)
        return (pull > 1e-7 * fit.unit_errors).any(axis=0)

    def summed(
        self,
        dataset: Dataset,
        work: Callable[[Rows], T],
        merge: Callable[[T, T], T],
        width: int = 0,
    ) -> T:
        """`work` on the training rows, in pieces whose scores are few enough to hold."""
        each = partial(in_pieces, work, merge, width or self.layout.width)
        found = dataset.without_folds().reduce(each, merge)
        assert found is not None
        return found

    def covariance(
        self,
        kind: str,
        meat: np.ndarray,
        df: float,
        clusters: int | None = None,
        unsupported: np.ndarray | bool = False,
    ) -> Covariance:
        """The sandwich around some meat."""
        unknown = ~np.isfinite(meat.diagonal())
        root = semidefinite_root(
            meat if (known := np.isfinite(meat)).all() else np.where(known, meat, 0)
        )
        root = self.for_products(bread := self.bread) @ root
        # A cluster's own mean has residuals that sum to zero. Its "error" would be only rounding.
        lacks = (norms(root) < 1e-7 * norms(bread)) | bread[:, unknown].any(axis=1)
        lacking = tuple(np.flatnonzero(lacks[:-1] | unsupported).tolist())
        return Covariance(kind, df, root[:-1], root[-1], self.origin, None, lacking, clusters)


class Vcov(ABC):
    """A way to add scores up that allows for some kind of dependence or unequal variance."""

    @classmethod
    @abstractmethod
    def of(cls, options: FitOptions) -> Self: ...

    @abstractmethod
    def covariance(self, scores: Scores, dataset: Dataset) -> Covariance: ...

    @abstractmethod
    def by_group(self, scores: GroupScores, dataset: Dataset) -> GroupMeat:
        """The same for each group of `--by`, all in one pass."""

    @abstractmethod
    def group_description(self) -> Message: ...

    @abstractmethod
    def description(self, covariance: Covariance) -> Message:
        """A sentence on what the standard errors allow for."""


def in_pieces(work: Callable[[Rows], T], merge: Callable[[T, T], T], width: int, batch: Rows) -> T:
    return reduce(merge, map(work, batch.in_pieces(width)))
