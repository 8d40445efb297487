"""Sums by group in extended precision, which is all that a category's columns need."""

from __future__ import annotations

import numpy as np

from recta.core.pairs import Pair, slices, two_sum


class Summands:
    """Rows of values (columns, rows), cut once into slices that `np.bincount` adds exactly."""

    def __init__(self, values: Pair | np.ndarray) -> None:
        bits = 52 - max(values.shape[1].bit_length(), 2)
        self._slices = slices(values, min(bits, 40), 2, axis=1)

    def by(self, codes: np.ndarray, groups: int) -> Pair:
        """(groups, columns)"""
        first, second, rest = (
            np.stack([np.bincount(codes, row, groups) for row in part], axis=1)
            for part in self._slices
        )
        return two_sum(first, second) + rest
