"""A table's residuals, and their products with its columns, to 26 bits more than float64.

Each value is cut into a head and a tail. The heads are multiples of one unit for each column, so
BLAS adds up their products with other heads exactly (Ozaki et al. 2012). The tails are so small
that their rounding does not matter.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from recta.core.pairs import two_sum
from recta.solvers.wide.table import Table

#: Adding and subtracting this rounds a number of size 1 to 25 bits.
_BIAS = 1.5 * 2.0**27


class Residuals:
    """In float64 alone until `sharpen` is called, which takes twice the table's memory."""

    def __init__(self, table: Table) -> None:
        self._table = table
        self._y = table.y.ldexp(-table.marginals.target_exponent)
        self.is_sharp = False

    def sharpen(self) -> None:
        table, values = self._table, self._table.values
        # A bound on each column's length, and so on its values and its products with others.
        least = 1.0 if table.weights is None else table.weights.min()
        size = np.divide(least**-0.5, table.scale, np.ones(table.width), where=table.scale > 0)
        self._size = _power_above(size + np.abs(table.mean) * table.rows**0.5)[:, None]
        bias = _BIAS * self._size[:, 0]
        self._head: Any
        self._tail: Any
        if table.is_sparse:
            head, layout = _head(values.data, bias[values.indices]), (values.indices, values.indptr)
            self._head = type(values)((head, *layout), values.shape)
            self._tail = type(values)((values.data - head, *layout), values.shape)
        else:
            self._head = _head(values, bias)
            self._tail = values - self._head
        self.is_sharp = True

    def of(self, height: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
        """(rows, targets), for the scaled lines that have this height where `values` are 0."""
        slopes, y = coefficients * self._table.scale[:, None], two_sum(self._y.high, -height)
        if not self.is_sharp:
            return (y.high - self._table.values @ slopes) + (y.low + self._y.low)
        total = _power_above(self._size[:, 0] @ np.abs(slopes))
        head = _head(slopes, _BIAS * total / self._size)
        rest = self._head @ (slopes - head) + self._tail @ slopes
        return (y.high - self._head @ head) + (y.low + self._y.low - rest)

    def products(self, vectors: np.ndarray, less: np.ndarray | float = 0.0) -> np.ndarray:
        """`Table.products`, less something that nearly cancels them."""
        table = self._table
        if not self.is_sharp:
            return table.products(vectors) - less
        head = heads(vectors)
        tail, scale = vectors - head, table.scale[:, None]
        rest = self._head.T @ tail + self._tail.T @ vectors
        rest -= table.mean[:, None] * (head.sum(axis=0) + tail.sum(axis=0))
        return ((self._head.T @ head) * scale - less) + rest * scale


def heads(vectors: np.ndarray) -> np.ndarray:
    """Each column rounded to 25 bits of its length."""
    return _head(vectors, _BIAS * _power_above(np.sqrt(np.square(vectors).sum(axis=0))))


def _head(values: np.ndarray, bias: np.ndarray) -> np.ndarray:
    head = values + bias
    head -= bias
    return head


def _power_above(sizes: np.ndarray) -> np.ndarray:
    return np.ldexp(1.0, np.frexp(sizes)[1])
