"""Which of two redundant terms keeps its estimate."""

from __future__ import annotations

import numpy as np

from recta.estimators.training import Training


def with_categories_first(training: Training) -> Training:
    """The training with each term that a category determines moved to the end.

    A column that is constant within each person has no effect of its own beside the persons'. If
    it came first it would take the place of one person, and report that person's effect as its own.
    """
    layout = training.layout
    terms, spans = layout.design.terms, layout.spans
    categories = [i for i in layout.terms if terms[i].categories and not terms[i].numbers]
    if (
        not categories
        or not (had := _estimable(training))
        or training.least_squares.estimable.all()
    ):
        return training
    categories.sort(key=lambda i: (len(terms[i].factors), -len(spans[i])))
    order = list(dict.fromkeys([*categories, *layout.terms]))
    if order == layout.terms:
        return training
    yielding = had - _estimable(training.on(layout.keeping(order)))
    if not yielding:
        return training
    return training.on(layout.keeping(sorted(layout.terms, key=yielding.__contains__)))


def _estimable(training: Training) -> set[int]:
    """The terms that have an estimate for some column."""
    layout = training.layout
    columns = np.flatnonzero(training.least_squares.estimable[int(layout.design.intercept) :])
    return {layout.columns[j].term for j in columns.tolist()}
