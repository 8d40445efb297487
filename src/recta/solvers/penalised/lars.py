"""The exact paths of least angle regression and the lasso (Efron et al. 2004).

The lasso minimises Σ w (y − b₀ − x·b)² / 2W + α‖b‖₁, with b in the units of `Moments.cost`. Its
slopes are linear in α between knots, at each of which one column enters or drops out. Least angle
regression is the same walk without the drops.
"""

from __future__ import annotations

from typing import Literal

import numpy as np

from recta.solvers.penalised.moments import Marginals, Moments
from recta.structs import struct

Event = tuple[int, Literal["enter", "drop"]]

#: Below this share of the terms that cancel in it, a correlation or a coefficient is zero.
ROUNDING = 2e-15
#: Knots this close are a tie, which the first column wins; that rule cannot cycle (Murty 1974).
TIE = 1 - 1e-12


@struct(eq=False)
class Knots:
    """The corners of a path, from the α that leaves no column. Event i happens at knot i."""

    alphas: np.ndarray
    slopes: np.ndarray  #: (knots, columns)
    events: list[Event]

    def at(self, alphas: np.ndarray) -> np.ndarray:
        """The slopes at any alphas down to the last knot."""
        after = np.minimum(np.searchsorted(-self.alphas, -alphas), len(self.alphas) - 1)
        before = np.maximum(after - 1, 0)
        gap = self.alphas[before] - self.alphas[after]
        share = np.divide(alphas - self.alphas[after], gap, np.zeros(len(gap)), where=gap > 0)
        return self.slopes[after] + share[:, None] * (self.slopes[before] - self.slopes[after])


def knots(
    moments: Moments,
    *,
    lasso: bool,
    positive: bool = False,
    down_to: float = 0.0,
    steps: int | None = None,
) -> Knots:
    """Follow the path to the first knot at or below `down_to`, or for some number of events."""
    return follow(ActiveSet(moments), moments, lasso, positive, down_to, steps)


def follow(
    active: ActiveSet,
    moments: Marginals,
    lasso: bool,
    positive: bool,
    down_to: float,
    steps: int | None,
) -> Knots:
    levels: list[float] = []
    corners: list[np.ndarray] = []
    events: list[Event] = []
    level, last = np.inf, down_to / moments.alpha_unit
    most = 50 * moments.width + 50 if steps is None else steps
    while True:
        column, level = active.next_event(level, lasso, positive)
        levels.append(level)
        corners.append(active.coefficients(level))
        drops = level > 0 and active.signs[column] != 0
        if drops:
            corners[-1][column] = 0.0
        if len(levels) > 1 and level == levels[-2]:
            corners[-1] = corners[-2]  # so that a column which has only just entered is exactly 0
        if level <= last or len(events) == most:
            break
        events.append((column, "drop" if drops else "enter"))
        (active.drop if drops else active.enter)(column)
    return Knots(np.array(levels) * moments.alpha_unit, moments.slopes(np.array(corners)), events)


def end_of(path: Knots, moments: Moments) -> np.ndarray:
    """The least-squares slopes at which a whole path ends, solved in pairs."""
    columns, coefficients = np.flatnonzero(path.slopes[-1]), np.zeros(moments.width)
    elimination = moments.eliminate(columns, moments.cross[columns])
    coefficients[columns] = elimination.coefficients.high[:, -1]
    return moments.slopes(coefficients)


class ActiveSet:
    """An orthonormal basis of the active columns, kept up to date in O(columns²) for each event.

    A row of `_basis` holds one basis vector's products with every column, then its coefficients.
    Along a segment both the correlations and the coefficients are `end - level * rate`.
    """

    def __init__(self, moments: Moments) -> None:
        self._start(moments)
        self._gram, self._basis = moments.gram.high, np.empty((self._width, 2 * self._width))

    def _start(self, moments: Marginals) -> None:
        self._cross, self._cost, self._noise = moments.cross.high[:, 0], moments.cost, moments.noise
        self._width, self._size = moments.width, 0
        self.signs, self._free = np.zeros(self._width), np.ones(self._width, bool)
        self._end, self._rate = np.zeros((2, 2 * self._width))
        self._end[: self._width] -= self._cross

    def coefficients(self, level: float) -> np.ndarray:
        return self._end[self._width :] - level * self._rate[self._width :]

    def next_event(self, level: float, lasso: bool, positive: bool) -> tuple[int, float]:
        """The column of the next event and its level, which is 0 if there is none."""
        p = self._width
        correlation, coefficient = -self._end[:p], self._end[p:]
        rounding = ROUNDING * (1 + np.abs(coefficient).sum())
        size = correlation if positive else np.abs(correlation)
        # Only a column that would break its condition at level 0 can break it on the way there.
        enters = (size > rounding) & self._free
        room = self._cost - np.sign(correlation) * self._rate[:p]
        levels = np.zeros(p + 1)
        with np.errstate(divide="ignore", over="ignore"):
            np.divide(size, np.maximum(room, 0.0), levels[:p], where=enters)
            if lasso:
                drops = self.signs * coefficient < -rounding
                np.divide(np.abs(coefficient), np.abs(self._rate[p:]), levels[:p], where=drops)
        np.minimum(levels, level, out=levels)
        while (highest := float(levels.max())) > 0:
            column = int(np.argmax(levels >= highest * TIE))
            if self.signs[column] or self._prepare(column):
                return column, level if highest >= level * TIE else highest
            # A combination of active columns keeps its condition as long as they all stay.
            self._free[column], levels[column] = False, 0.0
        return p, 0.0

    def enter(self, column: int) -> None:
        """Add the column that `next_event` has just named."""
        row, p = self._next, self._width
        self.signs[column], self._free[column] = -np.sign(self._end[column]), False
        self._end += (row[p:] @ self._cross) * row
        self._rate += (row[p:] @ (self.signs * self._cost)) * row
        self._size += 1

    def drop(self, column: int) -> None:
        # A reflection gathers the column's share of every basis vector into the last one.
        basis, place = self._basis[: self._size], self._width + column
        mirror = basis[:, place].copy()
        mirror[-1] += np.copysign(np.linalg.norm(mirror), mirror[-1])
        basis -= np.outer(mirror, (2 / (mirror @ mirror) * mirror) @ basis)
        basis[:, place] = self.signs[column] = 0.0
        self._size -= 1
        self._restart()

    def _restart(self) -> None:
        basis, p = self._basis[: self._size], self._width
        self._end = (basis[:, p:] @ self._cross) @ basis
        self._end[:p] -= self._cross
        self._rate = (basis[:, p:] @ (self.signs * self._cost)) @ basis
        self._free = self.signs == 0

    def _prepare(self, column: int) -> bool:
        """Make the basis vector that a column would add, unless it is a combination of others."""
        basis, p = self._basis[: self._size], self._width
        row = -basis[:, column] @ basis
        row[:p] += self._gram[column]
        row[p + column] = 1.0
        if row[column] <= self._rounding(row[p:], self._noise):
            return False
        self._basis[self._size] = self._next = row / np.sqrt(row[column])
        return True

    @staticmethod
    def _rounding(combination: np.ndarray, noise: np.ndarray) -> float:
        """The squared length up to which a combination of columns is nothing."""
        return 10 * ROUNDING * (combination @ combination) + (noise @ np.abs(combination)) ** 2
