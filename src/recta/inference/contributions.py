"""What each term of an additive model adds to the line, taken as one column."""

from __future__ import annotations

import numpy as np

from recta.design.terms import Term
from recta.design.transforms.smooth import Smooth
from recta.model.model import Model


def is_penalised_away(model: Model, i: int) -> bool:
    """Whether so little is left of a term that it explains nothing, whatever it correlates with."""
    term = model.design.terms[i]
    return (term.is_penalised or term.marks_gaps) and model.estimate.settled["freedom"][i] < 0.05


def curved_column(term: Term) -> str | None:
    """The column, if the term is a curve in just that."""
    curve, *others = term.factors
    if others or not isinstance(curve, Smooth) or len(curve.arguments) > 1:
        return None
    return curve.arguments[0].column


def with_own_lines(model: Model, terms: list[int]) -> list[list[int]]:
    """Groups of terms. A curve is only the bend of its column's line, so they are one."""
    groups: dict[str | int, list[int]] = {}
    for i in terms:
        term = model.design.terms[i]
        column = curved_column(term) or (not term.categories and term.column)
        groups.setdefault(column or i, []).append(i)
    return list(groups.values())


def contribution_products(model: Model, groups: list[list[int]]) -> tuple[np.ndarray, np.ndarray]:
    """With a column for each group: their correlations, and that of each with their sum."""
    assert model.sums is not None
    summary, spans = model.sums.summary, model.layout.spans
    slopes = np.ldexp(model.solution.slopes, summary.exponent[:-1] - summary.exponent[-1])
    each = np.zeros((model.layout.width, len(groups)))
    for at, group in enumerate(groups):
        for i in group:
            each[spans[i], at] = slopes[spans[i]]
    products = each.T @ summary.centred()[:-1, :-1] @ each
    sizes = np.sqrt(np.maximum(products.diagonal(), 1e-30 * products.sum() + 1e-300))
    correlations = products / sizes / sizes[:, None] + 1e-9 * np.eye(len(groups))
    return correlations, products.sum(axis=1) / sizes / np.sqrt(products.sum() + 1e-300)
