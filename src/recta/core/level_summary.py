"""The Summary of a model with a large category, kept by level instead of as a square.

A row has one level, so the columns of different levels have no products. What is left is a small
block for each level, those blocks' products with the other columns, and the others' own.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from recta.core.pairs import Pair, two_sum
from recta.core.summary import Summary, balanced_product

#: Levels are kept apart if they have so many columns, and so many for each other column.
_LEAST_COLUMNS, _LEAST_RATIO = 200, 3


def repays_levels(level_columns: int, other_columns: int) -> bool:
    return level_columns >= max(_LEAST_COLUMNS, _LEAST_RATIO * other_columns)


class LevelSummary(Summary):
    """A single summary, whose `products` are made only if they are asked for.

    rest: the summary of the other columns, in their order.
    places: (levels, parts), the column of each level's 1, x, z..., or −1 if it has none.
    within: (levels, parts, parts), their products; zeros for a column that is absent.
    cross: (levels, parts, 1 + the other columns).
    ranges: (levels, parts, 2). The levels' columns are neither shifted nor rounded.
    """

    rest: Summary
    places: np.ndarray
    within: Pair
    cross: Pair
    ranges: np.ndarray
    others: np.ndarray  #: the columns of `rest`

    def __init__(
        self, rest: Summary, places: np.ndarray, within: Pair, cross: Pair, ranges: np.ndarray
    ) -> None:
        has = places >= 0
        is_other = np.ones(rest.width + np.count_nonzero(has), bool)
        is_other[places[has]] = False
        vars(self).update(
            rest=rest,
            places=places,
            within=within.scaled(has[:, :, None] & has[:, None]),
            cross=cross.scaled(has[..., None]),
            ranges=ranges,
            others=np.flatnonzero(is_other),
            count=rest.count,
        )
        zeros = np.zeros(places.shape)
        vars(self).update(
            shift=self.laid(rest.shift, zeros),
            minimum=self.laid(rest.minimum, ranges[..., 0]),
            maximum=self.laid(rest.maximum, ranges[..., 1]),
            rounding=self.laid(rest.rounding, zeros),
        )

    def laid(self, of_others: np.ndarray, of_levels: np.ndarray) -> np.ndarray:
        """Values in the order of the columns. `of_others` may start with one for the ones."""
        first, has = len(of_others) - len(self.others), self.places >= 0
        laid = np.empty((len(of_others) + np.count_nonzero(has), *of_others.shape[1:]))
        laid[:first], laid[first + self.others] = of_others[:first], of_others[first:]
        laid[first + self.places[has]] = of_levels[has]
        return laid

    @cached_property
    def products(self) -> Pair:
        side, of_others = self.width + 1, np.append(0, self.others + 1)
        at = np.where(self.places < 0, side, self.places + 1)  # the last is a bin
        products = Pair(np.zeros((side + 1, side + 1)))
        products[of_others[:, None], of_others] = self.rest.products
        products[at[..., None], of_others] = products[of_others, at[..., None]] = self.cross
        products[at[..., None], at[:, None]] = self.within
        return products[:-1, :-1]

    @cached_property
    def sums(self) -> Pair:
        return self._laid_pairs(self.rest.sums, self.cross[..., 0])

    @cached_property
    def squares(self) -> Pair:
        return self._laid_pairs(self.rest.squares, self.within.map(lambda h: h.diagonal(0, 1, 2)))

    def _laid_pairs(self, of_others: Pair, of_levels: Pair) -> Pair:
        return Pair(
            self.laid(of_others.high, of_levels.high), self.laid(of_others.low, of_levels.low)
        )

    def times(self, weights: Pair, rough: bool = False) -> Pair:
        def flat(values: Pair) -> Pair:
            return values.map(lambda half: half.reshape(self.places.size, -1))

        other, own = weights[np.append(0, self.others + 1)], weights[self.places + 1]
        own, squares = own.scaled(self.places[..., None] >= 0), self.within.high.diagonal(0, 1, 2)
        border, of_rest = flat(self.cross), self.rest.squares.high
        terms = (
            self.rest.times(other, rough),
            balanced_product(border.T, flat(own), squares.ravel(), rough),
            flat(balanced_product(self.within, own, squares, rough)),
            balanced_product(border, other, of_rest, rough),
        )
        if rough:
            of_levels = (terms[2].high + terms[3].high).reshape(own.shape)
            return Pair(self.laid(terms[0].high + terms[1].high, of_levels))
        of_each = (terms[2] + terms[3]).map(lambda half: half.reshape(own.shape))
        return self._laid_pairs(terms[0] + terms[1], of_each)

    def select(self, columns: Sequence[int] | np.ndarray) -> Summary:
        columns = np.asarray(columns, dtype=np.intp)
        is_other = np.isin(columns, self.others)
        among_others = np.searchsorted(self.others, columns[is_other])
        rest = self.rest.select(among_others)
        if is_other.all():
            return rest
        moved = np.full(self.width + 1, -1)
        moved[columns] = np.arange(len(columns))
        places = moved[self.places]
        some = np.ix_(*((places >= 0).any(axis=axis) for axis in (1, 0)))
        chosen = LevelSummary(
            rest,
            places[some],
            self.within[some][..., some[1][0]],
            self.cross[some][..., np.append(0, among_others + 1)],
            self.ranges[some],
        )
        is_large = repays_levels(len(columns) - rest.width, rest.width)
        return chosen if is_large and is_other[-1] else chosen.as_square()

    def about(self, shift: np.ndarray) -> Summary:
        if np.delete(shift, self.others).any():
            return self.as_square().about(shift)
        rest, cross = self.rest, self.cross.copy()
        step = two_sum(rest.shift, -shift[self.others]).ldexp(-rest.exponent)
        cross[..., 1:] += cross[..., :1] * step
        rest = rest.about(shift[self.others])
        return LevelSummary(rest, self.places, self.within, cross, self.ranges)

    def as_square(self) -> Summary:
        return self.having(self.count, self.products)
