"""What a model says of each row: its residual, leverage and influence."""

from __future__ import annotations

import numpy as np
import polars as pl

from recta.design.labels import without_interning
from recta.design.matrix import shifted
from recta.model.model import Model
from recta.passes.rows import Rows
from recta.structs import struct
from recta.vcov.hc import FULL_LEVERAGE


@struct
class RowFigures:
    """Leverage and what rests on it are NaN for held-out rows, and for all but projections."""

    actual: np.ndarray
    residual: np.ndarray
    leverage: np.ndarray
    standardised: np.ndarray  #: the residual over its own standard deviation
    studentised: np.ndarray  #: the same, with that deviation estimated without the row
    cooks_distance: np.ndarray

    @property
    def fitted(self) -> np.ndarray:
        return self.actual - self.residual

    def __getitem__(self, rows: np.ndarray) -> RowFigures:
        return RowFigures(*(values[rows] for values in vars(self).values()))


def row_figures(model: Model, rows: Rows) -> RowFigures:
    assert rows.encoded.target is not None
    residual = model.line.residuals(rows.encoded)
    leverage = np.full(len(rows), np.nan)
    with np.errstate(invalid="ignore", divide="ignore", over="ignore"):
        standardised = residual * np.sqrt(rows.precisions) / (model.residual_sd or np.nan)
        if model.estimator.is_projection:
            fit, layout = model.least_squares, model.layout
            pieces = rows.in_pieces(fit.case_root.shape[1])
            whitened = (layout.case_coordinates(part.encoded, fit) for part in pieces)
            leverage = np.concatenate([np.einsum("ij,ij->i", z, z) for z in whitened])
            leverage *= rows.precisions
            leverage[leverage > 1 - FULL_LEVERAGE] = 1.0
            if rows.test is not None:
                leverage[rows.test] = np.nan
            standardised /= np.sqrt(np.where(leverage == 1, np.nan, 1 - np.nan_to_num(leverage)))
        elif model.effects:  # only the average of their leverages is known
            standardised *= np.sqrt(model.n / max(model.residual_df, 1))
        df, square = model.residual_df, np.square(standardised)
        # When the other rows fit exactly, rounding decides the sign of what is left.
        studentised = standardised * np.sqrt((df - 1) / np.maximum(df - square, 1e-15 * df))
        studentised[np.isnan(leverage) | (df <= 1)] = np.nan
        cooks = square * leverage / (1 - leverage) / model.solution.df
    actual = shifted(rows.encoded.target, 0.0)
    return RowFigures(actual, residual, leverage, standardised, studentised, cooks)


def row_table(model: Model, rows: Rows) -> pl.DataFrame:
    """Where each row is, the model's columns as they were read, and the row's figures."""
    figures = row_figures(model, rows)
    origin = rows.origin(np.arange(len(rows)))
    held_out = np.zeros(len(rows), bool) if rows.test is None else rows.test
    own = {}
    if rows.test is not None:
        own["set"] = pl.Series(held_out).replace_strict({True: "test", False: "train"})
    if rows.fold is not None and model.options.folds != 0:
        own["fold"] = pl.Series(np.where(held_out, np.nan, rows.fold + 1.0), nan_to_null=True).cast(
            int
        )
    for name in ("fitted", "residual", "standardised", "studentised", "leverage", "cooks_distance"):
        own[name] = pl.Series(getattr(figures, name), nan_to_null=True)
    place = origin.drop("file") if origin["file"].has_nulls() else origin
    return beside(place, without_interning(rows.frame), pl.DataFrame(own))


def beside(before: pl.DataFrame, theirs: pl.DataFrame, after: pl.DataFrame) -> pl.DataFrame:
    """A user's columns between some of ours. One of theirs with a name of ours gains `_input`."""
    ours, taken = {*before.columns, *after.columns}, set(theirs.columns)
    if theirs.width and not (before.width or ours & taken):
        return theirs.hstack(after)
    columns = []
    for column in theirs:
        name = column.name
        while name in ours or (name != column.name and name in taken):
            name += "_input"
        columns.append(column.alias(name))
    return pl.DataFrame([*before, *columns, *after])
