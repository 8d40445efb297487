"""Ridge regression: minimise Σ w (y − b₀ − x·b)² + α‖b‖² (Hoerl and Kennard 1970).

`Moments.cost` says whether b is measured in the original units or in standard deviations.
One penalty is solved in pairs; many share an eigendecomposition.
"""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np

from recta.core.factorisations import Cholesky, eigen
from recta.solvers.least_norm import least_norm
from recta.solvers.penalised.moments import Moments
from recta.solvers.solution import Solution

#: The eigendecomposition serves while the least penalised eigenvalue is this share of the largest.
RESOLVED = 1e-9


def solve_ridge(moments: Moments, alpha: float, shared: bool = False) -> list[Solution]:
    """The solution for each target.

    shared: where α is too small to matter, redundant columns share their effect as they do under
        any larger α. Otherwise the earliest takes it all.
    """
    ridged, columns = moments.ridged(alpha), moments.varying
    elimination = ridged.eliminate(columns, ridged.cross[columns])
    targets = ridged.cross.shape[1]
    coefficients = np.zeros((targets, moments.width))
    found = elimination.coefficients
    if shared:
        found = least_norm(elimination, ridged.cost[columns], targets)
    coefficients[:, columns] = found.high[:, -targets:].T
    df = ridged.degrees(columns, elimination)
    singles = map(ridged.target, range(targets))
    return [one.solution(one.slopes(c), df) for one, c in zip(singles, coefficients, strict=True)]


def span(least: float, largest: float, unit: float) -> tuple[float, float]:
    """The logarithms of an α that leaves next to nothing, and of one that hardly shrinks.

    The arguments are the extreme eigenvalues of the predictors' products times `unit`².
    """
    ends = 1e3 * largest, max(1e-6 * least, 10 * RESOLVED * largest)
    first, last = np.log(ends) - 2 * np.log(unit)
    return first, last


class Spectrum:
    """The eigenvalues and eigenvectors of the predictors' products, in the penalty's units."""

    def __init__(self, moments: Moments) -> None:
        self._moments, self._columns = moments, moments.varying
        self._factors: dict[float, Cholesky | None] = {}
        cost = moments.cost[self._columns]
        #: The eigenvalues are those of the products times `unit`², which keeps them finite.
        self.unit = float(cost.min()) if len(cost) else 1.0
        scale = self.unit / cost
        gram = moments.gram.high[self._columns[:, None], self._columns]
        values, vectors = eigen(gram, scale)
        self.values = np.maximum(values, 0.0) if len(cost) else np.ones(1)
        self._vectors = np.zeros((moments.width, len(self.values)))
        self._vectors[self._columns, : len(cost)] = vectors * scale[:, None]

    def span(self) -> tuple[float, float]:
        return span(self.values[0], self.values[-1], self.unit)

    def resolves(self, alphas: np.ndarray) -> bool:
        """Whether float64 is enough for all of these."""
        return all(map(self._factor, alphas[~self._gains(alphas)[1]]))

    def slopes(self, alphas: np.ndarray) -> np.ndarray:
        """(targets, alphas, columns), to at least seven digits and usually to twelve."""
        gains, resolved = self._gains(alphas)
        targets = range(self._cross.shape[1])
        coefficients = (self._cross.T[:, None] * gains) @ self._vectors.T
        slopes = np.array([self._moments.target(t).slopes(coefficients[t]) for t in targets])
        for at in np.flatnonzero(~resolved):
            if factor := self._factor(alphas[at]):
                found = np.zeros(slopes[:, at].shape)
                found[:, self._columns] = factor.solve(self._moments.cross.high[self._columns]).T
                slopes[:, at] = [self._moments.target(t).slopes(found[t]) for t in targets]
            else:
                slopes[:, at] = [one.slopes for one in solve_ridge(self._moments, alphas[at], True)]
        return slopes

    def left_out(
        self,
        centred: Any,
        targets: np.ndarray,
        weights: np.ndarray,
        alphas: np.ndarray,
        slopes: np.ndarray,
    ) -> np.ndarray:
        """(rows, targets, alphas): the residuals of some centred rows, had each been left out.

        That divides a row's residual by 1 less its leverage (Allen 1974). `weights` is a column,
        and `centred` needs only to multiply a matrix.
        """
        moments = self._moments
        leverage = self._leverages(centred, alphas) + moments.intercept / moments.weight
        fitted = (centred @ slopes.reshape(-1, moments.width).T).reshape(-1, *slopes.shape[:2])
        return (targets[..., None] - fitted) / np.maximum(1 - weights * leverage, 2.0**-53)[:, None]

    def _leverages(self, centred: Any, alphas: np.ndarray) -> np.ndarray:
        """(rows, alphas): xᵀ(XᵀWX + αI)⁻¹x for rows x, less their means under an intercept."""
        gains, resolved = self._gains(alphas)
        leverages = np.square(centred @ self._axes) @ gains.T
        for at in np.flatnonzero(~resolved):
            if factor := self._factor(alphas[at]):
                ridged, root = self._moments, factor.inverse_root()
            else:
                ridged = self._moments.ridged(alphas[at])
                root = ridged.eliminate(self._columns, ridged.cross[self._columns]).root
            axes = np.zeros((ridged.width, root.shape[1]))
            axes[self._columns] = np.ldexp(root, -ridged.exponent[self._columns, None])
            leverages[:, at] = np.square(centred @ axes).sum(axis=1)
        return leverages

    def _factor(self, alpha: float) -> Cholesky | None:
        """Columns of unlike sizes spoil the eigenvalues, but not a Cholesky factor."""
        if alpha not in self._factors:
            moments, columns = self._moments, self._columns
            with np.errstate(over="ignore"):
                ridge = np.square(np.sqrt(alpha) * moments.cost[columns])
            gram = moments.gram.high.take(columns, 0).take(columns, 1)
            self._factors[alpha] = Cholesky.if_resolved(gram, ridge, moments.noise.max(), 1e-4)
        return self._factors[alpha]

    @cached_property
    def _axes(self) -> np.ndarray:
        return np.ldexp(self._vectors, -self._moments.exponent[:, None])

    @cached_property
    def _cross(self) -> np.ndarray:
        return self._vectors.T @ self._moments.cross.high

    def _gains(self, alphas: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The reciprocals of the penalised eigenvalues, and the alphas for which they are sound."""
        with np.errstate(over="ignore"):
            penalised = self.values + (alphas * self.unit * self.unit)[:, None]
        resolved = (penalised[:, 0] > RESOLVED * self.values[-1]) & (penalised[:, 0] < np.inf)
        return 1 / np.where(resolved[:, None], penalised, 1.0), resolved
