"""Each plain term's effect with the other columns at their averages.

Beside an interaction, a coefficient is the effect where the other column is 0, which may be far
from any row: that of a species on a penguin with no flippers.
"""

from __future__ import annotations

import math

import numpy as np

from recta.design.layout import Column
from recta.design.transforms.base import Transform
from recta.model.model import Model


def typical_contrasts(model: Model) -> dict[int, np.ndarray]:
    """For each column of a plain term, the combination of the slopes that gives its effect."""
    columns, terms = model.layout.columns, model.design.terms
    factors = [_factors(model, column) for column in columns]
    averages: dict[tuple[Transform, object], float] = {
        (category, level): count / rows.total()
        for category, rows in model.level_rows.items()
        for level, count in rows.items()
    }
    for own, mean in zip(factors, model.profile.mean.tolist(), strict=False):
        if len(own) == 1:
            averages[own[0]] = mean
    compound = [k for k, column in enumerate(columns) if not terms[column.term].is_simple]
    contrasts = {}
    for j in sorted(set(range(len(columns))) - set(compound)):
        contrast = np.zeros(len(columns))
        contrast[j] = 1.0
        contrast[compound] = [_derivative(factors[k], factors[j][0], averages) for k in compound]
        if np.isfinite(contrast).all():
            contrasts[j] = contrast
    return contrasts


def _factors(model: Model, column: Column) -> list[tuple[Transform, object]]:
    """The transforms that a column is the product of, each with its level or its own column."""
    part = model.design.parts[column.part]
    return [*zip(part.categories, column.levels, strict=True), *part.numbers]


def _derivative(
    product: list[tuple[Transform, object]],
    by: tuple[Transform, object],
    averages: dict[tuple[Transform, object], float],
) -> float:
    for factor in product:
        power = getattr(factor[0], "power", 1)
        if factor == by or (power != 1 and factor[0].builds_on(by[0])):
            others = (averages.get(other, math.nan) for other in product if other != factor)
            with np.errstate(over="ignore"):
                return power * np.float64(averages[by]) ** (power - 1) * math.prod(others)
    return 0.0
