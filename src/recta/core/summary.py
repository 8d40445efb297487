"""The Summary: all that least squares needs to know of a table, in a size free of its rows."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from recta.core.pairs import Pair, Sliced, two_sum
from recta.structs import struct

MAX_COLUMNS = 5_000


@struct(eq=False)
class Summary:
    """Weighted cross-products of a column of ones and k columns, with each column's range.

    Column j enters as `(x - shift[j]) / 2**exponent[j]`, at place j + 1 of `products`. The shift
    keeps the variance of timestamps, and the exponent keeps the squares of 1e±160.

    `count` and `products` may have one more axis in front: a stack of summaries, one for each fold
    or group, which share the shifts and the ranges.
    """

    count: np.ndarray  #: rows of positive weight
    products: Pair  #: (k + 1, k + 1)
    shift: np.ndarray
    minimum: np.ndarray
    maximum: np.ndarray
    rounding: np.ndarray  #: relative rounding of each column as stored: 2⁻⁵³, 2⁻²⁴, or 0 if exact

    @staticmethod
    def empty(width: int, stack: tuple[int, ...] = ()) -> Summary:
        zeros, far = np.zeros(width), np.full(width, np.inf)
        products = Pair(np.zeros((*stack, width + 1, width + 1)))
        return Summary(np.zeros(stack, np.int64), products, zeros, far, -far, zeros)

    @property
    def width(self) -> int:
        return len(self.shift)

    @property
    def weight(self) -> float:
        return float(self.sums.high[0])

    @property
    def sums(self) -> Pair:
        """The first row of `products`."""
        return self.products[..., 0, :]

    @property
    def squares(self) -> Pair:
        """The diagonal of `products`."""
        return self.products.map(lambda half: half.diagonal(0, -2, -1))

    @cached_property
    def exponent(self) -> np.ndarray:
        return exponent_for(self.minimum, self.maximum)

    def __len__(self) -> int:
        return len(self.count)

    def __getitem__(self, group: int | slice | np.ndarray | None) -> Summary:
        """One summary of a stack, or a shorter stack."""
        return self.having(self.count[group], self.products[group])

    def total(self) -> Summary:
        """The summaries of a stack, merged."""
        return self.having(self.count.sum(axis=0), self.products.sum())

    def having(self, count: np.ndarray, products: Pair) -> Summary:
        """A summary of other rows, with these shifts and ranges."""
        other = Summary(count, products, self.shift, self.minimum, self.maximum, self.rounding)
        vars(other)["exponent"] = self.exponent
        return other

    def without_each(self, outside: Summary | None = None) -> Iterator[Summary]:
        """For each summary of a stack of two or more, the others merged.

        Taking one from the total instead would lose the others to a huge value in that one.
        """
        if len(self) == 1 and outside is not None:
            yield outside
            return
        halves = self[: len(self) // 2], self[len(self) // 2 :]
        for half, other in (halves, halves[::-1]):
            rest = other.total()
            yield from half.without_each(rest if outside is None else outside.merge(rest))

    def select(self, columns: Sequence[int] | np.ndarray) -> Summary:
        """The summary of some columns, in the order given."""
        columns = np.asarray(columns, dtype=np.intp)
        places = np.concatenate([[0], columns + 1])
        return Summary(
            self.count,
            self.products.map(lambda half: half.take(places, -2).take(places, -1)),
            self.shift[columns],
            self.minimum[columns],
            self.maximum[columns],
            self.rounding[columns],
        )

    def merge(self, other: Summary) -> Summary:
        """The summary of both tables' rows."""
        if not other.count.any():
            return self
        if not self.count.any():
            return other
        minimum = np.minimum(self.minimum, other.minimum)
        maximum = np.maximum(self.maximum, other.maximum)
        exponent = exponent_for(minimum, maximum)
        # The heavier side's shift is within a few standard deviations of the joint mean.
        shift = max(self, other, key=lambda side: side.products.high[..., 0, 0].sum()).shift
        return Summary(
            self.count + other.count,
            self.products_about(shift, exponent) + other.products_about(shift, exponent),
            shift,
            minimum,
            maximum,
            np.maximum(self.rounding, other.rounding),
        )

    def about(self, shift: np.ndarray) -> Summary:
        """The same summary with other shifts."""
        return replace(self, products=self.products_about(shift, self.exponent), shift=shift)

    def products_about(self, shift: np.ndarray, exponent: np.ndarray) -> Pair:
        """The products as they would be with other shifts and exponents."""
        products = self.products
        if (change := self.exponent - exponent).any():
            change = np.concatenate([[0], change])
            products = products.ldexp(change[:, None] + change)
        moved = np.flatnonzero(shift != self.shift)
        if not len(moved):
            return products
        scale = np.ldexp(1.0, -exponent[moved])
        step = two_sum(self.shift[moved] * scale, -shift[moved] * scale)
        products, places = products.copy(), moved + 1
        products[..., places, :] += products[..., :1, :] * step[:, None]
        products[..., places] += products[..., :1] * step
        return products

    def times(self, weights: Pair, rough: bool = False) -> Pair:
        """`products @ weights`; if `rough`, in float64."""
        return balanced_product(self.products, weights, self.squares.high, rough)

    def mean(self) -> np.ndarray:
        return (self._offsets.ldexp(self.exponent) + self.shift).high

    @cached_property
    def _offsets(self) -> Pair:
        """The means of the columns as they are summed."""
        sums = self.sums
        return sums[..., 1:] / sums[..., :1]

    def centred(self) -> np.ndarray:
        """Sums of products about the means, each column still divided by 2**exponent."""
        sums = self.products[0, 1:]
        scatter = (self.products[1:, 1:] - sums[:, None] * self._offsets).high
        varies = np.diag(scatter) > 2.0**-100 * np.diag(self.products.high)[1:]
        return scatter * varies * varies[:, None]

    def spread(self, centred: bool = True) -> np.ndarray:
        """The square root of each column's weighted sum of squares about its mean, or about 0."""
        sums, weight, squares = self.sums[..., 1:], self.sums[..., :1], self.squares[..., 1:]
        scatter = (squares - sums * self._offsets).high
        spread = np.sqrt(np.where(scatter > 2.0**-100 * squares.high, scatter, 0.0))
        spread = np.ldexp(spread, self.exponent)
        return spread if centred else np.hypot(spread, np.sqrt(weight.high) * self.mean())

    def correlation(self) -> np.ndarray:
        """Pearson's correlations; NaN for a column that does not vary."""
        scatter = self.centred()
        size = np.sqrt(np.diag(scatter))
        with np.errstate(invalid="ignore"):
            return np.clip(scatter / size / size[:, None], -1.0, 1.0)


def balanced_product(left: Pair, right: Pair, squares: np.ndarray, rough: bool) -> Pair:
    """`squares` are those of the columns along the inner axis, whose sizes may differ widely."""
    if rough:
        return Pair(left.high @ right.high)
    scale = np.ldexp(1.0, np.frexp(squares)[1] // 2)
    return Sliced(left.scaled(1 / scale[..., None, :])) @ right.scaled(scale[..., None])


def exponent_for(minimum: np.ndarray, maximum: np.ndarray) -> np.ndarray:
    """The power of two that divides a column of this range: 0 for all but extreme sizes."""
    size = np.where(minimum <= maximum, np.maximum(-minimum, maximum), 0.0)
    return np.maximum((np.frexp(size)[1] + 50) // 100 * 100, -1000)
