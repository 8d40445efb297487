"""A model's largest category, and the columns of the terms that contain it."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from recta.core.level_summary import LevelSummary, repays_levels
from recta.core.pairs import Pair
from recta.design.cell_sums import PAIR_BASE
from recta.design.encoding import Encoded
from recta.design.tally import Tally
from recta.design.transforms.base import Categorical
from recta.structs import struct

if TYPE_CHECKING:
    from recta.design.layout import Layout

#: With more columns to a level, the sweep of their blocks is no quicker than LAPACK.
_MOST_PARTS = 16


@struct(eq=False)
class LargeCategory:
    """It may be a crossing of categories, whose levels are then their combinations."""

    terms: list[int]
    levels: dict[tuple[str, ...], int]
    places: np.ndarray  #: (levels, parts): the model's column for each, or −1
    part: int  #: one of the design's parts that has the category
    within_part: list[int]  #: its place among that part's categories

    @staticmethod
    def of(layout: Layout) -> LargeCategory | None:
        """None unless it has so many of the columns that it is best solved level by level."""
        if not repays_levels(layout.width, 0):
            return None
        crossings = dict.fromkeys(layout.design.terms[i].categories for i in layout.terms)
        found = (LargeCategory._of(layout, categories) for categories in crossings if categories)
        return max(filter(None, found), key=lambda one: (one.places >= 0).sum(), default=None)

    @staticmethod
    def _of(layout: Layout, categories: tuple[Categorical, ...]) -> LargeCategory | None:
        design = layout.design
        inside = {
            i: list(map(design.terms[i].categories.index, categories))
            for i in layout.terms
            if {*categories} <= {*design.terms[i].categories}
        }
        width = sum(len(layout.spans[i]) for i in inside)
        if not repays_levels(width, layout.width - width):
            return None
        levels: dict[tuple[str, ...], int] = {}
        parts: dict[tuple[object, ...], int] = {}
        cells = []
        for i, own in inside.items():
            for j in layout.spans[i]:
                column = layout.columns[j]
                level = tuple(column.levels[at] for at in own)
                part = column.part, *(one for at, one in enumerate(column.levels) if at not in own)
                cells.append(
                    (levels.setdefault(level, len(levels)), parts.setdefault(part, len(parts)), j)
                )
        if len(parts) > _MOST_PARTS:
            return None
        places, (row, slot, columns) = np.full((len(levels), len(parts)), -1), np.transpose(cells)
        places[row, slot] = columns
        term = next(iter(inside))
        return LargeCategory(list(inside), levels, places, design.parts_of[term][0], inside[term])

    def summary(self, tally: Tally, places: np.ndarray, width: int) -> LevelSummary:
        """As `Tally.summary`, for a stack of one."""
        (levels, parts), split, has = self.places.shape, tally.dense.width, self.places >= 0
        # Each column's place among the levels' cells or else among the others, and −1 in the other.
        cell, other = np.full((2, width + 1), -1)
        cell[self.places[has]] = np.flatnonzero(has)
        others = np.flatnonzero(cell[:-1] < 0)
        other[others] = np.arange(len(others))
        rest = tally.summary(other[places], len(others))[0]
        cell, of_dense, of_keys = cell[places[split:]], other[places[:split]], other[places[split:]]

        cross = Pair(np.zeros((levels * parts, len(others) + 1)))
        own, used = np.flatnonzero(cell >= 0), np.append(0, np.flatnonzero(of_dense >= 0) + 1)
        cross[cell[own, None], np.append(0, of_dense + 1)[used]] = tally.cross[
            0, own[:, None], used
        ]
        within = Pair(np.zeros((levels * parts, parts)))
        ends = np.divmod(tally.pairs, PAIR_BASE)
        for first, second in (ends, ends[::-1]):
            at = np.flatnonzero((cell[first] >= 0) & (of_keys[second] >= 0))
            cross[cell[first[at]], of_keys[second[at]] + 1] = tally.among[0, at]
            at = np.flatnonzero((cell[first] >= 0) & (cell[second] >= 0))
            within[cell[first[at]], cell[second[at]] % parts] = tally.among[0, at]
        ranges = np.zeros((levels * parts, 2))
        ranges[cell[own]] = tally.ranges[own]

        def by_level(values: np.ndarray) -> np.ndarray:
            return values.reshape(levels, parts, -1)

        return LevelSummary(
            rest, self.places, within.map(by_level), cross.map(by_level), by_level(ranges)
        )

    def codes(self, rows: Encoded) -> np.ndarray:
        """Each row's level, or the number of levels for one that has no columns."""
        cells, none = rows.cells[self.part], len(self.levels)
        levels = (tuple(one[at] for at in self.within_part) for one in cells.levels)
        return np.array([self.levels.get(one, none) for one in levels], int)[cells.codes]
