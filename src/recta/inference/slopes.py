"""Average marginal effects: how the fit changes with one column, on average over the rows."""

from __future__ import annotations

import numpy as np

from recta.design.derivative import derivative, jumps
from recta.design.transforms.base import Categorical
from recta.errors import RectaError
from recta.inference.averages import OverRows, Quantity, averages, expression_of
from recta.inference.contrasts import (
    Contrast,
    category_named,
    check_only_levels,
    contrasts,
    not_a_predictor,
    predictor_named,
)
from recta.model.model import Model
from recta.vcov.covariance import Covariance


def slopes(
    model: Model, robust: Covariance | None, name: str, over_rows: OverRows
) -> list[Contrast]:
    """A number's derivative, or for a category the change from its reference to each level."""
    column = predictor_named(model, name)
    if column and (changes := _derivatives(model, column)):
        weights = np.zeros((1, len(model.estimates)))
        weights[0, list(changes)] = averages(model, list(changes.values()), over_rows)
        note = "jumps" if _has_jumps(model, column) else None
        return contrasts(model, robust, column, [column], weights, note)
    if category := category_named(model, name):
        return _of_levels(model, robust, category, over_rows)
    if column is None:
        raise not_a_predictor(model, "--slopes", name)
    raise RectaError(
        "The fit changes with {column!r} only by steps, so it has no slope. Test those with "
        "--hypothesis, or give --pairs the term that makes its categories.",
        column=column,
    )


def _derivatives(model: Model, column: str) -> dict[int, Quantity]:
    """Of each of the model's columns that has one, by the place of its coefficient."""
    design = model.design
    parts = {
        at: derivative(expression_of(part), column)
        for at, part in enumerate(design.parts)
        if column in design.terms[part.term].columns
    }
    return {
        place: Quantity(change, design.parts[one.part].categories, one.levels)
        for place, one in enumerate(model.layout.columns, design.intercept)
        if (change := parts.get(one.part))
    }


def _has_jumps(model: Model, column: str) -> bool:
    terms = [model.design.terms[i] for i in model.layout.terms]
    return any(column in one.columns for term in terms for one in term.categories) or any(
        jumps(node, column) for term in terms for one in term.numbers for node in one.expressions()
    )


def _of_levels(
    model: Model, robust: Covariance | None, category: Categorical, over_rows: OverRows
) -> list[Contrast]:
    """Every row is given each level in turn, and keeps its other columns."""
    check_only_levels(model, category)
    levels = {level: at for at, level in enumerate(model.layout.levels[category])}
    rows, places, rests = [], [], []
    for place, column in enumerate(model.layout.columns, model.design.intercept):
        part = model.design.parts[column.part]
        others = dict(zip(part.categories, column.levels, strict=True))
        if category in others:
            rows.append(levels[others.pop(category)])
            places.append(place)
            rests.append(Quantity(expression_of(part), tuple(others), tuple(others.values())))
    weights = np.zeros((len(levels), len(model.estimates)))
    weights[rows, places] = averages(model, rests, over_rows)
    names = [f"{category.label}[{level}]" for level in levels]
    return contrasts(model, robust, category.label, names[1:], weights[1:] - weights[0])
