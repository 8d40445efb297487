"""The effects a that make Σ w (x − Da)² least, for each of some columns x, from DᵀWx alone.

D has an indicator for each level of each effect. The effect with the most levels is eliminated
exactly, as its block of DᵀWD is diagonal. So are the narrow ones, such as years, whose tables
against it are small enough to be dense. Any others are wide, and take conjugate gradients.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import accumulate

import numpy as np

from recta.errors import RectaError
from recta.solvers.absorption.incidence import CELLS_AT_ONCE, Incidence

#: The narrow effects have at most so many levels in all.
_NARROW_LEVELS = 400
#: Their tables may always have this many entries, and otherwise a few for each cell.
_SMALL_TABLES, _ENTRIES_FOR_A_CELL = 200_000, 3
#: A direction with less than this share of its levels' weight left is a redundancy among them.
_NULL = 1e-12
#: Weights that span more powers of ten than this could make a sound direction look like one.
_UNEQUAL_DIGITS = 6


def solve_effects(
    incidence: Incidence, sums: Sequence[np.ndarray], spread: np.ndarray, threads: int
) -> list[np.ndarray]:
    """`sums` and the result have a (columns, levels) array for each effect.

    `spread` is each column's norm, against which an iteration is judged.
    """
    largest, narrow, wide = _ranked(incidence)
    weight = incidence.level_weights[largest]
    means = sums[largest] / weight
    if not narrow and not wide:
        return [means]
    tables = _DenseTables(incidence, largest, narrow)
    if incidence.weights is not None and narrow and _span(incidence.weights) > _UNEQUAL_DIGITS:
        unweighted = _DenseTables(Incidence(incidence.codes, incidence.sizes), largest, narrow)
        if tables.root.shape[1] < unweighted.root.shape[1]:
            raise RectaError(
                "Some levels of the absorbed effects are connected only by rows whose weights are "
                "too small beside the others to solve for. Leave those rows out, or make the "
                "weights less unequal."
            )
    narrow_sums = _side_by_side(sums, narrow) - sums[largest] @ tables.shares
    wide_effects = _side_by_side(sums, wide)
    if wide:
        from recta.solvers.absorption.wide import WideSystem

        system = WideSystem(incidence.of_effects([largest, *wide]), threads)
        shared = tables.against(wide) - system.collected(tables.shares)
        root, unit = shared @ tables.root, np.where(spread > 0, spread, 1.0)[:, None]
        rest = wide_effects - system.collected(means.T).T - narrow_sums @ tables.root @ root.T
        between = (means / unit * sums[largest] / unit).sum(axis=1)
        left = np.sqrt(np.maximum(1 - between, 0.0))
        wide_effects = system.solve((rest / unit).T, root, left).T * unit
        narrow_sums -= wide_effects @ shared
        means -= system.averaged(wide_effects.T).T
    narrow_effects = narrow_sums @ tables.root @ tables.root.T
    means -= narrow_effects @ tables.shares.T
    found = {largest: means}
    for effects, values in ((narrow, narrow_effects), (wide, wide_effects)):
        ends = list(accumulate(incidence.sizes[at] for at in effects))
        found |= dict(zip(effects, np.split(values, ends, axis=1), strict=False))
    return [np.ascontiguousarray(found[at]) for at in range(len(sums))]


def _ranked(incidence: Incidence) -> tuple[int, list[int], list[int]]:
    """The largest effect, the narrow ones and the wide ones."""
    sizes = incidence.sizes
    *others, largest = sorted(range(len(sizes)), key=sizes.__getitem__)
    entries = max(_SMALL_TABLES, _ENTRIES_FOR_A_CELL * len(incidence))
    room = min(_NARROW_LEVELS, entries // sizes[largest])
    count = sum(total <= room for total in accumulate(sizes[at] for at in others))
    return largest, others[:count], others[count:]


def _span(weights: np.ndarray) -> float:
    return float(np.log10(weights.max()) - np.log10(weights.min()))


def _side_by_side(sums: Sequence[np.ndarray], effects: list[int]) -> np.ndarray:
    return np.hstack([sums[0][:, :0], *(sums[at] for at in effects)])


class _DenseTables:
    """The narrow effects' part of DᵀWD."""

    def __init__(self, incidence: Incidence, largest: int, narrow: list[int]) -> None:
        self._incidence, self._narrow = incidence, narrow
        *self._starts, self._width = accumulate((incidence.sizes[at] for at in narrow), initial=0)
        weights = incidence.level_weights[largest][:, None]
        shares = self.against([largest])
        shares /= np.sqrt(weights)
        taken = shares.T @ shares
        shares /= np.sqrt(weights)
        #: For each level of the largest effect, the share of its weight in each narrow level.
        self.shares = shares
        is_one = len(narrow) == 1
        own = np.diag(incidence.level_weights[narrow[0]]) if is_one else self.against(narrow)
        scale, left = 1 / np.sqrt(own.diagonal()), own - taken
        values, vectors = np.linalg.eigh(left * scale * scale[:, None])
        kept = values > _NULL
        #: Times its transpose, an inverse of what the largest effect leaves of their block.
        self.root = scale[:, None] * vectors[:, kept] / np.sqrt(values[kept])

    def against(self, effects: list[int]) -> np.ndarray:
        """The weight that each level of these effects shares with each narrow level."""
        incidence = self._incidence
        *firsts, height = accumulate((incidence.sizes[at] for at in effects), initial=0)
        table = np.zeros((height, self._width))
        for at in range(0, len(incidence), CELLS_AT_ONCE):
            cells = slice(at, at + CELLS_AT_ONCE)
            weights = 1.0 if incidence.weights is None else incidence.weights[cells]
            for effect, first in zip(effects, firsts, strict=True):
                rows = np.multiply(incidence.codes[effect][cells], self._width, dtype=np.intp)
                for other, start in zip(self._narrow, self._starts, strict=True):
                    entries = table.reshape(-1)[first * self._width + start :]
                    np.add.at(entries, rows + incidence.codes[other][cells], weights)
        return table
