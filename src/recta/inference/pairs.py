"""The difference between every two levels of a category, with Tukey's adjustment.

Where the category interacts, its levels are compared as R's emmeans does: with each other number at
its mean, and with equal weight on the levels of other categories and on a number's only two values.
"""

from __future__ import annotations

import math
from functools import partial

import numpy as np

from recta.core.studentised_range import range_critical, range_tail
from recta.core.t_tests import t_tests
from recta.design.arithmetic import evaluate, expression
from recta.design.syntax import Node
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

MOST_LEVELS = 200


def pairs(
    model: Model, robust: Covariance | None, name: str, over_rows: OverRows
) -> list[Contrast]:
    """Each later level less each earlier one."""
    category = _category(model, name)
    levels = model.layout.levels[category]
    if not 2 <= len(levels) <= MOST_LEVELS:
        raise RectaError(
            "--pairs compares from 2 to {most} levels, and {column!r} has {n:,}.",
            most=MOST_LEVELS,
            column=category.label,
            n=len(levels),
        )
    check_only_levels(model, category)
    means, (earlier, later) = _means(model, category, over_rows), np.triu_indices(len(levels), 1)
    names = [f"{levels[j]} - {levels[i]}" for i, j in zip(earlier, later, strict=True)]
    terms = (model.design.terms[i] for i in model.layout.terms)
    interacts = any(category in term.factors and len(term.factors) > 1 for term in terms)
    return contrasts(
        *(model, robust, category.label, names, means[later] - means[earlier]),
        note="averaged" if interacts else None,
        tests=partial(_tukey, len(levels)),
    )


def _category(model: Model, name: str) -> Categorical:
    if category := category_named(model, name):
        return category
    if (column := predictor_named(model, name)) is None:
        raise not_a_predictor(model, "--pairs", name)
    raise RectaError(
        "--pairs needs a category, and {column!r} is not one in this model. If its values are "
        "levels, write C({column}) in the formula. For a number, use --slopes.",
        column=column,
    )


def _means(model: Model, category: Categorical, over_rows: OverRows) -> np.ndarray:
    """(levels, coefficients): each level's marginal mean, but for what all the levels share."""
    layout, parts = model.layout, model.design.parts
    nodes = {
        at: expression_of(part) for at, part in enumerate(parts) if category in part.categories
    }
    typical = _typical_values(model, list(nodes.values()), over_rows)
    values = {at: evaluate(node, typical.__getitem__).item() for at, node in nodes.items()}
    means = np.zeros((len(layout.levels[category]), len(model.estimates)))
    for place, column in enumerate(layout.columns, model.design.intercept):
        if column.part in values:
            others = dict(zip(parts[column.part].categories, column.levels, strict=True))
            row = layout.levels[category].index(others.pop(category))
            cells = math.prod(len(layout.levels[other]) for other in others)
            means[row, place] = values[column.part] / cells
    return means


def _typical_values(model: Model, nodes: list[Node], over_rows: OverRows) -> dict[Node, np.ndarray]:
    leaves = list(dict.fromkeys(leaf for node in nodes for leaf in node.walk()))
    found = {leaf: _FLAGS[leaf.kind] for leaf in leaves if leaf.kind in _FLAGS}
    ranges = {leaf: model.profile.range_of(leaf.value) for leaf in leaves if leaf.kind == "name"}
    wanted = [
        Quantity(expression(template, x=x, low=low, high=high))
        for x, (low, high) in ranges.items()
        for template in ("x", "(x - low) * (high - x)")
    ]
    figures = averages(model, wanted, over_rows, weighted=False).reshape(-1, 2)
    for (x, (low, high)), (mean, inside) in zip(ranges.items(), figures, strict=True):
        has_two_values = abs(inside) < 1e-12 * (high - low) ** 2
        found[x] = (low + high) / 2 if has_two_values else mean
    return {leaf: np.array([value]) for leaf, value in found.items()}


#: A typical row has no gap, and a condition on text is a category of two levels.
_FLAGS = {"missing": 0.0, "equals": 0.5}


def _tukey(
    means: int, estimates: np.ndarray, errors: np.ndarray, df: float, level: float
) -> dict[str, np.ndarray]:
    tests = t_tests(estimates, errors, df, level)
    if means == 2 or not df > 0:
        return tests
    margins = range_critical(level, means, df) / math.sqrt(2) * tests["std_error"]
    return tests | {
        "p_value": range_tail(np.abs(tests["statistic"]) * math.sqrt(2), means, df),
        "conf_low": estimates - margins,
        "conf_high": estimates + margins,
    }
