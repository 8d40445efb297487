"""One line for each group, and predictions from whichever a new row belongs to."""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping
from copy import copy
from dataclasses import fields, replace
from functools import cached_property

import numpy as np
import polars as pl

from recta.core.distributions import t_critical
from recta.design.arithmetic import numbers
from recta.design.design import Design
from recta.design.layout import Layout
from recta.design.levels import MISSING_LEVEL, level_codes
from recta.design.tally import Key
from recta.estimators.base import Estimate
from recta.messages import Message
from recta.model import notes
from recta.model.calibration import Calibration
from recta.model.extrapolation import Extent
from recta.model.model import Model
from recta.model.options import FitOptions
from recta.model.prediction import Predictor, StepValues
from recta.model.profile import Profile
from recta.model.row_notes import RowNotes
from recta.passes.rows import rows_at_once
from recta.solvers.solution import Solution
from recta.structs import struct
from recta.vcov.covariance import Covariance

_SIDES = {"fitted_lower": -1, "fitted_upper": 1, "fitted_conf_low": -1, "fitted_conf_high": 1}
_SUGGESTIONS = 50


@struct(eq=False)
class GroupLines:
    """Arrays have the groups as their first axis. What a group lacks is NaN."""

    at_origin: np.ndarray
    #: (groups, coefficients, rank): the covariance's root, for rows `[1, x − origin]`.
    roots: np.ndarray
    ranges: Mapping[str, np.ndarray]  #: (groups, 2), of each numeric predictor
    has_cell: np.ndarray  #: (groups, cells): whether it had rows with those levels
    #: Whether its roots or ranges would give rows away.
    is_private: np.ndarray


@struct(eq=False)
class Shared:
    """What all the groups' models have in common."""

    formula: str
    options: FitOptions
    by: str
    layout: Layout  #: its design's formats have that of `by` too
    origin: np.ndarray
    cells: Mapping[Key, tuple[float, float]]
    n: int
    rows: int
    weight: float
    log_weight: float
    #: On the scale that was fitted, and then of each column that a transformed target is made of.
    target_range: tuple[float, float]
    target_ranges: Mapping[str, tuple[float, float]]

    @cached_property
    def unit_model(self) -> Model:
        """A Model with no line and errors of size 1, for which each row's group supplies its own.

        It knows how to read new rows, and how to undo the target's function.
        """
        layout = copy(self.layout)
        parts = {field.name: getattr(layout.design, field.name) for field in fields(Design)}
        layout.design = _DesignBy(**parts, by=self.by)
        size, unknown = len(layout.names), np.full(layout.width + 1, np.nan)
        low, high = (np.append(unknown[1:], end) for end in self.target_range)
        profile = Profile(
            *(self.n, self.rows, self.weight, self.log_weight, math.sqrt(self.weight)),
            *(unknown, unknown, low, high),
            self.cells,
            dict(self.target_ranges.items()),
        )
        estimate = Estimate(layout, Solution(math.nan, unknown[1:], self.origin, math.nan, 0))
        covariance = Covariance("", self.n, np.zeros((size, 0)), np.zeros(0), self.origin)
        return Model(self.formula, self.options, estimate, covariance, profile, None)


@struct
class _DesignBy(Design):
    """New rows must also say which group they are of."""

    by: str = ""

    def predictors(self, terms: Collection[int] | None = None) -> list[str]:
        return list(dict.fromkeys([self.by, *super().predictors(terms)]))


@struct(eq=False)
class GroupModels:
    """Arrays are (groups,) or (groups, coefficients), in the groups' sorted order."""

    shared: Shared
    groups: list[str]
    n: np.ndarray
    estimates: np.ndarray
    residual_sd: np.ndarray
    residual_df: np.ndarray
    test_df: np.ndarray
    lines: GroupLines

    @property
    def prediction_df(self) -> np.ndarray:
        """As for a Model."""
        return self.residual_df if self.shared.options.se == "hac" else self.test_df

    def withheld(self) -> GroupModels:
        """Without what would give rows away: the smallest groups' lines, and some intervals."""
        lines, is_tiny = self.lines, self.n < notes.LEAST_FOR_A_RANGE
        if not lines.is_private.any():
            return self
        public = replace(
            lines,
            at_origin=blanked(lines.at_origin, is_tiny),
            roots=blanked(lines.roots, lines.is_private),
            ranges={name: blanked(ends, is_tiny) for name, ends in lines.ranges.items()},
            is_private=np.zeros(len(is_tiny), bool),
        )
        return replace(self, estimates=blanked(self.estimates, is_tiny), lines=public)


def blanked(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    return np.where(groups, np.nan, values.T).T


class GroupPredictor(Predictor):
    """Intervals are the textbook's, from each group's own residuals and covariance."""

    def __init__(self, models: GroupModels, level: float | None, confidence: bool) -> None:
        super().__init__(
            models.shared.unit_model, Calibration(), Extent(None, None), level, confidence
        )
        self.models = models
        self.places = {name: at for at, name in enumerate(models.groups)}
        self.critical = {
            "line": self._criticals(models.test_df),
            "row": self._criticals(models.prediction_df),
        }

    @property
    def rows_at_once(self) -> int:
        return min(super().rows_at_once, rows_at_once(self.model.layout.width))

    def _criticals(self, dfs: np.ndarray) -> np.ndarray:
        distinct, which = np.unique(dfs, return_inverse=True)
        return np.array([t_critical(self.level, df) for df in distinct.tolist()])[which]

    def values(self, frame: pl.DataFrame, centre: np.ndarray | None = None) -> _GroupValues:
        return _GroupValues(self, frame, centre)

    def _note_refusals(self, values: StepValues, found: RowNotes) -> None:
        assert isinstance(values, _GroupValues)
        super()._note_refusals(values, found)
        shared, lines, groups = self.models.shared, self.models.lines, values.groups
        unseen = {*values.names} - self.places.keys() - {MISSING_LEVEL}
        near = self.places if len(unseen) * len(self.places) <= _SUGGESTIONS**2 else ()
        reasons = [
            notes.unseen_note(shared.by, name, near) if name in unseen else None
            for name in values.names
        ]
        found.refused |= found.add_by_level(values.group_codes, reasons)
        lacks = Message("its group had too few training rows")
        found.refuse(np.isnan(lines.at_origin)[groups] & ~found.refused, lacks)
        places = {key: at for at, key in enumerate(shared.cells)}
        has_cell = np.pad(lines.has_cell, ((0, 0), (0, 1)))
        for part, cells in values.rows.cells.items():
            own = np.array([places.get((part, levels), -1) for levels in cells.levels], int)
            term = shared.layout.design.terms[shared.layout.design.parts[part].term]
            lacks = Message("its group had no training row with this {term!r}", term=term.label)
            found.refuse(~has_cell[groups, own[cells.codes]] & ~found.refused, lacks)
        lacks = Message("its group's model has no interval")
        found.add(np.isnan(lines.roots).any(axis=(1, 2))[groups] & ~found.refused, lacks)
        for name, ends in lines.ranges.items():
            column = numbers(values.encoder.frame[name])
            outside = (column < ends[groups, 0]) | (column > ends[groups, 1])
            beyond = Message("extrapolation: {column!r} is outside its group's range", column=name)
            found.add(outside & ~found.refused, beyond)


class _GroupValues(StepValues):
    def __init__(
        self, predictor: GroupPredictor, frame: pl.DataFrame, centre: np.ndarray | None
    ) -> None:
        super().__init__(predictor, frame, centre)
        self._models, self._critical = predictor.models, predictor.critical
        shared = self._models.shared
        self.group_codes, self.names = level_codes(frame[shared.by])
        #: An unseen group borrows the first one's line, and its rows are then refused.
        self.groups = np.array([predictor.places.get(one, 0) for one in self.names], int)[
            self.group_codes
        ]
        self._columns = shared.layout.matrix(self.rows, shared.origin).expanded()

    def __missing__(self, name: str) -> np.ndarray:
        models, groups, design = self._models, self.groups, self._model.design
        typical = self._model.typical_weight
        with np.errstate(invalid="ignore", over="ignore", divide="ignore"):
            if name == "centre":
                slopes = np.nan_to_num(models.estimates[:, design.intercept :])[groups]
                values = models.lines.at_origin[groups] + np.einsum(
                    "ij,ij->i", self._columns, slopes
                )
            elif name == "size":
                sd = np.nan_to_num(
                    models.residual_sd * np.sqrt(models.residual_df / models.n / typical)
                )
                values = super().__missing__(name) * sd[groups]
            elif name == "height_error":
                values = self._height_errors()
            elif name in _SIDES:
                own = (
                    0.0
                    if "conf" in name
                    else np.sqrt(self["noise"] / typical) * models.residual_sd[groups]
                )
                side = _SIDES[name] * (-1 if self._model.target_scale.is_decreasing else 1)
                critical = self._critical["line" if "conf" in name else "row"][groups]
                values = self["centre"] + side * critical * np.hypot(own, self["height_error"])
            else:
                return super().__missing__(name)
        self[name] = values
        return values

    def _height_errors(self) -> np.ndarray:
        first, units = int(self._model.design.intercept), self._models.residual_sd
        units = np.where(units > 0, units, 1.0)  # so that 1e160 is never squared
        roots = self._models.lines.roots / units[:, None, None]
        whitened = roots[:, :first].sum(axis=1)[self.groups]
        for at, column in enumerate(self._columns.T, first):
            whitened += column[:, None] * roots[:, at][self.groups]
        return np.sqrt(np.einsum("ij,ij->i", whitened, whitened)) * units[self.groups]
