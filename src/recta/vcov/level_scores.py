"""The scores of least squares with a large category, whose products are summed level by level."""

from __future__ import annotations

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from recta.core.factorisations import semidefinite_root
from recta.design.encoding import Encoded
from recta.passes.rows import Rows
from recta.solvers.levels import LevelLeastSquares
from recta.solvers.ols import norms
from recta.structs import struct
from recta.vcov.base import Scores
from recta.vcov.cluster_totals import ClusterSums, totals_by
from recta.vcov.covariance import Covariance, RootFactors
from recta.vcov.least_squares import SquaresScores
from recta.vcov.level_windows import window_squares

#: With more, the root would be much larger than one that is made from the meat.
_CLUSTERS_A_COLUMN = 2


@struct(eq=False)
class LevelScores(SquaresScores):
    """A row's score has coordinates that all the levels share, and a few of its level's own.

    The `products` have a row for each shared one, and then for each of each level's.
    """

    least_squares: LevelLeastSquares

    @property
    def products_width(self) -> int:
        return self.least_squares.case_root.shape[1]

    def products(
        self, rows: Rows, factors: np.ndarray | float, cases: np.ndarray | None = None
    ) -> np.ndarray:
        fit, large = self.least_squares, self.layout.large_category
        assert large is not None
        scores = self.compact(rows)
        scores *= np.reshape(factors, (-1, 1))
        (levels, parts), codes = fit.level_places.shape, large.codes(rows.encoded)
        own = [
            [np.bincount(codes, one * other, levels + 1)[:levels] for other in scores.T]
            for one in scores.T[-parts:]
        ]
        by_level = np.transpose(own, (2, 0, 1)).reshape(levels * parts, -1)
        return np.vstack([scores[:, :-parts].T @ scores, by_level])

    def for_products(self, bread: np.ndarray) -> csr_array:
        return csr_array(bread)

    @property
    def is_blocked(self) -> bool:
        return True

    def window_squares(self, compact: np.ndarray, blocks: pl.DataFrame, lags: int) -> np.ndarray:
        has = self.least_squares.has_coordinate
        size, parts = int(has.sum()), has.shape[1]
        places = np.full((len(has) + 1, parts), -1)  # the last level has no columns
        places[:-1][has] = np.arange(size)
        places = places[blocks["level"].to_numpy()]
        own = compact[:, -parts:] * (places >= 0)
        return window_squares(compact[:, :-parts], own, np.maximum(places, 0), size, lags)

    def blocks(self, rows: Rows) -> dict[str, np.ndarray]:
        assert self.layout.large_category is not None
        return {"level": self.layout.large_category.codes(rows.encoded)}

    def compact(self, rows: Rows) -> np.ndarray:
        scores = self.layout.case_coordinates(rows.encoded, self.least_squares)
        scores *= self.standardised(rows)[:, None]
        return scores

    def totals(self, rows: Rows, groups: np.ndarray, count: int) -> np.ndarray:
        return Scores.totals(self, rows, groups, count)

    def cluster_meat(self, sums: ClusterSums) -> np.ndarray:
        shared, own = self._cluster_totals(sums)
        own = own[np.flatnonzero(self.least_squares.has_coordinate)]
        across = own @ shared.T
        return np.block([[shared @ shared.T, across.T], [across, (own @ own.T).toarray()]])

    def without_meat(self, sums: ClusterSums, factor: float, count: int) -> Covariance | None:
        """The clusters' totals are themselves a root of it."""
        if not 1 < count <= _CLUSTERS_A_COLUMN * self.least_squares.rank:
            return None
        shared, own = self._cluster_totals(sums._replace(values=sums.values * np.sqrt(factor)))
        return self._from_root("cluster", shared, own, count - 1, count)

    def _cluster_totals(self, sums: ClusterSums) -> tuple[np.ndarray, csr_array]:
        """(coordinates, clusters): the shared ones, and each level's own."""
        levels, parts = self.least_squares.level_places.shape
        shared = totals_by(sums.clusters, sums.values[:-parts])
        rows = parts * sums.labels["level"].to_numpy() + np.arange(parts)[:, None]
        cells = rows.ravel(), np.tile(sums.clusters, parts)
        shape = (levels + 1) * parts, shared.shape[1]
        return shared, csr_array((sums.values[-parts:].ravel(), cells), shape)[:-parts]

    def pulled_by(self, rows: Encoded) -> np.ndarray:
        fit, large = self.least_squares, self.layout.large_category
        assert large is not None
        root, parts = fit.coefficient_case_root, fit.level_places.shape[1]
        directions = self.layout.case_coordinates(rows, fit)
        directions /= norms(directions)[:, None]
        places = np.vstack([fit.level_places, np.full(parts, -1)])[large.codes(rows)]
        pulled, limit = np.zeros(fit.size, bool), 1e-7 * fit.unit_errors
        for direction, own in zip(directions, places, strict=True):
            pull = root[:, :-parts] @ direction[:-parts]
            pull[own[own >= 0]] += root[own[own >= 0], -parts:] @ direction[-parts:]
            pulled |= np.abs(pull) > limit
        return pulled

    def covariance(
        self,
        kind: str,
        meat: np.ndarray,
        df: float,
        clusters: int | None = None,
        unsupported: np.ndarray | bool = False,
    ) -> Covariance:
        fit = self.least_squares
        if meat.shape == (fit.rank, fit.rank):  # as that of a series is
            return super().covariance(kind, meat, df, clusters, unsupported)
        levels, parts = fit.level_places.shape
        shared = meat.shape[1] - parts
        by_level = meat[shared:].reshape(levels, parts, -1)
        # A block Cholesky factor of the meat, with the levels first.
        values, vectors = np.linalg.eigh(by_level[..., shared:])
        values = np.where(values > 1e-13 * values[:, -1:] + 1e-26, values, 0.0)[:, None]
        own = vectors * np.sqrt(values)
        inverse = np.divide(own, values, np.zeros(own.shape), where=values > 0)
        cross = (inverse.swapaxes(1, 2) @ by_level[..., :shared]).reshape(levels * parts, shared)
        left = semidefinite_root(meat[:shared, :shared] - cross.T @ cross)
        columns = shared + np.arange(levels * parts).reshape(levels, 1, parts).repeat(parts, axis=1)
        by_row = own.ravel(), columns.ravel(), parts * np.arange(levels * parts + 1)
        roots = np.hstack([left, cross.T]), csr_array(by_row)
        return self._from_root(kind, *roots, df, clusters, unsupported)

    def _from_root(
        self,
        kind: str,
        shared: np.ndarray,
        own: csr_array,
        df: float,
        clusters: int | None,
        unsupported: np.ndarray | bool = False,
    ) -> Covariance:
        """From the rows of the meat's root: the shared coordinates', and each level's own."""
        fit = self.least_squares
        places, parts = fit.level_places, fit.level_places.shape[1]
        bread = self.sd * np.vstack([fit.case_height, fit.coefficient_case_root])
        level, part = (places >= 0).nonzero()
        rows, columns = 1 + places[level, part], parts * level[:, None] + np.arange(parts)
        cells = rows.repeat(parts), columns.ravel()
        own_bread = csr_array((bread[rows, -parts:].ravel(), cells), (len(bread), places.size))
        product = (own_bread @ own).tocoo()
        factors = RootFactors(bread[:, :-parts], shared, np.array(product.coords), product.data)
        root = factors.multiplied()
        lacks = norms(root) < 1e-7 * norms(bread)
        lacking = tuple(np.flatnonzero(lacks[1:] | unsupported).tolist())
        found = Covariance(kind, df, root[1:], root[0], self.origin, None, lacking, clusters)
        return found.made_of(factors)
