"""Inverse prediction, as on a calibration curve: the x at which the model gives a known y.

Its interval holds the values of x, around that one, whose prediction interval holds y. For a
straight line those are Fieller's limits.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from recta.design.encoding import Encoder
from recta.design.terms import find_column
from recta.errors import RectaError
from recta.messages import Message, number
from recta.model import notes
from recta.model.prediction import Predictor, StepValues
from recta.passes.rows import rows_at_once

#: The range of x in training is searched in so many steps.
_STEPS = 256
#: Distances beyond it, or from an estimate, in units of that range.
_REACHES = 1.5 ** np.arange(-16, 52)
#: With few rows, each round of a search tries up to so many points at once.
_POINTS = 2_048

#: A bracket is halved so many times, after which the curve is straight to a double's precision.
_HALVINGS = 24


class Inverter:
    def __init__(self, predictor: Predictor, column: str) -> None:
        self.predictor, self.model = predictor, (model := predictor.model)
        self.column = column = find_column(column, model.layout.predictors)
        form, target = model.design.formats[column], model.design.target
        is_level = any(one.column == column for one in model.layout.categories)
        if (
            form.kind not in ("number", "date")
            or form.levels
            or is_level
            or column not in model.design.numeric_predictors
        ):
            raise RectaError("--solve needs a number, and {column!r} is a category.", column=column)
        if column in target.columns:
            raise RectaError(
                "--solve cannot find {column!r}, as it is part of the target too.", column=column
            )
        self.low, self.high = low, high = model.profile.range_of(column)
        self.span = high - low or abs(high) or 1.0
        outer = self.span * _REACHES
        # A curve in log(x) or 1/x does most of its work near zero.
        small = np.outer([low, high], 1.5 ** -np.arange(1, 60))[np.array([low > 0, high < 0])]
        within: list[Any] = [
            np.linspace(low, high, _STEPS + 1),
            np.geomspace(low, high, 64) if low > 0 else [],
        ]
        self.grid = np.unique(np.concatenate([low - outer, *within, high + outer, small.ravel()]))

    @property
    def needed(self) -> list[str]:
        """The columns that a row must give."""
        others = [name for name in self.model.layout.predictors if name != self.column]
        return list(dict.fromkeys([*self.model.design.target.columns, *others]))

    @property
    def rows_at_once(self) -> int:
        return max(rows_at_once(self.model.layout.width) // len(self.grid), 1)

    def on(self, frame: pl.DataFrame) -> pl.DataFrame:
        """Each row's `estimate`, `lower`, `upper` and `note`."""
        target = self.model.design.target
        wanted = Encoder(frame).evaluate(target.expressions()[0]).astype(float)
        middle = self._predicted(frame, np.full(len(frame), self.low / 2 + self.high / 2))
        remarks: list[list[object]] = [[] for _ in wanted]
        is_usable = np.isfinite(wanted) & middle["prediction"].is_not_null().to_numpy()
        for at in np.flatnonzero(~is_usable).tolist():
            has_target = np.isfinite(wanted[at])
            remarks[at] = [middle["note"][at] if has_target else notes.undefined_note(target.label)]
        found = np.full((3, len(frame)), np.nan)
        with np.errstate(all="ignore"):
            if len(rows := np.flatnonzero(is_usable)):
                found[0, rows] = self._estimates(frame, wanted, rows, remarks)
            if len(rows := np.flatnonzero(np.isfinite(found[0]))):
                found[1:, rows] = self._limits(frame, wanted, rows, found[0, rows], remarks)
                for at, note in zip(
                    rows.tolist(), self._predicted(frame[rows], found[0, rows])["note"], strict=True
                ):
                    remarks[at].insert(0, note)
        columns = [
            self._as_column(name, values)
            for name, values in zip(("estimate", "lower", "upper"), found, strict=True)
        ]
        texts = ["; ".join(map(str, filter(None, row))) or None for row in remarks]
        return pl.DataFrame([*columns, pl.Series("note", texts, pl.String)])

    def _estimates(
        self, frame: pl.DataFrame, wanted: np.ndarray, rows: np.ndarray, remarks: list[list[object]]
    ) -> np.ndarray:
        """The one solution in the range of training or, with none there, before the curve turns."""

        def gaps(among: np.ndarray, x: np.ndarray) -> np.ndarray:
            return self._values(frame, among, x).height.reshape(x.shape) - wanted[among, None]

        grid, shares_curve = self.grid, len(self.needed) == 1
        heights = gaps(
            rows[:1] if shares_curve else rows, np.tile(grid, (1 if shares_curve else len(rows), 1))
        )
        if shares_curve:
            heights = heights + (wanted[rows[0]] - wanted[rows, None])
        is_above, is_known = heights > 0, np.isfinite(heights)
        crosses = (is_above[:, 1:] != is_above[:, :-1]) & is_known[:, 1:] & is_known[:, :-1]
        owner, cell = np.nonzero(crosses & self._before_turning(heights))
        before, after = heights[owner, cell], heights[owner, cell + 1]
        turn = np.where(before > 0, -1.0, 1.0)
        roots, jumps = _crossing(
            lambda x: gaps(rows[owner], x) * turn[:, None],
            np.c_[grid[cell], grid[cell + 1]],
            np.c_[before * turn, after * turn],
        )
        is_root = jumps <= 1e-3 * np.abs(after - before)  # a step or a pole changes sign too
        owner, roots = owner[is_root], roots[is_root]
        slack = 1e-9 * self.span
        is_inside = (roots >= self.low - slack) & (roots <= self.high + slack)
        kept = is_inside | (np.bincount(owner, is_inside, len(rows)) == 0)[owner]
        owner, roots = owner[kept], roots[kept]
        counts, estimates = np.bincount(owner, minlength=len(rows)), np.full(len(rows), np.nan)
        estimates[owner] = np.where(counts[owner] == 1, roots, np.nan)
        for at in np.flatnonzero(counts != 1).tolist():
            remarks[rows[at]].append(
                self._why_not(roots[owner == at], heights[at] + wanted[rows[at]])
            )
        return estimates

    def _before_turning(self, heights: np.ndarray) -> np.ndarray:
        """The grid's cells in the range, and those beyond it until the curve turns back."""
        first, last = np.searchsorted(self.grid, [self.low, self.high])
        slopes, allowed = np.sign(np.diff(heights)), np.ones_like(heights[:, 1:], bool)
        for outwards in (slice(first, None, -1), slice(max(last - 1, 0), None)):
            is_back = slopes[:, outwards] * slopes[:, outwards][:, :1] < 0
            allowed[:, outwards] = np.cumsum(is_back, axis=1) == 0
        return allowed

    def _why_not(self, roots: np.ndarray, heights: np.ndarray) -> Message:
        model, form = self.model, self.model.design.formats[self.column]
        target = model.target_scale.label
        if len(roots):
            shown = [
                number(x, ".6g") if form.kind != "date" else notes.shown_value(x, form)
                for x in roots.tolist()
            ]
            return Message(
                "more than one {column!r} gives this {target!r}: {values}",
                column=self.column,
                target=target,
                values=shown,
            )
        seen = model.target_scale.own_units(
            heights[(self.grid >= self.low) & (self.grid <= self.high)]
        )
        return Message(
            "no {column!r} gives this {target!r}; over the range of training the model runs from "
            "{low:.6g} to {high:.6g}",
            column=self.column,
            target=target,
            low=float(np.nanmin(seen)),
            high=float(np.nanmax(seen)),
        )

    def _limits(
        self,
        frame: pl.DataFrame,
        wanted: np.ndarray,
        rows: np.ndarray,
        estimates: np.ndarray,
        remarks: list[list[object]],
    ) -> np.ndarray:
        """(2, rows), NaN on a side where the interval has no end."""

        def excess(among: np.ndarray, x: np.ndarray) -> np.ndarray:
            """How far the target lies outside the prediction interval."""
            values = self._values(frame, among, x)
            ends = [values[f"fitted_{side}"].reshape(x.shape) for side in ("lower", "upper")]
            target = wanted[among, None]
            return np.maximum(np.minimum(*ends) - target, target - np.maximum(*ends))

        if not self.model.residual_sd and self.model.has_tests:
            return np.array([estimates, estimates])
        both, directions = np.tile(rows, 2), np.repeat([[-1], [1]], len(rows), axis=0)
        x = np.tile(estimates, 2)[:, None] + directions * self.span * np.r_[0, _REACHES]
        found = excess(both, x)
        is_inside, limits = found <= 0, np.full(len(both), np.nan)
        ends = np.flatnonzero(is_inside[:, 0] & ~is_inside.all(axis=1))
        around = ends[:, None], is_inside[ends].argmin(axis=1)[:, None] + [-1, 0]
        limits[ends] = _crossing(partial(excess, both[ends]), x[around], found[around])[0]
        sides, has_interval = limits.reshape(2, -1), is_inside[: len(rows), 0]
        endless = Message(
            "the interval has no end, as {column!r} may have no effect here", column=self.column
        )
        for at in rows[has_interval & np.isnan(sides).any(axis=0)].tolist():
            remarks[at].append(endless)
        return sides

    def _values(self, frame: pl.DataFrame, rows: np.ndarray, x: np.ndarray) -> StepValues:
        repeated = frame[np.repeat(rows, x.shape[1])]
        return self.predictor.values(repeated.with_columns(pl.Series(self.column, x.ravel())))

    def _predicted(self, frame: pl.DataFrame, x: np.ndarray) -> pl.DataFrame:
        return self.predictor.on(frame.with_columns(pl.Series(self.column, x)))

    def _as_column(self, name: str, values: np.ndarray) -> pl.Series:
        column, form = (
            pl.Series(name, values, nan_to_null=True),
            self.model.design.formats[self.column],
        )
        if form.kind != "date":
            return column
        seconds = (column * 86_400).round().cast(pl.Int64, strict=False)
        return (seconds.clip(-6 * 10**10, 25 * 10**10) * 1000).cast(
            pl.Datetime("ms", form.time_zone and "UTC")
        )


def _crossing(
    function: Callable[[np.ndarray], np.ndarray], x: np.ndarray, y: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Where a function first rises above 0 or has no value, and its rise in the last bracket.

    Each row of `x` is a bracket, at whose ends the function is `y`.
    """
    if not len(x):
        return x[:, 0], y[:, 0]
    rows, parts = np.arange(len(x))[:, None], int(np.clip(_POINTS // len(x), 2, 256))
    for _ in range(int(np.ceil(_HALVINGS / np.log2(parts)))):
        x = np.linspace(x[:, 0], x[:, 1], parts + 1, axis=1)
        y = np.c_[y[:, 0], function(x[:, 1:-1]), y[:, 1]]
        around = rows, np.cumprod(y[:, 1:-1] <= 0, axis=1).sum(axis=1)[:, None] + [0, 1]
        x, y = x[around], y[around]
    rise = y[:, 1] - y[:, 0]
    return x[:, 0] - np.nan_to_num(y[:, 0] / rise) * (x[:, 1] - x[:, 0]), rise
