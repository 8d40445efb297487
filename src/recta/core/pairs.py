"""Numbers of about 106 bits, each the unevaluated sum of two doubles (Dekker 1971)."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

Operand: TypeAlias = "Pair | np.ndarray | float"

#: Arrays of this size, with the dozen temporaries that pairs need, stay in the second cache.
CACHED_CELLS = 16_000

_SPLITTER = 2.0**27 + 1
_TINY_PRODUCTS = 130


class Pair:
    """An array of extended-precision numbers, `high + low`, with NumPy's broadcasting.

    Products overflow above about 1e300, so callers scale by powers of two first.
    """

    __slots__ = ("high", "low")
    __array_ufunc__ = None  # so that `array * pair` comes here

    def __init__(self, high: Any, low: Any = None) -> None:
        self.high: np.ndarray = high
        self.low: np.ndarray = np.zeros(np.shape(high)) if low is None else low

    @staticmethod
    def of(value: Operand) -> Pair:
        """The same values as a Pair. Integers of 64 bits lose nothing."""
        if isinstance(value, Pair):
            return value
        array = np.asarray(value)
        if array.dtype.kind in "iu" and array.dtype.itemsize == 8:
            tail = array & 0x7FF
            return two_sum((array - tail).astype(float), tail.astype(float))
        high = array.astype(float, copy=False)
        return Pair(high, (array - high).astype(float)) if array.dtype.itemsize > 8 else Pair(high)

    @staticmethod
    def join(parts: Sequence[Pair], axis: int = 0) -> Pair:
        return Pair(
            np.concatenate([part.high for part in parts], axis),
            np.concatenate([part.low for part in parts], axis),
        )

    @property
    def shape(self) -> tuple[int, ...]:
        return self.high.shape

    @property
    def T(self) -> Pair:
        return Pair(self.high.T, self.low.T)

    def map(self, function: Callable[[np.ndarray], np.ndarray]) -> Pair:
        """Apply something that rounds nothing, such as a reshape, to both halves."""
        return Pair(function(self.high), function(self.low))

    def copy(self) -> Pair:
        return Pair(self.high.copy(), self.low.copy())

    def scaled(self, power_of_two: np.ndarray | float) -> Pair:
        return Pair(self.high * power_of_two, self.low * power_of_two)

    def ldexp(self, exponent: np.ndarray | int) -> Pair:
        return Pair(np.ldexp(self.high, exponent), np.ldexp(self.low, exponent))

    def sum(self) -> Pair:
        """The sum along the first axis, taken pairwise."""
        terms = self if self.shape[0] else Pair(np.zeros((1, *self.shape[1:])))
        while (count := terms.shape[0]) > 1:
            half = count // 2
            added = terms[:half] + terms[half : 2 * half]
            terms = Pair.join([added, terms[-1:]]) if count % 2 else added
        return terms[0]

    def sums_before(self) -> Pair:
        """Along a short first axis, the sum of the terms before each one."""
        sums = Pair(np.zeros(self.shape))
        np.cumsum(self.high[:-1], axis=0, out=sums.high[1:])
        lost = two_sum(sums.high[:-1], self.high[:-1]).low  # by each of those additions
        np.cumsum(lost + self.low[:-1], axis=0, out=sums.low[1:])
        return two_sum(sums.high, sums.low)

    def __len__(self) -> int:
        return len(self.high)

    def __getitem__(self, index: Any) -> Pair:
        return Pair(self.high[index], self.low[index])

    def __setitem__(self, index: Any, value: Pair) -> None:
        self.high[index] = value.high
        self.low[index] = value.low

    def __neg__(self) -> Pair:
        return Pair(-self.high, -self.low)

    def __add__(self, other: Operand) -> Pair:
        if not isinstance(other, Pair):
            total = two_sum(self.high, other)
            return _normalised(total.high, total.low + self.low)
        total = two_sum(self.high, other.high)
        return _normalised(total.high, total.low + (self.low + other.low))

    def __sub__(self, other: Operand) -> Pair:
        return self + -other

    def __mul__(self, other: Operand) -> Pair:
        if not isinstance(other, Pair):
            product = two_product(self.high, other)
            return _normalised(product.high, product.low + self.low * other)
        product = two_product(self.high, other.high)
        cross = self.high * other.low + self.low * other.high
        return _normalised(product.high, product.low + cross)

    __radd__ = __add__
    __rmul__ = __mul__

    def __truediv__(self, other: Operand) -> Pair:
        divisor = Pair.of(other)
        first = self.high / divisor.high
        return _normalised(first, (self - divisor * first).high / divisor.high)

    def __matmul__(self, other: Pair) -> Pair:
        return Sliced(self) @ other


def two_sum(a: Any, b: Any) -> Pair:
    """`a + b`, with nothing rounded away (Knuth)."""
    total = a + b
    part = total - a
    return Pair(total, (a - (total - part)) + (b - part))


def two_product(a: Any, b: Any) -> Pair:
    """`a * b`, with nothing rounded away (Dekker)."""
    product = a * b
    (a_high, a_low), (b_high, b_low) = _halves(a), _halves(b)
    error = ((a_high * b_high - product) + a_high * b_low + a_low * b_high) + a_low * b_low
    return Pair(product, error)


def _halves(a: Any) -> tuple[Any, Any]:
    spread = a * _SPLITTER
    high = spread - (spread - a)
    return high, a - high


def _normalised(large: Any, small: Any) -> Pair:
    total = large + small
    return Pair(total, small - (total - large))


def slices(values: Pair | np.ndarray, bits: int, count: int, axis: int) -> list[np.ndarray]:
    """Cut values into `count` slices of `bits` bits and a remainder, which add up to them.

    Along `axis` the values of a slice are multiples of one unit, so their sums are exact, and
    so are sums of products of two slices while they fit in 53 bits (Ozaki et al. 2012).
    """
    rest, low = (values.high, values.low) if isinstance(values, Pair) else (values, None)
    if low is not None and not low.any():
        low = None
    largest = np.abs(rest).max(axis=axis, keepdims=True, initial=0.0)
    bias = np.ldexp(1.5, np.frexp(largest)[1] + (52 - bits))
    parts = []
    for taken in range(count):
        if low is not None and taken * bits <= 53 < (taken + 1) * bits:
            # This slice is the first to reach the bits of the low half.
            joined = two_sum(rest, low)
            rest, low = joined.high, joined.low
        part = rest + bias
        part -= bias
        parts.append(part)
        rest = rest - part
        bias = bias * 2.0**-bits
    return [*parts, rest if low is None else rest + low]


class Sliced:
    """The left factor of matrix products in pairs, or a stack, which BLAS takes slice by slice.

    A product's error is below 2⁻¹¹⁰ of its row's largest value times its column's.
    """

    def __init__(self, left: Pair | np.ndarray) -> None:
        self.left = left
        self.bits = (52 - left.shape[-1].bit_length()) // 2

    def __matmul__(self, right: Pair | np.ndarray) -> Pair:
        if self._is_tiny(right):
            return _summed_exactly(_products(self.left, right))
        return _sum_of(*self._levels(right))

    def taken_from(self, minuend: Pair, right: Pair | np.ndarray) -> Pair:
        """`minuend - self @ right`, rounded only after the two have cancelled."""
        if self._is_tiny(right):
            own = minuend.high[..., None], minuend.low[..., None]
            return _summed_exactly((*own, *_products(self.left, -right)))
        *exact, rest = self._levels(-right)
        return _sum_of(minuend.high, *exact, minuend.low, rest)

    def _is_tiny(self, right: Pair | np.ndarray) -> bool:
        """Whether there are so few terms that NumPy's calls cost more than Python's own sums."""
        shape = self.left.shape
        is_plain = len(shape) == len(right.shape) == 2
        return is_plain and 0 < shape[0] * shape[1] * right.shape[1] <= _TINY_PRODUCTS

    def _levels(self, right: Pair | np.ndarray) -> Sequence[np.ndarray]:
        """Three exact terms of the product, each smaller than the last, and the rest."""
        b0, b1, b2, b3 = slices(right, self.bits, 3, axis=max(len(right.shape) - 2, 0))
        from_b2 = b2 + b3
        from_b1 = b1 + from_b2
        whole = b0 + from_b1

        def of(rows: Pair | np.ndarray) -> tuple[np.ndarray, ...]:
            a0, a1, a2, a3 = slices(rows, self.bits, 3, axis=-1)
            rest = a0 @ b3 + a1 @ from_b2 + a2 @ from_b1 + a3 @ whole
            return a0 @ b0, a0 @ b1 + a1 @ b0, a0 @ b2 + a1 @ b1 + a2 @ b0, rest

        # Against few columns the slicing is the cost, so it is done in runs that stay in cache.
        (*stack, rows, inner), columns = self.left.shape, b0.shape[-1]
        step = max(CACHED_CELLS // (inner + 1), 4 * columns, 1)
        if rows <= step:
            return of(self.left)
        runs = (of(self.left[..., at : at + step, :]) for at in range(0, rows, step))
        return [np.concatenate(level, len(stack)) for level in zip(*runs, strict=True)]

    def gram(self) -> Pair:
        """The factor times its own transpose."""
        a0, a1, a2, a3 = slices(self.left, self.bits, 3, axis=1)
        first, second = a0 @ a1.T, a0 @ a2.T
        rest = (a0 + a1) @ a3.T + a1 @ a2.T
        tail = a2 + a3
        return _sum_of(
            a0 @ a0.T, first + first.T, second + second.T + a1 @ a1.T, rest + rest.T + tail @ tail.T
        )


def _products(left: Pair | np.ndarray, right: Pair | np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(rows, columns, terms) twice: doubles that add up to each cell of the product."""
    if isinstance(right, Pair):
        left, right = _twice(left), np.concatenate([right.high, right.low])
    if isinstance(left, Pair):
        left, right = np.concatenate([left.high, left.low], 1), np.concatenate([right, right])
    terms = two_product(left[:, None], right.T)
    return terms.high, terms.low


def _twice(left: Pair | np.ndarray) -> Any:
    return left.map(_twice) if isinstance(left, Pair) else np.concatenate([left, left], 1)


def _summed_exactly(terms: Sequence[np.ndarray]) -> Pair:
    joined, sums = np.concatenate(terms, 2), []
    for cell in joined.reshape(-1, joined.shape[2]).tolist():
        try:
            cell.append(-(high := math.fsum(cell)))
            sums.append((high, math.fsum(cell)))
        except (OverflowError, ValueError):
            sums.append((math.nan, math.nan))
    return Pair(*np.array(sums).T.reshape(2, *joined.shape[:2]))


def _sum_of(total: np.ndarray, *terms: np.ndarray) -> Pair:
    """The sum of some terms, the last of which is so small that it may be rounded."""
    errors = terms[-1]
    for term in terms[:-1]:
        added = two_sum(total, term)
        total, errors = added.high, errors + added.low
    return two_sum(total, errors)
