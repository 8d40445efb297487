"""The Calibration: what a model's residuals taught about the errors of its predictions.

A new row's error is its *scale* times an error of one common shape. The scale is 1 for a typical
row. It follows the row's weight, the doubt about the line there, and any `drivers`.
"""

from __future__ import annotations

import numpy as np

from recta.structs import struct


@struct(eq=False)
class Driver:
    """A column that the size of the errors follows, beyond what the prediction says of it."""

    column: str
    knots: np.ndarray | None  #: None for a category, which has a factor for each of its levels
    factors: np.ndarray


@struct
class SlopeDoubt:
    """A row's variance grows by ((value − middle) / norm)², the column's own leverage."""

    part: int
    middle: float
    norm: float


@struct(eq=False)
class Bounds:
    """Quantiles of the held-out errors, over their scale, at some knots of the prediction."""

    levels: np.ndarray
    lower: np.ndarray  #: (levels, knots)
    upper: np.ndarray

    def at(self, level: float) -> tuple[np.ndarray, np.ndarray]:
        lower, upper = (
            np.array([np.interp(level, self.levels, knot) for knot in side.T])
            for side in (self.lower, self.upper)
        )
        return lower, upper


@struct(eq=False)
class Pile:
    """The rows at one end of the target's range, band by band of the prediction."""

    value: float
    shares: np.ndarray
    inside: np.ndarray  #: the bound that leaves out the pile, and hardly any other row


@struct(eq=False)
class Piles:
    """An interval stops at a pile, as no value lies beyond it. All is on the fitted scale."""

    breaks: np.ndarray  #: the bands' ends
    floor: Pile | None
    ceiling: Pile | None

    def limits(self, level: float) -> tuple[np.ndarray | None, np.ndarray | None]:
        """The least `lower` and the greatest `upper` in each band.

        An interval holds all of a pile or none of it. One that reached both would hold every
        row, so it leaves out the smaller wherever that brings it nearer to its level.
        """
        floor, ceiling = (
            np.full(len(pile.shares), pile.value) if pile else None
            for pile in (self.floor, self.ceiling)
        )
        if self.floor is None or self.ceiling is None:
            return floor, ceiling
        smaller, miss = np.minimum(self.floor.shares, self.ceiling.shares), 1 - level
        leaves_one = (smaller > miss / 4) & (smaller <= 1.5 * miss)
        is_floor = self.floor.shares == smaller
        return (
            np.where(leaves_one & is_floor, self.floor.inside, self.floor.value),
            np.where(leaves_one & ~is_floor, self.ceiling.inside, self.ceiling.value),
        )


@struct(eq=False)
class Smearing:
    """From the median of a transformed target to its mean (Duan 1983).

    For each size of error in `sizes`, `offsets` has the steps on the fitted scale whose average,
    once undone, is the mean. One step is exact for a logarithm.
    """

    sizes: np.ndarray
    offsets: np.ndarray  #: (steps, sizes)
    #: The size for a row whose weight is unknown.
    usual_size: float = 1.0
    follows_spread: bool = False  #: whether the size also follows the knots and the drivers


@struct
class Widening:
    """In a series, errors that run together grow with the distance from the last row.

    Their variance, over what it would be if they were independent, is `near + growth · distance`.
    """

    near: float
    growth: float
    df: float


@struct
class Future:
    """The rows after `last` in a series' time, whose intervals widen."""

    column: str
    last: float
    widening: Widening


@struct(eq=False)
class Calibration:
    """A model that was updated or merged has an empty one."""

    knots: np.ndarray | None = None  #: of the prediction, on the fitted scale
    spread: np.ndarray | None = None  #: the errors' relative size at each knot
    drivers: tuple[Driver, ...] = ()
    slope_doubts: tuple[SlopeDoubt, ...] = ()
    #: None where the textbook's interval holds, or where there is none.
    bounds: Bounds | None = None
    piles: Piles | None = None
    smearing: Smearing | None = None
    largest_leverage: float | None = None  #: on the numeric columns alone
