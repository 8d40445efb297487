"""Elimination of a large category from its levels' sums, in time that is linear in the levels.

Every level's small block is eliminated at once, in pairs. That leaves the exact Schur complement
of the other columns, which `Elimination` solves. So where a column is redundant, the levels keep
their estimates and the other column yields.
"""

from __future__ import annotations

from functools import cached_property

import numpy as np

from recta.core.elimination import Elimination
from recta.core.level_summary import LevelSummary
from recta.core.pairs import Pair, Sliced


class LevelElimination:
    """As `Elimination`, for one target, which is all that `coefficients` and `remainder` cover.

    Columns are numbered as predictors: from the ones if `first` is 0, and otherwise without them.
    """

    def __init__(self, summary: LevelSummary, first: int, noise: np.ndarray) -> None:
        self.predictors, self._noise = len(noise), noise
        self.places = np.where(summary.places < 0, -1, summary.places + 1 - first)
        self.others = np.append(0, summary.others + 1)[first:-1] - first
        self._sweep(summary.within, summary.cross[..., first:], np.append(noise, 0.0)[self.places])
        width = len(self.others) + 1
        left, right = (part.map(lambda h: h.reshape(-1, width)) for part in self._halves)
        schur = Sliced(left.T).taken_from(summary.rest.products[first:, first:], right)
        schur = schur.map(lambda half: np.triu(half) + np.triu(half, 1).T)
        # The other columns' coefficients on the levels' columns alone.
        on_levels = self._combinations.map(lambda h: h.transpose(1, 0, 2))[..., None]
        solved = self._halves[1].map(lambda h: h.transpose(1, 0, 2))[:, :, None]
        self._on_levels = self._laid((on_levels * solved).sum())
        carried = noise @ np.abs(self._on_levels.high[:, :-1])
        self._inner = Elimination(schur, width - 1, noise[self.others] + carried)
        self.kept = np.sort(np.append(self.places[self.is_kept], self.others[self._inner.kept]))

    def _sweep(self, within: Pair, cross: Pair, noise: np.ndarray) -> None:
        """Gram-Schmidt on each level's columns, of which `_combinations` makes orthogonal ones."""
        levels, parts = noise.shape
        identity = Pair(np.broadcast_to(np.eye(parts), within.shape))
        table = Pair.join([within, identity, cross], axis=2)
        self.is_kept = np.zeros((levels, parts), bool)
        inverse = Pair(np.zeros((levels, parts, 1)))
        for j in range(parts):
            limit = (np.abs(table.high[:, j, parts : 2 * parts]) * noise).sum(axis=1)
            self.is_kept[:, j] = kept = table.high[:, j, j] > limit**2
            pivot = table[:, j, j].map(lambda half, kept=kept: np.where(kept, half, 1.0))  # type: ignore[misc]
            inverse[:, j, 0] = (Pair(np.ones(levels)) / pivot).scaled(kept)
            factors = table[:, j + 1 :, j : j + 1] * inverse[:, j : j + 1]
            table[:, j + 1 :] -= factors * table[:, j : j + 1]
        # Powers of two bring their norms near 1, as products of slices need.
        scale = np.where(self.is_kept[..., None], np.ldexp(1.0, np.frexp(inverse.high)[1] // 2), 1)
        self._combinations = table[..., parts : 2 * parts].scaled(scale)
        self._inverse = inverse.scaled(1 / scale / scale)
        products = table[..., 2 * parts :].scaled(scale * self.is_kept[..., None])
        self._halves = products, products * self._inverse

    def _laid(self, of_levels: Pair) -> Pair:
        """From (levels, parts, ...) to (predictors, ...), with zeros for the other columns."""
        laid = Pair(np.zeros((self.predictors + 1, *of_levels.shape[2:])))
        laid[self.places] = of_levels
        return laid[:-1]

    def _extended(self, of_others: Pair) -> Pair:
        """Coefficients of the other columns, with what the levels' must then give up."""
        extended = -(Sliced(self._on_levels[:, :-1]) @ of_others)
        extended[self.others] = of_others
        return extended

    @cached_property
    def coefficients(self) -> Pair:
        return self._on_levels[:, -1:] + self._extended(self._inner.coefficients[:, -1:])

    @property
    def remainder(self) -> Pair:
        return self._inner.remainder[-1:, -1:]

    @cached_property
    def level_roots(self) -> np.ndarray:
        """(levels, parts, parts): what makes each level's own columns orthonormal."""
        return (self._combinations.high * np.sqrt(self._inverse.high)).swapaxes(1, 2)

    @cached_property
    def case_root(self) -> np.ndarray:
        """`root`, with all the levels' coordinates laid over each other in its last columns."""
        shared = self._extended(Pair(self._inner.root)).high
        return np.hstack([shared, self._laid(Pair(self.level_roots)).high])

    @property
    def log_determinant(self) -> float:
        """Of the kept columns' Gram matrix."""
        own = self.level_roots.diagonal(0, 1, 2)[self.is_kept]
        return -2 * (np.log(own).sum() + np.linalg.slogdet(self._inner.root[self._inner.kept])[1])

    def expanded(self, case_root: np.ndarray) -> np.ndarray:
        """A root with coordinates of its own for each level."""
        shared, (level, part) = len(self._inner.kept), self.is_kept.nonzero()
        root = np.zeros((self.predictors + 1, len(self.kept)))
        root[:-1, :shared] = case_root[:, :shared]
        rows, own = self.places[level], np.arange(shared, len(self.kept))[:, None]
        root[rows, own] = case_root[rows, shared + part[:, None]]
        return root[:-1]

    def whitened(self, row: np.ndarray) -> np.ndarray:
        """`row @ case_root`, for a row that is zero in the levels' columns."""
        return np.append(self._inner.whitened(row[self.others]), np.zeros(self.places.shape[1]))

    def relation(self, column: int) -> tuple[Pair, np.ndarray]:
        if len(found := np.argwhere(self.places == column)):
            (level, part), scaled = found[0], Pair(np.zeros(self.predictors + 1))
            scaled[self.places[level, :part]] = -self._combinations[level, part, :part]
            scaled = scaled[:-1]
        else:
            at = int(np.searchsorted(self.others, column))
            of_others = self._inner.relation(at)[0]
            scaled = self._on_levels[:, at] + self._extended(of_others[:, None])[:, 0]
        noise = self._noise @ np.abs(scaled.high) + self._noise[column]
        return scaled, np.abs(scaled.high) > 4 * self._sensitivity * noise

    @cached_property
    def _sensitivity(self) -> np.ndarray:
        return np.linalg.norm(self.case_root, axis=1)
