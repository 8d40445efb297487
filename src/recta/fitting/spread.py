"""How the errors' size and middle vary: along the prediction, and then with single columns."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from recta.checks.variance import bands, levene
from recta.model.calibration import Driver
from recta.structs import struct

_ROWS_A_KNOT = 130
_MOST_KNOTS = 11
_MOST_DRIVERS = 3
#: The chance of taking luck for a pattern, and the least ratio of sizes that is worth following.
_FALSE_ALARM, _LEAST_RATIO = 0.003, 1.25
#: A level's factor is drawn towards 1 as if it had so many more rows of the usual size.
_PRIOR_ROWS = 12


class Hats:
    """Linear interpolation between knots at the quantiles of some values."""

    def __init__(self, values: np.ndarray, most: int = _MOST_KNOTS) -> None:
        count = int(np.clip(len(values) // _ROWS_A_KNOT + 2, 2, most))
        edge = min(0.1, max(0.005, 8 / len(values)))
        shares = np.linspace(edge, 1 - edge, count)
        self.knots = np.unique(np.quantile(values, shares, method="inverted_cdf"))
        place = np.interp(values, self.knots, np.arange(len(self.knots)))
        self._left = np.minimum(place.astype(int), max(len(self.knots) - 2, 0))
        self._share = place - self._left

    def weights(self, knot: int) -> np.ndarray:
        return (self._left == knot) * (1 - self._share) + (self._left == knot - 1) * self._share

    def at_rows(self, at_knots: np.ndarray) -> np.ndarray:
        padded = np.append(at_knots, 0.0)
        return padded[self._left] * (1 - self._share) + padded[self._left + 1] * self._share

    def means(self, values: np.ndarray) -> np.ndarray:
        """Around each knot."""
        return self._sums(values) / self._sums(np.ones(len(values)))

    def sizes(self, sizes: np.ndarray) -> np.ndarray:
        """The positive curve by which the sizes average 1 around every knot."""
        floor = 0.02 * sizes.mean()
        curve = np.maximum(self.means(sizes), floor)
        for _ in range(8):
            curve = np.maximum(curve * self.means(sizes / self.at_rows(curve)), floor)
        return curve

    def middles(self, values: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        """The curve that the values scatter about, which no wild value pulls far."""
        curve, size = np.zeros(len(self.knots)), self.at_rows(sizes)
        for _ in range(8):
            curve += sizes * self.means(np.clip((values - self.at_rows(curve)) / size, -2, 2))
        return curve

    def _sums(self, values: np.ndarray) -> np.ndarray:
        count = len(self.knots) + 1
        left = np.bincount(self._left, values * (1 - self._share), count)
        return (left + np.bincount(self._left + 1, values * self._share, count))[:-1]


@struct(eq=False)
class Spread:
    """An error is `driven · (middle + size · shape)`, with the middle and the size at `hats`."""

    hats: Hats
    middle: np.ndarray
    size: np.ndarray
    drivers: tuple[Driver, ...]
    driven: np.ndarray  #: for each row, the product of the drivers' factors
    shapes: np.ndarray


def learn_spread(
    centre: np.ndarray,
    errors: np.ndarray,
    numbers: Mapping[str, np.ndarray],
    levels: Mapping[str, tuple[np.ndarray, int]],
    is_unequal: bool,
) -> Spread | None:
    """None if the errors are alike everywhere. `levels` has each category's codes and count."""
    if not errors.any():
        return None
    fifths, driven, drivers = bands(centre, 5), np.ones(len(errors)), list[Driver]()
    groupings = {name: bands(values, 5) for name, values in numbers.items()}
    groupings |= {name: codes for name, (codes, _) in levels.items()}
    varies = _differ(np.abs(errors), {"": fifths}) or _differ(errors, {"": fifths}, of_means=True)
    if not (varies or is_unequal or _differ(np.abs(errors), groupings)):
        return None
    hats = Hats(centre)
    while True:
        scaled = errors / driven
        middle = hats.middles(scaled, hats.sizes(np.abs(scaled)))
        if not _differ(scaled, {"": bands(centre, 10)}, of_means=True):
            middle = np.zeros(len(middle))
        scaled = scaled - hats.at_rows(middle)
        size = hats.sizes(np.abs(scaled))
        shapes = scaled / hats.at_rows(size)
        sizes = np.minimum(np.abs(shapes), 6.0)  # one wild row is no pattern
        if len(drivers) == _MOST_DRIVERS or not (found := _differ(sizes, groupings)):
            return Spread(hats, middle, size, tuple(drivers), driven, shapes)
        del groupings[name := found[0]]
        sizes /= sizes.mean()
        if name in levels:
            codes, count = levels[name]
            sums, rows = (np.bincount(codes, of, count) for of in (sizes, None))
            factors = np.where(rows >= 5, (sums + _PRIOR_ROWS) / (rows + _PRIOR_ROWS), 1.0)
            drivers.append(Driver(name, None, factors))
            driven = driven * factors[codes]
        else:
            own = Hats(numbers[name], most=5)
            drivers.append(Driver(name, own.knots, own.sizes(sizes)))
            driven = driven * own.at_rows(drivers[-1].factors)


def _differ(
    values: np.ndarray, groupings: Mapping[str, np.ndarray], of_means: bool = False
) -> list[str]:
    """The groupings between whose groups sizes differ, or signed errors do, the clearest first."""
    found = []
    for name, codes in groupings.items():
        test = levene(values, codes)
        if test is None or test.p_value * len(groupings) >= _FALSE_ALARM:
            continue
        if test.share > 0.01 if of_means else test.ratio > _LEAST_RATIO:
            found.append((test.share, name))
    return [name for _, name in sorted(found, reverse=True)]
