"""What each term of an additive model adds to the line, taken as one column."""

from __future__ import annotations

import numpy as np

from recta.model.model import Model


def is_penalised_away(model: Model, i: int) -> bool:
    """Whether so little is left of a term that it explains nothing, whatever it correlates with."""
    term = model.design.terms[i]
    return (term.is_penalised or term.marks_gaps) and model.estimate.settled["freedom"][i] < 0.05


def contribution_products(model: Model, terms: list[int]) -> tuple[np.ndarray, np.ndarray]:
    """The correlations among those columns, and of each with their sum."""
    assert model.sums is not None
    summary, spans = model.sums.summary, model.layout.spans
    slopes = np.ldexp(model.solution.slopes, summary.exponent[:-1] - summary.exponent[-1])
    each = np.zeros((model.layout.width, len(terms)))
    for at, i in enumerate(terms):
        each[spans[i], at] = slopes[spans[i]]
    products = each.T @ summary.centred()[:-1, :-1] @ each
    sizes = np.sqrt(np.maximum(products.diagonal(), 1e-30 * products.sum() + 1e-300))
    correlations = products / sizes / sizes[:, None] + 1e-9 * np.eye(len(terms))
    return correlations, products.sum(axis=1) / sizes / np.sqrt(products.sum() + 1e-300)
