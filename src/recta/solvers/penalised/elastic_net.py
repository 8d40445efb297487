"""The elastic net: minimise Σ w (y − b₀ − x·b)² / 2W + l₁‖b‖₁ + l₂‖b‖²/2 (Zou and Hastie 2005).

b is in the units of `Moments.cost`, and may be held at or above zero. The method is an active set
(Lawson and Hanson 1974; Lee, Battle, Raina and Ng 2007): guess the signs, solve the linear system
that they give, and correct them. It ends at the optimum itself, not within a tolerance of it.
"""

from __future__ import annotations

from typing import Protocol

import numpy as np

from recta.core.pairs import Pair, Sliced
from recta.solvers.penalised.lars import knots
from recta.solvers.penalised.moments import Moments


def solve_elastic_net(moments: Moments, l1: float, l2: float, positive: bool) -> np.ndarray:
    """The slopes, solved and checked in pairs."""
    ridged = moments.ridged(l2 * moments.weight)
    start = np.zeros(moments.width)
    if l1 > 0 and l2 == 0:
        # Only the path can exchange columns that depend on each other, which a ridge never needs.
        path = knots(moments, lasso=True, positive=positive, down_to=l1)
        start = moments.coefficients(path.at(np.array([l1]))[0])
    elif l2 > 0:
        rough = elastic_net_path(moments, np.array([l1]), np.array([l2]), positive)
        start = ridged.coefficients(rough[0])
    return ridged.slopes(_descend(_Exact(ridged), _thresholds(ridged, l1), start, positive))


def elastic_net_path(
    moments: Moments, l1: np.ndarray, l2: np.ndarray, positive: bool
) -> np.ndarray:
    """(penalties, columns): the slopes in float64, each starting from those before."""
    coefficients = np.zeros((len(l1) + 1, moments.width))
    for at, (sparsity, shrinkage) in enumerate(zip(l1, l2, strict=True)):
        system = _Rounded(moments, shrinkage * moments.weight)
        thresholds = _thresholds(moments, sparsity)
        coefficients[at + 1] = _descend(system, thresholds, coefficients[at], positive)
    return moments.slopes(coefficients[1:])


def _thresholds(moments: Moments, l1: float) -> np.ndarray:
    # No correlation exceeds 1, so a larger threshold acts as 2 does.
    with np.errstate(over="ignore"):
        return np.minimum(l1 / moments.alpha_unit * moments.cost, 2.0)


class _System(Protocol):
    def solve(self, columns: np.ndarray, pull: np.ndarray) -> np.ndarray:
        """The coefficients of some columns at which their correlations equal `pull`."""

    def correlations(self) -> tuple[np.ndarray, float]:
        """Each other column's product with the residual of the last solution, and its rounding."""


def _descend(
    system: _System, thresholds: np.ndarray, start: np.ndarray, positive: bool
) -> np.ndarray:
    coefficients, signs = start.copy(), np.sign(start)
    seen = set()
    while True:
        # Newcomers go last, so that of two equal columns it is they that are redundant.
        columns = np.flatnonzero(signs)
        columns = columns[np.argsort(coefficients[columns] == 0, kind="stable")]
        now, goal = coefficients[columns], system.solve(columns, (signs * thresholds)[columns])
        wrong = np.flatnonzero(goal * signs[columns] <= 0)
        if len(wrong):
            reach = np.divide(
                now[wrong], now[wrong] - goal[wrong], np.zeros(len(wrong)), where=now[wrong] != 0
            )
            coefficients[columns] = now + reach.min() * (goal - now)
            stopped = columns[wrong[reach == reach.min()]]
            coefficients[stopped] = signs[stopped] = 0.0
            continue
        coefficients[columns] = goal
        correlations, rounding = system.correlations()
        size = correlations if positive else np.abs(correlations)
        entering = (size > thresholds * (1 + 1e-14) + rounding) & (signs == 0)
        # Each round lowers the objective, so signs can come back only through rounding.
        pattern = signs.astype(np.int8).tobytes()
        if not entering.any() or pattern in seen:
            return coefficients
        seen.add(pattern)
        signs[entering] = np.sign(correlations[entering])


class _Exact:
    def __init__(self, moments: Moments) -> None:
        self._moments, self._gram = moments, Sliced(moments.gram)

    def solve(self, columns: np.ndarray, pull: np.ndarray) -> np.ndarray:
        right = self._moments.cross[columns] - pull[:, None]
        self._solution = Pair(np.zeros((self._moments.width, 1)))
        self._solution[columns] = self._moments.eliminate(columns, right).coefficients[:, -1:]
        return self._solution.high[columns, 0]

    def correlations(self) -> tuple[np.ndarray, float]:
        correlations = self._gram.taken_from(self._moments.cross, self._solution).high[:, 0]
        return correlations, 1e-28 * np.abs(self._solution.high).sum()


class _Rounded:
    def __init__(self, moments: Moments, ridge: float) -> None:
        self._gram, self._cross = moments.gram.high, moments.cross.high[:, 0]
        # The floor keeps Cholesky going on dependent columns, and the ceiling keeps it finite.
        self._ridge = np.square(np.clip(np.sqrt(ridge) * moments.cost, 1e-7, 1e150))

    def solve(self, columns: np.ndarray, pull: np.ndarray) -> np.ndarray:
        from scipy.linalg.lapack import dposv

        self._solution = np.zeros(len(self._cross))
        if len(columns):
            system = self._gram.take(columns, 0).take(columns, 1)
            system.flat[:: len(columns) + 1] += self._ridge[columns]
            right = self._cross[columns] - pull
            _, solution, failed = dposv(system.T, right, lower=True, overwrite_a=True)
            if failed:
                self._ridge = np.maximum(self._ridge, 100 * self._ridge.min())
                return self.solve(columns, pull)
            self._solution[columns] = solution
        return self._solution[columns]

    def correlations(self) -> tuple[np.ndarray, float]:
        return self._cross - self._gram @ self._solution, 1e-15 * np.abs(self._solution).sum()
