"""A fit's sample of rows with what the model says of each. Checks and charts share it."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import cached_property

import numpy as np

from recta.model.line import Line
from recta.model.model import Model
from recta.model.residuals import RowFigures, row_figures
from recta.passes.rows import Rows
from recta.passes.sample import Sample
from recta.structs import struct

#: The chance that each check speaks up by luck. One that tries many columns shares it among them.
FALSE_ALARM = 0.005
#: A row beyond this distorts the whole fit, and so mimics other faults.
WILD_COOKS_DISTANCE = 4

#: For each fold, the line fitted without it. Or just the rows' residuals, by their positions.
FoldLines = Mapping[int, Line] | np.ndarray


@struct(eq=False)
class Evidence:
    """Arrays run over `rows`, which holds test rows too."""

    model: Model
    sample: Sample
    #: They are fitted only when they are asked for.
    fold_lines: Callable[[], FoldLines]

    @property
    def rows(self) -> Rows:
        return self.sample.rows

    def rows_at(self, places: np.ndarray) -> Rows:
        """Where those are all the rows, they are not copied and encoded again."""
        is_whole = np.array_equal(places, np.arange(len(self.rows)))
        return self.rows if is_whole else self.rows.take(places)

    @cached_property
    def figures(self) -> RowFigures:
        return row_figures(self.model, self.rows)

    @cached_property
    def has_errors(self) -> bool:
        """Residuals at the rounding of the stored target have no shape worth reporting."""
        floor = 1e-14 * np.abs(self.figures.actual).max()
        return self.model.residual_sd > 0 and np.abs(self.figures.residual).max() > floor

    @property
    def has_wild_row(self) -> bool:
        return bool((self.figures.cooks_distance > WILD_COOKS_DISTANCE).any())

    @cached_property
    def held_out_residuals(self) -> np.ndarray:
        return held_out_residuals(self.model, self.rows, self.fold_lines())

    @cached_property
    def trains(self) -> np.ndarray:
        return np.ones(len(self.rows), bool) if self.rows.test is None else ~self.rows.test

    @cached_property
    def typical(self) -> np.ndarray:
        """The places of the training rows that are a fair sample."""
        return np.flatnonzero(self.sample.typical & self.trains)

    @cached_property
    def observations(self) -> np.ndarray:
        """`typical`, but with counts each row comes about as often as its share of the repeats."""
        if not self.model.design.are_counts or self.rows.weights is None or not len(self.typical):
            return self.typical
        return in_proportion(self.typical, self.rows.weights[self.typical])


def in_proportion(places: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Each place as often as its count, or about in that proportion if that would be too many."""
    ends = np.cumsum(counts)
    total = int(min(ends[-1], max(len(places), 20_000)))
    return places[np.searchsorted(ends, (np.arange(total) + 0.5) * (ends[-1] / total))]


def held_out_residuals(model: Model, rows: Rows, lines: FoldLines) -> np.ndarray:
    """Each row's residual from a line that never saw it; NaN if there is no such line."""
    residuals = np.full(len(rows), np.nan)
    tested = np.zeros(len(rows), bool) if rows.test is None else rows.test
    if tested.any():
        residuals[tested] = model.line.residuals(rows.encoded.take(np.flatnonzero(tested)))
    if rows.fold is None:
        return residuals
    places = np.flatnonzero(~tested)
    if isinstance(lines, np.ndarray):
        residuals[places] = lines[rows.position[places]]
        return residuals
    places = places[np.argsort(rows.fold[places], kind="stable")]
    ends = np.cumsum(np.bincount(rows.fold[places]))
    for fold, among in enumerate(np.split(places, ends[:-1])):
        if len(among) and fold in lines:
            residuals[among] = lines[fold].residuals(rows.encoded.take(among))
    return residuals
