"""An additive model from the cross-products of its columns, of which some are penalised."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from recta.solvers import reml
from recta.solvers.reml import PenaltyBlock, Products


class Additive:
    """`products` are those of the columns and then the target, centred if there is an intercept.

    Each of `blocks` comes with the range of the columns that it spans. The other columns are free.
    """

    def __init__(
        self,
        products: np.ndarray,
        df: float,
        blocks: Sequence[tuple[range, PenaltyBlock]],
        start: np.ndarray | None = None,
        tolerance: float | None = 0.02,
    ) -> None:
        self.blocks, self.width = blocks, len(products) - 1
        self.ends = np.cumsum([0, *(block.weights.shape[1] for _, block in blocks)])
        self.is_free = np.ones(self.width, bool)
        for span, _ in blocks:
            self.is_free[span.start : span.stop] = False
        free = np.flatnonzero(self.is_free)
        kept, self._free_root = reml.whitening(products[np.ix_(free, free)])
        self.free = free[kept]
        shaped = self._shaped(products)
        inner = self._shaped(shaped.T)
        self._through = self._free_root.T @ shaped[:, self.free].T
        inner -= self._through.T @ self._through
        self.reduced = Products(inner[:-1, :-1], inner[-1, :-1], inner[-1, -1], df - len(kept))
        self.weights = reml.stacked([block.weights for _, block in blocks])
        usable = start if start is not None and len(start) == len(self.weights) else None
        self.posterior = reml.tuned(self.reduced, self.weights, usable, tolerance)

    @cached_property
    def slopes(self) -> np.ndarray:
        return self._as_coefficients(self.posterior.mean[:, None], self._through[:, -1:])[:, 0]

    @cached_property
    def root(self) -> np.ndarray:
        """Times its transpose, the Bayesian covariance of the slopes over the residual variance."""
        own = np.zeros((self.width, len(self.free)))
        own[self.free] = self._free_root
        return np.hstack([own, self._as_coefficients(self.posterior.root, 0.0)])

    @property
    def freedom(self) -> list[float]:
        """The effective parameters of each block."""
        return [float(part.sum()) for part in np.split(self.posterior.freedom, self.ends[1:])[:-1]]

    @property
    def df(self) -> float:
        return len(self.free) + float(self.posterior.freedom.sum())

    def _shaped(self, matrix: np.ndarray) -> np.ndarray:
        """From a row for each column and the target to one for each of u and the target."""
        parts = [
            matrix[span.start : span.stop]
            if block.basis is None
            else block.basis.T @ matrix[span.start : span.stop]
            for span, block in self.blocks
        ]
        return np.vstack([*parts, matrix[-1:]])

    def _as_coefficients(self, u: np.ndarray, target: np.ndarray | float) -> np.ndarray:
        found = np.zeros((self.width, u.shape[1]))
        for (span, block), part in zip(self.blocks, np.split(u, self.ends[1:]), strict=False):
            found[span.start : span.stop] += part if block.basis is None else block.basis @ part
        found[self.free] = self._free_root @ (target - self._through[:, :-1] @ u)
        return found
