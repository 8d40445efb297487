"""The warning that names redundant columns, each with the relation that explains it."""

from __future__ import annotations

import sys
import warnings
from collections.abc import Callable

import numpy as np

from recta.errors import RectaWarning
from recta.messages import LONGEST_LIST, Plural, number
from recta.sklearn.inputs import Columns
from recta.solvers.ols import LeastSquares


def warn_of_redundancy(fit: LeastSquares, X: Columns, shared: bool = False) -> None:
    """`shared` says that the fit is the one of least norm."""
    if fit.rank < fit.size:
        first = int(fit.has_intercept)

        def relation(column: int) -> np.ndarray:
            return np.append([0.0] * (1 - first), fit.relation(column + first))

        warn_of_relations(np.flatnonzero(~fit.estimable) - first, relation, X, shared)


def warn_of_relations(
    redundant: np.ndarray, relation: Callable[[int], np.ndarray], X: Columns, shared: bool
) -> None:
    """A column's `relation` is a constant, and then a factor for each column."""
    # A list shows only its first items, so the others need no relation.
    relations = [
        X.name(column) + (f" = {_sum(relation(column), X)}" if at <= LONGEST_LIST else "")
        for at, column in enumerate(redundant.tolist())
    ]
    if shared:
        message = Plural(
            "{n:,} column is redundant: {relations}. Many coefficients fit equally well, and "
            "these are the ones of least norm.",
            "{n:,} columns are redundant: {relations}. Many coefficients fit equally well, and "
            "these are the ones of least norm.",
            len(relations),
            relations=relations,
        )
    else:
        message = Plural(
            "{n:,} column is redundant, and its coefficient is 0: {relations}.",
            "{n:,} columns are redundant, and their coefficients are 0: {relations}.",
            len(relations),
            relations=relations,
        )
    warnings.warn(str(message), RectaWarning, stacklevel=_depth_of_caller())


def _sum(factors: np.ndarray, X: Columns) -> str:
    text, places = "", factors.nonzero()[0]
    for place, factor in zip(
        places[:LONGEST_LIST].tolist(), factors[places].tolist(), strict=False
    ):
        size = "1" if abs(factor) == 1 else number(float(f"{abs(factor):.12g}"))
        term = (f"{size}·" * (size != "1") + X.name(place - 1)) if place else size
        text += (" − " if factor < 0 else " + ") + term if text else "−" * (factor < 0) + term
    return (text or "0") + " + …" * (len(places) > LONGEST_LIST)


def _depth_of_caller() -> int:
    """The `stacklevel` of the first frame outside this package."""
    frame, depth = sys._getframe(1), 1
    while frame.f_back and frame.f_globals.get("__package__") == __package__:
        frame, depth = frame.f_back, depth + 1
    return depth
