"""One batch's sums for the terms that have categories, taken by group."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import reduce
from itertools import combinations_with_replacement
from operator import mul

import numpy as np

from recta.core.group_sums import Summands
from recta.core.pairs import Pair
from recta.core.summary import MAX_COLUMNS, Summary, exponent_for
from recta.design.encoding import Cells
from recta.design.levels import compressed
from recta.design.transforms.base import Values

#: A pair of cells is numbered `first * PAIR_BASE + second`. Reference cells count too.
PAIR_BASE = 2 * MAX_COLUMNS


class CellSums:
    """`group` is each row's place in a stack of `stack` summaries."""

    def __init__(
        self, terms: list[Cells], weights: np.ndarray | None, group: np.ndarray, stack: int
    ) -> None:
        self.terms, self.weights, self.group, self.stack = terms, weights, group, stack
        self.ranges: list[tuple[float, float]] = []
        self.values: list[Pair | None] = []
        for cells in terms:
            values = None if cells.values is None else Pair.of(cells.values)
            high = np.ones(1) if values is None else values.high
            low, top = min(high.min(), 0.0), max(high.max(), 0.0)
            self.ranges += [(low, top)] * len(cells.levels)
            exponent = exponent_for(np.array([low]), np.array([top]))
            self.values.append(None if values is None else values.ldexp(-exponent))
        self.groupings = [self._grouping(cells.codes, len(cells.levels)) for cells in terms]
        self.starts = np.cumsum([0] + [len(cells.levels) for cells in terms])

    def with_dense(
        self, columns: list[Values], dense: Summary
    ) -> tuple[np.ndarray, np.ndarray, Pair]:
        """The Tally's ranges, sizes and cross."""
        cross = Pair(np.zeros((self.stack, len(self.ranges), len(columns) + 1)))
        bare = [t for t, values in enumerate(self.values) if values is None]
        alike = [bare] * bool(bare) + [
            [t] for t, values in enumerate(self.values) if values is not None
        ]
        places = [
            np.concatenate([np.arange(*self.starts[t : t + 2]) for t in terms]) for terms in alike
        ]
        # A column at a time, so that its slices are made once and stay in cache.
        for j, column in enumerate(_as_summarised(columns, dense)):
            for terms, cells in zip(alike, places, strict=True):
                summands = self._summands(self.values[terms[0]], column)
                cross[:, cells, j] = self._summed(summands, [self.groupings[t] for t in terms])
        rows = self._summed(None, self.groupings).high
        weight = (
            rows if self.weights is None else self._summed(self._summands(), self.groupings).high
        )
        return np.array(self.ranges), np.stack([rows, weight], axis=2), cross

    def among(self, check_size: Callable[[int], None]) -> tuple[np.ndarray, Pair]:
        """The Tally's pairs and among. `check_size` hears how many pairs there are so far."""
        of_bare = self._summands()
        numbers, sums, size = [], [], 0
        for s, t in combinations_with_replacement(range(len(self.terms)), 2):
            first, second = self.terms[s], self.terms[t]
            if s == t:
                grouping, (i, j) = self.groupings[s], np.tile(np.arange(len(first.levels)), (2, 1))
            else:
                present, codes = compressed(first.codes * len(second.levels) + second.codes)
                grouping, (i, j) = (
                    self._grouping(codes, len(present)),
                    np.divmod(present, len(second.levels)),
                )
            check_size(size := size + len(i))
            numbers.append((self.starts[s] + i) * PAIR_BASE + self.starts[t] + j)
            is_bare = first.values is None and second.values is None
            summands = of_bare if is_bare else self._summands(self.values[s], self.values[t])
            sums.append(self._summed(summands, [grouping]))
        pairs = np.concatenate(numbers)
        order = np.argsort(pairs)
        return pairs[order], Pair.join(sums, axis=1)[:, order]

    def _grouping(self, codes: np.ndarray, groups: int) -> tuple[np.ndarray, int]:
        return self.group * groups + codes if self.stack > 1 else codes, groups

    def _summands(self, *factors: Values | None) -> Summands | None:
        """The product of the weights and these factors. None stands for 1."""
        present = [factor for factor in (self.weights, *factors) if factor is not None]
        if len(present) > 1:
            return Summands(reduce(mul, present[1:], Pair.of(present[0])))
        return Summands(present[0]) if present else None

    def _summed(self, summands: Summands | None, groupings: list[tuple[np.ndarray, int]]) -> Pair:
        if summands:
            return summands.by(groupings, self.stack)
        counts = (np.bincount(codes, minlength=self.stack * groups) for codes, groups in groupings)
        return Pair(
            np.concatenate([count.reshape(self.stack, -1) for count in counts], 1, dtype=float)
        )


def _as_summarised(columns: list[Values], dense: Summary) -> Iterator[Values | None]:
    """None for the ones, and then each column, shifted and scaled exactly as in `dense`."""
    yield None
    for column, shift, exponent in zip(columns, dense.shift, dense.exponent, strict=True):
        if isinstance(column, Pair) or column.dtype != np.float64 or shift or exponent:
            column = (Pair.of(column) - shift if shift else Pair.of(column)).ldexp(-exponent)
        yield column
