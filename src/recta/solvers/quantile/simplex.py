"""The exact minimum of Σ w ρ(y − z·β), where ρ(r) = r (τ − [r < 0]).

Some minimum passes through as many rows as z has columns. This is the simplex method of Barrodale
and Roberts (1973), which exchanges one such row at a time and steps over many vertices at once.
It starts where an interior-point method ends. The columns of z should be near orthonormal, and y
of a size near 1.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from recta.errors import RectaError
from recta.solvers.ols import norms
from recta.solvers.quantile.interior_point import approach

#: Below this share of the terms that cancel in it, a residual or a slope of the objective is zero.
ROUNDING = 2.0**-46


def optimal_rows(
    z: np.ndarray, y: np.ndarray, weights: np.ndarray, quantile: float, guess: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray, int]:
    """The rows that fix an optimal line, every row's residual, and the number of pivots taken.

    Ties would stall the method, so it works on a slightly shaken y. The optimality condition
    involves only the side of the line on which each row lies, and a row on the line may count on
    either. So the answer holds for y itself if no row changes sides when the shaking is undone.
    """
    reach = np.sqrt(np.einsum("ij,ij->i", z, z))
    shake, floor = np.random.default_rng(0).uniform(-1, 1, len(y)), reach / reach.mean()
    # Where y has many ties, shake it hard enough for the interior-point method to tell them apart.
    sample = y[:: 1 + len(y) // 1000]
    tied = len(np.unique(sample)) < 0.9 * len(sample)
    shaken = y + (1e-4 if tied else 1e-9) * (np.abs(y) + floor) * shake
    guess = approach(z, reach, shaken, weights, quantile, guess)
    distance = np.abs(shaken - z @ guess) / (reach + 1e-300)
    vertex = _Vertex(z, weights, quantile, _independent(z, reach, distance), weights @ reach)
    size = np.abs(y) + reach * np.linalg.norm(guess) + floor
    for amount in (None, 1e-9, 1e-11, 1e-13, 1e-15):
        vertex.descend(shaken if amount is None else y + amount * size * shake)
        residuals = vertex.residuals(y)
        if (np.where(vertex.above, residuals, -residuals) >= -ROUNDING * size).all():
            break
    residuals[np.abs(residuals) <= ROUNDING * size] = 0.0
    return vertex.rows, residuals, vertex.pivots


def _independent(z: np.ndarray, reach: np.ndarray, distance: np.ndarray) -> np.ndarray:
    """The nearest rows that span all of z's columns."""
    width = z.shape[1]
    basis, rows = np.zeros((width, width)), list[int]()
    for least in (1e-4, 1e-12):
        for block in _nearest_first(distance, max(2 * width, 256)):
            rest = z[block] / (reach[block, None] + 1e-300)
            rest -= rest @ basis.T @ basis
            for at in np.flatnonzero(np.linalg.norm(rest, axis=1) > least):
                row = rest[at] - basis @ rest[at] @ basis
                if (length := np.linalg.norm(row)) > least:
                    basis[len(rows)] = row / length
                    rows.append(block[at])
                    if len(rows) == width:
                        return np.array(rows)
    raise _lost()


def _nearest_first(distance: np.ndarray, step: int) -> Iterator[np.ndarray]:
    """Runs of places in order. The first run is nearly always enough, and needs no full sort."""
    if len(distance) > 8 * step:
        first = np.flatnonzero(distance <= np.partition(distance, step)[step])
        yield first[np.argsort(distance[first])[:step]]
    order = np.argsort(distance)
    for start in range(0, len(order), step):
        yield order[start : start + step]


class _Vertex:
    """A line through some rows, and the side on which each other row is counted."""

    def __init__(
        self, z: np.ndarray, weights: np.ndarray, quantile: float, rows: np.ndarray, mass: float
    ) -> None:
        self._z, self._weights, self._quantile, self._mass = z, weights, quantile, mass
        self.rows, self.pivots = rows, 0
        self.above = np.zeros(len(z), bool)

    def residuals(self, y: np.ndarray) -> np.ndarray:
        residuals = y - self._z @ np.linalg.solve(self._z[self.rows], y[self.rows])
        residuals[self.rows] = 0.0
        return residuals

    def descend(self, y: np.ndarray) -> None:
        """Pivot until no edge leads down, as judged from freshly computed quantities."""
        self._residuals = self.residuals(y)
        self.above = self._residuals > 0
        width = len(self.rows)
        while self.pivots < 200 * width + 2000:
            self._edges = np.linalg.inv(self._z[self.rows])
            self._gradient = self._forces(slice(None)) @ self._z
            self._gradient -= self._forces(self.rows) @ self._z[self.rows]
            if not self._pivot():
                return
            for _ in range(50):
                if not self._pivot():
                    break
        raise _lost()

    def _forces(self, rows: np.ndarray | slice) -> np.ndarray:
        return self._weights[rows] * (self._quantile - ~self.above[rows])

    def _pivot(self) -> bool:
        """Follow the steepest edge to its lowest point; False if none leads down."""
        z, weights, edges = self._z, self._weights, self._edges
        # The slope of the objective as one of the line's rows is released upwards, or downwards.
        along = self._gradient @ edges
        up = along + weights[self.rows] * self._quantile
        slopes = np.minimum(up, weights[self.rows] - up)
        steepness = slopes / norms(edges.T)
        place = int(np.argmin(steepness))
        if steepness[place] >= -ROUNDING * self._mass:
            return False
        leaving, rises = self.rows[place], up[place] < 0
        change = z @ (edges[:, place] if rises else -edges[:, place])
        change[self.rows] = 0.0
        ahead = np.flatnonzero(np.where(self.above, change < 0, change > 0))
        distance = np.maximum(-self._residuals[ahead] / change[ahead], 0.0)
        gain = weights[ahead] * np.abs(change[ahead])
        # Rounding must not carry a step over a level stretch to a row that adds no direction.
        met = _until(distance, gain, -slopes[place] * (1 - 1e-9))
        passed, entering = ahead[met[:-1]], ahead[met[-1]]

        change[leaving] = 1.0 if rises else -1.0
        self._residuals += distance[met[-1]] * change
        self._residuals[entering] = 0.0
        released, held = np.append(passed, leaving), np.append(passed, entering)
        self._gradient -= self._forces(held) @ z[held]
        self.above[passed] ^= True
        self.above[leaving] = rises
        self._gradient += self._forces(released) @ z[released]
        row = z[entering] @ edges
        edge = edges[:, place] / row[place]
        edges -= np.outer(edge, row)
        edges[:, place] = edge
        self.rows[place] = entering
        self.pivots += 1
        return True


def _until(distance: np.ndarray, gain: np.ndarray, needed: float) -> np.ndarray:
    """The nearest places in order, up to the one at which their gains add up to `needed`."""
    count = 64
    while True:
        whole = count >= len(distance)
        nearest = np.arange(len(distance)) if whole else np.argpartition(distance, count)[:count]
        nearest = nearest[np.argsort(distance[nearest])]
        last = int(np.searchsorted(gain[nearest].cumsum(), needed))
        if last < len(nearest):
            return nearest[: last + 1]
        if whole:
            raise _lost()
        count *= 16


def _lost() -> RectaError:
    return RectaError(
        "Rounding kept the quantile fit from reaching its optimum. "
        "Remove predictors that are almost copies of others, or rows of almost no weight."
    )
