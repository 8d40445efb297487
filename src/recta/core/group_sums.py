"""Sums by group in extended precision, which is all that a category's columns need."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from recta.core.pairs import Pair, slices, two_sum


class Summands:
    """Values cut once into slices that `np.bincount` adds exactly."""

    def __init__(self, values: Pair | np.ndarray) -> None:
        bits = min(52 - len(values).bit_length(), 40)
        # Ones and other whole numbers fit in the first slice.
        self._slices = [part if part.any() else None for part in slices(values, bits, 2, axis=0)]

    def by(self, groupings: Iterable[tuple[np.ndarray, int]], stack: int = 1) -> Pair:
        """(stack, all the groups). A grouping's codes run up to `stack` times its groups."""
        sums = []
        for codes, groups in groupings:
            levels = np.zeros((3, stack * groups))
            for level, part in zip(levels, self._slices, strict=True):
                if part is not None:
                    level[:] = np.bincount(codes, part, len(level))
            sums.append(levels.reshape(3, stack, groups))
        first, second, rest = np.concatenate(sums, axis=2)
        return two_sum(first, second) + rest
