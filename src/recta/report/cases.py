"""A model's input columns, and made-up cases of them for charts and for the calculator."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from recta.data.source import unnamed
from recta.design.arithmetic import numbers
from recta.design.transforms.smooth import Smooth
from recta.fitting.fitted import Fitted
from recta.model.absorbed import heaviest_levels
from recta.model.model import Model
from recta.model.plan import choices, level_value


def input_columns(model: Model) -> list[str]:
    return model.layout.predictors


def own_name(model: Model) -> str:
    """The target's name once its function is undone."""
    return model.target_scale.label


def by_importance(fitted: Fitted) -> list[str]:
    """The input columns, from those of the term with the largest share down."""
    terms = {term.label: term for term in fitted.model.design.terms}
    ranked = (terms[found.terms[0]] for found in fitted.importances)
    leading = [name for term in ranked for name in term.columns]
    return list(dict.fromkeys([*leading, *input_columns(fitted.model)]))


def categories(model: Model) -> dict[str, list[str]]:
    """The levels of each input column that is a category, with the reference first."""
    absorbed = (one for term in model.design.absorbed for one in term.categories)
    listed = {one.column for one in absorbed} | {*model.design.compared_texts}
    own = {one.column: levels for one, levels in model.layout.categories.items() if one.column}
    return {
        name: own.get(name, levels)
        for name, levels in choices(model).items()
        if name in listed | {*own}
    }


def commonest(model: Model, column: str) -> list[str]:
    """A category's levels, from the one with the most training rows down."""
    for category, rows in model.level_rows.items():
        if category.column == column:
            return [level for level, _ in rows.most_common()]
    return categories(model)[column]  # text that only a condition reads is not counted


def typical_case(fitted: Fitted) -> dict[str, float | str]:
    """Each number's mean and each category's commonest level. It is no row of the table."""
    model = fitted.model
    terms, levels = model.design.terms, categories(model)
    means = {
        terms[column.term].column: mean
        for column, mean in zip(model.layout.columns, model.profile.mean.tolist(), strict=False)
    }

    heaviest = heaviest_levels(model)

    for i, span in model.layout.spans.items():
        for curve in (one for one in terms[i].numbers if isinstance(one, Smooth)):
            for side, knots in zip(curve.arguments, curve.knots, strict=True):
                # The means of a curve's columns are the shares of the rows near its knots.
                shares = (
                    np.abs(model.profile.mean[span])
                    if len(span) == len(knots)
                    else np.ones(len(knots))
                )
                means.setdefault(
                    side.column, knots[np.searchsorted(shares.cumsum(), shares.sum() / 2)]
                )

    def typical(name: str) -> float | str:
        if name in heaviest:
            return heaviest[name]
        if name in levels:
            return commonest(model, name)[0]
        if name in means:
            return means[name]
        if fitted.evidence and len(known := unnamed(fitted.evidence.rows.frame[name]).drop_nulls()):
            return float(np.nanmean(numbers(known), dtype=float))
        return sum(end / 2 for end in model.profile.ranges.get(name, ()))

    return {name: typical(name) for name in input_columns(model)}


def frame_of(model: Model, columns: Mapping[str, Any]) -> pl.DataFrame:
    """Cases for a Predictor, from numbers and level names. A single value serves every row."""
    spread = np.broadcast_arrays(*map(np.atleast_1d, columns.values()))
    return pl.DataFrame(
        [_column(model, name, values) for name, values in zip(columns, spread, strict=True)]
    )


def _column(model: Model, name: str, values: np.ndarray) -> pl.Series:
    if values.dtype.kind != "U" or name not in model.design.numeric_predictors:
        return pl.Series(name, values.tolist() if values.dtype.kind == "U" else values.copy())
    column = pl.Series([level_value(model, name, level) for level in values.tolist()])
    column, kind = column.fill_nan(None), model.design.formats[name].kind
    if kind == "date":
        return (column * 86_400e3).round().cast(pl.Int64).cast(pl.Datetime("ms")).alias(name)
    return (column.cast(pl.Boolean) if kind == "boolean" else column).alias(name)


def round_case(fitted: Fitted) -> dict[str, float | str]:
    """The typical case, as round as it can be without becoming an extrapolation."""
    model, typical = fitted.model, typical_case(fitted)
    if not typical:
        return typical

    def rounded(name: str, value: float | str, digits: int) -> float | str:
        low, high = model.profile.ranges.get(name, (0.0, 0.0))
        if isinstance(value, str) or not 0 < high - low < math.inf:
            return value
        if model.design.formats[name].kind == "date" and low % 1 == high % 1 == 0:
            return float(round(value))
        decimals = digits - 1 - math.floor(math.log10(high - low))
        return round(value, max(decimals, 0) if high - low < 1e4 else decimals) + 0.0

    tied = _tied_columns(fitted)
    tries = [
        {
            name: rounded(name, value, tight if name in tied else loose)
            for name, value in typical.items()
        }
        for loose, tight in ((2, 2), (2, 3), (2, 5), (2, 8), (4, 8))
    ]
    frame = frame_of(model, {name: [case[name] for case in tries] for name in typical})
    notes = fitted.predictor().on(frame)["note"]
    return next((case for case, note in zip(tries, notes, strict=True) if not note), tries[0])


def _tied_columns(fitted: Fitted) -> set[str]:
    """Those in an exact relation, such as a total and its parts, which rounding would break."""
    if (relations := fitted.extent.relations) is None:
        return set()
    layout, tied = fitted.model.layout, np.flatnonzero(relations.weights.any(axis=1))
    return set(layout.design.predictors({layout.columns[j].term for j in tied}))
