"""A solution applied to rows that it was not fitted on, for scoring."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cache, cached_property

import numpy as np

from recta.design.effects import Effects
from recta.design.encoding import Encoded
from recta.design.layout import Layout
from recta.design.matrix import shifted
from recta.design.tally import Key, Tally
from recta.solvers.solution import Solution


class Line:
    """A level that the training rows lack is scored with the average effect of those they have."""

    def __init__(
        self,
        layout: Layout,
        solution: Solution,
        cells: Mapping[Key, tuple[float, float]],
        absorbed: Effects | None = None,
    ) -> None:
        self.layout, self.solution, self._cells, self._absorbed = layout, solution, cells, absorbed

    @cached_property
    def _seen(self) -> dict[int, dict[tuple[str, ...], float]]:
        seen: dict[int, dict[tuple[str, ...], float]] = {}
        terms = self.layout.design.terms
        for (part, levels), (_, weight) in self._cells.items():
            term = self.layout.design.parts[part].term
            # A penalty has already given a level with no rows no effect.
            if weight > 0 and term in self.layout.spans and not terms[term].is_penalised:
                seen.setdefault(part, {})[levels] = weight
        return seen

    def residuals(self, rows: Encoded) -> np.ndarray:
        residuals = self.layout.residuals(rows, self.solution)
        if absorbed := self._absorbed:
            residuals -= absorbed.total(absorbed.codes(rows.labels))
        residuals -= self.unseen_heights(rows)
        return residuals

    def unseen_heights(self, rows: Encoded) -> np.ndarray | float:
        """What the levels that training lacked add to each row."""
        heights: np.ndarray | float = 0.0
        for part, cells in rows.cells.items():
            effects = self.unseen_effects([(part, levels) for levels in cells.levels])
            if effects.any():
                values = 1.0 if cells.values is None else shifted(cells.values, 0.0)
                heights += effects[cells.codes] * values
        return heights

    def unseen_effects(self, keys: Sequence[Key]) -> np.ndarray:
        """Every term averages with the same shares, so the reference level makes no difference."""
        effects = np.zeros(len(keys))
        if all(self._cells.get(key, (0, 0))[1] for key in keys):
            return effects

        @cache
        def shares(part: int) -> list[dict[str, float]]:
            """For each of a part's categories, each level's share of the training weight."""
            cells = self._seen[part]
            total, found = sum(cells.values()), []
            for levels in zip(*cells, strict=True):
                share = dict.fromkeys(levels, 0.0)
                for level, weight in zip(levels, cells.values(), strict=True):
                    share[level] += weight / total
                found.append(share)
            return found

        @cache
        def average(part: int, known: tuple[str | None, ...]) -> float:
            if None not in known:
                place = self.layout.place.get((part, known))  # type: ignore[arg-type]
                return 0.0 if place is None else self.solution.slopes[place]
            at = known.index(None)
            return sum(
                share * average(part, (*known[:at], level, *known[at + 1 :]))
                for level, share in shares(part)[at].items()
            )

        for at, (part, levels) in enumerate(keys):
            if part in self._seen and levels not in self._seen[part]:
                pairs = zip(levels, shares(part), strict=True)
                known = tuple(level if level in trained else None for level, trained in pairs)
                effects[at] = average(part, known) if None in known else 0.0
        return effects


def residual_norms(lines: Sequence[Line], held_out: Tally) -> np.ndarray:
    """√Σ w (y − ŷ)² for each line, over the rows of its own summary in a stack."""
    dense = [(part, ()) for part in lines[0].layout.design.dense_parts]

    @cache
    def places(layout: Layout) -> np.ndarray:
        return np.array([layout.place.get(key, -1) for key in (*dense, *held_out.keys)], int)

    # A row of each for each line, with zeros for the columns that it lacks.
    slopes, origins = np.zeros((2, len(lines), len(dense) + len(held_out.keys)))
    heights = np.array([line.solution.at_origin for line in lines])
    for at, line in enumerate(lines):
        solution, found = line.solution, places(line.layout)
        has = np.flatnonzero(found >= 0)
        slopes[at, has], origins[at, has] = solution.slopes[found[has]], solution.origin[found[has]]
        if held_out.keys:
            # Sparse columns are summed about zero.
            heights[at] -= origins[at, len(dense) :] @ slopes[at, len(dense) :]
            slopes[at, len(dense) :] += line.unseen_effects(held_out.keys)
    return held_out.residual_norms(origins[:, : len(dense)], heights, slopes)
