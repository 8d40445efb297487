"""The Incidence: which levels of some fixed effects share rows. It is a graph on the levels."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from recta.structs import struct

CELLS_AT_ONCE = 1 << 16


@struct(eq=False)
class Incidence:
    """A cell is a combination of one level of each effect. The same one may be listed again."""

    codes: Sequence[np.ndarray]  #: for each effect, each cell's level
    sizes: Sequence[int]  #: for each effect, how many levels it has
    repeats: np.ndarray | None = None  #: each cell's observations, unless that is 1
    weights: np.ndarray | None = None  #: each cell's weight, unless that is 1

    def __len__(self) -> int:
        return len(self.codes[0])

    @staticmethod
    def joined(parts: Sequence[Incidence], sizes: Sequence[int]) -> Incidence:
        def stacked(arrays: list[np.ndarray | None]) -> np.ndarray | None:
            if all(array is None for array in arrays):
                return None
            pairs = zip(parts, arrays, strict=True)
            return np.concatenate([np.ones(len(part)) if a is None else a for part, a in pairs])

        repeats = weights = stacked([part.repeats for part in parts])
        if any(part.weights is not part.repeats for part in parts):
            weights = stacked([part.weights for part in parts])
        return Incidence(
            [np.concatenate(codes) for codes in zip(*(part.codes for part in parts), strict=True)],
            sizes,
            repeats,
            weights,
        )

    def of_effects(self, effects: Sequence[int]) -> Incidence:
        codes, sizes, weights = (
            [one[at] for at in effects] for one in (self.codes, self.sizes, self.level_weights)
        )
        picked = Incidence(codes, sizes, self.repeats, self.weights)  # type: ignore[arg-type]
        vars(picked)["level_weights"] = weights
        return picked

    def distinct(self) -> Incidence:
        """With each cell once. Neighbours go first, which takes less memory than all at once."""
        starts = range(0, len(self), 4 * CELLS_AT_ONCE)
        parts = [self._slice(slice(at, at + starts.step))._grouped() for at in starts]
        return parts[0] if len(parts) == 1 else Incidence.joined(parts, self.sizes)._grouped()

    def _slice(self, cells: slice) -> Incidence:
        return Incidence([one[cells] for one in self.codes], self.sizes, *self._amounts(cells))

    def _amounts(self, cells: slice | np.ndarray) -> tuple[np.ndarray | None, np.ndarray | None]:
        repeats, weights = (a if a is None else a[cells] for a in (self.repeats, self.weights))
        return repeats, repeats if self.weights is self.repeats else weights

    def _grouped(self) -> Incidence:
        keys = np.zeros(len(self), np.int64)
        for codes, size in zip(self.codes, self.sizes, strict=True):
            if int(keys.max()) * size >= 2**62:
                keys = np.unique(keys, return_inverse=True)[1]
            keys *= size
            keys += codes
        order = keys.argsort()
        keys = keys[order]
        is_first = np.append(True, keys[1:] != keys[:-1])
        if is_first.all():
            return self
        del keys
        starts = np.flatnonzero(is_first)

        def summed(amounts: np.ndarray | None) -> np.ndarray:
            if amounts is None:
                return np.diff(starts, append=len(order)).astype(float)
            return np.add.reduceat(amounts[order], starts)

        repeats = summed(self.repeats)
        weights = repeats if self.weights is self.repeats else summed(self.weights)
        members = order[starts]
        return Incidence([codes[members] for codes in self.codes], self.sizes, repeats, weights)

    def among(self, cells: np.ndarray) -> tuple[Incidence, list[np.ndarray]]:
        """Some of the cells, and for each effect the levels that they have, numbered afresh."""
        codes, present = [], []
        for old, size in zip(self.codes, self.sizes, strict=True):
            seen = np.zeros(size, bool)
            seen[old := old[cells]] = True
            present.append(np.flatnonzero(seen))
            codes.append((seen.cumsum(dtype=np.int32) - 1)[old])
        return Incidence(codes, list(map(len, present)), *self._amounts(cells)), present

    @cached_property
    def level_repeats(self) -> list[np.ndarray]:
        return self._totals(self.repeats)

    @cached_property
    def level_weights(self) -> list[np.ndarray]:
        return self.level_repeats if self.weights is self.repeats else self._totals(self.weights)

    def _totals(self, amounts: np.ndarray | None) -> list[np.ndarray]:
        totals = [np.zeros(size) for size in self.sizes]
        for total, codes in zip(totals, self.codes, strict=True):
            np.add.at(total, codes, 1.0 if amounts is None else amounts)
        return totals

    def singletons(self) -> np.ndarray | None:
        """Which cells are alone in some level, or become so once those are gone. None if none."""
        counts = [repeats.copy() for repeats in self.level_repeats]
        lonely = [np.flatnonzero(count == 1) for count in counts]
        if not any(map(len, lonely)):
            return None
        # Once a level has one cell left, the sum of its cells' places is that cell's place.
        places = [np.zeros(size, np.int64) for size in self.sizes]
        for place, codes in zip(places, self.codes, strict=True):
            np.add.at(place, codes, np.arange(len(self)))
        gone = np.zeros(len(self), bool)
        while any(map(len, lonely)):
            found = (place[levels] for place, levels in zip(places, lonely, strict=True))
            cells = np.unique(np.concatenate(list(found)))
            gone[cells], lonely = True, []
            for count, place, codes in zip(counts, places, self.codes, strict=True):
                np.subtract.at(count, levels := codes[cells], 1.0)
                np.subtract.at(place, levels, cells)
                lonely.append(levels[count[levels] == 1])
        return gone

    def components(self, first: int, second: int) -> tuple[np.ndarray, np.ndarray] | None:
        """The connected group of each level of two effects, from 0. None if there is one."""
        if self.sizes[first] < self.sizes[second]:
            swapped = self.components(second, first)
            return swapped and (swapped[1], swapped[0])
        # Two levels of the second are joined if some level of the first has both.
        partner, roots = np.full(self.sizes[first], -1), np.arange(self.sizes[second])
        step = max(CELLS_AT_ONCE, 4 * len(roots))
        for start in range(0, len(self), step):
            many, few = (self.codes[at][start : start + step] for at in (first, second))
            unmet = partner[many] < 0
            partner[many[unmet]] = few[unmet]
            if not (roots := _united(roots, partner[many], few)).any():
                return None
        groups = ((roots == np.arange(len(roots))).cumsum() - 1)[roots]
        return groups[partner], groups


def _united(roots: np.ndarray, left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Each node's least neighbour by any path, once some more edges are added.

    SciPy's graph package does this too, but importing it takes longer than a large panel does.
    """
    while True:
        left, right = roots[left], roots[right]
        if not (apart := left != right).any():
            return roots
        left, right = left[apart], right[apart]
        np.minimum.at(roots, np.maximum(left, right), np.minimum(left, right))
        while ((above := roots[roots]) != roots).any():
            roots = above
