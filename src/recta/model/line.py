"""A solution applied to rows that it was not fitted on, for scoring."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cache

import numpy as np

from recta.design.encoding import Encoded
from recta.design.layout import Layout
from recta.design.matrix import shifted
from recta.design.tally import Key, Tally
from recta.solvers.solution import Solution


class Line:
    """A level that the training rows lack is scored with the average effect of those they have."""

    def __init__(
        self, layout: Layout, solution: Solution, cells: Mapping[Key, tuple[float, float]]
    ) -> None:
        self.layout, self.solution = layout, solution
        self._seen: dict[int, dict[tuple[str, ...], float]] = {}
        for (part, levels), (_, weight) in cells.items():
            if weight > 0 and layout.design.parts[part].term in layout.spans:
                self._seen.setdefault(part, {})[levels] = weight

    def residuals(self, rows: Encoded) -> np.ndarray:
        residuals = self.layout.residuals(rows, self.solution)
        for part, cells in rows.cells.items():
            effects = self._unseen_effects([(part, levels) for levels in cells.levels])
            if effects.any():
                values = 1.0 if cells.values is None else shifted(cells.values, 0.0)
                residuals -= effects[cells.codes] * values
        return residuals

    def residual_norm(self, held_out: Tally) -> float:
        """√Σ w (y − ŷ)² over the rows of a tally, which is a stack of one."""
        layout, solution = self.layout, self.solution
        keys = [*((part, ()) for part in layout.design.dense_parts), *held_out.keys]
        dense, width = len(layout.design.dense_parts), len(keys)
        places = np.array([layout.place.get(key, -1) for key in keys], int)
        slopes, origin = (np.append(of, 0.0)[places] for of in (solution.slopes, solution.origin))
        slopes[dense:] += self._unseen_effects(held_out.keys)
        # Sparse columns are scored about zero, as those without a key here must be.
        sparse = np.ones(layout.width + 1, bool)
        sparse[places[:dense]] = False
        at_origin = solution.at_origin - (solution.origin * solution.slopes)[sparse[:-1]].sum()
        origin[dense:] = 0.0
        summary = held_out.summary(np.insert(np.arange(width), dense, width), width + 1)
        return Solution.through(origin, at_origin, slopes, 0).residual_norm(summary[0])

    def _unseen_effects(self, keys: Sequence[Key]) -> np.ndarray:
        """Every term averages with the same shares, so the reference level makes no difference."""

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

        effects = np.zeros(len(keys))
        for at, (part, levels) in enumerate(keys):
            if part in self._seen and levels not in self._seen[part]:
                pairs = zip(levels, shares(part), strict=True)
                known = tuple(level if level in trained else None for level, trained in pairs)
                effects[at] = average(part, known) if None in known else 0.0
        return effects
