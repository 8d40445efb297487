"""Absorbed effects once they are estimated: a number for each level, to add to the line."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from recta.design.labels import LevelIndex
from recta.structs import struct


@struct(eq=False)
class Effect:
    """Arrays run over the levels. A value is NaN where a model file withholds it."""

    index: LevelIndex
    values: np.ndarray
    weights: np.ndarray  #: of each level's rows together, which says how well it is known
    lone: np.ndarray  #: the codes of the levels that are one row of the table, with its count


@struct(eq=False)
class Components:
    """Two effects whose levels fall into groups that share no row.

    A constant can move from one effect to the other within any group, so a level of one has no
    known sum with a level of the other in another group.
    """

    effects: tuple[int, int]
    groups: tuple[np.ndarray, np.ndarray]  #: of each level of each

    @property
    def count(self) -> int:
        return int(self.groups[0].max()) + 1


@struct(eq=False)
class Effects:
    """In the order of the design's absorbed terms, which is also that of any `labels`."""

    each: tuple[Effect, ...]
    components: tuple[Components, ...] = ()

    def codes(self, labels: Sequence[pl.DataFrame]) -> list[np.ndarray]:
        return [one.index.find(rows) for one, rows in zip(self.each, labels, strict=True)]

    def total(self, codes: Sequence[np.ndarray]) -> np.ndarray:
        """NaN for a row with an unknown level, or with levels that are not connected."""
        total = np.sum([one.values[at] for one, at in zip(self.each, codes, strict=True)], axis=0)
        total[np.min(codes, axis=0) < 0] = np.nan
        for pair in self.components:
            total[self.are_apart(pair, codes)] = np.nan
        return total

    def doubt(self, codes: Sequence[np.ndarray]) -> np.ndarray:
        """The variance of `total` over the residual variance, were each effect a plain mean."""
        return np.sum([1 / e.weights[at] for e, at in zip(self.each, codes, strict=True)], axis=0)

    def without_lone_levels(self) -> Effects:
        each = []
        for one in self.each:
            values, weights = one.values.copy(), one.weights.copy()
            values[one.lone], weights[one.lone] = np.nan, 1.0
            each.append(Effect(one.index, values, weights, one.lone[:0]))
        return replace(self, each=tuple(each))

    @staticmethod
    def are_apart(pair: Components, codes: Sequence[np.ndarray]) -> np.ndarray:
        first, second = (codes[at] for at in pair.effects)
        return (pair.groups[0][first] != pair.groups[1][second]) & (first >= 0) & (second >= 0)
