"""The scores of least squares with a large category, whose products are summed level by level."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from recta.design.encoding import Encoded
from recta.passes.rows import Rows
from recta.solvers.levels import LevelLeastSquares
from recta.solvers.ols import norms
from recta.vcov.base import semidefinite_root
from recta.vcov.covariance import Covariance, RootFactors
from recta.vcov.least_squares import SquaresScores


@dataclass(frozen=True, eq=False)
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
        scores = self.layout.case_coordinates(rows.encoded, fit)
        scores *= (self.standardised(rows) * factors)[:, None]
        (levels, parts), codes = fit.level_places.shape, large.codes(rows.encoded)
        own = [
            [np.bincount(codes, one * other, levels + 1)[:levels] for other in scores.T]
            for one in scores.T[-parts:]
        ]
        by_level = np.transpose(own, (2, 0, 1)).reshape(levels * parts, -1)
        return np.vstack([scores[:, :-parts].T @ scores, by_level])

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
        if meat.shape == (fit.rank, fit.rank):  # as that of clusters is
            return super().covariance(kind, meat, df, clusters, unsupported)
        places, (levels, parts) = fit.level_places, fit.level_places.shape
        shared = meat.shape[1] - parts
        by_level = meat[shared:].reshape(levels, parts, -1)
        # A block Cholesky factor of the meat, with the levels first.
        values, vectors = np.linalg.eigh(by_level[..., shared:])
        values = np.where(values > 1e-13 * values[:, -1:] + 1e-26, values, 0.0)[:, None]
        own = vectors * np.sqrt(values)
        inverse = np.divide(own, values, np.zeros(own.shape), where=values > 0)
        cross = (inverse.swapaxes(1, 2) @ by_level[..., :shared]).reshape(levels * parts, shared)
        left = semidefinite_root(meat[:shared, :shared] - cross.T @ cross)
        bread = self.sd * np.vstack([fit.case_height, fit.coefficient_case_root])
        level, part = (places >= 0).nonzero()
        rows, columns = 1 + places[level, part], shared + parts * level[:, None] + np.arange(parts)
        factors = RootFactors(
            bread[:, :shared],
            np.hstack([left, cross.T]),
            np.array([rows.repeat(parts), columns.ravel()]),
            np.einsum("ij,ijk->ik", bread[rows, shared:], own[level]).ravel(),
        )
        root = factors.multiplied()
        lacks = norms(root) < 1e-7 * norms(bread)
        lacking = tuple(np.flatnonzero(lacks[1:] | unsupported).tolist())
        found = Covariance(kind, df, root[1:], root[0], self.origin, None, lacking, clusters)
        return found.made_of(factors)
